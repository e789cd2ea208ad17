"""The row of the export dialog that chooses, saves and removes recipes."""

from collections.abc import Callable

from PySide6.QtWidgets import QComboBox, QInputDialog, QPushButton, QWidget

from culens.exporting.recipes import BUILT_IN, Recipe, load_recipes, save_recipe
from culens.model.errors import CulensError
from culens.ui.layouts import row
from culens.ui.names import printable


class RecipeRow(QWidget):
    def __init__(
        self,
        read: Callable[[], Recipe],
        show: Callable[[Recipe], None],
        complain: Callable[[str], None],
    ) -> None:
        super().__init__()
        self._read, self._complain = read, complain
        self._own: dict[str, Recipe] = {}
        self.box = QComboBox(placeholderText="None")
        self.box.setAccessibleName("Recipe")
        self.save, self.remove = (
            QPushButton(text, autoDefault=False) for text in ("&Save…", "Remove")
        )
        row(self.box, self.save, self.remove, parent=self, stretch=self.box, margins=(0, 0, 0, 0))
        self.setFocusProxy(self.box)
        self.box.currentIndexChanged.connect(self._enable)
        self.box.activated.connect(lambda: show((BUILT_IN | self._own)[self.box.currentData()]))
        self.save.clicked.connect(self._ask_for_name)
        self.remove.clicked.connect(lambda: self._store(self.box.currentData(), keeps=False))

    def fill(self, chosen: str = "") -> None:
        try:
            self._own = load_recipes()
        except CulensError as error:
            self._complain(str(error))
        self.box.clear()
        for name in BUILT_IN | self._own:
            self.box.addItem(printable(name), name)
        self.box.setCurrentIndex(self.box.findData(chosen))
        self._enable()

    def _enable(self) -> None:
        self.remove.setEnabled(self.box.currentData() in self._own)

    def _ask_for_name(self) -> None:
        dialog = QInputDialog(self)
        dialog.setWindowTitle("Save the Recipe")
        dialog.setLabelText("Name")
        dialog.setTextValue(self.box.currentText())
        dialog.textValueSelected.connect(lambda name: self._store(name.strip(), keeps=True))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _store(self, name: str, keeps: bool) -> None:
        try:
            if name:
                save_recipe(name, self._read() if keeps else None)
                self.fill(name if keeps else "")
        except CulensError as error:
            self._complain(str(error))
