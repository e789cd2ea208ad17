"""Where a result's pixels lie in the picture that they came from."""

import math
from typing import NamedTuple

import numpy as np

from culens.samples import Array

Size = tuple[int, int]
Box = tuple[float, float, float, float]  # left, top, right and bottom edge


class Region(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    def within(self, size: Size) -> "Region | None":
        left, top = max(self.x, 0), max(self.y, 0)
        right, bottom = min(self.x + self.width, size[0]), min(self.y + self.height, size[1])
        inside = left < right and top < bottom
        return Region(left, top, right - left, bottom - top) if inside else None


class Picks(NamedTuple):
    """The source's row for each row of a result, and its column for each column."""

    rows: Array
    columns: Array
    transposed: bool  # the source is transposed first

    def then(self, later: "Picks") -> "Picks":
        rows, columns = (self.columns, self.rows) if later.transposed else self[:2]
        return Picks(rows[later.rows], columns[later.columns], self.transposed != later.transposed)

    def of(self, pixels: Array) -> Array:
        source = pixels.swapaxes(0, 1) if self.transposed else pixels
        return np.ascontiguousarray(source[np.ix_(self.rows, self.columns)])


class Placement(NamedTuple):
    """An affine map from a result to its source. A pixel spans x to x + 1 and y to y + 1."""

    start: tuple[float, float] = (0, 0)
    across: tuple[float, float] = (1, 0)
    down: tuple[float, float] = (0, 1)

    @classmethod
    def of_centres(cls, matrix: Array) -> "Placement":
        """From a 2×3 matrix that counts from the centre of the first pixel."""
        across, down, start = np.asarray(matrix, float).T
        start = start + (1 - across - down) / 2
        return cls(*(tuple(each.tolist()) for each in (start, across, down)))

    @property
    def is_one_to_one(self) -> bool:
        """Whether it is made of crops, flips and right angles alone."""
        return sorted(map(abs, self.across + self.down)) == [0, 0, 1, 1]

    def then(self, later: "Placement") -> "Placement":
        turn = np.array([self.across, self.down], float)
        parts = later.start @ turn + self.start, later.across @ turn, later.down @ turn
        return Placement(*(tuple(each.tolist()) for each in parts))

    def pixel_sides(self, width: float, height: float) -> tuple[float, float]:
        """Of a result's pixel, where a source's pixel has these."""
        across, down = (math.hypot(x * width, y * height) for x, y in (self.across, self.down))
        return across, down

    def in_result(self, point: tuple[float, float]) -> tuple[float, float]:
        (left, top), (a, b), (c, d) = self
        x, y, area = point[0] - left, point[1] - top, a * d - b * c
        return (x * d - y * c) / area, (y * a - x * b) / area

    def scaled(self, across: float, down: float) -> "Placement":
        """The same map to a source whose pixels are so many times as dense."""
        return Placement(*[(x * across, y * down) for x, y in self])

    def box_in_result(self, box: Box) -> Box:
        corners = [self.in_result((x, y)) for x in box[::2] for y in box[1::2]]
        across, down = zip(*corners, strict=True)
        return min(across), min(down), max(across), max(down)

    def picks(self, size: Size) -> Picks:
        """The pixels under a result's centres. Its sides must be parallel to the source's."""
        transposed = not self.across[0]
        starts = self.start[::-1] if transposed else self.start
        columns, rows = (
            # A centre that falls on an edge must not fall short of it by rounding.
            np.floor(start + (np.arange(count) + 0.5) * sum(step) + 1e-9).astype(np.int32)
            for start, count, step in zip(starts, size, (self.across, self.down), strict=True)
        )
        return Picks(rows, columns, transposed)
