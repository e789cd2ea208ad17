"""The bases of the tools that work in mask coordinates. A point is a complex number here."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Generic, TypeVar

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen, QTransform

from culens.edit.masks import Mask, ObjectPart, Part, Point
from culens.edit.moving import mask_at, with_changes
from culens.edit.step import Stack
from culens.engine.native import traits_of
from culens.engine.plan import result_coordinates
from culens.model.errors import CulensError, UsageError
from culens.model.placement import Placement
from culens.render.step_inputs import analyser_on_screen, stack_on_screen
from culens.ui.canvas.tool import Tool
from culens.ui.canvas.widget import Canvas
from culens.ui.stack.link import StepLink

GRIP = 9
LEAST_DRAG = 4  # a shorter one is a click
_DECIMALS = 6
_LONGEST_PIECE, _MOST_PIECES = 20, 64
_MARKED = QColor(255, 214, 90)  # the theme's blue would be lost on a sky
_LONGEST_DASHED = 50_000
_SAMPLES = (-0.125, -0.375), (0.375, -0.125), (0.125, 0.375), (-0.375, 0.125)
Kind = TypeVar("Kind", bound=Part)


def stored(point: complex) -> Point:
    return round(point.real, _DECIMALS), round(point.imag, _DECIMALS)


class LocalTool(Tool):
    """It belongs to a card, and changes its step through the card's link."""

    canvas: Canvas

    def __init__(self, link: StepLink) -> None:
        assert link.index is not None
        super().__init__(link.canvas, link.index)
        self.link = link
        self.changed: Callable[[], object] = lambda: None  # what its card shows of it
        self._stack: Stack = ()
        self._coordinates: Placement | None = None

    @property
    def has_lost_its_card(self) -> bool:
        return self.link.index != self.index

    def shown(self, stack: Stack) -> Stack:
        self._stack, self._coordinates = stack, None
        return super().shown(stack)

    def coordinates(self) -> Placement:
        """From the shown result's pixels to mask coordinates."""
        assert self.canvas.image
        traits = traits_of(self.canvas.image)
        try:
            return result_coordinates(stack_on_screen(self._stack, self.canvas.image), traits)
        except CulensError:  # the canvas reports it
            return result_coordinates((), traits)

    def point_at(self, position: QPointF) -> complex:
        """Side by side, either picture serves."""
        position = self.canvas.to_widget(self.image_point(position))
        pixel = self._view().inverted()[0].map(position)
        return complex(*self._placement().in_source(pixel.x(), pixel.y()))

    def position_of(self, point: complex) -> QPointF:
        return self._view().map(QPointF(*self._placement().in_result((point.real, point.imag))))

    def on_widget(self, path: QPainterPath) -> QPainterPath:
        start, across, down, warps = placement = self._placement()
        pixels = QTransform(*across, *down, *start).inverted()[0].map(path)
        if warps:
            polygons, pixels = pixels.toSubpathPolygons(), QPainterPath()
            for polygon in polygons:
                corners = np.array([complex(*each.toTuple()) for each in polygon.toList()])
                # A lens bends straight lines, so they are cut into pieces.
                pieces = np.ceil(abs(np.diff(corners)) / _LONGEST_PIECE).clip(1, _MOST_PIECES)
                ends = np.cumsum([0, *pieces])
                line = np.interp(np.arange(ends[-1] + 1), ends, corners)
                x, y = placement.in_result(placement.affine.in_source(line.real, line.imag))
                pixels.addPath(line_through(*(x + 1j * y)))
        return self._view().map(pixels)

    def _placement(self) -> Placement:
        self._coordinates = self._coordinates or self.coordinates()
        return self._coordinates

    def _view(self) -> QTransform:
        width, height = self.canvas.view.size
        corner = self.canvas.to_widget((0, 0))
        sides = self.canvas.to_widget((width, height)) - corner
        return QTransform(sides.x() / width, 0, 0, sides.y() / height, corner.x(), corner.y())

    def distance(self, first: complex, second: complex) -> float:
        """On the screen."""
        return QLineF(self.position_of(first), self.position_of(second)).length()

    def is_held(self, modifier: Qt.KeyboardModifier) -> bool:
        return bool(self.modifiers & modifier)

    def outline(
        self, painter: QPainter, path: QPainterPath, dashed: bool = False, marked: bool = False
    ) -> None:
        """Light on dark, so that it shows on any picture."""
        path = self.on_widget(path)
        shadow, line = QPen(QColor(0, 0, 0, 70), 3), QPen(_MARKED if marked else QColor("white"))
        # Dashes cost by their number, and zoomed in most of a path is off the screen.
        if dashed and path.length() < _LONGEST_DASHED:
            shadow.setDashPattern([2, 2])
            line.setDashPattern([6, 6])
        painter.strokePath(path, shadow)
        # The framebuffer has one sample a pixel, so the line is smoothed by drawing it at four.
        painter.setOpacity(0.5)
        for x, y in _SAMPLES:
            painter.strokePath(path.translated(x, y), line)
        painter.setOpacity(1)

    def paint_handles(self, painter: QPainter, points: Iterable[complex]) -> None:
        for point in points:
            square = QRectF(self.position_of(point).toPoint(), QSizeF()).adjusted(-5, -5, 5, 5)
            painter.fillRect(square, QColor(0, 0, 0, 150))
            painter.fillRect(square.adjusted(1, 1, -1, -1), QColor("white"))


class SpanTool(LocalTool):
    """Acts once, on the two ends of a finished drag."""

    ends: tuple[complex, complex] | None = None

    def finish(self, start: complex, end: complex) -> None:
        raise NotImplementedError

    def press(self, position: QPointF) -> None:
        self.ends = (self.point_at(position),) * 2

    def interrupt(self) -> None:
        self.ends = None
        self.canvas.update()

    def drag(self, position: QPointF, finished: bool) -> None:
        if self.ends:
            ends = self.ends[0], self.point_at(position)
            self.ends = None if finished else ends
            self.canvas.update()
            if finished:
                self.finish(*ends)


def line_through(*points: complex) -> QPainterPath:
    first, *others = (QPointF(point.real, point.imag) for point in points)
    path = QPainterPath(first)
    for point in others:
        path.lineTo(point)
    return path


def circle(centre: complex, radius: float) -> QPainterPath:
    """Scaled down from a large one, because Qt takes very short curves for points."""
    path = QPainterPath()
    path.addEllipse(QPointF(), 1000, 1000)
    return QTransform(radius / 1000, 0, 0, radius / 1000, centre.real, centre.imag).map(path)


def own_mask(link: StepLink) -> Mask:
    """As it lies on the frame that is shown. An empty one, for a step without its own."""
    if not ((step := link.step) and isinstance(mask := step.mask, Mask)):
        return Mask()
    if not step._is_keyed:
        return mask
    mask, frame = mask_at(mask, link.time), link.document.image
    if mask.track is not None and frame and link.editor.time is not None:
        from culens.render.tracking import followed

        with suppress(CulensError):  # the canvas reports it
            return followed(mask, frame._metadata, frame, analyser_on_screen(frame))
    return mask


def lost_spans_here(link: StepLink) -> list[tuple[float, float] | None]:
    """For each part, the span around the frame that is shown in which its subject is lost."""
    mask, frame = link.step and link.step.mask, link.document.image
    if isinstance(mask, Mask) and mask.track is not None and frame and link.editor.time is not None:
        from culens.render.tracking import lost_span_on

        with suppress(CulensError):
            return [lost_span_on(mask, part, frame) for part in mask.parts]
    return []


def set_mask(link: StepLink, mask: Mask, time: float | None = None) -> None:
    """After a change to `own_mask`. In a film a selected object follows its subject."""
    time = link.time if time is None else time
    if (step := link.step) and step._is_keyed and isinstance(stored := step.mask, Mask):
        mask = with_changes(stored, own_mask(link), mask, time)
    if link.editor.time is not None:
        before = own_mask(link).parts
        if not before and any(isinstance(part, ObjectPart) for part in mask.parts):
            mask = replace(mask, track=time)
        if mask.track is not None or mask.keys or any(part.keys for part in mask.parts):
            link.editor.timed.emit()
    link.set_mix(mask=mask if mask.parts or mask.name else None)


class PartTool(LocalTool, Generic[Kind]):
    """A new part is only a draft until it is drawn, so the picture stays as it is till then."""

    def __init__(self, link: StepLink, position: int, draft: Kind) -> None:
        super().__init__(link)
        self.position, self.draft = position, draft
        self._others = self._other_kinds()

    @property
    def is_drawn(self) -> bool:
        return len(own_mask(self.link).parts) > len(self._others)

    @property
    def is_lost(self) -> bool:
        """Its subject is, on this frame. So the part lies in a wrong place, and is drawn anew."""
        return any(lost_spans_here(self.link)[self.position : self.position + 1])

    @property
    def part(self) -> Kind:
        part = own_mask(self.link).parts[self.position] if self.is_drawn else self.draft
        return part if isinstance(part, type(self.draft)) else self.draft

    def put(self, part: Kind, time: float | None = None) -> None:
        """`time` is of the frame that it was drawn on, if another may be shown by now."""
        try:
            set_mask(self.link, own_mask(self.link).with_part(self.position, part), time)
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
        if not super().follow(stack) or not isinstance(mask := stack[self.index].mask, Mask | None):
            return False
        kinds = [type(part) for part in mask.parts] if mask else []
        whole = [*self._others[: self.position], type(self.draft), *self._others[self.position :]]
        return kinds == whole or (kinds == self._others and self.position == len(kinds))

    def _other_kinds(self) -> list[type[Part]]:
        parts = own_mask(self.link).parts
        return [type(part) for at, part in enumerate(parts) if at != self.position]
