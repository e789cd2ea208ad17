from typing import Any

import cv2
import numpy as np

from culens.filters.framework import Array, Floats, Gpu, PointFilter, Site, Traits
from culens.filters.framework.channels import transformed
from culens.filters.framework.parameters import number

_SEPIA = np.array([[0.393, 0.769, 0.189], [0.349, 0.686, 0.168], [0.272, 0.534, 0.131]])


class Sepia(PointFilter):
    """Tones the image brown, with the matrix of CSS's sepia()."""

    amount: float = number(1, 0, 1, "0 leaves the image as it is.")

    adds_colour = True
    _neutral = {"amount": 0}

    def cpu(self, colour: Floats, site: Site) -> Array:
        return transformed(colour, self._matrix)

    def cpu_bytes(self, pixels: Array, traits: Traits) -> Array:
        return cv2.transform(pixels, self._matrix)

    def members(self, gpu: Gpu, traits: Traits) -> dict[str, Any]:
        return dict(zip(("red", "green", "blue"), self._matrix, strict=True))

    @property
    def _matrix(self) -> Array:
        return np.asarray(_SEPIA * self.amount + np.eye(3) * (1 - self.amount))
