"""Opens a video so that FFmpeg sees that one file and nothing else, and indexes its frames."""

import bisect
import contextlib
import functools
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import av

from culens.files.video_kinds import DEMUXERS
from culens.model.errors import FileError

# Python 3.11's PyAV refuses a file whose tags are not UTF-8 unless told this.
_LENIENT = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
_MOST_MISSING_SECONDS = 0.25
_USUAL_RATE = 25


@contextmanager
def open_container(path: Path, hwaccel: Any = None, skips_pictures: bool = False) -> Iterator[Any]:
    """FFmpeg gets an open file in place of a name, and no protocol to open another with.

    Unless it `skips_pictures`, it decodes a frame to describe them, which at 4K takes 0.1 s.
    """
    options = {"format_whitelist": DEMUXERS, "protocol_whitelist": "none"}
    probing = {"skip_frame": "all"} if skips_pictures else {}
    with path.open("rb") as file:
        # FFmpeg guesses formats from a name too.
        nameless = SimpleNamespace(read=file.read, seek=file.seek, tell=file.tell)
        try:
            container = av.open(
                nameless,
                "r",
                options=probing,
                container_options=options,
                hwaccel=hwaccel,
                **_LENIENT,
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
    if container.streams.audio:
        raise FileError("it is an audio file, without a picture")
    raise FileError("it holds no picture")


class Key(NamedTuple):
    stamp: int  # when it shows
    seek: int  # when it is decoded


class Index(NamedTuple):
    stamps: list[int]  # of each frame, in `base`, and then the last one's end
    base: Fraction
    keys: list[Key]
    times: tuple[float, ...]  # the same in seconds from the first
    is_cut: bool

    def key_place(self, number: int) -> int:
        """In `keys`, of the last that shows no later than that frame. −1 where there is none."""
        return bisect.bisect_right(self.keys, self.stamps[number], key=lambda key: key.stamp) - 1


@functools.lru_cache(maxsize=4)
def index_of(path: Path, stamp: Hashable) -> Index:
    """Which frames it really has, and when, since headers err. Reads every packet, decodes none."""
    with open_container(path) as container:
        stream, keys = picture_stream(container), list[Key]()
        durations: dict[int, int] = {}
        is_cut, end = True, 0.0
        with contextlib.suppress(av.FFmpegError):
            is_broken = False
            for packet in container.demux():
                time = packet.dts if packet.pts is None else packet.pts
                if not packet.size or time is None:
                    continue
                end = max(end, float((time + (packet.duration or 0)) * packet.time_base))
                is_broken = packet.is_corrupt
                if packet.stream is not stream:
                    continue
                if packet.is_keyframe:
                    keys.append(Key(time, time if packet.dts is None else min(time, packet.dts)))
                # What precedes the first keyframe cannot be decoded, and an edit list hides others.
                if keys and time >= keys[0].stamp and not packet.is_discard:
                    durations[time] = -1 if packet.is_corrupt else packet.duration or 0
            is_cut = is_broken
        if container.format.name == "mpegts":  # it states no length, but has packets of one size
            is_cut |= all(container.size % size for size in (188, 192, 204))
        if durations and durations[last := next(reversed(durations))] < 0:
            del durations[last]
        if not durations:
            raise FileError("the video is cut off before its first frame")
        declared = ((container.duration or 0) + min(container.start_time or 0, 0)) / av.time_base
        longest = float(max(durations.values()) * stream.time_base)
        is_cut |= declared - end > max(longest, _MOST_MISSING_SECONDS)
        stamps = sorted(durations)
        base = Fraction(stream.time_base.numerator, stream.time_base.denominator)
        usual = round(1 / float(stream.guessed_rate or _USUAL_RATE) / base)
    usual = stamps[-1] - stamps[-2] if stamps[1:] else usual
    stamps.append(stamps[-1] + (max(durations[stamps[-1]], 0) or usual or 1))
    times = tuple((each - stamps[0]) * base.numerator / base.denominator for each in stamps)
    return Index(stamps, base, sorted(keys), times, is_cut)
