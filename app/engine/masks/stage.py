"""What the stages of a mask have in common."""

import functools
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

from culens.filters.framework.arguments import Picture, Surface
from culens.filters.framework.filter import Needs
from culens.filters.framework.gpu import Gpu
from culens.filters.framework.traits import Traits
from culens.model.colour import SRGB
from culens.model.placement import Box, Region, Size
from culens.model.samples import UINT16, Array, DType

# Makes a ramp of no width a step. Its edge moves outwards by a slack, to cover rounding.
STEEPEST = 1e30


@dataclass(frozen=True)
class Stage:
    """Makes a plane: one value from 0 to 1 a pixel, shaped (height, width, 1) on the CPU.

    It is no ABC, because asking whether a node is one would be several times slower.
    """

    size: Size

    # Reading 16 bits adds only a quarter to the traffic of an 8-bit point filter.
    depth: ClassVar[DType] = UINT16

    @property
    def traits(self) -> Traits:
        return _plane_traits(self.size, self.depth)

    @property
    def whole(self) -> Box:
        return 0, 0, *self.size

    def box(self, inputs: Sequence[Box | None]) -> Box | None:
        """In pixels, around all that is not 0, given the same of its inputs. None if all is."""
        return self.whole

    def input_region(self, region: Region) -> Needs | None:
        """As a filter's, for all its inputs."""
        return Needs(region)

    @abstractmethod
    def in_tile(self, extent: Region, read: Region) -> Self:
        """The stage that makes `extent` of the plane from `read` of its inputs."""

    @abstractmethod
    def on_cpu(self, inputs: Sequence[Array]) -> Array: ...

    @abstractmethod
    def on_cuda(self, gpu: Gpu, inputs: Sequence[Surface], target: Picture) -> None: ...


@functools.lru_cache(maxsize=16)
def _plane_traits(size: Size, depth: DType) -> Traits:
    return Traits(*size, 1, False, depth, SRGB)


def steepness(width: float) -> float:
    return 1 / max(width, 1 / STEEPEST)


def grown(box: Box | None, across: float, down: float) -> Box | None:
    return box and (box[0] - across, box[1] - down, box[2] + across, box[3] + down)


def union(boxes: Iterable[Box | None]) -> Box | None:
    sides = list(zip(*filter(None, boxes), strict=True))
    return (min(sides[0]), min(sides[1]), max(sides[2]), max(sides[3])) if sides else None


def overlap(first: Box | None, second: Box | None) -> Box | None:
    if not (first and second):
        return None
    left, top = map(max, first[:2], second[:2])
    right, bottom = map(min, first[2:], second[2:])
    return (left, top, right, bottom) if left <= right and top <= bottom else None
