"""Particles live in device memory, and a kernel writes their vertices into a VBO each frame."""

import ctypes

import numpy as np
from animation import Animation
from kernels import load_kernel
from numpy.typing import NDArray
from OpenGL import GL
from pycuda.driver import to_device
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QApplication

from culens.interop import SharedBuffer

COUNT, BLOCK, SECONDS = 500_000, 256, 0.01


def first_states() -> NDArray[np.float32]:
    """Two arms, on orbits that are nearly circles."""
    random = np.random.default_rng(0)
    radius = random.uniform(0.05, 0.95, COUNT)
    direction = np.exp(1j * (np.pi * np.arange(COUNT) + random.normal(4 * radius, 0.4)))
    speed = radius * np.sqrt(0.1 * (radius**2 + 0.02) ** -1.5) * random.uniform(0.9, 1, COUNT)
    states = np.column_stack([radius * direction, 1j * speed * direction])
    return states.astype(np.complex64).view(np.float32)


class Particles(Animation):
    def __init__(self) -> None:
        super().__init__("particles")
        self.kernel = load_kernel("particles")
        self.states = to_device(first_states())

    def initializeGL(self) -> None:
        super().initializeGL()
        self.vertices = SharedBuffer((COUNT, 3), np.float32)

    def paintGL(self) -> None:
        with self.vertices.mapped("w") as vertices:
            arguments = self.states, vertices, np.int32(COUNT), np.float32(SECONDS)
            self.kernel(*arguments, block=(BLOCK, 1, 1), grid=(-(-COUNT // BLOCK), 1))

        self.begin_frame()
        GL.glBindBuffer(GL.GL_ARRAY_BUFFER, self.vertices.id)
        GL.glVertexAttribPointer(0, 3, GL.GL_FLOAT, False, 0, ctypes.c_void_p(0))
        GL.glEnableVertexAttribArray(0)
        GL.glEnable(GL.GL_BLEND)
        GL.glBlendFunc(GL.GL_ONE, GL.GL_ONE)
        GL.glDrawArrays(GL.GL_POINTS, 0, COUNT)

    def closeEvent(self, event: QCloseEvent) -> None:
        self.makeCurrent()
        self.vertices.close()
        self.states.free()


if __name__ == "__main__":
    application = QApplication([])
    window = Particles()
    window.show()
    application.exec()
