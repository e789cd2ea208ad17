"""Writes frames into a video file."""

import contextlib
import math
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import av

from culens.files import video_kinds
from culens.files.atomic import atomic_write, cannot_write
from culens.files.options import ExportOptions
from culens.files.video.carrying import Carrier, Span
from culens.files.video.encoder import Encoder, Pace, Shown
from culens.files.video.record import RESIZED, fitted

# A phone's tags have names of their own, and FFmpeg counts a sphere's boxes as unofficial.
_MUXING = {"mp4": {"movflags": "use_metadata_tags", "strict": "unofficial"}}
_MUXING["mov"] = {"movflags": "use_metadata_tags"}
# Each fifth of a second reaches the file with an index of its own.
_FRAGMENTS = {"movflags": "empty_moov+default_base_moof", "frag_duration": "200000"}
_FRAGMENTS["flush_packets"] = "1"


def write_clip(
    path: Path,
    frames: Iterable[Shown],
    pace: Pace,
    options: ExportOptions,
    span: Span | None = None,
    has_card: bool = False,
    is_live: bool = False,
) -> tuple[str, ...]:
    """Returns a sentence on each thing that was lost.

    The file appears when it is complete. A live MP4 grows instead, and plays however it ends.
    """
    kind, frames = video_kinds.container_for(path, options.codec), iter(frames)
    if (first := next(frames, None)) is None:
        raise cannot_write(path, "there are no frames")
    losses: list[str] = []
    muxing = _FRAGMENTS if is_live else _MUXING.get(kind.muxer, {})
    encoder = Encoder(path, first.image, kind, pace, options, losses)
    try:
        with (
            _growing(path) if is_live else atomic_write(path, overwrite=options.overwrite) as file,
            _Sink(file) as sink,
            contextlib.ExitStack() as opened,
        ):
            output = opened.enter_context(
                encoder.opened(
                    lambda: av.open(sink, "w", kind.muxer, container_options={**muxing}),
                    has_card,
                    is_live,
                )
            )
            carrier = span and Carrier(span, output, kind, options, opened, losses)
            for frame in _of_one_size(path, first, frames, losses):
                encoder.add(frame)
                if carrier:
                    carrier.carry_until(frame.end)
                sink.check()
            encoder.add(None)
            if carrier:
                carrier.carry_until(math.inf)
    except av.FFmpegError as error:
        raise cannot_write(path, f"the encoder failed ({error.strerror})") from error
    return tuple(dict.fromkeys(losses))


def _of_one_size(
    path: Path, first: Shown, others: Iterator[Shown], losses: list[str]
) -> Iterator[Shown]:
    """A file's frames may change their size. Among a program's arrays that is a mistake."""
    height, width = first.image.pixels.shape[:2]
    for number, frame in enumerate(chain([first], others)):
        if (shape := frame.image.pixels.shape[:2]) != (height, width):
            if not frame.image._metadata.origin:
                reason = (
                    f"frame {number} is {shape[1]}×{shape[0]}, and the first is {width}×{height}"
                )
                raise cannot_write(path, reason)
            losses += [RESIZED] * (RESIZED not in losses)
        yield frame._replace(image=fitted(frame.image, (width, height)))


@contextlib.contextmanager
def _growing(path: Path) -> Iterator[BinaryIO]:
    kept = ""
    try:
        with path.open("xb", buffering=0) as file:
            try:
                yield file
            finally:
                kept = "; what was recorded until then is kept" * bool(file.tell())
    except OSError as error:
        raise cannot_write(path, f"{error.strerror}{kept}") from error


class _Sink(contextlib.AbstractContextManager["_Sink"]):
    """Holds back a file's first error, since PyAV prints a traceback for each further one."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._error: OSError | None = None

    def write(self, data: bytes) -> None:
        with self._holding_back():
            rest = memoryview(data)
            while rest and not self._error:
                rest = rest[self._file.write(rest) :]

    def seek(self, offset: int, whence: int) -> int:
        with self._holding_back():
            return self._file.seek(offset, whence)
        return offset

    def tell(self) -> int:
        return self._file.tell()

    def check(self) -> None:
        if self._error:
            raise self._error

    def __exit__(self, *details: object) -> None:
        self.check()

    @contextlib.contextmanager
    def _holding_back(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._error = self._error or error
