"""What is asked of a renderer, and what comes back."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from culens.edit.step import Stack
from culens.engine.base import FullResult, Output
from culens.engine.measuring.questions import Painting, is_counted
from culens.engine.native import traits_of
from culens.engine.plan import result_traits
from culens.engine.sinks import Memory, Sink
from culens.filters.framework.geometry import GeometryFilter
from culens.model.errors import CulensError
from culens.model.image import Image, range_of
from culens.model.samples import ValueRange
from culens.render.sources import Source

MASK, PAINTED = -1, -2


class Reference(NamedTuple):
    source: Source
    name: str
    is_unmoved: bool  # it lines up with the source, so it goes through the Geometry steps


class Pane(NamedTuple):
    source: Source
    stack: Stack
    display_range: ValueRange = (0.0, 1.0)
    scale: float = 1.0  # below 1 the stack runs on a reduced source, as a preview
    is_sampled: bool = False  # reduced by leaving pixels out, since means would narrow a histogram
    mask: int | None = None  # the index of a step, whose mask it shows in place of the result
    reference: Reference | None = None
    painting: Painting | None = None  # what it shows in place of the result
    compared_range: ValueRange = (0.0, 1.0)  # the display range of its reference or original

    def original(self, kept: int = 0) -> "Pane":
        """After the first `kept` steps only those that move pixels, so that it lines up."""
        moving = (step for step in self.stack[kept:] if isinstance(step.filter, GeometryFilter))
        stack = (*self.stack[:kept], *(step for step in moving if step.enabled))
        return self._replace(stack=stack, mask=None, reference=None, painting=None)

    def compared(self) -> "Pane":
        """The reference if there is one, and else the original."""
        original = self.original()._replace(display_range=self.compared_range)
        if not (reference := self.reference):
            return original
        return original._replace(
            source=reference.source, stack=original.stack * reference.is_unmoved
        )

    def against(self, reference: Reference | None, time: int) -> "Pane":
        """With that reference if it has the size of the source or of the result."""
        if reference is None:
            return self
        with suppress(CulensError):  # drawing reports a step that cannot run
            frames = self.source.frame(time), reference.source.frame(time)
            own, other = map(traits_of, frames)
            pane = self._replace(compared_range=_range_beside(*frames, self.compared_range))
            if reference.is_unmoved and own.size == other.size:
                return pane._replace(reference=reference)
            if result_traits(self.stack, own).size == other.size:
                return pane._replace(reference=reference._replace(is_unmoved=False))
        return self

    def mask_of(self, index: int) -> "Pane":
        """That step's mask, as an opaque grey picture that lines up with the result."""
        return self.original(index + 1)._replace(display_range=(0.0, 1.0), mask=index)


def _range_beside(image: Image, reference: Image, shown: ValueRange) -> ValueRange:
    """The reference's display range: the image's, where their numbers mean the same."""
    if any(map(is_counted, (image, reference))):
        (black, white), (start, end) = range_of(image), range_of(reference)
        low, high = ((black + share * (white - black) - start) / (end - start) for share in shown)
        return low, high
    own, other = image._metadata.display_range, reference._metadata.display_range
    is_chosen = shown != (own or (0, 1))
    is_hdr = image._metadata.encoding.signal or reference._metadata.encoding.signal
    is_alike = own and other and image.pixels.dtype == reference.pixels.dtype and not is_hdr
    return shown if is_chosen or is_alike else other or (0.0, 1.0)


class Probe(ABC):
    """A question about a request's panes. Make it a frozen dataclass: equal ones answer alike."""

    is_lazy: bool = False  # asked only between drags, so that no frame waits for it

    @property
    def byte_count(self) -> int:
        """Of the OpenGL buffer that it fills, if it needs one."""
        return 0

    def inputs(self, panes: Sequence[Pane], time: int) -> tuple[Pane, ...]:
        """The panes whose results it reads. It is asked again whenever they change."""
        return (panes[0],)

    @abstractmethod
    def answer(self, results: Sequence[FullResult], pane: Pane, buffer: Memory | None) -> Any:
        """On the worker's thread, with a result for each input, and the request's first pane."""


class Request(NamedTuple):
    panes: tuple[Pane, ...]
    time: int = 0  # the index of each source's frame
    probes: tuple[Probe, ...] = ()

    def slot(self, index: int) -> int:
        """A pane's place from request to request. Masks and paintings have their own."""
        pane = self.panes[index]
        return PAINTED if pane.painting else index if pane.mask is None else MASK


class Sinks(NamedTuple):
    """Where a request's pixels go. A pane without a sink is only there for the probes."""

    panes: Mapping[int, Sink]  # by index
    probes: Mapping[Probe, Memory] = {}


@dataclass
class Result:
    """After an error it holds what was finished by then."""

    request: Request
    outputs: dict[int, Output] = field(default_factory=dict)  # by the pane's index
    answers: dict[Probe, Any] = field(default_factory=dict)
    error: Exception | None = None  # CancelledError where a newer request took over
    seconds: float = 0.0
