"""Times a frame's nodes on the card."""

import itertools

from culens.engine.cuda.device import TimingEvent
from culens.engine.cuda.queue import Queue

Indices = tuple[int, ...]


class Clock:
    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._events: list[TimingEvent] = []
        self._laps: list[tuple[Indices, TimingEvent, float]] | None = None

    def start(self) -> None:
        self._laps = []
        self.lap(())

    def lap(self, indices: Indices) -> None:
        """Ends the lap of these steps. It does nothing unless the clock has been started."""
        if self._laps is not None:
            if len(self._events) == len(self._laps):
                self._events.append(self._queue.device.new_event())
            event = self._events[len(self._laps)]
            event.record(self._queue.stream)
            self._laps.append((indices, event, self._queue.loading_seconds))

    def stop(self) -> list[tuple[Indices, float]]:
        """Each lap's seconds, without compiling. The stream must have finished."""
        laps, self._laps = self._laps or [], None
        return [
            (indices, max(start.time_till(end) / 1000 - (loaded - loading), 0.0))
            for (_, start, loading), (indices, end, loaded) in itertools.pairwise(laps)
        ]
