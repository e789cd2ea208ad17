from typing import Any

from culens.filters.algorithms.colour_maps import NAMES, colours_at, table_on_cuda
from culens.filters.algorithms.magnitudes import per_span
from culens.filters.framework import Array, Floats, Gpu, PointFilter, Site, Traits
from culens.filters.framework.parameters import choice, number
from culens.filters.framework.site import canvas
from culens.model.colour import LIGHT, SRGB, Encoding


class Colormap(PointFilter):
    """Shows luminance, or a single channel of data, through one of Matplotlib's colour maps."""

    # Every filter's `name` is its own, so the parameter of that name has another field.
    _colours: str = choice("viridis", NAMES, "The colour map.", name="name")
    low: float = number(0, -1e30, 1e30, "The value at the map's start.", slider=(0, 1))
    high: float = number(1, -1e30, 1e30, "The value at the map's end.", slider=(0, 1))

    label = "False Colour"
    adds_colour = True

    def __init__(self, *, name: str = "viridis", low: float = 0, high: float = 1) -> None:
        vars(self).update(_colours=name, low=low, high=high)
        self.__post_init__()

    def _encoding_in(self, space: str, traits: Traits) -> Encoding:
        """A single channel of linear values is a measurement, such as depth."""
        is_measured = traits.colours == 1 and traits.encoding.is_linear
        return super()._encoding_in(LIGHT if is_measured else space, traits)

    def result_traits(self, traits: Traits) -> Traits:
        return traits._replace(colours=3, is_data=False)

    def cpu(self, colour: Floats, site: Site) -> Array:
        value = site.encoding.luma(colour[..., : site.traits.colours])[..., 0]
        mapped = colours_at(self._colours, (value - self.low) * per_span(self.high - self.low))
        return SRGB.decode(mapped) if site.encoding.is_linear else mapped

    def members(self, gpu: Gpu, traits: Traits) -> dict[str, Any]:
        shown = SRGB if traits.encoding.is_linear else SRGB.linearised()
        return {
            "is_grey": traits.colours == 1,
            "table": table_on_cuda(gpu, self._colours),
            "low": self.low,
            "scale": per_span(self.high - self.low),
            "shown": canvas(traits._replace(encoding=shown)),
        }
