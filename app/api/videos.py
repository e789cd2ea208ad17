"""`culens.frames` and `culens.write_video`."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from culens.engine.cuda.arrays import resident_images
from culens.engine.cuda.video import write_planes
from culens.files.atomic import check_target
from culens.files.folders import sequence_named
from culens.files.options import ExportOptions
from culens.files.reading import needing_extras, warn_of
from culens.files.stamps import is_same_file
from culens.files.video.record import left_out
from culens.files.video_kinds import container_for
from culens.model.errors import UsageError
from culens.model.image import Image
from culens.render.arrays import as_images, take
from culens.render.reading import frames_of, with_pixels
from culens.render.sources import SEQUENCE_RATE, with_gaps_held


def frames(path: str | os.PathLike[str]) -> Iterator[Image]:
    """Each frame of a video, an animation or a stack, decoded when it is asked for.

    A name such as ``shot.%04d.exr`` or ``shot.####.exr`` stands for its numbered files. Where a
    number is missing, the frame before it comes again.
    """
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"frames takes the name of a file, not {type(path).__name__}")
    numbered = with_gaps_held(sequence_named(Path(path)))
    for index, file in enumerate(numbered or [Path(path)]):
        for number, image in enumerate(map(with_pixels, frames_of(file))):
            if not number:
                warn_of(file, image)
            if numbered:
                timed = replace(image._metadata, time=index / SEQUENCE_RATE, is_numbered=True)
                image = replace(image, _metadata=timed)
            yield image


def write_video(
    path: str | os.PathLike[str],
    frames: Iterable[Any],
    *,
    fps: float | None = None,
    codec: str | None = None,
    quality: int | None = None,
    overwrite: bool = False,
) -> tuple[str, ...]:
    """Writes Images or arrays as they come, atomically. Returns a sentence on each loss.

    Without `fps`, frames from a video or an animation keep their durations, and others get 24.
    """
    options = ExportOptions(fps=fps, codec=codec, quality=quality, overwrite=overwrite)
    container_for(target := Path(path), codec)
    check_target(target, overwrite=overwrite)
    if isinstance(frames, str | Image) or not isinstance(frames, Iterable):
        raise UsageError(f"frames must be an iterable of images, not {type(frames).__name__}")
    shape: tuple[int, ...] = getattr(frames, "shape", ())
    if len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4):
        raise UsageError(f"an array of shape {tuple(shape)} is one picture; put it in a list")
    with needing_extras():
        from culens.files.video.writing import FrameRate, TimedFrame, write_clip

    tracks: dict[str, None] = {}  # of the videos that the frames came from

    def shown(images: Iterator[Image]) -> Iterator[TimedFrame]:
        start = 0.0
        for image in images:
            if (origin := image._metadata.origin) and is_same_file(origin.path, target):
                raise UsageError(f"{target} is not replaced, because the frames are read from it")
            tracks.update(dict.fromkeys(getattr(image._metadata, "tracks", ())))
            yield TimedFrame(image, start, start := start + seconds_of(image))

    def seconds_of(image: Image) -> float:
        return 1 / fps if fps else image._metadata.frame_seconds or 1 / SEQUENCE_RATE

    images = map(_image_of, frames)
    if (first := next(images, None)) is None:
        raise UsageError("there are no frames to write")
    pace = FrameRate.of(1 / seconds_of(first), is_constant=bool(fps))
    timed = shown(chain([first], images))
    losses = write_clip(target, timed, pace, options, has_card=True, write_planes=write_planes)
    return (*losses, *left_out(tracks, "; culens.export keeps a video's other tracks"))


def _image_of(frame: Any) -> Image:
    if not (given := take(frame)).is_on_device:
        return as_images(given.pixels, "hwc", "rgb")[0]
    return Image(resident_images(given.pixels, "hwc", False, lambda *_: None)[0].pixels)
