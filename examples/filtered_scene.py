"""OpenGL draws a scene into a framebuffer, a stack filters it on the card, and it is shown."""

from animation import Animation
from OpenGL import GL
from PySide6.QtGui import QCloseEvent
from PySide6.QtOpenGL import QOpenGLFramebufferObject
from PySide6.QtWidgets import QApplication

import culens
from culens.interop import SharedTexture

STEPS = "sobel", "gaussian_blur:sigma=2", "exposure:stops=3"


class FilteredScene(Animation):
    def __init__(self) -> None:
        super().__init__("filtered_scene")

    def initializeGL(self) -> None:
        super().initializeGL()
        size = self.size() * self.devicePixelRatioF()
        self.scene, self.filtered = QOpenGLFramebufferObject(size), QOpenGLFramebufferObject(size)
        self.source = SharedTexture(self.scene.texture())
        self.target = SharedTexture(self.filtered.texture())

    def paintGL(self) -> None:
        self.scene.bind()
        self.begin_frame()
        GL.glUniform1f(self.program.uniformLocation("turn"), self.frames / 200)
        GL.glDrawArrays(GL.GL_TRIANGLES, 0, 36)
        self.scene.release()

        with self.source.mapped("r") as scene, self.target.mapped("w") as filtered:
            culens.apply(scene, *STEPS, out=filtered)

        whole = 0, 0, self.filtered.width(), self.filtered.height()
        GL.glBindFramebuffer(GL.GL_READ_FRAMEBUFFER, self.filtered.handle())
        GL.glBlitFramebuffer(*whole, *whole, GL.GL_COLOR_BUFFER_BIT, GL.GL_NEAREST)
        GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, self.defaultFramebufferObject())

    def closeEvent(self, event: QCloseEvent) -> None:
        self.makeCurrent()
        self.source.close()
        self.target.close()


if __name__ == "__main__":
    application = QApplication([])
    window = FilteredScene()
    window.show()
    application.exec()
