"""Cuts a plan that does not fit the card into the plans of its tiles."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from culens.engine.base import image_of
from culens.engine.cuda.device import Device
from culens.engine.cuda.layout import CardPixels
from culens.engine.node import Load, Plan
from culens.engine.plan import plan
from culens.engine.tiles import Tiling
from culens.filters.framework.arguments import Picture, Surface
from culens.filters.framework.gpu import Gpu, kernel
from culens.model.errors import UsageError
from culens.model.placement import Region

_PASTE = kernel(__file__, "paste_tile")
# A card with no room for the last would be slower than the CPU.
_SIDES = 4096, 2048, 1024, 512, 256


class Part(NamedTuple):
    plan: Plan
    kept: Region  # of that plan's result
    place: Region  # in the whole result

    def paste(self, gpu: Gpu, result: Surface, target: Picture) -> None:
        (x, y, width, height), (left, top, *_) = self.kept, self.place
        sides: dict[str, Any] = {"width": width, "height": height, "left": left, "top": top}
        gpu.launch(_PASTE, (width, height), source=result, target=target, x=x, y=y, **sides)


def sides_to_try(plans: Sequence[Plan]) -> list[int]:
    """Largest first. There are none where a step needs the whole picture."""
    if not all(map(_tiling_of, plans)):
        return []
    return [side for side in _SIDES if side < max(max(each[0].traits.size) for each in plans)]


def parts_of(whole: Plan, side: int, device: Device) -> Iterator[Part]:
    tiling, image, load = _tiling_of(whole), image_of(whole[0]), whole[0].operation
    assert tiling
    assert isinstance(load, Load)
    width, height = tiling.traits.size
    for top, left in product(range(0, height, side), range(0, width, side)):
        place = Region(left, top, min(side, width - left), min(side, height - top))
        source, window, stack, kept = tiling.tile(place)
        metadata = replace(image._metadata, window=window)
        own = replace(image, pixels=_cut(image.pixels, source, device), _metadata=metadata)
        traits = whole[0].traits._replace(width=source.width, height=source.height, window=window)
        yield Part(plan(stack, traits, own, load.read), kept, place)


def _tiling_of(whole: Plan) -> Tiling | None:
    load, traits = whole[0].operation, whole[0].traits
    assert isinstance(load, Load)
    try:
        return None if load.stack is None or traits.window else Tiling(load.stack, traits)
    except UsageError:
        return None


def _cut(pixels: Any, region: Region, device: Device) -> Any:
    x, y, width, height = region
    if not (isinstance(pixels, CardPixels) and pixels.device is device):
        return pixels[y : y + height, x : x + width]
    part = copy.copy(pixels)
    part.array, part.shape = pixels.array.part(region), (height, width, pixels.shape[2])
    return part
