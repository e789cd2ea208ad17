"""Tiles on the card, for a plan that does not fit it whole."""

import copy
from collections.abc import Sequence
from typing import Any

from culens.engine.cuda.device import Device
from culens.engine.cuda.layout import CardPixels
from culens.engine.node import Plan
from culens.engine.tiles import needing_the_whole
from culens.filters.framework.arguments import Picture, Surface
from culens.filters.framework.gpu import Gpu, kernel
from culens.model.placement import Region

_PASTE = kernel(__file__, "paste_tile")
# A card with no room for the last would be slower than the CPU.
_SIDES = 4096, 2048, 1024, 512, 256


def sides_to_try(plans: Sequence[Plan]) -> list[int]:
    """Largest first. There are none where a step needs the whole picture."""
    if any(map(needing_the_whole, plans)):
        return []
    return [side for side in _SIDES if side < max(max(each[0].traits.size) for each in plans)]


def paste(gpu: Gpu, source: Surface, kept: Region, target: Picture, place: Region) -> None:
    sides: dict[str, Any] = kept._asdict() | {"left": place.x, "top": place.y}
    gpu.launch(_PASTE, kept[2:], source=source, target=target, **sides)


def cut(device: Device, pixels: Any, region: Region) -> Any:
    """Pixels on this card stay where they lie."""
    if not (isinstance(pixels, CardPixels) and pixels.device is device):
        return pixels[region.slices]
    part = copy.copy(pixels)
    part.array, part.shape = pixels.array.part(region), (*region[:1:-1], pixels.shape[2])
    return part
