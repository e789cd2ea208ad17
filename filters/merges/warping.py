"""Brings a frame to the reference's position, and averages such frames, on either engine."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from culens.filters.framework import Array, Gpu, Picture, Region, Surface
from culens.filters.framework.arguments import Record, constant
from culens.filters.framework.channels import (
    LEAST_ALPHA,
    finite,
    is_finite,
    widened,
    with_channel_axis,
)
from culens.filters.framework.gpu import kernel
from culens.filters.framework.strips import fill_rows, in_parallel
from culens.model.placement import Size, grid_of
from culens.model.samples import to_unit

IDENTITY = np.eye(3)
_WARP = kernel(__file__, "warp_frame")
_REDUCE = kernel(__file__, "reduce_frame")
_DIVIDE = kernel(__file__, "divide_sums")
_TILE = 1024, 96  # its floats fit the cache


def for_tiles(size: Size, work: Callable[[Region], object]) -> None:
    in_parallel(work, [*grid_of(size, _TILE)])


def warped_on_cpu(pixels: Array, matrix: Array, size: Size) -> tuple[Array, Array]:
    """As `warped_region`, of the whole."""
    values = np.empty((*size[::-1], 1 if pixels.shape[2] < 3 else 3), np.float32)
    cover = np.empty(size[::-1], np.float32)

    def fill(tile: Region) -> None:
        values[tile.slices], cover[tile.slices] = warped_region(pixels, matrix, tile)

    for_tiles(size, fill)
    return values, cover


def warped_region(
    pixels: Array, matrix: Array, region: Region, flow: Array | None = None, floored: bool = False
) -> tuple[Array, Array]:
    """Bicubic float colours, and how much the frame covers of each pixel.

    The matrix leads from the result's indices, moved by the `flow`, to the frame's. The cover is
    0 outside the frame and near a missing value, and else its alpha. `floored` is as in cubic.cuh.
    """
    if flow is None and np.array_equal(matrix, IDENTITY):
        return _covering(to_unit(pixels[region.slices]), np.ones(region[:1:-1], np.float32), pixels)
    columns = np.arange(region.x, region.x + region.width, dtype=np.float32)
    rows = np.arange(region.y, region.y + region.height, dtype=np.float32)
    places = cv2.merge(np.meshgrid(columns, rows))
    places = cv2.perspectiveTransform(places if flow is None else places + flow, matrix)
    return sampled(pixels, cv2.split(places), floored)


def sampled(pixels: Array, places: Sequence[Array], floored: bool) -> tuple[Array, Array]:
    """As `warped_region`, at a plane of columns and one of rows."""
    maps, window, cover = [], [], np.ones_like(places[0])
    for place, side in zip(places, pixels.shape[1::-1], strict=True):
        low, high = place.min(), place.max()
        if low < 0 or high > side - 1:
            cover = np.minimum(cover, (np.minimum(place, side - 1 - place) * 2 + 1).clip(0))
            place = place.clip(0, side - 1)
        start, end = (int(min(max(each, 0), side - 1)) for each in (low - 1, high + 2))
        maps.append(place - start)
        window.append(slice(start, end + 1))
    part = to_unit(pixels[window[1], window[0]])
    return _covering(_interpolated(part, maps, pixels.shape[2] % 2 == 0, floored), cover, pixels)


def _covering(values: Array, cover: Array, pixels: Array) -> tuple[Array, Array]:
    if pixels.dtype.kind == "f" and not is_finite(values):
        is_known = np.isfinite(values).all(axis=2)
        values, cover = np.where(is_known[..., None], values, 0), cover * is_known
    if pixels.shape[2] % 2 == 0:
        return np.ascontiguousarray(values[..., :-1]), cover * values[..., -1].clip(0, 1)
    return values, cover


def _interpolated(part: Array, maps: list[Array], has_alpha: bool, floored: bool) -> Array:
    def remap(method: int) -> Array:
        made = cv2.remap(part, maps[0], maps[1], method, None, cv2.BORDER_REPLICATE)
        return with_channel_axis(made)

    if has_alpha:
        part = np.dstack([part[..., :-1] * part[..., -1:], part[..., -1]])
    values = remap(cv2.INTER_CUBIC)
    if floored:
        linear = remap(cv2.INTER_LINEAR)
        values = np.maximum(values, linear - (np.abs(linear) * 0.15 + 0.002))
    if has_alpha:
        alpha = values[..., -1:]
        values[..., :-1] *= np.where(np.abs(alpha) > LEAST_ALPHA, 1 / alpha, 0)
    return values


def between_cells(cells: Array, side: int, region: Region) -> Array:
    """A map with one value for each square of `side` pixels, read between the squares' centres."""
    x, y = ((each + 0.5) / side - 0.5 for each in region[:2])
    matrix = np.array([[1 / side, 0, x], [0, 1 / side, y]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(cells, matrix, region[2:], None, flags, cv2.BORDER_REPLICATE)


def reduced_on_cpu(pixels: Array, side: int, grey: bool) -> Array:
    """Means of whole squares, as floats."""
    height, width = (each // side for each in pixels.shape[:2])

    def strip(top: int, bottom: int) -> Array:
        rows = pixels[top * side : bottom * side, : width * side]
        rows = finite(rows) if rows.dtype.kind == "f" else rows
        means = cv2.resize(rows, (width, bottom - top), interpolation=cv2.INTER_AREA)
        values = with_channel_axis(to_unit(means))
        if not grey:
            return values
        shares = [1 / 3, 1 / 3, 1 / 3, 0] if values.shape[2] > 2 else [1, 0]
        return cv2.transform(values, np.array([shares[: values.shape[2]]]))

    return fill_rows(height, 64, strip)


class Sums:
    """Of weighted colours and of their weights."""

    def __init__(self, size: Size, colours: int) -> None:
        self.colours = np.zeros((*size[::-1], colours), np.float32)
        self.weights = np.zeros(size[::-1], np.float32)

    def add(self, tile: Region, values: Array, weights: Array) -> None:
        self.colours[tile.slices] += values * widened(weights, values.shape[2])
        self.weights[tile.slices] += weights

    def mean(self, tile: Region) -> Array:
        weights = widened(self.weights[tile.slices], self.colours.shape[2])
        return np.asarray(self.colours[tile.slices] / weights)

    def divided(self, reference: Array) -> Array:
        """The means, with the reference's alpha, and its pixels where no frame counts."""
        colours = self.colours.shape[2]
        result = self.colours if colours == reference.shape[2] else to_unit(reference).copy()

        def fill(tile: Region) -> None:
            means, weights = self.mean(tile), self.weights[tile.slices][..., None]
            if not weights.all():
                means = np.where(weights > 0, means, to_unit(reference[tile.slices][..., :colours]))
            result[tile.slices][..., :colours] = means

        for_tiles(reference.shape[1::-1], fill)
        return result


def warped_frame(
    source: Surface, matrix: Array, flows: bool = False, floored: bool = False
) -> Record:
    """`warped_region` for a kernel, which calls it with a position."""
    return Record(
        "WarpedFrame",
        _WARP.file,
        source=source,
        matrix=matrix,
        is_moved=int(flows or not np.array_equal(matrix, IDENTITY)),
        is_floored=constant(floored),
    )


def warp_on_cuda(gpu: Gpu, source: Surface, matrix: Array, target: Surface) -> None:
    """The target's fourth channel gets the cover."""
    gpu.launch(_WARP, target.size, frame=warped_frame(source, matrix), target=target)


def reduce_on_cuda(gpu: Gpu, source: Picture, side: int, target: Surface, grey: bool) -> None:
    gpu.launch(_REDUCE, target.size, source=source, side=side, target=target, is_grey=int(grey))


def divide_on_cuda(gpu: Gpu, sums: Surface, reference: Surface, target: Surface) -> None:
    """As `Sums.divided`. The weights are the fourth channel."""
    gpu.launch(_DIVIDE, target.size, sums=sums, reference=reference, target=target)


def cells_on_cuda(gpu: Gpu, cells: Array) -> Surface:
    """A map of one or four floats a cell, for `between_cells`."""
    stored, channels = ("float", 1) if cells.ndim == 2 else ("float4", 4)
    address = gpu.table("float", np.ascontiguousarray(cells, np.float32)).address
    return Surface(address, cells.shape[1::-1], stored, channels, raw=True)
