import functools

import numpy as np

from culens.filters.algorithms.camera_motion import CameraMotion, View, steadied
from culens.filters.framework import Array, Traits
from culens.filters.framework.film import Analysed, AnalysingFilter
from culens.filters.framework.geometry import GeometryFilter
from culens.filters.framework.parameters import number, switch
from culens.filters.geometry.perspective import Perspective
from culens.model.image import Metadata
from culens.model.placement import Placement


class Stabilize(AnalysingFilter, GeometryFilter):
    """Steadies a shaky film and keeps its pans. A still picture stays as it is.

    Each shot is enlarged just enough to hide the edges. The film is analysed once.
    """

    smoothness: float = number(
        0.5,
        0,
        10,
        "The time over which the camera's path is averaged.",
        unit="s",
        slider=(0, 3),
        curve=2,
    )
    lock: bool = switch(False, "Holds the view still, as on a tripod.")
    max_crop: float = number(
        0.2,
        0.01,
        0.5,
        "The largest share of the width and the height to give up. Beyond it the view moves along.",
        title="Largest crop",
    )

    _neutral = {"smoothness": 0, "lock": False}
    _sweep_positions = 2

    def _placement(self, traits: Traits) -> Placement:
        return Placement()

    def _analysis(self) -> CameraMotion:
        return CameraMotion()

    def _rehearsed(self) -> Perspective:
        return Perspective(**Perspective.example)

    def _at(
        self,
        frame: Metadata,
        analysed: Analysed,
        source: Traits,
        given: Traits,
        coordinates: Placement,
    ) -> Perspective:
        (width, height), aspect = source.size, frame.pixel_aspect
        x, y = coordinates.affine.in_source(
            np.array([0, given.width, 0]), np.array([0, 0, given.height])
        )
        unit = max(width, height)
        start, right, below = (
            ((x * unit - width / 2) * aspect + 1j * (y * unit - height / 2))
            / max(width * aspect, height)
        ).tolist()
        view = View((right + below) / 2, right - start, below - start)
        times, starts = _shots(analysed)
        index = max(int(np.searchsorted(times, frame.time + 1e-6)) - 1, 0)
        shot = int(np.searchsorted(starts, index, side="right"))
        corners = _corners(self, analysed, starts[shot - 1], starts[shot], view)
        return Perspective(corners=corners[index - starts[shot - 1]].round(7).tolist())


@functools.lru_cache(maxsize=4)
def _shots(analysed: Analysed) -> tuple[Array, Array]:
    """Each frame's time, and the frames at which shots begin, with the film's end."""
    times, factors, _ = analysed.values.T
    return times.real.copy(), np.flatnonzero(np.append(factors, 0) == 0)


@functools.lru_cache(maxsize=8)
def _corners(filter: Stabilize, analysed: Analysed, first: int, end: int, view: View) -> Array:
    motion = analysed.values[first:end]
    return steadied(motion, view, filter.smoothness, filter.lock, filter.max_crop)
