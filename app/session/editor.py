"""Every change that a user can make to the edit, and keeping it on for the next images."""

import dataclasses
from collections.abc import Callable
from typing import Any

from culens.edit.edit import NO_EDIT, Edit, place_for
from culens.edit.framing import levelled_without
from culens.edit.masks import LONGEST_NAME
from culens.edit.sharing import idle_tracker, name_of, with_masks_handed_down, with_step_under_mask
from culens.edit.source import SourceSettings
from culens.edit.step import Stack, Step, with_values
from culens.filters.framework.filter import Filter
from culens.filters.framework.geometry import GeometryFilter
from culens.library.presets import Placeholder, label_of, problems_of
from culens.library.records import MOST_STEPS
from culens.model.errors import UsageError
from culens.session.events import Event, Notifier
from culens.session.history import EditChange, EditHolder, History, Replacement


class Editor:
    """Between `begin_drag` and `finish_drag`, changes are shown and become one step of undo."""

    def __init__(self, notifier: Notifier, edit: Edit) -> None:
        self.changed: Event[[]] = Event()  # `edit`, `shown` or `dragging` has changed
        self.committed: Event[[]] = Event()  # the user has changed the edit, so it needs saving
        self.put_elsewhere: Event[[EditHolder]] = Event()  # likewise, of a picture not shown
        self.drag_ending: Event[[]] = Event()  # whatever holds the mouse must let go
        self.added: Event[[int]] = Event()
        self.timed: Event[[]] = Event()  # a change is for this frame, so playing must stop
        self.changed_track: Event[[]] = Event()  # where a mask is lost has changed
        self.refused: Event[[str]] = Event()  # why a change left the stack as it was
        self.refused.connect(lambda reason: notifier.say(reason, "editing"))
        self.history, self.holder = History(), EditHolder(edit)
        self.edit = edit  # the holder's, with any drag that is under way
        self.dragging = False
        self.time: float | None = None  # of the frame that is shown, if it is in a film
        self._notifier = notifier
        self._preview: Stack | None = None
        self._drag_label = ""
        self._last_drag: EditChange | None = None

    @property
    def stack(self) -> Stack:
        return self.edit.steps

    @property
    def shown(self) -> Stack:
        return self.stack if self._preview is None else self._preview

    def preview(self, stack: Stack | None) -> None:
        """Shows a stack without making it the document's, until None or the next change."""
        if stack != self._preview:
            self._preview = stack
            self.changed.emit()

    def preview_added(self, added: Filter | None) -> None:
        self.preview(None if added is None else self._with_added(Step(added))[0])

    def adopt(self, holder: EditHolder) -> None:
        """Turns to another image's edit. The caller emits `changed`."""
        self.holder, self.edit = holder, holder.edit
        self.dragging, self._preview, self._last_drag = False, None, None

    def record(self, holder: EditHolder, edit: Edit, label: str) -> EditChange | None:
        """Sets a picture's edit as one step of undo, and tells nobody. None if it is the same."""
        if edit == holder.edit:
            return None
        change = EditChange(label, {holder: Replacement(holder.edit, edit)}, self.put)
        holder.edit = edit
        self.history.push(change)
        return change

    def put(self, holder: EditHolder, edit: Edit) -> None:
        """Sets any picture's edit, for a change that is in the history."""
        holder.edit = edit
        if holder is self.holder:
            self._commit(touched=True)
        else:
            self.put_elsewhere.emit(holder)

    def set_edit(self, edit: Edit, label: str) -> None:
        if len(edit.steps) > MOST_STEPS:
            self.refused.emit(f"A stack holds at most {MOST_STEPS} steps.")
        elif self.dragging:
            self.edit, self._drag_label = edit, label
            self.changed.emit()
        else:
            self.record(self.holder, edit, label)
            self._commit()

    def set_stack(self, stack: Stack, label: str) -> None:
        self.set_edit(Edit(stack, self.edit.source), label)

    def set_source(self, source: SourceSettings) -> None:
        what = "Raw File" if source.merge == self.edit.source.merge else "Merge"
        self.set_edit(Edit(self.stack, source), f"Change {what}")

    def rewrite(self, change: Callable[[Step], Step], only_shown: bool = False) -> None:
        """Replaces steps in the stack and all through its history. Undo does not take it back."""
        for each in self.history.edit_changes():
            for holder, edits in each.replacements.items():
                if holder is self.holder or not only_shown:
                    each.replacements[holder] = Replacement(*(it.mapped(change) for it in edits))
        self.holder.edit = self.holder.edit.mapped(change)
        if (edit := self.edit.mapped(change)) != self.edit:
            self.edit, self._preview = edit, None
            self.changed.emit()

    def report_placeholders(self) -> None:
        if problems := problems_of(self.stack):
            text = f"Kept in the stack, but left out of the picture: {problems[0]}"
            self._notifier.complain(text, "steps")
        else:
            self._notifier.settled.emit("steps")

    def begin_drag(self) -> None:
        self.dragging, self._last_drag = True, None

    def finish_drag(self) -> None:
        """For the control that is dragged."""
        if self.dragging:
            self.dragging = False
            change = self.record(self.holder, self.edit, self._drag_label)
            self._commit(touched=bool(change))
            self._last_drag = change

    def end_drag(self) -> None:
        """Before anything else happens. The mouse then moves nothing until it is pressed again."""
        self.drag_ending.emit()
        self.finish_drag()

    def resume_drag(self) -> None:
        """Continues the drag that has just ended, as the second click of a double click does."""
        if self._last_drag and self._last_drag is self.history.last:
            self.holder.edit = self._last_drag.replacements[self.holder].before
            self.history.forget(self._last_drag)
        self.begin_drag()

    def undo(self) -> None:
        self.end_drag()
        self.history.undo()

    def redo(self) -> None:
        self.end_drag()
        self.history.redo()

    def add(self, added: Filter, space: str | None = None) -> None:
        stack, at = self._with_added(Step(added, space=space))
        self._restructure(stack, f"Add {added.label}")
        self.added.emit(at)

    def _with_added(self, step: Step) -> tuple[Stack, int]:
        """A subject that is followed, but has no effect yet, gets the step."""
        if (holder := idle_tracker(self.stack)) is not None and not (
            isinstance(step.filter, GeometryFilter) or step.filter.changes_size
        ):
            return with_step_under_mask(step, self.stack, holder)
        at = place_for(step, self.stack)
        return (*self.stack[:at], step, *self.stack[at:]), at

    def duplicate(self, index: int) -> None:
        step = self.stack[index]
        stack = (*self.stack[: index + 1], dataclasses.replace(step), *self.stack[index + 1 :])
        self._restructure(stack, f"Duplicate {label_of(step)}")
        self.added.emit(index + 1)

    def remove(self, index: int) -> None:
        stack = levelled_without(self.stack, index)[:index] + self.stack[index + 1 :]
        self._restructure(stack, f"Remove {label_of(self.stack[index])}")

    def move(self, index: int, to: int) -> None:
        steps = list(self.stack)
        steps.insert(max(to, 0), steps.pop(index))
        self._restructure(tuple(steps), f"Move {label_of(self.stack[index])}")

    def clear(self) -> None:
        self.end_drag()
        self.set_edit(NO_EDIT, "Remove All Steps")

    def reset(self, index: int) -> None:
        step = self.stack[index]
        fresh = Step(type(step.filter)(), name=step.name)
        if name_of(step):  # that mask has a card of its own
            fresh = dataclasses.replace(fresh, mask=step.mask, invert_mask=step.invert_mask)
        if not isinstance(step.filter, Placeholder):
            above = levelled_without(self.stack, index)[:index]
            self._restructure((*above, fresh, *self.stack[index + 1 :]), f"Reset {label_of(step)}")

    def rename(self, index: int, name: str) -> None:
        """An empty name gives the filter's label back."""
        step = dataclasses.replace(self.stack[index], name=name[:LONGEST_NAME])
        self._replace(index, step, "Rename")

    def set_values(self, index: int, /, **values: Any) -> None:
        """Sets parameters of the step's filter, or its `opacity` or `enabled`."""
        step = self.stack[index]
        if step.keys and step.keys.keys() & values:
            self.timed.emit()
        try:
            step = with_values(step, self.time or 0, values)
        except UsageError as error:
            self.refused.emit(str(error))
        self._replace(index, step, "Change")

    def set_mix(self, index: int, /, **values: Any) -> None:
        """Sets `mask`, `blend` or `space`, which a custom filter may also have as parameters."""
        verb = "Change the Mask of" if "mask" in values else "Change"
        if values.get("mask", True) is None:
            values["invert_mask"] = False
        self._replace(index, dataclasses.replace(self.stack[index], **values), verb)

    def _replace(self, index: int, step: Step, verb: str) -> None:
        old = self.stack[index]
        if step != old and not isinstance(old.filter, Placeholder):
            stack = (*self.stack[:index], step, *self.stack[index + 1 :])
            self.set_stack(with_masks_handed_down(stack, self.stack), f"{verb} {step.filter.label}")

    def _restructure(self, stack: Stack, label: str) -> None:
        self.end_drag()
        self.set_stack(with_masks_handed_down(stack, self.stack), label)

    def _commit(self, touched: bool = False) -> None:
        touched = touched or self.edit != self.holder.edit
        self.edit, self._preview, self._last_drag = self.holder.edit, None, None
        self.changed.emit()
        if touched:
            self.committed.emit()
            if not problems_of(self.stack):
                self._notifier.settled.emit("steps")
            self._notifier.settled.emit("editing")


class Pin:
    """A pinned stack is only lent to the next image, as a change in the history.

    The image's saved edit stays until the user changes the stack there, and undo brings it back.
    """

    def __init__(self, editor: Editor, notifier: Notifier) -> None:
        self.changed: Event[[]] = Event()
        self.is_on = bool(editor.edit)
        self.loan: EditChange | None = None
        self.has_file = False  # without a file, unpinning leaves the pinned stack in place
        self._editor, self._notifier = editor, notifier

    def set(self, is_on: bool) -> None:
        self._editor.end_drag()
        self.is_on = is_on
        if self.loan and not is_on and self.has_file:
            self._editor.history.undo(self.loan)
            own = "own edits are back" if self._editor.edit else "stack is empty again"
            self._notifier.say(f"This image's {own}. Redo returns to the pinned stack.", "pinning")
        self.changed.emit()

    def lend(self, edit: Edit, holder: EditHolder) -> None:
        """Turns the editor to that holder, with any edit lent. The caller emits `changed`."""
        self.loan = self._editor.record(holder, edit, "Pinned Stack") if edit else None
        self._editor.adopt(holder)

    def take_back(self) -> Edit:
        """Removes a lent edit from the editor's holder and from the history, and returns it."""
        loan, self.loan = self.loan, None
        if not loan:
            return NO_EDIT
        self._editor.history.forget(loan)
        self._editor.holder.edit = loan.replacements[self._editor.holder].before
        return self._editor.edit

    def amend(self, edit: Edit, label: str) -> None:
        """Sets the edit on the program's behalf, so that a lent one stays lent."""
        if self.take_back():
            self.lend(edit, self._editor.holder)
            self._editor.changed.emit()
        else:
            self._editor.set_edit(edit, label)
