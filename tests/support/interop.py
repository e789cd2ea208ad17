"""NVIDIA's graphics interop calls for the emulated device, with the driver's rules asserted."""

import ctypes
import enum
import threading
from collections import Counter
from types import SimpleNamespace

import numpy as np
from cuda.bindings import driver
from OpenGL import GL
from PySide6.QtGui import QOpenGLContext

OK = driver.CUresult.CUDA_SUCCESS
TARGET = GL.GL_COPY_READ_BUFFER
WRITE_DISCARD = 2
# The texture formats that tests register, with their channels and type. CUDA has no three.
LAYOUTS = {
    GL.GL_R8: (1, GL.GL_RED, np.uint8, GL.GL_UNSIGNED_BYTE),
    GL.GL_RG16: (2, GL.GL_RG, np.uint16, GL.GL_UNSIGNED_SHORT),
    GL.GL_RGBA8: (4, GL.GL_RGBA, np.uint8, GL.GL_UNSIGNED_BYTE),
    GL.GL_RGBA16F: (4, GL.GL_RGBA, np.float16, GL.GL_HALF_FLOAT),
    GL.GL_RGBA32F: (4, GL.GL_RGBA, np.float32, GL.GL_FLOAT),
}


class Kind(enum.Enum):
    BUFFER = enum.auto()
    TEXTURE = enum.auto()


class EmulatedInterop:
    """Maps with OpenGL and lends the memory to the device. Put a status in `failures` to fail."""

    CUGLDeviceList = driver.CUGLDeviceList
    CUmemorytype = driver.CUmemorytype
    CUDA_MEMCPY2D = driver.CUDA_MEMCPY2D

    def __init__(self, device):
        self.device = device
        self.card = 0
        self.failures = {}
        self.calls = Counter()
        self.resources = {}

    def install(self, monkeypatch):
        for module in ("interop.registration", "engine.cuda.driver"):
            monkeypatch.setattr(f"culens.{module}.bindings", lambda: self)
        return self

    def __getattr__(self, name):
        function = object.__getattribute__(self, f"_{name}")

        def checked(*arguments):
            assert threading.current_thread() is threading.main_thread()
            assert QOpenGLContext.currentContext(), f"{name} without an OpenGL context"
            self.device._need_context()
            self.calls[name] += 1
            if name in self.failures:
                return (getattr(driver.CUresult, self.failures[name]), None)
            return OK, *(function(*arguments) or ())

        return checked

    def _cuGLGetDevices(self, most, which):
        return 1, [driver.CUdevice(self.card)]

    def _cuGraphicsGLRegisterBuffer(self, buffer, flags):
        assert GL.glIsBuffer(buffer)
        return self._register(Kind.BUFFER, buffer, flags)

    def _cuGraphicsGLRegisterImage(self, texture, target, flags):
        assert GL.glIsTexture(texture)
        assert target == GL.GL_TEXTURE_2D
        return self._register(Kind.TEXTURE, texture, flags)

    def _register(self, kind, name, flags):
        handle = self.calls.total()
        self.resources[handle] = SimpleNamespace(kind=kind, id=name, flags=flags, address=None)
        return (driver.CUgraphicsResource(handle),)

    def _cuGraphicsUnregisterResource(self, handle):
        resource = self.resources.pop(int(handle))
        assert resource.address is None, "unregistered while mapped"
        assert resource.kind is Kind.TEXTURE or GL.glIsBuffer(resource.id), "deleted first"

    def _cuGraphicsMapResources(self, count, handle, stream):
        resource = self.resources[int(handle)]
        assert resource.address is None, "mapped twice"
        if resource.kind is Kind.TEXTURE:
            resource.address = int(handle)
            return
        GL.glBindBuffer(TARGET, resource.id)
        resource.size = int(GL.glGetBufferParameteriv(TARGET, GL.GL_BUFFER_SIZE))
        resource.address = int(GL.glMapBuffer(TARGET, GL.GL_READ_WRITE))
        GL.glBindBuffer(TARGET, 0)
        if resource.flags == WRITE_DISCARD:
            ctypes.memset(resource.address, 0xA5, resource.size)
        self.device.lend(resource.address, resource.size)

    def _cuGraphicsUnmapResources(self, count, handle, stream):
        resource = self.resources[int(handle)]
        assert resource.address is not None, "not mapped"
        if resource.kind is Kind.BUFFER:
            del self.device.lent[resource.address]
            GL.glBindBuffer(TARGET, resource.id)
            GL.glUnmapBuffer(TARGET)
            GL.glBindBuffer(TARGET, 0)
        resource.address = None

    def _cuGraphicsResourceGetMappedPointer(self, handle):
        resource = self.resources[int(handle)]
        return driver.CUdeviceptr(resource.address), resource.size

    def _cuGraphicsSubResourceGetMappedArray(self, handle, layer, level):
        return (driver.CUarray(self.resources[int(handle)].address),)

    def _cuMemcpy2DAsync(self, copy, stream):
        reads = copy.srcMemoryType == driver.CUmemorytype.CU_MEMORYTYPE_ARRAY
        resource = self.resources[int(copy.srcArray if reads else copy.dstArray)]
        assert resource.address is not None, "not mapped"
        GL.glBindTexture(GL.GL_TEXTURE_2D, resource.id)
        width, height, stored = (
            int(GL.glGetTexLevelParameteriv(GL.GL_TEXTURE_2D, 0, name))
            for name in (GL.GL_TEXTURE_WIDTH, GL.GL_TEXTURE_HEIGHT, GL.GL_TEXTURE_INTERNAL_FORMAT)
        )
        channels, layout, dtype, element = LAYOUTS[stored]
        row = width * channels * np.dtype(dtype).itemsize
        pitch = copy.dstPitch if reads else copy.srcPitch
        assert (copy.WidthInBytes, copy.Height, pitch) == (row, height, row)
        memory = ctypes.c_void_p(int(copy.dstDevice if reads else copy.srcDevice))
        alignment = GL.GL_PACK_ALIGNMENT if reads else GL.GL_UNPACK_ALIGNMENT
        GL.glPixelStorei(alignment, 1)
        if reads:
            GL.glGetTexImage(GL.GL_TEXTURE_2D, 0, layout, element, memory)
        else:
            GL.glTexSubImage2D(GL.GL_TEXTURE_2D, 0, 0, 0, width, height, layout, element, memory)
        GL.glPixelStorei(alignment, 4)
        GL.glBindTexture(GL.GL_TEXTURE_2D, 0)
