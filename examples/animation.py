"""The OpenGL window that the animated examples draw in."""

from pathlib import Path

from OpenGL import GL
from PySide6.QtGui import QSurfaceFormat
from PySide6.QtOpenGL import QOpenGLShader, QOpenGLShaderProgram
from PySide6.QtOpenGLWidgets import QOpenGLWidget

SIDE = 720


class Animation(QOpenGLWidget):
    """Repaints as often as the screen does, with the vertex shader `name`.vert."""

    def __init__(self, name: str) -> None:
        super().__init__()
        wanted = QSurfaceFormat()
        wanted.setVersion(3, 3)
        wanted.setProfile(QSurfaceFormat.OpenGLContextProfile.CoreProfile)
        self.setFormat(wanted)
        self.setFixedSize(SIDE, SIDE)
        self.setWindowTitle(name)
        self.frames = 0
        self.frameSwapped.connect(self.update)

    def initializeGL(self) -> None:
        kinds, folder = QOpenGLShader.ShaderTypeBit, Path(__file__).parent
        self.program = QOpenGLShaderProgram(self)
        self.program.addShaderFromSourceFile(kinds.Vertex, f"{folder / self.windowTitle()}.vert")
        self.program.addShaderFromSourceFile(kinds.Fragment, str(folder / "colour.frag"))
        self.vertex_array = GL.glGenVertexArrays(1)

    def begin_frame(self) -> None:
        self.frames += 1
        GL.glClearColor(0, 0, 0, 1)
        GL.glClear(GL.GL_COLOR_BUFFER_BIT)
        self.program.bind()
        GL.glBindVertexArray(self.vertex_array)
