"""`culens.read`, which also develops a camera's raw file."""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Literal

import numpy as np

from culens.edit.source import NO_SETTINGS, SourceSettings, as_settings
from culens.files.reading import read_frames, sensor_of, warn_of
from culens.files.stamps import Stamp, stamp_of
from culens.model.errors import UsageError
from culens.model.image import Image

_ahead: dict[Path, tuple[Stamp, Future[Image]]] = {}


def read(
    path: str | os.PathLike[str],
    *,
    frame: int = 0,
    raw: Literal["linear"] | SourceSettings | None = None,
    layer: str | None = None,
) -> Image:
    """Reads an image: upright, in the file's depth and colour profile, with straight alpha.

    The content decides the format. `frame` picks a page or a film's frame, from 0.
    A camera's raw file gives 16-bit sRGB, and with `raw="linear"` unclipped floats in linear light.
    `layer` picks a layer, a part or a channel of an EXR file by its name.
    Raises `FileError`, which names the file and the cause. A damaged file that opens all the same
    is named in a warning to the logger `culens`.
    """
    return with_pixels(read_undeveloped(path, frame=frame, raw=raw, layer=layer))


def read_undeveloped(
    path: str | os.PathLike[str], *, frame: int = 0, raw: object = None, layer: str | None = None
) -> Image:
    """For a renderer, which develops a raw file on its own engine."""
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"read takes the name of a file, not {type(path).__name__}")
    if not isinstance(frame, int | np.integer):
        raise UsageError(f"frame must be a whole number, not {frame!r:.40}")
    if not isinstance(layer, str | None):
        raise UsageError(f"layer must be a name, not {layer!r:.40}")
    file, settings = Path(path), as_settings(raw)
    stamp, coming = _ahead.pop(file, (None, None))
    if coming and (stamp, frame, settings, layer) == (stamp_of(file), 0, NO_SETTINGS, None):
        image = coming.result()
    else:
        image = next(read_frames(file, int(frame), raw=settings, layer=layer))
    warn_of(path, image)
    return image


def read_ahead(path: Path) -> None:
    """Starts to decode a file, for the next call that reads it in the usual way."""
    pool = ThreadPoolExecutor(1, "culens-read")
    _ahead[path] = stamp_of(path), pool.submit(lambda: next(read_frames(path)))
    pool.shutdown(wait=False)


def with_pixels(image: Image, engine: str = "auto") -> Image:
    """Develops a raw file into an array."""
    if not sensor_of(image):
        return image
    # Other files need no engine, and read sooner without loading one.
    from culens.engine.choice import open_engine
    from culens.render.developing import developed

    return developed(image, open_engine(engine))
