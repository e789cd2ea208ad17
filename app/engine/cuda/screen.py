"""The kernels that turn a stack's result into the window's frame."""

import functools
from typing import Any

from culens.engine.levels import levels_of
from culens.engine.sinks import Screen, is_shown_as_stored
from culens.filters.algorithms.adapters import colour_only
from culens.filters.framework.arguments import Adapter, Picture, Record, Surface, constant
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.site import canvas
from culens.filters.framework.traits import Traits
from culens.model import display
from culens.model.samples import ValueRange

_REDUCE = kernel(__file__, "reduce_to_screen")
_HALVE = kernel(__file__, "halve_frame")


@functools.lru_cache(maxsize=16)
def display_of(traits: Traits, shown: ValueRange) -> Record:
    encoding = traits.encoding
    scale, bend = display.scale_and_bend(encoding, shown)
    tone_map: dict[str, Any] = {"bend": bend, "knee": display.KNEE, "fading": display.FADING}
    tone_map["to_srgb"] = encoding.to_srgb()
    return Record(
        "Display",
        _REDUCE.file,
        low=float(shown[0]),
        scale=scale,
        canvas=canvas(traits._replace(encoding=display.screen_curve(encoding))),
        is_tone_mapped=constant(is_tone_mapped := display.is_tone_mapped(encoding)),
        **(tone_map if is_tone_mapped else {}),
    )


def screen_target(
    frame: Surface, traits: Traits, display_range: ValueRange, kept: Surface | None
) -> Picture:
    """For most images the frame itself, so the window runs the very kernels of an export."""
    frame = colour_only(frame) if traits.data_channel else frame
    if kept is None and is_shown_as_stored(traits, display_range):
        return frame
    return Adapter(
        "Screen",
        _REDUCE.file,
        frame.size,
        frame=frame,
        kept=kept or frame,
        keeps=constant(kept is not None),
        emits_light=constant(traits.emits_light),
        display=display_of(traits, display_range),
    )


def reduce_to_screen(gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
    gpu.launch(
        _REDUCE,
        target.size,
        source=colour_only(source) if traits.data_channel else source,
        target=target,
        has_missing=constant(bool(traits.missing)),
        missing=float(traits.missing or 0),
    )


def halve_frame(gpu: Gpu, frame: Screen) -> None:
    levels = levels_of(frame.size)
    for index in range(frame.halvings):
        source, target = (
            Surface(frame.address + level.start, level.size, "uchar4", 4, raw=True)
            for level in levels[index : index + 2]
        )
        gpu.launch(_HALVE, target.size, source=source, target=target, is_weighted=index > 0)
