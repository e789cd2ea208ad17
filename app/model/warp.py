"""The part of a map between pictures that is not affine. warp.cu is the same on the card."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from culens.model.samples import Array

Matrix = tuple[float, ...]  # 3×3, row after row
IDENTITY: Matrix = 1, 0, 0, 0, 1, 0, 0, 0, 1
_LEAST_DEPTH = 1e-6  # what lies at or behind the horizon lands far away, on its own side
_NEWTON_STEPS = 12


class Warp(NamedTuple):
    """A projective map, then q (1 + bend |q|²), then another projective map."""

    first: Matrix
    bend: float = 0
    last: Matrix = IDENTITY

    def back(self, x: Array, y: Array) -> tuple[Array, Array]:
        """From the result to the input."""
        x, y = _projected(self.first, x, y)
        scale = 1 + self.bend * (x * x + y * y) if self.bend else 1
        return _projected(self.last, x * scale, y * scale)

    def forth(self, x: Array, y: Array) -> tuple[Array, Array]:
        x, y = _projected(flat(np.linalg.inv(_square(self.last))), x, y)
        if self.bend:
            wanted = radius = np.maximum(np.hypot(x, y), 1e-12)
            # A negative bend folds back beyond this, which is outside the picture.
            fold = 0.99 / np.sqrt(-3 * self.bend) if self.bend < 0 else np.inf
            for _ in range(_NEWTON_STEPS):
                square = self.bend * np.square(radius := np.minimum(radius, fold))
                radius = radius - (radius * (1 + square) - wanted) / (1 + 3 * square)
            x, y = x * radius / wanted, y * radius / wanted
        return _projected(flat(np.linalg.inv(_square(self.first))), x, y)

    def seen_through(self, affine: Array) -> "Warp":
        """The same warp in the pixels of a later result, which this 3×3 matrix maps back."""
        first, last = _square(self.first) @ affine, np.linalg.solve(affine, _square(self.last))
        return Warp(flat(first), self.bend, flat(last))


def packed(warps: Sequence[Warp]) -> Array:
    return np.array([(*warp.first, warp.bend, *warp.last) for warp in warps], float).reshape(-1, 19)


def flat(matrix: Array) -> Matrix:
    return tuple(np.ravel(matrix).tolist())


def _square(matrix: Matrix) -> Array:
    return np.reshape(matrix, (3, 3)).astype(float)


def _projected(matrix: Matrix, x: Array, y: Array) -> tuple[Array, Array]:
    if matrix == IDENTITY:
        return x, y
    a, b, c, d, e, f, g, h, i = matrix
    depth = np.maximum(g * x + (h * y + i), _LEAST_DEPTH)
    return (a * x + (b * y + c)) / depth, (d * x + (e * y + f)) / depth
