"""The tool that selects an object, and outlines what a click would select."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, Self

import cv2
from PySide6.QtCore import QPointF, Qt, QTimer
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPolygonF
from PySide6.QtWidgets import QPushButton

from culens.edit.masks import EXTENTS, ObjectPart, Point, Selection
from culens.edit.sharing import with_step_under_mask
from culens.edit.step import Stack, Step
from culens.engine.base import Engine
from culens.engine.native import traits_of
from culens.library.records import MOST_STEPS
from culens.model.errors import CulensError, UsageError
from culens.model.image import Image
from culens.model.samples import UINT8, Array
from culens.render.objects import as_result, digests_of, selector_for
from culens.ui.stack.link import Control, StepLink
from culens.ui.stack.local.tool import (
    GRIP,
    LEAST_DRAG,
    PartTool,
    line_through,
    own_mask,
    stored,
)
from culens.ui.widgets import TAB_FOCUS, on_click, row

if TYPE_CHECKING:
    from culens.learned.selector import Selector

DRAFT = ObjectPart(box=(0, 0, 1, 1))
_EDGE = 128
_TRACED_SIDE = 512
_DOT = 4
_NAMES = {"part": "Part", "larger": "Larger part", "whole": "Whole"}
_HINT = "Click or drag · Alt takes away · E: part or whole · Del removes · C cuts out"
_FILTERS = {Qt.Key.Key_Delete: "fill", Qt.Key.Key_Backspace: "fill", Qt.Key.Key_C: "cutout"}


class _Question(NamedTuple):
    frame: Image
    part: ObjectPart | None  # without one, the picture is only prepared

    def is_like(self, other: "_Question") -> bool:
        prompts = [each.part and each.part.prompt for each in (self, other)]
        return self.frame is other.frame and prompts[0] == prompts[1]


class Answer(NamedTuple):
    question: _Question
    logits: Array | None = None
    extent: str = ""
    outline: QPainterPath | None = None  # in mask coordinates


class _Model:
    """Used in the lane alone."""

    def __init__(self) -> None:
        self._frame: Image | None = None
        self._selector: Selector | None = None

    def answer(self, question: _Question, engine: Engine) -> Answer:
        frame, part = question
        if not self._selector or frame is not self._frame:
            self.close()
            self._frame, self._selector = frame, selector_for(frame, engine)
        if not part:
            return Answer(question)
        logits, extent = self._selector.select(part)
        return Answer(question, logits, extent, _outline_of(logits, _sides_of(frame)))

    def close(self) -> None:
        selector, self._selector = self._selector, None
        if selector:
            selector.close()


class ObjectTool(PartTool[ObjectPart]):
    """The model answers one question at a time: that of a click first, and else the newest."""

    hint = "Preparing the picture…"
    keys = Qt.Key.Key_E, *_FILTERS

    def __init__(self, link: StepLink, position: int = 0, draft: ObjectPart = DRAFT) -> None:
        super().__init__(link, position, draft)
        self._make_card: Callable[[], object] | None = None
        self.answer: Answer | None = None
        self._document, self._model = link.document, _Model()
        self._clicked: _Question | None = None  # goes into the edit once it is answered
        self._then: str | None = None  # a filter that waits for that
        self._pressed: complex | None = None
        self._extent = "auto"  # of the next click
        self._is_asking = self._is_closed = self._awaits_frame = False
        self.canvas.drawn.connect(self._on_frame)
        self.canvas.failed.connect(self._on_frame)

    @classmethod
    def before_its_card(cls, link: StepLink, make_card: Callable[[], object]) -> Self:
        """A card takes longer to build than the first outline, and would hold up the model."""
        link.index = MOST_STEPS  # of no step
        tool = cls(link)
        tool._make_card = make_card
        return tool

    def join(self, link: StepLink) -> None:
        assert link.index is not None
        self.link, self.index, self._make_card = link, link.index, None
        self.open(link.editor.stack)

    def follow(self, stack: Stack) -> bool:
        return bool(self._make_card) or super().follow(stack)

    def close(self) -> None:
        self._is_closed = True
        self.canvas.drawn.disconnect(self._on_frame)
        self.canvas.failed.disconnect(self._on_frame)
        QTimer.singleShot(0, self.canvas, self._release)  # the stack may be changing just now
        self._document.tasks.run("select", self._model.close)

    def interrupt(self) -> None:
        self._pressed = None

    def hover(self) -> None:
        self._advance()
        if self.pointer is None or self._pressed is not None:
            self.canvas.update()

    def press(self, position: QPointF) -> None:
        self.link.editor.timed.emit()
        self._pressed = self.point_at(position)

    def drag(self, position: QPointF, finished: bool) -> None:
        if finished and self._pressed is not None:
            try:
                self._click(self._after_click(position))
            except UsageError as error:
                self.link.refuse(str(error))
            finally:
                self._pressed, self._extent = None, "auto"

    def press_key(self, key: Qt.Key) -> None:
        self.use_for(_FILTERS[key]) if key in _FILTERS else self._step_extent()

    def use_for(self, name: str) -> None:
        """Puts that filter under the mask. The tool goes on, so a click can add a shadow to it."""
        if self._clicked:
            self._then = name
        elif own_mask(self.link).parts:
            self._release()
            editor, step = self.link.editor, Step(name)
            stack, self.index = with_step_under_mask(step, editor.stack, self.index)
            self.open(stack)
            editor.set_stack(stack, f"Add {step.filter.label}")
            self.canvas.set_look(mask_step=self.index)

    def _step_extent(self) -> None:
        """That of the last click, or of the next where that would be on something else."""
        part, shown = self._part_so_far(), self.answer.extent if self.answer else ""
        if part and part.points and not self._points_elsewhere():
            last = shown if part.extents[-1] == "auto" else part.extents[-1]
            self._click(replace(part, extents=(*part.extents[:-1], _next_extent(last))))
        else:
            self._extent = _next_extent(shown if self._extent == "auto" else self._extent)
            self._advance()

    def paint(self, painter: QPainter) -> None:
        if self.pointer is None:
            return
        if self.answer and self.answer.outline is not None:
            self.outline(painter, self.answer.outline, marked=True)
        part = self._part_so_far()
        if box := self._box_to(self.pointer) or (part and part.box):
            left, top, right, bottom = box
            corners = (left, top), (right, top), (right, bottom), (left, bottom), (left, top)
            self.outline(painter, line_through(*(complex(*at) for at in corners)), dashed=True)
        for point in part.points + part.exclude if part else ():
            is_excluded = part and point in part.exclude
            painter.setPen(QColor("white" if is_excluded else "black"))
            painter.setBrush(QColor("black" if is_excluded else "white"))
            painter.drawEllipse(self.position_of(complex(*point)), _DOT, _DOT)
        painter.setBrush(Qt.BrushStyle.NoBrush)

    def _part_so_far(self) -> ObjectPart | None:
        if self._clicked:
            return self._clicked.part
        return self.part if self.is_drawn and not self.is_lost else None

    def _after_click(self, position: QPointF) -> ObjectPart | None:
        """Alt and a click on a dot takes that click back. Raises UsageError after too many."""
        part, point = self._part_so_far(), self.point_at(position)
        points, exclude, box, extents = (
            (part.points, part.exclude, part.box, part.extents) if part else ((), (), None, ())
        )
        takes_away, sides = self.is_held(Qt.KeyboardModifier.AltModifier), self._sides()
        near = self._dots_near(position)
        if dragged := self._box_to(position):
            box = dragged
        elif not (0 <= point.real <= sides.real and 0 <= point.imag <= sides.imag):
            return part
        elif takes_away and near:
            extents = tuple(it for at, it in zip(points, extents, strict=True) if at not in near)
            points, exclude = (
                tuple(at for at in each if at not in near) for each in (points, exclude)
            )
        elif takes_away:
            exclude += (stored(point),)
        elif not near:
            points, extents = (*points, stored(point)), (*extents, self._extent)
        return ObjectPart(points, exclude, box, extents) if points or box else part

    def _dots_near(self, position: QPointF) -> set[Point]:
        part, point = self._part_so_far(), self.point_at(position)
        dots = part.points + part.exclude if part else ()
        return {at for at in dots if self.distance(complex(*at), point) <= GRIP}

    def _box_to(self, position: QPointF) -> tuple[float, float, float, float] | None:
        """Of the drag under way, within the picture."""
        start, end, sides = self._pressed, self.point_at(position), self._sides()
        if start is None or self.distance(start, end) < 2 * LEAST_DRAG:
            return None
        left, right = sorted(min(max(each.real, 0), sides.real) for each in (start, end))
        top, bottom = sorted(min(max(each.imag, 0), sides.imag) for each in (start, end))
        box = *stored(complex(left, top)), *stored(complex(right, bottom))
        return box if box[0] < box[2] and box[1] < box[3] else None

    def _points_elsewhere(self) -> bool:
        """Whether the pointer is on the picture, but off the selection and its dots."""
        if self.pointer is None or self._clicked or not (result := self.part.result):
            return False
        point, sides, side = self.point_at(self.pointer), self._sides(), Selection.SIDE
        column, row = point.real / sides.real * side, point.imag / sides.imag * side
        is_near = self._dots_near(self.pointer)
        is_on_picture = 0 <= column < side and 0 <= row < side
        return (
            is_on_picture and not is_near and result.values[int(row) * side + int(column)] < _EDGE
        )

    def _sides(self) -> complex:
        assert self._document.image
        return _sides_of(self._document.image)

    def _click(self, part: ObjectPart | None) -> None:
        before = self._part_so_far()
        if part and self._document.image and not (before and before.prompt == part.prompt):
            self._clicked = _Question(self._document.image, part)
            self._advance()

    def _advance(self) -> None:
        engine, frame = self.canvas.engine, self._document.image
        if self._is_closed or not (engine and frame):
            return
        if self._clicked and self.answer and self.answer.question.is_like(self._clicked):
            (seen, part), self._clicked = self._clicked, None
            assert part
            assert self.answer.logits is not None
            result, own = as_result(self.answer.logits, part, seen), self.part
            drawn = {name: getattr(part, name) for name in part.drawn}
            self._release()
            # Until its frame is there it counts as a drag, so the panels do not hold that up.
            self._awaits_frame = not self.link.editor.dragging
            self.link.drag()
            self.put(own._with(**drawn | {"result": result}), seen._metadata.time)
            if engine.name == "cpu":  # the frame takes a while
                self.canvas.update()
            if self.canvas.is_idle:  # none will come
                self._release()
            if then := self._then:
                self._then = None
                self.use_for(then)
        if self._is_asking or self._is_closed:
            return
        part = self._part_so_far()
        # Just after a click the pointer is on its dot, and the outline is of what that did.
        if self.pointer is not None and not self._dots_near(self.pointer):
            with suppress(CulensError):
                part = self._after_click(self.pointer)
        question = self._clicked or _Question(frame, part)
        is_wanted = self._clicked or self.pointer is not None or not self.answer
        if is_wanted and not (self.answer and self.answer.question.is_like(question)):
            self._is_asking = True
            self._document.tasks.run(
                "select",
                lambda: self._model.answer(question, engine),
                self._on_answer,
                self._on_failure,
                lambda: self._is_closed,
            )

    def _on_answer(self, answer: Answer) -> None:
        is_first, self._is_asking, self.answer = not self.answer, False, answer
        if not self._is_closed:
            self.hint = " · ".join(filter(None, (_NAMES.get(answer.extent), _HINT)))
            if self._make_card:
                self.canvas.repaint()
                self._make_card()
            if self._make_card:  # the stack is full
                self.canvas.end_tool()
            was_clicked = self._clicked
            self._advance()
            if self._clicked or not was_clicked:  # or else the frame brings the outline along
                self.canvas.update()
            if is_first:  # reading the file for these would hold up the first click
                self._document.tasks.start("facts", lambda: [*digests_of(answer.question.frame)])

    def _on_frame(self, _: object) -> None:
        if self._awaits_frame:
            QTimer.singleShot(0, self.canvas, self._release)

    def _release(self) -> None:
        if self._awaits_frame:
            self._awaits_frame = False
            self.link.release()

    def _on_failure(self, message: str) -> None:
        if not self._is_closed:
            self._document.complain(f"Could not select: {message}", "editing")
            self.canvas.end_tool()


class ObjectButtons(Control):
    def __init__(self, tool: ObjectTool) -> None:
        super().__init__()
        self.link = tool.link
        self.buttons = [
            on_click(QPushButton(text), lambda _=False, name=name: tool.use_for(name), tip)
            for text, name, tip in (
                ("Remove", "fill", "Fill it in from the rest of the picture (Del)"),
                ("Cut Out", "cutout", "Make all the rest transparent (C)"),
            )
        ]
        for button in self.buttons:
            button.setFocusPolicy(TAB_FOCUS)  # the keys stay the tool's
        row(*self.buttons, parent=self, spacing=3)

    def show_step(self, step: Step) -> None:
        self.setEnabled(bool(own_mask(self.link).parts))


def _next_extent(extent: str) -> str:
    return EXTENTS[EXTENTS.index(extent or "auto") % len(_NAMES) + 1]


def _sides_of(frame: Image) -> complex:
    size = traits_of(frame).size
    return complex(*size) / max(size)


def _outline_of(logits: Array, sides: complex) -> QPainterPath:
    inside = cv2.resize(logits, (_TRACED_SIDE, _TRACED_SIDE)) > 0
    contours, _ = cv2.findContours(inside.view(UINT8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    path, scale = QPainterPath(), (sides.real / _TRACED_SIDE, sides.imag / _TRACED_SIDE)
    for contour in contours:
        corners = (cv2.approxPolyDP(contour, 0.8, True).reshape(-1, 2) + 0.5) * scale
        path.addPolygon(QPolygonF([QPointF(x, y) for x, y in corners.tolist()]))
        path.closeSubpath()
    return path
