import numpy as np

from culens.filters.algorithms.warping import WarpingFilter, Warps
from culens.filters.framework import Gpu, Picture, Surface, Traits
from culens.filters.framework.arguments import Record
from culens.filters.framework.geometry import warp_on_cuda
from culens.filters.framework.parameters import Rows, table
from culens.model.placement import Warp, flat

_WHOLE = (0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0)
_LEAST_TURN = 1e-4


def _is_convex(corners: Rows) -> bool:
    if [len(corner) for corner in corners] != [2] * 4:
        return False
    sides = np.diff(np.array([*corners, *corners[:2]]) @ (1, 1j))
    turns = (sides[:-1].conj() * sides[1:]).imag
    return bool(turns.min() >= _LEAST_TURN and np.abs(np.array(corners) - 0.5).max() <= 1.5)


class Perspective(WarpingFilter):
    """Makes a quadrilateral fill the picture, which stands a building up or squares a page."""

    corners: Rows = table(
        "corners",
        _WHOLE,
        "Clockwise from the top left, as shares of the width and the height. The edge of the "
        "picture repeats where they lie outside it.",
        "four points in −1…2 that run clockwise round a convex shape and do not cross, such as "
        "0.1 0; 0.9 0; 1 1; 0 1",
        _is_convex,
    )

    example = {"corners": "0.14 0.02; 0.86 0.06; 1 1; 0 0.95"}

    def on_cuda(self, gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
        """A warp without a bend takes a fraction of the general one's arithmetic."""
        if not (warps := self._warps(traits.untiled)[1]):
            super().on_cuda(gpu, source, target, traits)
            return
        sides = {"width": traits.whole.width, "height": traits.whole.height}
        origin = Record("Projective", self.cuda_file, matrix=warps[0].first, **sides)
        warp_on_cuda(gpu, source, target, traits, origin)

    def _warps(self, traits: Traits) -> tuple[Warps, ...]:
        if self.corners == _WHOLE:
            return ((),) * 3
        first, second, third, fourth = np.column_stack(
            [np.multiply(self.corners, traits.size), np.ones(4)]
        )
        # Each corner's depth, such that the four make a parallelogram in space.
        across, down, start = np.linalg.solve(np.column_stack([second, fourth, -first]), third)
        origin = start * first
        sides = (across * second - origin) / traits.width, (down * fourth - origin) / traits.height
        return ((Warp(flat(np.column_stack([*sides, origin]))),),) * 3
