"""Actions, buttons, layouts and dialogs, declared in a line each."""

import re
from collections.abc import Callable, Container
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QAction, QHideEvent, QKeyEvent, QKeySequence, QShowEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QBoxLayout,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QDockWidget,
    QLayout,
    QMenu,
    QScrollArea,
    QToolButton,
    QWidget,
)

from culens.ui import theme

Key = QKeySequence.StandardKey
Widget = TypeVar("Widget", bound=QWidget)
Button = TypeVar("Button", bound=QAbstractButton)
TAB_FOCUS, STRONG_FOCUS = Qt.FocusPolicy.TabFocus, Qt.FocusPolicy.StrongFocus
NO_FOCUS = Qt.FocusPolicy.NoFocus
STYLE_MARGINS = -1, -1, -1, -1


def add_action(
    menu: QMenu, text: str, call: Callable[[], object], *keys: str | Key, icon: str = ""
) -> QAction:
    action = menu.addAction(text)
    action.triggered.connect(lambda: call())
    return configure_action(action, *keys, icon=icon)


def add_toggle(
    menu: QMenu, text: str, call: Callable[[bool], object], *keys: str | Key, icon: str = ""
) -> QAction:
    action = add_action(menu, text, lambda: call(action.isChecked()), *keys, icon=icon)
    action.setCheckable(True)
    return action


def configure_action(action: QAction, *keys: str | Key, icon: str = "") -> QAction:
    """Adds shortcuts, a tooltip and an icon. A standard key brings all of its forms."""
    shortcuts = action.shortcuts()
    for key in keys:
        forms = [QKeySequence(key)] if isinstance(key, str) else QKeySequence.keyBindings(key)
        shortcuts += [form for form in forms if form not in shortcuts]
    action.setShortcuts(shortcuts)
    if shortcuts:
        action.setToolTip(f"{plain_name(action)} ({key_name(shortcuts[0])})")
    if icon:
        action.setIcon(theme.icon(icon))
        action.setIconVisibleInMenu(False)
    return action


def claims(event: QEvent, keys: Container[int]) -> bool:
    """Keeps these keys from the window's shortcuts. Call it from a widget's `event`."""
    is_key = isinstance(event, QKeyEvent) and event.key() in keys
    if is_claimed := is_key and event.type() == QEvent.Type.ShortcutOverride:
        event.accept()
    return is_claimed


def plain_name(action: QAction) -> str:
    return re.sub("&(.)", r"\1", action.text().partition("\t")[0]).removesuffix("…")


def key_name(key: QKeySequence) -> str:
    return key.toString(QKeySequence.SequenceFormat.NativeText)


def actions_in(menu: QMenu) -> list[QAction]:
    """With those of its submenus."""
    found = []
    for action in menu.actions():
        inner = menu_of(action)
        found += actions_in(inner) if inner else [action]
    return found


def menu_of(action: QAction) -> QMenu | None:
    """Up to PySide6 6.11.1, `action.menu()` hands the menu to Python, which then deletes it."""
    menu = action.parent()
    return menu if isinstance(menu, QMenu) and menu.menuAction() is action else None


def named(widget: Widget, name: str, tip: str = "", focus: Qt.FocusPolicy | None = None) -> Widget:
    """Gives it the name that screen readers say, and a tooltip and a focus policy if given."""
    widget.setAccessibleName(name)
    if tip:
        widget.setToolTip(tip)
    if focus is not None:
        widget.setFocusPolicy(focus)
    return widget


def on_click(button: Button, call: Callable[..., object], tip: str = "") -> Button:
    button.clicked.connect(call)
    button.setToolTip(tip)
    return button


def tool_button(
    name: str, icon: str, call: Callable[[], object] | None = None, checkable: bool = False
) -> QToolButton:
    button = named(QToolButton(), name, name, TAB_FOCUS)
    button.setIcon(theme.icon(icon))
    button.setCheckable(checkable)
    button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    if call:
        button.clicked.connect(lambda: call())
    return button


def button_for(action: QAction) -> QToolButton:
    button = QToolButton()
    button.setDefaultAction(action)
    button.setFocusPolicy(TAB_FOCUS)
    return button


def scrolling(content: QWidget) -> QScrollArea:
    area = QScrollArea(widgetResizable=True)
    area.setFrameShape(QScrollArea.Shape.NoFrame)
    area.setWidget(content)
    return area


class Dialog(QDialog):
    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)

    def lay_out(
        self, *parts: QWidget | QLayout, verb: str, agreed: Callable[[], object]
    ) -> QBoxLayout:
        """The parts in a column, over Cancel and a default button with the verb."""
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        buttons.addButton(verb, QDialogButtonBox.ButtonRole.AcceptRole).setDefault(True)
        buttons.accepted.connect(agreed)
        buttons.rejected.connect(self.reject)
        return column(*parts, buttons, parent=self, margins=(16, 16, 16, 12))


def _box(
    direction: QBoxLayout.Direction,
    *parts: QWidget | QLayout,
    parent: QWidget | None = None,
    stretch: QWidget | None = None,
    margins: tuple[int, int, int, int] = (0, 0, 0, 0),
    spacing: int = -1,
) -> QBoxLayout:
    """`stretch` is the part that takes the spare room. -1 leaves a distance to the style."""
    layout = QBoxLayout(direction, parent)
    layout.setContentsMargins(*margins)
    layout.setSpacing(spacing)
    for part in parts:
        if isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part, int(part is stretch))
    return layout


row = partial(_box, QBoxLayout.Direction.LeftToRight)
column = partial(_box, QBoxLayout.Direction.TopToBottom)


def discard(widget: QWidget) -> None:
    """Deletes it later, since one of its children may be the caller."""
    widget.hide()
    # Qt's style sheets cache rules for a combo box's popup, and forget them only for an ordinary
    # child. Each would leave 320 bytes behind.
    for box in widget.findChildren(QComboBox):
        if (popup := box.view().parentWidget()) and popup.parentWidget() is box:
            popup.setParent(widget)
            popup.style().polish(popup)
    widget.deleteLater()


class ProbePanel(QWidget):
    """Asks the canvas for more only while it is seen. Qt calls a dock behind a tab visible."""

    def __init__(self) -> None:
        super().__init__()
        self.is_seen = False
        self._dock: QDockWidget | None = None
        self._is_in_front = True

    def seen_changed(self) -> None:
        raise NotImplementedError

    def showEvent(self, event: QShowEvent) -> None:
        dock = self.parentWidget()
        if isinstance(dock, QDockWidget) and dock is not self._dock:
            self._dock = dock
            dock.visibilityChanged.connect(self._on_dock_visibility)
        self._set_seen(self._is_in_front)

    def hideEvent(self, event: QHideEvent) -> None:
        self._set_seen(False)

    def _on_dock_visibility(self, is_in_front: bool) -> None:
        self._is_in_front = is_in_front
        self._set_seen(is_in_front and self.isVisible())

    def _set_seen(self, is_seen: bool) -> None:
        if is_seen != self.is_seen:
            self.is_seen = is_seen
            self.seen_changed()
