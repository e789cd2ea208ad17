"""The Help menu, and the list of keys that is made from the menus."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QMainWindow, QMenu, QMessageBox, QWidget

from culens.ui.text import label
from culens.ui.widgets import (
    Dialog,
    actions_in,
    add_action,
    column,
    key_name,
    menu_of,
    plain_name,
    row,
    scrolling,
)

_ABOUT = """culens {}

An image viewer whose CUDA filters follow the slider at full resolution.

In a terminal, `culens doctor` tells how frames reach the screen, and what would be faster."""
_COLUMNS = 3
_OUTSIDE_MENUS = {
    "On the picture": [
        ("Zoom at the pointer", "Wheel"),
        ("Pan", "Drag"),
        ("Fit or 100%", "Double click"),
        ("End a tool, dismiss, leave", "Esc"),
    ],
    "Masks and healing": [
        ("Pan", "Space and drag"),
        ("Brush size", "[ and ]"),
        ("Brush softness", "{ and }"),
        ("Erase", "Alt"),
        ("Part or whole of an object", "E"),
        ("Cut the object out", "C"),
        ("Remove the object or the spot", "Del"),
    ],
    "Sliders": [
        ("Move", "Arrows"),
        ("Move finely", "Shift"),
        ("Reset", "Double click"),
    ],
}


class HelpMenu(QMenu):
    def __init__(self, window: QMainWindow) -> None:
        super().__init__("&Help", window)
        add_action(self, "&Keyboard Shortcuts", lambda: ShortcutSheet(window).open(), "F1", "?")
        add_action(self, "&About culens", lambda: self._about(window))

    def _about(self, window: QMainWindow) -> None:
        from importlib import metadata  # slow to load

        text = _ABOUT.format(metadata.version("culens"))
        box = QMessageBox(QMessageBox.Icon.NoIcon, "About culens", text, parent=window)
        box.setIconPixmap(window.windowIcon().pixmap(64))
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        box.open()


def shortcuts_of(window: QMainWindow) -> dict[str, list[tuple[str, str]]]:
    """By menu, each action's name and its first key."""
    groups = {}
    for heading in window.menuBar().actions():
        if menu := menu_of(heading):
            groups[plain_name(heading)] = [
                (plain_name(action), key_name(action.shortcut()))
                for action in actions_in(menu)
                if action.shortcuts()
            ]
    return {name: rows for name, rows in groups.items() if rows}


class ShortcutSheet(Dialog):
    def __init__(self, window: QMainWindow) -> None:
        super().__init__(window, "Keyboard Shortcuts")
        sheet = QWidget()
        grids = [QGridLayout() for _ in range(_COLUMNS)]
        groups = shortcuts_of(window) | _OUTSIDE_MENUS
        for grid, names in zip(grids, _columns_of(groups), strict=True):
            for name in names:
                _add_group(grid, name, groups[name])
            grid.setHorizontalSpacing(16)
            grid.setVerticalSpacing(1)
            grid.setRowStretch(grid.rowCount(), 1)
        row(*grids, parent=sheet, margins=(20, 8, 20, 16), spacing=36)
        column(scrolling(sheet), parent=self)
        self.resize(sheet.sizeHint().boundedTo(self.screen().availableSize() * 0.9))


def _columns_of(groups: dict[str, list[tuple[str, str]]]) -> list[list[str]]:
    """The longest groups are dealt first, so that the columns come out even."""
    columns: list[list[str]] = [[] for _ in range(_COLUMNS)]
    for name in sorted(groups, key=lambda name: -len(groups[name])):
        min(columns, key=lambda names: sum(len(groups[each]) + 2 for each in names)).append(name)
    place = [*groups].index
    return sorted(
        (sorted(names, key=place) for names in columns), key=lambda names: place(names[0])
    )


def _add_group(grid: QGridLayout, name: str, entries: list[tuple[str, str]]) -> None:
    heading = label(name)
    heading.setStyleSheet("font-weight: bold; padding-top: 10px")
    heading.setIndent(0)
    grid.addWidget(heading, grid.rowCount(), 0)
    for line, (action, key) in enumerate(entries, grid.rowCount()):
        grid.addWidget(label(action), line, 0)
        grid.addWidget(label(key, dim=True), line, 1, Qt.AlignmentFlag.AlignRight)
