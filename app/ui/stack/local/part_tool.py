"""The base of the tools that each edit one part of a mask."""

from typing import Generic, TypeVar

from culens.edit.masks import ABOVE, Mask, Part
from culens.edit.step import Stack
from culens.model.errors import UsageError
from culens.ui.canvas.widget import Canvas
from culens.ui.stack.link import StepLink
from culens.ui.stack.local.tool import LocalTool

Kind = TypeVar("Kind", bound=Part)


def own_mask(link: StepLink) -> Mask:
    """An empty one, for a step without a mask of its own."""
    mask = None if link.index is None else link.editor.stack[link.index].mask
    return mask if isinstance(mask, Mask) else Mask()


def set_mask(link: StepLink, mask: Mask) -> None:
    if link.index is not None:
        link.editor.set_mix(link.index, mask=mask if mask.parts else None)


class PartTool(LocalTool, Generic[Kind]):
    """A new part is only a draft until it is drawn, so the picture stays as it is till then."""

    def __init__(self, canvas: Canvas, link: StepLink, position: int, draft: Kind) -> None:
        super().__init__(canvas, link)
        self.position, self.draft = position, draft
        self._others = self._other_kinds()

    @property
    def is_drawn(self) -> bool:
        return len(own_mask(self.link).parts) > len(self._others)

    @property
    def part(self) -> Kind:
        part = own_mask(self.link).parts[self.position] if self.is_drawn else self.draft
        return part if isinstance(part, type(self.draft)) else self.draft

    def put(self, part: Kind) -> None:
        try:
            set_mask(self.link, own_mask(self.link).with_part(self.position, part))
        except UsageError as error:
            self.link.refuse(str(error))

    def adjust(self, part: Kind) -> None:
        """From a control, which does not draw a draft."""
        if self.is_drawn:
            self.put(part)
        else:
            self.draft = part
            self.changed()

    def follow(self, stack: Stack) -> bool:
        """Undo may take the last part back to a draft. Any other change of parts ends the tool."""
        if not super().follow(stack) or stack[self.index].mask == ABOVE:
            return False
        mask = stack[self.index].mask
        kinds = [type(part) for part in mask.parts] if isinstance(mask, Mask) else []
        whole = [*self._others[: self.position], type(self.draft), *self._others[self.position :]]
        return kinds == whole or (kinds == self._others and self.position == len(kinds))

    def _other_kinds(self) -> list[type[Part]]:
        parts = own_mask(self.link).parts
        return [type(part) for at, part in enumerate(parts) if at != self.position]
