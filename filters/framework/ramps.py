"""Smooth steps on the CPU."""

import numpy as np

from culens.model.samples import Array, clamped


def eased(ramp: Array) -> Array:
    """Smoothstep, with NaN as 0."""
    ramp = clamped(ramp, 0, 1)
    return np.asarray(ramp * ramp * (3 - 2 * ramp))
