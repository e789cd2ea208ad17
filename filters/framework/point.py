"""Point filters: each pixel's colour from that pixel alone. Neighbours in a stack fuse."""

import functools
from collections.abc import Sequence
from itertools import pairwise, product
from typing import Any, ClassVar, NamedTuple

import cv2
import numpy as np

from culens.filters.framework import channels
from culens.filters.framework.arguments import Picture, Record, Surface, constant
from culens.filters.framework.filter import Filter, Needs
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.missing import keeping_missing, with_missing_of
from culens.filters.framework.mix import Mix
from culens.filters.framework.site import Site, canvas
from culens.filters.framework.strips import fill_rows, strip_rows
from culens.filters.framework.traits import UNSEARCHED, Traits
from culens.model.colour import DISPLAY, Floats
from culens.model.placement import Region
from culens.model.samples import FLOAT32, UINT8, Array, DType, from_unit, to_unit

# By the columns and rows of a thread. Short work is quickest with few rows, and so more threads.
_SHAPES = {
    run: kernel(__file__, "map_points", block=(64, 4), run=run) for run in product((1, 4), (2, 4))
}
_FILE = _SHAPES[1, 4].file
_END = Record("End", _FILE)
_OFF, _WHOLE = Mix(0.0), Record("Unmixed", _FILE)


class PointFilter(Filter):
    """Defines `cpu`, and in its .cu file a struct of the class's name that maps a colour."""

    # Each channel's result depends on that channel alone, so a table can stand in for the filter.
    per_channel: ClassVar[bool] = False
    # Its code is long, and sixteen unrolled copies would overflow the card's instruction cache.
    _is_long: ClassVar[bool] = False
    _space = DISPLAY

    @property
    def _is_per_channel(self) -> bool:
        return self.per_channel

    def _input_region(self, region: Region, traits: Traits) -> Needs | None:
        return Needs(region)

    def cpu(self, colour: Floats, site: Site) -> Array:
        """Maps grey or RGB values. A single channel returned for RGB means grey."""
        raise NotImplementedError

    def cpu_bytes(self, pixels: Array, traits: Traits) -> Array | None:
        """A quicker way from opaque 8-bit RGB to the same, where there is one."""
        return None

    def members(self, gpu: Gpu, traits: Traits) -> dict[str, Any]:
        """The members of the struct, by default the parameters."""
        return self.values()


class PointStep(NamedTuple):
    filter: PointFilter
    mix: Mix  # of opacity 0 for a step that is switched off
    traits: Traits

    @property
    def runs(self) -> bool:
        """A step that does not keeps every bit."""
        return self.mix.opacity > 0 and not self.filter._is_neutral

    @property
    def is_in_light(self) -> bool:
        return self.filter._works_in_light and self.mix.opacity == 1


def points_on_cuda(gpu: Gpu, source: Surface, target: Picture, steps: Sequence[PointStep]) -> None:
    tabled = _leading_per_channel(steps) if source.has_bytes else 0
    running = [at for at, step in enumerate(steps) if step.runs]
    # Of two neighbours that decode first and encode last, one passes light to the other.
    passing = {a: b for a, b in pairwise(running) if steps[a].is_in_light and steps[b].is_in_light}
    chains, is_long = [_END, _END], False  # of the tabled steps, and of the rest
    for at in reversed(range(len(steps))):
        point, mix, traits = steps[at]
        is_long |= point._is_long and at >= tabled
        chains[at >= tabled] = Record(
            "Link",
            _FILE,
            map=Record(type(point).__name__, point.cuda_file, **point.members(gpu, traits)),
            mix=(mix if at in running else _OFF).record(),
            canvas=canvas(traits, at in passing.values(), at in passing),
            rest=chains[at >= tabled],
        )
    if running and (traits := steps[0].traits).missing:
        target = keeping_missing(target, source, traits, _mixes([steps[at] for at in running]))
    _launch(gpu, source, target, chains[0], chains[1], len(steps) < 2, is_long)


def map_on_cuda(
    gpu: Gpu,
    source: Surface,
    target: Picture,
    map: Record,
    traits: Traits,
    per_channel: bool = False,
) -> None:
    """Runs one struct that maps a colour, as the last pass of a filter of another family."""
    chain = Record("Link", _FILE, map=map, mix=_WHOLE, canvas=canvas(traits), rest=_END)
    _launch(
        gpu, source, target, *((chain, _END) if per_channel and source.has_bytes else (_END, chain))
    )


def copy_on_cuda(gpu: Gpu, source: Surface, target: Picture) -> None:
    _launch(gpu, source, target, _END, _END)


def _launch(
    gpu: Gpu,
    source: Surface,
    target: Picture,
    tabled: Record,
    rest: Record,
    is_single: bool = True,
    is_long: bool = False,
) -> None:
    columns = 4 if source.is_narrow and target.is_narrow and not is_long else 1
    is_short = is_single and not is_long and isinstance(target, Surface) and source.channels > 1
    gpu.launch(
        _SHAPES[columns, 2 if is_short else 4],
        source.size,
        source=source,
        target=target,
        has_table=constant(tabled is not _END),
        tabled=tabled,
        rest=rest,
    )


def points_on_cpu(pixels: Array, steps: Sequence[PointStep], traits: Traits, dtype: DType) -> Array:
    """`traits` are those of the result."""
    if traits.colours == 3:
        pixels = channels.as_rgb(pixels)
    steps = [step for step in steps if step.runs]
    if not steps:
        return channels.converted(pixels, dtype)
    colours = pixels.shape[2] - traits.alpha
    if pixels.dtype == dtype == UINT8 and pixels.shape[2] == 3 and len(steps) == 1:
        point, mix, _ = steps[0]
        if mix.opacity == 1 and (result := point.cpu_bytes(pixels, traits)) is not None:
            return result

    tabled = _leading_per_channel(steps) if pixels.dtype != FLOAT32 else 0
    table = _table(steps[:tabled], pixels.dtype, colours, traits.alpha) if tabled else None
    if table is not None and tabled == len(steps):
        return _look_up(pixels, from_unit(table, dtype))

    @functools.cache
    def fill() -> str:
        return channels.missing_in(pixels) if traits.missing == UNSEARCHED else traits.missing

    def strip(top: int, bottom: int) -> Array:
        rows = pixels[top:bottom]
        values = to_unit(rows) if table is None else _look_up(rows, table)
        colour = _mapped(values[..., :colours], steps[tabled:], top)
        result = channels.with_alpha_of(values, colour, traits)
        if traits.missing and not channels.is_finite(values):
            result = with_missing_of(values, result, traits, fill() if _mixes(steps) else "")
        return channels.converted_at_once(result, dtype)

    return fill_rows(traits.height, strip_rows(traits.width), strip)


def _mixes(steps: Sequence[PointStep]) -> bool:
    """Whether one channel's result may depend on another channel."""
    return _leading_per_channel(steps) < len(steps)


def _leading_per_channel(steps: Sequence[PointStep]) -> int:
    return [*[step.filter._is_per_channel for step in steps], False].index(False)


def _mapped(colour: Floats, steps: Sequence[PointStep], top: int) -> Floats:
    for point, mix, traits in steps:
        # Grey that was widened for a later step is still grey to this one.
        seen = colour[..., : point.result_traits(traits).colours]
        result = point.cpu(seen, Site(traits, top, len(colour))).astype(np.float32, copy=False)
        if mix.opacity < 1:
            result = mix.colours(seen, result)
        colour = result if result.shape == colour.shape else channels.widened(result, 3)
    return colour


def _table(steps: Sequence[PointStep], dtype: DType, colours: int, alpha: bool) -> Floats:
    ramp = to_unit(np.arange(np.iinfo(dtype.name).max + 1, dtype=dtype)).reshape(1, -1, 1)
    with np.errstate(all="ignore"):
        colour = _mapped(ramp.repeat(colours, axis=2), steps, 0)
    return np.concatenate([colour, ramp], axis=2) if alpha else colour


def _look_up(pixels: Array, table: Array) -> Array:
    if (table == table[..., :1]).all():
        table = table[..., 0]  # OpenCV is quicker with one table for all channels
    return channels.with_channel_axis(cv2.LUT(pixels, np.ascontiguousarray(table)))
