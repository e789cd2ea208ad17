"""Actions and buttons, declared in a line each."""

import re
from collections.abc import Callable, Container

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QMenu, QToolButton

from culens.ui import theme

Key = QKeySequence.StandardKey


def add_action(
    menu: QMenu, text: str, call: Callable[[], object], *keys: str | Key, icon: str = ""
) -> QAction:
    action = menu.addAction(text)
    action.triggered.connect(lambda: call())
    configure_action(action, *keys, icon=icon)
    return action


def add_toggle(
    menu: QMenu, text: str, call: Callable[[bool], object], *keys: str | Key, icon: str = ""
) -> QAction:
    action = add_action(menu, text, lambda: call(action.isChecked()), *keys, icon=icon)
    action.setCheckable(True)
    return action


def configure_action(action: QAction, *keys: str | Key, icon: str = "") -> None:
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


def claims(event: QEvent, keys: Container[int]) -> bool:
    """Keeps these keys from the window's shortcuts. Call it from a widget's `event`."""
    is_offer = event.type() == QEvent.Type.ShortcutOverride
    if is_claimed := is_offer and isinstance(event, QKeyEvent) and event.key() in keys:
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


def tool_button(name: str, icon: str, call: Callable[[], object] | None = None) -> QToolButton:
    button = QToolButton()
    button.setIcon(theme.icon(icon))
    button.setAccessibleName(name)
    button.setToolTip(name)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    if call:
        button.clicked.connect(lambda: call())
    return button
