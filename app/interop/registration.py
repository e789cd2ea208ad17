"""OpenGL objects registered with CUDA.

PyCUDA is never built with its GL module, so these calls go through NVIDIA's bindings, on the
context that PyCUDA holds. Each needs the OpenGL context current as well.
"""

import contextlib
import enum
from typing import Any

from culens.engine.cuda.device import Device
from culens.engine.cuda.driver import bindings, call
from culens.model.errors import CudaError

_MOST_CARDS = 16
_CAUSES = {
    "CUDA_ERROR_OPERATING_SYSTEM": "OpenGL does not run on the NVIDIA card",
    "CUDA_ERROR_INVALID_GRAPHICS_CONTEXT": "OpenGL does not run on the NVIDIA card",
    "CUDA_ERROR_INVALID_DEVICE": "OpenGL runs on another card than CUDA",
    "CUDA_ERROR_UNKNOWN": "the driver cannot share memory with this display",
}


class Access(enum.IntEnum):
    """CUgraphicsRegisterFlags."""

    READ_WRITE = 0
    WRITE_ONLY = 2  # WRITE_DISCARD: the old contents are lost at each map


def card_of_opengl(device: Device) -> int:
    """The card that draws the current OpenGL context, or else the device's own."""
    with contextlib.suppress(CudaError, AttributeError), device.current():
        every = bindings().CUGLDeviceList.CU_GL_DEVICE_LIST_ALL
        count, cards = call("cuGLGetDevices", _MOST_CARDS, every)
        if count:
            return int(cards[0])
    return device.ordinal


class Registration:
    """Mapping and unmapping synchronise OpenGL with the given CUDA stream, and with no other."""

    def __init__(self, device: Device, function: str, *arguments: int) -> None:
        self._device = device
        with device.current():
            (self._resource,) = call(function, *arguments, causes=_CAUSES)
        # One release of the bindings reports success here without having registered.
        if not int(self._resource):
            raise CudaError(f"{function} gave no handle; update cuda-bindings")

    def map_buffer(self, byte_count: int, stream: int) -> int:
        """The address, which can differ from one map to the next."""
        address, size = self._map(stream, "cuGraphicsResourceGetMappedPointer")
        if size < byte_count:
            self.unmap(stream)
            raise CudaError(f"CUDA mapped {size} bytes of a buffer of {byte_count}")
        return int(address)

    def copy_texture(
        self, address: int, rows: int, row_bytes: int, to_texture: bool, stream: int
    ) -> None:
        """Between the texture's base level and contiguous device memory."""
        (array,) = self._map(stream, "cuGraphicsSubResourceGetMappedArray", 0, 0)
        try:
            copy, kinds = bindings().CUDA_MEMCPY2D(), bindings().CUmemorytype
            copy.WidthInBytes, copy.Height = row_bytes, rows
            if to_texture:
                copy.srcMemoryType, copy.srcDevice = kinds.CU_MEMORYTYPE_DEVICE, address
                copy.dstMemoryType, copy.dstArray = kinds.CU_MEMORYTYPE_ARRAY, array
            else:
                copy.srcMemoryType, copy.srcArray = kinds.CU_MEMORYTYPE_ARRAY, array
                copy.dstMemoryType, copy.dstDevice = kinds.CU_MEMORYTYPE_DEVICE, address
            copy.srcPitch = copy.dstPitch = row_bytes
            with self._device.current():
                call("cuMemcpy2DAsync", copy, stream)
        finally:
            self.unmap(stream)

    def unmap(self, stream: int) -> None:
        with self._device.current():
            call("cuGraphicsUnmapResources", 1, self._resource, stream)

    def close(self) -> None:
        """Ignores errors, since a lost CUDA context has freed the registration already."""
        with contextlib.suppress(CudaError), self._device.current():
            call("cuGraphicsUnregisterResource", self._resource)

    def _map(self, stream: int, getter: str, *arguments: int) -> list[Any]:
        with self._device.current():
            call("cuGraphicsMapResources", 1, self._resource, stream)
            try:
                return call(getter, self._resource, *arguments)
            except CudaError:
                self.unmap(stream)
                raise
