"""A straightened crop, which is two steps: a Rotate that keeps every pixel, and the Crop below it.

So the frame can take in what lay outside it before. Points are complex numbers here.
"""

import cmath
import math
from dataclasses import replace
from typing import NamedTuple

from culens.edit.step import Stack, Step
from culens.filters.framework.traits import Traits
from culens.filters.geometry.crop import Crop
from culens.filters.geometry.rotate import Rotate
from culens.model.placement import Region

MOST_ANGLE = 45
_BLURRED = 2  # so many pixels along a turned picture's edge are mixed with the empty corners
_TOUCHING = 3


class Turned(NamedTuple):
    """A picture in the larger rectangle that holds it after a turn."""

    traits: Traits  # before the turn
    degrees: float

    @property
    def size(self) -> tuple[int, int]:
        return Rotate(degrees=self.degrees).result_traits(self.traits).size

    def from_centre(self, point: complex) -> complex:
        """The point's offset from the picture's centre before the turn."""
        return (point - complex(*self.size) / 2) / self._turn()

    def scale_to_fit(self, region: Region) -> float:
        """By how much the region can grow about its centre, and still have no empty corner."""
        centre = self.from_centre(_centre_of(region))
        inset = _BLURRED if self.degrees % 90 else 0
        room = complex(*self.traits.size) / 2 - complex(inset, inset)
        room -= complex(abs(centre.real), abs(centre.imag))
        reaches = [complex(region.width, by * region.height) / 2 / self._turn() for by in (1, -1)]
        across = max(abs(each.real) for each in reaches)
        down = max(abs(each.imag) for each in reaches)
        return min(room.real / max(across, 1e-9), room.imag / max(down, 1e-9))

    def holds(self, region: Region) -> bool:
        return self.scale_to_fit(region) >= 1 - 1e-9

    def shrunk(self, region: Region, scale: float = 1) -> Region:
        """Scaled about its centre, but no further than it fits."""
        if scale == 1 and self.holds(region):
            return region
        centre, scale = _centre_of(region), min(scale, self.scale_to_fit(region))
        half = complex(region.width, region.height) * max(scale, 0) / 2
        first, last = centre - half, centre + half
        x, y = (math.ceil(at - 1e-6) for at in (first.real, first.imag))
        right, bottom = (math.floor(at + 1e-6) for at in (last.real, last.imag))
        made = Region(x, y, max(right - x, 1), max(bottom - y, 1))
        return made.within(self.size) or Region(0, 0, 1, 1)

    def carried(self, region: Region, other: "Turned") -> Region:
        """Into the other turn, around the same detail. One that filled the picture still does."""
        centre = complex(*other.size) / 2 + self.from_centre(_centre_of(region)) * other._turn()
        corner = centre - complex(region.width, region.height) / 2
        moved = Region(corner.real, corner.imag, region.width, region.height)  # type: ignore[arg-type]
        is_full = not self.holds(region.grown(_TOUCHING))
        if is_full and abs(self.from_centre(_centre_of(region))) <= _TOUCHING:
            return other.shrunk(moved, math.inf)
        return other.shrunk(moved._replace(x=round(corner.real), y=round(corner.imag)))

    def _turn(self) -> complex:
        return cmath.rect(1, math.radians(self.degrees))


def _centre_of(region: Region) -> complex:
    return complex(region.x + region.width / 2, region.y + region.height / 2)


def is_straightening(stack: Stack, index: int) -> bool:
    """Whether that step is the Rotate of a crop."""
    match [step.filter for step in stack[index : index + 2] if step.enabled]:
        case [Rotate(fit="expand"), Crop()]:
            return True
    return False


def first_of_crop(stack: Stack, index: int) -> int:
    """The index of the Crop's Rotate, or its own if it has none."""
    return index - 1 if index and is_straightening(stack, index - 1) else index


def degrees_of(stack: Stack, index: int) -> float:
    """Of the Crop's Rotate, with any right angles."""
    return float(stack[first_of_crop(stack, index)].filter.values().get("degrees", 0))


def angle_in(degrees: float) -> float:
    """What is left beyond right angles."""
    return round(math.remainder(degrees, 90), 6)


def is_askew(stack: Stack, index: int) -> bool:
    """Whether that step leaves empty corners, which only the Crop below it hides."""
    return is_straightening(stack, index) and bool(angle_in(degrees_of(stack, index + 1)))


def levelled_without(stack: Stack, index: int) -> Stack:
    """For a Crop that is about to go: its Rotate then cuts off the empty corners itself."""
    if not (index and is_askew(stack, index - 1)):
        return stack
    turning = replace(stack[index - 1], filter=stack[index - 1].filter.changed(fit="crop"))
    return (*stack[: index - 1], turning, *stack[index:])


def region_of(crop: Step, size: tuple[int, int]) -> Region:
    values = crop.filter.values()
    return Region(*(values[name] for name in Region._fields)).within(size) or Region(0, 0, *size)


def straightened(stack: Stack, index: int, traits: Traits, angle: float) -> Stack:
    """With that Crop at another angle. `traits` are of the input of its first step."""
    first, before = first_of_crop(stack, index), Turned(traits, degrees_of(stack, index))
    degrees = round(math.remainder(before.degrees - angle_in(before.degrees) + angle, 360), 6)
    if degrees == before.degrees:
        return stack
    region = before.carried(region_of(stack[index], before.size), Turned(traits, degrees))
    turn = Rotate(degrees=degrees)
    turning = replace(stack[first], filter=turn) if first < index else Step(turn)
    crop = replace(stack[index], filter=Crop(**region._asdict()), enabled=True)
    return (*stack[:first], *([turning] if degrees else []), crop, *stack[index + 1 :])
