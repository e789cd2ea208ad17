"""What a copied edit makes of another picture's."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from culens.edit.edit import Edit, SourceSettings, place_for
from culens.edit.step import Stack, Step, mask_owner
from culens.filters.framework.geometry import GeometryFilter
from culens.library.develop import index_of, look_for, usual_order, with_steps
from culens.session.preset_library import with_preset

_OF_ONE_PICTURE = ("crop", "heal")


class Choice(NamedTuple):
    steps: Collection[int]
    has_source: bool = True


def usually_pasted(copied: Stack) -> list[int]:
    return [at for at, step in enumerate(copied) if step.filter.name not in _OF_ONE_PICTURE]


def pasted(own: Edit, copied: Edit, choice: Choice | None, path: Path | None) -> Edit:
    """Chosen steps replace those of the same filter. Without a choice the whole edit is replaced.

    A picture keeps its own healing and Geometry steps, unless a pasted step is of that filter.
    """
    indices, has_source = choice or Choice(usually_pasted(copied.steps))
    part = Edit(_taken(copied.steps, indices), copied.source if has_source else SourceSettings())
    part = look_for(path, part, copied)
    steps, stack = part.steps, own.steps
    kinds = {type(step.filter) for step in steps}
    if choice is None:
        others = tuple(step for step in stack if type(step.filter) not in kinds)
        healing = tuple(
            step for step in _taken(others, range(len(others))) if step.filter.name == "heal"
        )
        moving = tuple(step for step in others if isinstance(step.filter, GeometryFilter))
        return Edit(healing) + with_preset(own, part, path) + Edit(moving)
    for kind in dict.fromkeys(type(step.filter) for step in steps):
        new = tuple(step for step in steps if type(step.filter) is kind)
        places = [at for at, step in enumerate(stack) if type(step.filter) is kind]
        kept = _taken(stack, [at for at in range(len(stack)) if at not in places])
        at = places[0] if places else _place_for(new[0], kept)
        stack = kept[:at] + new + kept[at:]
    return Edit(stack, part.source or own.source)


def _taken(stack: Stack, indices: Collection[int]) -> Stack:
    """A step that shares a mask gets it for its own, since it may land below another."""
    return tuple(
        step
        if (owner := mask_owner(stack, at)) in (None, at)
        else replace(step, mask=stack[owner or 0].mask)
        for at, step in enumerate(stack)
        if at in indices
    )


def _place_for(step: Step, stack: Stack) -> int:
    if (kind := type(step.filter)) in usual_order():
        return index_of(with_steps(stack, (replace(step, mask=None),)), kind) or 0
    return place_for(step, stack)
