import functools
import itertools
from typing import Any

import cv2
import numpy as np

from culens.filters.algorithms.pyramid import HALVE, doubled_in, halved, pyramid_of, sizes_of
from culens.filters.framework import Array, Region, Surface, Traits
from culens.filters.framework.channels import converted_at_once
from culens.filters.framework.gpu import kernel
from culens.filters.framework.parameters import number, switch
from culens.filters.merges.alignment import SIDE, aligned
from culens.filters.merges.blending import Blend, band_in
from culens.filters.merges.mode import ALIGN_HELP, Card, Frames, Mode
from culens.filters.merges.warping import IDENTITY, for_tiles, warped_frame, warped_region
from culens.model.samples import to_unit

_PLACE = kernel(__file__, "place_frame")
_MEASURE = kernel(__file__, "measure_band")
_ADD = kernel(__file__, "add_band")
_COLLAPSE = kernel(__file__, "collapse_band")
_FINISH = kernel(__file__, "finish_focus")
# A band's energy counts so many times in the next. Fine detail then decides the coarse bands too,
# where the glow around a blurred edge would else win.
_CARRIED = 3.0
_ENERGY_SCALE, _LEAST, _MOST = 1e4, 1e-5, 1e5  # so that the highest power fits a float


class Focus(Mode):
    """Takes each detail from the frames in which it is sharpest."""

    selectivity: float = number(
        4, 1, 6, "Higher takes the sharpest frame alone. Lower averages more, for less noise."
    )
    spread: float = number(
        0.3, 0, 1, "How far a sharp edge claims what lies beside it. Higher removes wider halos."
    )
    align: bool = switch(True, ALIGN_HELP)

    def cpu(self, frames: Frames) -> Array:
        traits, reference = frames.traits(frames.reference), frames.pixels(frames.reference)
        size, halvings, gain = traits.size, _halvings(traits), _gain(frames)
        blend, sizes = Blend(size, traits.colours, halvings), sizes_of(size, halvings)
        values = np.empty((*size[::-1], traits.colours), np.float32)
        cover = np.empty(size[::-1], np.float32)
        planes = [np.empty(each[::-1], np.float32) for each in sizes]

        def place(pixels: Array, matrix: Array, tile: Region) -> None:
            own, covers = warped_region(pixels, matrix, tile, floored=_is_light(traits))
            if not covers.all():
                instead = warped_region(reference, IDENTITY, tile)[0]
                own = np.where(covers[..., None] > 0, own, instead)
            own = own * gain if gain != 1 else own
            values[tile.slices] = (
                np.copysign(np.sqrt(np.abs(own)), own) if _is_light(traits) else own
            )
            cover[tile.slices] = covers > 0

        def measure(level: int, tile: Region) -> None:
            # Until it is added, the band takes its level's place.
            levels[level][tile.slices] = band = band_in(levels, level, tile)
            energy: Array = cv2.transform(
                band * band, np.full((1, traits.colours), 3 / traits.colours)
            )
            # The step to what stands in for a frame beyond its edge is no detail.
            energy *= (doubled_in(covers[level + 1], tile) * 10 - 9).clip(0, 1)
            if level:
                energy += _CARRIED * energies[level][tile.slices]
            planes[level][tile.slices] = energy

        def add(level: int, tile: Region) -> None:
            is_last = level == halvings
            energy = (
                energies[level][tile.slices] if is_last else doubled_in(planes[level + 1], tile)
            )
            if level:
                own = energies[level][tile.slices]
                planes[level][tile.slices] = own if is_last else own + self._handed_down * energy
            weight = (energy * _ENERGY_SCALE + _LEAST).clip(max=_MOST) ** np.float32(
                self.selectivity
            )
            blend.bands[level].add(tile, levels[level][tile.slices], weight)

        for index, matrix in aligned(frames, chained=True, enabled=self.align):
            for_tiles(size, functools.partial(place, frames.pixels(index), matrix))
            levels, covers = pyramid_of(values, halvings), pyramid_of(cover, halvings)
            energies = [planes[0]]
            for level in range(halvings):
                for_tiles(sizes[level], functools.partial(measure, level))
                energies.append(halved(planes[level]))
            for level in reversed(range(halvings + 1)):
                for_tiles(sizes[level], functools.partial(add, level))
        merged, result = blend.collapsed(), np.empty_like(reference)

        def finish(tile: Region) -> None:
            colour, own = merged[tile.slices], np.array(to_unit(reference[tile.slices]))
            colour = (colour * np.abs(colour) if _is_light(traits) else colour) / gain
            is_known = (
                np.isfinite(own).all(axis=2, keepdims=True) if traits.depth.kind == "f" else True
            )
            np.copyto(own[..., : traits.colours], colour, where=is_known)
            result[tile.slices] = converted_at_once(own, result.dtype)

        for_tiles(size, finish)
        return result

    def cuda(self, gpu: Card, frames: Frames, target: Surface) -> None:
        traits, reference = frames.traits(frames.reference), frames.surface(frames.reference)
        sizes = sizes_of(traits.size, _halvings(traits))
        tones: dict[str, Any] = {"gain": _gain(frames), "is_light": _is_light(traits)}
        sums, levels = ([gpu.scratch(size, 4) for size in sizes] for _ in range(2))
        planes, energies = ([gpu.scratch(size, 1) for size in sizes] for _ in range(2))
        last = len(sizes) - 1
        for index, matrix in aligned(frames, chained=True, enabled=self.align):
            frame = warped_frame(frames.surface(index), matrix, floored=_is_light(traits))
            gpu.launch(
                _PLACE, sizes[0], frame=frame, reference=reference, target=levels[0], **tones
            )
            for level, (size, half) in enumerate(itertools.pairwise(sizes)):
                fine, coarse = levels[level : level + 2]
                gpu.launch(HALVE, half, source=fine, target=coarse)
                gpu.launch(
                    _MEASURE,
                    size,
                    fine=fine,
                    coarse=coarse,
                    finer_energy=energies[level],
                    carried=_CARRIED if level else 0.0,
                    target=planes[level],
                )
                gpu.launch(HALVE, half, source=planes[level], target=energies[level + 1])
            for level in reversed(range(last + 1)):
                coarser = min(level + 1, last)
                gpu.launch(
                    _ADD,
                    sizes[level],
                    fine=levels[level],
                    coarse=levels[coarser],
                    energy=energies[level],
                    coarser_energy=planes[coarser],
                    for_finer=planes[level],
                    sums=sums[level],
                    is_last=level == last,
                    is_finest=level == 0,
                    is_first=index == frames.reference,
                    handed_down=self._handed_down,
                    power=self.selectivity,
                    limits=(_ENERGY_SCALE, _LEAST, _MOST),
                )
        for level in reversed(range(last + 1)):
            coarse, is_last = levels[min(level + 1, last)], level == last
            gpu.launch(
                _COLLAPSE,
                sizes[level],
                sums=sums[level],
                coarse=coarse,
                is_last=is_last,
                target=levels[level],
            )
        gpu.launch(_FINISH, sizes[0], merged=levels[0], reference=reference, target=target, **tones)

    @property
    def _handed_down(self) -> float:
        """How much a band's energy counts in the next finer one."""
        return 0.4 * self.spread


def _halvings(traits: Traits) -> int:
    """Down to some tens of pixels, which no blur in a usable stack spans."""
    return max(max(traits.size).bit_length() - 6, 1)


def _is_light(traits: Traits) -> bool:
    """It is merged as its square root, or a highlight would ring in the shadows beside it."""
    return traits.encoding.is_linear and not traits.is_data


def _gain(frames: Frames) -> float:
    """Brings the values of deep pictures, which may have any range, to about 0…1."""

    def make() -> float:
        grey = frames.reduced(frames.reference, SIDE, grey=True)[0][::4, ::4]
        low, high = np.percentile(grey, [1, 99])
        return float(1 / (high - low)) if high > low else 1.0

    return frames.remembered("gain", make) if frames.traits(0).depth.itemsize > 1 else 1.0
