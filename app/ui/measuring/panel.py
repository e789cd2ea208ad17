"""The Measure panel: the reference, the scores, the maps and a selection's values."""

import math
from functools import partial

from PySide6.QtWidgets import QFormLayout, QGridLayout, QPushButton, QToolButton, QWidget

from culens.filters.algorithms.colour_maps import NAMES
from culens.filters.colour.colormap import Colormap
from culens.filters.framework.parameters import Parameter
from culens.model.colour import SOURCE
from culens.render.probes import MOST_LIVE_PIXELS, Scores, Scoring
from culens.session.editor import Editor
from culens.session.session import Session
from culens.ui.canvas.view import MAP_STYLES
from culens.ui.canvas.widget import Canvas
from culens.ui.file_dialogs import choose_reference
from culens.ui.measuring.region import RegionSection
from culens.ui.number_box import NumberBox
from culens.ui.stack.controls import ChoiceBox, choice_label
from culens.ui.text import Readout, label, value_text
from culens.ui.widgets import STYLE_MARGINS, ProbePanel, column, row, scrolling

_SCORES = {"PSNR": "{:.2f} dB", "SSIM": "{:.4f}", "FLIP": "{:.4f}"}
_LEAST_GAIN, _MOST_GAIN = 1e-6, 1e12
_GAIN = Parameter("float", 1.0, "", "gain", _LEAST_GAIN, _MOST_GAIN)
_ENDS = [Parameter("float", 0.0, "", name, -1e30, 1e30) for name in ("low", "high")]
_SHOWN = (None, *MAP_STYLES)
_COLOURS = (*NAMES, "grey")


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
        column(
            *parts, parent=(content := QWidget()), margins=STYLE_MARGINS, spacing=12
        ).addStretch()
        column(scrolling(content), parent=self)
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


class MapSection(QWidget):
    def __init__(self, canvas: Canvas, editor: Editor) -> None:
        super().__init__()
        self._canvas, self._editor = canvas, editor
        self.shown, self.colours = ChoiceBox(), ChoiceBox()
        self.shown.addItems(["Picture", *(style.label for style in MAP_STYLES.values())])
        self.shown.activated.connect(lambda index: canvas.show_map(_SHOWN[index]))
        self.colours.addItems([*map(choice_label, _COLOURS)])
        self.colours.activated.connect(lambda index: canvas.set_look(colours=_COLOURS[index]))
        self.gain, self.ends = NumberBox(_GAIN), [*map(NumberBox, _ENDS)]
        self.gain.entered.connect(lambda gain: canvas.set_look(gain=gain))
        self.gain.stepped.connect(self._step_gain)
        for index, box in enumerate(self.ends):
            box.entered.connect(partial(self._set_end, index))
        for box in self.gain, *self.ends:
            box.refused.connect(editor.refused.emit)
        self.automatic = QToolButton()
        self.automatic.setText("Auto")
        self.automatic.setCheckable(True)
        self.automatic.clicked.connect(
            lambda is_on: canvas.set_look(ends=None if is_on else canvas.pipeline.painted_ends)
        )
        self.add = QPushButton("Add as a Step")
        self.add.setToolTip("Puts this look into the stack, so that it can be exported")
        self.add.clicked.connect(self._add)
        self._range = row(*self.ends, self.automatic, spacing=4)
        self._form = form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow("Show", self.shown)
        form.addRow("Colours", self.colours)
        form.addRow("Gain", self.gain)
        form.addRow("Range", self._range)
        form.addRow("", self.add)
        canvas.look_changed.connect(self._show_look)
        canvas.pipeline.picture_changed.connect(self._show_ends)
        self._show_look()

    def _show_look(self) -> None:
        look, form = self._canvas.look, self._form
        self.shown.setCurrentIndex(_SHOWN.index(look.map))
        self.colours.setCurrentIndex(_COLOURS.index(look.colours))
        self.gain.show_value(look.gain)
        self.automatic.setChecked(look.ends is None)
        self.add.setEnabled(look.colours in NAMES)
        form.setRowVisible(self.colours, look.map is not None)
        form.setRowVisible(self.gain, look.shows_errors)
        form.setRowVisible(self._range, look.map == "values")
        form.setRowVisible(self.add, look.map == "values")
        self._show_ends()

    def _show_ends(self) -> None:
        if self._canvas.look.map == "values":
            for box, value in zip(self.ends, self._canvas.legend_ends(), strict=True):
                box.show_value(float(value_text(value, 6)))

    def _step_gain(self, direction: int) -> None:
        gain = self._canvas.look.gain * 2**direction
        self._canvas.set_look(gain=min(max(gain, _LEAST_GAIN), _MOST_GAIN))

    def _set_end(self, index: int, value: float) -> None:
        canvas = self._canvas
        black, white = canvas.units()
        low, high = canvas.look.ends or canvas.pipeline.painted_ends
        share = (value - black) / (white - black)
        canvas.set_look(ends=(low, share) if index else (share, high))

    def _add(self) -> None:
        look = self._canvas.look
        low, high = look.ends or self._canvas.pipeline.painted_ends
        self._canvas.show_map(None)
        self._editor.add(Colormap(name=look.colours, low=low, high=high), SOURCE)
