"""Views of a picture that several filters read or write through."""

from pathlib import Path

from culens.filters.framework.arguments import Adapter, Picture, Surface
from culens.filters.framework.site import canvas
from culens.filters.framework.traits import Traits
from culens.model.samples import FLOAT32, full_range

_FILE = Path(__file__).with_suffix(".cu")


def colour_only(source: Surface) -> Surface:
    """The same pixels, read as if they were opaque."""
    return Surface(
        source.address, source.size, source.stored, min(source.channels, 3), flag=source.flag
    )


def ranked(source: Surface, traits: Traits) -> tuple[Picture, Traits]:
    """What a rank filter reads, and at which depth. The source's own type would clip."""
    if traits.depth == FLOAT32 or not traits.overshoots:
        return colour_only(source), traits
    white = full_range(traits.depth)[1]
    levels = {"source": colour_only(source), "white": white, "level": 1 / white}
    return Adapter("Rounded", _FILE, source.size, **levels), traits._replace(depth=FLOAT32)


def luma_of(source: Surface, traits: Traits) -> Picture:
    """One channel: Y, weighted by the source's alpha."""
    return Adapter("Luma", _FILE, source.size, source=source, canvas=canvas(traits))


def squares_of(source: Picture) -> Picture:
    return Adapter("Squares", _FILE, source.size, source=source)


def keeping_alpha(target: Picture, source: Surface) -> Picture:
    """Takes colour from the kernel and alpha from the source."""
    if source.channels < 4:
        return target
    return Adapter("KeepingAlpha", _FILE, source.size, source=source, target=target)


def keeping_no_data(target: Picture, source: Surface, traits: Traits) -> Picture:
    """Takes a pixel that marks missing data from the source."""
    if traits.depth.kind != "f":
        return target
    return Adapter("KeepingNoData", _FILE, source.size, source=source, target=target)
