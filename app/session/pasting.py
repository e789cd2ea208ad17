"""What a copied edit makes of another picture's."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from culens.edit.step import Stack, Step, mask_owner
from culens.filters.framework.geometry import GeometryFilter
from culens.library.develop import index_of, look_for, usual_order, with_steps
from culens.library.linear_raw import in_order
from culens.session.preset_library import with_preset

_OF_ONE_PICTURE = ("crop", "heal")


def usually_pasted(copied: Stack) -> list[int]:
    return [at for at, step in enumerate(copied) if step.filter.name not in _OF_ONE_PICTURE]


def pasted(own: Stack, copied: Stack, chosen: Collection[int] | None, path: Path | None) -> Stack:
    """Chosen steps replace those of the same filter. Without a choice the whole edit is replaced.

    A picture keeps its own healing and Geometry steps, unless a pasted step is of that filter.
    """
    steps = _taken(copied, usually_pasted(copied) if chosen is None else chosen)
    steps = look_for(path, steps, copied)
    kinds = {type(step.filter) for step in steps}
    if chosen is None:
        others = tuple(step for step in own if type(step.filter) not in kinds)
        healing = tuple(
            step for step in _taken(others, range(len(others))) if step.filter.name == "heal"
        )
        moving = tuple(step for step in others if isinstance(step.filter, GeometryFilter))
        return in_order(healing + with_preset(own, steps, path) + moving)
    for kind in dict.fromkeys(type(step.filter) for step in steps):
        new = tuple(step for step in steps if type(step.filter) is kind)
        places = [at for at, step in enumerate(own) if type(step.filter) is kind]
        kept = _taken(own, [at for at in range(len(own)) if at not in places])
        at = places[0] if places else _place_for(new[0], kept)
        own = kept[:at] + new + kept[at:]
    return in_order(own)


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
    return len(stack)
