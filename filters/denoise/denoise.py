import math
from typing import Any, Self

import cv2
import numpy as np

from culens.filters.algorithms import dct, noise
from culens.filters.framework import Array, CompositeFilter, Needs, Region, Traits, channels
from culens.filters.framework.analysis import analysed
from culens.filters.framework.arguments import Adapter, Buffer, Picture, Record, Surface, constant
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
        pyramids = pyramids_on_cpu(self._opponents_on_cpu(values, traits))
        sigmas = self._sigmas_on_cpu(pyramids, traits)
        changes = [
            self._cleaned(pyramid, traits, sigmas, index) - pyramid[0]
            for index, pyramid in enumerate(pyramids)
        ]
        return self._restored(values, changes, traits)

    def _seen(self, rows: Array, traits: Traits) -> Array:
        colour = channels.weighted(rows, traits)[..., : traits.colours].clip(-_LARGEST, _LARGEST)
        roots = self._takes_roots(traits)
        return np.sqrt(np.maximum(colour, 0) + _ROOT_OFFSET) if roots else colour

    def _opponents_on_cpu(self, values: Array, traits: Traits) -> Array:
        return in_strips(lambda rows: _turned(self._seen(rows, traits), _basis(traits)), values)

    def _sigmas_on_cpu(self, pyramids: list[list[Array]], traits: Traits) -> Array:
        if self.strength:
            return self._given_sigmas(traits)
        return analysed(lambda: noise.on_cpu(pyramids, self.coarse))

    def _cleaned(
        self,
        pyramid: list[Array],
        traits: Traits,
        sigmas: Array,
        index: int,
        shares: Array | None = None,
        finest: int = 0,
    ) -> Array:
        """Of one channel, with each pixel's share of the noise, from the `finest` scale up.

        A coarser scale knows the low frequencies better, so they are taken from there.
        """

        def cleaned(scale: int) -> Array:
            added = sigmas[0, 0] * self._blotches(scale) if index else 0
            low, others = np.hypot(sigmas[_rows_for(scale), index], added) * 0.5**scale
            given, part = pyramid[scale], _parts(traits)[scale].slices
            own = None if shares is None else shares[:: 2**scale, :: 2**scale][part]
            if scale < finest:
                fine = np.zeros_like(given)
            elif (fine := dct.denoised_on_cpu(given[part], low, others, own)).shape != given.shape:
                inner, fine = fine, given.copy()
                fine[part] = inner
            if scale < _SCALES - 1:
                lacking = cleaned(scale + 1) - _halved(fine)
                fine += cv2.resize(lacking, None, None, 2, 2)[: len(fine), : fine.shape[1]]
            return fine

        return cleaned(0)

    def _restored(self, values: Array, changes: list[Array], traits: Traits) -> Array:
        changes[0] *= 1 - self.detail
        change = in_strips(lambda rows: _turned(rows, _basis(traits).T), np.dstack(changes))
        if self._takes_roots(traits):
            change *= change + 2 * in_strips(lambda rows: self._seen(rows, traits), values)
        return np.asarray(change + values[..., : traits.colours])

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        pyramid = pyramid_on_cuda(gpu, noisy := self._opponents_on_cuda(source, traits), traits)
        sigmas = self._sigmas_on_cuda(gpu, pyramid, traits)
        self._clean(gpu, pyramid, self._restoring(noisy, target), traits, sigmas)

    def _opponents_on_cuda(self, source: Surface, traits: Traits) -> Adapter:
        form: dict[str, Any] = {"source": source, "roots": self._takes_roots(traits)}
        form["colours"] = constant(traits.colours)
        return Adapter("Opponents", _HALVE.file, source.size, **form)

    def _sigmas_on_cuda(self, gpu: Gpu, pyramid: list[Picture], traits: Traits) -> Buffer:
        if self.strength:
            return gpu.table("float", self._given_sigmas(traits).astype(np.float32))
        return analysed(lambda: noise.on_cuda(gpu, pyramid, traits.colours, self.coarse), gpu)

    def _clean(
        self,
        gpu: Gpu,
        pyramid: list[Picture],
        target: Picture,
        traits: Traits,
        sigmas: Buffer,
        fine_colours: int = 3,
        **shares: Any,
    ) -> None:
        """As `_cleaned`, for all channels. Of the finest scale it keeps only so many."""
        colours, parts = traits.colours, _parts(traits)

        def clean(result: Picture, scale: int) -> None:
            given, (low_row, row) = pyramid[scale], _rows_for(scale)
            left, top, *_ = part = parts[scale]
            fine = gpu.scratch(part[2:], colours) if scale < _SCALES - 1 else result
            own = Record(
                "Sigmas",
                _HALVE.file,
                measured=sigmas,
                colours=constant(colours),
                low_row=low_row,
                row=row,
                blotches=self._blotches(scale),
                scale=scale,
                varies=constant(bool(shares)),
                **shares,
            )
            kept = colours if scale else min(colours, fine_colours)
            dct.denoise_on_cuda(gpu, given, part, fine, own, kept)
            if fine is not result:
                clean(coarse := gpu.scratch(pyramid[scale + 1].size, colours), scale + 1)
                halved = _halved_on_cuda(gpu, fine, colours)
                scales: dict[str, Any] = {"fine": fine, "coarse": coarse, "halved": halved}
                gpu.launch(_MERGE, given.size, target=result, left=left, top=top, **scales)

        clean(target, 0)

    def _restoring(self, noisy: Adapter, target: Picture) -> Adapter:
        return Adapter(
            "Restored", _HALVE.file, noisy.size, noisy=noisy, target=target, kept=self.detail
        )

    def _given_sigmas(self, traits: Traits) -> Array:
        return np.full((noise.SCALES, traits.colours), max(self.strength, _LEAST_STRENGTH))

    def _blotches(self, scale: int) -> float:
        """The noise that `color` adds to that of the colours, as a share of the white noise."""
        return math.sqrt(4 ** (self.color * (scale + 1)) - 1)

    def _takes_roots(self, traits: Traits) -> bool:
        return traits.encoding.is_linear and not self.strength


def _basis(traits: Traits) -> Array:
    return _OPPONENTS if traits.colours == 3 else np.eye(1)


def _turned(rows: Array, matrix: Array) -> Array:
    # Not by OpenCV, whose rounding depends on where in a row a pixel lies.
    planes, factors = cv2.split(rows), matrix.astype(np.float32)
    return np.dstack([sum(map(np.multiply, planes, each)) for each in factors])


def pyramids_on_cpu(values: Array) -> list[list[Array]]:
    pyramids = [[plane] for plane in cv2.split(values)]
    for pyramid in pyramids * (_SCALES - 1):
        pyramid.append(_halved(pyramid[-1]))
    return pyramids


def pyramid_on_cuda(gpu: Gpu, whole: Picture, traits: Traits) -> list[Picture]:
    pyramid = [whole]
    while len(pyramid) < _SCALES:
        pyramid.append(_halved_on_cuda(gpu, pyramid[-1], traits.colours))
    return pyramid


def _halved_on_cuda(gpu: Gpu, whole: Picture, colours: int) -> Surface:
    half = gpu.scratch(((whole.width + 1) // 2, (whole.height + 1) // 2), colours)
    gpu.launch(_HALVE, half.size, source=whole, target=half)
    return half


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
