"""The viewing exposure and the view transform."""

from PySide6.QtWidgets import QComboBox, QFormLayout, QWidget

from culens.edit.masks import LONGEST_NAME
from culens.edit.step import Step
from culens.filters.registry import has_ocio
from culens.filters.tone.exposure import Exposure
from culens.filters.tone.tone_map import ToneMap
from culens.model.errors import UsageError
from culens.session.document import Document
from culens.ui.canvas.widget import Canvas
from culens.ui.number_box import NumberBox
from culens.ui.stack.controls import ChoiceBox, choice_label

_STOPS = Exposure.parameters[0]
_STEP = 0.5


class ViewingSection(QWidget):
    def __init__(self, canvas: Canvas, document: Document) -> None:
        super().__init__()
        self._canvas, self._stops = canvas, 0.0
        curves = ToneMap.parameters[0].choices
        self._transforms = [Step(ToneMap(operator=it), name=choice_label(it)) for it in curves]
        if has_ocio():
            from culens.filters.custom.ocio import Lut, views

            try:
                self._transforms += [Step(Lut(view=it), name=it[:LONGEST_NAME]) for it in views()]
            except UsageError as error:
                document.complain(str(error), "view")
        self.exposure = NumberBox(_STOPS)
        self.exposure.entered.connect(self._set)
        self.exposure.stepped.connect(lambda direction: self._set(self._stops + direction * _STEP))
        self.exposure.refused.connect(document.editor.refused.emit)
        names = "Standard", *(step.name for step in self._transforms)
        self.transform = ChoiceBox(names, lambda _: self._set(self._stops))
        self.transform.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.setToolTip("For the screen alone. Scores and exports stay as they are.")
        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow("View", self.transform)
        form.addRow("Exposure", self.exposure)
        self.exposure.show_value(0)

    def _set(self, stops: float) -> None:
        self._stops = stops = min(max(stops, _STOPS.minimum or 0), _STOPS.maximum or 0)
        self.exposure.show_value(stops)
        exposure = [Step(Exposure(stops=stops))] if stops else []
        chosen = [None, *self._transforms][self.transform.currentIndex()]
        self._canvas.set_look(view=(*exposure, *filter(None, [chosen])))
