"""Which step holds the mask that another uses.

In an `Edit` each name stands for one mask, which the first step that uses it holds. So any first
part of a stack can run by itself.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import count
from pathlib import Path

from culens.edit.masks import ABOVE, LONGEST_NAME, Mask, NamedMask
from culens.edit.step import Stack, Step, mask_files
from culens.filters.framework.names import canonical, suggestion
from culens.model.errors import UsageError


def mask_owner(stack: Stack, index: int) -> int | None:
    """The index of the step whose mask this one uses. None without a mask, or with none above."""
    while stack[index].mask == ABOVE:
        if (index := next((at for at in range(index - 1, -1, -1) if stack[at].mask), -1)) < 0:
            return None
    if isinstance(mask := stack[index].mask, NamedMask):
        return holder_of(stack[:index], mask.name)
    return index if mask else None


def holder_of(stack: Stack, name: str) -> int | None:
    """The index of the last step whose own mask has this name."""
    found = (at for at in reversed(range(len(stack))) if isinstance(stack[at].mask, Mask))
    return next((at for at in found if uses(stack[at], name)), None)


def name_of(step: Step) -> str:
    """Of the mask that it holds or names."""
    return step.mask.name if isinstance(step.mask, Mask | NamedMask) else ""


def uses(step: Step, name: str) -> bool:
    return bool(own := name_of(step)) and canonical(own) == canonical(name)


def users_of(stack: Stack, name: str) -> list[int]:
    """The indices of all steps under the mask of this name, or under its inverse."""
    owners = enumerate(mask_owner(stack, at) for at in range(len(stack)))
    return [at for at, owner in owners if owner is not None and uses(stack[owner], name)]


def mask_names(stack: Stack) -> list[str]:
    return [step.mask.name for step in stack if isinstance(step.mask, Mask) and step.mask.name]


def free_name(stem: str, names: Iterable[str], first: int = 1) -> str:
    taken = {*map(canonical, names)}
    numbered = (f"{stem[: LONGEST_NAME - 4]} {number}" for number in count(first))
    return next(name for name in numbered if canonical(name) not in taken)


def lack_of_mask(stack: Stack, index: int) -> str:
    """Why a step cannot find the mask that it shares. Empty if it can."""
    if not (mask := stack[index].mask) or mask_owner(stack, index) is not None:
        return ""
    if not isinstance(mask, NamedMask):
        return 'its mask is "above", but no step above has one'
    names = mask_names(stack)
    known = f"there are: {', '.join(names)}" if names else "no mask has a name"
    return f"there is no mask named {mask.name!r} ({known}){suggestion(mask.name, names)}"


def name_hint(stack: Stack, index: int) -> str:
    """The end of an error about a step's mask file, where a mask's name may have been meant."""
    names = (Path(file).name for file in mask_files(stack[index]))
    name = next((each for each in names if holder_of(stack, each) not in (None, index)), None)
    return f"; for the mask of that name, give mask_name={name}" if name else ""


def with_masks_gathered(stack: Stack) -> Stack:
    """Each named mask goes to the first step that uses it, and the others only name it.

    A different mask of the same name, as from a second preset, gets a number.
    """
    held = [step.mask for step in stack if isinstance(step.mask, Mask) and step.mask.name]
    if not held:
        return stack
    meant = {canonical(mask.name): mask for mask in reversed(held)}
    names: dict[Mask, str] = {}
    steps = []
    for step in stack:
        if (name := name_of(step)) and (key := canonical(name)) in meant:
            mask = meant[key] = step.mask if isinstance(step.mask, Mask) else meant[key]
            own: Mask | NamedMask = mask
            if mask in names:
                own = NamedMask(names[mask])
            elif key in map(canonical, names.values()):
                names[mask] = free_name(name, [*names.values(), *map(name_of, stack)], 2)
                own = mask.named(names[mask])
            else:
                names[mask] = mask.name
            step = step if own == step.mask else replace(step, mask=own)
        steps.append(step)
    return tuple(steps)


def with_mask_renamed(stack: Stack, old: str, new: str) -> Stack:
    """Raises UsageError for a name that is empty or taken."""
    if not canonical(new):
        raise UsageError("A mask needs a name.")
    if canonical(new) != canonical(old) and holder_of(stack, new) is not None:
        raise UsageError(f"Another mask is already named {new}.")

    def renamed(step: Step) -> Step:
        mask = step.mask.named(new) if isinstance(step.mask, Mask) else NamedMask(new)
        return replace(step, mask=mask)

    return tuple(renamed(step) if uses(step, old) else step for step in stack)


def with_masks_handed_down(stack: Stack, before: Stack) -> Stack:
    """After a change to a stack, the first step that lost the mask it shared gets to hold it."""
    for index, step in enumerate(stack):
        if step.mask and mask_owner(stack, index) is None:
            if isinstance(step.mask, NamedMask):
                owner = holder_of(before, step.mask.name)
            else:
                was_at = (at for at, old in enumerate(before) if old is step)
                owner = next((mask_owner(before, at) for at in was_at), None)
            if owner is not None:
                heir = replace(step, mask=before[owner].mask)
                stack = (*stack[:index], heir, *stack[index + 1 :])
    return stack


def idle_tracker(stack: Stack) -> int | None:
    """The index of a step that only holds a tracked mask, which no other step uses."""
    for at, step in enumerate(stack):
        is_tracked = isinstance(step.mask, Mask) and step.mask.track is not None
        is_idle = is_tracked and step.filter.name == "exposure" and step.filter._is_neutral
        if is_idle and not step.keys and users_of(stack, name_of(step)) == [at]:
            return at
    return None


def with_step_under_mask(step: Step, stack: Stack, holder: int) -> tuple[Stack, int]:
    """Adds a step under another's mask, once. Also gives the index of the mask's holder then.

    It takes the place of a step that only holds a named mask. A fill then goes to the top, below
    other fills, so that no slider makes it run again.
    """
    mask = stack[holder].mask
    assert isinstance(mask, Mask)
    users = [at for at in range(len(stack)) if mask_owner(stack, at) == holder]
    if any(stack[at].filter.name == step.filter.name for at in users):
        return stack, holder
    if not (mask.name and users == [holder] and stack[holder].filter._is_neutral):
        shared = replace(step, mask=NamedMask(mask.name) if mask.name else ABOVE)
        return (*stack[: users[-1] + 1], shared, *stack[users[-1] + 1 :]), holder
    rest, at = stack[:holder] + stack[holder + 1 :], holder
    if step.filter.name == "fill" and not mask.reads_picture:
        at = next((at for at, each in enumerate(rest) if each.filter.name != "fill"), len(rest))
        at = min(at, holder) if all(each.mask != ABOVE for each in rest) else holder
    return (*rest[:at], replace(step, mask=mask), *rest[at:]), at
