"""A card's mask button, which shows the mask in small."""

import numpy as np
from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QIcon, QImage, QPaintEvent, QPixmap
from PySide6.QtWidgets import QToolButton

from culens.edit.step import Step
from culens.model.samples import Array
from culens.render.mask_probes import MaskThumbnail
from culens.ui import theme
from culens.ui.canvas.pipeline import Pipeline
from culens.ui.stack.link import StepLink

_NAME = "Mask and blend mode"


class MaskButton(QToolButton):
    def __init__(self, link: StepLink, pipeline: Pipeline) -> None:
        super().__init__()
        self.setCheckable(True)
        self.thumbnail: Array | None = None
        self._link, self._pipeline = link, pipeline
        self._has_mask = False
        self._followed: int | None = None
        self.setIcon(theme.icon("mask"))
        self.setIconSize(QSize(24, 16))
        self.setAccessibleName(_NAME)
        self.setToolTip(_NAME)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        reader = self._show_thumbnail
        self.destroyed.connect(lambda: pipeline.watch(reader, None))

    def show_step(self, step: Step) -> None:
        self._has_mask = step.mask is not None
        self._follow()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._has_mask and self._followed is None:
            QTimer.singleShot(0, self, self._follow)
        super().paintEvent(event)

    def _follow(self) -> None:
        """A thumbnail that is out of sight is not made."""
        is_seen = self._has_mask and not self.visibleRegion().isEmpty()
        if (index := self._link.index if is_seen else None) != self._followed:
            self._followed = index
            self._pipeline.watch(
                self._show_thumbnail, None if index is None else MaskThumbnail(index)
            )
        if not self._has_mask and self.thumbnail is not None:
            self._show_thumbnail(None)

    def _show_thumbnail(self, values: Array | None) -> None:
        self.thumbnail = values
        if values is None:
            self.setIcon(theme.icon("mask"))
        else:
            height, width = (values := np.ascontiguousarray(values)).shape[:2]
            image = QImage(values.data, width, height, width, QImage.Format.Format_Grayscale8)
            self.setIcon(QIcon(QPixmap.fromImage(image.copy())))
