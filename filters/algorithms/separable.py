"""Weighted sums along columns and rows in one kernel, for small radii."""

import bisect

import numpy as np

from culens.encoding import Floats
from culens.filters.framework.arguments import Picture, constant
from culens.filters.framework.gpu import Gpu, kernel

_SEPARABLE = kernel(__file__, "separable", block=(128, 1), run=(1, 16))
# Taps are unrolled, so each radius is a kernel. Zeros pad the radii between these.
_RADII = (1, 2, 3, 4, 6, 8, 10, 13, 16, 20)
LARGEST_RADIUS = _RADII[-1]


def separable_on_cuda(gpu: Gpu, source: Picture, target: Picture, taps: Floats) -> None:
    """An alpha-weighted average. `taps` is symmetric and of odd length."""
    radius = _RADII[bisect.bisect_left(_RADII, len(taps) // 2)]
    outward = np.zeros(radius + 1, np.float32)
    outward[: len(taps) // 2 + 1] = taps[len(taps) // 2 :]
    columns = (_SEPARABLE.block[0] - 2 * radius) // 8 * 8
    gpu.launch(
        _SEPARABLE,
        source.size,
        tile=(columns, _SEPARABLE.run[1]),
        source=source,
        target=target,
        radius=constant(radius),
        columns=constant(columns),
        narrow=constant(target.is_narrow),
        taps=outward,
    )
