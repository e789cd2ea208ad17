"""Where a result's pixels lie in the picture that they came from."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from culens.model.samples import Array

Matrix = tuple[float, ...]  # 3×3, row after row
IDENTITY: Matrix = 1, 0, 0, 0, 1, 0, 0, 0, 1
_LEAST_DEPTH = 1e-6  # what lies at or behind the horizon lands far away, on its own side
_NEWTON_STEPS = 12
_TANGENTIAL_STEPS = 4
_PACKED = 28  # numbers, as in warp.cu
Size = tuple[int, int]
Box = tuple[float, float, float, float]  # left, top, right and bottom edge
_FAR = 1e7


class Warp(NamedTuple):
    """A projective map, then a lens's distortion, then another. warp.cu is the same on the card.

    The distortion of q is q (1 + b₁ |q| + b₂ |q|² + …) + t |q|² + 2 q (t · q).
    """

    first: Matrix
    bend: tuple[float, ...] = ()  # b₁ and on, at most six
    last: Matrix = IDENTITY
    tangential: tuple[float, ...] = (0, 0)  # t

    def back(self, x: Array, y: Array) -> tuple[Array, Array]:
        """From the result to the input."""
        x, y = _projected(self.first, x, y)
        if any(self.bend) or any(self.tangential):
            scale = series(self.bend, np.sqrt(x * x + y * y))
            across, down = self._sideways(x, y)
            x, y = x * scale, y * scale
            if any(self.tangential):
                x, y = x + across, y + down
        return _projected(self.last, x, y)

    def forth(self, x: Array, y: Array) -> tuple[Array, Array]:
        drawn = x, y = _projected(flat(np.linalg.inv(_square(self.last))), x, y)
        for _ in range(_TANGENTIAL_STEPS if any(self.tangential) else any(self.bend)):
            across, down = self._sideways(x, y)
            x, y = self._unbent(drawn[0] - across, drawn[1] - down)
        return _projected(flat(np.linalg.inv(_square(self.first))), x, y)

    def _sideways(self, x: Array, y: Array) -> tuple[Any, Any]:
        across, down = self.tangential
        if not (across or down):
            return 0, 0
        square, along = x * x + y * y, 2 * (across * x + down * y)
        return across * square + x * along, down * square + y * along

    def _unbent(self, x: Array, y: Array) -> tuple[Array, Array]:
        slope = tuple(power * term for power, term in enumerate(self.bend, 2))
        wanted = radius = np.maximum(np.hypot(x, y), 1e-12)
        for _ in range(_NEWTON_STEPS):
            radius = np.minimum(radius, _fold(slope))
            radius = radius - (radius * series(self.bend, radius) - wanted) / series(slope, radius)
        return x * radius / wanted, y * radius / wanted

    def seen_through(self, affine: Array) -> "Warp":
        """The same warp in the pixels of a later result, which this 3×3 matrix maps back."""
        first, last = _square(self.first) @ affine, np.linalg.solve(affine, _square(self.last))
        return self._replace(first=flat(first), last=flat(last))


def series(terms: Sequence[float], x: Array) -> Any:
    """1 + terms[0] x + terms[1] x² + …, in the type of x."""
    total: Any = 0.0
    for term in reversed(terms):
        total += term
        total *= x
    return total + 1


@functools.lru_cache(maxsize=64)
def _fold(slope: tuple[float, ...]) -> float:
    """Just short of the radius at which a bend folds back, which is outside the picture."""
    roots = np.roots([*slope[::-1], 1])
    return 0.99 * float(min(roots.real[(roots.imag == 0) & (roots.real > 0)], default=np.inf))


def packed(warps: Sequence[Warp]) -> Array:
    """A row of numbers for each."""
    rows = [(*w.first, *w.last, *w.tangential, *w.bend, *[0] * _PACKED)[:_PACKED] for w in warps]
    return np.array(rows, float).reshape(-1, _PACKED)


def unpacked(row: Sequence[float]) -> Warp:
    return Warp(tuple(row[:9]), tuple(row[20:26]), tuple(row[9:18]), tuple(row[18:20]))


def flat(matrix: Array) -> Matrix:
    return tuple(np.ravel(matrix).tolist())


def _square(matrix: Matrix) -> Array:
    return np.reshape(matrix, (3, 3)).astype(float)


def _projected(matrix: Matrix, x: Array, y: Array) -> tuple[Array, Array]:
    if matrix == IDENTITY:
        return x, y
    a, b, c, d, e, f, g, h, i = matrix
    if (b, d, g, h, i) == (0, 0, 0, 0, 1):  # rows and columns stay apart, which saves whole passes
        return a * x + c, e * y + f
    depth = np.maximum(g * x + (h * y + i), _LEAST_DEPTH)
    return (a * x + (b * y + c)) / depth, (d * x + (e * y + f)) / depth


class Region(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    def within(self, size: Size) -> "Region | None":
        x, y, width, height = self
        if 0 <= x < x + width <= size[0] and 0 <= y < y + height <= size[1]:
            return self
        left, top = max(x, 0), max(y, 0)
        right, bottom = min(x + width, size[0]), min(y + height, size[1])
        inside = left < right and top < bottom
        return Region(left, top, right - left, bottom - top) if inside else None

    @property
    def slices(self) -> tuple[slice, slice]:
        return np.s_[self.y : self.y + self.height, self.x : self.x + self.width]

    def relative_to(self, other: "Region") -> "Region":
        return Region(self.x - other.x, self.y - other.y, self.width, self.height)

    def union(self, other: "Region") -> "Region":
        x, y = min(self.x, other.x), min(self.y, other.y)
        right = max(self.x + self.width, other.x + other.width)
        return Region(x, y, right - x, max(self.y + self.height, other.y + other.height) - y)

    def covers(self, other: "Region") -> bool:
        (x, y, width, height), (left, top, columns, rows) = self, other
        return x <= left and y <= top and left + columns <= x + width and top + rows <= y + height

    def grown(self, margin: int) -> "Region":
        x, y, width, height = self
        return Region(x - margin, y - margin, width + 2 * margin, height + 2 * margin)

    def aligned(self, across: int, down: int) -> "Region":
        """Grown to whole cells of a grid."""
        x, y, width, height = self
        right, bottom = x + width + -(x + width) % across, y + height + -(y + height) % down
        return Region(x - x % across, y - y % down, right - x + x % across, bottom - y + y % down)


def grid_of(size: Size, cell: Size, origin: tuple[int, int] = (0, 0)) -> list[Region]:
    """The cells of a grid, cut to a picture whose corner lies at `origin` in it."""
    lefts, tops = (range(-(origin[i] % cell[i]), size[i], cell[i]) for i in (0, 1))
    return [*filter(None, (Region(x, y, *cell).within(size) for y in tops for x in lefts))]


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
    """The map from a result to its source. A pixel spans x to x + 1 and y to y + 1.

    It is the warps in order, which keep the result's size, and then an affine map. That map alone
    serves where lengths need only be about right.
    """

    start: tuple[float, float] = (0, 0)
    across: tuple[float, float] = (1, 0)
    down: tuple[float, float] = (0, 1)
    warps: tuple[Warp, ...] = ()

    @classmethod
    def of_centres(cls, matrix: Array) -> "Placement":
        """From a 2×3 matrix that counts from the centre of the first pixel."""
        across, down, start = np.asarray(matrix, float).T
        start = start + (1 - across - down) / 2
        return cls(_pair(start), _pair(across), _pair(down))

    @property
    def is_one_to_one(self) -> bool:
        """Whether it is made of crops, flips and right angles alone."""
        return not self.warps and sorted(map(abs, self.across + self.down)) == [0, 0, 1, 1]

    @property
    def affine(self) -> "Placement":
        return self._replace(warps=())

    @property
    def vectors(self) -> Array:
        """The affine map's start, across and down, as rows."""
        return np.array([self.start, self.across, self.down], float)

    def then(self, later: "Placement") -> "Placement":
        turn = np.array([self.across, self.down], float)
        start, across, down = map(_pair, later.vectors @ turn + [self.start, (0, 0), (0, 0)])
        if not self.warps:
            return Placement(start, across, down, later.warps)
        affine = np.vstack([later.vectors[[1, 2, 0]].T, (0, 0, 1)])
        own = tuple(warp.seen_through(affine) for warp in self.warps)
        return Placement(start, across, down, later.warps + own)

    def pixel_sides(self, width: float, height: float) -> tuple[float, float]:
        """Of a result's pixel, where a source's pixel has these."""
        across, down = (math.hypot(x * width, y * height) for x, y in (self.across, self.down))
        return across, down

    def unwarped(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Where the affine map takes over. Positions are numbers, or arrays that broadcast."""
        for warp in self.warps:
            x, y = warp.back(x, y)
        return x, y

    def in_source(self, x: Any, y: Any) -> tuple[Any, Any]:
        (left, top), (a, b), (c, d), _ = self
        x, y = self.unwarped(x, y)
        if self[:3] == Placement()[:3] and np.ndim(x) and np.shape(x) == np.shape(y):
            return x, y  # which saves whole passes
        return left + x * a + y * c, top + x * b + y * d

    def in_result(self, point: tuple[Any, Any]) -> tuple[Any, Any]:
        (left, top), (a, b), (c, d), _ = self
        x, y, area = point[0] - left, point[1] - top, a * d - b * c
        x, y = (x * d - y * c) / area, (y * a - x * b) / area
        for warp in reversed(self.warps):
            x, y = warp.forth(x, y)
        return x, y

    def near(self, point: tuple[float, float]) -> "Placement":
        """The affine map that equals this one around a point of the source."""
        if not self.warps:
            return self
        x, y = self.in_result(point)
        here, *beside = np.transpose(
            self.in_source(x + np.array([0, 1, 0]), y + np.array([0, 0, 1]))
        )
        across, down = beside - here
        if not abs(across[0] * down[1] - across[1] * down[0]) > 0:  # beyond a horizon
            return self.affine
        return Placement(_pair(here - x * across - y * down), _pair(across), _pair(down))

    def scaled(self, across: float, down: float) -> "Placement":
        """The same map to a source whose pixels are so many times as dense."""
        start, first, second = ((x * across, y * down) for x, y in self[:3])
        return Placement(start, first, second, self.warps)

    def region_in_source(self, region: Region) -> Region:
        """For a map that is one to one."""
        x, y, width, height = region
        corners = np.rint(self.in_source(np.array([x, x + width]), np.array([y, y + height])))
        (left, right), (top, bottom) = np.sort(corners).astype(int).tolist()
        return Region(left, top, right - left, bottom - top)

    def in_tile(self, tile: Region) -> "Placement":
        """The map from a region of the result. A shift as a warp of its own changes no rounding."""
        return self._replace(warps=(Warp((1, 0, tile.x, 0, 1, tile.y, 0, 0, 1)), *self.warps))

    def box_in_result(self, box: Box) -> Box:
        if self.warps:
            left, top, right, bottom = self.boxes_in_result(np.array(box)).tolist()
            return left, top, right, bottom
        corners = [self.in_result((x, y)) for x in box[::2] for y in box[1::2]]
        across, down = zip(*corners, strict=True)
        return min(across), min(down), max(across), max(down)

    def boxes_in_result(self, boxes: Array) -> Array:
        """Of boxes along the last axis."""
        is_bent = any(any(warp.bend) for warp in self.warps)
        shares = np.linspace(0, 1, 5 if is_bent else 2)
        x, y = (boxes[..., [i]] * (1 - shares) + boxes[..., [i + 2]] * shares for i in (0, 1))
        points = np.stack(self.in_result((x[..., None], y[..., None, :])), axis=-1)
        lows, highs = points.min(axis=(-3, -2)), points.max(axis=(-3, -2))
        # A bent side bulges between the points that were mapped.
        bulge = 0.05 * is_bent * (highs - lows)
        mapped = np.concatenate([lows - bulge, highs + bulge], axis=-1)
        crosses_horizon = np.abs(mapped).max(axis=-1, keepdims=True) > _FAR
        return np.where(crosses_horizon, (-_FAR, -_FAR, _FAR, _FAR), mapped)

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


def _pair(values: Array) -> tuple[float, float]:
    return float(values[0]), float(values[1])
