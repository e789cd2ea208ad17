"""The Measure panel: the reference, the scores, the maps and a selection's values."""

import math

from PySide6.QtWidgets import QFrame, QGridLayout, QPushButton, QScrollArea, QWidget

from culens.render.probes import MOST_LIVE_PIXELS, Scores, Scoring
from culens.session.session import Session
from culens.ui.canvas.probe_panel import ProbePanel
from culens.ui.canvas.widget import Canvas
from culens.ui.layouts import column, row
from culens.ui.measuring.maps import MapSection
from culens.ui.measuring.reference import choose_reference
from culens.ui.measuring.region import RegionSection
from culens.ui.text import Readout, label

_SCORES = {"PSNR": "{:.2f} dB", "SSIM": "{:.4f}", "FLIP": "{:.4f}"}


class MeasurePanel(ProbePanel):
    def __init__(self, session: Session, canvas: Canvas) -> None:
        super().__init__()
        self._canvas, self._references = canvas, session.references
        self.against = Readout("Reference")
        self.file, self.snapshot, self.original = map(
            QPushButton, ("File…", "Snapshot", "Original")
        )
        self.snapshot.setToolTip("Keeps the present result as the reference")
        self.file.clicked.connect(lambda: choose_reference(self, session))
        self.snapshot.clicked.connect(lambda: session.references.take_snapshot())
        self.original.clicked.connect(lambda: session.references.clear())
        self.scores = {name: Readout(name, "00.00 dB", dim=False) for name in _SCORES}
        scores = QGridLayout()
        scores.setVerticalSpacing(0)
        for place, (name, readout) in enumerate(self.scores.items()):
            font = readout.font()
            font.setPointSizeF(font.pointSizeF() * 1.3)
            readout.setFont(font)
            scores.addWidget(label(name, dim=True), 0, place)
            scores.addWidget(readout, 1, place)
        self.maps = MapSection(canvas, session.document.editor)
        self.region = RegionSection(canvas, session.document)
        choices = row(self.file, self.snapshot, self.original, spacing=4)
        parts = self.against, choices, scores, self.maps, self.region
        column(*parts, parent=(content := QWidget()), spacing=12).addStretch()
        area = QScrollArea(widgetResizable=True)
        area.setFrameShape(QFrame.Shape.NoFrame)
        area.setWidget(content)
        column(area, parent=self, margins=(0, 0, 0, 0))
        canvas.drawn.connect(self.seen_changed)
        self._show(None)

    def seen_changed(self) -> None:
        canvas, probe = self._canvas, None
        if self.is_seen and canvas.report and canvas.engine:
            is_large = math.prod(canvas.report.size) > MOST_LIVE_PIXELS
            probe = Scoring(is_lazy=is_large and canvas.engine.name == "cpu")
            if probe.is_lazy:  # the numbers would be of an earlier frame
                self._show(None)
        if not self.is_seen:
            self.region.end()
        canvas.pipeline.watch(self._show, probe)

    def _show(self, scores: Scores | None) -> None:
        reference = self._canvas.pane and self._canvas.pane.reference
        self.against.set_text(f"Against {reference.name if reference else 'the original'}")
        self.original.setEnabled(self._references.current is not None)
        for index, (name, form) in enumerate(_SCORES.items()):
            text = "–" if scores is None else form.format(scores[index])
            self.scores[name].set_text("NaN" if "nan" in text else text.replace("inf", "∞"))
