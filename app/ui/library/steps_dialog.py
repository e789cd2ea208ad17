"""Asks which steps of a copied edit to paste."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QListWidget,
    QListWidgetItem,
    QWidget,
)

from culens.edit.edit import Edit
from culens.library.presets import label_of
from culens.session.presets import Choice, usually_pasted
from culens.ui.layouts import column
from culens.ui.names import printable
from culens.ui.text import label

_STATES = Qt.CheckState.Unchecked, Qt.CheckState.Checked


class StepsDialog(QDialog):
    def __init__(self, parent: QWidget, copied: Edit, paste: Callable[[Choice], object]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Paste Steps")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.steps, usual = QListWidget(), usually_pasted(copied.steps)
        self.steps.setAccessibleName("Steps")
        for index, step in enumerate(copied.steps):
            item = QListWidgetItem(
                printable(label_of(step)) + ", masked" * bool(step.mask), self.steps
            )
            item.setCheckState(_STATES[index in usual])
        self.source = QCheckBox("Raw file in linear light", self)
        self.source.setChecked(True)
        self.source.setVisible(bool(copied.source))
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        buttons.addButton("Paste", QDialogButtonBox.ButtonRole.AcceptRole).setDefault(True)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.accepted.connect(lambda: paste(Choice(self._chosen(), self.source.isChecked())))
        note = label("Each replaces the steps of the same filter. The others stay.", dim=True)
        column(note, self.source, self.steps, buttons, parent=self, margins=(16, 16, 16, 12))

    def _chosen(self) -> list[int]:
        return [
            at for at in range(self.steps.count()) if self.steps.item(at).checkState() == _STATES[1]
        ]
