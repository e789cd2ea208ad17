"""Moves pixels between arrays of any layout and the surfaces that kernels use."""

import copy
import functools
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from culens.engine.cuda.device import Device
from culens.engine.cuda.queue import Queue
from culens.engine.sinks import Strided
from culens.filters.framework.arguments import (
    PIXEL_TYPES,
    RGB_BYTES,
    Picture,
    Pointing,
    Record,
    Surface,
    constant,
    samples_for,
)
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.traits import Traits
from culens.model.errors import UsageError
from culens.model.image import DevicePixels
from culens.model.placement import Picks, Placement, Region
from culens.model.samples import NATIVE_TYPES, UINT8, Array, DType, full_range, type_limits

_GATHER = kernel(__file__, "gather", block=(64, 4), run=(1, 4))
_SCATTER = kernel(__file__, "scatter", block=(64, 4), run=(1, 4))
_FIND_MISSING = kernel(__file__, "find_missing", block=(64, 4), run=(1, 4))
_PASTE = kernel(__file__, "paste_tile")
_COPY = kernel(__file__, "copy_picked")
_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long long"}
_FLOATS = {2: "Half", 4: "float", 8: "double"}


class CardPixels(DevicePixels):
    """An image's pixels that the engine of the same card reads where they lie."""

    def __init__(self, device: Device, array: Strided, owner: object = None) -> None:
        self.device, self.array, self._owner = device, array, owner
        self.shape, self.dtype = array.shape, array.dtype

    def __getitem__(self, window: tuple[slice, slice]) -> Array:
        raise UsageError("a device array stays on the card")


def as_surface(array: Strided) -> Surface | None:
    """The same memory, if kernels can use it as it is."""
    (height, width, count), dtype = array.shape, array.dtype
    is_packed = array.strides[: 2 + (count > 1)] == (width * count, count, 1)[: 2 + (count > 1)]
    is_planar = not is_packed and array.strides == (width, 1, width * height)
    if dtype not in NATIVE_TYPES or not (is_packed or is_planar):
        return None
    is_reversed, has_runs = array.bgr and count > 2, width % 4 == 0
    if is_packed and count == 4 and not is_reversed:
        stored, alignment = PIXEL_TYPES[dtype], 16 if has_runs else 4 * dtype.itemsize
    elif is_packed and count == 3 and dtype == UINT8 and has_runs and not is_reversed:
        stored, alignment = RGB_BYTES, 4
    else:
        stored = samples_for(dtype, count, is_planar, is_reversed, has_runs)
        alignment = dtype.itemsize * (4 if has_runs else 1)
    if array.address % alignment:
        return None
    return Surface(
        array.address, (width, height), stored, count if count % 2 else 4, flag=array.flag
    )


def surface_of(queue: Queue, array: Strided, traits: Traits) -> Surface:
    """In a stored type that everything reads: the same memory, or else a copy from the pool."""
    if (found := as_surface(array)) and not found.is_samples:
        return Surface(found.address, found.size, found.stored, traits.device_channels)
    gather(queue, array, surface := queue.image(traits, traits.depth))
    return surface


def contiguous(address: int, traits: Traits, dtype: DType) -> Strided:
    shape = traits.height, traits.width, traits.channels
    return Strided(address, shape, (traits.width * traits.channels, traits.channels, 1), dtype)


def gather(gpu: Gpu, array: Strided, target: Surface) -> None:
    gpu.launch(_GATHER, target.size, array=_record(array), target=target)


def scatter(gpu: Gpu, source: Surface, array: Strided) -> None:
    gpu.launch(_SCATTER, source.size, source=source, array=_record(array))


def has_missing(queue: Queue, arrays: Sequence[Strided]) -> bool:
    """Whether any value is NaN or infinite. It waits for the card."""
    queue.arena.start_step()
    found = queue.buffer("unsigned", 1, zeroed=True)
    for array in arrays:
        height, width, _ = array.shape
        size: dict[str, Any] = {"width": width, "height": height}
        queue.launch(_FIND_MISSING, (width, height), array=_record(array), found=found, **size)
    return bool(queue.read(found.address, 1, np.uint32)[0])


def copy_picked(gpu: Gpu, source: Strided, picks: Picks, target: Strided) -> None:
    """Bit for bit, whatever the type."""
    height, width, count = target.shape
    if target.overlaps_source:
        byte_count = height * width * count * target.dtype.itemsize
        address = gpu.buffer("unsigned char", byte_count).address
        between = Strided(address, target.shape, (width * count, count, 1), target.dtype)
        copy_picked(gpu, source, picks, between)
        source, picks = between, Placement().picks((width, height))
    if picks.transposed:
        source = source._replace(strides=(source.strides[1], source.strides[0], source.strides[2]))
    bits = np.dtype(f"u{source.dtype.itemsize}")
    gpu.launch(
        _COPY,
        (width, height),
        source=_record(source._replace(dtype=bits)),
        target=_record(target._replace(dtype=bits)),
        rows=gpu.table("int", picks.rows),
        columns=gpu.table("int", picks.columns),
        width=width,
        height=height,
    )


def paste(gpu: Gpu, source: Surface, kept: Region, target: Picture, place: Region) -> None:
    sides: dict[str, Any] = kept._asdict() | {"left": place.x, "top": place.y}
    gpu.launch(_PASTE, kept[2:], source=source, target=target, **sides)


def cut(device: Device, pixels: Any, region: Region) -> Any:
    """Pixels on this card stay where they lie."""
    if not (isinstance(pixels, CardPixels) and pixels.device is device):
        return pixels[region.slices]
    part = copy.copy(pixels)
    part.array, part.shape = pixels.array.part(region), (*region[:1:-1], pixels.shape[2])
    return part


def upload(queue: Queue, pixels: Array, traits: Traits) -> Surface:
    """Widens to four channels on the card, which is quicker and sends fewer bytes."""
    surface = queue.image(traits, pixels.dtype)
    if traits.channels == 4:
        queue.device.upload(surface.address, pixels, queue.stream)
    else:
        staging = _staging(queue, traits, pixels.dtype)
        queue.device.upload(staging.address, pixels, queue.stream)
        gather(queue, staging, surface)
    return surface


def download(
    queue: Queue, surface: Surface, traits: Traits, dtype: DType, out: Array | None = None
) -> Array:
    address = surface.address
    if traits.channels != 4:
        scatter(queue, surface, staging := _staging(queue, traits, dtype))
        address = staging.address
    out = np.empty((traits.height, traits.width, traits.channels), dtype) if out is None else out
    queue.device.download(out, address, queue.stream)
    return out


def read_region(queue: Queue, surface: Surface, traits: Traits, region: Region) -> Array:
    """(height, width, channels) from a surface of the traits' depth."""
    stored = traits._replace(colours=3, alpha=surface.stored != RGB_BYTES, data_channel=False)
    queue.arena.start_step()
    copy = queue.scratch(region[2:], 4, PIXEL_TYPES[traits.depth])
    gather(queue, contiguous(surface.address, stored, traits.depth).part(region), copy)
    pixels = queue.read(copy.address, (region.height, region.width, 4), traits.depth)
    return pixels[..., [0, 1, 2][: traits.colours] + [3] * (traits.device_channels - 3)]


def _staging(queue: Queue, traits: Traits, dtype: DType) -> Strided:
    """From the steps' working memory, which is idle before and after them."""
    queue.arena.start_step()
    byte_count = traits.width * traits.height * traits.channels * dtype.itemsize
    return contiguous(queue.arena.take(byte_count), traits, dtype)


@functools.lru_cache(maxsize=64)
def _record(array: Strided) -> Record:
    dtype = array.dtype
    if dtype.kind == "f":
        element = _FLOATS[dtype.itemsize]
    else:
        element = f"{'signed' if dtype.kind == 'i' else 'unsigned'} {_INTEGERS[dtype.itemsize]}"
    ends = *full_range(dtype), *type_limits(dtype)
    layout = struct.pack("<Q3q4d", array.address, *array.strides, *ends)
    return Record(
        "StridedArray",
        _GATHER.file,
        layout=Pointing(f"alignas(8) Layout<{element}> {{}}", layout),
        channels=constant(array.shape[2]),
        is_float=constant(dtype.kind == "f"),
        is_native=constant(dtype in NATIVE_TYPES),
        bgr=array.bgr,
    )
