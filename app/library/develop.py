"""The steps with which a photograph is usually developed, and the order that suits them."""

import functools
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from culens import filters
from culens.edit.edit import NO_EDIT, Edit
from culens.edit.sharing import mask_names, name_of, users_of
from culens.edit.source import NO_SETTINGS
from culens.edit.step import Stack, Step, as_step
from culens.files.reading import is_named_merge, is_named_raw, sensor_of
from culens.library.edits import Saved, load_edits
from culens.model.errors import CulensError
from culens.model.image import Image
from culens.render.developing import USUAL_SETTINGS, light_of
from culens.render.finish import EXPOSURE, TONE_MAP

if TYPE_CHECKING:
    from culens.files.merge_recipes import Recipe

_HOLD_LIGHT = ".exr", ".hdr", ".pfm"
_SIGMOID_STOPS = 1.2  # with these, that tone map is as bright as a JPEG
# By name, since a class would load all filters. Dehaze is slow and measures its input, so it comes
# before what is dragged most.
USUAL_ORDER = (
    *("denoise", "deconvolve", "dehaze", "white_balance", "exposure", "tone", "tone_map"),
    *("local_contrast", "brightness_contrast", "hue_saturation", "color_mixer", "color_grade"),
)


@functools.cache
def usual_steps(is_raw: bool) -> Stack:
    """Noise and softness come first, so that the sliders below do not run them again."""
    # Naming one loads all the filters, which is slow, so this is no constant.
    return (
        Step(filters.Denoise(color=0.3, detail=0.25), enabled=False),
        Step(filters.Deconvolve(sigma=0.7, iterations=5), enabled=False),
        *([] if is_raw else [Step(filters.WhiteBalance())]),
        Step(EXPOSURE if is_raw else filters.Exposure(stops=0)),
        Step(filters.Tone()),
        *([Step(TONE_MAP)] if is_raw else []),
        Step(filters.ColorMixer()),
        Step(filters.ColorGrade()),
    )


def usual_edit(is_raw: bool) -> Edit:
    return Edit(usual_steps(is_raw), USUAL_SETTINGS if is_raw else NO_SETTINGS)


def usual_merge_edit(recipe: "Recipe") -> Edit:
    """A bracket's light is far beyond a screen's range, and gets steps that bring it there."""
    if not recipe.mode.needs_light:
        return usual_edit(is_raw=True) if is_named_raw(recipe.inputs[0]) else NO_EDIT
    steps = (
        EXPOSURE,
        "tone:highlights=-1,shadows=0.7,whites=-0.5",
        "local_contrast:detail=0.6,highlights=-1",
        TONE_MAP.changed(contrast=1.25),
    )
    return Edit(tuple(map(as_step, steps)), USUAL_SETTINGS)


def default_edit(path: Path) -> Edit:
    """What the window shows of a picture that has no edit."""
    if is_named_merge(path):
        from culens.files.merge_recipes import read_recipe

        with suppress(CulensError, OSError):  # opening it says what is wrong
            return usual_merge_edit(read_recipe(path))
    return usual_edit(is_raw=True) if is_named_raw(path) else NO_EDIT


def with_steps(stack: Stack, wanted: Stack) -> Stack:
    """Adds those that the stack lacks, each after the last step that usually comes before it."""
    for step in wanted:
        if index_of(stack, type(step.filter)) is None:
            earlier = USUAL_ORDER[: USUAL_ORDER.index(step.filter.name)]
            kinds = {type(each.filter) for each in stack if each.filter.name in earlier}
            places = (index_of(stack, kind) for kind in kinds)
            at = max((index + 1 for index in places if index is not None), default=0)
            stack = (*stack[:at], step, *stack[at:])
    return stack


def place_under_mask(step: Step, stack: Stack) -> int:
    """Where a new step joins those of its named mask: in the usual order, after the holder."""
    order, kind, users = USUAL_ORDER, step.filter.name, users_of(stack, name_of(step))
    earlier = order[: order.index(kind) + 1] if kind in order else None
    places = [at for at in users if not earlier or stack[at].filter.name in earlier] + users[:1]
    tone_map = index_of(stack, filters.ToneMap) or 0
    if not earlier or "tone_map" in earlier:
        places.append(tone_map)
    elif tone_map > users[0]:
        places = [at for at in places if at < tone_map]
    return max(places) + 1


def index_of(stack: Stack, kind: type) -> int | None:
    """Of the first such step that applies to the whole picture."""
    found = (at for at, step in enumerate(stack) if type(step.filter) is kind and not step.mask)
    return next(found, None)


def development_of(edit: Edit) -> Edit:
    """What takes a raw file to a picture, on which a preset's look can build."""
    ends = [at for at, step in enumerate(edit.steps) if step.filter.name == "tone_map"]
    if edit.source.raw and ends:
        steps = edit.steps[: ends[0] + 1]
        # A local edit has steps on both sides of the tone map, and half of it is of no use.
        local = {at for name in mask_names(steps) for at in users_of(steps, name)}
        return edit.with_steps(step for at, step in enumerate(steps) if at not in local)
    return Edit(source=replace(edit.source, raw=None))


def look_for(path: Path | None, part: Edit, whole: Edit) -> Edit:
    """That part of a whole edit, without what only develops a raw file where that is none.

    A camera has already sharpened its JPEG, brightened it and mapped its tones.
    """
    if path and default_edit(path).source.raw:
        return part
    if not whole.source.raw or (path and path.suffix.lower() in _HOLD_LIGHT):
        return Edit(part.steps)
    usual = {step.filter.name: step for step in usual_steps(is_raw=True)}
    development = development_of(whole).steps
    at = index_of(development, type(usual["exposure"].filter))
    exposure = None if at is None else development[at]
    is_sigmoid = any(step.filter.values().get("operator") == "sigmoid" for step in development)
    lift = _SIGMOID_STOPS if is_sigmoid else EXPOSURE.stops
    look = []
    for step in part.steps:
        if step == exposure:
            stops = step.filter.values()["stops"] - lift
            (limits,) = step.filter.parameters
            stops = max(round(stops, 6), limits.minimum or 0)
            step = replace(step, filter=step.filter.changed(stops=stops))
        elif step.filter == usual["deconvolve"].filter and not whole.source.sharpening:
            step = replace(step, enabled=False)
        elif (step,) == development[-1:]:
            continue
        look.append(step)
    return Edit(tuple(look))


def with_default_edit(saved: Saved, path: Path) -> Saved:
    return Saved(edit=edit) if not saved.record and (edit := default_edit(path)) else saved


def with_own_light(edit: Edit, image: Image | None) -> Edit:
    """With its white balance as numbers, which then give other frames the same colours."""
    if edit.source.developer or not (sensor := sensor_of(image)) or sensor.colours == 1:
        return edit
    return replace(edit, source=replace(edit.source, **light_of(sensor, edit.source)._asdict()))


def edits_as_shown(path: Path, version: str = "") -> Edit:
    """Raises FileError unless every step can run."""
    return load_edits(path, version) or default_edit(path)
