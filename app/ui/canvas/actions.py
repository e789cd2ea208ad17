"""The canvas's ways of looking, as actions for menus and toolbars."""

from collections.abc import Callable

from PySide6.QtCore import QCoreApplication, QEvent, QObject
from PySide6.QtGui import QAction, QActionGroup, QKeyEvent, QKeySequence

from culens.engine.measuring.questions import MAPS, Map
from culens.ui.canvas.look import Channel, Comparison, Look, MaskView
from culens.ui.canvas.widget import Canvas


class _HeldAction(QAction):
    """Its key turns it on only while held. A click toggles it."""

    def event(self, event: QEvent) -> bool:
        if event.type() != QEvent.Type.Shortcut:
            return super().event(event)
        if not self.isChecked():
            self.trigger()
        if application := QCoreApplication.instance():
            # The release goes to whichever widget has the focus.
            application.installEventFilter(self)
        return True

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        released = event.type() == QEvent.Type.KeyRelease and isinstance(event, QKeyEvent)
        repeats = isinstance(event, QKeyEvent) and event.isAutoRepeat()
        if (released and not repeats) or event.type() == QEvent.Type.WindowDeactivate:
            if application := QCoreApplication.instance():
                application.removeEventFilter(self)
            if self.isChecked():
                self.trigger()
        return False


class ViewActions(QObject):
    def __init__(self, canvas: Canvas, parent: QObject | None = None) -> None:
        super().__init__(parent or canvas)
        self._canvas = canvas
        self.fit = self._action("fit", "&Fit to Window", canvas.fit, "Ctrl+0", "0")
        self.actual_size = self._action(
            "actual_size", "&Actual Size", canvas.actual_size, "Ctrl+1", "1"
        )
        self.zoom_in = self._action(
            "zoom_in", "Zoom &In", canvas.zoom_in, "Ctrl++", "Ctrl+=", "+", "="
        )
        self.zoom_out = self._action("zoom_out", "Zoom &Out", canvas.zoom_out, "Ctrl+-", "-")
        self.zoom = self.fit, self.actual_size, self.zoom_in, self.zoom_out

        self.original = self._switch("original", "Show O&riginal", "O", "\\", kind=_HeldAction)
        self._choices: dict[Comparison | MaskView, tuple[str, QAction]] = {}
        self.split = self._choice("comparison", Comparison.SPLIT, "&Split", "S")
        self.side_by_side = self._choice(
            "comparison", Comparison.SIDE_BY_SIDE, "Side b&y Side", "Y"
        )
        self._error: Map = "absolute"  # the map that was shown last
        self.difference = self._checkable(
            self._action("difference", "Error &Map", self._toggle_errors, "D")
        )
        self.colour_map = self._checkable(
            self._action("colour_map", "Co&lour Map", self._toggle_values, "U")
        )
        self.next_map = self._action("next_map", "Ne&xt Error Map", self._next_errors, "Shift+D")
        self.compare = self.original, self.split, self.side_by_side, self.difference

        self.masks = (
            self._choice("mask", MaskView.OVERLAY, "Mas&k as Overlay", "M"),
            self._choice("mask", MaskView.ALONE, "Mask in Black and Whit&e", "Shift+M"),
        )

        self._channel_group = QActionGroup(self)
        self.channels = tuple(self._channel(channel) for channel in Channel)

        self.clipping = self._switch("clipping", "Clipping &Warnings", "J")
        self.pixel_values = self._switch("pixel_values", "Pixel &Values at High Zoom", "V")
        self.inspect = (
            self.clipping,
            self._switch("marks", "Mark &NaN and Infinity", "N"),
            self.pixel_values,
        )

        canvas.look_changed.connect(self._show)
        self._show(canvas.look)

    def _action(
        self,
        name: str,
        text: str,
        respond: Callable[[], None],
        *keys: str,
        kind: type[QAction] = QAction,
    ) -> QAction:
        action = kind(text, self)
        action.setObjectName(name)
        action.setShortcuts([QKeySequence(key) for key in keys])
        action.triggered.connect(lambda: respond())
        return action

    def _checkable(self, action: QAction) -> QAction:
        action.setCheckable(True)
        action.setAutoRepeat(False)
        return action

    def _switch(self, name: str, text: str, *keys: str, kind: type[QAction] = QAction) -> QAction:
        def toggle() -> None:
            self._canvas.set_look(**{name: not getattr(self._canvas.look, name)})

        return self._checkable(self._action(name, text, toggle, *keys, kind=kind))

    def _choice(self, field: str, choice: Comparison | MaskView, text: str, key: str) -> QAction:
        action = self._checkable(
            self._action(
                choice.name.lower(), text, lambda: self._canvas.toggle_look(field, choice), key
            )
        )
        self._choices[choice] = field, action
        return action

    def _channel(self, channel: Channel) -> QAction:
        def toggle() -> None:
            is_on = self._canvas.look.channel is channel
            self._canvas.set_look(channel=Channel.ALL if is_on else channel)

        text = "All &Channels" if channel is Channel.ALL else f"&{channel.name.title()}"
        key = text[text.index("&") + 1]
        action = self._checkable(self._action(channel.name.lower(), text, toggle, key))
        return self._channel_group.addAction(action)

    def _toggle_errors(self) -> None:
        self._canvas.show_map(None if self._canvas.look.shows_errors else self._error)

    def _next_errors(self) -> None:
        index = MAPS.index(self._error) + self._canvas.look.shows_errors
        self._canvas.show_map(MAPS[index % len(MAPS)])

    def _toggle_values(self) -> None:
        self._canvas.show_map(None if self._canvas.look.map == "values" else "values")

    def _show(self, look: Look) -> None:
        self._error = self._error if look.map is None or look.map == "values" else look.map
        self.difference.setChecked(look.shows_errors)
        self.colour_map.setChecked(look.map == "values")
        for action in (self.original, *self.inspect):
            action.setChecked(getattr(look, action.objectName()))
        for choice, (field, action) in self._choices.items():
            action.setChecked(choice is getattr(look, field))
        self.channels[list(Channel).index(look.channel)].setChecked(True)
