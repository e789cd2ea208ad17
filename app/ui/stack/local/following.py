"""The controls with which a mask moves over a film."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from PySide6.QtWidgets import QCheckBox, QPushButton

from culens.edit.keys import Keys
from culens.edit.masks import STORED_NAMES, Keyed, Mask
from culens.edit.moving import with_key_toggled, with_track
from culens.edit.step import Step
from culens.ui.stack.key_button import KeyButton
from culens.ui.stack.link import Control, StepLink, ValueLink
from culens.ui.stack.local.tool import lost_spans_here, own_mask
from culens.ui.text import label, tooltip
from culens.ui.widgets import on_click, row

_FOLLOWING = "The mask moves with what lies under it in this frame, through the whole film."
_ABSENT = "The subject is hidden or gone in this red stretch, so nothing needs the mask there."


class KeyedLink(ValueLink):
    """To a step's mask, or with a position to one of its parts."""

    def __init__(
        self,
        step: StepLink,
        get: Callable[[], Keyed],
        put: Callable[[Any], None],
        position: int | None = None,
    ) -> None:
        super().__init__(step, get, put)
        self._position = position

    def keys_for(self, name: str) -> Keys | None:
        is_drawn = len(own_mask(self._step).parts) > (self._position or 0)
        names = (STORED_NAMES.get(each, each) for each in self._get().keyable())
        return self._get().keys if is_drawn and name in names else None

    def toggle_key(self, name: str) -> None:
        if self._step.step and isinstance(mask := self._step.step.mask, Mask):
            self.editor.timed.emit()
            made = with_key_toggled(mask, self._get(), self._position, name, self.time)
            self._step.set_mix(mask=made)


class Following(Control):
    def __init__(self, link: StepLink) -> None:
        super().__init__()
        self.link = link
        self.follows = on_click(QCheckBox("Follow the subject"), self._switch, tooltip(_FOLLOWING))
        self.absent = on_click(QPushButton("Not in the Picture"), self._accept, tooltip(_ABSENT))
        row(self.follows, self.absent, parent=self).insertStretch(1)

    def show_step(self, step: Step) -> None:
        self.follows.setChecked(getattr(step.mask, "track", None) is not None)
        self.absent.setVisible(any(lost_spans_here(self.link)))

    def _switch(self, is_on: bool) -> None:
        if self.link.step and isinstance(mask := self.link.step.mask, Mask):
            self.link.editor.timed.emit()
            time = self.link.time if is_on else None
            self.link.set_mix(mask=with_track(mask, own_mask(self.link), time))

    def _accept(self) -> None:
        if self.link.step and isinstance(mask := self.link.step.mask, Mask):
            parts = (
                replace(part, absent=(*part.absent, span)) if span else part
                for part, span in zip(mask.parts, lost_spans_here(self.link), strict=True)
            )
            self.link.set_mix(mask=replace(mask, parts=tuple(parts)))


class PlaceKey(Control):
    """One key for all that places a shape."""

    def __init__(self, link: KeyedLink, name: str) -> None:
        super().__init__()
        self.link, self._name = link, name
        words, self.key = label("Place and size"), KeyButton(link, name, "the place")
        row(words, self.key, parent=self, stretch=words)

    def show_step(self, step: Step) -> None:
        self.key.show_keys(self.link.keys_for(self._name))
