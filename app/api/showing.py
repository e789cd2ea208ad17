"""`culens.show`, and pictures inside a notebook."""

import os
import sys
import threading
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from culens.api.applying import EngineChoice
from culens.edit.edit import AnyStep, Edit, as_edit
from culens.engine.choice import ENGINES, open_engine
from culens.files.folders import sequence_named
from culens.files.video_kinds import is_video
from culens.model.errors import UsageError
from culens.model.image import Image, Layout
from culens.render.arrays import Order, check_choice
from culens.render.live import LiveSource, Showing
from culens.render.renderer import render_image
from culens.render.sources import FileSource, SequenceSource, Source, Still, VideoSource

_LONGEST_SIDE = 1600


def show(
    image: Any,
    *steps: AnyStep | Sequence[AnyStep],
    engine: EngineChoice = "auto",
    layout: Layout = "hwc",
    order: Order = "rgb",
    title: str = "Array",
    block: bool | None = None,
) -> Showing:
    """Opens the window on a path, an Image, a PIL image, or a host or device array.

    A video, an animation and a name such as ``shot.%04d.exr`` play.

    It returns when the window closes, except in IPython or with ``block=False``. The handle has
    the `steps` and the `result()`, and its ``update(array)`` shows new pixels through them.
    """
    edit = as_edit(steps)
    check_choice("engine", engine, ENGINES)
    if threading.current_thread() is not threading.main_thread():
        raise UsageError("call show on the main thread; its handle's update works on any")
    if engine == "cuda":
        open_engine(engine)
    source = LiveSource(layout, order, edit.source)
    path = Path(image) if isinstance(image, str | os.PathLike) else None
    film = _film_named(path, engine) if path else None
    source.push(film.frame(0) if isinstance(film, SequenceSource) else image)
    if path and not film and source.frame(0)._metadata.frame_seconds:
        film = FileSource(path)
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel") and not _has_display():
        return Inline(source, edit, engine)

    from culens.ui.application import run_between_cells
    from culens.ui.handle import Handle

    name = path.name if path and title == "Array" else str(title)
    handle = Handle(source, edit, engine, name, film)
    if shell and not shell.active_eventloop:
        run_between_cells(shell)
    if block or (block is None and not shell):
        handle.wait()
    return handle


def _film_named(path: Path, engine: str) -> Source | None:
    if paths := sequence_named(path):
        return SequenceSource(paths)
    return VideoSource(path, engine) if is_video(path) else None


def _has_display() -> bool:
    names = "DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"
    return sys.platform != "linux" or any(map(os.environ.get, names))


def png_of(image: Image) -> bytes:
    """As the window shows it, and no larger than a notebook has use for."""
    from culens.render.thumbnails import thumbnail  # so that `import culens` stays light

    pixels = thumbnail(image, (), _LONGEST_SIDE)
    return cv2.imencode(".png", pixels[..., [2, 1, 0, 3][: pixels.shape[2]]])[1].tobytes()


# Notebooks show an Image by this method, which needs more than the model knows.
Image._repr_png_ = png_of  # type: ignore[attr-defined]


class Inline(Showing):
    """Stands in for the window where a kernel has no display. The cell's output follows it."""

    def __init__(self, source: LiveSource, edit: Edit, engine: str) -> None:
        super().__init__(source, engine)
        self._shown = edit
        self._display = import_module("IPython.display")
        self._output = self._display.display(self._picture(), display_id=True)

    def update(self, array: Any) -> None:
        if self._is_open:
            self._source.push(array)
            self._output.update(self._picture())

    def wait(self) -> None:
        """No one could close it."""

    def close(self) -> None:
        self._is_open = False

    def _edit(self) -> Edit:
        return self._shown

    def _set_edit(self, edit: Edit) -> None:
        self._shown = edit
        if self._is_open:
            self._output.update(self._picture())

    def _picture(self) -> Any:
        image = self._source.frame(self._source.take())
        result = render_image(open_engine(self._engine), Still(image), self._shown.steps)
        shown = replace(result, pixels=np.asarray(result.pixels))
        return self._display.Image(png_of(shown), format="png")
