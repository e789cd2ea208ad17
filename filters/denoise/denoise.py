import math
from typing import Any, Self

import cv2
import numpy as np

from culens.filters.algorithms import dct, noise
from culens.filters.framework import Array, CompositeFilter, Needs, Region, Traits, channels
from culens.filters.framework.analysis import analysed
from culens.filters.framework.arguments import Adapter, Picture, Record, Surface, constant
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.parameters import number, switch
from culens.filters.framework.strips import in_strips

_HALVE = kernel(__file__, "halve_scale")
_MERGE = kernel(__file__, "merge_scales")
_SCALES = 5
_SCALE_REACH = 18  # in a scale's own pixels
_REACH = _SCALE_REACH * 2 ** (_SCALES - 1)
# Brightness and two opponent colours. They are orthonormal, so white noise keeps its σ.
_OPPONENTS = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])
_LARGEST, _ROOT_OFFSET, _LEAST_STRENGTH = 1e6, 1e-3, 1e-6  # as in denoise.cu


class Denoise(CompositeFilter):
    """Removes noise and keeps detail, by shrinking a sliding DCT at five scales.

    Where it estimates the noise of a linear image, such as a raw file, it takes that to grow with
    the square root of the light, as a sensor's does. The estimate also finds the coarser noise that
    demosaicing leaves, whereas a given `strength` is that of white noise.
    """

    strength: float = number(
        0, 0, 1, "The noise's standard deviation. 0 estimates it.", slider=(0, 0.2), curve=2
    )
    color: float = number(
        0.1,
        0,
        1,
        "Removes more of the colour noise, and its coarse blotches.",
        title="Colour noise",
    )
    detail: float = number(0, 0, 1, "Gives back this share of the fine grain, without its colour.")
    coarse: bool = switch(True, "Whether the estimate also looks for noise that is not white.")

    cpu_images = 5
    example = {"strength": 0.05, "color": 0.5, "detail": 0.1}
    _sweep_positions = 2
    _has_analysis = True

    def scaled(self, factor: float) -> Self:
        return self.changed(strength=self.strength * factor)

    def _input_region(self, region: Region, traits: Traits) -> Needs:
        """Each scale has two passes of 8×8 patches. The estimate is of the whole picture."""
        return Needs(region.grown(_REACH), 2**_SCALES, None if self.strength else ())

    def cpu(self, values: Array, traits: Traits) -> Array:
        basis, roots = _OPPONENTS if traits.colours == 3 else np.eye(1), self._takes_roots(traits)

        def seen(rows: Array) -> Array:
            colour = channels.weighted(rows, traits)[..., : traits.colours]
            colour = colour.clip(-_LARGEST, _LARGEST)
            return np.sqrt(np.maximum(colour, 0) + _ROOT_OFFSET) if roots else colour

        def turned(rows: Array, matrix: Array) -> Array:
            # Not by OpenCV, whose rounding depends on where in a row a pixel lies.
            planes, factors = cv2.split(rows), matrix.astype(np.float32)
            return np.dstack([sum(map(np.multiply, planes, each)) for each in factors])

        planes = cv2.split(in_strips(lambda rows: turned(seen(rows), basis), values))
        pyramids: list[list[Array]] = [[plane] for plane in planes]
        for pyramid in pyramids * (_SCALES - 1):
            pyramid.append(_halved(pyramid[-1]))
        if self.strength:
            sigmas = self._given_sigmas(traits)
        else:
            sigmas = analysed(lambda: noise.on_cpu(pyramids, self.coarse))
        changes: list[Array] = [
            self._cleaned(pyramid, _parts(traits), sigmas, index, 0) - pyramid[0]
            for index, pyramid in enumerate(pyramids)
        ]
        changes[0] *= 1 - self.detail
        change = in_strips(lambda rows: turned(rows, basis.T), np.dstack(changes))
        if roots:
            change *= change + 2 * in_strips(seen, values)
        return np.asarray(change + values[..., : traits.colours])

    def _cleaned(
        self, pyramid: list[Array], parts: list[Region], sigmas: Array, index: int, scale: int
    ) -> Array:
        """A coarser scale knows the low frequencies better, so they are taken from there."""
        added = sigmas[0, 0] * self._blotches(scale) if index else 0
        own = np.hypot(sigmas[_rows_for(scale), index], added) * 0.5**scale
        given, part = pyramid[scale], parts[scale].slices
        if (fine := dct.denoised_on_cpu(given[part], *own)).shape != given.shape:
            inner, fine = fine, given.copy()
            fine[part] = inner
        if scale < _SCALES - 1:
            lacking = self._cleaned(pyramid, parts, sigmas, index, scale + 1) - _halved(fine)
            fine += cv2.resize(lacking, None, None, 2, 2)[: len(fine), : fine.shape[1]]
        return fine

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        file, colours, parts = self.cuda_file, traits.colours, _parts(traits)
        form: dict[str, Any] = {"source": source, "roots": self._takes_roots(traits)}
        noisy = Adapter("Opponents", file, source.size, colours=constant(colours), **form)

        def halved(whole: Picture) -> Surface:
            half = gpu.scratch(((whole.width + 1) // 2, (whole.height + 1) // 2), colours)
            gpu.launch(_HALVE, half.size, source=whole, target=half)
            return half

        pyramid: list[Picture] = [noisy]
        while len(pyramid) < _SCALES:
            pyramid.append(halved(pyramid[-1]))
        if self.strength:
            sigmas = gpu.table("float", self._given_sigmas(traits).astype(np.float32))
        else:
            sigmas = analysed(lambda: noise.on_cuda(gpu, pyramid, colours, self.coarse), gpu)

        def clean(result: Picture, scale: int) -> None:
            given, (low_row, row) = pyramid[scale], _rows_for(scale)
            left, top, *_ = part = parts[scale]
            fine = gpu.scratch(part[2:], colours) if scale < _SCALES - 1 else result
            own = Record(
                "Sigmas",
                file,
                measured=sigmas,
                colours=constant(colours),
                low_row=low_row,
                row=row,
                blotches=self._blotches(scale),
                share=0.5**scale,
            )
            dct.denoise_on_cuda(gpu, given, part, fine, own, colours)
            if fine is not result:
                clean(coarse := gpu.scratch(pyramid[scale + 1].size, colours), scale + 1)
                scales: dict[str, Any] = {"fine": fine, "coarse": coarse, "halved": halved(fine)}
                gpu.launch(_MERGE, given.size, target=result, left=left, top=top, **scales)

        restored = Adapter(
            "Restored", file, source.size, noisy=noisy, target=target, kept=self.detail
        )
        clean(restored, 0)

    def _given_sigmas(self, traits: Traits) -> Array:
        return np.full((noise.SCALES, traits.colours), max(self.strength, _LEAST_STRENGTH))

    def _blotches(self, scale: int) -> float:
        """The noise that `color` adds to that of the colours, as a share of the white noise."""
        return math.sqrt(4 ** (self.color * (scale + 1)) - 1)

    def _takes_roots(self, traits: Traits) -> bool:
        return traits.encoding.is_linear and not self.strength


def _parts(traits: Traits) -> list[Region]:
    """What to clean of each scale. Only the coarsest needs all of a tile's margin."""
    (x, y, width, height), size, parts = traits.whole, traits.size, []
    left, top = _REACH if x else 0, _REACH if y else 0
    right = size[0] - (_REACH if x + size[0] < width else 0)
    bottom = size[1] - (_REACH if y + size[1] < height else 0)
    wanted = Region(left, top, right - left, bottom - top)
    for _ in range(_SCALES - 1):
        parts.append(wanted.grown(_SCALE_REACH).aligned(2, 2).within(size) or Region(0, 0, *size))
        wanted = Region(*(each // 2 for each in wanted.aligned(2, 2))).grown(1)
        size = (size[0] + 1) // 2, (size[1] + 1) // 2
    return [*parts, Region(0, 0, *size)]


def _rows_for(scale: int) -> tuple[int, int]:
    """Of the measured noise. A patch's low frequencies are the next scale's middle ones."""
    return min(scale + 1, noise.SCALES - 1), min(scale, noise.SCALES - 1)


def _halved(plane: Array) -> Array:
    even = cv2.copyMakeBorder(plane, 0, len(plane) % 2, 0, plane.shape[1] % 2, cv2.BORDER_REPLICATE)
    return cv2.resize(even, None, None, 0.5, 0.5, cv2.INTER_AREA)
