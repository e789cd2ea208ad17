"""An edit: how a picture's file is read, and the steps that follow."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from culens.edit.sharing import mask_owner, with_masks_gathered
from culens.edit.source import NO_SETTINGS, SourceSettings
from culens.edit.step import Stack, Step, as_step
from culens.filters.framework.filter import Filter
from culens.model.colour import LIGHT

AnyStep = str | Filter | Step | SourceSettings | Callable[[], Filter] | Mapping[str, Any]
# Any SourceSettings and then the steps. `Any` spares programs a check before each step's use.
FlatEdit = tuple[Step | Any, ...]


@dataclass(frozen=True)
class Edit:
    steps: Stack = ()
    source: SourceSettings = NO_SETTINGS

    def __post_init__(self) -> None:
        vars(self)["steps"] = with_masks_gathered(self.steps)

    def __bool__(self) -> bool:
        return bool(self.steps or self.source)

    def __add__(self, later: "Edit") -> "Edit":
        return Edit(self.steps + later.steps, self.source | later.source)

    def with_steps(self, steps: Iterable[Step]) -> "Edit":
        return replace(self, steps=tuple(steps))

    def with_added(self, added: Stack) -> "Edit":
        """Puts each new step where it belongs, but never above one that was added before it."""
        steps, at = self.steps, -1
        for step in added:
            at = place_for(step, steps, at + 1)
            steps = (*steps[:at], step, *steps[at:])
        return self.with_steps(steps)

    def mapped(self, change: Callable[[Step], Step]) -> "Edit":
        return self.with_steps(map(change, self.steps))

    def flat(self) -> FlatEdit:
        """For Python programs, which unpack, slice and join it without losing the settings."""
        return (self.source, *self.steps) if self.source else self.steps


NO_EDIT = Edit()


def place_for(step: Step, stack: Stack, earliest: int = 0) -> int:
    """Where a new step belongs: last, or above the tone map if it works on light.

    Below a tone map the highlights that it could bring back are gone.
    """
    maps = [at for at, each in enumerate(stack) if each.filter.name == "tone_map"]
    if step.space == LIGHT and step.filter.name != "tone_map" and maps:
        for at in range(maps[0], earliest - 1, -1):
            if _masks((*stack[:at], step, *stack[at:])) == _masks((*stack, step)):
                return at
    return len(stack)


def _masks(stack: Stack) -> dict[int, object]:
    """The mask that each step uses, which may be that of one above it."""
    owners = ((step, mask_owner(stack, at)) for at, step in enumerate(stack))
    return {id(step): stack[owner].mask for step, owner in owners if owner is not None}


def as_edit(values: Iterable[object]) -> Edit:
    """Whatever `culens.apply` accepts as steps, where a list of them counts as its entries."""
    steps, source = [], NO_EDIT.source
    for value in values:
        for each in value if isinstance(value, list | tuple) else (value,):
            if isinstance(each, SourceSettings):
                source |= each
            else:
                steps.append(as_step(each))
    return Edit(tuple(steps), source)
