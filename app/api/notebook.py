"""Pictures inside a notebook."""

from dataclasses import replace
from importlib import import_module
from typing import Any

import cv2
import numpy as np

from culens.edit.edit import Edit
from culens.engine.choice import open_engine
from culens.model.image import Image
from culens.render.live import LiveSource
from culens.render.renderer import render_image
from culens.render.showing import Showing
from culens.render.sources import Still
from culens.render.thumbnails import thumbnail

_LONGEST_SIDE = 1600


def png_of(image: Image) -> bytes:
    """As the window shows it, and no larger than a notebook has use for."""
    pixels = thumbnail(image, (), _LONGEST_SIDE)
    return cv2.imencode(".png", pixels[..., [2, 1, 0, 3][: pixels.shape[2]]])[1].tobytes()


class Inline(Showing):
    """Stands in for the window where a kernel has no display. The cell's output follows it."""

    def __init__(self, source: LiveSource, edit: Edit, engine: str) -> None:
        super().__init__(source, engine)
        self._shown = edit
        self._display = import_module("IPython.display")
        self._output = self._display.display(self._picture(), display_id=True)

    def update(self, array: Any) -> None:
        if self._is_open:
            self._source.push(array)
            self._output.update(self._picture())

    def wait(self) -> None:
        """No one could close it."""

    def close(self) -> None:
        self._is_open = False

    def _edit(self) -> Edit:
        return self._shown

    def _set_edit(self, edit: Edit) -> None:
        self._shown = edit
        if self._is_open:
            self._output.update(self._picture())

    def _picture(self) -> Any:
        image = self._source.frame(self._source.take())
        result = render_image(open_engine(self._engine), Still(image), self._shown.steps)
        shown = replace(result, pixels=np.asarray(result.pixels))
        return self._display.Image(png_of(shown), format="png")
