"""Filters that need to know a whole film, such as how its camera moves."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

from culens.filters.framework.filter import Filter
from culens.filters.framework.traits import Traits
from culens.model.image import Metadata
from culens.model.placement import Placement, Size
from culens.model.samples import Array


class Film(Protocol):
    def times(self) -> Sequence[float]:
        """When each frame starts, in seconds, and then the end."""

    def size(self) -> Size:
        """Of a frame, in its own pixels."""

    def in_grey(self, indices: Sequence[int], side: int) -> Iterator[Array]:
        """Those frames, which must rise, as bytes with square pixels and no side above `side`."""


class FilmAnalysis(ABC):
    """Make it a frozen dataclass. Its result is kept on disk under its `repr`, for each film."""

    subject: ClassVar[str]  # completes "Analysing …"
    version: ClassVar[int] = 1  # raise it when the result changes

    @abstractmethod
    def of(self, film: Film) -> Array:
        """On a thread of its own. The frames that it reads count as its progress."""


@dataclass(frozen=True, eq=False)
class Analysed:
    """One object for as long as it is in use, so that it can be the key of a cache."""

    values: Array


class AnalysingFilter(Filter):
    """Another filter runs in its place, which it chooses for each frame."""

    _needs_film = True

    def _analysis(self) -> FilmAnalysis:
        raise NotImplementedError

    def _at(
        self,
        frame: Metadata,
        analysed: Analysed,
        source: Traits,
        given: Traits,
        coordinates: Placement,
    ) -> Filter:
        """`coordinates` maps the pixels that it is `given` to mask coordinates."""
        raise NotImplementedError

    def _rehearsed(self) -> Filter:
        """One that launches the same kernels."""
        raise NotImplementedError
