"""The dark neutral look, and the icons."""

import functools

from PySide6.QtCore import QDir
from PySide6.QtGui import QColor, QIcon, QPalette
from PySide6.QtWidgets import QApplication

from culens.assets import FOLDER

ACCENT = QColor("#5fa8f5")
TEXT = QColor("#dedede")
DIM = QColor("#969696")
LINE = QColor("#4a4a4a")
WELL = QColor("#1b1b1b")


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
    return QIcon(str(FOLDER / "icons" / f"{name}.svg"))
