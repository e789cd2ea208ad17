"""From a sensor's samples to linear sRGB, of which nothing is clipped."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from culens.filters.framework import Array, Gpu, Picture, Surface, Traits
from culens.filters.framework.arguments import Record, constant
from culens.filters.framework.channels import with_channel_axis
from culens.filters.framework.filter import Filter
from culens.filters.framework.gpu import kernel
from culens.filters.framework.parameters import Parameter, declared
from culens.filters.framework.strips import in_parallel
from culens.filters.raw.demosaic import TILE, demosaic_on_cpu, demosaic_on_cuda, mirrored
from culens.filters.raw.highlights import FADING, bright_side, restored, rim_colours
from culens.filters.raw.samples import PLACES, levels_of, noise_of, spread
from culens.model.colour import Encoding, Triple
from culens.model.placement import Region, grid_of
from culens.model.samples import FLOAT32, full_range
from culens.model.sensor import GREEN, Sensor

_SAMPLES = kernel(__file__, "balance_samples", block=(32, 8), run=(1, 4))
_PIXELS = kernel(__file__, "balance_pixels")
_ANY = Parameter("choice", None, "")
_MARGIN = 4
_LIKE = np.zeros((5, 5), np.uint8)  # the nearest samples of the same colour
_LIKE[::2, ::2], _LIKE[2, 2] = 1, 0


class SensorLight(Filter):
    """Levels, defects, shading, white balance, highlights, demosaicing and the camera's matrix."""

    sensor: Sensor = declared(_ANY)
    neutral: Triple = declared(_ANY)
    camera: Encoding = declared(_ANY)  # the primaries of the balanced samples
    gain: float = declared(_ANY)

    cpu_images = 3

    def __post_init__(self) -> None:
        """Nobody types these values. The analysis comes now, before an engine's lock is taken."""
        rim_colours(self.sensor, self.neutral)
        noise_of(self.sensor)

    def result_traits(self, traits: Traits) -> Traits:
        return traits._replace(colours=self.sensor.colours, depth=FLOAT32)

    @property
    def _gains(self) -> Array:
        neutral = np.array(self.neutral if self.sensor.colours == 3 else (1, 1, 1), np.float32)
        return np.asarray(np.float32(self.gain) / neutral)

    @property
    def _pedestal(self) -> float:
        is_rooted = bool(self.sensor.pattern)
        return noise_of(self.sensor).pedestal * float(self._gains.mean()) if is_rooted else 0.0

    @property
    def _share(self) -> float:
        """Of green's detail that red and blue take. The numbers were chosen on photographs."""
        return float(np.interp(noise_of(self.sensor).deviation, (0.012, 0.04), (1, 0.7)))

    def _matrix(self) -> Array:
        """Its last column takes the pedestal off again."""
        matrix = np.c_[self.camera.to_srgb(), [-self._pedestal] * 3]
        return np.asarray(matrix, np.float32)

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        sensor = self.sensor

        def grid(cells: Array) -> Record:
            rows, columns = cells.shape[:2]
            sides: dict[str, Any] = {"across": columns / source.width, "down": rows / source.height}
            table = gpu.table("float", np.ascontiguousarray(cells, np.float32))
            return Record("Grid", _PIXELS.file, cells=table, rows=rows, columns=columns, **sides)

        outer, inner = map(grid, rim_colours(sensor, self.neutral))
        shared: dict[str, Any] = {
            "source": source,
            "unit": float(full_range(sensor.samples.dtype)[1]),
            "black": np.resize(sensor.black, 4),
            "scale": 1 / np.resize(np.subtract(sensor.white, sensor.black), 4),
            "saturation": float(sensor.saturation),
            "per_saturation": 1 / sensor.saturation,
            "gains": self._gains,
            "has_shading": constant(sensor.shading is not None),
            "shading": outer if sensor.shading is None else grid(sensor.shading),
            "outer": outer,
            "inner": inner,
        }
        if sensor.samples.ndim == 3:
            gpu.launch(_PIXELS, source.size, target=target, matrix=self._matrix(), **shared)
            return
        roots = gpu.scratch(source.size, 1) if sensor.pattern else None
        gpu.launch(
            _SAMPLES,
            source.size,
            target=roots or target,
            is_mosaic=constant(bool(roots)),
            pattern=sensor.pattern or (GREEN,) * 4,
            pedestal=self._pedestal,
            **shared,
        )
        if roots:
            demosaic_on_cuda(gpu, roots, target, sensor.pattern, self._share, self._matrix())

    def on_cpu(self, pixels: Array, traits: Traits, rounded: bool) -> Array:
        sensor, matrix, pedestal = self.sensor, self._matrix(), self._pedestal
        rims = rim_colours(sensor, self.neutral)
        result = np.empty(sensor.samples.shape, np.float32)

        def fill(tile: Region) -> None:
            if result.ndim == 3:
                result[tile.slices] = cv2.transform(self._balanced_pixels(tile, rims), matrix)
                return
            light = self._balanced_samples(tile, rims)
            if sensor.pattern:
                light += pedestal
                np.sqrt(np.maximum(light, 0, out=light), out=light)
            result[tile.slices] = light[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]

        in_parallel(fill, grid_of(sensor.size, TILE))
        if sensor.pattern:
            return demosaic_on_cpu(result, sensor.pattern, self._share, matrix)
        return with_channel_axis(result)

    def _gains_in(self, region: Region) -> Array:
        if (shading := self.sensor.shading) is None:
            return np.broadcast_to(self._gains, (region.height, region.width, 3))
        return spread(shading * self._gains, self.sensor.size, region)

    def _balanced_pixels(self, tile: Region, rims: Sequence[Array]) -> Array:
        levels = levels_of(self.sensor, self.sensor.samples[tile.slices])
        light = np.asarray(levels * self._gains_in(tile))
        fills = levels * np.float32(1 / self.sensor.saturation)
        if fills.max() >= 1:
            at = np.nonzero(np.maximum.reduce(cv2.split(fills)) >= 1)
            given = fills, light, *(spread(each, self.sensor.size, tile) for each in rims)
            light[at] = restored(*(np.ascontiguousarray(each[at].T) for each in given)).T
        return light

    def _balanced_samples(self, tile: Region, rims: Sequence[Array]) -> Array:
        """With a margin."""
        sensor, around = self.sensor, tile.grown(_MARGIN)
        pattern, samples = sensor.pattern or (GREEN,) * 4, mirrored(sensor.samples, tile, _MARGIN)
        gains = self._gains_in(around)
        levels, light = np.empty((2, *samples.shape), np.float32)
        places = [np.s_[row::2, column::2] for row, column in PLACES]
        for index, place in enumerate(places):
            levels[place] = levels_of(sensor, samples[place], index % len(sensor.black))
        mended = _without_defects(levels)
        for place, colour in zip(places, pattern, strict=True):
            np.multiply(mended[place], gains[place][..., colour], out=light[place])
        per_saturation = np.float32(1 / sensor.saturation)
        if not sensor.pattern or levels.max() * per_saturation < 1:
            return np.asarray(light)

        is_due = cv2.dilate(levels, np.ones((3, 3))) * per_saturation >= 1
        is_due &= _inside(mended >= np.float32(FADING * sensor.saturation))
        rims, width = (
            [spread(each, sensor.size, around).reshape(-1, 3) for each in rims],
            around.width,
        )
        for (row, column), place, colour in zip(PLACES, places, pattern, strict=True):
            ys, xs = np.nonzero(is_due[place])
            at = (2 * ys + row) * width + 2 * xs + column
            near: list[list[Array]] = [[], [], []]
            for down, across in np.ndindex(3, 3):
                its = pattern[(row + down + 1) % 2 * 2 + (column + across + 1) % 2]
                if its != colour:
                    near[its].append(levels.take(at + (down - 1) * width + across - 1))
            own = np.array([bright_side(each) if each else mended.take(at) for each in near])
            fills, balanced = own * per_saturation, own * gains[place][ys, xs].T
            found = restored(fills, balanced, *(each.take(at, axis=0).T.copy() for each in rims))
            light.put(at, np.where(fills.max(axis=0) >= 1, found[colour], balanced[colour]))
        return np.asarray(light)


def _without_defects(levels: Array) -> Array:
    """A hot or dead sample differs from all of its colour, and none of that spills over.

    A lens spreads even a star over the neighbours.
    """
    most, least = cv2.dilate(levels, _LIKE), cv2.erode(levels, _LIKE)
    stands_out = (levels > 1.25 * most + 0.01) | (levels < 0.25 * least - 0.01)
    at, width = np.flatnonzero(_inside(stands_out)), levels.shape[1]
    own, ways = levels.take(at), np.array([[1], [-1], [width], [-width]])
    spill = np.abs(levels.take(at + ways) - levels.take(at + 3 * ways)).max(axis=0)
    at = at[10 * spill < np.maximum(own - most.take(at), least.take(at) - own)]
    mended = levels.copy() if len(at) else levels
    mended.put(at, levels.take(at + 2 * ways).mean(axis=0))
    return mended


def _inside(marks: Array) -> Array:
    """Clears the margin."""
    marks[:_MARGIN] = marks[-_MARGIN:] = marks[:, :_MARGIN] = marks[:, -_MARGIN:] = False
    return marks
