"""Device arrays: other libraries' in, culens's own out, and private copies of them to show."""

import functools
import math
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from culens.engine import native
from culens.engine.cuda import driver, layout
from culens.engine.cuda.device import Device
from culens.engine.cuda.engine import shared_queue
from culens.engine.cuda.layout import CardPixels
from culens.engine.cuda.queue import Queue
from culens.engine.sinks import Strided
from culens.filters.framework.arguments import BYTES_OF, PIXEL_TYPES, Surface
from culens.filters.framework.gpu import kernel
from culens.filters.framework.traits import Traits
from culens.model.errors import UsageError
from culens.model.image import Image, Layout, Metadata, check_batch
from culens.model.missing import ALPHA_ROUNDING
from culens.model.placement import Region
from culens.model.samples import Array, DType, ValueRange, from_unit

STAYS_ON_CARD = 'a device array stays on the card, so it cannot use engine="cpu"'
_PLAIN = Metadata()
_DLPACK_CUDA = 2
_DLPACK_MANAGED = 13
_FIND_RANGE = kernel(__file__, "find_range", run=(1, 32))
_STRETCH = kernel(__file__, "stretch")

# From the least and greatest finite value to the range that means black and white.
Fit = Callable[[float, float], ValueRange | None]


class ArrayView(NamedTuple):
    """A device array in its own order of axes."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements
    dtype: DType
    owner: object

    def items(self, layout: Layout, bgr: bool, most: int | None = None) -> list[Strided]:
        """The image, or each of a batch."""
        check_batch(self.shape, self.dtype, layout)
        is_batch = layout.startswith("n")
        shape, strides = self.shape[is_batch:], self.strides[is_batch:]
        first = int("chw" in layout and len(shape) == 3)
        height, width, count = (*shape[first:], *shape[:first], 1)[:3]
        down, across, deep = (*strides[first:], *strides[:first], 1)[:3]
        apart = self.strides[0] * self.dtype.itemsize
        return [
            Strided(
                self.address + index * apart,
                (height, width, count),
                (down, across, deep),
                self.dtype,
                bgr,
            )
            for index in range(self.shape[0] if is_batch else 1)[:most]
        ]

    def values(self, layout: Layout) -> list[Strided]:
        """All of them, as one image where they are packed."""
        if self.strides != packed_strides(self.shape) or not layout.startswith("n"):
            return self.items(layout, False)
        length = math.prod(self.shape[-2:])
        rows = math.prod(self.shape[:-2])
        return [Strided(self.address, (rows, length, 1), (length, 1, 1), self.dtype)]

    def overlaps(self, other: "ArrayView") -> bool:
        (start, end), (other_start, other_end) = self._extent(), other._extent()
        return start < other_end and other_start < end

    def _extent(self) -> tuple[int, int]:
        spans = [(side - 1) * step for side, step in zip(self.shape, self.strides, strict=True)]
        below, above = sum(min(span, 0) for span in spans), sum(max(span, 0) for span in spans)
        size = self.dtype.itemsize
        return self.address + below * size, self.address + (above + 1) * size


class Exported:
    """Finished contents of contiguous memory, for `cupy.asarray` and `torch.from_dlpack`."""

    def __init__(self, address: int, shape: tuple[int, ...], dtype: DType, card: int) -> None:
        self.shape = shape
        self.dtype = dtype
        self._address, self._card = address, card

    def __repr__(self) -> str:
        return f"<culens device array {self.shape} {self.dtype}>"

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        data = self._checked_address(), False
        return {"shape": self.shape, "typestr": self.dtype.str, "data": data, "version": 3}

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CUDA, self._card

    def __dlpack__(self, *, stream: object = None, **options: Any) -> object:
        """The result is complete, so the consumer's stream has nothing to wait for."""
        from cuda.core.utils import StridedMemoryView

        with driver.open_device(self._card).current():
            view = StridedMemoryView.from_cuda_array_interface(self, stream_ptr=-1)
            return view.__dlpack__(**options)

    def _checked_address(self) -> int:
        return self._address


class DeviceArray(Exported):
    """A result, which owns its memory."""

    def __init__(self, queue: Queue, shape: tuple[int, ...], dtype: DType) -> None:
        byte_count = math.prod(shape) * dtype.itemsize
        super().__init__(queue.results.take(byte_count), shape, dtype, queue.device.ordinal)
        weakref.finalize(self, queue.results.give_back, self._address, byte_count)


def is_device_array(array: Any) -> bool:
    if hasattr(array, "__dlpack_device__"):
        return array.__dlpack_device__()[0] in (_DLPACK_CUDA, _DLPACK_MANAGED)
    return hasattr(array, "__cuda_array_interface__")


def device_of(array: Any) -> Device:
    """Call it outside `current()`."""
    if type(array).__module__.startswith("pycuda"):
        from pycuda.driver import Context

        # pycuda.autoinit makes a context of its own, whose work waiting for ours would miss.
        if Context.get_current():
            Context.synchronize()
    has_dlpack = hasattr(array, "__dlpack_device__")
    return driver.open_device(int(array.__dlpack_device__()[1]) if has_dlpack else None)


def view_of(array: Any, queue: Queue) -> ArrayView:
    """Work on the queue from here on comes after the work that produces the array."""
    if hasattr(array, "__dlpack__") and not isinstance(array, Exported):
        from cuda.core.utils import StridedMemoryView

        try:
            # PyTorch hands out no tensor that has a gradient.
            array = array.detach() if getattr(array, "requires_grad", False) else array
            view = StridedMemoryView.from_dlpack(array, stream_ptr=queue.stream.handle)
            shape, dtype = tuple(view.shape), np.dtype(view.dtype)
        except (BufferError, TypeError, NotImplementedError) as error:
            raise UsageError(f"this device array cannot be used: {error}") from error
        return ArrayView(view.ptr, shape, view.strides or packed_strides(shape), dtype, view)

    interface = array.__cuda_array_interface__
    shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
    # Many producers name no stream and work on one all the same.
    queue.device.synchronize()
    strides = tuple(step // dtype.itemsize for step in interface.get("strides") or ())
    return ArrayView(
        int(interface["data"][0]), shape, strides or packed_strides(shape), dtype, array
    )


def borrowed_image(
    device: Device, array: Strided, owner: object = None, metadata: Metadata = _PLAIN
) -> Image:
    """Over the caller's memory, without a copy."""
    return Image(CardPixels(device, array, owner), _metadata=metadata)  # type: ignore[arg-type]


def on_card(device: Device, pixels: Array) -> DeviceArray:
    with shared_queue(device) as queue:
        made = DeviceArray(queue, pixels.shape, pixels.dtype)
        device.upload(made._address, np.ascontiguousarray(pixels), queue.stream)
        queue.stream.synchronize()
    return made


def on_host(array: Any) -> Array:
    """An exact copy of any library's device array."""
    with shared_queue(device_of(array)) as queue:
        view = view_of(array, queue)
        if 0 in view.shape:
            return np.empty(view.shape, view.dtype)
        start, end = view._extent()
        data = queue.read(start, end - start, np.uint8)
    strides = [step * view.dtype.itemsize for step in view.strides]
    return np.ndarray(view.shape, view.dtype, data, view.address - start, strides)


def check_out(shape: tuple[int, ...], dtype: DType, wanted: tuple[int, ...], own: DType) -> None:
    if (shape, dtype) != (wanted, own):
        raise UsageError(f"out must have the shape {wanted} and type {own}, not {shape} {dtype}")


@functools.lru_cache(maxsize=16)
def packed_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class _Survey(NamedTuple):
    """The ranges are NaN where no value is finite."""

    colour: ValueRange
    last: ValueRange
    has_missing: bool


class ResidentPixels(layout.CardPixels):
    def __init__(self, queue: Queue, traits: Traits, dtype: np.dtype[Any]) -> None:
        stored = PIXEL_TYPES[traits.depth]
        byte_count = traits.width * traits.height * BYTES_OF[stored]
        address = queue.results.take(byte_count)
        weakref.finalize(self, queue.results.give_back, address, byte_count, True)
        self.surface = Surface(address, traits.size, stored, traits.device_channels)
        self._traits, rgba = traits, Traits(*traits.size, 3, True, traits.depth, traits.encoding)
        super().__init__(queue.device, layout.contiguous(address, rgba, traits.depth))
        self.shape, self.dtype = (traits.height, traits.width, traits.channels), dtype
        self.value_range: ValueRange | None = None
        self.has_alpha = True

    def __getitem__(self, window: tuple[slice, slice]) -> Array:
        rows, columns = (
            range(*part.indices(side)) for part, side in zip(window, self.shape, strict=False)
        )
        region = Region(
            columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start
        )
        with shared_queue(self.device) as queue:
            if region == (0, 0, *self.surface.size):
                pixels = layout.download(queue, self.surface, self._traits, self._traits.depth)
            else:
                pixels = layout.read_region(queue, self.surface, self._traits, region)
        pixels = pixels[:: rows.step, :: columns.step]
        like = Image(
            np.empty((1, 1), self.dtype), value_range=self.value_range, alpha=self.has_alpha
        )
        return native.in_own_values(pixels, like)

    def ends(self) -> Array:
        """The least and the greatest value, as a picture of two pixels."""
        with shared_queue(self.device) as queue:
            ends = _survey(queue, self.surface).colour
        return from_unit(np.array([ends], np.float32), self.dtype)


def resident_images(array: Any, order: Layout, bgr: bool, fit: Fit) -> list[Image]:
    """The array may change once this returns."""
    with shared_queue(device_of(array)) as queue:
        given, copies = view_of(array, queue), []
        for item in given.items(order, bgr):
            traits = native.traits_of(borrowed_image(queue.device, item))
            copies.append(ResidentPixels(queue, traits, given.dtype))
            layout.gather(queue, item, copies[-1].surface)
        surveys = [_survey(queue, each.surface) for each in copies if given.dtype.kind == "f"]
        alpha = not any(max(-each.last[0], each.last[1] - 1) > ALPHA_ROUNDING for each in surveys)
        ranges = [each.colour for each in surveys] + [each.last for each in surveys if not alpha]
        fitted = [None, *(fit(*each) for each in ranges)][-1]
        if fitted:
            low, scale, has_alpha = fitted[0], 1 / (fitted[1] - fitted[0]), int(alpha)
            for each in copies:
                each.value_range, each.has_alpha, own = fitted, alpha, each.surface
                queue.launch(
                    _STRETCH, own.size, pixels=own, low=low, scale=scale, has_alpha=has_alpha
                )
        queue.stream.synchronize()
    metadata = Metadata(no_data=math.nan) if any(each.has_missing for each in surveys) else _PLAIN
    return [Image(each, value_range=fitted, alpha=alpha, _metadata=metadata) for each in copies]  # type: ignore[arg-type]


def _survey(queue: Queue, surface: Surface) -> _Survey:
    queue.arena.start_step()
    ends = queue.buffer("unsigned", 5, zeroed=True)
    queue.launch(_FIND_RANGE, surface.size, source=surface, ends=ends)
    bits = queue.read(ends.address, 5, np.uint32)
    found = np.where(bits >> 31, bits & 0x7FFFFFFF, ~bits).view(np.float32).tolist()
    return _Survey((-found[0], found[1]), (-found[2], found[3]), bool(bits[4]))
