import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from culens.filters.framework import Array, AveragingFilter, Traits
from culens.filters.framework.arguments import Picture, Surface, constant
from culens.filters.framework.channels import finite, unweighted, weighted
from culens.filters.framework.geometry import GeometryFilter
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.parameters import PIXELS, choice, integer, number
from culens.filters.framework.strips import in_parallel, in_strips
from culens.model.errors import UsageError
from culens.model.image import MOST_PIXELS
from culens.model.placement import Placement

_ACROSS = kernel(__file__, "resample", block=(32, 8), run=(1, 4))
_DOWN = kernel(__file__, "resample", block=(32, 8), run=(4, 1))
_COLUMNS = 64
_SUPPORTS = {"nearest": 0, "bilinear": 1, "bicubic": 2, "lanczos": 3}
# The ways to give a size, each with the values that leave it unused.
_WAYS: tuple[dict[str, float], ...] = ({"width": 0, "height": 0}, {"long_edge": 0}, {"scale": 1})


class Resize(AveragingFilter, GeometryFilter):
    """Changes the number of pixels, without aliasing. Give the size in one of three ways."""

    width: int = integer(0, 0, MOST_PIXELS, "0 follows from the height.", unit=PIXELS, side="width")
    height: int = integer(
        0, 0, MOST_PIXELS, "0 follows from the width.", unit=PIXELS, side="height"
    )
    long_edge: int = integer(0, 0, MOST_PIXELS, "The longer side, or 0.", unit=PIXELS, side="long")
    scale: float = number(1, 0.001, 64, "Multiplies both sides.", slider=(0.05, 2), curve="log")
    method: str = choice(
        "lanczos", tuple(_SUPPORTS), "lanczos has three lobes. nearest keeps hard pixels."
    )

    changes_size = True
    example = {"scale": 0.125}

    def __post_init__(self) -> None:
        super().__post_init__()
        if sum(any(getattr(self, name) != way[name] for name in way) for way in _WAYS) > 1:
            raise UsageError(
                "resize: give width and height, or long_edge, or scale, but only one of them"
            )

    def changed(self, **values: Any) -> Self:
        """Moving one way's control lets go of the other ways."""
        if any(way.keys() & values.keys() for way in _WAYS):
            for way in _WAYS:
                values = values if way.keys() & values.keys() else way | values
        return super().changed(**values)

    def result_traits(self, traits: Traits) -> Traits:
        given = (
            self.width / traits.width,
            self.height / traits.height,
            self.long_edge / max(traits.size),
        )
        scale = max(given) or self.scale
        width, height = (max(1, math.floor(side * scale + 0.5)) for side in traits.size)
        return traits._replace(width=self.width or width, height=self.height or height)

    def _placement(self, traits: Traits) -> Placement:
        width, height = self.result_traits(traits).size
        return Placement(across=(traits.width / width, 0), down=(0, traits.height / height))

    def _copies_pixels(self, traits: Traits) -> bool:
        return self.method == "nearest" or super()._copies_pixels(traits)

    def _cpu_pixels(self, given: Traits, made: Traits) -> int:
        if given.emits_light:
            return super()._cpu_pixels(given, made)
        is_rows_first = _rows_first(given.size, made.size)
        halfway = made.width * given.height if is_rows_first else given.width * made.height
        return halfway + 2 * made.width * made.height

    def cpu(self, values: Array, traits: Traits) -> Array:
        return self._resized(values, traits, lambda part: part)

    def _with_alpha(self, pixels: Array, traits: Traits) -> Array:
        result = self._resized(
            pixels, traits, lambda part: weighted(finite(part, traits.is_searched), traits)
        )
        return unweighted(result, traits)

    def _resized(self, pixels: Array, traits: Traits, as_floats: Callable[[Array], Array]) -> Array:
        """The source becomes floats a part at a time, so that shrinking needs little memory."""
        width, height = self.result_traits(traits).size
        across, down = self._weights(traits.width, width), self._weights(traits.height, height)

        def resampled(rows: Array, weights: Any) -> Array:
            flat = weights @ rows.reshape(len(rows), -1)
            return np.asarray(flat).reshape(-1, *rows.shape[1:])

        def along_rows(rows: Array) -> Array:
            return resampled(rows.transpose(1, 0, 2), across).transpose(1, 0, 2)

        if _rows_first(traits.size, (width, height)):
            return resampled(in_strips(lambda rows: along_rows(as_floats(rows)), pixels), down)
        halfway = np.empty((height, *pixels.shape[1:]), np.float32)

        def along_columns(left: int) -> None:
            part = np.ascontiguousarray(pixels[:, left : left + _COLUMNS])
            halfway[:, left : left + _COLUMNS] = resampled(as_floats(part), down)

        in_parallel(along_columns, range(0, traits.width, _COLUMNS))
        return in_strips(along_rows, halfway)

    def _weights(self, length: int, new_length: int) -> Any:
        from scipy.sparse import csr_array

        stretch, support = max(length / new_length, 1), _SUPPORTS[self.method]
        centres = (np.arange(new_length)[:, None] + 0.5) * length / new_length
        reach = math.ceil(support * stretch)
        sources = np.floor(centres).astype(np.intp) + np.arange(-reach, reach + 1)
        weights = _SHAPES[support](np.abs(sources + 0.5 - centres) / stretch)
        weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
        starts = np.arange(new_length + 1) * sources.shape[1]
        entries = weights.ravel(), np.clip(sources, 0, length - 1).ravel(), starts
        return csr_array(entries, shape=(new_length, length))

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        support = constant(_SUPPORTS[self.method])
        if _rows_first(source.size, target.size):
            first, second, size = _ACROSS, _DOWN, (target.width, source.height)
        else:
            first, second, size = _DOWN, _ACROSS, (source.width, target.height)
        halfway = gpu.scratch(size, source.channels)
        gpu.launch(first, size, source=source, target=halfway, support=support)
        gpu.launch(second, target.size, source=halfway, target=target, support=support)


def _rows_first(size: tuple[int, int], new_size: tuple[int, int]) -> bool:
    """Whether that makes the image between the passes much the smaller."""
    return 2 * new_size[0] * size[1] < size[0] * new_size[1]


def _cubic(distance: Array) -> Array:
    far = np.where(distance < 2, -0.5 * (distance - 1) * (distance - 2) ** 2, 0)
    return np.asarray(np.where(distance < 1, (1.5 * distance - 2.5) * distance**2 + 1, far))


_SHAPES: list[Callable[[Array], Array]] = [
    np.ones_like,
    lambda distance: np.maximum(1 - distance, 0),
    _cubic,
    lambda distance: np.sinc(distance) * np.sinc(distance / 3) * (distance < 3),
]
