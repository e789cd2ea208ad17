import math

import cv2
import numpy as np

from culens.filters.framework import Array, AveragingFilter, Gpu, Picture, Surface, Traits
from culens.filters.framework.arguments import Record
from culens.filters.framework.channels import with_channel_axis
from culens.filters.framework.geometry import GeometryFilter, Move, bicubic_input, warp_on_cuda
from culens.filters.framework.parameters import choice, number
from culens.filters.framework.strips import in_parallel
from culens.model.placement import Placement, Region, grid_of

_CELL = 1024, 256


class Rotate(AveragingFilter, GeometryFilter):
    """Turns the image. Right angles move pixels unchanged, and others are bicubic."""

    degrees: float = number(
        90, -360, 360, "Clockwise.", unit="°", slider=(-180, 180), title="Angle"
    )
    fit: str = choice(
        "expand",
        ("expand", "crop"),
        "expand keeps all of the image, with corners that are transparent if it has alpha and "
        "else black. crop keeps the largest rectangle of its shape that has no such corners.",
    )

    changes_size = True
    takes_bytes = True
    example = {"degrees": 12}

    def result_traits(self, traits: Traits) -> Traits:
        quarters = round(self.degrees / 90)
        width, height = traits.size[:: -1 if quarters % 2 else 1]
        rest = math.radians(abs(self.degrees - 90 * quarters))
        wide = width * math.cos(rest) + height * math.sin(rest)
        tall = width * math.sin(rest) + height * math.cos(rest)
        if self.fit == "expand":
            return traits._replace(width=math.ceil(wide - 1e-6), height=math.ceil(tall - 1e-6))
        scale = min(width / wide, height / tall)
        width, height = (max(1, math.floor(side * scale + 1e-6)) for side in (width, height))
        return traits._replace(width=width, height=height)

    def on_cpu(self, pixels: Array, traits: Traits, rounded: bool) -> Array:
        if move := self._move(traits):
            return move.on_cpu(pixels, self.result_traits(traits).size)
        return super().on_cpu(pixels, traits, rounded)

    def cpu(self, values: Array, traits: Traits) -> Array:
        """In the cells of a fixed grid, since OpenCV rounds positions by where it starts."""
        whole, made = traits.untiled, self._made(traits)
        matrix, placement = self._to_source(whole), self._placement(whole)
        size = self.result_traits(whole).size
        border = cv2.BORDER_CONSTANT if self.fit == "expand" else cv2.BORDER_REPLICATE
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        result = np.empty((made.height, made.width, values.shape[2]), values.dtype)

        def fill(part: Region) -> None:
            place = part._replace(x=made.x + part.x, y=made.y + part.y)
            cell = place.aligned(*_CELL).within(size) or place
            read, own = bicubic_input(placement, cell, whole.size), matrix.copy()
            own[:, 2] += matrix[:, :2] @ cell[:2] - read[:2]
            given = _repeating_edges(values, read.relative_to(traits.extent))
            if cell == place:
                cv2.warpAffine(given, own, cell[2:], result[part.slices], flags, border)
            else:
                turned = cv2.warpAffine(given, own, cell[2:], None, flags, border)
                result[part.slices] = with_channel_axis(turned)[place.relative_to(cell).slices]

        in_parallel(fill, grid_of(made[2:], _CELL, made[:2]))
        return result

    def _resampled_region(self, region: Region, traits: Traits) -> Region:
        return bicubic_input(self._placement(traits), region, traits.size)

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        if move := self._move(traits):
            move.on_cuda(gpu, source, target)
            return
        origin = Record("Affine", self.cuda_file, matrix=self._to_source(traits.untiled))
        warp_on_cuda(gpu, source, target, traits, origin, empty_outside=self.fit == "expand")

    def _placement(self, traits: Traits) -> Placement:
        move = self._move(traits)
        return move.placement() if move else Placement.of_centres(self._to_source(traits))

    def _to_source(self, traits: Traits) -> Array:
        cosine, sine = math.cos(math.radians(self.degrees)), math.sin(math.radians(self.degrees))
        turn = np.array([[cosine, sine], [-sine, cosine]])
        centre, new_centre = (np.array([traits.size, self.result_traits(traits).size]) - 1) / 2
        return np.column_stack([turn, centre - turn @ new_centre])

    def _move(self, traits: Traits) -> Move | None:
        if self.degrees % 90:
            return None
        across, down, start = np.rint(self._to_source(traits)).astype(int).T.tolist()
        return Move(tuple(start), tuple(across), tuple(down))


def _repeating_edges(values: Array, region: Region) -> Array:
    """A cell may reach beyond a tile."""
    if region.within((values.shape[1], len(values))) == region:
        return values[region.slices]
    rows, columns = (np.arange(each.start, each.stop) for each in region.slices)
    return values.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
