from typing import Generic, TypeVar

import numpy as np

from culens.filters.algorithms.adapters import keeping_no_data, luma_of
from culens.filters.algorithms.pyramid import HALVE, doubled, pyramid_of
from culens.filters.framework import Array, CompositeFilter, Needs, Region, Traits, channels
from culens.filters.framework.analysis import analysed
from culens.filters.framework.arguments import Adapter, Picture, Surface
from culens.filters.framework.geometry import Move
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.parameters import number
from culens.filters.framework.point import copy_on_cuda
from culens.filters.framework.strips import stop_if_cancelled
from culens.model.colour import DISPLAY

_COLLAPSE = kernel(__file__, "collapse")
_FILL = kernel(__file__, "fill")
_CARRY = kernel(__file__, "carry")
_INTENSITIES = 8  # two float4 on the card
_DETAIL_SIGMA = 0.15  # differences up to about this are detail, and larger ones are edges
_MOST_COMPRESSION = 0.8
_LEAST_SHARE = 1e-9  # as in local_contrast.cu
_KEPT_LEVEL = 4
_CELL = 2**_KEPT_LEVEL
Plane = TypeVar("Plane")


class _Coarse(Generic[Plane]):
    """One level of the whole picture's pyramids. A tile works out only the finer ones.

    The tile adds what has changed since: in its own luminance, and by the filter's values. For the
    latter it runs the filter on the kept level, which is close but not exact.
    """

    guide: Plane
    result: Plane
    filled: Plane | None = None

    def __init__(self, filter: "LocalContrast") -> None:
        self.filter = filter


class LocalContrast(CompositeFilter):
    """Raises texture and opens shadows without halos, by a local Laplacian filter on luminance."""

    detail: float = number(
        0.5, -1, 4, "Raises small differences. Below 0 it smooths them.", title="Clarity"
    )
    shadows: float = number(0, -1, 1, "Lightens what is dark beside its surroundings.")
    highlights: float = number(0, -1, 1, "Lightens what is bright beside its surroundings.")

    cpu_images = 6
    example = {"detail": 1, "shadows": 0.4}
    _neutral = {"detail": 0, "shadows": 0, "highlights": 0}
    _space = DISPLAY
    _has_analysis = _adapts_analysis = True

    def _input_region(self, region: Region, traits: Traits) -> Needs | None:
        """Halving and doubling each reach two cells. Filling in for no data does both again."""
        if self._is_neutral:
            return Needs(region)
        reach = 4 * _CELL * (2 if traits.depth.kind == "f" else 1)
        return Needs(region.grown(reach), _CELL, self) if max(traits.size) > 8 * _CELL else None

    def cpu(self, values: Array, traits: Traits) -> Array:
        colour = values[..., : traits.colours]
        if self._is_neutral:
            return colour
        kept = analysed(lambda: _Coarse[Array](self))
        visible = channels.weighted(values, traits)[..., : traits.colours]
        luma = np.ascontiguousarray(traits.encoding.luma(visible)[..., 0])
        if (missing := channels.missing(values, traits)) is not None:
            luma = _filled(luma, ~missing, kept, _cells(traits))
        result = self._relit(luma, kept, _cells(traits))
        change = result - luma if missing is None else np.where(missing, 0, result - luma)
        return np.asarray(colour + change[..., None])

    def _relit(self, luma: Array, kept: _Coarse[Array], cells: Region | None = None) -> Array:
        """The whole picture writes to `kept`, and a tile reads its `cells` of it."""
        guide = _pyramid(luma, cells)
        bands = [np.zeros_like(level) for level in guide[:-1]]
        for index in range(_INTENSITIES):
            stop_if_cancelled()
            remapped = _pyramid(self._remapped(luma - index / (_INTENSITIES - 1)), cells)
            for level, band in enumerate(bands):
                position = np.clip(guide[level], 0, 1) * (_INTENSITIES - 1)
                share = np.maximum(1 - np.abs(position - index), 0)
                band += share * (remapped[level] - doubled(remapped[level + 1], band))
        result = guide[-1]
        if cells:
            result = kept.result[cells.slices] + (result - kept.guide[cells.slices])
            if kept.filter != self:
                new, old = (each._relit(kept.guide, _Coarse(each)) for each in (self, kept.filter))
                result += (new - old)[cells.slices]
        for level, band in reversed([*enumerate(bands)]):
            result = band + doubled(result, band)
            if level == _KEPT_LEVEL:
                kept.guide, kept.result = guide[level], result
        return result

    def _remapped(self, difference: Array) -> Array:
        exponent = difference * difference * (-0.5 / _DETAIL_SIGMA**2)
        near = np.exp(np.maximum(exponent, -60))
        in_shadow, in_highlight = np.array(self._far_gains, np.float32)
        far = np.where(difference > 0, in_shadow, in_highlight)
        return np.asarray(difference * (1 + far + (self.detail - far) * near))

    @property
    def _far_gains(self) -> tuple[float, float]:
        """For brighter neighbours, which make a pixel a shadow, and for darker ones."""
        return -_MOST_COMPRESSION * self.shadows, _MOST_COMPRESSION * self.highlights

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        if self._is_neutral:
            copy_on_cuda(gpu, source, target)
            return
        width, height = (-(-side // _CELL) for side in traits.whole[2:])
        is_float, cells, luma = traits.depth.kind == "f", _cells(traits), luma_of(source, traits)

        def planes() -> _Coarse[Surface]:
            kept = _Coarse[Surface](self)
            kept.guide, kept.result = (gpu.scratch((width, height), 1) for _ in range(2))
            kept.filled = gpu.scratch((width, height), 1) if is_float else None
            return kept

        kept = analysed(planes, gpu)
        if kept.filled:
            luma = self._filled_on_cuda(gpu, source, luma, kept.filled, cells)
            target = keeping_no_data(target, source, traits)
        relit = Adapter(
            "Relit", self.cuda_file, source.size, source=source, luma=luma, target=target
        )
        self._relight_on_cuda(gpu, luma, relit, kept, cells)

    def _relight_on_cuda(
        self,
        gpu: Gpu,
        luma: Picture,
        target: Picture,
        kept: _Coarse[Surface] | None = None,
        cells: Region | None = None,
    ) -> None:
        """As `_relit`."""
        darker, lighter = (
            Adapter(
                "Remapped",
                self.cuda_file,
                luma.size,
                luma=luma,
                first=first,
                detail=self.detail,
                far_gains=self._far_gains,
                falloff=float(-0.5 / _DETAIL_SIGMA**2 / np.log(2)),
            )
            for first in (0, 4)
        )
        levels: list[tuple[Picture, ...]] = [(luma, darker, lighter)]
        guides, results = {}, {0: target}
        if kept and not cells:
            guides[_KEPT_LEVEL], results[_KEPT_LEVEL] = kept.guide, kept.result
        for level, size in enumerate(_sizes(luma.size, cells)[1:], 1):
            guide: Picture = guides.get(level) or gpu.scratch(size, 1)
            halves = guide, gpu.scratch(size, 4), gpu.scratch(size, 4)
            for whole, half in zip(levels[-1], halves, strict=True):
                gpu.launch(HALVE, size, source=whole, target=half)
            levels.append(halves)

        result = self._carried_on_cuda(gpu, guide, kept, cells) if kept and cells else guide
        for level in reversed(range(len(levels) - 1)):
            (guide, darker_level, lighter_level), coarse = levels[level], levels[level + 1]
            finer = results.get(level) or gpu.scratch(guide.size, 1)
            gpu.launch(
                _COLLAPSE,
                guide.size,
                guide=guide,
                darker=darker_level,
                lighter=lighter_level,
                coarse_darker=coarse[1],
                coarse_lighter=coarse[2],
                coarse_result=result,
                target=finer,
            )
            result = finer

    def _carried_on_cuda(
        self, gpu: Gpu, guide: Picture, kept: _Coarse[Surface], cells: Region
    ) -> Picture:
        new = old = kept.guide
        if kept.filter != self:
            self._relight_on_cuda(gpu, kept.guide, new := gpu.scratch(new.size, 1))
            kept.filter._relight_on_cuda(gpu, kept.guide, old := gpu.scratch(old.size, 1))
        gpu.launch(
            _CARRY,
            guide.size,
            guide=guide,
            kept_guide=kept.guide,
            kept_result=kept.result,
            with_new_values=new,
            with_old_values=old,
            left=cells.x,
            top=cells.y,
            target=(result := gpu.scratch(guide.size, 1)),
        )
        return result

    def _filled_on_cuda(
        self, gpu: Gpu, source: Surface, luma: Picture, kept: Surface, cells: Region | None
    ) -> Picture:
        levels: list[Picture] = [
            Adapter("Known", self.cuda_file, source.size, source=source, luma=luma)
        ]
        for size in _sizes(source.size, cells)[1:]:
            levels.append(gpu.scratch(size, 3))
            gpu.launch(HALVE, size, source=levels[-2], target=levels[-1])
        coarse = levels.pop()
        if cells:
            Move(cells[:2]).on_cuda(gpu, kept, coarse := gpu.scratch(coarse.size, 1))
        for level, known in reversed([*enumerate(levels)]):
            filled = kept if level == _KEPT_LEVEL else gpu.scratch(known.size, 1)
            gpu.launch(_FILL, known.size, known=known, coarse=coarse, target=filled)
            coarse = filled
        return coarse


def _cells(traits: Traits) -> Region | None:
    """Where a tile lies in the kept level."""
    if not traits.window:
        return None
    return Region(*(-(-each // _CELL) for each in traits.extent))


def _filled(luma: Array, is_known: Array, kept: _Coarse[Array], cells: Region | None) -> Array:
    """Missing pixels take the mean of what is around them, so they are no detail and no edge."""
    sums = _pyramid(np.where(is_known, luma, 0), cells)
    shares = _pyramid(is_known.astype(np.float32), cells)
    filled = sums.pop() / np.maximum(shares.pop(), _LEAST_SHARE)
    if cells and kept.filled is not None:
        filled = kept.filled[cells.slices]
    for level, known in reversed([*enumerate(sums)]):
        filled = known + (1 - shares[level]) * doubled(filled, known)
        if level == _KEPT_LEVEL:
            kept.filled = filled
    return np.asarray(filled)


def _sizes(size: tuple[int, int], cells: Region | None) -> list[tuple[int, int]]:
    """A tile's end at the kept level."""
    sizes = [size]
    while len(sizes) <= _KEPT_LEVEL if cells else len(sizes) < 2 or max(size) > 4:
        sizes.append(size := ((size[0] + 1) // 2, (size[1] + 1) // 2))
    return sizes


def _pyramid(plane: Array, cells: Region | None) -> list[Array]:
    return pyramid_of(plane, len(_sizes((plane.shape[1], plane.shape[0]), cells)) - 1)
