"""The diamond beside a slider, which sets or deletes a key at the frame that is shown."""

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QToolButton

from culens.edit.keys import Keys
from culens.ui import theme
from culens.ui.stack.link import StepLink
from culens.ui.widgets import TAB_FOCUS, named

_TIPS = {
    "key": "Set a key, so that this can change over time",
    "key-between": "Set a key at this frame",
    "key-here": "Delete the key at this frame",
}


class KeyButton(QToolButton):
    def __init__(self, link: StepLink, name: str, label: str) -> None:
        super().__init__()
        self._link, self._name, self.state = link, name, ""
        named(self, f"Key for {label}", focus=TAB_FOCUS)
        self.setIconSize(QSize(12, 12))
        self.setFixedSize(16, 16)
        self.clicked.connect(lambda: link.toggle_key(name))

    def show_keys(self, keys: Keys | None) -> None:
        """None hides it."""
        state = "" if keys is None else "key-between" if self._name in keys else "key"
        if keys and keys.has_key(self._name, self._link.time):
            state = "key-here"
        if state != self.state:
            self.state = state
            self.setVisible(bool(state))
            if state:
                self.setIcon(theme.icon(state))
                self.setToolTip(_TIPS[state])
