"""The three ways in which a frame reaches the screen."""

import enum
from dataclasses import dataclass

from culens.engine.base import Timing
from culens.placement import Box


class Route(enum.StrEnum):
    ZERO_COPY = "zero copy"
    HOST_COPY = "host copy"
    CPU = "CPU"

    @classmethod
    def of(cls, on_cuda: bool, on_device: bool) -> "Route":
        return cls.ZERO_COPY if on_device else cls.HOST_COPY if on_cuda else cls.CPU


@dataclass(frozen=True)
class FrameReport:
    route: Route
    reason: str  # why the route is not zero copy
    timings: tuple[Timing, ...]  # of the steps that ran
    size: tuple[int, int]  # of the full result
    is_preview: bool
    label: str  # set where the picture is smaller than the result
    pixel_aspect: float = 1.0
    display_window: Box | None = None

    @property
    def seconds(self) -> float:
        return sum(timing.seconds for timing in self.timings)
