"""The OpenGL context that culens asks for."""

from PySide6.QtCore import QCoreApplication, Qt
from PySide6.QtGui import QOpenGLContext, QSurfaceFormat

_VERSION = (3, 3)


def surface_format() -> QSurfaceFormat:
    wanted = QSurfaceFormat.defaultFormat()
    # NVIDIA on Wayland hands out OpenGL ES unless asked for the desktop kind.
    wanted.setRenderableType(QSurfaceFormat.RenderableType.OpenGL)
    wanted.setProfile(QSurfaceFormat.OpenGLContextProfile.CoreProfile)
    wanted.setVersion(*_VERSION)
    return wanted


def configure_opengl() -> None:
    """Call it before the QApplication exists."""
    QSurfaceFormat.setDefaultFormat(surface_format())
    # Floating a dock then keeps its context, and the scopes can draw the canvas's buffers.
    QCoreApplication.setAttribute(Qt.ApplicationAttribute.AA_ShareOpenGLContexts)


def context_problem(context: QOpenGLContext | None) -> str | None:
    """Why culens cannot draw with this context, and the remedy."""
    if context is None or not context.isValid():
        found = "this display has none"
    else:
        version = context.format().majorVersion(), context.format().minorVersion()
        if version >= _VERSION and not context.isOpenGLES():
            return None
        kind = " ES" if context.isOpenGLES() else ""
        found = "this display has OpenGL{} {}.{}".format(kind, *version)
    return (
        f"The viewer needs OpenGL 3.3, and {found}. Install or update the graphics driver "
        "(Mesa will do); `culens apply` works without one."
    )
