from collections.abc import Mapping
from functools import partial
from typing import Any

import cv2
import numpy as np

from culens.filters.algorithms import flow
from culens.filters.denoise.denoise import Denoise, pyramid_on_cuda, pyramids_on_cpu
from culens.filters.framework import Array, Region, Traits, channels
from culens.filters.framework.arguments import Adapter, Buffer, Picture, Surface, constant
from culens.filters.framework.geometry import warp_on_cuda
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.inputs import Context, Input, MultiInputFilter
from culens.filters.framework.parameters import integer, number
from culens.filters.framework.strips import in_parallel, in_strips, strip_rows

_ADD = kernel(__file__, "add_frame", block=(32, 16))
_SPLIT = kernel(__file__, "split_frame")
_LARGE = 2560 * 1440  # above it fewer frames keep the playing smooth
# These are as in temporal_denoise.cu.
_BLUR, _WINDOW = 1, 3
_BLURRED_NOISE = 2 * (3 / 8) ** 2  # the variance of a blurred difference, over σ²
_WARPED_NOISE = 0.75  # that of a bicubic sample
_SHARES, _FROZEN = (0.5, 0.25, 0.25), 0.1
_FADING = 2.3  # with it an exponential comes near the inverse of a clipped Gaussian's mean
_MARGINS = 1.1, 1.15  # the flow also follows the noise a little, so that more of it is left


class TemporalDenoise(MultiInputFilter, Denoise):
    """Removes a film's noise by averaging each frame with its neighbours, along their motion.

    A neighbour counts only where it matches, and not at all across a cut. What noise is left goes
    as in `denoise`. A still picture stays as it is.
    """

    strength: float = number(
        0,
        0,
        1,
        "The noise's standard deviation, as a share of the range. 0 measures it.",
        slider=(0, 0.2),
        curve=2,
    )
    frames: int = integer(
        0, 0, 5, "How many to use on either side. 0 means 3, or 2 above 2560×1440."
    )

    cpu_images = 12
    _needs_film = True
    _has_analysis = False

    @property
    def _frames_around(self) -> int:
        return self.frames or 3

    def _inputs(self, traits: Traits) -> Mapping[str, Input]:
        count = self.frames or (3 if traits.width * traits.height <= _LARGE else 2)
        offsets = filter(None, range(-count, count + 1))  # rising, so that a decoder seeks once
        return {str(offset): Input(offset=offset, is_optional=True) for offset in offsets}

    def _input_region(self, region: Region, traits: Traits) -> None:  # type: ignore[override]
        return None

    def _cpu(
        self, pixels: Array, traits: Traits, inputs: Mapping[str, Array], context: Context
    ) -> Array:
        own = self._opponents_on_cpu(values := channels.finite(pixels), traits)
        sigmas = self._sigmas_on_cpu([] if self.strength else pyramids_on_cpu(own), traits)
        others = [inputs[name] for name in context.fitting(traits)]
        (mean, mean_shares), (rest, rest_shares) = self._split_on_cpu(
            pixels, others, traits, own, sigmas
        )
        changes = [
            self._cleaned(first, traits, sigmas, index, mean_shares)
            # The rest is mostly noise, so its finest colours are simply left out.
            + self._cleaned(second, traits, sigmas, index, rest_shares, finest=index > 0)
            - own[..., index]
            for index, (first, second) in enumerate(
                zip(pyramids_on_cpu(mean), pyramids_on_cpu(rest), strict=True)
            )
        ]
        colour = self._restored(values, changes, traits)
        if _is_clipped(traits):
            colour = in_strips(partial(_unclipped, float(sigmas[0, 0])), colour)
        return channels.with_alpha_of(pixels, colour, traits)

    def _split_on_cpu(
        self, pixels: Array, others: list[Array], traits: Traits, own: Array, sigmas: Array
    ) -> list[tuple[Array, Array]]:
        """The mean over time, and the rest of this frame. Cleaning that too undoes any trail."""
        level, is_linear = flow.level_for_film(traits.size), traits.encoding.is_linear
        first, reach = flow.pyramid_on_cpu(pixels, level, is_linear), _BLUR + _WINDOW
        shares = _SHARES if traits.colours == 3 else (1,)
        scales = np.array([shares / (_BLURRED_NOISE * sigmas[1] ** 2)], np.float32)
        differences, rows = np.zeros_like(own), strip_rows(traits.width, reach)
        weights, squares = np.zeros((2, *own.shape[:2]), np.float32)

        def add(other: Array, field: flow.Field, top: int) -> None:
            start, end = max(top - reach, 0), top + rows + reach
            at = flow.places(field.rows(start, end), start)
            warped = channels.with_channel_axis(flow.remapped(other, at, cv2.INTER_CUBIC))
            difference, inner = warped - own[start:end], slice(top - start, top - start + rows)
            squared = cv2.transform(np.square(flow.tent(difference, _BLUR)), scales)
            mismatch = flow.tent(squared, _WINDOW)[inner]
            weight = 4 * field.likeness / np.square(1 + np.maximum(mismatch, 1))
            # A codec repeats blocks with their noise, and such a copy tells nothing new.
            weight *= np.minimum(mismatch * (1 / _FROZEN), 1)
            differences[top : top + rows] += difference[inner] * channels.widened(
                weight, len(shares)
            )
            weights[top : top + rows] += weight
            squares[top : top + rows] += weight * weight

        for other in others:
            field = flow.on_cpu(first, flow.pyramid_on_cpu(other, level, is_linear))
            opponents = self._opponents_on_cpu(channels.finite(other), traits)
            in_parallel(partial(add, opponents, field), range(0, traits.height, rows))
        part, variance = 1 / (1 + weights), _WARPED_NOISE * squares
        rest = differences * channels.widened(-part, len(shares))
        return [
            (own - rest, _MARGINS[0] * part * np.sqrt(1 + variance)),
            (rest, _MARGINS[1] * part * np.sqrt(weights * weights + variance + 1e-4)),
        ]

    def _cuda(
        self,
        gpu: Gpu,
        source: Surface,
        target: Picture,
        traits: Traits,
        inputs: Mapping[str, Surface],
        context: Context,
    ) -> None:
        if not (others := [inputs[name] for name in context.fitting(traits)]):
            others = [source]  # as a mere copy it gets no weight
        own, file, size = self._opponents_on_cuda(source, traits), self.cuda_file, source.size
        sigmas = self._sigmas_on_cuda(
            gpu, [] if self.strength else pyramid_on_cuda(gpu, own, traits), traits
        )
        (mean, mean_shares), (rest, rest_shares) = self._split_on_cuda(
            gpu, source, others, traits, own, sigmas
        )
        clean = gpu.scratch(size, traits.colours)
        self._clean(
            gpu, pyramid_on_cuda(gpu, mean, traits), clean, traits, sigmas, shares=mean_shares
        )
        if _is_clipped(traits):
            target = Adapter("Unclipped", file, size, target=target, sigmas=sigmas)
        added = Adapter("Added", file, size, other=clean, target=self._restoring(own, target))
        self._clean(
            gpu, pyramid_on_cuda(gpu, rest, traits), added, traits, sigmas, 1, shares=rest_shares
        )

    def _split_on_cuda(
        self,
        gpu: Gpu,
        source: Surface,
        others: list[Surface],
        traits: Traits,
        own: Picture,
        sigmas: Buffer,
    ) -> list[tuple[Picture, Picture]]:
        size, colours, level = source.size, traits.colours, flow.level_for_film(traits.size)
        first, second = (
            flow.pyramid_on_cuda(gpu, each, level, traits.encoding.is_linear)
            for each in ([source], others)
        )
        warped, sums, squares = (gpu.scratch(size, count) for count in (colours, 4, 1))
        frames: dict[str, Any] = {"own": own, "warped": warped, "colours": constant(colours)}
        frames |= {"sigmas": sigmas, "squares": squares}
        for index, field in enumerate(flow.each_on_cuda(gpu, first, second)):
            warp_on_cuda(gpu, self._opponents_on_cuda(others[index], traits), warped, traits, field)
            gpu.launch(_ADD, size, target=sums, field=field, is_first=not index, **frames)
        parts: dict[str, Any] = {"mean": warped, "rest": gpu.scratch(size, colours)}
        parts |= {name: gpu.scratch(size, 1) for name in ("mean_shares", "rest_shares")}
        gpu.launch(_SPLIT, size, own=own, sums=sums, squares=squares, **parts)
        return [(parts[name], parts[f"{name}_shares"]) for name in ("mean", "rest")]


def _is_clipped(traits: Traits) -> bool:
    return traits.depth.kind != "f" and not (traits.encoding.is_linear or traits.is_data)


def _unclipped(sigma: float, values: Array) -> Array:
    """Noise that was clipped at black has a mean above black, and likewise at white."""
    within, rate = values.clip(0, 1), -_FADING / sigma
    bias = np.exp(np.maximum(rate * within, -30)) - np.exp(np.maximum(rate * (1 - within), -30))
    return np.asarray(values - within + (within - sigma * bias).clip(0, 1))
