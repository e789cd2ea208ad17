"""Presets and copied edits, and what they make of a picture's own edit."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from culens.assets import FOLDER
from culens.edit.edit import Edit, place_for
from culens.edit.framing import is_askew
from culens.edit.sharing import mask_owner, name_of
from culens.edit.source import SourceSettings
from culens.edit.step import Stack, Step
from culens.files.folders import natural_order
from culens.filters.framework.geometry import GeometryFilter
from culens.library.develop import USUAL_ORDER, development_of, index_of, look_for, with_steps
from culens.library.presets import read_preset, save_preset
from culens.library.user_data import data_folder
from culens.session.document import Document

_RETOUCHING = ("heal", "fill")
_OF_ONE_PICTURE = ("crop", *_RETOUCHING)


def user_folder() -> Path:
    return data_folder() / "presets"


def built_in_presets() -> dict[str, Path]:
    paths = _presets_in(FOLDER / "presets")
    return {path.stem.replace("_", " ").capitalize(): path for path in paths}


def user_presets() -> dict[str, Path]:
    return {path.stem: path for path in _presets_in(user_folder())}


def with_preset(own: Edit, preset: Edit, path: Path | None) -> Edit:
    """A preset replaces the edit, but for what a linear raw file needs to be a picture."""
    preset = look_for(path, preset, preset)
    return preset if preset.source else development_of(own) + preset


def apply_preset(document: Document, path: Path) -> None:
    def loaded(preset: Edit) -> None:
        document.settled.emit("preset")
        document.editor.end_drag()
        edit = with_preset(document.editor.edit, preset, document.path)
        document.editor.set_edit(edit, "Apply Preset")
        document.editor.report_placeholders()

    failed = partial(document.complain, topic="preset")
    document.tasks.run("store", partial(read_preset, path), loaded, failed)


def save_as_preset(document: Document, path: Path) -> None:
    document.tasks.run(
        "store",
        partial(save_preset, path, document.editor.edit),
        lambda _: document.say(f"Saved the preset {path.stem}.", "preset"),
        partial(document.complain, topic="preset"),
    )


def _presets_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.[jJ][sS][oO][nN]"), key=lambda path: natural_order(path.name))


class Choice(NamedTuple):
    steps: Collection[int]
    has_source: bool = True


def usually_pasted(copied: Stack) -> list[int]:
    general = (at for at, step in enumerate(copied) if step.filter.name not in _OF_ONE_PICTURE)
    return [at for at in general if not is_askew(copied, at)]


def pasted(own: Edit, copied: Edit, choice: Choice | None, path: Path | None) -> Edit:
    """Chosen steps replace those of the same filter. Without a choice the whole edit is replaced.

    A picture keeps its own retouching and Geometry steps, unless a pasted step is of that filter.
    """
    indices, has_source = choice or Choice(usually_pasted(copied.steps))
    part = Edit(_taken(copied.steps, indices), copied.source if has_source else SourceSettings())
    part = look_for(path, part, copied)
    steps, stack = _taken(part.steps, range(len(part.steps))), own.steps
    kinds = {type(step.filter) for step in steps}
    if choice is None:
        others = tuple(
            step
            for at, step in enumerate(stack)
            if type(step.filter) not in kinds or is_askew(stack, at)
        )
        heals = [at for at, step in enumerate(others) if step.filter.name in _RETOUCHING]
        moving = tuple(step for step in others if isinstance(step.filter, GeometryFilter))
        made = Edit(_taken(others, heals)) + with_preset(own, part, path) + Edit(moving)
        # Select All takes in the picture that the edit was copied from.
        return made.with_steps(stack) if stack == copied.steps and heals else made
    stack = _taken(stack, range(len(stack)))
    for role in dict.fromkeys(map(_role, steps)):
        new = tuple(step for step in steps if _role(step) == role)
        places = [at for at, step in enumerate(stack) if _role(step) == role]
        kept = _taken(stack, [at for at in range(len(stack)) if at not in places])
        at = places[0] if places else _place_for(new[0], kept)
        stack = kept[:at] + new + kept[at:]
    return Edit(stack, part.source or own.source)


def _role(step: Step) -> tuple[object, object]:
    """A step under a named mask neither replaces one for another area, nor is replaced by it."""
    return type(step.filter), (step.mask, step.invert_mask) if name_of(step) else None


def _taken(stack: Stack, indices: Collection[int]) -> Stack:
    """A step that shares a mask gets it for its own, since it may land below another."""
    owners = {at: mask_owner(stack, at) for at in range(len(stack)) if at in indices}
    return tuple(
        stack[at] if owner is None or owner == at else replace(stack[at], mask=stack[owner].mask)
        for at, owner in owners.items()
    )


def _place_for(step: Step, stack: Stack) -> int:
    if step.filter.name in USUAL_ORDER and not name_of(step):
        return index_of(with_steps(stack, (Step(step.filter),)), type(step.filter)) or 0
    return place_for(step, stack)
