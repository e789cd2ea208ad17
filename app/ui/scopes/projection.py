"""Where a scope's unit cube lies in its plot."""

import math
from typing import NamedTuple

import numpy as np

from culens.engine.scopes import Scope

Row = tuple[float, float, float, float]
_MARGIN = 8


class Orbit(NamedTuple):
    """The view of the colour cloud, in radians: about the grey axis, and towards the viewer."""

    azimuth: float = 0.5
    elevation: float = 0.25


class Projection(NamedTuple):
    """Each row takes (x, y, z, 1) to logical pixels from the plot's top left."""

    across: Row
    down: Row

    def of(self, x: float, y: float, z: float = 0.0) -> tuple[float, float]:
        across, down = np.array(self) @ (x, y, z, 1)
        return float(across), float(down)


def projection_for(scope: Scope, size: tuple[int, int], orbit: Orbit) -> Projection:
    width, height = (side - 2.0 * _MARGIN for side in size)
    if scope is Scope.CLOUD:
        return _cube_projection(size, min(width, height) / math.sqrt(3), orbit)
    if scope is Scope.VECTORSCOPE:
        width = height = min(width, height)
    left, bottom = (size[0] - width) / 2, (size[1] + height) / 2
    return Projection((width, 0.0, 0.0, left), (0.0, -height, 0.0, bottom))


def _cube_projection(size: tuple[int, int], side: float, orbit: Orbit) -> Projection:
    """The RGB cube stands on its black corner."""
    grey = np.array([1, 1, 1]) / math.sqrt(3)
    reddish = np.array([2, -1, -1]) / math.sqrt(6)
    right = reddish * math.cos(orbit.azimuth) + np.cross(grey, reddish) * math.sin(orbit.azimuth)
    up = grey * math.cos(orbit.elevation) + np.cross(grey, right) * math.sin(orbit.elevation)

    def row(direction: list[float], centre: float) -> Row:
        x, y, z = direction
        return x, y, z, centre - (x + y + z) / 2

    return Projection(
        row((right * side).tolist(), size[0] / 2), row((-up * side).tolist(), size[1] / 2)
    )
