"""The View and Compare menus: the ways of looking, the monitor's profile and full screen."""

import ctypes
import sys
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QEvent, QObject
from PySide6.QtGui import QAction, QActionGroup, QKeyEvent
from PySide6.QtWidgets import QMainWindow, QMenu, QToolBar, QWidget

from culens.engine.measuring.questions import MAPS, Map
from culens.files import profiles
from culens.model.errors import FileError
from culens.session.document import Document
from culens.session.session import Session
from culens.ui.application import application
from culens.ui.canvas.view import Channel, Comparison, Look, MaskView
from culens.ui.canvas.widget import Canvas
from culens.ui.file_dialogs import Mode, choose, choose_reference
from culens.ui.library.library import Library
from culens.ui.settings import Settings
from culens.ui.text import menu_text
from culens.ui.widgets import Key, add_action, add_toggle, configure_action

_KEY = "monitor_profile"
_MOST_BYTES = 32 * 2**20
_GWL_STYLE, _WS_BORDER = -16, 0x800000


class _HeldAction(QAction):
    """Its key turns it on only while held. A click toggles it."""

    def event(self, event: QEvent) -> bool:
        if event.type() != QEvent.Type.Shortcut:
            return super().event(event)
        if not self.isChecked():
            self.trigger()
        application().installEventFilter(self)  # the release goes to whichever has the focus
        return True

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        released = event.type() == QEvent.Type.KeyRelease
        repeats = isinstance(event, QKeyEvent) and event.isAutoRepeat()
        if (released and not repeats) or event.type() == QEvent.Type.WindowDeactivate:
            application().removeEventFilter(self)
            if self.isChecked():
                self.trigger()
        return False


class ViewActions(QObject):
    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas)
        self._canvas = canvas
        self._is_on: dict[QAction, Callable[[Look], bool]] = {}
        self._error: Map = "absolute"  # the map that was shown last
        self.fit = self._action("&Fit to Window", canvas.fit, "Ctrl+0", icon="fit")
        self.actual_size = self._action(
            "&Actual Size", canvas.actual_size, "Ctrl+1", icon="actual-size"
        )
        zoom_in = self._action(
            "Zoom &In", lambda: canvas.step_zoom(True), "Ctrl++", "Ctrl+=", "+", "="
        )
        zoom_out = self._action("Zoom &Out", lambda: canvas.step_zoom(False), "Ctrl+-", "-")
        self.zoom = self.fit, self.actual_size, zoom_in, zoom_out

        original = self._switch(_HeldAction("Show O&riginal", self), "original", True, False)
        configure_action(original, "O", "\\", icon="original")
        original.setToolTip("Show the original or the reference (hold O)")
        errors = self._action("Error &Map", self._toggle_errors, "D", icon="difference")
        self.compare = (
            original,
            self._choice("&Split", "S", "comparison", Comparison.SPLIT, "split"),
            self._choice(
                "Side b&y Side", "Y", "comparison", Comparison.SIDE_BY_SIDE, "side-by-side"
            ),
            self._checked(errors, lambda look: look.shows_errors),
        )
        self.next_map = self._action("Ne&xt Error Map", self._next_errors, "Shift+D")
        self.channels, group = [*map(self._channel, Channel)], QActionGroup(self)
        for action in self.channels:
            group.addAction(action)
        values = self._action("Co&lour Map", self._toggle_values, "U")
        self.clipping = self._choice("Clipping &Warnings", "J", "clipping", True, "clipping")
        self.inspect = (
            self._checked(values, lambda look: look.map == "values"),
            self._choice("Mas&k as Overlay", "M", "mask", MaskView.OVERLAY),
            self._choice("Mask in Black and Whit&e", "Shift+M", "mask", MaskView.ALONE),
            self.clipping,
            self._choice("Mark &NaN and Infinity", "N", "marks", True),
            self._choice("Pixel &Values at High Zoom", "V", "pixel_values", True),
        )
        canvas.look_changed.connect(self._show)
        self._show(canvas.look)

    def _action(self, text: str, call: Callable[[], None], *keys: str, icon: str = "") -> QAction:
        action = configure_action(QAction(text, self), *keys, icon=icon)
        action.triggered.connect(lambda: call())
        return action

    def _checked(self, action: QAction, is_on: Callable[[Look], bool]) -> QAction:
        action.setCheckable(True)
        action.setAutoRepeat(False)
        self._is_on[action] = is_on
        return action

    def _switch(self, action: QAction, field: str, on: object, off: object) -> QAction:
        def is_on(look: Look) -> bool:
            return getattr(look, field) is on

        canvas = self._canvas
        action.triggered.connect(
            lambda: canvas.set_look(**{field: off if is_on(canvas.look) else on})
        )
        return self._checked(action, is_on)

    def _choice(self, text: str, key: str, field: str, on: object, icon: str = "") -> QAction:
        action = configure_action(QAction(text, self), key, icon=icon)
        return self._switch(action, field, on, False if on is True else getattr(Look(), field))

    def _channel(self, channel: Channel) -> QAction:
        text = "All &Channels" if channel is Channel.ALL else f"&{channel.name.title()}"
        return self._choice(text, text[text.index("&") + 1], "channel", channel)

    def _toggle_errors(self) -> None:
        self._canvas.show_map(None if self._canvas.look.shows_errors else self._error)

    def _next_errors(self) -> None:
        index = MAPS.index(self._error) + self._canvas.look.shows_errors
        self._canvas.show_map(MAPS[index % len(MAPS)])

    def _toggle_values(self) -> None:
        self._canvas.show_map(None if self._canvas.look.map == "values" else "values")

    def _show(self, look: Look) -> None:
        self._error = self._error if look.map is None or look.map == "values" else look.map
        for action, is_on in self._is_on.items():
            action.setChecked(is_on(look))


class ViewMenu(QMenu):
    def __init__(
        self,
        window: QMainWindow,
        session: Session,
        canvas: Canvas,
        settings: Settings,
        panels: list[QAction],
    ) -> None:
        super().__init__("&View", window)
        self.looks = looks = ViewActions(canvas)
        add_action(self, "Fit or Actual Si&ze", canvas.toggle_fit, "Z")
        self.addActions(looks.zoom)
        self.addSeparator()
        self.addMenu("&Channel").addActions(looks.channels)
        self.addActions(looks.inspect)
        self.monitor = MonitorMenu(window, session.document, canvas, settings)
        self.addMenu(self.monitor)
        self.addSeparator()
        self.addActions(panels)
        self.full_screen = FullScreen(window)
        self.addAction(self.full_screen)


class CompareMenu(QMenu):
    def __init__(
        self, window: QWidget, session: Session, looks: ViewActions, flip: Callable[[], None]
    ) -> None:
        super().__init__("&Compare", window)
        references = session.references
        self.addActions([*looks.compare, looks.next_map])
        add_action(self, "Table of Scores, or Its Next &Picture", flip, "Shift+W")
        self.addSeparator()
        add_action(self, "With a &File…", lambda: choose_reference(window, session), "Ctrl+R")
        add_action(self, "With a S&napshot of This Edit", references.take_snapshot, "Ctrl+Shift+R")
        add_action(self, "With &the Original", references.clear)


class MonitorMenu(QMenu):
    def __init__(
        self, window: QWidget, document: Document, canvas: Canvas, settings: Settings
    ) -> None:
        super().__init__("&Monitor Profile", window)
        self._window, self._document = window, document
        self._canvas, self._settings = canvas, settings
        self._path: Path | None = None
        self._srgb = add_toggle(self, "&sRGB", lambda is_on: self._use(None, None))
        self._file = add_toggle(self, "", lambda is_on: self._choose())
        self.aboutToShow.connect(self._mark)
        if name := settings.text(_KEY):
            self._load(Path(name))

    def _mark(self) -> None:
        self._srgb.setChecked(self._path is None)
        self._file.setChecked(self._path is not None)
        self._file.setText(f"{menu_text(self._path.name)}…" if self._path else "From a &File…")

    def _choose(self) -> None:
        start, kinds = self._path or Path.home(), "ICC profiles (*.icc *.icm *.ICC *.ICM)"
        choose(self._window, "Monitor Profile", start, Mode.ExistingFile, self._load, kinds)

    def _load(self, path: Path) -> None:
        self._document.tasks.run(
            "open",
            lambda: _read_profile(path),
            lambda profile: self._use(path, profile),
            lambda message: self._document.complain(
                f"{message}. Choose another under View > Monitor Profile.", "monitor"
            ),
        )

    def _use(self, path: Path | None, profile: bytes | None) -> None:
        self._path = path
        self._settings.set_text(_KEY, str(path or ""))
        self._document.settled.emit("monitor")
        self._canvas.set_monitor_profile(profile)


def _read_profile(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            profile = file.read(_MOST_BYTES)
    except OSError as error:
        raise FileError(f"cannot read the monitor profile {path}: {error.strerror}") from None
    if profiles.mode_of(profile) != "RGB":
        raise FileError(f"{path.name} is not an ICC profile for an RGB monitor")
    return profile


def _keep_a_border(window: QWidget) -> None:
    """Without one, Windows gives OpenGL the whole screen, and menus and dialogs stay hidden."""
    if sys.platform == "win32":
        system, handle = ctypes.windll.user32, ctypes.c_void_p(int(window.winId()))
        system.SetWindowLongW(
            handle, _GWL_STYLE, system.GetWindowLongW(handle, _GWL_STYLE) | _WS_BORDER
        )


class FullScreen(QAction):
    def __init__(self, window: QMainWindow) -> None:
        super().__init__("F&ull Screen", window, checkable=True)
        self._window = window
        configure_action(self, "F", "F11", Key.FullScreen)
        self.toggled.connect(lambda is_on: self._enter() if is_on else self._return())

    def leave(self) -> None:
        self.setChecked(False)

    def _enter(self) -> None:
        window = self._window
        self._state = window.windowState()
        self._make_room(True)
        for bar in window.menuBar(), window.statusBar(), *window.findChildren(QToolBar):
            bar.hide()
        window.showFullScreen()
        _keep_a_border(window)

    def _return(self) -> None:
        window = self._window
        window.setWindowState(self._state)
        self._make_room(False)
        for bar in window.menuBar(), window.statusBar(), *window.findChildren(QToolBar):
            bar.show()

    def _make_room(self, is_wanted: bool) -> None:
        for library in self._window.findChildren(Library):
            library.make_room("full screen", is_wanted)
