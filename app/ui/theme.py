"""The dark neutral look, and the icons."""

import functools

from PySide6.QtCore import QDir, QSize
from PySide6.QtGui import QColor, QIcon, QPainter, QPalette
from PySide6.QtWidgets import QApplication

from culens.assets import FOLDER

ACCENT = QColor("#5fa8f5")
TEXT = QColor("#dedede")
DIM = QColor("#969696")
LINE = QColor("#4a4a4a")
WELL = QColor("#1b1b1b")
TOOL_ICON_SIZE = QSize(20, 20)


def apply_theme(application: QApplication) -> None:
    role = QPalette.ColorRole
    palette = QPalette(QColor("#3c3c3c"), QColor("#242424"))
    for part, colour in {
        role.Base: WELL,
        role.AlternateBase: QColor("#2e2e2e"),
        role.PlaceholderText: DIM,
        role.Highlight: ACCENT,
        role.Accent: ACCENT,
        role.Link: ACCENT,
        role.HighlightedText: QColor("#101010"),
    }.items():
        palette.setColor(part, colour)
    for part in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(part, TEXT)
        palette.setColor(QPalette.ColorGroup.Disabled, part, QColor("#747474"))
    QDir.setSearchPaths("icons", [str(FOLDER / "icons")])
    application.setStyle("Fusion")
    application.setPalette(palette)
    application.setStyleSheet((FOLDER / "theme.qss").read_text(encoding="utf-8"))
    application.setWindowIcon(QIcon(str(FOLDER / "culens.svg")))


@functools.cache
def icon(name: str) -> QIcon:
    made = QIcon(str(FOLDER / "icons" / f"{name}.svg"))
    # The style's own disabled look leaves a light grey icon almost as it is.
    dimmed = made.pixmap(TOOL_ICON_SIZE)
    with QPainter(dimmed) as painter:
        painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_SourceIn)
        painter.fillRect(dimmed.rect(), QColor("#5c5c5c"))
    for state in QIcon.State:
        made.addPixmap(dimmed, QIcon.Mode.Disabled, state)
    return made
