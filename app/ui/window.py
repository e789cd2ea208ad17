"""The main window, which puts the parts together."""

from pathlib import Path
from typing import TYPE_CHECKING, cast

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QAction, QCloseEvent, QDragEnterEvent, QDropEvent, QFocusEvent, QKeyEvent
from PySide6.QtWidgets import (
    QApplication,
    QDockWidget,
    QLineEdit,
    QMainWindow,
    QSizePolicy,
    QToolBar,
    QToolButton,
    QWidget,
)

from culens.session.editor import Editor
from culens.session.session import Session
from culens.ui import exchange
from culens.ui.canvas.view import Comparison
from culens.ui.canvas.widget import Canvas
from culens.ui.custom.actions import CustomFilterActions
from culens.ui.docks import Docks
from culens.ui.file_dialogs import confirm
from culens.ui.library.library import Library
from culens.ui.menus.edit import EditMenu
from culens.ui.menus.file import FileMenu
from culens.ui.menus.filters import FiltersMenu, PresetsMenu
from culens.ui.menus.go import GoMenu
from culens.ui.menus.help import HelpMenu
from culens.ui.menus.picture import PictureMenu
from culens.ui.menus.view import CompareMenu, ViewMenu
from culens.ui.settings import Settings
from culens.ui.stack.panel import StackPanel
from culens.ui.stage import Stage
from culens.ui.status_bar import StatusBar
from culens.ui.text import printable
from culens.ui.theme import TOOL_ICON_SIZE
from culens.ui.timeline import CameraBar, Timeline
from culens.ui.watcher import FileWatcher
from culens.ui.widgets import actions_in, add_toggle

if TYPE_CHECKING:
    from culens.ui.measuring.panel import MeasurePanel
    from culens.ui.measuring.table import TableSection

_HELD_KEYS = Qt.Key.Key_Shift, Qt.Key.Key_Control, Qt.Key.Key_Alt, Qt.Key.Key_AltGr, Qt.Key.Key_Meta
_ENTER = Qt.Key.Key_Return, Qt.Key.Key_Enter


class Window(QMainWindow):
    """Closing it closes the session."""

    closed = Signal()
    _posted = Signal()  # brings the results of background work onto the GUI thread

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.settings = session, Settings()
        self._is_leaving = False
        document, settings = session.document, self.settings
        self.stage = Stage(session)
        self.canvas = canvas = self.stage.canvas
        session.exporter.chosen_range = lambda: canvas.display_range
        self.library = Library(self.stage, session, settings)
        self.filmstrip = self.library.filmstrip
        self.setCentralWidget(self.stage)
        self.status = StatusBar(session, canvas)
        self.setStatusBar(self.status)

        self.file_menu = FileMenu(self, session, settings, self.library)
        self.go_menu = GoMenu(self, session, canvas)
        self.edit_menu = EditMenu(self, session)
        self.timeline = Timeline(session, self.go_menu.player, canvas)
        self.camera_bar = CameraBar(session, self.file_menu)
        for bar in self.timeline, self.camera_bar:
            self.stage.add_below(bar, is_next=True)
        self.presets_menu = PresetsMenu(self, document)
        self.stack = StackPanel(document, canvas, self.presets_menu, self.edit_menu.pin)
        self.docks = Docks(self, session, canvas, self.stack)
        self.stack.tools.wanted.connect(self._show_picture)
        self.filters_menu = FiltersMenu(
            self,
            document.editor,
            self.docks.search_filters,
            [*self.stack.developing.all, *self.stack.tools.all],
        )
        self.custom_filters = CustomFilterActions(self, session, self.filters_menu)
        toggles = [*self.docks.toggles, self.filmstrip.toggle, self.library.toggle]
        self.view_menu = ViewMenu(self, session, canvas, settings, toggles)
        self._add_timings()
        menus = [
            self.file_menu,
            self.edit_menu,
            self.view_menu,
            CompareMenu(self, session, self.view_menu.looks, lambda: self._scores().flip()),
            self.go_menu,
            PictureMenu(self, session, self.library, canvas),
            self.filters_menu,
            self.presets_menu,
        ]
        for menu in (*menus, HelpMenu(self)):
            self.menuBar().addMenu(menu)
            # So that the keys still work in full screen, without the menu bar.
            self.addActions([action for action in actions_in(menu) if action.shortcuts()])
        self.go_menu.player.borrow_keys(self)
        self._add_tool_bar(toggles)

        self.setAcceptDrops(True)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self._restore_layout()
        self._show_title()
        document.image_changed.connect(self._show_title)
        document.renamed.connect(lambda _: self._show_title())
        DragEnder(self, document.editor, canvas)
        FileWatcher(session, canvas, self.library)
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        document.tasks.wake = self._posted.emit
        document.tasks.wake()
        canvas.setFocus()

    @property
    def is_idle(self) -> bool:
        """Whether no file is being read or written, and the exact result is on the canvas."""
        is_built = not self.docks.waiting.isActive()
        return is_built and self.session.document.tasks.is_idle and self.canvas.is_idle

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
        elif event.key() in _ENTER and not isinstance(self.focusWidget(), QLineEdit):
            self.canvas.end_tool()  # one of its sliders has the focus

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
        self.library.show_picture()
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
                if not (playlist := self.session.browser.playlist).folder and playlist.paths[1:]:
                    self._scores().open()

        waiting = [reference]
        self.session.document.image_changed.connect(choose)
        choose()
        self.canvas.set_look(comparison=Comparison.SPLIT)
        self.docks.measure.show()

    def _scores(self) -> "TableSection":
        self.docks.measure.show()
        self.docks.measure.raise_()
        return cast("MeasurePanel", self.docks.measure.panel()).table

    def leave(self) -> None:
        """Closes without asking."""
        self._is_leaving = True
        self.close()

    def _deliver(self) -> None:
        self.session.document.tasks.deliver()

    def _show_picture(self) -> None:
        self.library.show_picture()
        self.docks.stack.show()

    def _add_timings(self) -> None:
        def show(is_on: bool) -> None:
            self.settings.set_text("timings", "on" if is_on else "")
            self.stack.column.show_times(is_on)
            self.status.time.setVisible(is_on)

        self.timings = add_toggle(self.view_menu, "Timin&gs", show)
        self.timings.setChecked(bool(self.settings.text("timings")))
        show(self.timings.isChecked())

    def _add_tool_bar(self, toggles: list[QAction]) -> None:
        bar = QToolBar("Tools", movable=False, iconSize=TOOL_ICON_SIZE)
        bar.setObjectName("tools")
        looks = self.view_menu.looks
        bar.addActions([self.file_menu.open, self.file_menu.save_as])
        for group in (
            [self.go_menu.previous, self.go_menu.next],
            [self.edit_menu.undo, self.edit_menu.redo],
            [looks.fit, looks.actual_size],
            [*looks.compare, looks.clipping],
            self.stack.tools.on_tool_bar,
            [self.file_menu.export_folder],
        ):
            bar.addSeparator()
            bar.addActions(group)
        for action in *self.stack.tools.on_tool_bar, self.file_menu.export_folder:
            button = cast("QToolButton", bar.widgetForAction(action))
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        gap = QWidget()
        gap.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        bar.addWidget(gap)
        bar.addActions(toggles)
        self.addToolBar(bar)

    def _step_back(self) -> None:
        if self.canvas.tool:
            self.canvas.end_tool()
        elif self.stage.banner.messages:
            self.stage.banner.dismiss(self.stage.banner.messages[-1])
        else:
            self.view_menu.full_screen.leave()
            self.stage.focus_page()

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


class DragEnder(QObject):
    """Ends a drag before a key or anything else acts, so that the mouse moves nothing after."""

    def __init__(self, window: QWidget, editor: Editor, canvas: Canvas) -> None:
        super().__init__(window)
        self._editor, self._canvas = editor, canvas
        # A key that the dragged control does not claim is offered to its window, which may float.
        for each in window, *window.findChildren(QDockWidget):
            each.installEventFilter(self)
        editor.drag_ending.connect(self._let_go)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        is_key = isinstance(event, QKeyEvent) and event.key() not in _HELD_KEYS
        if is_key and event.type() == QEvent.Type.ShortcutOverride:
            self._editor.end_drag()
        return False

    def _let_go(self) -> None:
        self._canvas.let_go()
        # The dragged control has the focus, and lets go when it is told that it has lost it.
        is_held = self._editor.dragging or QApplication.mouseButtons()
        if is_held and (control := QApplication.focusWidget()):
            for kind in QEvent.Type.FocusOut, QEvent.Type.FocusIn:
                QApplication.sendEvent(control, QFocusEvent(kind))
