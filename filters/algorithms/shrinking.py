"""The steps with which an export shrinks a picture in linear light."""

from culens.filters.framework import Array, Floats, PointFilter, Site
from culens.filters.framework.parameters import switch
from culens.model.colour import SOURCE
from culens.model.samples import clamped


class ToLight(PointFilter):
    """Undoes the image's transfer curve."""

    clips: bool = switch(False, "First clips to 0…1, as the screen does.")

    per_channel = True
    _space = SOURCE

    def cpu(self, colour: Floats, site: Site) -> Array:
        return site.encoding.decode(clamped(colour, 0, 1) if self.clips else colour)


class FromLight(PointFilter):
    """Applies the image's transfer curve."""

    _space = SOURCE

    def cpu(self, colour: Floats, site: Site) -> Array:
        return site.encoding.encode(colour)
