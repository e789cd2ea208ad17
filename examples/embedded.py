"""The canvas as a widget in another Qt program, with that program's own slider."""

import sys

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QSlider, QVBoxLayout, QWidget

import culens
from culens.filters import LensBlur
from culens.qt import Viewer


class Defocus(QWidget):
    def __init__(self, image: culens.Image) -> None:
        super().__init__()
        self.viewer = Viewer()
        self.viewer.set_image(image)
        self.viewer.failed.connect(print)
        self.slider = QSlider(Qt.Orientation.Horizontal, maximum=100)
        self.slider.valueChanged.connect(
            lambda value: self.viewer.set_steps(LensBlur(radius=value))
        )
        column = QVBoxLayout(self)
        column.addWidget(self.viewer)
        column.addWidget(self.slider)
        self.resize(960, 680)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: embedded.py IMAGE")
    application = QApplication()
    window = Defocus(culens.read(sys.argv[1]))
    window.show()
    application.exec()
