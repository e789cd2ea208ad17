"""Fit: choosing sliders, searching in the background, and the score along each."""

from contextlib import closing
from threading import Event

import numpy as np
from PySide6.QtWidgets import QCheckBox, QFormLayout, QPushButton, QWidget

from culens.edit.step import Stack
from culens.engine.choice import open_engine
from culens.library.presets import label_of
from culens.render.fitting import Curve, Fitting, Slider, sliders_in
from culens.render.scoring import LABELS, METRICS, score_text
from culens.session.session import Session
from culens.ui.canvas.widget import Canvas
from culens.ui.measuring.plot import Plot
from culens.ui.stack.controls import ChoiceBox
from culens.ui.text import Readout, label, menu_text, printable
from culens.ui.theme import TEXT
from culens.ui.widgets import Dialog, column, on_click, scrolling

_TOPIC = "fit"


def _label(slider: Slider, stack: Stack) -> str:
    return printable(f"{label_of(stack[slider.step])}: {slider.parameter.label}")


class FitDialog(Dialog):
    def __init__(self, section: "FitSection", stack: Stack) -> None:
        super().__init__(section.window(), "Fit")
        sliders = sliders_in(stack)
        chosen = [it for it in sliders if _label(it, stack) in section.last_labels] or sliders[:1]
        self.boxes = {each: QCheckBox(menu_text(_label(each, stack))) for each in sliders}
        for slider in chosen:
            self.boxes[slider].setChecked(True)
        self.score = ChoiceBox(LABELS.values(), lambda _: None)
        self.score.setCurrentIndex(METRICS.index(section.score))
        column(*self.boxes.values(), parent=(content := QWidget())).addStretch()
        (form := QFormLayout()).addRow("Score", self.score)

        def start() -> None:
            if ticked := [slider for slider, box in self.boxes.items() if box.isChecked()]:
                self.accept()
                section.start(stack, ticked, METRICS[self.score.currentIndex()])

        words = label("Find the values of these sliders that score best:")
        self.lay_out(words, scrolling(content), form, verb="Fit", agreed=start)


class FitSection(QWidget):
    """It shows the last fit until another picture opens. The panel places its button."""

    def __init__(self, session: Session, canvas: Canvas) -> None:
        super().__init__()
        self._session, self._document, self._canvas = session, session.document, canvas
        self.score, self.last_labels, self._curves = "psnr", list[str](), list[Curve]()
        self._stop: Event | None = None  # of the search that is under way
        tip = "Finds the values of sliders that score best against the reference"
        self.button = on_click(QPushButton("Fit…"), lambda: self._ask(), tip)
        self.along = ChoiceBox((), self._show_curve)
        self.along.setAccessibleName("Plotted slider")
        self.along.setMinimumWidth(1)
        self.plot, self.found = Plot("Score along the slider"), Readout("Best value", dim=False)
        column(self.along, self.plot, self.found, parent=self, spacing=4)
        session.document.opened.connect(self.hide)
        self.hide()

    def start(self, stack: Stack, sliders: list[Slider], score: str) -> None:
        document, pane, time = self._document, self._canvas.pane, self._document.time
        if not pane:
            return
        subject, stop = self._subject(stack), Event()

        def work() -> tuple[Stack, list[Curve]]:
            engine, own = open_engine(self._session.engine), pane._replace(stack=stack)
            with closing(Fitting(engine, own, sliders, score, time)) as fitting:
                return fitting.best(), [*map(fitting.curve, range(len(sliders)))]

        def done(found: tuple[Stack, list[Curve]]) -> None:
            if is_given_up():
                return failed("")
            self._set_search(None)
            document.editor.end_drag()
            document.editor.set_stack(found[0], "Fit")
            self.score, self._curves = score, found[1]
            self.last_labels = [_label(each, stack) for each in sliders]
            self.along.clear()
            self.along.addItems(self.last_labels)
            self._show_curve(0)
            return self.show()

        def failed(text: str) -> None:
            self._set_search(None)
            if not is_given_up():
                document.complain(text, _TOPIC)
            elif not stop.is_set():
                document.say("Fit has stopped, since the picture or its edit changed.", _TOPIC)

        def is_given_up() -> bool:
            return stop.is_set() or self._subject(document.editor.stack) != subject

        self._set_search(stop)
        document.settled.emit(_TOPIC)
        document.tasks.run("fit", work, done, failed, is_given_up)

    def _subject(self, stack: Stack) -> object:
        return stack, self._document.source, self._session.references.current

    def _ask(self) -> None:
        stack, pane = self._document.editor.stack, self._canvas.pane
        if self._stop:
            self._stop.set()
        elif not (pane and pane.reference):
            self._document.say("Choose a reference first, with File… or Snapshot.", _TOPIC)
        elif not sliders_in(stack):
            self._document.say("Add a step first, so that there are sliders to fit.", _TOPIC)
        else:
            FitDialog(self, stack).open()

    def _set_search(self, stop: Event | None) -> None:
        self._stop = stop
        self.button.setText("Stop Fitting" if stop else "Fit…")

    def _show_curve(self, index: int) -> None:
        values, positions, scores, best = self._curves[index]
        lines, span = {TEXT.name(): np.array(scores)}, f"{values[0]:g} to {values[-1]:g}"
        self.plot.show_lines(np.array(positions), lines, span, positions[best])
        score = score_text(self.score, scores[best])
        self.found.set_text(f"{LABELS[self.score]} {score} at {values[best]:g}")
