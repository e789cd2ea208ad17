import bisect
from collections.abc import Iterator
from typing import Any, Self

import cv2
import numpy as np

from culens.filters.algorithms.gaussian import gaussian_taps
from culens.filters.algorithms.separable import separable_on_cuda
from culens.filters.framework import Array, CompositeFilter, Needs, Region, Traits, channels
from culens.filters.framework.arguments import Adapter, Picture, Surface, constant
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.parameters import PIXELS, integer, number
from culens.filters.framework.strips import in_parallel, stop_if_cancelled

_SPLIT = kernel(__file__, "split_planes", block=(64, 4))
_JOIN = kernel(__file__, "join_planes", block=(64, 4))
_ITERATE = kernel(__file__, "iterate", block=(32, 1), heavy=True)
# A whole iteration fits a thread's registers up to the last of these. Zeros pad those between.
_FUSED_RADII = (2, 4, 6)
_RESIDENT_WARPS = {2: 20, 4: 16, 6: 12}  # by radius: so many fit a multiprocessor's registers
_LEAST_ROWS, _MOST_ROWS = 24, 128
_LEAST_BLUR, _LARGEST, _LEAST_ALPHA = 1e-15, 1e20, 1e-3  # as in deconvolve.cu


class Deconvolve(CompositeFilter):
    """Undoes a Gaussian blur, such as a lens's softness, by Richardson and Lucy's iteration."""

    sigma: float = number(
        0.8, 0.3, 5, "The size of the blur to undo.", unit=PIXELS, curve="log", title="Radius (σ)"
    )
    iterations: int = integer(10, 1, 50, "More of them sharpen further, and raise noise.")

    label = "Restore Detail"
    cpu_images = 5
    example = {"sigma": 1.2, "iterations": 12}

    def sweep(self, traits: Traits, positions: int = 32) -> Iterator[Self]:
        """One iteration launches every kernel that more would."""
        for sigma in self.parameters[0].samples(traits, positions):
            yield self.changed(sigma=sigma, iterations=1)

    def cpu(self, values: Array, traits: Traits) -> Array:
        planes = list(cv2.split(channels.weighted(values.clip(0, _LARGEST), traits)))

        def restore(index: int) -> None:
            planes[index] = self._restored(planes[index])

        in_parallel(restore, range(len(planes)))
        colour, given = np.dstack(planes[: traits.colours]), values[..., : traits.colours]
        bounded = given.clip(0, _LARGEST)
        if traits.alpha:
            colour = (colour + _LEAST_ALPHA * bounded) / (planes[-1][..., None] + _LEAST_ALPHA)
        return np.asarray(colour + (given - bounded))

    def _restored(self, seen: Array) -> Array:
        taps, guess = gaussian_taps(self.sigma), seen.copy()
        for _ in range(self.iterations):
            stop_if_cancelled()
            ratio = cv2.sepFilter2D(guess, -1, taps, taps, borderType=cv2.BORDER_REPLICATE)
            np.maximum(ratio, _LEAST_BLUR, out=ratio)
            np.divide(seen, ratio, out=ratio)
            guess *= cv2.sepFilter2D(ratio, -1, taps, taps, borderType=cv2.BORDER_REPLICATE)
        return guess

    def _input_region(self, region: Region, traits: Traits) -> Needs:
        return Needs(region.grown((len(gaussian_taps(self.sigma)) - 1) * self.iterations))

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        # The planes lie one below the other.
        is_narrow = len(gaussian_taps(self.sigma)) // 2 <= _FUSED_RADII[-1]
        padding = -source.width % 4 if is_narrow else 0
        size = source.width + padding, source.height * traits.channels
        seen, *spare = (gpu.scratch(size, 1) for _ in range(3))
        layout: dict[str, Any] = {"source": source, "colours": constant(traits.colours)}
        gpu.launch(_SPLIT, source.size, planes=seen, **layout)
        guess, ratio = seen, None if is_narrow else gpu.scratch(source.size, 1)
        for number_done in range(self.iterations):
            better = spare[number_done % 2]
            if ratio:
                self._in_two_passes(gpu, (seen, guess, better), ratio)
            else:
                self._in_one_pass(gpu, seen, guess, better, source.size)
            guess = better
        gpu.launch(_JOIN, source.size, planes=guess, target=target, **layout)

    def _in_one_pass(
        self, gpu: Gpu, seen: Surface, guess: Surface, better: Surface, size: tuple[int, int]
    ) -> None:
        taps = gaussian_taps(self.sigma)[len(gaussian_taps(self.sigma)) // 2 :]
        radius = _FUSED_RADII[bisect.bisect_left(_FUSED_RADII, len(taps) - 1)]
        margin, (width, height) = (radius + 3) // 4 * 8, size
        # Tall bands repeat the least work, and a last round of warps should fill the card.
        strips = -(-seen.width // (128 - 2 * margin)) * (seen.height // height)
        at_once = gpu.multiprocessors * _RESIDENT_WARPS[radius]
        rounds = -(-strips * -(-height // _MOST_ROWS) // at_once)
        rows = max(-(-height // (rounds * at_once // strips)), _LEAST_ROWS)
        bands = -(-height // rows)
        gpu.launch(
            _ITERATE,
            (seen.width, bands * (seen.height // height)),
            tile=(128 - 2 * margin, 1),
            cost=400 * rows,
            seen=seen,
            guess=guess,
            better=better,
            width=width,
            height=height,
            bands=bands,
            rows=rows,
            radius=constant(radius),
            margin=constant(margin),
            taps=[*taps, *[0] * (radius + 1 - len(taps))],
        )

    def _in_two_passes(self, gpu: Gpu, stacked: tuple[Surface, ...], ratio: Surface) -> None:
        taps, file, size = gaussian_taps(self.sigma), self.cuda_file, ratio.size
        for offset in range(0, stacked[0].byte_count, ratio.byte_count):
            seen, guess, better = (
                Surface(each.address + offset, size, "float", 1, raw=True) for each in stacked
            )
            separable_on_cuda(
                gpu, guess, Adapter("Ratio", file, size, seen=seen, target=ratio), taps
            )
            improved = Adapter("Improved", file, size, guess=guess, target=better)
            separable_on_cuda(gpu, ratio, improved, taps)
