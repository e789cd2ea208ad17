"""The scopes, one at a time."""

from PySide6.QtWidgets import QTabBar

from culens.engine.scopes import Scope
from culens.ui.canvas.probe_panel import ProbePanel
from culens.ui.canvas.widget import Canvas
from culens.ui.layouts import column
from culens.ui.scopes.plot import ScopePlot

_TABS = {
    Scope.HISTOGRAM: ("Histogram", "How many pixels have each level"),
    Scope.WAVEFORM: ("Waveform", "The levels in each column, from left to right"),
    Scope.VECTORSCOPE: ("Vector", "Vectorscope: hue around the centre, saturation outwards"),
    Scope.CLOUD: ("Cloud", "The colours in the RGB cube. Drag to turn it, double-click to reset"),
}


class ScopesPanel(ProbePanel):
    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self.tabs = QTabBar(self)
        self.tabs.setAccessibleName("Scope")
        self.tabs.setDrawBase(False)
        for title, explanation in _TABS.values():
            self.tabs.setTabToolTip(self.tabs.addTab(title), explanation)
        self.plot = ScopePlot(canvas.pipeline, self)
        column(
            self.tabs, self.plot, parent=self, stretch=self.plot, margins=(0, 0, 0, 0), spacing=0
        )
        self.tabs.currentChanged.connect(self.seen_changed)

    @property
    def scope(self) -> Scope:
        return list(_TABS)[self.tabs.currentIndex()]

    def choose(self, scope: Scope) -> None:
        self.tabs.setCurrentIndex(list(_TABS).index(scope))

    def seen_changed(self) -> None:
        self.plot.show_scope(self.scope if self.is_seen else None)
