"""Saving an error map, and a figure of the same crop of every picture."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QFont, QImage, QPainter
from PySide6.QtWidgets import QWidget

from culens.engine.base import Engine
from culens.engine.choice import open_engine
from culens.files.conversion import convert, plan_8_bit_srgb
from culens.files.options import ExportOptions
from culens.files.stamps import is_same_file
from culens.filters.framework.channels import as_rgb, with_channel_axis
from culens.model.errors import UsageError
from culens.model.image import Image
from culens.model.placement import Region
from culens.model.samples import FLOAT32, UINT8, Array, ValueRange
from culens.render.renderer import Pane, Renderer, render_image
from culens.render.scoring import ask, errors_of, map_image
from culens.session.candidates import Candidate
from culens.session.session import Session
from culens.ui.canvas.widget import Canvas
from culens.ui.file_dialogs import Mode, choose, folder_near
from culens.ui.text import printable

_TOPIC = "export"
_LEAST_SIDE, _MOST_SIDE = 256, 1024  # of a crop in the figure
_GAP, _LINE, _MOST_IN_A_ROW = 8, 22, 5
_Cell = tuple[Array, str, str]  # 8-bit RGB or RGBA, and two lines of text


def choose_target(
    parent: QWidget,
    session: Session,
    what: str,
    save: Callable[[Path], object],
    inputs: Sequence[Path] = (),
) -> None:
    document = session.document

    def chosen(target: Path) -> None:
        compared = [*inputs, document.path, session.references.path]
        if target.exists() and any(each and is_same_file(target, each) for each in compared):
            text = f"{target.name} is being compared, so it is not replaced."
            document.complain(text, _TOPIC)
        else:
            save(target)

    start = folder_near(document.path) / f"{what}.png"
    kinds = "Pictures (*.png *.tif *.exr *.jpg)"
    choose(parent, f"Save the {what.title()}", start, Mode.AnyFile, chosen, kinds, "png")


def save_map(session: Session, canvas: Canvas, target: Path) -> None:
    pane, painting, time = canvas.pane, canvas.painting(), session.document.time
    if not (pane and painting and painting.error):
        return
    question = partial(errors_of, painting.error, channel=painting.channel)

    def make(engine: Engine) -> Image:
        with closing(Renderer(engine)) as renderer:
            return map_image(ask(renderer, pane, time, question), target, painting)

    _write(session, target, make)


def save_figure(
    session: Session,
    canvas: Canvas,
    labelled: Sequence[tuple[Candidate, str, str]],
    region: Region,
    target: Path,
) -> None:
    """The reference comes first. All have the display range of the open picture."""
    shown, time = canvas.pane, session.document.time

    def make(engine: Engine) -> Image:
        assert shown
        cells: list[_Cell] = []
        if shown.reference:
            pixels = _crop(engine, shown.compared(), time, region, shown.compared_range)
            cells.append((pixels, shown.reference.name, "Reference"))
        for candidate, name, score in labelled:
            pane, own_time, _frame, _ = candidate.opened()
            cells.append((_crop(engine, pane, own_time, region, shown.display_range), name, score))
        return Image(_figure(cells))

    _write(session, target, make)


def _write(session: Session, target: Path, make: Callable[[Engine], Image]) -> None:
    from culens.exporting.stills import export_image

    def work() -> None:
        engine = open_engine(session.engine)
        try:
            export_image(engine, make(engine), (), target, ExportOptions(overwrite=True))
        finally:
            engine.free_memory()

    say, complain = (
        partial(it, topic=_TOPIC) for it in (session.document.say, session.document.complain)
    )
    session.document.tasks.run("export", work, lambda _: say(f"Saved {target.name}."), complain)


def _crop(engine: Engine, pane: Pane, time: int, region: Region, shown: ValueRange) -> Array:
    """A small one is enlarged by a whole factor, so that its pixels stay squares."""
    result = render_image(engine, pane.source, pane.stack, FLOAT32, time)
    height, width = result.pixels.shape[:2]
    if region.within((width, height)) != region:
        raise UsageError("the pictures differ in size, so they have no crop in common")
    part = replace(result, pixels=result.pixels[region.slices])
    pixels = as_rgb(with_channel_axis(convert(part, plan_8_bit_srgb(part, shown))[0]))
    if (side := max(region.width, region.height)) > _MOST_SIDE:
        size = [max(round(each * _MOST_SIDE / side), 1) for each in region[2:]]
        return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    factor = math.ceil(_LEAST_SIDE / side)
    return pixels.repeat(factor, 0).repeat(factor, 1)


def _figure(cells: Sequence[_Cell]) -> Array:
    height, width = cells[0][0].shape[:2]
    columns = math.ceil(len(cells) / math.ceil(len(cells) / _MOST_IN_A_ROW))
    across, down = max(width, _LEAST_SIDE) + _GAP, height + 2 * _LINE + _GAP
    rows = math.ceil(len(cells) / columns)
    sheet = np.full((rows * down + _GAP, columns * across + _GAP, 4), 255, UINT8)
    with QPainter(_held := _as_qt(sheet)) as painter:
        (font := QFont(painter.font())).setPixelSize(_LINE * 2 // 3)
        painter.setFont(font)
        painter.setPen("black")
        for index, (pixels, *lines) in enumerate(cells):
            left, top = _GAP + index % columns * across, _GAP + index // columns * down
            painter.drawImage(left, top, _as_qt(pixels := np.ascontiguousarray(pixels)))
            for number, line in enumerate(map(printable, lines)):
                box = QRect(left, top + height + number * _LINE, across - _GAP, _LINE)
                text = painter.fontMetrics().elidedText(
                    line, Qt.TextElideMode.ElideMiddle, box.width()
                )
                painter.drawText(box, Qt.AlignmentFlag.AlignVCenter, text)
    return sheet[..., :3]


def _as_qt(pixels: Array) -> QImage:
    """It shares their memory."""
    kind = QImage.Format.Format_RGBA8888 if pixels.shape[2] == 4 else QImage.Format.Format_RGB888
    return QImage(pixels.data, pixels.shape[1], pixels.shape[0], pixels.strides[0], kind)
