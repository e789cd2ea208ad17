"""Weighted sums along columns and rows in one kernel, for small radii."""

import bisect
import functools
from typing import Any

import numpy as np

from culens.filters.framework.arguments import Argument, Picture, constant
from culens.filters.framework.gpu import Gpu, kernel
from culens.model.colour import Floats

_SEPARABLE = kernel(__file__, "separable", block=(128, 1), run=(1, 16), resident=4)
# Taps are unrolled, so each radius is a kernel. Zeros pad the radii between these.
_RADII = (1, 2, 3, 4, 6, 8, 10, 13, 16, 20)
LARGEST_RADIUS = _RADII[-1]
_WHOLE_TOTAL = 2**15


def separable_on_cuda(gpu: Gpu, source: Picture, target: Picture, taps: Floats) -> None:
    """An alpha-weighted average. `taps` is symmetric and of odd length."""
    radius = _RADII[bisect.bisect_left(_RADII, len(taps) // 2)]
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
        **_members(taps.tobytes(), radius),
    )


@functools.lru_cache(maxsize=64)
def _members(packed: bytes, radius: int) -> dict[str, Any]:
    """The taps from the middle outward, and for bytes each whole tap with the one before it."""
    taps = np.frombuffer(packed, np.float32)
    padded = np.pad(taps, radius - len(taps) // 2)
    # Equal taps stay equal, and the middle one takes up the others' rounding.
    total = _WHOLE_TOTAL - _WHOLE_TOTAL % len(taps)
    whole = np.rint(padded * total).astype(np.int64)
    whole[radius] += total - whole.sum()
    pairs = (np.r_[0, whole] | np.r_[whole, 0] << 16).astype("<u4")
    return {
        "taps": padded[radius:],
        "pairs": Argument(f"alignas(8) unsigned {{}}[{len(pairs)}]", pairs.tobytes()),
        "unit": 1 / (255 * total),
    }
