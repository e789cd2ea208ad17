"""`culens.read`, which also develops a camera's raw file."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from culens.edit.source import NO_SETTINGS, SourceSettings, as_settings
from culens.files import ahead
from culens.files.metadata.record import FileMetadata, Raw
from culens.files.reading import is_jpeg, is_named_merge, is_undeveloped, read_frames, warn_of
from culens.files.stamps import stamp_of
from culens.files.video_kinds import is_video
from culens.model.errors import FileError, UsageError
from culens.model.image import Image

_SHORT_VIDEO_BYTES = 2**28  # a longer one would still be under way when its reader asks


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
    `layer` names a layer, part or channel of an EXR, or an array of a .npz or .safetensors file.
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
    if (coming := ahead.taken(file)) and (frame, settings, layer) == (0, NO_SETTINGS, None):
        image = coming.result()
    else:
        image = next(frames_of(file, int(frame), raw=settings, layer=layer))
    warn_of(path, image)
    return image


def frames_of(
    path: Path,
    first: int = 0,
    enough_side: int | None = None,
    raw: Raw = NO_SETTINGS,
    layer: str | None = None,
) -> Iterator[Image]:
    """As `read_frames`, of a merge's recipe too."""
    if not is_named_merge(path):
        return read_frames(path, first, enough_side, raw, layer)
    from culens.render.merges import read_merge

    if first or layer:
        raise FileError(f"cannot read {path}: a merge has one frame, and no layers")
    return iter([read_merge(path, NO_SETTINGS if raw == "preview" else raw, enough_side)])


def read_outline(path: Path) -> Image:
    """To describe a file. A JPEG is checked at an eighth of its size, and its pixels are blank."""
    if not is_jpeg(path):
        return read_undeveloped(path)
    warn_of(path, image := next(read_frames(path, enough_side=1)))
    width, height = FileMetadata.of(image._metadata).upright_size or (0, 0)
    return replace(
        image, pixels=np.zeros((height, width, *image.pixels.shape[2:]), image.pixels.dtype)
    )


def read_ahead(path: Path) -> None:
    """Starts to decode a picture, or to index a video, for the next call that reads it."""

    def index() -> None:
        from culens.files.video.container import index_of

        index_of(path.absolute(), stamp_of(path))

    if not is_video(path):
        ahead.start(path, lambda: next(frames_of(path)))
    elif path.stat().st_size <= _SHORT_VIDEO_BYTES:
        (pool := ThreadPoolExecutor(1, "culens-read")).submit(index)
        pool.shutdown(wait=False)


def with_pixels(image: Image, engine: str = "auto") -> Image:
    """Develops a raw file, or makes a merge, into an array."""
    if not is_undeveloped(image):
        return image
    # Other files need no engine, and read sooner without loading one.
    from culens.engine.choice import open_engine
    from culens.render.developing import developed

    return developed(image, open_engine(engine))
