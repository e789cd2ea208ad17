"""What is painted over the picture: labels, legend, the split's line, pixel values and the tool."""

import math

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen

from culens.edit.sharing import name_of
from culens.edit.step import Step
from culens.files.metadata.record import FileMetadata
from culens.filters.algorithms.colour_maps import table_of
from culens.model.display import displayed
from culens.model.image import encoding_of, range_of
from culens.model.placement import Box, Region
from culens.model.samples import UINT8, Array, from_unit, to_unit
from culens.render.probes import Reading, Values
from culens.ui.canvas.tool import Tool
from culens.ui.canvas.view import MAP_STYLES, Channel, Comparison, MaskView
from culens.ui.canvas.viewport import Viewport
from culens.ui.text import channel_values, printable, value_text

# In logical pixels: the least side of a pixel that has room for four lines.
_NUMBERS_SIDE = 56
_MARGIN = 10
_LABELLED_SIDE = 240
_TOP_LEFT = Qt.AlignmentFlag.AlignTop | Qt.AlignmentFlag.AlignLeft
_TOP_CENTRE = Qt.AlignmentFlag.AlignTop | Qt.AlignmentFlag.AlignHCenter
_TOP_RIGHT = Qt.AlignmentFlag.AlignTop | Qt.AlignmentFlag.AlignRight
_BOTTOM_LEFT = Qt.AlignmentFlag.AlignBottom | Qt.AlignmentFlag.AlignLeft
_BOTTOM_RIGHT = Qt.AlignmentFlag.AlignBottom | Qt.AlignmentFlag.AlignRight
_WIDTH, _HEIGHT, _PADDING = 220, 10, 8
_ABOVE_LABELS = 44


class Overlay:
    def __init__(self, canvas: Viewport) -> None:
        self.reading: Reading | None = None
        self._canvas = canvas

    def follow_view(self) -> None:
        canvas, view = self._canvas, self._canvas.view
        has_room = view.zoom >= _NUMBERS_SIDE * canvas.devicePixelRatioF()
        if canvas.report and canvas.look.pixel_values and has_room:
            x, y = map(math.floor, view.to_image((0, 0)))
            columns, rows = (math.ceil(side / view.zoom) + 1 for side in view.pane)
            canvas.pipeline.watch(self._on_read, Values(Region(x, y, columns, rows)))
        else:
            self.reading = None
            canvas.pipeline.watch(self._on_read, None)

    def labels(self, tool: Tool | None) -> dict[Qt.AlignmentFlag, str]:
        canvas, look, labels = self._canvas, self._canvas.look, {}
        reference = canvas.pane and canvas.pane.reference
        compared = printable(reference.name) if reference else "Original"
        shown = MAP_STYLES[look.map].label if look.map else ""
        if look.shows_errors and look.gain != 1:
            shown += f" ×{look.gain:g}"
        if look.original:
            labels[_TOP_LEFT] = compared
        elif look.comparison is not Comparison.NONE:
            labels[_TOP_LEFT], labels[_TOP_RIGHT] = compared, shown or "Result"
        elif look.shows_errors:
            labels[_TOP_LEFT] = f"{shown} against {compared if reference else 'the original'}"
        survey = canvas.survey if look.marks else None
        modes = [
            f"{look.channel.name.title()} channel" if look.channel is not Channel.ALL else "",
            f"{survey.nans:,} NaN in magenta" if survey and survey.nans else "",
            f"{survey.infinities:,} infinite in cyan" if survey and survey.infinities else "",
            "Clipping" if look.clipping else "",
        ]
        if look.mask is not MaskView.NONE and canvas.pane and not look.original:
            masked = look.masked_step(stack := canvas.pane.stack)
            modes.append("No step has a mask" if masked is None else _mask_label(stack[masked]))
        for step in look.view:
            modes.append(step.name or f"Viewed at {step.filter.values()['stops']:+g} EV")
        if stretched := canvas.display_range:
            black, white = canvas.units()
            low, high = (value_text(black + end * (white - black), 4) for end in stretched)
            modes.append(f"Display range {low} to {high}")
        labels[_BOTTOM_LEFT] = " · ".join(filter(None, modes))
        labels[_BOTTOM_RIGHT] = canvas.report.label if canvas.report else ""
        metadata = canvas.image and canvas.image._metadata
        if isinstance(metadata, FileMetadata) and metadata.raw == "preview":
            labels[_BOTTOM_RIGHT] = "The camera's preview"
        labels[_TOP_CENTRE] = tool.hint if tool else ""
        return {corner: text for corner, text in labels.items() if text}

    def paint(self, tool: Tool | None) -> None:
        canvas, labels = self._canvas, self.labels(tool)
        if not (labels or self.reading or canvas.view.frame or canvas.look.map):
            return
        with QPainter(canvas) as painter:
            if canvas.view.frame:
                self._paint_frame(painter, canvas.view.frame)
            if self.reading and (canvas.look.original or not canvas.look.shows_errors):
                self._paint_numbers(painter, self.reading)
            if canvas.look.shows(Comparison.SPLIT):
                self._paint_split(painter)
            if canvas.look.map and not canvas.look.original:
                _paint_legend(painter, canvas)
            if tool:
                tool.paint(painter)
            for corner, text in labels.items():
                self._paint_label(painter, corner, text)

    def _on_read(self, reading: Reading | None) -> None:
        self.reading = reading
        self._canvas.update()

    def _paint_label(self, painter: QPainter, corner: Qt.AlignmentFlag, text: str) -> None:
        canvas, room = self._canvas, QRectF(self._canvas.rect())
        if corner in (_TOP_LEFT, _TOP_RIGHT):
            # These name the picture, so they sit on it where it has room for them.
            picture = room & QRectF(canvas.to_widget((0, 0), 0), canvas.to_widget(canvas.view.size))
            if picture.width() >= _LABELLED_SIDE and picture.height() >= _LABELLED_SIDE / 2:
                room = picture
        room.adjust(_MARGIN + 8, _MARGIN + 4, -_MARGIN - 8, -_MARGIN - 4)
        box = painter.boundingRect(room, corner, text)
        painter.fillRect(box.adjusted(-8, -4, 8, 4), QColor(0, 0, 0, 170))
        painter.setPen(QColor(235, 235, 235))
        painter.drawText(box, corner, text)

    def _paint_frame(self, painter: QPainter, frame: Box) -> None:
        """An EXR's display window."""
        canvas = self._canvas
        outline = QRectF(canvas.to_widget(frame[:2]), canvas.to_widget(frame[2:]))
        painter.setPen(QPen(QColor(255, 255, 255, 150), 1, Qt.PenStyle.DashLine))
        painter.drawRect(outline.adjusted(0, 0, -1, -1))

    def _paint_split(self, painter: QPainter) -> None:
        x, height = round(self._canvas.look.split * self._canvas.width()), self._canvas.height()
        painter.fillRect(QRectF(x - 1, 0, 2, height), QColor(255, 255, 255, 220))
        painter.fillRect(QRectF(x - 7, height / 2 - 18, 14, 36), QColor(245, 245, 245))
        painter.setPen(QPen(QColor(70, 70, 70), 1))
        for across in (x - 2.5, x + 2.5):
            painter.drawLine(QLineF(across, height / 2 - 9, across, height / 2 + 9))

    def _paint_numbers(self, painter: QPainter, reading: Reading) -> None:
        canvas, look = self._canvas, self._canvas.look
        width, height = canvas.width(), canvas.height()
        sides = {Comparison.SPLIT: look.split, Comparison.SIDE_BY_SIDE: 0.5}
        divide = width if look.original else sides.get(look.comparison, 0) * width
        painter.save()
        font = painter.font()
        font.setPixelSize(min(round(canvas.zoom / canvas.devicePixelRatioF() / 5.5), 16))
        painter.setFont(font)
        for values, pane, left, right in (
            (reading.source, 0, 0, divide),
            (reading.result, -1, divide, width),
        ):
            if left < right:
                painter.setClipRect(QRectF(left, 0, right - left, height))
                self._paint_values(painter, reading.region, values, pane)
        painter.restore()

    def _paint_values(self, painter: QPainter, region: Region, values: Array, pane: int) -> None:
        canvas = self._canvas
        if not (canvas.image and canvas.pane):
            return
        colour = values[..., : 1 if values.shape[2] < 3 else 3]
        unit = to_unit(colour, range_of(canvas.image))
        shown = displayed(unit, encoding_of(canvas.image), canvas.pane.display_range)
        is_light = canvas.image._metadata.encoding.luma(np.nan_to_num(shown))[..., 0] > 0.5
        corner = canvas.to_widget((region.x, region.y), pane)
        side = canvas.to_widget((region.x + 1, region.y + 1), pane) - corner
        for row, column in np.ndindex(values.shape[:2]):
            start = corner + QPointF(column * side.x(), row * side.y())
            text = "\n".join(channel_values(values[row, column], 4).values())
            painter.setPen(QColor("black" if is_light[row, column] else "white"))
            painter.drawText(QRectF(start, start + side), Qt.AlignmentFlag.AlignCenter, text)


def _paint_legend(painter: QPainter, canvas: Viewport) -> None:
    room, colours, ends = QRectF(canvas.rect()), canvas.look.colours, canvas.legend_ends()
    line = painter.fontMetrics().height()
    bar = QRectF(0, 0, min(_WIDTH, room.width() - 4 * _PADDING), _HEIGHT)
    bar.moveTo(room.center().x() - bar.width() / 2, room.bottom() - _ABOVE_LABELS - line - _HEIGHT)
    numbers = QRectF(bar.left(), bar.bottom() + 2, bar.width(), line)
    painter.fillRect(
        (bar | numbers).adjusted(-_PADDING, -_PADDING, _PADDING, 3), QColor(12, 12, 12)
    )
    levels = np.ascontiguousarray(from_unit(table_of(colours), UINT8))
    painter.drawImage(bar, QImage(levels.data, len(levels), 1, QImage.Format.Format_RGB888))
    painter.setPen(QColor(235, 235, 235))
    sides = Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignHCenter, Qt.AlignmentFlag.AlignRight
    for side, value in zip(sides, (ends[0], sum(ends) / 2, ends[1]), strict=True):
        painter.drawText(numbers, side, value_text(value, 5))


def _mask_label(step: Step) -> str:
    name = printable(name_of(step)) or f"Mask of {step.filter.label}"
    return f"Outside {name}" if step.invert_mask else name
