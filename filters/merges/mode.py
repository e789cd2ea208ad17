"""What a mode of merging declares, and what it is given."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from typing import ClassVar, Self, TypeVar

from numpy.typing import DTypeLike

from culens.filters.framework import Array, Gpu, Surface, Traits
from culens.filters.framework.filter import Filter
from culens.filters.framework.names import canonical, suggestion
from culens.model.errors import UsageError

MODES = (
    "hdr",
    "burst",
    "focus",
    "panorama",
)
ALIGN_HELP = "Moves the frames onto each other. Frames from a steady tripod can do without."
DEGHOST_HELP = "How readily what has moved is taken from one frame alone. 0 averages it."
MOST_HELD = 10  # of more frames than this, each is read again when it is needed again
Value = TypeVar("Value")


class Card(Gpu):
    """A merge is not rehearsed, so it may read back."""

    @abstractmethod
    def read(self, address: int, shape: int | tuple[int, ...], dtype: DTypeLike) -> Array: ...

    @abstractmethod
    def scope(self) -> AbstractContextManager[None]:
        """Memory that is taken inside is given back at the end, for the next frame to use."""


class Frames(ABC):
    """The pictures to merge, with the same size, channels and encoding.

    Only a few are held at a time, so visit them in order. Use it on the merge's own thread.
    """

    names: Sequence[str]
    reference: int  # whose size and position the result has

    def __len__(self) -> int:
        return len(self.names)

    @property
    @abstractmethod
    def original(self) -> "Frames":
        """These, unless they are the reduced copies of a preview."""

    @abstractmethod
    def traits(self, index: int) -> Traits: ...

    @abstractmethod
    def exposure(self, index: int) -> float | None:
        """In proportion to the light that it took in, by its tags."""

    @abstractmethod
    def white(self, index: int) -> float | None:
        """The value at which a raw file's sensor was full. None for other frames."""

    @abstractmethod
    def pixels(self, index: int) -> Array:
        """(height, width, channels) of a native type."""

    @abstractmethod
    def surface(self, index: int) -> Surface:
        """Inside `Mode.cuda`. It outlasts one further call, and the reference's all of them."""

    @abstractmethod
    def reduced(self, index: int, longest_side: int, grey: bool = False) -> tuple[Array, int]:
        """Float means of whole square cells, and their side. Grey has no axis of channels."""

    @abstractmethod
    def expect(self, indices: Sequence[int]) -> None:
        """Says which frames come next, so that they are read ahead. By default, all in order."""

    @abstractmethod
    def remembered(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """A small result on the host, which is made once for all settings."""


class Mode(Filter):
    """Its fields are its settings, as a filter's are. Defines `cpu` and `cuda`."""

    # Raw files are developed to linear light, whatever their settings say.
    needs_light: ClassVar[bool] = False

    def under(self, setting: str | None) -> Self:
        """With an edit's `merge` setting, unless that is another mode's."""
        name, *pairs = (setting or "").split(" ")
        changes = dict(pair.partition("=")[::2] for pair in pairs if pair)
        return self.from_values(self.values() | changes) if name == self.name else self

    def setting_for(self, wanted: Self) -> str | None:
        """What `under` needs to make the other of this one."""
        own, values = self.values(), wanted.values()
        changed = [each for each in self.parameters if values[each.name] != own[each.name]]
        pairs = [f"{each.name}={each.text(values[each.name])}" for each in changed]
        return " ".join([self.name, *pairs]) if pairs else None

    def reference_of(self, frames: Frames) -> int:
        """Where the user names none."""
        return 0

    def result_of(self, frames: Frames) -> Traits:
        return frames.traits(frames.reference)

    def cpu(self, frames: Frames) -> Array:
        """(height, width, channels) of any native type."""
        raise NotImplementedError

    def cuda(self, gpu: Card, frames: Frames, target: Surface) -> None:
        raise NotImplementedError


def find_mode(name: object) -> type[Mode]:
    if (found := canonical(str(name))) not in MODES:
        hint = suggestion(str(name), MODES)
        raise UsageError(f"the mode must be one of {', '.join(MODES)}, not {name!r:.40}{hint}")
    module = importlib.import_module(f"culens.filters.merges.{found}")
    kind: type[Mode] = getattr(module, found.title())
    return kind
