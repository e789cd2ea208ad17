"""Opens a video so that FFmpeg sees that one file and nothing else."""

from pathlib import Path
from typing import Any

import av

from culens.errors import FileError
from culens.files.video_kinds import DEMUXERS

# Python 3.11's PyAV refuses a file whose tags are not UTF-8 unless told this.
_LENIENT = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


def open_container(path: Path, hwaccel: Any = None) -> Any:
    """FFmpeg gets an open file in place of a name, and no protocol to open another with."""
    options = {"format_whitelist": DEMUXERS, "protocol_whitelist": "none"}
    file = path.open("rb")
    try:
        return av.open(_Nameless(file), "r", container_options=options, hwaccel=hwaccel, **_LENIENT)
    except BaseException as error:
        file.close()
        if isinstance(error, av.InvalidDataError | EOFError):
            raise FileError("the video is damaged, or cut off before its index") from None
        raise


def picture_stream(container: Any) -> Any:
    cover = av.stream.Disposition.attached_pic
    for stream in container.streams.video:
        if not stream.disposition & cover:
            if stream.codec_context is None:
                raise FileError("its video codec is not supported")
            return stream
    raise FileError(
        "it is an audio file, without a picture"
        if container.streams.audio
        else "it holds no picture"
    )


class _Nameless:
    """FFmpeg guesses formats from a name too. The file closes with the container."""

    def __init__(self, file: Any) -> None:
        self.read, self.seek, self.tell, self._file = file.read, file.seek, file.tell, file

    def __del__(self) -> None:
        self._file.close()
