"""The CPU engine."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby, product

import cv2
import numpy as np

from culens.encoding import SRGB
from culens.engine import native
from culens.engine.base import Display, Drawn, Engine, Frame, Renderer, Timing
from culens.engine.cache import PrefixCache
from culens.engine.light import filter_on_cpu
from culens.engine.plan import Stage, plan
from culens.errors import NotEnoughMemoryError
from culens.filters.framework import channels
from culens.filters.framework.blend import blend_on_cpu
from culens.filters.framework.point import points_on_cpu
from culens.filters.framework.strips import in_parallel, in_strips, stop_if_cancelled
from culens.filters.framework.traits import Traits
from culens.image import Image
from culens.samples import FLOAT32, UINT8, Array, DType, from_unit, to_unit
from culens.stack import Stack

_ALWAYS_FITS_BYTES = 256 * 2**20
_VECTOR_PIXELS = 64  # of one byte each
_TILE_MARGINS = 32  # a tile is this many margins wide


class CpuEngine(Engine):
    name = "cpu"

    def __init__(self, notice: str | None = None) -> None:
        self.notice = notice
        self.description = f"CPU, {cv2.getNumberOfCPUs()} cores"

    def renderer(self) -> Renderer:
        return CpuRenderer()

    def _render(self, pixels: Array, stages: list[Stage], dtype: DType) -> Array:
        for in_tiles, group in groupby(stages, lambda stage: _reach(stage) is not None):
            run = list(group)
            wanted = dtype if run[-1] is stages[-1] else None
            pixels = (_run_in_tiles if in_tiles and len(run) > 1 else _run_all)(run, pixels, wanted)
        return pixels


@dataclass(frozen=True)
class HostResult:
    pixels: Array  # of a native type
    image: Image

    def read(self, x: int, y: int, width: int, height: int) -> Array:
        return native.in_own_values(self.pixels[y : y + height, x : x + width], self.image)


class CpuRenderer(Renderer):
    def __init__(self) -> None:
        self._source: tuple[Image, Array] | None = None
        self._cache: PrefixCache[Array] = PrefixCache(lambda _: None)

    def close(self) -> None:
        self._source = None
        self._cache.clear()

    def _draw(self, image: Image, stack: Stack, frame: Frame, display: Display) -> Drawn:
        if self._source is None or self._source[0] is not image:
            self.close()
            self._source = image, native.native_pixels(image)
        traits = native.traits_of(image)
        stages = plan(stack, traits)
        # An 8-bit export takes the same way, so the screen shows its very pixels.
        shown = UINT8 if traits.depth == UINT8 and display.is_plain(traits) else None

        first, cached = self._cache.resume(stages)
        pixels = self._source[1] if cached is None else cached
        timings = []
        for index, stage in enumerate(stages[first:], first):
            start = time.perf_counter()
            if stage is stages[-1]:
                pixels = _run(stage, pixels, shown)
            else:
                self._cache.make_room(_float_bytes(stage.result), stages[index - 1].key)
                pixels = _run(stage, pixels, None)
                self._cache.keep(stage.key, pixels, pixels.nbytes)
            timings.append(Timing(tuple(stage.indices), time.perf_counter() - start))

        _present(pixels, stages[-1].result, display, frame.host_array())
        kept = HostResult(pixels, image) if display.keep else None
        return Drawn(stages[-1].result, tuple(timings), kept)


def _reach(stage: Stage) -> int | None:
    return stage.step.filter.cpu_reach(stage.traits) if stage.step else None


def _run_in_tiles(stages: list[Stage], pixels: Array, dtype: DType | None) -> Array:
    """The floats between the stages then stay in the cache, and need next to no memory."""
    reaches, dtype = [_reach(stage) or 0 for stage in stages], dtype or FLOAT32
    # Tiles span whole vectors, so that OpenCV rounds each column as it would in one piece.
    aside = (2 * sum(reaches) // _VECTOR_PIXELS + 1) * _VECTOR_PIXELS // 2
    columns, rows = _TILE_MARGINS * aside, _TILE_MARGINS * aside // 2
    lefts = range(0, max(1, pixels.shape[1] - 2 * aside), columns)

    def fill(corner: tuple[int, int]) -> None:
        top, left = corner
        tile, start = pixels[:, left : left + columns + 2 * aside], 0
        for index, stage in enumerate(stages):
            margin = sum(reaches[index:])
            first = max(0, top - margin)
            tile, start = tile[first - start : top + rows + margin - start], first
            traits = stage.traits._replace(width=tile.shape[1], height=len(tile))
            tile = _run(replace(stage, traits=traits, result=traits), tile, None)
        own = slice(aside if left else 0, None if left == lefts[-1] else -aside)
        finished = channels.converted_at_once(tile[top - start :][:rows, own], dtype)
        result[top : top + rows, left : left + tile.shape[1]][:, own] = finished

    with _memory_for(pixels.size * dtype.itemsize):
        result = np.empty(pixels.shape, dtype)
        in_parallel(fill, list(product(range(0, len(pixels), rows), lefts)))
    return result


def _run_all(stages: list[Stage], pixels: Array, dtype: DType | None) -> Array:
    for stage in stages:
        pixels = _run(stage, pixels, dtype if stage is stages[-1] else None)
    return pixels


def _run(stage: Stage, pixels: Array, dtype: DType | None) -> Array:
    """Without a `dtype` the result is unrounded, in whichever native type holds it."""
    stop_if_cancelled()
    if not stage.indices:
        return channels.converted(pixels, dtype or pixels.dtype)
    rounded = pixels.dtype == UINT8 and dtype is not None and dtype == UINT8
    if stage.step is None:
        dtype = dtype or FLOAT32
        with _memory_for(_float_bytes(stage.result) // FLOAT32.itemsize * dtype.itemsize):
            return points_on_cpu(pixels, stage.points, stage.result, dtype)

    filter, opacity = stage.step.filter, stage.step.opacity
    rounded = rounded and opacity == 1 and not stage.traits.alpha
    size = max(_float_bytes(stage.traits), _float_bytes(stage.result))
    with _memory_for(size * (filter.cpu_images - 1)), np.errstate(all="ignore"):
        result = filter_on_cpu(filter, pixels, stage.traits, rounded)
        if opacity < 1:
            result = blend_on_cpu(pixels, result, opacity, stage.result)
        return channels.converted(np.ascontiguousarray(result), dtype or result.dtype)


def _float_bytes(traits: Traits) -> int:
    return traits.width * traits.height * traits.channels * FLOAT32.itemsize


def _free_bytes() -> int:
    import psutil  # slow to load, and only large images need it

    return psutil.virtual_memory().available


@contextmanager
def _memory_for(byte_count: int) -> Iterator[None]:
    """Asks first, because Linux grants too much and then ends the process."""

    def refusal() -> NotEnoughMemoryError:
        needed, free = byte_count / 1e9, _free_bytes() / 1e9
        return NotEnoughMemoryError(
            f"this stack needs about {needed:.1f} GB of memory and {free:.1f} GB are free; "
            "crop or resize first, or close other programs"
        )

    if byte_count > _ALWAYS_FITS_BYTES and byte_count > _free_bytes():
        raise refusal()
    try:
        yield
    except MemoryError:
        raise refusal() from None
    except cv2.error as error:
        if error.code == cv2.Error.StsNoMem:
            raise refusal() from None
        raise


def _present(pixels: Array, traits: Traits, display: Display, screen: Array) -> None:
    if pixels.shape[:2] != screen.shape[:2]:
        pixels = reduced(pixels, traits, (screen.shape[1], screen.shape[0]))

    def strip(rows: Array) -> Array:
        low, high = display.range
        colour = (to_unit(rows[..., : traits.colours]) - low) * np.float32(1 / (high - low))
        if traits.emits_light:
            # The screen cannot add light, so it gets as much alpha as carries it.
            light = colour * np.where(rows[..., -1:] == 0, 1, rows[..., -1:])
            rows = np.fmax(rows[..., -1:], light.max(axis=2, keepdims=True).clip(None, 1))
            colour = light / np.fmax(rows, channels.LEAST_ALPHA)
        colour = SRGB.encode(colour) if traits.encoding.is_linear else colour
        return from_unit(channels.with_alpha_of(rows, colour, traits), UINT8)

    plain = display.is_plain(traits)
    pixels = channels.converted(pixels, UINT8) if plain else in_strips(strip, pixels)
    if traits.alpha:
        screen[:] = channels.as_rgb(pixels)
    else:
        code = cv2.COLOR_RGB2RGBA if traits.colours == 3 else cv2.COLOR_GRAY2RGBA
        cv2.cvtColor(pixels, code, dst=screen)


def reduced(pixels: Array, traits: Traits, size: tuple[int, int]) -> Array:
    """Area means of native pixels, in their own type."""
    plain = not traits.alpha and pixels.dtype != FLOAT32
    values = pixels if plain else channels.weighted(channels.finite(pixels), traits)
    small = channels.with_channel_axis(cv2.resize(values, size, interpolation=cv2.INTER_AREA))
    return channels.converted(channels.unweighted(small, traits), pixels.dtype)
