"""The main window, which only puts the parts together."""

from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent
from PySide6.QtWidgets import QMainWindow

from culens.session.session import Session
from culens.ui import exchange
from culens.ui.actions import actions_in
from culens.ui.canvas.look import Comparison
from culens.ui.custom.actions import CustomFilterActions
from culens.ui.docks import Docks
from culens.ui.drag_ender import DragEnder
from culens.ui.file_dialogs import confirm
from culens.ui.library.library import Library
from culens.ui.mailbox import Mailbox
from culens.ui.menus.compare import CompareMenu
from culens.ui.menus.edit import EditMenu
from culens.ui.menus.file import FileMenu
from culens.ui.menus.filters import FiltersMenu
from culens.ui.menus.go import GoMenu
from culens.ui.menus.help import HelpMenu
from culens.ui.menus.picture import PictureMenu
from culens.ui.menus.presets import PresetsMenu
from culens.ui.menus.view import ViewMenu
from culens.ui.names import printable
from culens.ui.settings import Settings
from culens.ui.stack.panel import StackPanel
from culens.ui.stage import Stage
from culens.ui.status_bar import StatusBar
from culens.ui.timeline.bar import CameraBar, Timeline
from culens.ui.tool_bar import ToolBar
from culens.ui.watcher import FileWatcher


class Window(QMainWindow):
    """Closing it closes the session."""

    closed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.settings = session, Settings()
        self._is_leaving = False
        document, settings = session.document, self.settings
        self.stage = Stage(session)
        self.canvas = canvas = self.stage.canvas
        self.library = Library(self.stage, session, settings)
        self.filmstrip = self.library.filmstrip
        self.setCentralWidget(self.stage)
        self.status = StatusBar(session, canvas)
        self.setStatusBar(self.status)

        self.file_menu = FileMenu(self, session, settings, canvas, self.library.selected)
        self.go_menu = GoMenu(self, session, canvas)
        self.edit_menu = EditMenu(self, session, lambda: session.playback.is_playing)
        self.timeline = Timeline(session, self.go_menu.player, canvas)
        self.camera_bar = CameraBar(session, self.file_menu)
        for bar in self.timeline, self.camera_bar:
            self.stage.add_below(bar, is_next=True)
        self.presets_menu = PresetsMenu(self, document)
        self.stack = StackPanel(document, canvas, self.presets_menu, self.edit_menu.pin)
        self.docks = Docks(self, session, canvas, self.stack)
        self.filters_menu = FiltersMenu(
            self, document.editor, self.docks.search_filters, self.stack.developing
        )
        self.custom_filters = CustomFilterActions(self, session, self.filters_menu)
        toggles = [*self.docks.toggles(), self.filmstrip.toggle, self.library.toggle]
        self.view_menu = ViewMenu(self, session, canvas, settings, toggles)
        menus = [
            self.file_menu,
            self.edit_menu,
            self.view_menu,
            CompareMenu(self, session, self.view_menu.looks),
            self.go_menu,
            PictureMenu(self, session, self.library, canvas),
            self.filters_menu,
            self.presets_menu,
        ]
        for menu in (*menus, HelpMenu(self)):
            self.menuBar().addMenu(menu)
            # So that the keys still work in full screen, without the menu bar.
            self.addActions([action for action in actions_in(menu) if action.shortcuts()])
        self.go_menu.player.borrow_keys(self.actions())
        self.addActions(self.go_menu.player.shuttles)
        self.addToolBar(
            ToolBar(self.file_menu, self.edit_menu, self.view_menu, self.go_menu, toggles)
        )

        self.setAcceptDrops(True)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self._restore_layout()
        self._show_title()
        document.image_changed.connect(self._show_title)
        document.renamed.connect(lambda _: self._show_title())
        DragEnder(self, document.editor, canvas)
        FileWatcher(session, canvas, self.library)
        Mailbox(document.tasks, self)
        canvas.setFocus()

    @property
    def is_idle(self) -> bool:
        """Whether no file is being read or written, and the exact result is on the canvas."""
        return self.session.document.tasks.is_idle and self.canvas.is_idle

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if exchange.can_take(event.mimeData()):
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        exchange.take(event.mimeData(), self.session)
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self._step_back()

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.session.exporter.is_busy and not self._is_leaving:
            event.ignore()
            confirm(self, "An export is still running.", "Stop and Quit", self.leave)
            return
        if not (self.custom_filters.save() or self._is_leaving):
            event.ignore()
            confirm(self, "The custom filter could not be saved.", "Quit Anyway", self.leave)
            return
        self.view_menu.full_screen.leave()
        self.settings.save_layout(self)
        self.hide()  # first, since a filter or an export may take a moment to end
        self.canvas.shutdown()
        self.session.close()
        self.closed.emit()

    def compare_with(self, reference: Path) -> None:
        """Once the picture is open, so that the two sizes can be checked."""

        def choose() -> None:
            if waiting and self.session.document.image:
                self.session.references.choose(waiting.pop())

        waiting = [reference]
        self.session.document.image_changed.connect(choose)
        choose()
        self.canvas.set_look(comparison=Comparison.SPLIT)
        self.docks.measure.show()

    def leave(self) -> None:
        """Closes without asking."""
        self._is_leaving = True
        self.close()

    def _step_back(self) -> None:
        if self.canvas.tool:
            self.canvas.cancel_tool()
        elif self.stage.banner.messages:
            self.stage.banner.dismiss(self.stage.banner.messages[-1])
        else:
            self.view_menu.full_screen.leave()
            (
                self.library.grid
                if self.library.toggle.isChecked() and self.library.grid
                else self.canvas
            ).setFocus()

    def _restore_layout(self) -> None:
        self.resize(self.screen().availableSize() * 0.85)
        self.settings.restore_layout(self)
        if self.settings.is_damaged:
            self.session.document.say(
                f"The settings in {self.settings.path} were damaged, so they start afresh. "
                "Your edits and presets are kept elsewhere.",
                "settings",
            )

    def _show_title(self) -> None:
        # Qt would take [*] for its mark of unsaved changes.
        title = printable(self.session.document.title).replace("[*]", "[*][*]")
        self.setWindowTitle(f"{title} – culens" if title else "culens")
