"""Opens a video so that FFmpeg sees that one file and nothing else."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import av

from culens.files.video_kinds import DEMUXERS
from culens.model.errors import FileError

# Python 3.11's PyAV refuses a file whose tags are not UTF-8 unless told this.
_LENIENT = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


@contextmanager
def open_container(path: Path, hwaccel: Any = None) -> Iterator[Any]:
    """FFmpeg gets an open file in place of a name, and no protocol to open another with."""
    options = {"format_whitelist": DEMUXERS, "protocol_whitelist": "none"}
    with path.open("rb") as file:
        # FFmpeg guesses formats from a name too.
        nameless = SimpleNamespace(read=file.read, seek=file.seek, tell=file.tell)
        try:
            container = av.open(
                nameless, "r", container_options=options, hwaccel=hwaccel, **_LENIENT
            )
        except (av.InvalidDataError, EOFError):
            raise FileError("the video is damaged, or cut off before its index") from None
        with container:
            yield container


def is_cover(stream: Any) -> bool:
    return bool(stream.disposition & av.stream.Disposition.attached_pic)


def picture_stream(container: Any) -> Any:
    for stream in container.streams.video:
        if not is_cover(stream):
            if stream.codec_context is None:
                raise FileError("its video codec is not supported")
            return stream
    raise FileError(
        "it is an audio file, without a picture"
        if container.streams.audio
        else "it holds no picture"
    )
