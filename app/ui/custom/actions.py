"""The window's part in custom filters: menu entries, the editor, and watching the files."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QMainWindow, QMenu

from culens.assets import FOLDER
from culens.files.atomic import atomic_write
from culens.filters.custom.family import name_of
from culens.filters.custom.folders import custom_files, folders, own_folder, python_files
from culens.model.errors import CulensError
from culens.session.custom import CustomFilters
from culens.session.session import Session
from culens.ui.docks import Dock
from culens.ui.text import menu_text
from culens.ui.widgets import add_action

if TYPE_CHECKING:
    from culens.ui.custom.panel import KernelPanel

_TEMPLATE = FOLDER / "custom" / "template.cu"
_EXAMPLES = sorted(set(_TEMPLATE.parent.glob("*.cu")) - {_TEMPLATE})


class CustomFilterActions(QObject):
    def __init__(self, window: QMainWindow, session: Session, menu: QMenu) -> None:
        super().__init__(window)
        self._document = document = session.document
        self._filters = CustomFilters(document, compiles=session.engine != "cpu")
        self._panel: KernelPanel | None = None
        self.dock = Dock("Kernel", "Ctrl+Shift+K", self._build_panel)
        window.addDockWidget(Qt.DockWidgetArea.LeftDockWidgetArea, self.dock)
        self.dock.hide()

        add_action(menu, "&New Custom Filter", partial(self._create, _TEMPLATE, "my_filter"))
        examples = menu.addMenu("New from E&xample")
        for example in _EXAMPLES:
            title = example.stem.replace("_", " ").title()
            add_action(examples, title, partial(self._create, example, example.stem))
        self._editable = menu.addMenu("&Edit Custom Filter")
        self._editable.aboutToShow.connect(self._list)
        menu.addAction(self.dock.toggleViewAction())

        session.poller.watch(
            lambda: (*folders(), *custom_files().values(), *python_files()),
            lambda _: self._filters.refresh(),
        )

    def save(self) -> bool:
        return self._panel is None or self._panel.save()

    def _build_panel(self) -> "KernelPanel":
        from culens.ui.custom.panel import KernelPanel

        self._panel = KernelPanel(self._filters)
        return self._panel

    def _list(self) -> None:
        self._editable.clear()
        for path in custom_files().values():
            add_action(self._editable, menu_text(path.name), partial(self._edit, path))
        self._editable.addSeparator()
        add_action(self._editable, "Open Their &Folder", self._open_folder)

    def _create(self, template: Path, stem: str) -> None:
        with self._complaining():
            stems = (stem if number == 1 else f"{stem}_{number}" for number in itertools.count(1))
            paths, taken = (own_folder() / f"{each}.cu" for each in stems), custom_files()
            path = next(path for path in paths if name_of(path) not in taken)
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(path, overwrite=False) as file:
                file.write(template.read_bytes())
            self._filters.check(path, then=lambda kind: self._document.editor.add(kind()))
            self._edit(path)

    def _edit(self, path: Path) -> None:
        self.dock.show()
        self.dock.raise_()
        if self._panel:
            with self._complaining():
                self._panel.edit(path)

    def _open_folder(self) -> None:
        with self._complaining():
            own_folder().mkdir(parents=True, exist_ok=True)
            QDesktopServices.openUrl(QUrl.fromLocalFile(own_folder()))

    @contextmanager
    def _complaining(self) -> Iterator[None]:
        try:
            yield
        except (CulensError, OSError) as error:
            self._document.complain(str(error), "custom")
