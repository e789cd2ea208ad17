"""Tries OpenGL and sharing as the canvas does, and prints the findings for `culens doctor`."""

import json

import numpy as np
from PySide6.QtGui import QGuiApplication, QOffscreenSurface, QOpenGLContext

from culens.engine.cuda import driver
from culens.engine.cuda.device import Device
from culens.interop.lending import LendableBuffer
from culens.interop.opengl import GL, string
from culens.interop.registration import Access, card_of_opengl
from culens.model.errors import CudaError
from culens.ui.canvas.surface import configure_opengl, context_problem, surface_format


def try_opengl() -> dict[str, str]:
    context, surface = QOpenGLContext(), QOffscreenSurface()
    context.setFormat(surface_format())
    surface.setFormat(surface_format())
    surface.create()
    usable = context.create() and context.makeCurrent(surface)
    if problem := context_problem(context if usable else None):
        return {"problem": problem}
    names = {"renderer": GL.GL_RENDERER, "version": GL.GL_VERSION}
    findings = {key: string(name) for key, name in names.items()}
    try:
        device = driver.open_device(card_of_opengl(driver.open_device()))
        findings["gpu"] = device.name
        if problem := _sharing_problem(device):
            findings["unshared"] = problem
    except CudaError as error:
        findings["unshared"] = str(error)
    context.doneCurrent()
    return findings


def _sharing_problem(device: Device) -> str | None:
    """CUDA writes a buffer, and OpenGL reads it back."""
    written = np.arange(1024, dtype=np.uint32)
    read, buffer = np.zeros_like(written), LendableBuffer(written.nbytes, device, Access.WRITE_ONLY)
    with device.current():
        stream = device.new_stream()
    address = buffer.lend(stream.handle)
    if buffer.on_device:
        with device.current():
            device.upload(address, written, stream)
        buffer.take_back()
        buffer.read_into(read)
    buffer.delete()
    is_same = np.array_equal(read, written)
    return buffer.reason or (None if is_same else "OpenGL does not see what CUDA writes")


if __name__ == "__main__":
    configure_opengl()
    application = QGuiApplication([])
    print(json.dumps(try_opengl()))
