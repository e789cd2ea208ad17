"""The settings and the cursor of the brush and of healing."""

from dataclasses import dataclass, replace
from typing import Self

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter

from culens.edit.masks import Checked
from culens.filters.framework.parameters import choice, number, switch
from culens.ui.stack.local.tool import LocalTool, circle

_GROWTH = {Qt.Key.Key_BracketLeft: 1 / 1.2, Qt.Key.Key_BracketRight: 1.2}
_SOFTENING = {Qt.Key.Key_BraceLeft: -0.1, Qt.Key.Key_BraceRight: 0.1}
TIP_KEYS = (*_GROWTH, *_SOFTENING)
_LEAST_SIZE, _MOST_SIZE = 0.02, 100


@dataclass(frozen=True)
class Tip(Checked):
    size: float = number(
        8, _LEAST_SIZE, _MOST_SIZE, "Its width, of the long edge ([ and ]).", unit="%", curve="log"
    )
    softness: float = number(0.5, 0, 1, "The share of the radius that fades ({ and }).")
    flow: float = number(1, 0, 1, "How much one stroke paints. Strokes build up.")
    erase: bool = switch(False, "Takes paint away. Alt switches it while held.")
    mode: str = choice("heal", ("heal", "clone"), "Heal matches the copy to its surroundings.")

    @property
    def radius(self) -> float:
        return round(self.size / 200, 6)

    def with_radius(self, radius: float) -> Self:
        return replace(self, size=min(max(float(f"{200 * radius:.3g}"), _LEAST_SIZE), _MOST_SIZE))

    def after_key(self, key: Qt.Key) -> Self:
        if key in _GROWTH:
            return self.with_radius(self.size / 200 * _GROWTH[key])
        return replace(self, softness=min(max(round(self.softness + _SOFTENING[key], 2), 0), 1))

    def paint(self, tool: LocalTool, painter: QPainter, at: complex) -> None:
        tool.outline(painter, circle(at, self.radius))
        if self.softness:
            tool.outline(painter, circle(at, self.radius * (1 - self.softness)), dashed=True)


# As they were last used, on any card.
tips = {"brush": Tip(), "heal": Tip(size=2, softness=0.3)}
