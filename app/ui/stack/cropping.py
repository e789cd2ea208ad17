"""Cropping and straightening, which are one tool, and its part of the Crop card."""

import cmath
import itertools
import math
from typing import Any

from PySide6.QtCore import QLineF, QPointF, Qt
from PySide6.QtGui import QColor, QPainter, QPen
from PySide6.QtWidgets import QComboBox, QPushButton

from culens.edit import framing
from culens.edit.framing import MOST_ANGLE, Turned
from culens.edit.step import Stack, Step
from culens.engine.native import traits_of
from culens.engine.plan import result_traits
from culens.filters.framework.parameters import Parameter
from culens.filters.geometry.crop import Crop
from culens.filters.geometry.rotate import Rotate
from culens.model.errors import CulensError
from culens.model.placement import Region
from culens.ui import theme
from culens.ui.canvas.crop import CropTool
from culens.ui.canvas.widget import Canvas
from culens.ui.stack.controls import NumberControl
from culens.ui.stack.link import StepLink
from culens.ui.stack.tools import ToolControl
from culens.ui.widgets import column, on_click

_RATIOS = ((1, 1), (3, 2), (2, 3), (4, 3), (3, 4), (5, 4), (4, 5), (16, 9), (9, 16))
_ANGLE = Parameter(
    "float",
    0.0,
    "Turns the picture clockwise under the frame.",
    "angle",
    -MOST_ANGLE,
    MOST_ANGLE,
    unit="°",
    slider=(-15, 15),
)
_SHORTEST_LINE = 8
_FRAMING = "Drag the frame or its edges · Ctrl+drag along the horizon · Esc ends"
_LEVELLING = "Drag along the horizon, or along something upright · Esc ends"


class AngleLink(StepLink):
    """To the angle of a card's Crop."""

    def __init__(self, crop: StepLink) -> None:
        super().__init__(crop.document, crop.canvas)
        self._crop = crop

    def turned(self, stack: Stack, index: int) -> Turned | None:
        """None where a step above cannot run."""
        try:
            assert self.document.image
            above = stack[: framing.first_of_crop(stack, index)]
            traits = result_traits(above, traits_of(self.document.image))
        except CulensError:
            return None
        return Turned(traits, framing.degrees_of(stack, index))

    def read(self, step: Step, name: str) -> float:
        stack, index = self.editor.stack, self._crop.index
        is_there = index is not None and index < len(stack)
        return framing.angle_in(framing.degrees_of(stack, index or 0)) if is_there else 0.0

    def set(self, **values: Any) -> None:
        """From the stack as it was before the drag, so that the frame does not creep."""
        if (index := self._crop.index) is None or not self._crop.traits:
            return
        stack = self.editor.holder.edit.steps
        index += len(stack) - len(self.editor.stack)
        if turned := self.turned(stack, index):
            made = framing.straightened(stack, index, turned.traits, values["angle"])
            self.editor.set_stack(made, "Straighten")

    def drag(self, **values: Any) -> None:
        self._crop.drag()
        self.set(**values)


class FrameTool(CropTool):
    """Its frame stays on the picture, which a line levels under it."""

    def __init__(self, link: StepLink) -> None:
        assert link.index is not None
        assert link.step
        region = Region(*(link.read(link.step, side) for side in Region._fields))
        super().__init__(link.canvas, link.index, region)
        self.link, self._angle = link, AngleLink(link)
        self._stack = stack = link.editor.stack
        self._place = _not_turning(stack).index(self.index)
        self._line: QLineF | None = None
        self.set_levelling(False)

    @property
    def time(self) -> float:
        return self.link.time

    def set_levelling(self, is_on: bool) -> None:
        """Whether the next drag is a line."""
        self._is_levelling, self.hint = is_on, _LEVELLING if is_on else _FRAMING
        self.canvas.update()

    def follow(self, stack: Stack) -> bool:
        """Its step moves when the Rotate above comes or goes."""
        self._stack = stack
        self.index = next(itertools.islice(_not_turning(stack), self._place, None), len(stack))
        return super().follow(stack)

    def turned(self) -> Turned | None:
        return self._angle.turned(self._stack, self.index)

    def cursor(self, position: QPointF) -> Qt.CursorShape:
        return Qt.CursorShape.CrossCursor if self._is_levelling else super().cursor(position)

    def press(self, position: QPointF) -> None:
        is_line = self._is_levelling or self.modifiers & Qt.KeyboardModifier.ControlModifier
        self._line = QLineF(position, position) if is_line else None
        self._grip = None
        if not is_line:
            super().press(position)

    def interrupt(self) -> None:
        self._line = None
        self.canvas.update()

    def drag(self, position: QPointF, finished: bool) -> None:
        if (line := self._line) is None:
            super().drag(position, finished)
            return
        line.setP2(position)
        self._line = None if finished else line
        self.canvas.update()
        if finished and line.length() >= _SHORTEST_LINE and self.link.step:
            start, end = (complex(*self.image_point(each)) for each in (line.p1(), line.p2()))
            slant = math.degrees(cmath.phase(end - start))
            angle = framing.angle_in(self._angle.read(self.link.step, "angle") - slant)
            self.set_levelling(False)
            self._angle.set(angle=round(angle, 2))

    def paint(self, painter: QPainter) -> None:
        if not (self._is_levelling or self._line):
            super().paint(painter)
        elif self._line:
            for pen in QPen(QColor(0, 0, 0, 120), 4), QPen(QColor("white"), 2):
                painter.setPen(pen)
                painter.drawLine(self._line)


def _not_turning(stack: Stack) -> list[int]:
    return [at for at, step in enumerate(stack) if not isinstance(step.filter, Rotate)]


class AspectBox(QComboBox):
    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self._canvas = canvas
        self.setAccessibleName("Aspect ratio")
        self.addItems(["Free", "As shot"])
        for width, height in _RATIOS:
            self.addItem(f"{width}:{height}", width / height)
        if canvas.crop_aspect:
            self.setCurrentIndex(max(self.findData(canvas.crop_aspect), 1))
        self.currentIndexChanged.connect(self._choose)

    def _choose(self, index: int) -> None:
        aspect, image, tool = self.currentData(), self._canvas.image, self._canvas.tool
        if index == 1 and image:
            size = image.pixels.shape[1::-1]
            if isinstance(tool, CropTool) and (turned := tool.turned()):
                upright = turned.degrees - framing.angle_in(turned.degrees)
                size = Turned(turned.traits, upright).size
            aspect = size[0] / size[1]
        self._canvas.crop_aspect = aspect
        if isinstance(tool, CropTool):
            tool.take_aspect()


class CropControl(ToolControl):
    text, icon = "Crop", "crop"
    begins = True

    def __init__(self, link: StepLink) -> None:
        super().__init__(link)
        self.aspect = AspectBox(self.canvas)
        self.aspect.activated.connect(self._ensure_started)
        self.level = on_click(QPushButton(theme.icon("straighten"), "Straighten"), self._level)
        self.level.setToolTip("Draw a line along the horizon (L)")
        self.angle = NumberControl(_ANGLE, AngleLink(link), in_one_line=True)
        sides = {each.name: NumberControl(each, link, True) for each in Crop.parameters}
        self.inner.update(sides)
        self.row.addWidget(self.aspect)
        self.row.addWidget(self.level)
        self.row.setSpacing(3)
        self.aspect.setMinimumWidth(1)
        for control in self.angle, *sides.values():
            control.align_with(["Height"])
        self.column.addLayout(column(self.angle, *self.inner.values(), spacing=2))
        self.canvas.crop_changed.connect(self._on_changed)

    def start(self, index: int) -> None:
        self.canvas.start_tool(FrameTool(self.link))

    def show_step(self, step: Step) -> None:
        self.angle.show_step(step)

    def _level(self) -> None:
        if not self.button.isChecked():
            self.button.click()
        if isinstance(self.canvas.tool, FrameTool):
            self.canvas.tool.set_levelling(True)
            self.canvas.setFocus()

    def _ensure_started(self) -> None:
        if not self.button.isChecked():
            self.button.click()
            if isinstance(self.canvas.tool, CropTool):
                self.canvas.tool.take_aspect()

    def _on_changed(self, index: int, rectangle: tuple[int, ...], dragging: bool) -> None:
        if index == self.link.index:
            self.link.drag(**dict(zip(Region._fields, rectangle, strict=True)))
            if not dragging:
                self.link.release()
