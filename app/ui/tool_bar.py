"""The most used actions of the menus, as icons."""

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QSizePolicy, QToolBar, QWidget

from culens.ui.menus.edit import EditMenu
from culens.ui.menus.file import FileMenu
from culens.ui.menus.go import GoMenu
from culens.ui.menus.view import ViewMenu
from culens.ui.theme import TOOL_ICON_SIZE


class ToolBar(QToolBar):
    def __init__(
        self, file: FileMenu, edit: EditMenu, view: ViewMenu, go: GoMenu, toggles: list[QAction]
    ) -> None:
        super().__init__("Tools", movable=False, iconSize=TOOL_ICON_SIZE)
        self.setObjectName("tools")
        looks = view.looks
        self.addActions([file.open, file.save_as])
        for group in (
            [go.previous, go.next],
            [edit.undo, edit.redo],
            [looks.fit, looks.actual_size],
            [*looks.compare, looks.clipping],
        ):
            self.addSeparator()
            self.addActions(group)
        gap = QWidget()
        gap.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.addWidget(gap)
        self.addActions(toggles)
