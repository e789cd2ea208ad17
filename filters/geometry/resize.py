import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from culens.filters.framework import Array, AveragingFilter, Needs, Traits
from culens.filters.framework.arguments import Picture, Record, Surface, constant
from culens.filters.framework.channels import finite, unweighted, weighted
from culens.filters.framework.geometry import GeometryFilter
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.parameters import PIXELS, choice, integer, number
from culens.filters.framework.strips import in_parallel, in_strips
from culens.model.errors import UsageError
from culens.model.image import MOST_PIXELS
from culens.model.placement import Placement, Region, Size

_RESAMPLE = kernel(__file__, "resample", block=(128, 1), resident=4)
_PICK = kernel(__file__, "pick_nearest", block=(32, 4), run=(4, 4))
_GROUP, _ROWS = 4, 16  # as in resize.cu
_COLUMNS, _MOST_QUADS = 64, 320
Windows = tuple[Array, Array]  # see `_windows`
_SUPPORTS = {"nearest": 0, "bilinear": 1, "bicubic": 2, "lanczos": 3}
# The ways to give a size, each with the values that leave it unused.
_WAYS: tuple[dict[str, float], ...] = ({"width": 0, "height": 0}, {"long_edge": 0}, {"scale": 1})


class Resize(AveragingFilter, GeometryFilter):
    """Changes the number of pixels, without aliasing. Give the size in one of three ways."""

    width: int = integer(0, 0, MOST_PIXELS, "0 follows from the height.", unit=PIXELS, side="width")
    height: int = integer(
        0, 0, MOST_PIXELS, "0 follows from the width.", unit=PIXELS, side="height"
    )
    long_edge: int = integer(0, 0, MOST_PIXELS, "The longer side, or 0.", unit=PIXELS, side="long")
    scale: float = number(1, 0.001, 64, "Multiplies both sides.", slider=(0.05, 2), curve="log")
    method: str = choice(
        "lanczos", tuple(_SUPPORTS), "lanczos has three lobes. nearest keeps hard pixels."
    )

    changes_size = True
    example = {"scale": 0.125}

    def __post_init__(self) -> None:
        super().__post_init__()
        if sum(any(getattr(self, name) != way[name] for name in way) for way in _WAYS) > 1:
            raise UsageError(
                "resize: give width and height, or long_edge, or scale, but only one of them"
            )

    def changed(self, **values: Any) -> Self:
        """Moving one way's control lets go of the other ways."""
        if any(way.keys() & values.keys() for way in _WAYS):
            for way in _WAYS:
                values = values if way.keys() & values.keys() else way | values
        return super().changed(**values)

    def result_traits(self, traits: Traits) -> Traits:
        given = (
            self.width / traits.width,
            self.height / traits.height,
            self.long_edge / max(traits.size),
        )
        scale = max(given) or self.scale
        width, height = (max(1, math.floor(side * scale + 0.5)) for side in traits.size)
        return traits._replace(width=self.width or width, height=self.height or height)

    def _placement(self, traits: Traits) -> Placement:
        width, height = self.result_traits(traits).size
        return Placement(across=(traits.width / width, 0), down=(0, traits.height / height))

    def _copies_pixels(self, traits: Traits) -> bool:
        return self.method == "nearest" or super()._copies_pixels(traits)

    def _input_region(self, region: Region, traits: Traits) -> Needs | None:
        needs = super()._input_region(region, traits)
        return needs and needs._replace(grid=_GROUP)

    def _resampled_region(self, region: Region, traits: Traits) -> Region | None:
        """The windows of all the groups that it touches."""
        if _is_sliver(traits.size, self.result_traits(traits).size):
            return None
        (left, right), (top, bottom) = (
            (int(starts[0]), int(starts[-1]) + len(weights))
            for starts, weights in self._windows_in(region, traits, traits.extent)
        )
        return Region(left, top, right - left, bottom - top)

    def _cpu_pixels(self, given: Traits, made: Traits) -> int:
        if given.emits_light:
            return super()._cpu_pixels(given, made)
        is_rows_first = _rows_first(given.size, made.size)
        halfway = made.width * given.height if is_rows_first else given.width * made.height
        return halfway + 2 * made.width * made.height

    def cpu(self, values: Array, traits: Traits) -> Array:
        return self._resized(values, traits, lambda part: part)

    def _with_alpha(self, pixels: Array, traits: Traits) -> Array:
        result = self._resized(
            pixels, traits, lambda part: weighted(finite(part, traits.is_searched), traits)
        )
        return unweighted(result, traits)

    def _resized(self, pixels: Array, traits: Traits, as_floats: Callable[[Array], Array]) -> Array:
        """The source becomes floats a part at a time, so that shrinking needs little memory."""
        whole, made = traits.untiled, self._made(traits)
        size, height = self.result_traits(whole).size, made.height
        across, down = map(
            self._weights, whole.size, size, traits.extent.slices[::-1], made.slices[::-1]
        )

        def resampled(rows: Array, weights: Any) -> Array:
            flat = weights @ rows.reshape(len(rows), -1)
            return np.asarray(flat).reshape(-1, *rows.shape[1:])

        def along_rows(rows: Array) -> Array:
            return resampled(rows.transpose(1, 0, 2), across).transpose(1, 0, 2)

        if _rows_first(whole.size, size):
            return resampled(in_strips(lambda rows: along_rows(as_floats(rows)), pixels), down)
        halfway = np.empty((height, *pixels.shape[1:]), np.float32)

        def along_columns(left: int) -> None:
            part = np.ascontiguousarray(pixels[:, left : left + _COLUMNS])
            halfway[:, left : left + _COLUMNS] = resampled(as_floats(part), down)

        in_parallel(along_columns, range(0, traits.width, _COLUMNS))
        return in_strips(along_rows, halfway)

    def _weights(self, length: int, new_length: int, read: slice, made: slice) -> Any:
        from scipy.sparse import csr_array

        sources, weights = _taps(length, new_length, _SUPPORTS[self.method])
        sources = sources[made].clip(read.start, read.stop - 1) - read.start
        starts = np.arange(len(sources) + 1) * sources.shape[1]
        entries = weights[made].ravel(), sources.ravel(), starts
        return csr_array(entries, shape=(len(sources), read.stop - read.start))

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        if not (support := _SUPPORTS[self.method]):
            columns, rows = (
                gpu.table("int", _windows(*sides, 0, 1)[0])
                for sides in zip(source.size, target.size, strict=True)
            )
            gpu.launch(_PICK, target.size, source=source, target=target, columns=columns, rows=rows)
            return

        def windows(given: Picture, made: Picture) -> Iterator[Windows]:
            return (
                _windows(*sides, support, _GROUP)
                for sides in zip(given.size, made.size, strict=True)
            )

        if traits.made:
            _resample(
                gpu, source, target, *self._windows_in(traits.made, traits.untiled, traits.extent)
            )
            return
        if _is_sliver(source.size, target.size):
            narrowed = gpu.scratch((target.width, source.height), source.channels)
            _resample(gpu, source, narrowed, *windows(source, narrowed))
            source = narrowed
        _resample(gpu, source, target, *windows(source, target))

    def _windows_in(self, made: Region, whole: Traits, read: Region) -> Iterator[Windows]:
        """Across and down, those for a region of the result, counted from the corner of `read`."""
        sizes = whole.size, self.result_traits(whole).size
        for span, first, *sides in zip(made.slices[::-1], read[:2], *sizes, strict=True):
            starts, weights = _windows(*sides, _SUPPORTS[self.method], _GROUP)
            start, stop = span.start // _GROUP, -(-span.stop // _GROUP)
            yield starts[start:stop] - first, weights[:, start * _GROUP : stop * _GROUP].copy()


def _is_sliver(size: Size, new_size: Size) -> bool:
    """The kernel sums down first, which would make a sliver huge before it is narrowed."""
    return size[0] * new_size[1] > 4 * max(map(math.prod, (size, new_size)))


def _resample(gpu: Gpu, source: Surface, target: Picture, across: Windows, down: Windows) -> None:
    def record(starts: Array, weights: Array) -> Record:
        tables = {"starts": gpu.table("int", starts), "weights": gpu.table("float4", weights)}
        return Record("Windows", _RESAMPLE.file, length=len(weights), count=len(starts), **tables)

    # As many as fit one stretch of the source, or else enough that their overlap costs little.
    threads, starts = _RESAMPLE.block[0], across[0]
    room = threads - (_GROUP - 1) - len(across[1])
    following = np.searchsorted(starts, starts + room, "right")
    counts = (following - np.arange(len(starts)))[following < len(starts)]
    fitting = int(counts.min(initial=threads)) if room >= 0 else 0
    groups = min(max(fitting, 4), threads // _GROUP)
    gpu.launch(
        _RESAMPLE,
        target.size,
        tile=(_GROUP * groups, _ROWS),
        source=source,
        target=target,
        across=record(*across),
        down=record(*down),
        fits=constant(groups <= fitting and groups * len(across[1]) <= _MOST_QUADS),
        most_quads=constant(_MOST_QUADS),
        groups=groups,
        rows_at_once=constant(4 if len(down[1]) > 10 else 2),
        narrow=constant(source.is_narrow),
        narrow_target=constant(target.is_narrow),
    )


def _taps(length: int, new_length: int, support: int) -> tuple[Array, Array]:
    """For each new position, the old ones that it reads and their weights."""
    stretch = max(length / new_length, 1)
    centres = (np.arange(new_length)[:, None] + 0.5) * length / new_length
    reach = math.ceil(support * stretch)
    sources = np.floor(centres).astype(np.intp) + np.arange(-reach, reach + 1)
    weights = _SHAPES[support](np.abs(sources + 0.5 - centres) / stretch)
    weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    return sources.clip(0, length - 1), weights


@functools.lru_cache(maxsize=16)
def _windows(length: int, new_length: int, support: int, group: int) -> Windows:
    """Where each group of new positions starts to read, and the weights by place and position."""
    sources, weights = _taps(length, new_length, support)
    rows, taps = np.nonzero(weights)
    groups, places = rows // group, sources[rows, taps]
    firsts = np.flatnonzero(np.diff(groups, prepend=-1))
    # No window starts before that of an earlier group.
    starts = np.minimum.accumulate(np.minimum.reduceat(places, firsts)[::-1])[::-1]
    size = int((places - starts[groups]).max()) + 1
    starts = np.minimum(starts, length - size).astype(np.int32)
    cells = (places - starts[groups]) * (len(starts) * group) + rows
    summed = np.bincount(cells, weights[rows, taps], len(starts) * size * group).astype(np.float32)
    starts.flags.writeable = summed.flags.writeable = False  # so they stay on the card
    return starts, summed.reshape(size, -1)


def _rows_first(size: tuple[int, int], new_size: tuple[int, int]) -> bool:
    """Whether that makes the image between the passes much the smaller."""
    return 2 * new_size[0] * size[1] < size[0] * new_size[1]


def _cubic(distance: Array) -> Array:
    far = np.where(distance < 2, -0.5 * (distance - 1) * (distance - 2) ** 2, 0)
    return np.asarray(np.where(distance < 1, (1.5 * distance - 2.5) * distance**2 + 1, far))


_SHAPES: list[Callable[[Array], Array]] = [
    np.ones_like,
    lambda distance: np.maximum(1 - distance, 0),
    _cubic,
    lambda distance: np.sinc(distance) * np.sinc(distance / 3) * (distance < 3),
]
