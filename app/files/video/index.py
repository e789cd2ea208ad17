"""Which frames a video really has, and when. Headers often say otherwise."""

import contextlib
import functools
from collections.abc import Hashable
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av

from culens.files.video.opening import open_container, picture_stream
from culens.model.errors import FileError

_MOST_MISSING_SECONDS = 0.25
_USUAL_RATE = 25


class Key(NamedTuple):
    stamp: int  # when it shows
    seek: int  # when it is decoded


class Index(NamedTuple):
    stamps: list[int]  # of each frame, in `base`, and then the last one's end
    base: Fraction
    keys: list[Key]
    times: tuple[float, ...]  # the same in seconds from the first
    is_cut: bool


@functools.lru_cache(maxsize=4)
def index_of(path: Path, stamp: Hashable) -> Index:
    """Reads every packet, and decodes none."""
    with open_container(path) as container:
        stream, keys = picture_stream(container), list[Key]()
        durations: dict[int, int] = {}
        is_cut, end = True, 0.0
        with contextlib.suppress(av.FFmpegError):
            is_broken = False
            for packet in container.demux():
                if (
                    not packet.size
                    or (time := packet.dts if packet.pts is None else packet.pts) is None
                ):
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
        usual = (
            stamps[-1] - stamps[-2]
            if stamps[1:]
            else round(1 / float(stream.guessed_rate or _USUAL_RATE) / base)
        )
    stamps.append(stamps[-1] + (max(durations[stamps[-1]], 0) or usual or 1))
    times = tuple((each - stamps[0]) * base.numerator / base.denominator for each in stamps)
    return Index(stamps, base, sorted(keys), times, is_cut)
