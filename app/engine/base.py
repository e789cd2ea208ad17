"""What every engine offers: whole results for export, and frames for the window."""

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike

from culens.engine import native
from culens.engine.plan import Stage, picks_of, plan, result_metadata
from culens.filters.framework.channels import with_channel_axis
from culens.filters.framework.strips import is_cancelled
from culens.filters.framework.traits import Traits
from culens.image import Image
from culens.samples import Array, DType, ValueRange
from culens.stack import Stack


@dataclass(frozen=True)
class Memory:
    """An OpenGL buffer's bytes, as CUDA or OpenGL has mapped them."""

    address: int
    byte_count: int
    on_device: bool

    def host_array(self, dtype: DTypeLike) -> Array:
        return np.frombuffer((ctypes.c_uint8 * self.byte_count).from_address(self.address), dtype)


@dataclass(frozen=True)
class Frame:
    """Lent memory for RGBA bytes, top row first: a PBO that CUDA or OpenGL has mapped.

    A frame smaller than the result gets it reduced.
    """

    address: int
    width: int
    height: int
    on_device: bool
    halvings: int = 0  # so many further levels are wanted, on the device only

    def host_array(self) -> Array:
        memory = Memory(self.address, self.width * self.height * 4, self.on_device)
        return memory.host_array(np.uint8).reshape(self.height, self.width, 4)


@dataclass(frozen=True)
class Display:
    """How a result becomes bytes: `range` is stretched to 0…1, then linear data is sRGB-encoded."""

    range: ValueRange = (0.0, 1.0)
    keep: bool = False  # also keep the result at full depth, for the inspector and the scopes

    def is_plain(self, traits: Traits) -> bool:
        return self.range == (0, 1) and not (traits.encoding.is_linear or traits.emits_light)


class Kept(Protocol):
    """A full-depth result. It is valid on the renderer's thread until its next draw."""

    def read(self, x: int, y: int, width: int, height: int) -> Array:
        """(height, width, channels) of a region inside it, as an export would hold them."""


@dataclass(frozen=True)
class Timing:
    indices: tuple[int, ...]  # fused steps share one time
    seconds: float


@dataclass(frozen=True)
class Drawn:
    traits: Traits
    timings: tuple[Timing, ...]  # of the steps that ran; the others came from the cache
    kept: Kept | None


class Renderer(ABC):
    """Draws frames and caches between them. Use it on one thread at a time."""

    def draw(
        self,
        image: Image,
        stack: Stack,
        frame: Frame,
        display: Display,
        cancelled: Callable[[], bool] = lambda: False,
    ) -> Drawn:
        """Fills the frame completely, or raises CulensError or CancelledError."""
        token = is_cancelled.set(cancelled)
        try:
            return self._draw(image, stack, frame, display)
        finally:
            is_cancelled.reset(token)

    def prepare(self, image: Image, stack: Stack, display: Display) -> None:  # noqa: B027
        """Starts, in the background, whatever a drag of this stack's controls would wait for."""

    def wait_until_prepared(self) -> None:  # noqa: B027
        """Blocks until that work is done."""

    @abstractmethod
    def close(self) -> None:
        """Frees all memory. The renderer may be used again."""

    @abstractmethod
    def _draw(self, image: Image, stack: Stack, frame: Frame, display: Display) -> Drawn: ...


class Engine(ABC):
    name: str  # "cuda" or "cpu"
    description: str
    notice: str | None = None  # why this is not the engine that was hoped for

    def render(self, image: Image, stack: Stack, dtype: DTypeLike | None = None) -> Image:
        """The result in the image's own type and range, or else over a native `dtype`'s range.

        Safe to call from any thread.
        """
        traits = native.traits_of(image)
        stages = plan(stack, traits)
        own = dtype is None or np.dtype(dtype) == image.pixels.dtype
        if own and not stages[0].indices:
            return native.with_pixels(image, with_channel_axis(np.array(image.pixels)))
        image = replace(image, _metadata=result_metadata(stack, traits, image._metadata))
        if own and not native.is_native(image) and (picks := picks_of(stages)):
            return native.with_pixels(image, with_channel_axis(picks.of(np.asarray(image.pixels))))
        wanted = traits.depth if own or dtype is None else np.dtype(dtype)
        pixels = self._render(native.native_pixels(image), stages, wanted)
        if own:
            pixels = native.in_own_values(pixels, image)
        if isinstance(image.pixels, np.ndarray) and np.may_share_memory(pixels, image.pixels):
            pixels = pixels.copy()
        return native.with_pixels(image, np.ascontiguousarray(pixels))

    def free_memory(self) -> None:  # noqa: B027
        """Gives back what `render` holds on to for its next call."""

    @abstractmethod
    def renderer(self) -> Renderer: ...

    @abstractmethod
    def _render(self, pixels: Array, stages: list[Stage], dtype: DType) -> Array: ...
