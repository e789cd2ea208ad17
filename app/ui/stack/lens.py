"""The lens of a picture: which was found, what its profile corrects, and the choice of another."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QCheckBox, QLineEdit, QListWidget, QPushButton, QWidget

from culens.edit.step import Step
from culens.filters.algorithms.lensfun import lens_names
from culens.filters.framework.names import canonical
from culens.filters.geometry.lens_correction import AUTO, NONE, LensCorrection
from culens.model.errors import UsageError
from culens.model.lens import Shot
from culens.ui.stack.controls import control_for
from culens.ui.stack.link import Control, StepLink
from culens.ui.text import label, printable, sentence, tooltip
from culens.ui.widgets import NO_FOCUS, Dialog, column, named, on_click, row

_HELP = "Corrects distortion, fringes and vignetting as they were measured for this lens."
_AUTOMATIC = "Automatic"
_OF_A_PROFILE = "undistort", "vignetting", "focal_length", "aperture"


class LensChooser(QWidget):
    """`choose` gets a value for the filter's `lens`."""

    def __init__(self, choose: Callable[[str], object]) -> None:
        super().__init__()
        self._choose, self._last = choose, AUTO
        self._shown: tuple[LensCorrection, Shot | None] | None = None
        self.box = on_click(QCheckBox("Lens profile"), self._switch, tooltip(_HELP))
        self.button = on_click(QPushButton("Choose…"), self._open)
        self.found = label(dim=True, wrap=True)
        column(row(self.box, self.button, stretch=self.box), self.found, parent=self, spacing=2)

    def show_lens(self, correction: LensCorrection, shot: Shot | None) -> None:
        if (correction, shot) == self._shown:
            return
        if correction.lens != NONE:
            self._last = correction.lens
        elif self._shown and shot != self._shown[1]:
            self._last = AUTO  # it is another picture
        self._shown = correction, shot
        self.box.setChecked(correction.lens != NONE)
        self.found.setVisible(correction.lens != NONE)
        self.found.setText(printable(_description(correction, shot or Shot())))

    def show_problem(self, problem: str) -> None:
        self._shown = None
        self.found.setText(printable(sentence(problem)))
        self.found.show()

    def _switch(self, is_on: bool) -> None:
        self._choose(self._last if is_on else NONE)

    def _open(self) -> None:
        try:
            LensDialog(self, self._last, self._choose).open()
        except UsageError as error:
            self.show_problem(str(error))


def _description(correction: LensCorrection, shot: Shot) -> str:
    if shot.is_corrected and correction.lens == AUTO:
        return "Developing has already corrected this lens."
    try:
        profile = correction._profile(shot)
    except UsageError as error:
        return sentence(str(error))
    if not profile:
        return f"No profile for {shot.lens}." if shot.lens else "The picture names no known lens."
    parts = {
        "distortion": any(any(each.radial[1:]) for each in profile.distortions[1:2])
        and correction.undistort,
        "fringes": len(set(profile.distortions)) > 1,
        "vignetting": (profile.falloff and correction.vignetting) or shot.is_evenly_lit,
    }
    corrected = ", ".join(name for name, is_known in parts.items() if is_known) or "nothing"
    return f"{profile.name}\nCorrects {corrected}."


class LensDialog(Dialog):
    """Each word that is typed narrows the list."""

    def __init__(self, parent: QWidget, lens: str, choose: Callable[[str], object]) -> None:
        self._names = [_AUTOMATIC, *lens_names()]
        super().__init__(parent, "Choose the Lens")
        self._choose = choose
        self.search = named(QLineEdit(placeholderText="Search, as in: sigma 35"), "Search")
        self.list = named(QListWidget(), "Lenses", focus=NO_FOCUS)
        self.search.textChanged.connect(self._narrow)
        self.search.installEventFilter(self)
        self.list.itemDoubleClicked.connect(self._agree)
        self.lay_out(self.search, self.list, verb="Choose", agreed=self._agree)
        self.resize(64 * self.fontMetrics().horizontalAdvance("0"), 440)
        self._narrow("")
        self.list.setCurrentRow(self._names.index(lens) if lens in self._names else 0)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        moves = Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown
        is_move = isinstance(event, QKeyEvent) and event.key() in moves
        return is_move and QApplication.sendEvent(self.list, event)

    def _narrow(self, text: str) -> None:
        words = [*map(canonical, text.split())]
        self.list.clear()
        self.list.addItems([n for n in self._names if all(w in canonical(n) for w in words)])
        self.list.setCurrentRow(0)

    def _agree(self) -> None:
        if item := self.list.currentItem():
            name = item.text()
            self.accept()
            self._choose(AUTO if name == _AUTOMATIC else name)


class LensControl(Control):
    """On the card of a Lens Correction. What only a profile uses is hidden without one."""

    def __init__(self, link: StepLink) -> None:
        super().__init__()
        self.link, self.chooser = link, LensChooser(lambda lens: link.set(lens=lens))
        own = (each for each in LensCorrection.parameters if each.name in _OF_A_PROFILE)
        self._details = {each.name: control_for(each, link) for each in own}
        self.inner: dict[str, Control] = {"lens": self, **self._details}
        column(self.chooser, *self._details.values(), parent=self, margins=(0, 0, 0, 4), spacing=3)

    def show_step(self, step: Step) -> None:
        correction, shot = step.filter, self.link.traits and self.link.traits.shot
        assert isinstance(correction, LensCorrection)
        self.chooser.show_lens(correction, shot)
        for name, control in self._details.items():
            # The picture's own numbers need no sliders.
            is_told = getattr(shot, name, 0) and not getattr(correction, name)
            control.setVisible(correction.lens != NONE and (not is_told or control.underMouse()))
