"""Which frames of a film an export shows when, and the new ones between them."""

import bisect
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from culens.edit.step import Stack, Step
from culens.files.options import ExportOptions
from culens.filters.algorithms.interpolation import Interpolate
from culens.model.errors import UsageError
from culens.model.image import Image
from culens.render.sources import SEQUENCE_RATE, Source, Still, VideoSource

FASTEST_GIF = 50
_SLACK_SECONDS = 6e-4  # containers round times to milliseconds, and so do people
_MOST_FRAMES = 10_000_000


class Cut(NamedTuple):
    indices: Sequence[int]  # of the source's frame, for each of the export's
    times: Sequence[float]  # when each starts there, and then the end
    start: float  # on the source's clock
    rate: float | None  # where it is constant
    shares: Sequence[float] = ()  # of the way to the source's next frame, if any frame is new
    is_slowed_for_gif: bool = False


def frames_between(source: Source, options: ExportOptions) -> tuple[range, Sequence[float]]:
    """From the options' start to their end, with the times of all frames."""
    count, rate = len(source), options.sequence_rate
    times = source.times() or [index / (rate or SEQUENCE_RATE) for index in range(count + 1)]
    first, last = (
        min(bisect.bisect_left(times, seconds - _SLACK_SECONDS), count)
        for seconds in (options.start or 0, math.inf if options.end is None else options.end)
    )
    if first >= last:
        raise UsageError(
            f"no frame starts between the start and the end; the film lasts {times[-1]:.3f} s"
        )
    return range(first, last), times


def cut_of(source: Source, options: ExportOptions, is_gif: bool) -> Cut:
    frames, times = frames_between(source, options)
    first, last, rate, speed = frames.start, frames.stop, options.fps, options.speed or 1
    start, length = times[first], times[last] - times[first]
    own = (
        source.clip.metadata_of(0).rate if isinstance(source, VideoSource) else len(frames) / length
    )
    rate = rate or (own if speed != 1 else None)
    if is_slowed := is_gif and (rate or len(frames) / length) > FASTEST_GIF:
        rate = FASTEST_GIF
    if not rate:
        return Cut(frames, [time - start for time in times[first : last + 1]], start, None)
    if (count := length / speed * rate) > _MOST_FRAMES:
        raise UsageError(f"{count:.0f} frames are past the limit of {_MOST_FRAMES:,}")
    ticks = [index / rate for index in range(max(round(count), 1) + 1)]
    moments, slack = (
        [start + tick * speed for tick in ticks[:-1]],
        min(_SLACK_SECONDS, speed / rate / 2),
    )
    shown = [min(bisect.bisect_right(times, each + slack) - 1, last - 1) for each in moments]
    shares = [
        (moment - times[at]) / (times[at + 1] - times[at])
        if moment - times[at] > slack and at < last - 1
        else 0
        for moment, at in zip(moments, shown, strict=True)
        if options.interpolates
    ]
    return Cut(shown, ticks, start, rate, shares if any(shares) else (), is_slowed)


def interpolated(
    cut: Cut, due: Sequence[int], render: Callable[[Sequence[int]], Iterator[Image]]
) -> Iterator[tuple[Source, Stack]]:
    """What makes each of these frames of the export. `render` gives each of the source's once."""
    places = [(cut.indices[at], cut.shares[at]) for at in due]
    needed = sorted({index + by for index, share in places for by in (0, share > 0)})
    coming, kept = zip(needed, render(needed), strict=True), dict[int, Image]()
    for index, share in places:
        kept = {at: own for at, own in kept.items() if at >= index}
        while index + (share > 0) not in kept:
            kept.update([next(coming)])
        if share:
            yield _Pair(kept[index], kept[index + 1]), (Step(Interpolate(share=share)),)
        else:
            yield Still(kept[index]), ()


class _Pair(Source):
    """A film of two frames, also where they are pages without a time."""

    def __init__(self, *frames: Image) -> None:
        super().__init__(frames)
        self._frames = frames

    def __len__(self) -> int:
        return 2

    def times(self) -> Sequence[float]:
        return [self._frames[0]._metadata.time + index for index in range(3)]

    def _read(self, index: int) -> Image:
        frame = self._frames[index]
        timed = replace(frame._metadata, time=self.times()[index], is_numbered=True)
        return replace(frame, _metadata=timed)
