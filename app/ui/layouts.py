"""Rows and columns of widgets, declared in one call."""

from functools import partial

from PySide6.QtWidgets import QBoxLayout, QComboBox, QLayout, QWidget


def _box(
    direction: QBoxLayout.Direction,
    *parts: QWidget | QLayout,
    parent: QWidget | None = None,
    stretch: QWidget | None = None,
    margins: tuple[int, int, int, int] = (-1, -1, -1, -1),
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
