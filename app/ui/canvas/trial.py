"""Tries OpenGL and sharing as the canvas does, and prints the findings for `culens doctor`."""

import json

from OpenGL import GL
from PySide6.QtGui import QGuiApplication, QOffscreenSurface, QOpenGLContext

from culens.engine.cuda import driver
from culens.errors import CudaError
from culens.interop.lending import LendableBuffer
from culens.interop.registration import Access, card_of_opengl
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
    findings = {key: GL.glGetString(name).decode(errors="replace") for key, name in names.items()}
    try:
        device = driver.open_device(card_of_opengl(driver.open_device()))
        findings["gpu"] = device.name
        buffer = LendableBuffer(4096, device, Access.WRITE_ONLY)
        buffer.lend()
        buffer.delete()
        if buffer.reason:
            findings["unshared"] = buffer.reason
    except CudaError as error:
        findings["unshared"] = str(error)
    context.doneCurrent()
    return findings


if __name__ == "__main__":
    configure_opengl()
    application = QGuiApplication([])
    print(json.dumps(try_opengl()))
