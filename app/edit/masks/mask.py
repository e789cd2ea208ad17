"""A whole mask: its parts, and what is done to their union."""

from dataclasses import dataclass
from typing import Any, Final, Literal, Self

from culens.edit.masks.brush import Brush, check_size
from culens.edit.masks.parts import Checked, Part, Range
from culens.filters.framework.parameters import number, switch
from culens.model.errors import UsageError

Above = Literal["above"]
ABOVE: Final = "above"  # in place of a mask: that of the nearest step above which has its own
MOST_PARTS = 100


@dataclass(frozen=True)
class Refine(Checked):
    radius: float = number(0.004, 0, 1, "How far it looks for edges.", slider=(0, 0.05), curve=2)
    epsilon: float = number(1e-4, 1e-6, 1, "Larger values follow only stronger edges.", curve="log")
    contrast: float = number(2, 0, 100, "Hardens the result.", slider=(1, 10))


@dataclass(frozen=True)
class Mask(Checked):
    parts: tuple[Part, ...] = ()
    refine: Refine | None = None
    feather: float = number(0, 0, 1, "The σ of a blur of the mask.", slider=(0, 0.1), curve=2)
    invert: bool = switch(False, "Swaps the mask's inside and outside.")

    @property
    def reads_picture(self) -> bool:
        return self.refine is not None or any(isinstance(part, Range) for part in self.parts)

    def with_part(self, index: int, part: Part) -> Self:
        """With this part in place of that one, or after the last."""
        parts = (*self.parts[:index], part, *self.parts[index + 1 :])
        return self._with(parts=_checked_parts(parts))

    def _checked(self) -> dict[str, Any]:
        return {"parts": _checked_parts(tuple(self.parts))}


def check_part_count(count: int) -> None:
    if count > MOST_PARTS:
        raise UsageError(f"a mask holds at most {MOST_PARTS} parts")


def _checked_parts(parts: tuple[Part, ...]) -> tuple[Part, ...]:
    check_part_count(len(parts))
    if len(brushes := [part for part in parts if isinstance(part, Brush)]) > 1:
        strokes = sum(len(brush.strokes) for brush in brushes)
        check_size(strokes, sum(brush.point_count for brush in brushes))
    return parts
