"""The lines and marks behind each scope."""

import itertools

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from culens.engine.scopes import Scope, colour_differences
from culens.ui.scopes.projection import Projection

BACKDROP = QColor(18, 18, 18)
_LINE, _TEXT = QColor(52, 52, 52), QColor(140, 140, 140)
_TARGETS = {
    "R": (1, 0, 0),
    "Y": (1, 1, 0),
    "G": (0, 1, 0),
    "C": (0, 1, 1),
    "B": (0, 0, 1),
    "M": (1, 0, 1),
}
# Broadcast scopes mark the colour bars at three quarters of full level.
_TARGET_LEVEL = 191
_SKIN_DEGREES = 123


def paint_graticule(painter: QPainter, scope: Scope, projection: Projection) -> None:
    painter.setRenderHint(
        QPainter.RenderHint.Antialiasing, scope in (Scope.VECTORSCOPE, Scope.CLOUD)
    )
    font = painter.font()
    font.setPixelSize(10)
    painter.setFont(font)
    painter.setPen(QPen(_LINE, 1))
    if scope is Scope.VECTORSCOPE:
        _paint_wheel(painter, projection)
    elif scope is Scope.CLOUD:
        _paint_cube(painter, projection)
    else:
        for quarter in (0, 0.25, 0.5, 0.75, 1):
            upright = scope is Scope.HISTOGRAM
            ends = [(quarter, end) if upright else (end, quarter) for end in (0, 1)]
            painter.drawLine(QLineF(*projection.of(*ends[0]), *projection.of(*ends[1])))


def _paint_wheel(painter: QPainter, projection: Projection) -> None:
    centre, radius = QPointF(*projection.of(0.5, 0.5)), projection.across[0] / 2
    for share in (0.5, 1):
        painter.drawEllipse(centre, radius * share, radius * share)
    for degrees in (0, 90, 180, 270, _SKIN_DEGREES):
        painter.drawLine(QLineF.fromPolar(radius, degrees).translated(centre))
    painter.setPen(_TEXT)
    for name, colour in _TARGETS.items():
        blueness, redness = colour_differences(*(on * _TARGET_LEVEL for on in colour))
        _label(painter, projection.of((blueness + 0.5) / 256, (redness + 0.5) / 256), name)


def _paint_cube(painter: QPainter, projection: Projection) -> None:
    corners = list(itertools.product((0, 1), repeat=3))
    for start, end in itertools.combinations(corners, 2):
        if sum(a != b for a, b in zip(start, end, strict=True)) == 1:
            painter.drawLine(QLineF(*projection.of(*start), *projection.of(*end)))
    painter.setPen(_TEXT)
    for name, corner in _TARGETS.items():
        _label(painter, projection.of(*(0.5 + (on - 0.5) * 1.12 for on in corner)), name)


def _label(painter: QPainter, centre: tuple[float, float], text: str) -> None:
    box = QRectF(centre[0] - 10, centre[1] - 10, 20, 20)
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)
