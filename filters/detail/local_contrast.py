import cv2
import numpy as np

from culens.filters.algorithms.adapters import keeping_no_data, luma_of
from culens.filters.framework import Array, CompositeFilter, Traits, channels
from culens.filters.framework.arguments import Adapter, Picture, Surface
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.parameters import number
from culens.filters.framework.point import copy_on_cuda
from culens.filters.framework.strips import stop_if_cancelled
from culens.model.colour import DISPLAY

_HALVE = kernel(__file__, "halve")
_COLLAPSE = kernel(__file__, "collapse")
_FILL = kernel(__file__, "fill")
_INTENSITIES = 8  # two float4 on the card
_DETAIL_SIGMA = 0.15  # differences up to about this are detail, and larger ones are edges
_MOST_COMPRESSION = 0.8
_LEAST_SHARE = 1e-9  # as in local_contrast.cu


class LocalContrast(CompositeFilter):
    """Raises texture and opens shadows without halos, by a local Laplacian filter on luminance."""

    detail: float = number(0.5, -1, 4, "Raises small differences. Below 0 it smooths them.")
    shadows: float = number(0, -1, 1, "Lightens what is dark beside its surroundings.")
    highlights: float = number(0, -1, 1, "Lightens what is bright beside its surroundings.")

    cpu_images = 6
    example = {"detail": 1, "shadows": 0.4}
    _neutral = {"detail": 0, "shadows": 0, "highlights": 0}
    _space = DISPLAY

    def cpu(self, values: Array, traits: Traits) -> Array:
        colour = values[..., : traits.colours]
        if self._is_neutral:
            return colour
        visible = channels.weighted(values, traits)[..., : traits.colours]
        luma = np.ascontiguousarray(traits.encoding.luma(visible)[..., 0])
        if (missing := channels.missing(values, traits)) is not None:
            luma = _filled(luma, ~missing)
        guide = _pyramid(luma)
        bands = [np.zeros_like(level) for level in guide[:-1]]
        for index in range(_INTENSITIES):
            stop_if_cancelled()
            remapped = _pyramid(self._remapped(luma - index / (_INTENSITIES - 1)))
            for level, band in enumerate(bands):
                position = np.clip(guide[level], 0, 1) * (_INTENSITIES - 1)
                share = np.maximum(1 - np.abs(position - index), 0)
                band += share * (remapped[level] - _doubled(remapped[level + 1], band))
        result = guide[-1]
        for band in reversed(bands):
            result = band + _doubled(result, band)
        change = result - luma if missing is None else np.where(missing, 0, result - luma)
        return np.asarray(colour + change[..., None])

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
        file, luma = self.cuda_file, luma_of(source, traits)
        if traits.depth.kind == "f":
            luma = self._filled_on_cuda(gpu, source, luma)
            target = keeping_no_data(target, source, traits)
        darker, lighter = (
            Adapter(
                "Remapped",
                file,
                source.size,
                luma=luma,
                first=first,
                detail=self.detail,
                far_gains=self._far_gains,
                falloff=float(-0.5 / _DETAIL_SIGMA**2 / np.log(2)),
            )
            for first in (0, 4)
        )
        levels: list[tuple[Picture, ...]] = [(luma, darker, lighter)]
        for size in _sizes(source.size)[1:]:
            halves = tuple(gpu.scratch(size, count) for count in (1, 4, 4))
            for whole, half in zip(levels[-1], halves, strict=True):
                gpu.launch(_HALVE, size, source=whole, target=half)
            levels.append(halves)

        final = Adapter("Relit", file, source.size, source=source, luma=luma, target=target)
        result = levels[-1][0]
        for level in reversed(range(len(levels) - 1)):
            (guide, darker_level, lighter_level), coarse = levels[level], levels[level + 1]
            finer = gpu.scratch(guide.size, 1) if level else final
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

    def _filled_on_cuda(self, gpu: Gpu, source: Surface, luma: Picture) -> Picture:
        levels: list[Picture] = [
            Adapter("Known", self.cuda_file, source.size, source=source, luma=luma)
        ]
        for size in _sizes(source.size)[1:]:
            levels.append(gpu.scratch(size, 3))
            gpu.launch(_HALVE, size, source=levels[-2], target=levels[-1])
        coarse = levels.pop()
        for level in reversed(levels):
            filled = gpu.scratch(level.size, 1)
            gpu.launch(_FILL, level.size, known=level, coarse=coarse, target=filled)
            coarse = filled
        return coarse


def _filled(luma: Array, is_known: Array) -> Array:
    """Missing pixels take the mean of what is around them, so they are no detail and no edge."""
    sums, shares = _pyramid(np.where(is_known, luma, 0)), _pyramid(is_known.astype(np.float32))
    filled = sums.pop() / np.maximum(shares.pop(), _LEAST_SHARE)
    for known, share in zip(reversed(sums), reversed(shares), strict=True):
        filled = known + (1 - share) * _doubled(filled, known)
    return np.asarray(filled)


def _sizes(size: tuple[int, int]) -> list[tuple[int, int]]:
    sizes = [size]
    while len(sizes) < 2 or max(size) > 4:
        sizes.append(size := ((size[0] + 1) // 2, (size[1] + 1) // 2))
    return sizes


def _pyramid(plane: Array) -> list[Array]:
    levels = [plane]
    for _ in _sizes((plane.shape[1], plane.shape[0]))[1:]:
        levels.append(cv2.pyrDown(levels[-1], borderType=cv2.BORDER_REPLICATE))
    return levels


def _doubled(plane: Array, like: Array) -> Array:
    """Padded, because pyrUp can only mirror its borders."""
    return cv2.pyrUp(channels.padded(plane, 1))[2 : 2 + like.shape[0], 2 : 2 + like.shape[1]]
