"""A live camera as the open picture, and recording it through the stack."""

import queue
import threading
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from itertools import count
from pathlib import Path

import cv2

from culens.edit.step import Stack
from culens.engine.choice import open_engine
from culens.files.options import ExportOptions
from culens.files.reading import needing_extras
from culens.model.errors import CulensError, FileError
from culens.model.image import Image
from culens.render.live import LiveSource
from culens.render.renderer import render_image
from culens.render.sources import Still
from culens.session.browser import Browser
from culens.session.document import Document
from culens.session.events import Event

_WAITING_FRAMES = 8  # a slower encoder drops frames, and the others keep their times
_USUAL_RATE = 30
_BEYOND_ANY_SIDE = 10_000  # the driver takes the nearest size that it has
_TOPIC = "camera"

Shot = tuple[Image, Stack, float]


class Camera:
    def __init__(self, document: Document, browser: Browser, engine: str) -> None:
        self.changed: Event[[]] = Event()
        self._document, self._browser, self._engine = document, browser, engine
        self._source: LiveSource | None = None
        self._shots: queue.SimpleQueue[Shot | None] | None = None
        self._thread: threading.Thread | None = None
        document.image_changed.connect(self._follow_document)

    @property
    def is_on(self) -> bool:
        return self._source is not None and self._document.source is self._source

    @property
    def is_recording(self) -> bool:
        return self._shots is not None

    def open(self, number: int) -> None:
        self._source = LiveSource("hwc", "bgr")
        show = partial(self._show, self._source, number)
        self._source.arrived = partial(self._document.tasks.post, show)
        capture = partial(self._capture, self._source, number)
        self._thread = threading.Thread(target=capture, daemon=True)
        self._thread.start()

    def record(self, path: Path) -> None:
        """Until `stop_recording`. The file plays at any moment."""
        document, shots = self._document, queue.SimpleQueue[Shot | None]()
        self._shots = shots
        self.changed.emit()

        def ended(tell: Callable[[str, str], None], message: str) -> None:
            if self._shots is shots:
                self.stop_recording()
            tell(message, "export")

        document.tasks.run(
            "record",
            partial(self._write, path, shots),
            lambda notes: ended(document.say, " ".join([f"Recorded {path}.", *notes])),
            partial(ended, document.complain),
        )

    def stop_recording(self) -> None:
        if shots := self._shots:
            self._shots = None
            shots.put(None)
            self.changed.emit()

    def close(self) -> None:
        self._source = None
        self.stop_recording()
        self.changed.emit()
        if self._thread:
            self._thread.join(1)  # a process that exits inside OpenCV's read can crash

    def _capture(self, source: LiveSource, number: int) -> None:
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        capture = cv2.VideoCapture(number)
        # Unasked, OpenCV takes 640×480. Uncompressed, a large picture comes a few times a second.
        capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, _BEYOND_ANY_SIDE)
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, _BEYOND_ANY_SIDE)
        while source is self._source and (found := capture.read())[0]:
            source.push(found[1])
            if (shots := self._shots) and shots.qsize() < _WAITING_FRAMES:
                newest = source.frame(len(source) - 1)
                shots.put((newest, self._document.editor.stack, time.monotonic()))
        capture.release()
        self._document.tasks.post(partial(self._on_ended, source, number))

    def _show(self, source: LiveSource, number: int) -> None:
        if source is self._source:
            if not self.is_on:
                self._browser.show(source, f"Camera {number}")
                self.changed.emit()
            self._document.seek(source, source.take())

    def _on_ended(self, source: LiveSource, number: int) -> None:
        if source is self._source:
            self.close()
            self._document.complain(
                f"Camera {number} has stopped, and may have been unplugged. Its last picture stays."
                if len(source)
                else f"Camera {number} was not found, or another program is using it.",
                _TOPIC,
            )

    def _follow_document(self) -> None:
        if self._source and self._document.source is not self._source:
            self.close()

    def _write(self, path: Path, shots: "queue.SimpleQueue[Shot | None]") -> list[str]:
        with needing_extras():
            from culens.files.video.writing import FrameRate, TimedFrame, write_clip
        engine, notes = open_engine(self._engine), list[str]()

        def shown() -> Iterator[TimedFrame]:
            start = size = None
            for frame, stack, moment in iter(shots.get, None):
                try:
                    result = render_image(engine, Still(frame), stack)
                    start, size = start or moment, size or result.pixels.shape[:2]
                    if result.pixels.shape[:2] != size:
                        raise FileError("the picture's size changed")
                except CulensError as error:  # what has been recorded is kept
                    notes.append(f"It ended early: {error}.")
                    return
                yield TimedFrame(result, moment - start, moment - start + 1 / _USUAL_RATE)

        pace = FrameRate.of(_USUAL_RATE, is_constant=False)
        has_card = engine.name == "cuda"
        losses = write_clip(path, shown(), pace, ExportOptions(), has_card=has_card, is_live=True)
        return [*losses, *notes]


def name_for_now(folder: Path, suffix: str) -> Path:
    stem = f"{datetime.now():camera-%Y-%m-%d-%H%M%S}"
    names = (folder / f"{stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in count(1))
    return next(name for name in names if not name.exists())
