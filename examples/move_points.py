"""Host points go into a vertex buffer, a kernel moves them there, and they are read back."""

import numpy as np
from kernels import load_kernel
from numpy.typing import NDArray
from PySide6.QtGui import QGuiApplication, QOffscreenSurface, QOpenGLContext

from culens.interop import SharedBuffer

BLOCK = 256


def moved(points: NDArray[np.float32]) -> NDArray[np.float32]:
    """Needs a current OpenGL context."""
    kernel, count = load_kernel("move_points"), len(points)
    with SharedBuffer.from_array(points) as buffer:
        with buffer.mapped() as array:
            kernel(array, np.int32(count), block=(BLOCK, 1, 1), grid=(-(-count // BLOCK), 1))
        # Here glDrawArrays could draw from buffer.id.
        print("route:", buffer.route)
        return buffer.read()


if __name__ == "__main__":
    application = QGuiApplication([])
    surface, context = QOffscreenSurface(), QOpenGLContext()
    surface.create()
    context.create()
    context.makeCurrent(surface)
    before = np.random.default_rng(0).uniform(-1, 1, (1000, 3)).astype(np.float32)
    after = moved(before)
    print(before[:3], after[:3], sep="\n")
