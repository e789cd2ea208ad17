"""What still differs between a burst's frames once they are aligned as a whole."""

import math
from collections.abc import Callable, Iterator
from itertools import islice

import cv2
import numpy as np

from culens.filters.algorithms import flow
from culens.filters.framework import Array
from culens.filters.framework.blend import eased
from culens.filters.framework.channels import widened, with_channel_axis
from culens.filters.framework.strips import in_parallel
from culens.filters.merges.alignment import AT_ONCE, LEAST_SIDE, SIDE, aligned, at_scale, moved
from culens.filters.merges.mode import MOST_HELD, Card, Frames
from culens.filters.merges.warping import cells_on_cuda, reduce_on_cuda, reduced_on_cpu

# From the reference's reduced picture to others, at half their size but in their pixels.
# It is found at the given level of a pyramid.
Flows = Callable[[Array, list[Array], int], list[Array]]
_LEAST_GAIN = 1.1
_LEAST_NOISE = 0.0015
_SQUARE = np.ones((3, 3), np.uint8)


def flows_on_cpu(fixed: Array, others: list[Array], level: int) -> list[Array]:
    first, *pyramids = (flow.pyramid_on_cpu(each[..., None], level) for each in (fixed, *others))
    return [
        reduced_on_cpu(flow.on_cpu(first, each).rows(0, len(fixed)), 2, False) for each in pyramids
    ]


def flows_on_cuda(gpu: Card, fixed: Array, others: list[Array], level: int) -> list[Array]:
    with gpu.scope():
        first, second = (
            flow.pyramid_on_cuda(gpu, [cells_on_cuda(gpu, each) for each in pictures], level)
            for pictures in ([fixed], others)
        )
        half, found = gpu.scratch((fixed.shape[1] // 2, len(fixed) // 2), 4), []
        for field in flow.each_on_cuda(gpu, first, second):
            reduce_on_cuda(gpu, field, 2, half, False)
            found.append(gpu.read(half.address, (*half.size[::-1], 4), np.float32)[..., :2])
    return found


def cell_side(frames: Frames) -> int:
    return 2 * math.ceil(max(frames.traits(frames.reference).size) / SIDE)


def motions(frames: Frames, aligns: bool, flows: Flows) -> Iterator[tuple[int, Array, Array]]:
    """Each frame's index and matrix, with four numbers for each cell of the reference.

    Two are the flow in pixels. The third is how unlike the frames stay, in units of their noise.
    """
    traits, side = frames.traits(frames.reference), cell_side(frames)
    is_kept = len(frames) <= MOST_HELD
    known: dict[int, Array] = frames.remembered(("motions", aligns), dict) if is_kept else {}
    still, coming = np.zeros((1, 1, 4), np.float32), aligned(frames, enabled=aligns)

    def shown(index: int, grey: bool) -> Array:
        small = frames.reduced(index, SIDE if grey else -(-max(traits.size) // side), grey)[0]
        small = small if grey else np.ascontiguousarray(small[..., : traits.colours])
        return np.sqrt(small.clip(0)) if traits.encoding.is_linear else small

    def measure(matrices: dict[int, Array]) -> None:
        own = frames.remembered("cells", lambda: _softened(shown(frames.reference, False)))
        smalls, fields = {index: shown(index, False) for index in matrices}, {}
        if aligns:
            greys = {index: shown(index, True) for index in matrices}
            in_parallel(
                lambda i: greys.update({i: moved(greys[i], at_scale(matrices[i], 2 / side))}),
                [*greys],
            )
            # Half of a frame's own resolution is enough.
            found = flows(shown(frames.reference, True), [*greys.values()], int(side == 2))
            fields = dict(zip(matrices, found, strict=True))

        def compare(index: int) -> None:
            matrix, small = at_scale(matrices[index], 1 / side), _softened(smalls[index])
            known[index] = _compared(own, small, matrix, fields.get(index), side)

        in_parallel(compare, [*matrices])

    yield *next(coming), still
    while batch := dict(islice(coming, AT_ONCE)):
        if min(traits.size) >= LEAST_SIDE * side / 2 and not batch.keys() <= known.keys():
            measure(batch)
        for index, matrix in batch.items():
            yield index, matrix, (known.get if is_kept else known.pop)(index, still)


def _softened(small: Array) -> Array:
    """So that reading between its cells hardly changes its noise."""
    return cv2.GaussianBlur(small, (5, 5), 0.9)


def _compared(own: Array, other: Array, matrix: Array, field: Array | None, side: int) -> Array:
    size, cells = own.shape[1::-1], np.zeros((*own.shape[:2], 4), np.float32)

    def errors(warped: Array) -> Array:
        cv2.multiply(cv2.subtract(warped, own, warped), warped, warped)
        count = with_channel_axis(own).shape[2]
        return cv2.transform(warped, np.full((1, count), 1 / count))

    def around(squares: Array) -> Array:
        return cv2.blur(cv2.pyrDown(cv2.pyrDown(squares)), (3, 3)) + 1e-8

    squares = errors(moved(other, matrix))
    if field is not None:
        # Flow is noisier than the alignment of the whole, so it counts only where it helps.
        shifts = cv2.blur(np.ascontiguousarray(field), (5, 5)) * 0.5
        flowed = errors(flow.remapped(other, cv2.perspectiveTransform(flow.places(shifts), matrix)))
        gain = around(squares) / around(flowed)
        if gain.max() > _LEAST_GAIN:
            trust = cv2.resize(eased((gain - _LEAST_GAIN) * 4), size)
            squares = cv2.blendLinear(flowed, squares, trust, 1 - trust)
            cv2.mixChannels(
                [cv2.multiply(shifts, widened(trust, 2), scale=side)], [cells], [0, 0, 1, 1]
            )
    grey = cv2.extractChannel(own, own.ndim // 3)
    edges = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, _SQUARE)
    usual = cv2.scaleAdd(edges, 0.02, _noise(squares, grey))
    unlike = cv2.divide(cv2.sqrt(cv2.blur(squares, (3, 3)).clip(0)), usual)
    unlike = cv2.blur(cv2.dilate(unlike.clip(0, 12), _SQUARE, iterations=2), (3, 3))
    return cv2.insertChannel(unlike, cells, 2)


def _noise(squares: Array, grey: Array) -> Array:
    """By brightness. A thing that moves may fill one range of it, so none strays far from all."""
    levels, values = grey[::7, ::7].ravel(), squares[::7, ::7].ravel()
    groups = np.argsort(levels)[: len(levels) // 8 * 8].reshape(8, -1)
    # The lower quartile holds even if half of the picture moves.
    usual = np.sqrt(3 * np.quantile(values[groups], 0.25, axis=1))
    usual = np.minimum(usual, 2 * np.median(usual)).clip(_LEAST_NOISE)
    table = np.interp(np.linspace(0, 1, 256), levels[groups[:, groups.shape[1] // 2]], usual)
    return cv2.LUT(cv2.convertScaleAbs(grey, alpha=255), table.astype(np.float32))
