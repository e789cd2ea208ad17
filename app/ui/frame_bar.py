"""The choice of a file's layer, and the sliders for a stack's Z, T and C or a batch's N."""

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QComboBox, QSlider, QWidget

from culens.files.metadata.record import FileMetadata
from culens.session.session import Session
from culens.ui.text import Readout, label, printable
from culens.ui.widgets import TAB_FOCUS, named, row


class _Axis(QWidget):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.slider = named(QSlider(Qt.Orientation.Horizontal), name, focus=TAB_FOCUS)
        self.slider.setPageStep(1)
        self.position = Readout(f"Position in {name}", "000 of 000")
        row(label(name), self.slider, self.position, parent=self)


class FrameBar(QWidget):
    """It is hidden for a file that has neither."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._document, self._loader = session.document, session.loader
        self._metadata = FileMetadata()
        self.layers = named(QComboBox(), "Layer")
        self.layers.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.layers.activated.connect(self._choose_layer)
        self._heading = label("Layer", dim=True)
        self.axes = {name: _Axis(name) for name in "ZTCN"}
        layout = row(self._heading, self.layers, parent=self, margins=(10, 4, 10, 4))
        for axis in self.axes.values():
            layout.addWidget(axis, 100)
            axis.slider.valueChanged.connect(self._choose_frame)
        layout.addStretch(1)
        self._document.image_changed.connect(self._show)
        self.hide()
        self._show()

    def _show(self) -> None:
        image, last = self._document.image, self._metadata
        self._metadata = metadata = FileMetadata.of(image._metadata) if image else FileMetadata()
        # An Image that a program has read comes without its file's other frames and layers.
        has_file = self._document.path is not None
        has_layers = has_file and len(metadata.layers) > 1
        sizes = {name: size for name, size in metadata.axes if has_file or name == "N"}
        self.setVisible(has_layers or bool(sizes))
        if self.isHidden():
            return
        for part in self._heading, self.layers:
            part.setVisible(has_layers)
        if metadata.layers != last.layers:
            self.layers.clear()
            self.layers.addItems([*map(printable, metadata.layers)])
        # Stepping through an EXR's parts as pages leaves the list.
        unlisted = -1 if metadata.frame and metadata.file_format == "EXR" else 0
        self.layers.setCurrentIndex(
            metadata.layers.index(metadata.layer) if metadata.layer else unlisted
        )
        indices = np.unravel_index(metadata.frame, [*sizes.values()]) if sizes else ()
        places = dict(zip(sizes, map(int, indices), strict=True))
        for name, axis in self.axes.items():
            axis.setVisible(name in sizes)
            if name in sizes:
                axis.position.set_text(f"{places[name] + 1} of {sizes[name]}")
            if name in sizes and not axis.slider.isSliderDown():
                with QSignalBlocker(axis.slider):
                    axis.slider.setMaximum(sizes[name] - 1)
                    axis.slider.setValue(places[name])

    def _choose_layer(self, index: int) -> None:
        # The first comes with the whole file, so that an export keeps the others.
        self._loader.go_to_frame(0, self._metadata.layers[index] if index else None)

    def _choose_frame(self) -> None:
        sizes = dict(self._metadata.axes)
        place = [self.axes[name].slider.value() for name in sizes]
        self._loader.go_to_frame(
            int(np.ravel_multi_index(place, [*sizes.values()])), self._metadata.layer
        )
