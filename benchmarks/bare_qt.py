"""The least that Qt needs for such a window: a canvas, a slider and a status bar."""

from PySide6.QtCore import Qt
from PySide6.QtOpenGLWidgets import QOpenGLWidget
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDockWidget, QLabel, QMainWindow, QSlider

from culens.ui.canvas.surface import surface_format

_COLOUR_BUFFER = 0x4000


class _Canvas(QOpenGLWidget):
    grey = 0.0

    def paintGL(self) -> None:
        functions = self.context().functions()
        functions.glClearColor(self.grey, self.grey, self.grey, 1)
        functions.glClear(_COLOUR_BUFFER)


class BareWindow(QMainWindow):
    """Its slider sets the canvas's colour, and the status bar shows the value."""

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__()
        self.canvas, self._value = _Canvas(), QLabel()
        self.canvas.setFormat(surface_format())
        self.setCentralWidget(self.canvas)
        self.slider = QSlider(Qt.Orientation.Horizontal, minimumWidth=284, maximum=1000, value=500)
        self.slider.valueChanged.connect(self._show)
        dock = QDockWidget()
        dock.setWidget(self.slider)
        self.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, dock)
        self.statusBar().addWidget(self._value, 1)
        self.setGeometry(0, 0, *size)
        self.show()
        QTest.qWaitForWindowExposed(self)

    def _show(self, value: int) -> None:
        self.canvas.grey = value / 1000
        self._value.setNum(value)
        self.canvas.update()
