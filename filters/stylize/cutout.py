from functools import partial
from itertools import pairwise

import cv2
import numpy as np

from culens.filters.algorithms import blocks
from culens.filters.framework import Array, Gpu, Picture, Surface, Traits, channels
from culens.filters.framework.gpu import kernel
from culens.filters.framework.inputs import MaskFilter
from culens.filters.framework.parameters import number
from culens.filters.framework.strips import fill_rows, strip_rows
from culens.model.errors import FilterError
from culens.model.samples import to_unit

_REDUCE = kernel(__file__, "reduce_layer")
_SPREAD = kernel(__file__, "spread_layer")
_CUT = kernel(__file__, "cut_out")
_SOLVED_EDGE = 1536
_SHARE_OF_ABOVE = 0.2


class Cutout(MaskFilter):
    """Makes the step's mask the picture's alpha, and takes the old background out of the edge.

    Each partly selected pixel is a mix of subject and background, whose colours are estimated from
    the nearest unmixed pixels. What is not selected becomes transparent black.
    Export to a format that holds alpha, such as PNG. Without a mask all stays opaque.
    """

    clean_edge: float = number(
        1, 0, 1, "How much of the background's colour goes. Use 0 for a mask that only fades out."
    )

    _missing = "mark"
    _keeps_range = True
    _unmasked = True
    _sweep_positions = 1

    def result_traits(self, traits: Traits) -> Traits:
        if traits.data_channel:
            raise FilterError("cutout: the picture's last channel is data, so it cannot get alpha")
        return traits._replace(alpha=True)

    def _cpu(self, mask: Array, pixels: Array, traits: Traits) -> Array:
        layers = [_layer_on_cpu(mask, pixels, traits, is_front) for is_front in (True, False)]

        def strip(top: int, bottom: int) -> Array:
            values, alpha = channels.finite(pixels[top:bottom]), to_unit(mask[top:bottom])
            result = np.dstack([values[..., : traits.colours], _opacity(values, traits) * alpha])
            result[mask[top:bottom, :, 0] == 0] = 0
            is_edge = ((alpha > 0) & (alpha < 1))[..., 0]
            if (lost := channels.missing(values, traits)) is not None:
                is_edge &= ~lost
            if is_edge.any():
                part = _factor(traits), slice(top, bottom), slice(0, traits.width)
                sums = (blocks.enlarged(each, *part)[is_edge] for each in layers)
                front, back = (each[:, :-1] / np.maximum(each[:, -1:], 1e-30) for each in sums)
                colour, alpha = result[is_edge, :-1], alpha[is_edge]
                # The nearest two colours to those whose mix is the picture's.
                error = colour - (back + (front - back) * alpha)
                front += error * (alpha / (alpha**2 + (1 - alpha) ** 2))
                clean = front.clip(np.minimum(colour, 0), np.maximum(colour, 1))
                result[is_edge, :-1] = colour + (clean - colour) * self.clean_edge
            return result

        return fill_rows(traits.height, strip_rows(traits.width, _factor(traits)), strip)

    def _cuda(
        self, mask: Surface, gpu: Gpu, source: Surface, target: Picture, traits: Traits
    ) -> None:
        def layer(is_front: bool) -> Surface:
            levels, reduce = [source], partial(gpu.launch, _REDUCE, mask=mask, is_front=is_front)
            while len(levels) == 1 or max(levels[-1].size) > 1:
                factor, below = 2 if levels[1:] else _factor(traits), levels[-1]
                levels.append(level := gpu.scratch(blocks.reduced_size(below.size, factor), 4))
                reduce(level.size, source=below, target=level, factor=factor)
            for above, level in pairwise(reversed(levels[1:])):
                gpu.launch(_SPREAD, level.size, level=level, above=above, share=_SHARE_OF_ABOVE)
            return levels[1]

        gpu.launch(
            _CUT,
            source.size,
            source=source,
            mask=mask,
            target=target,
            front=layer(True),
            back=layer(False),
            factor=_factor(traits),
            amount=float(self.clean_edge),
        )


def _factor(traits: Traits) -> int:
    return max(2, round(max(traits.size) / _SOLVED_EDGE))


def _opacity(values: Array, traits: Traits) -> Array | int:
    return values[..., -1:] if traits.alpha else 1


def _layer_on_cpu(mask: Array, pixels: Array, traits: Traits, is_front: bool) -> Array:
    """Reduced sums of the nearest pixels that belong wholly to it, with their weight last."""

    def weighted(rows: slice) -> Array:
        values, alpha = channels.finite(pixels[rows]), to_unit(mask[rows])
        share = alpha if is_front else 1 - alpha
        weight = (share * 20 - 19).clip(0, 1) + share * 1e-5 + 1e-9
        weight *= np.clip(_opacity(values, traits), 0, 1)
        if (lost := channels.missing(values, traits)) is not None:
            weight[lost] = 0
        colour = values[..., : traits.colours] * channels.widened(weight, traits.colours)
        return np.asarray(cv2.merge([*cv2.split(colour), weight]))

    levels = [blocks.reduced_in_strips(weighted, traits.size, _factor(traits))]
    while max(levels[-1].shape[:2]) > 1:
        levels.append(blocks.reduced(levels[-1], 2))
    for above, level in pairwise(reversed(levels)):
        whole = slice(0, level.shape[0]), slice(0, level.shape[1])
        level += blocks.enlarged(above, 2, *whole) * _SHARE_OF_ABOVE
    return levels[0]
