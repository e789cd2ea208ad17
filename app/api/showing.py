"""`culens.show`."""

import os
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from culens.api.applying import EngineChoice
from culens.edit.edit import AnyStep, as_edit
from culens.engine.choice import ENGINES, open_engine
from culens.files.folders import sequence_named
from culens.files.video_kinds import is_video
from culens.model.errors import UsageError
from culens.model.image import Layout
from culens.render.arrays import Order, check_choice
from culens.render.films import SequenceSource, VideoSource
from culens.render.live import LiveSource
from culens.render.showing import Showing
from culens.render.sources import FileSource, Source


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
    source = LiveSource(layout, order, edit.source.raw)
    path = Path(image) if isinstance(image, str | os.PathLike) else None
    film = _film_named(path, engine) if path else None
    source.push(film.frame(0) if isinstance(film, SequenceSource) else image)
    if path and not film and source.frame(0)._metadata.frame_seconds:
        film = FileSource(path)
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel") and not _has_display():
        from culens.api.notebook import Inline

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
