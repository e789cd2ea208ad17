"""What the window asks of the render worker, and what comes back."""

import enum
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from culens.encoding import Floats
from culens.engine.base import Display, Drawn, Frame, Memory
from culens.engine.scopes import Scope
from culens.filters.framework.geometry import GeometryFilter
from culens.image import Image
from culens.samples import Array
from culens.stack import Stack


class Role(enum.Enum):
    """Each has its own renderer and picture, so that none evicts what another has cached."""

    EXACT = enum.auto()
    PREVIEW = enum.auto()
    ORIGINAL = enum.auto()


class Content(NamedTuple):
    """Equal contents give equal frames."""

    image: Image
    stack: Stack
    display: Display
    revision: int = 0  # counts changes to the files that steps read

    def original(self) -> "Content":
        """Without any step but those that move pixels, so that it lines up with the result."""
        moving = (
            step for step in self.stack if step.enabled and isinstance(step.filter, GeometryFilter)
        )
        return self._replace(stack=tuple(moving))

    @property
    def is_on_host(self) -> bool:
        """Reducing an image that lives on the card would take it through the host."""
        return isinstance(self.image.pixels, np.ndarray)

    @property
    def is_own_source(self) -> bool:
        """Whether the image's own array holds the values that line up with the result."""
        return not self.original().stack


class Region(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    def within(self, size: tuple[int, int]) -> "Region | None":
        left, top = max(self.x, 0), max(self.y, 0)
        right, bottom = min(self.x + self.width, size[0]), min(self.y + self.height, size[1])
        inside = left < right and top < bottom
        return Region(left, top, right - left, bottom - top) if inside else None


class Reading(NamedTuple):
    """Values at the image's own depth, shaped (height, width, channels)."""

    region: Region  # the part of the one asked for that lies inside the result
    result: Array
    source: Array | None


@dataclass(frozen=True)
class Draw:
    role: Role
    content: Content
    frame: Frame
    factor: float = 1.0  # by which a preview is reduced


@dataclass(frozen=True)
class Job:
    """Scopes and readings are of the result that was drawn last, by this job or an earlier one."""

    draws: tuple[Draw, ...] = ()
    scope: tuple[Scope, Memory] | None = None
    regions: tuple[tuple[str, Region], ...] = ()
    histogram: tuple[object, Content] | None = None  # with its reader
    prepare: Content | None = None
    colours: tuple[Image, bytes | None] | None = None  # with the monitor's profile
    dragging: bool = False
    superseded: threading.Event = field(default_factory=threading.Event)


@dataclass(frozen=True)
class Finished:
    drawn: Drawn
    seconds: float
    compiled: bool  # a kernel was loaded meanwhile, so the times may include waiting for it
    uploaded: bool  # the renderer met the image for the first time


@dataclass
class Outcome:
    job: Job
    finished: dict[Role, Finished] = field(default_factory=dict)
    scope_written: bool = False
    readings: dict[str, Reading | None] = field(default_factory=dict)
    histogram: Array | None = None
    table: Floats | None = None
    notice: str | None = None
    error: Exception | None = None
    cancelled_after: float | None = None  # seconds


Deliver = Callable[[Outcome], None]
