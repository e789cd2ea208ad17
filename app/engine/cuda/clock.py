"""Times a frame's stages on the card."""

import itertools

from culens.engine.cuda.device import Event
from culens.engine.cuda.queue import Queue


class Clock:
    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._events: list[Event] = []
        self._marks: list[tuple[Event, float]] = []

    def start(self) -> None:
        self._marks = []
        self.lap()

    def lap(self) -> None:
        if len(self._events) == len(self._marks):
            self._events.append(self._queue.device.new_event())
        event = self._events[len(self._marks)]
        event.record(self._queue.stream)
        self._marks.append((event, self._queue.loading_seconds))

    def seconds(self) -> list[float]:
        """Of each lap, once the stream has finished. Compiling is no part of a filter's time."""
        return [
            max(start.time_till(end) / 1000 - (loaded - loading), 0.0)
            for (start, loading), (end, loaded) in itertools.pairwise(self._marks)
        ]
