"""Plays the open film: a clock says which frame is due, and frames are read ahead of it."""

import bisect
import time
from collections.abc import Generator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from culens.edit.step import frames_around
from culens.files.video.record import bytes_held
from culens.model.image import Image
from culens.render.sources import FileSource, SequenceSource, Source, VideoSource
from culens.session.document import Document
from culens.session.events import Event

_HELD_BYTES = 768 * 2**20
_VIDEO_AHEAD = 6  # more would only delay the next seek; other frames fill the cache
_SLACK_SECONDS = 0.035  # a frame this late is still shown, since the next may catch up
_TOPIC = "playing"
_PERIOD_MILLISECONDS = 30
_LATENCY_SECONDS = 2 * _PERIOD_MILLISECONDS / 1000  # of the periods that wait in the device
_MOST_DRIFT_SECONDS = 0.07


class Clock(NamedTuple):
    """Any thread may read it."""

    position: float = 0.0  # in the film, at the moment `since`
    since: float = 0.0
    rate: float = 0.0
    span: tuple[float, float] = (0.0, 1.0)
    loops: bool = True

    def at(self, moment: float) -> float:
        (start, end), position = self.span, self.position + (moment - self.since) * self.rate
        return start + (position - start) % (end - start) if self.loops else position


class Playback:
    """Late frames are dropped and counted, so that time stays right."""

    def __init__(self, document: Document) -> None:
        self.changed: Event[[]] = Event()  # anything but the frame that is shown
        self.arrived: Event[[]] = Event()  # a frame has been read, so `advance` may have work
        self.source: Source | None = None
        self.times: Sequence[float] = ()  # empty while nothing can play
        self.clock, self.speed, self.is_muted = Clock(), 1.0, False
        self.first = self.last = self.dropped = 0
        self.companion: Source | None = None  # a reference, whose frames are read alongside
        self._document = document
        self._held: dict[int, tuple[Image, ...]] = {}
        self._asked: set[int] = set()
        self._wanted: Sequence[int] = ()
        self._target: int | None = None  # of a step or a seek, until it is shown
        self._direction = 1
        document.image_changed.connect(self._follow_source)
        document.editor.timed.connect(lambda: self.play(0) if self.is_playing else None)

    @property
    def is_playing(self) -> bool:
        return bool(self.clock.rate)

    @property
    def is_quick(self) -> bool:
        """Whether the next frame is due before anyone would miss it."""
        return self.is_playing and self._seconds_of(self._document.time) < _SLACK_SECONDS

    @property
    def position(self) -> int:
        """The frame that is shown, or soon will be."""
        return self._document.time if self._target is None else self._target

    def play(self, rate: float) -> None:
        """Below 0 it plays backwards, and 0 pauses."""
        if not self.times:
            return
        ends, index = (self.first, self.last), self.position
        if rate and (not ends[0] <= index <= ends[1] or index == ends[rate > 0]):
            index = ends[rate < 0]
        if rate and not self.is_playing:
            self.dropped = 0
        self._direction = -1 if rate < 0 else 1
        self._target = index if index != self._document.time else None
        self._set_clock(index, rate)

    def go_to(self, index: int) -> None:
        """Playing goes on from there."""
        if self.times:
            self._target = min(max(index, 0), len(self.times) - 2)
            is_in_range = self.first <= index <= self.last
            self._set_clock(self._target, self.clock.rate if is_in_range else 0)

    def step(self, offset: int) -> None:
        if self.times:
            self._direction, self._target = offset, (self.position + offset) % (len(self.times) - 1)
            self._set_clock(self._target, 0)

    def set_range(self, first: int, last: int) -> None:
        """The in and the out point, both included."""
        self.first, self.last = first, last
        self.go_to(self.position)

    def set_loop(self, loops: bool) -> None:
        now = time.monotonic()
        self.clock = self.clock._replace(position=self.clock.at(now), since=now, loops=loops)
        self.changed.emit()

    def release(self) -> None:
        """Pauses, and closes the film's file, which Windows cannot move while it is open."""
        self.play(0)
        self._wanted, self._target = (), None
        for source in filter(None, (self.source, self.companion)):
            source.close()

    def set_companion(self, source: Source | None) -> None:
        self.companion, self._held = source, {}

    def play_sequence(self, source: SequenceSource, index: int) -> None:
        """Takes the open picture for that frame of it."""
        document, shown = self._document, self._document.image

        def start(image: Image) -> None:
            if document.image is shown:
                document.seek(source, index)

        document.tasks.run("frames", partial(source.frame, index), start, self._fail)

    def advance(self, is_free: bool = True) -> float | None:
        """Shows the frame that is due, if the screen `is_free`. Gives the seconds to the next."""
        if not self.times:
            return None
        shown, position = self._document.time, self.clock.at(time.monotonic())
        due = min(max(bisect.bisect_right(self.times, position) - 1, self.first), self.last)
        if self._target is not None:
            self._want(self._target)
            if self._target in self._held and is_free:
                index, self._target = self._target, None
                self.clock = self.clock._replace(since=time.monotonic())  # a seek takes no time
                self._show(index)
                return 0.0 if self.is_playing else None
            return None
        self._want(due if self.is_playing else shown)
        if not self.is_playing:
            return None
        count, way = self.last - self.first + 1, self._direction
        late = (due - shown) * way % count
        can_catch_up = 0 < late <= 1 + _SLACK_SECONDS // self._seconds_of(due)
        # Where decoding lags, the newest frame that it has made is the best there is.
        choices = chain([1] if can_catch_up else [], range(late, 0, -1))
        ready = (steps for steps in choices if self._along(shown, steps) in self._held)
        if is_free and (steps := next(ready, 0)):
            self.dropped += steps - 1
            self._show(self._along(shown, steps))
        if not self.clock.span[0] <= position < self.clock.span[1] and self._document.time == due:
            self.play(0)
            return None
        return max((self.times[due + (way > 0)] - position) / self.clock.rate, 0.0)

    def _seconds_of(self, index: int) -> float:
        return (self.times[index + 1] - self.times[index]) / abs(self.clock.rate)

    def _along(self, index: int, steps: int) -> int:
        first, last = (self.first, self.last) if self.is_playing else (0, len(self.times) - 2)
        return first + (index - first + steps * self._direction) % (last - first + 1)

    def _set_clock(self, index: int, rate: float) -> None:
        span = self.times[self.first], self.times[self.last + 1]
        start, end = self.times[index : index + 2]
        position = start + (end - start) * (0.999 if rate < 0 else 0.001)
        self.clock = Clock(position, time.monotonic(), rate, span, self.clock.loops)
        self.changed.emit()
        self.arrived.emit()

    def _show(self, index: int) -> None:
        assert self.source
        self._document.seek(self.source, index)

    def _capacity(self) -> int:
        frame = self._document.image
        frame_bytes = (bytes_held(frame) if frame else 1) * (2 if self.companion else 1)
        fitting = max(_HELD_BYTES // frame_bytes, 3)
        return min(fitting, 4 * _VIDEO_AHEAD) if isinstance(self.source, VideoSource) else fitting

    def _want(self, index: int) -> None:
        """Asks for that frame and the next ones. The queue skips those no longer wanted."""
        assert self.source
        capacity, is_video = self._capacity(), isinstance(self.source, VideoSource)
        most = _VIDEO_AHEAD if is_video else capacity * 3 // 4
        count = min(most, capacity - 1, len(self.times) - 1)
        wanted = (self._along(index, steps) for steps in range(count))
        # A jump to a video's other end costs a seek, which only playing is worth.
        if is_video and not self.is_playing:
            wanted = (at for at in wanted if (at - index) * self._direction >= 0)
        missing = (at for at in wanted if at not in self._held)
        self._wanted = list(islice(missing, _VIDEO_AHEAD))
        for at in (at for at in self._wanted if at not in self._asked):
            self._asked.add(at)
            around = frames_around(self._document.editor.stack)
            work = partial(self._read, (self.source, self.companion), at, around)
            done = partial(self._take, self.source, at, index)
            self._document.tasks.run("frames", work, done, partial(self._fail, source=self.source))

    def _read(
        self, sources: tuple[Source, Source | None], index: int, around: int
    ) -> tuple[Image, ...]:
        """With the frames around it that steps read, so that drawing never waits for a decoder."""
        if sources[0] is not self.source or index not in self._wanted:
            return ()
        near = range(max(index - around, 0), min(index + around + 1, len(sources[0])))
        return (*map(sources[0].frame, near), *(each.frame(index) for each in sources[1:] if each))

    def _take(self, source: Source, index: int, near: int, frames: tuple[Image, ...]) -> None:
        if source is not self.source:
            return
        self._asked.discard(index)
        if frames:
            self._held[index] = frames
        count, capacity = len(self.times) - 1, self._capacity()
        while len(self._held) > capacity:
            # A quarter of the cache stays behind the frame that is shown, for stepping back.
            behind = near - self._direction * (capacity // 4)
            del self._held[max(self._held, key=lambda at: (at - behind) * self._direction % count)]
        self.arrived.emit()

    def _fail(self, message: str, source: Source | None = None) -> None:
        if source in (None, self.source):
            self._document.complain(message, _TOPIC)
            self.clock, self._target = self.clock._replace(rate=0), None
            self.changed.emit()

    def _follow_source(self) -> None:
        source, document = self._document.source, self._document
        if source is self.source or source is None:
            return
        if old := self.source:
            document.tasks.run("frames", old.close)
        self.source, self.times, self.dropped, self._target = source, (), 0, None
        self._held, self._asked, self._direction = {}, set(), 1
        self.clock = self.clock._replace(rate=0)
        document.settled.emit(_TOPIC)
        self.changed.emit()
        is_timed = isinstance(source, VideoSource | FileSource) and document.metadata.frame_seconds
        if is_timed or isinstance(source, SequenceSource):
            work = partial(_timing_of, source)
            document.tasks.run("frames", work, partial(self._start, source), self._fail)

    def _start(self, source: Source, timing: tuple[Sequence[float], Image | None]) -> None:
        if source is not self.source:
            return
        (self.times, counted), document = timing, self._document
        self.first, self.last = 0, len(self.times) - 2
        if counted and counted._metadata.warning:
            document.complain(f"{document.title}: {counted._metadata.warning}.", "damage")
        # A video that was browsed to waits, since it has sound.
        self.play(0 if counted and document.path else self.speed)


def _timing_of(source: Source) -> tuple[Sequence[float], Image | None]:
    return source.times(), source.counted_first() if isinstance(source, VideoSource) else None


class Speaker:
    """A video's sound, which follows the playback's clock. It sounds at the normal speed only."""

    def __init__(self, document: Document, playback: Playback) -> None:
        self._document, self._playback = document, playback
        self._source: VideoSource | None = None
        self._device: Any = None
        playback.changed.connect(self._follow)

    def close(self) -> None:
        if device := self._device:
            self._device = None
            device.close()

    def _follow(self) -> None:
        playback, source = self._playback, self._playback.source
        sounds = playback.clock.rate == 1 and not playback.is_muted
        video = source if isinstance(source, VideoSource) else None
        wanted = video if sounds and video and video.clip.has_sound else None
        if wanted is not self._source:
            self._source = wanted
            self.close()
            try:
                self._device = wanted and self._open(wanted)
            except ImportError:
                self._document.say('Sound needs an extra: pip install "culens[video]"', "sound")
            except Exception:  # each system has its own, and they are numbers
                message = "There is no sound, because no sound server or output device answers."
                self._document.say(message, "sound")

    def _open(self, source: VideoSource) -> Any:
        import miniaudio

        from culens.files.video.sound import RATE

        next(blocks := self.blocks(source))
        device = miniaudio.PlaybackDevice(
            miniaudio.SampleFormat.FLOAT32, 2, RATE, _PERIOD_MILLISECONDS
        )
        device.start(blocks)
        return device

    def blocks(self, source: VideoSource) -> Generator[bytes, int, None]:
        """Is sent how many samples are due, on the device's thread."""
        from culens.files.video.sound import Samples

        index, samples = source.clip.index, Samples(source.path)
        start, count = float(index.stamps[0] * index.base), (yield b"")
        try:
            while True:
                due = start + self._playback.clock.at(time.monotonic() + _LATENCY_SECONDS)
                if abs(samples.position - due) > _MOST_DRIFT_SECONDS:
                    samples.seek(due)
                count = yield np.ascontiguousarray(samples.read(count)).tobytes()
        finally:
            samples.close()
