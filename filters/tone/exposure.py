from culens.filters.framework import Floats, PointFilter, Site
from culens.filters.framework.parameters import number
from culens.model.colour import LIGHT


class Exposure(PointFilter):
    """Multiplies the light, as a longer or shorter exposure would."""

    stops: float = number(
        0, -10, 10, "Each stop doubles the light.", unit="EV", slider=(-5, 5), title="Exposure"
    )

    per_channel = True
    example = {"stops": 1.2}
    _works_in_light = _ignores_primaries = True
    _neutral = {"stops": 0}
    _space = LIGHT

    def cpu(self, colour: Floats, site: Site) -> Floats:
        return site.encoding.encode(site.encoding.decode(colour) * 2**self.stops)
