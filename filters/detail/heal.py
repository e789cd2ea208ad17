import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from culens.filters.algorithms.healing.cpu import heal_on_cpu
from culens.filters.algorithms.healing.cuda import heal_on_cuda
from culens.filters.algorithms.healing.patches import TILE, Patch, patches_of
from culens.filters.framework import Array, Gpu, Needs, Picture, Region, Surface, Traits
from culens.filters.framework.filter import Filter
from culens.filters.framework.inputs import PlacedFilter
from culens.filters.framework.parameters import Rows, table
from culens.filters.framework.spots import Spot, spot_list
from culens.model.placement import Placement, packed, unpacked


class Heal(PlacedFilter):
    """Covers dust, blemishes and wires with patches from elsewhere in the picture.

    A spot has a `centre`, a `radius` and `from`, the centre of the patch to copy. With `points` in
    place of `centre` it is a stroke, whose centre is the middle of the box around them. Positions
    and lengths are those of the upright source divided by its long edge, so spots stay in place
    below Geometry steps and at any resolution. The patch is moved by whole pixels.

    `mode` is `clone`, which copies the patch, or `heal` (the default), which also adds the smooth
    membrane that makes it match the spot's rim. It leaves out what differs sharply from the rest of
    the rim, so that a strong edge does not smear. `softness` (0 to 1, by default 0.5) is the share
    of the radius over which a spot fades out. Nothing changes outside the radius, and alpha stays.
    A step holds up to 10,000 spots with 100,000 points in all.
    """

    spots: Sequence[Any] = spot_list("What to cover, and with what. They apply in order.")

    example = {
        "spots": [
            {"centre": [0.517, 0.12], "radius": 0.033, "from": [0.62, 0.12]},
            {"points": [[0.345, 0.22], [0.405, 0.218]], "radius": 0.025, "from": [0.42, 0.165]},
        ]
    }

    def values(self) -> dict[str, Any]:
        return {"spots": [spot.record() for spot in self.spots]}

    def changed(self, **values: Any) -> Self:
        # Going through `values` would read every spot anew on each move of one.
        return dataclasses.replace(self, **values)

    def scaled(self, factor: float) -> Self:
        return self

    def _placed(self, coordinates: Placement) -> Filter:
        warps = packed(coordinates.warps).tolist()
        return _PlacedHeal(spots=tuple(self.spots), coordinates=coordinates[:3], warps=warps)


class _PlacedHeal(Filter):
    spots: tuple[Spot, ...] = spot_list("In mask coordinates.")
    coordinates: Rows = table("matrix", Placement()[:3], "From pixels to those.", "vectors", bool)
    warps: Rows = table("matrix", (), "What comes before that map.", "warps", lambda _: True)

    name = "heal"
    _missing = "mark"
    cpu_images = 3

    def sweep(self, traits: Traits, positions: int = 1) -> Iterator[Self]:
        """One more spot, so that the kernels are ready before the first is placed."""
        start, across, down = np.array(self.coordinates)
        first_pixel = tuple(start + (across + down) / 2)
        spot = Spot((first_pixel,), min(np.hypot(*across), np.hypot(*down)) / 2, first_pixel)
        yield dataclasses.replace(self, spots=(spot,))

    def _input_region(self, region: Region, traits: Traits) -> Needs | None:
        """A spot reads its patch and its rim, where an earlier spot may have been."""
        if self.warps:
            return None
        pixel = min(math.hypot(*step) for step in self.coordinates[1:])
        spans = (
            math.dist(spot.centre, spot.source)
            + 2 * spot.radius
            + np.ptp(spot.points, axis=0).max()
            for spot in self.spots
        )
        return Needs(region.grown(sum(math.ceil(span / pixel) + 4 for span in spans)), TILE)

    def on_cpu(self, pixels: Array, traits: Traits, rounded: bool) -> Array:
        return heal_on_cpu(pixels, self._patches(traits), traits, rounded)

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        heal_on_cuda(gpu, source, target, self._patches(traits), traits)

    def _patches(self, traits: Traits) -> tuple[Patch, ...]:
        warps = tuple(map(unpacked, self.warps))
        coordinates = Placement._make((*self.coordinates, warps))
        if traits.window:
            coordinates = coordinates.then(Placement(traits.window[:2]))
        return patches_of(self.spots, coordinates, traits.size)
