"""A crop or a turn with keys. Its result keeps one size, since a film's frames must."""

import functools

import numpy as np

from culens.edit.step import Step, filter_at
from culens.filters.framework.parameters import Rows, integer, table
from culens.filters.framework.traits import Traits
from culens.filters.geometry.crop import Crop
from culens.filters.geometry.rotate import Rotate
from culens.model.image import MOST_PIXELS
from culens.model.placement import Size
from culens.model.samples import Array


class Reframe(Rotate):
    width: int = integer(1, 1, MOST_PIXELS, "")
    height: int = integer(1, 1, MOST_PIXELS, "")
    matrix: Rows = table("matrix", ((1, 0, 0), (0, 1, 0)), "To the input's pixels.", "", bool)

    cuda_file = Rotate.cuda_file
    _sweep_positions = 2

    def result_traits(self, traits: Traits) -> Traits:
        return traits._replace(width=self.width, height=self.height)

    def _to_source(self, traits: Traits) -> Array:
        return np.array(self.matrix)

    def _move(self, traits: Traits) -> None:
        return None


def reframed(step: Step, time: float, traits: Traits) -> Reframe:
    """A crop gives the size of its largest key, and a turn that of its input."""
    filter, size = filter_at(step, time), traits.size
    shown, centre = np.array(filter.result_traits(traits).size), np.divide(size, 2)
    if isinstance(filter, Crop):
        # A side may stand for "all of it". Whole pixels would make a slow pan jerk.
        ends = {"width": traits.width, "height": traits.height}
        keys = step.keys.mapped(
            lambda name, key: key._replace(value=min(key.value, ends.get(name, key.value)))
        )
        exact = filter.values() | keys.at(time)
        corner, sides = np.array([(exact["x"], exact["y"]), (exact["width"], exact["height"])])
        shown, size = np.minimum(sides, size - corner), _largest_size(step, traits)
        centre, turn, fit = corner + shown / 2, np.eye(2), "crop"
    else:
        assert isinstance(filter, Rotate)
        turn, fit = filter._to_source(traits)[:, :2], filter.fit
    turn = turn * (min(shown / size) if fit == "crop" else 1)
    start = centre - 0.5 - turn @ np.subtract(size, 1) / 2
    matrix = np.column_stack([turn, start]).round(9).tolist()
    return Reframe(fit=fit, width=size[0], height=size[1], matrix=matrix)


@functools.lru_cache(maxsize=16)
def _largest_size(step: Step, traits: Traits) -> Size:
    sizes = (filter_at(step, time).result_traits(traits).size for time in step.keys.times())
    return max(sizes, key=lambda size: size[0] * size[1])
