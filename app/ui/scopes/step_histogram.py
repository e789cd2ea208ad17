"""The histogram of what enters a step, for the curve editor."""

from PySide6.QtCore import QObject, Signal

from culens.samples import Array
from culens.ui.canvas.widget import Canvas


class StepHistogram(QObject):
    """Counted from a sample of the pixels, between drags."""

    changed = Signal(object)

    def __init__(self, canvas: Canvas, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.counts: Array | None = None  # (3, 256), over 0…1
        self._pipeline = pipeline = canvas.pipeline
        self._reader = reader = object()
        pipeline.counted.connect(self._on_counted)
        self.destroyed.connect(lambda: pipeline.wishes.histograms.pop(reader, None))

    def follow(self, index: int | None) -> None:
        if index is None:
            self._pipeline.wishes.histograms.pop(self._reader, None)
        else:
            self._pipeline.wishes.histograms[self._reader] = index
            self._pipeline.advance()

    def _on_counted(self, reader: object, counts: Array) -> None:
        if reader is self._reader:
            self.counts = counts
            self.changed.emit(counts)
