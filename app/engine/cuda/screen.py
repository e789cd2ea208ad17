"""The kernels that turn a stack's result into the window's frame."""

from culens.engine.levels import levels_of
from culens.engine.sinks import Screen, is_shown_as_stored
from culens.filters.framework.arguments import Adapter, Picture, Surface, constant
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.site import canvas
from culens.filters.framework.traits import Traits
from culens.model.colour import SRGB
from culens.model.samples import ValueRange

_REDUCE = kernel(__file__, "reduce_to_screen")
_HALVE = kernel(__file__, "halve_frame")


def screen_target(
    frame: Surface, traits: Traits, display_range: ValueRange, kept: Surface | None
) -> Picture:
    """For most images the frame itself, so the window runs the very kernels of an export."""
    if kept is None and is_shown_as_stored(traits, display_range):
        return frame
    low, high = display_range
    shown = SRGB if traits.encoding.is_linear else SRGB.linearised()
    return Adapter(
        "Screen",
        _REDUCE.file,
        frame.size,
        frame=frame,
        kept=kept or frame,
        keeps=constant(kept is not None),
        emits_light=constant(traits.emits_light),
        low=float(low),
        scale=1 / (high - low),
        canvas=canvas(traits._replace(encoding=shown)),
    )


def reduce_to_screen(gpu: Gpu, source: Surface, target: Picture) -> None:
    gpu.launch(_REDUCE, target.size, source=source, target=target)


def halve_frame(gpu: Gpu, frame: Screen) -> None:
    levels = levels_of(frame.size)
    for index in range(frame.halvings):
        source, target = (
            Surface(frame.address + level.start, level.size, "uchar4", 4, raw=True)
            for level in levels[index : index + 2]
        )
        gpu.launch(_HALVE, target.size, source=source, target=target, is_weighted=index > 0)
