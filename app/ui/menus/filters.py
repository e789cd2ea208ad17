"""The Filters and Presets menus, which add steps and preview them."""

import contextlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QRectF, QSizeF, Qt
from PySide6.QtGui import QAction, QIcon, QPainter, QPixmap
from PySide6.QtWidgets import QMenu, QWidget
from shiboken6 import isValid

from culens.edit.edit import NO_EDIT
from culens.filters.framework.filter import Filter
from culens.filters.registry import all_filters
from culens.library.presets import read_preset
from culens.model.samples import Array
from culens.render.renderer import is_reducible
from culens.session import presets as library
from culens.session.document import Document
from culens.session.editor import Editor
from culens.ui.exchange import as_qimage
from culens.ui.file_dialogs import Mode, choose
from culens.ui.text import menu_text, tooltip
from culens.ui.theme import WELL
from culens.ui.widgets import add_action

_KINDS = "Presets (*.json)"
_SIDE = 54  # as in theme.qss


class FiltersMenu(QMenu):
    """Previews the entry under the pointer.

    The submenus follow the registry, and stand before `end`. Add further actions after it.
    """

    def __init__(
        self, window: QWidget, editor: Editor, search: Callable[[], None], developing: list[QAction]
    ) -> None:
        super().__init__("Fil&ters", window)
        self.submenus: dict[str, QMenu] = {}
        self._editor = editor
        self._listed: tuple[type[Filter], ...] = ()
        add_action(self, "&Search…", search, "Ctrl+K", "Ctrl+F", "/")
        self.addActions(developing)
        self.addSeparator()
        self.end = self.addSeparator()
        self.aboutToShow.connect(self._list)

    def _list(self) -> None:
        if (kinds := all_filters()) == self._listed:
            return
        for menu in self.submenus.values():
            self.removeAction(menu.menuAction())
            menu.deleteLater()
        self._listed, self.submenus = kinds, {}
        for kind in kinds:
            self._add_entry(kind)

    def _add_entry(self, kind: type[Filter]) -> None:
        menu = self.submenus.get(kind.menu) or self._add_submenu(kind.menu)
        action = add_action(menu, menu_text(kind.label), lambda: self._editor.add(kind()))
        action.setToolTip(tooltip(kind.help))
        action.hovered.connect(lambda: self._editor.preview_added(kind()))

    def _add_submenu(self, name: str) -> QMenu:
        menu = self.submenus[name] = QMenu(menu_text(name), self, toolTipsVisible=True)
        menu.aboutToHide.connect(lambda: self._editor.preview(None))
        self.insertMenu(self.end, menu)
        return menu


class PresetsMenu(QMenu):
    def __init__(self, window: QWidget, document: Document) -> None:
        super().__init__("&Presets", window)
        self._window, self._document = window, document
        self.save = add_action(self, "&Save Preset…", self._save, "Ctrl+Alt+S")
        load = partial(self._choose, "Load Preset", Mode.ExistingFile, library.apply_preset)
        add_action(self, "&Load Preset…", load, "Ctrl+Alt+O")
        self._fixed = len(self.actions())
        self._listing = 0
        self.aboutToShow.connect(self._list)

    def _list(self) -> None:
        for action in self.actions()[self._fixed :]:
            self.removeAction(action)
            action.deleteLater()
        self._listing += 1
        for presets in library.built_in_presets(), library.user_presets():
            self.addSeparator()
            for name, path in presets.items():
                apply = partial(library.apply_preset, self._document, path)
                action = add_action(self, menu_text(name), apply)
                action.setIcon(_framed(None))
                self._render(path, action)

    def _render(self, path: Path, action: QAction) -> None:
        """A preset that cannot run on the CPU keeps an empty frame."""
        image, listing = self._document.image, self._listing
        own = NO_EDIT if self._document.is_preview else self._document.editor.edit

        def work() -> Array | None:
            from culens.render.thumbnails import thumbnail

            if image is None or listing != self._listing or not is_reducible(image):
                return None
            edit = library.with_preset(own, read_preset(path), self._document.path)
            return thumbnail(image, edit.steps, 2 * _SIDE)

        def done(pixels: Array | None) -> None:
            if pixels is not None and isValid(action):
                action.setIcon(_framed(pixels))

        self._document.tasks.run("thumbnails", work, done)

    def _save(self) -> None:
        if self._document.editor.edit:
            self._choose("Save Preset", Mode.AnyFile, library.save_as_preset)
        else:
            self._document.say("Add a filter first: a preset holds the stack.", "preset")

    def _choose(self, title: str, mode: Mode, action: Callable[[Document, Path], None]) -> None:
        folder, use = library.user_folder(), partial(action, self._document)
        with contextlib.suppress(OSError):  # the dialog then starts elsewhere
            folder.mkdir(parents=True, exist_ok=True)
        choose(self._window, title, folder, mode, use, _KINDS, "json")


def _framed(pixels: Array | None) -> QIcon:
    """The middle of the picture, so that all entries have one shape."""
    frame = QPixmap(2 * _SIDE, 4 * _SIDE // 3)
    frame.fill(WELL)
    if pixels is not None:
        picture = as_qimage(pixels)
        part = QRectF()
        part.setSize(
            QSizeF(frame.size()).scaled(picture.size(), Qt.AspectRatioMode.KeepAspectRatio)
        )
        part.moveCenter(QRectF(picture.rect()).center())
        with QPainter(frame) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(QRectF(frame.rect()), picture, part)
    return QIcon(frame)
