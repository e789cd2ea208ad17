"""The projection of a panorama: the ray of each pixel, and the part that the frames fill."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from culens.filters.merges.stitching.cameras import Camera
from culens.model.errors import UsageError
from culens.model.placement import Region, Size
from culens.model.samples import Array

PLANAR, CYLINDRICAL, SPHERICAL = PROJECTIONS = "planar", "cylindrical", "spherical"
# Degrees from the middle. Beyond the first, a flat projection visibly stretches what it shows.
_NATURAL, _FURTHEST = {PLANAR: 42, CYLINDRICAL: 55}, 75
_SIDE_POINTS = 64
_CROP_CELLS = 6000


class View(NamedTuple):
    projection: str
    scale: float  # pixels a radian, in the middle
    middle: tuple[float, float] = (0, 0)  # the indices of the pixel that looks straight ahead

    def factors(self, x: Array, y: Array) -> tuple[Array, Array]:
        """A column's (a, b) and a row's (c, d), of which a pixel's ray is (a d, c, b d)."""
        x, y = (x - self.middle[0]) / self.scale, (y - self.middle[1]) / self.scale
        across = (x, np.ones_like(x)) if self.projection == PLANAR else (np.sin(x), np.cos(x))
        down = (np.sin(y), np.cos(y)) if self.projection == SPHERICAL else (y, np.ones_like(y))
        return np.stack(across, axis=-1), np.stack(down, axis=-1)

    def rays(self, x: Array, y: Array) -> Array:
        """Of the pixels in these columns and rows."""
        across, down = self.factors(x, y)
        rays = np.empty((len(y), len(x), 3))
        rays[..., ::2], rays[..., 1] = across * down[:, 1:, None], down[:, :1]
        return rays

    def places(self, rays: Array) -> Array:
        x, y, z = np.moveaxis(rays, -1, 0)
        if self.projection == PLANAR:
            x, y = x / z, y / z
        else:
            x, y = np.arctan2(x, z), y / np.hypot(x, z).clip(1e-12)
            y = np.arctan(y) if self.projection == SPHERICAL else y
        return np.asarray(np.stack([x, y], axis=-1) * self.scale + self.middle)


class Piece(NamedTuple):
    """A region that a frame reaches. One that lies across the ends of a full circle has two."""

    frame: int
    region: Region


class Layout(NamedTuple):
    view: View
    size: Size
    cameras: Sequence[Camera]
    pieces: Sequence[Piece]


class Field:
    """What the frames see together."""

    def __init__(self, cameras: Sequence[Camera], size: Size) -> None:
        self._cameras, self._pixel = cameras, 2 / math.hypot(*size)
        self._reach = np.divide(size, 2) * self._pixel
        corners = self._reach * [[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]]
        border = np.linspace(corners[:-1], corners[1:], _SIDE_POINTS, axis=1).reshape(-1, 2)
        self._borders = np.array([each.rays(border) for each in cameras])
        self._outline = np.vstack([self._exposed(index) for index in range(len(cameras))])

    def depth(self, points: Array) -> Array:
        """How many pixels inside a frame they lie."""
        across, down = np.moveaxis(self._reach - np.abs(points), -1, 0)
        return np.asarray(np.minimum(across, down) / self._pixel)

    def laid_out(
        self, projection: str, scale: float, turn: Array, crop: bool, anchor: int = 0
    ) -> Layout:
        """`turn` takes rays into the view. The pixels of the frame `anchor` fall on the grid."""
        cameras = [each._replace(matrix=each.matrix @ turn.T) for each in self._cameras]
        borders = self._borders @ turn.T
        angles = [self._angles(*each) for each in zip(cameras, borders, strict=True)]
        spans = [(index, span) for index, each in enumerate(angles) for span in each]
        view = View(_projection(projection, np.array([span for _, span in spans])), scale)
        if view.projection == PLANAR:
            centre = view.places(cameras[anchor].rays(np.zeros((1, 2))))[0]
            view = view._replace(middle=tuple((self._reach / self._pixel - 0.5 - centre) % 1))
            boxes = [(index, _box(view.places(each))) for index, each in enumerate(borders)]
        else:
            # A full circle is a whole number of pixels, so that its ends join.
            view = View(view.projection, round(math.pi * scale / 2) * 2 / math.pi, (-0.5, -0.5))
            height = np.tan if view.projection == CYLINDRICAL else np.asarray
            flat = ((i, np.column_stack([each[:, 0], height(each[:, 1])])) for i, each in spans)
            boxes = [(index, each * view.scale - 0.5) for index, each in flat]
        box = _box(np.vstack([each for _, each in boxes]))
        if crop:
            box = self._filled(view, cameras, view.places(self._outline @ turn.T), box)
        first, last = np.ceil(box[0]).astype(int), np.floor(box[1]).astype(int)
        width, height = np.maximum(last + 1 - first, 1).tolist()
        pieces = []
        for index, each in boxes:
            low, high = np.clip(each - first + [[-2], [4]], 0, (width, height)).astype(int)
            if (low < high).all():
                pieces.append(Piece(index, Region(*low.tolist(), *(high - low).tolist())))
        view = view._replace(middle=tuple(view.middle - first))
        return Layout(view, (width, height), cameras, pieces)

    def _exposed(self, index: int) -> Array:
        """The rays on a frame's border that no other frame sees, up to where one begins to."""
        rays = self._borders[index]
        others = [*self._cameras[:index], *self._cameras[index + 1 :]]
        depths = self._deepest(others, rays) - 0.25
        before, after = depths[:-1], depths[1:]
        crosses = (before > 0) != (after > 0)
        shares = before[crosses] / (before - after)[crosses]
        crossings = rays[:-1][crosses] + shares[:, None] * np.diff(rays, axis=0)[crosses]
        return np.vstack([rays[depths <= 0], crossings])

    def _angles(self, camera: Camera, border: Array) -> list[Array]:
        """The boxes of longitude and latitude that a frame reaches."""
        angles = View(SPHERICAL, 1).places(border)
        angles[:, 0] = np.unwrap(angles[:, 0])
        (left, top), (right, bottom) = _box(angles)
        sees_up, sees_down = self.depth(camera.points(np.array([[0, -1, 0], [0, 1, 0]]))) > 0
        if sees_up or sees_down:
            top, bottom = -math.pi / 2 if sees_up else top, math.pi / 2 if sees_down else bottom
            return [np.array([[-math.pi, top], [math.pi, bottom]])]
        ends = np.clip(np.add.outer(math.tau * np.arange(-1, 2), [left, right]), -math.pi, math.pi)
        return [np.array([[low, top], [high, bottom]]) for low, high in ends if low < high]

    def _filled(self, view: View, cameras: Sequence[Camera], outline: Array, box: Array) -> Array:
        """About the largest box that has no hole: found among cells, and grown to the outline."""
        extent = box[1] - box[0]
        counts = np.ceil(extent * math.sqrt(_CROP_CELLS / extent.prod())).astype(int).clip(16)
        edges = [np.linspace(box[0, axis], box[1, axis], counts[axis] + 1) for axis in range(2)]
        rays = view.rays(*((each[1:] + each[:-1]) / 2 for each in edges))
        is_filled = self._deepest(cameras, rays) > 0
        columns, rows = ((outline - box[0]) / extent * counts).astype(int).clip(0, counts - 1).T
        is_filled[rows, columns] = False
        left, top, right, bottom = _largest_rectangle(is_filled)
        inner = np.array([[edges[0][left], edges[1][top]], [edges[0][right], edges[1][bottom]]])
        # They grow in two steps, or the first would take all the room at a slanted corner. The
        # margin keeps the outline that one side has reached from stopping the others.
        for share in (0.5, 1):
            for axis in (1, 0):
                along, beside = outline[:, axis], outline[:, 1 - axis]
                margin = 0.5 if share == 1 else 0
                along = along[
                    (inner[0, 1 - axis] + margin < beside) & (beside < inner[1, 1 - axis] - margin)
                ]
                middle = inner[:, axis].mean()
                low = along[along < middle].max(initial=box[0, axis])
                high = along[along > middle].min(initial=box[1, axis])
                inner[:, axis] += share * ([low, high] - inner[:, axis])
        inner = np.array([np.ceil(inner[0]), np.floor(inner[1])])
        # A corner can still stick out between two points of the outline.
        while (inner[0] < inner[1]).all():
            depths = self._deepest(cameras, view.rays(*inner.T))
            if depths.min() >= 0:
                break
            steps = np.ceil(-depths / 2).clip(0, 8)
            inner += np.column_stack([steps.max(axis=0), steps.max(axis=1)]) * [[1], [-1]]
        return inner

    def _deepest(self, cameras: Sequence[Camera], rays: Array) -> Array:
        return np.asarray(np.max([self.depth(each.points(rays)) for each in cameras], axis=0))


def _projection(wanted: str, spans: Array) -> str:
    across, down = np.degrees(np.abs(spans).max(axis=(0, 1)))
    furthest = {PLANAR: max(across, down), CYLINDRICAL: down}
    if wanted not in PROJECTIONS:
        return next((name for name in furthest if furthest[name] < _NATURAL[name]), SPHERICAL)
    if furthest.get(wanted, 0) > _FURTHEST:
        raise UsageError(
            f"a {wanted} projection reaches {_FURTHEST}° from its middle and this panorama "
            f"{furthest[wanted]:.0f}°, so use projection={SPHERICAL}"
        )
    return wanted


def _box(places: Array) -> Array:
    return np.array([places.min(axis=0), places.max(axis=0)])


def _largest_rectangle(is_filled: Array) -> tuple[int, int, int, int]:
    """Left, top, right and bottom. Each cell's is as high as its column, and as wide as it can."""
    height, width = is_filled.shape
    columns, best = np.arange(width), (0, (0, 0, width, height))
    starts = np.maximum.accumulate(np.where(is_filled, 0, columns + 1), axis=1)
    ends = np.minimum.accumulate(np.where(is_filled, width, columns)[:, ::-1], axis=1)[:, ::-1]
    rows, left, right = np.zeros(width, int), np.zeros(width, int), np.full(width, width)
    for y, row in enumerate(is_filled):
        rows = (rows + 1) * row
        left = np.maximum(left, starts[y]) * row
        right = np.where(row, np.minimum(right, ends[y]), width)
        areas = rows * (right - left)
        x = areas.argmax()
        best = max(best, (areas[x], (left[x], y + 1 - rows[x], right[x], y + 1)))
    return best[1]
