"""The Filters menu, which previews the entry under the pointer."""

from collections.abc import Callable

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QWidget

from culens.filters.framework.filter import Filter
from culens.filters.registry import all_filters
from culens.session.editor import Editor
from culens.ui.actions import add_action
from culens.ui.text import menu_text, tooltip


class FiltersMenu(QMenu):
    """The submenus follow the registry, and stand before `end`. Add further actions after it."""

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
