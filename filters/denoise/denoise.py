import math
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import Any, Self, TypeVar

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
Values = TypeVar("Values")
Sigmas = TypeVar("Sigmas")
# Takes the opponents and their noise, and gives two parts that are cleaned each by itself and then
# added. Each comes with its share of that noise, at every pixel. The second is mostly noise, so
# its finest colours are simply left out.
Split = Callable[[Values, Sigmas], Sequence[tuple[Values, Values]]]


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
        return self._cleaned_on_cpu(values, traits)

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        self._clean_on_cuda(gpu, source, target, traits)

    def _seen(self, rows: Array, traits: Traits) -> Array:
        colour = channels.weighted(rows, traits)[..., : traits.colours].clip(-_LARGEST, _LARGEST)
        return (
            np.sqrt(np.maximum(colour, 0) + _ROOT_OFFSET) if self._takes_roots(traits) else colour
        )

    def _opponents_on_cpu(self, values: Array, traits: Traits) -> Array:
        return in_strips(lambda rows: _turned(self._seen(rows, traits), _basis(traits)), values)

    def _opponents_on_cuda(self, source: Surface, traits: Traits) -> Adapter:
        form: dict[str, Any] = {"source": source, "roots": self._takes_roots(traits)}
        return Adapter(
            "Opponents", _HALVE.file, source.size, colours=constant(traits.colours), **form
        )

    def _cleaned_on_cpu(
        self, values: Array, traits: Traits, split: Split[Array, Array] | None = None
    ) -> Array:
        pyramids = _pyramids(self._opponents_on_cpu(values, traits))
        if self.strength:
            sigmas = self._given_sigmas(traits)
        else:
            sigmas = analysed(lambda: noise.on_cpu(pyramids, self.coarse))

        def cleaned(
            pyramids: list[list[Array]], shares: Array | None = None, fine_colours: int = 3
        ) -> Iterator[Array]:
            parts = _parts(traits)
            for index, pyramid in enumerate(pyramids):
                fine: Array | None = None
                # A coarser scale knows the low frequencies better, so they are taken from there.
                for scale in reversed(range(_SCALES)):
                    coarse = fine
                    if scale or index < fine_colours:
                        fine = self._shrunk(
                            pyramid[scale], parts[scale], sigmas, shares, index, scale
                        )
                    else:
                        fine = np.zeros_like(pyramid[scale])
                    if coarse is not None:
                        lacking = cv2.resize(coarse - _halved(fine), None, None, 2, 2)
                        fine += lacking[: len(fine), : fine.shape[1]]
                yield np.asarray(fine)

        planes, clean = [pyramid[0] for pyramid in pyramids], cleaned(pyramids)
        if split:
            (first, first_shares), (second, second_shares) = split(np.dstack(planes), sigmas)
            both = (
                cleaned(_pyramids(first), first_shares),
                cleaned(_pyramids(second), second_shares, 1),
            )
            clean = map(np.add, *both)
        changes: list[Array] = [*map(np.subtract, clean, planes)]
        changes[0] *= 1 - self.detail
        change = in_strips(lambda rows: _turned(rows, _basis(traits).T), np.dstack(changes))
        if self._takes_roots(traits):
            change *= change + 2 * in_strips(lambda rows: self._seen(rows, traits), values)
        return np.asarray(change + values[..., : traits.colours])

    def _shrunk(
        self,
        given: Array,
        part: Region,
        sigmas: Array,
        shares: Array | None,
        index: int,
        scale: int,
    ) -> Array:
        added = sigmas[0, 0] * self._blotches(scale) if index else 0
        low, others = np.hypot(sigmas[_rows_for(scale), index], added) * 0.5**scale
        own = None if shares is None else shares[:: 2**scale, :: 2**scale][part.slices]
        if (fine := dct.denoised_on_cpu(given[part.slices], low, others, own)).shape != given.shape:
            inner, fine = fine, given.copy()
            fine[part.slices] = inner
        return fine

    def _clean_on_cuda(
        self,
        gpu: Gpu,
        source: Surface,
        target: Picture,
        traits: Traits,
        split: Split[Picture, Buffer] | None = None,
    ) -> None:
        file, colours, parts = _HALVE.file, traits.colours, _parts(traits)
        noisy = self._opponents_on_cuda(source, traits)

        def halved(whole: Picture) -> Surface:
            half = gpu.scratch(((whole.width + 1) // 2, (whole.height + 1) // 2), colours)
            gpu.launch(_HALVE, half.size, source=whole, target=half)
            return half

        def pyramid_of(whole: Picture) -> list[Picture]:
            return [*accumulate(range(_SCALES - 1), lambda last, _: halved(last), initial=whole)]

        def clean(
            pyramid: list[Picture], result: Picture, scale: int, count: int, **shares: Any
        ) -> None:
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
                scale=scale,
                varies=constant(bool(shares)),
                **shares,
            )
            dct.denoise_on_cuda(gpu, given, part, fine, own, count)
            if fine is not result:
                coarse = gpu.scratch(pyramid[scale + 1].size, colours)
                clean(pyramid, coarse, scale + 1, colours, **shares)
                scales: dict[str, Any] = {"fine": fine, "coarse": coarse, "halved": halved(fine)}
                gpu.launch(_MERGE, given.size, target=result, left=left, top=top, **scales)

        whole = [] if split and self.strength else pyramid_of(noisy)
        if self.strength:
            sigmas = gpu.table("float", self._given_sigmas(traits).astype(np.float32))
        else:
            sigmas = analysed(lambda: noise.on_cuda(gpu, whole, colours, self.coarse), gpu)
        restored = Adapter(
            "Restored", file, source.size, noisy=noisy, target=target, kept=self.detail
        )
        if not split:
            clean(whole, restored, 0, colours)
            return
        (first, first_shares), (second, second_shares) = split(noisy, sigmas)
        done = gpu.scratch(source.size, colours)
        clean(pyramid_of(first), done, 0, colours, shares=first_shares)
        added = Adapter("Added", file, source.size, other=done, target=restored)
        clean(pyramid_of(second), added, 0, 1, shares=second_shares)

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


def _pyramids(values: Array) -> list[list[Array]]:
    pyramids = [[plane] for plane in cv2.split(values)]
    for pyramid in pyramids * (_SCALES - 1):
        pyramid.append(_halved(pyramid[-1]))
    return pyramids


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
