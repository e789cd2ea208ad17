"""Filters that move pixels, unchanged or by resampling."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from culens.filters.framework.arguments import Argument, Buffer, Picture, Record, Surface
from culens.filters.framework.channels import with_channel_axis
from culens.filters.framework.filter import Filter, Needs
from culens.filters.framework.gpu import Gpu, Pair, kernel
from culens.filters.framework.traits import Traits
from culens.model.placement import Placement, Region, Size, Warp, packed
from culens.model.samples import Array

# By whether it transposes, for which a narrow block reads few rows, and whether it stores runs.
_MOVES = {
    (False, False): kernel(__file__, "move", block=(128, 2), run=(1, 2)),
    (False, True): kernel(__file__, "move", block=(64, 4), run=(4, 2)),
    (True, False): kernel(__file__, "move", run=(1, 4)),
    (True, True): kernel(__file__, "move", block=(4, 32), run=(4, 1)),
}
WARP_SHAPE = (32, 8), (1, 4)  # the block and the run of a kernel that calls for_warped_pixels
_WARP = kernel(__file__, "warp", *WARP_SHAPE)
# Where a block's part of the source is small, fewer threads spend less on finding it.
_NARROW_WARP = kernel(__file__, "warp", (32, 4), (1, 8))
_STEPS = [f"{name}_{axis}" for name in ("start", "across", "down") for axis in "xy"]
_FLIP_CODES = {(-1, 1): 1, (1, -1): 0, (-1, -1): -1}


class Move(NamedTuple):
    """Where the result's first pixel comes from, and the steps for its next column and row."""

    start: Pair
    across: Pair = (1, 0)
    down: Pair = (0, 1)

    def placement(self) -> Placement:
        return Placement.of_centres(np.transpose([self.across, self.down, self.start]))

    def on_cpu(self, pixels: Array, size: Pair) -> Array:
        (x, y), across, down = self
        if not across[0]:
            pixels, x, y = pixels.transpose(1, 0, 2), y, x
        moved = pixels[y :: sum(down), x :: sum(across)][: size[1], : size[0]]
        # NumPy would copy that view a sample at a time, many times slower.
        forwards = moved[:: sum(down), :: sum(across)]
        if not across[0]:
            forwards = cv2.transpose(forwards.transpose(1, 0, 2))
        if (code := _FLIP_CODES.get((sum(across), sum(down)))) is not None:
            forwards = cv2.flip(forwards, code)
        return with_channel_axis(forwards)

    def on_cuda(self, gpu: Gpu, source: Picture, target: Picture) -> None:
        steps: dict[str, Any] = dict(
            zip(_STEPS, (*self.start, *self.across, *self.down), strict=True)
        )
        is_narrow = target.is_narrow and isinstance(source, Surface) and not source.has_floats
        gpu.launch(
            _MOVES[not self.across[0], is_narrow],
            target.size,
            source=source,
            target=target,
            **steps,
        )


class GeometryFilter(Filter):
    """Changes where things lie. Its methods are private, since filters gain no public names."""

    _missing = "resample"

    def _placement(self, traits: Traits) -> Placement:
        raise NotImplementedError

    def _copies_pixels(self, traits: Traits) -> bool:
        """Whether each pixel of the result is one of the input's."""
        return self._placement(traits).is_one_to_one

    def _input_region(self, region: Region, traits: Traits) -> Needs | None:
        if self._copies_pixels(traits):
            placement = self._placement(traits)
            return Needs(placement.region_in_source(region)) if placement.is_one_to_one else None
        # A stand-in for a missing value may come from any distance.
        read = None if traits.missing else self._resampled_region(region, traits)
        return read and Needs(read)

    def _resampled_region(self, region: Region, traits: Traits) -> Region | None:
        """What it reads for a region. In a tile it must then make `_made` of its result."""
        return None

    def _made(self, traits: Traits) -> Region:
        return traits.made or Region(0, 0, *self.result_traits(traits).size)


@functools.lru_cache(maxsize=64)
def bicubic_input(placement: Placement, region: Region, size: Size) -> Region:
    """What a region of a result reads of a source of that size, whose edge repeats."""
    x, y, width, height = region
    shares = np.linspace(0, 1, 17)
    places = placement.in_source(x + width * shares, y + height * shares[:, None])
    margin = 4 + (max(width, height) // 128 if placement.warps else 0)  # sides bulge between points
    (left, right), (top, bottom) = (
        np.clip([each.min() - margin, each.max() + margin], 0, side - 1).astype(int).tolist()
        for each, side in zip(places, size, strict=True)
    )
    return Region(left, top, right + 1 - left, bottom + 1 - top)


def placement_of(filter: Filter, traits: Traits) -> Placement | None:
    """Of the filter's result in its input, or None for one that moves nothing."""
    filter = (filter.changes_size and filter._movement()) or filter
    return filter._placement(traits.untiled) if isinstance(filter, GeometryFilter) else None


def copies_pixels(filter: Filter, traits: Traits) -> bool:
    return isinstance(filter, GeometryFilter) and filter._copies_pixels(traits)


class MovingFilter(GeometryFilter):
    """Moves pixels unchanged. Defines `move`."""

    cpu_images = 2
    _keeps_range = True

    def move(self, traits: Traits) -> Move:
        raise NotImplementedError

    def _placement(self, traits: Traits) -> Placement:
        return self.move(traits).placement()

    def on_cpu(self, pixels: Array, traits: Traits, rounded: bool) -> Array:
        return self.move(traits).on_cpu(pixels, self.result_traits(traits).size)

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        self.move(traits).on_cuda(gpu, source, target)


def warps_on_cuda(gpu: Gpu, warps: Sequence[Warp]) -> Record:
    """As `Placement.unwarped`."""
    numbers = (
        gpu.table("float", packed(warps).astype(np.float32)) if warps else Buffer("const float", 0)
    )
    return Record("Warps", _WARP.file.with_name("warp.cu"), numbers=numbers, count=len(warps))


def tile_places(traits: Traits) -> dict[str, Any]:
    """The arguments that tell for_warped_pixels where its source and its target lie."""
    x, y, *_ = traits.made or (0, 0)
    return traits.whole._asdict() | {"target_left": x, "target_top": y}


def warp_on_cuda(
    gpu: Gpu,
    source: Picture,
    target: Picture,
    traits: Traits,
    origin: Argument,
    empty_outside: bool = False,
) -> None:
    """Bicubic, as OpenCV's. `origin` maps a result's position to the source's."""
    is_small = isinstance(source, Surface) and source.channels < (4 if source.has_bytes else 3)
    gpu.launch(
        _NARROW_WARP if is_small else _WARP,
        target.size,
        source=source,
        target=target,
        origin=origin,
        empty_outside=empty_outside,
        **tile_places(traits),
    )
