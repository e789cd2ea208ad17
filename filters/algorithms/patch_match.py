"""Finds, for each patch of a hole, a like patch in the rest of the picture, from coarse to fine.

This is the method of Wexler, Shechtman and Irani (2007), with the search of Barnes and others
(2009) and the texture channel of Newson and others (2017). Patches of 8×8 start at every fourth
pixel, and each may shift its source's colour a little, which spreads seams over the whole hole.

One other choice would grow into another picture. So all is done in integers, and patch_match.cu,
which is the same on the card, gives the same bits.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from culens.filters.framework.arguments import Record
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.strips import fill_rows, in_parallel, strip_rows
from culens.model.placement import Size
from culens.model.samples import Array

_HALVE = kernel(__file__, "halve_level")
_ENLARGE = kernel(__file__, "enlarge_hole")
_INHERIT = kernel(__file__, "inherit_matches", block=(16, 4))
_SEARCH = kernel(__file__, "search_matches", block=(8, 4))
_VOTE = kernel(__file__, "vote_in_hole")

# These follow patch_match.cuh.
CELL, WHITE, AREA = 4, 2040, 64
_SIDE = 8
_MATCH_INTS = 7
_MOST_ROUNDS, _PATCHES_A_LEVEL = 8, 24000
_MOST_SHIFT = 64 * AREA
_KEPT_SHIFT = 60  # of AREA, so that a shift which nothing renews fades away
_KNOWN_WEIGHT = 8  # against a pixel of the hole, so that lines go on where they enter it

_LEAST_SEARCHED = 16  # pixels on a level's short side
_TEXTURED_LEVELS = 3
_AT_ONCE = 256
_NEIGHBOURS = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])
_COLOUR_SUMS = np.tile(np.eye(4)[:, :3], (AREA, 1))
_TENT = np.array([[7, 5, 3, 1], [1, 3, 5, 7]], np.int32)


def cells_of(size: Size) -> Size:
    return -(-size[0] // CELL), -(-size[1] // CELL)


def _sizes(size: Size) -> list[Size]:
    """Of the levels, down to one pixel."""
    count = (max(size) - 1).bit_length() + 1
    return [(-(-size[0] >> number), -(-size[1] >> number)) for number in range(count)]


def _is_searched(size: Size, number: int) -> bool:
    return min(size) >= (_LEAST_SEARCHED if number else _SIDE)


def _salt(seed: int, number: int, turn: int) -> int:
    return (seed * 32 + number) * _MOST_ROUNDS + turn


def level_on_cuda(gpu: Gpu, size: Size) -> Record:
    columns, rows = cells_of(size)
    return Record(
        "Level",
        _HALVE.file,
        width=size[0],
        height=size[1],
        pixels=gpu.buffer("int2", size[0] * size[1]),
        matches=gpu.buffer("int", (columns + 1) * (rows + 1) * _MATCH_INTS, zeroed=True),
        count=gpu.buffer("int", 1, zeroed=True),
    )


def match_on_cuda(gpu: Gpu, finest: Record, size: Size, seed: int) -> None:
    sizes = _sizes(size)
    levels = [finest, *(level_on_cuda(gpu, each) for each in sizes[1:])]
    for number, size in enumerate(sizes[1:]):
        level, below, adds = levels[number + 1], levels[number], number < _TEXTURED_LEVELS
        gpu.launch(_HALVE, size, level=level, below=below, adds_texture=adds)
    for number in reversed(range(len(sizes) - 1)):
        size, level, above = sizes[number], levels[number], levels[number + 1]
        gpu.launch(_ENLARGE, size, level=level, above=above)
        if not _is_searched(size, number):
            continue
        columns, rows = cells_of(size)
        gpu.launch(_INHERIT, (columns + 1, rows + 1), level=level, above=above)
        for turn in range(_MOST_ROUNDS):
            gpu.launch(_VOTE, size, cost=50, level=level, turn=turn)
            for half in range(2):
                step = {"turn": turn, "half": half, "salt": _salt(seed, number, turn)}
                gpu.launch(_SEARCH, (columns // 2 + 1, rows + 1), None, 20000, level=level, **step)
        if number:
            gpu.launch(_VOTE, size, cost=50, level=level, turn=0)


def match_on_cpu(finest: "Level", seed: int) -> None:
    levels = [finest]
    for number in range(len(_sizes(finest.size)) - 1):
        levels.append(levels[-1].halved(number < _TEXTURED_LEVELS))
    for number in reversed(range(len(levels) - 1)):
        level, above = levels[number], levels.pop()
        level.enlarge(above)
        if not _is_searched(level.size, number):
            continue
        patches = level.inherit(above)
        rounds = min(max(_PATCHES_A_LEVEL // max(len(patches), 1), 1), _MOST_ROUNDS)
        halves = [patches[patches.sum(axis=1) % 2 == half] for half in range(2)]
        for turn in range(rounds):
            level.in_hole(level.vote)
            for half in halves:
                _in_parts(partial(level.search, turn, rounds, _salt(seed, number, turn)), half)
        if number:
            level.in_hole(level.vote)


class Level:
    """A pixel of the guide has three colours from 0 to WHITE, and the detail of finer levels.

    In the hole it starts as 0. No patch is taken from where the finest hole has touched.
    """

    def __init__(self, guide: Array, hole: Array, touched: Array) -> None:
        self.guide, self.hole, self._touched = guide, hole, touched
        self.size = hole.shape[1], hole.shape[0]
        self._words = guide.view(np.int64)[..., 0]
        columns, rows = cells_of(self.size)
        # Of each patch: the way to its source, their mean difference times AREA, and the weight
        # of its vote, which is 0 without a match.
        self._offsets = np.zeros((rows + 1, columns + 1, 2), np.int32)
        self._shifts = np.zeros((rows + 1, columns + 1, 3), np.int32)
        self._trust = np.zeros((rows + 1, columns + 1), np.int32)
        self._last = np.subtract(self.size, _SIDE)  # the last corner of a patch
        self._cells = np.argwhere(any_in_cells(hole))[:, ::-1]

    def halved(self, adds_texture: bool) -> "Level":
        """Each pixel is the mean of what is known below it."""
        width, height = self.size
        holes = _quarters(self.hole)
        counts = holes[0] + holes[1] + holes[2] + holes[3]

        def strip(top: int, bottom: int) -> Array:
            words = _quarters(self._words[2 * top : 2 * bottom])
            a, b, c, d = below = [each[..., None].view(np.int16) for each in words]
            means: Array = (a + b + c + d + 2) >> 2
            edge = np.nonzero(counts[top:bottom] != 0)
            known = np.maximum(4 - counts[top:bottom][edge], 1)[:, None]
            means[edge] = (sum(each[edge] for each in below) + known // 2) // known
            if adds_texture:
                a, b, c, d = (each[..., 0] + each[..., 1] + each[..., 2] for each in below)
                detail = (abs(a - d) + abs(b - c)) >> 2
                detail[edge] = 0
                means[..., 3] = np.minimum(means[..., 3] + detail, WHITE)
            return means

        guide = fill_rows(-(-height // 2), strip_rows(width), strip)
        touched = np.maximum.reduce(_quarters(self._touched))
        return Level(guide, (counts == 4).view(np.uint8), touched)

    def enlarge(self, above: "Level") -> None:
        def bilinear(x: Array, y: Array) -> None:
            rows = (y // 2, 3), ((y // 2 + y % 2 * 2 - 1).clip(0, above.size[1] - 1), 1)
            columns = (x // 2, 3), ((x // 2 + x % 2 * 2 - 1).clip(0, above.size[0] - 1), 1)
            terms = (above.at(i, j) * (a * b) for (j, a), (i, b) in product(rows, columns))
            self._set(x, y, (np.add.reduce([*terms]) + 8) >> 4, True)

        self.in_hole(bilinear)

    def inherit(self, above: "Level") -> Array:
        """Gives the column and row of each patch that touches the hole."""
        square = np.ones((_SIDE, _SIDE), np.uint8)
        self._is_blocked = cv2.dilate(self._touched, square, anchor=(0, 0)).view(bool)
        self._patches = sliding_window_view(self._words, square.shape)
        self._holes = sliding_window_view(self.hole, square.shape)
        rows, columns = self._trust.shape
        x, y = (
            (np.arange(count) * CELL - CELL).clip(0, last)
            for count, last in zip((columns, rows), self._last, strict=True)
        )
        patches = np.argwhere(self._is_blocked[y][:, x])[:, ::-1]

        def measure(some: Array) -> None:
            column, row = some.T // 2
            offsets = 2 * above._offsets[row, column]
            self._choose(some, offsets[:, None], above._trust[row, column, None] > 0)

        _in_parts(measure, patches)
        return patches

    def search(self, turn: int, rounds: int, salt: int, some: Array) -> None:
        """Among its own match, those of patches of the other half, and random ones near its own."""
        steps = np.vstack([(0, 0), _NEIGHBOURS, _NEIGHBOURS * (3 + turn % 3 * 4)])
        places = some[:, None] + steps
        clipped = places.clip(0, np.subtract(self._trust.shape[::-1], 1))
        where = clipped[..., 1], clipped[..., 0]
        offsets, is_tried = self._offsets[where], self._trust[where] > 0
        is_tried &= (clipped == places).all(axis=2)

        radii = max(self.size) >> np.arange(max(self.size).bit_length())
        numbers = _random(some, salt, len(radii))
        jumps = np.dstack([numbers & 65535, numbers >> 16]) * (2 * radii + 1)[:, None] >> 16
        jumps += offsets[:, :1] - radii[:, None]
        # Where patches are many, the coarser levels have already chosen well.
        is_jumped = (radii <= 2) | (rounds > 2) | ~is_tried[:, :1]
        candidates = np.hstack([offsets, jumps]), np.hstack([is_tried, is_jumped])
        self._choose(some, *candidates, (offsets[:, 1:5], is_tried[:, 1:5]))

    def vote(self, x: Array, y: Array) -> None:
        sums = total = np.zeros(1, np.int32)
        for weight, shift, column, row in self.votes(x, y):
            values = self.at(column, row).astype(np.int32) * AREA
            values[..., :3] += shift
            sums, total = sums + values * weight[..., None], total + weight
        share = np.maximum(total, 1)[..., None] * AREA
        means = (np.maximum(sums, 0) + share // 2) // share
        self._set(x, y, np.minimum(means, WHITE), total > 0)

    def votes(self, x: Array, y: Array) -> Iterator[tuple[Array, Array, Array, Array]]:
        """Of the four patches over these cells' pixels: the weight, the shift and the source."""
        for across, down in (0, 0), (1, 0), (0, 1), (1, 1):
            patch = y[:, :1] // CELL + down, x[..., :1] // CELL + across
            weight = _TENT[down][y % CELL] * _TENT[across][x % CELL] * self._trust[patch]
            offset = self._offsets[patch]
            yield weight, self._shifts[patch], x + offset[..., 0], y + offset[..., 1]

    def in_hole(self, work: Callable[[Array, Array], None]) -> None:
        """Calls it with columns and rows that broadcast to cells × 4 × 4."""
        steps = np.arange(CELL)

        def in_cells(cells: Array) -> None:
            x = np.minimum(cells[:, 0, None, None] * CELL + steps, self.size[0] - 1)
            work(x, np.minimum(cells[:, 1, None, None] * CELL + steps[:, None], self.size[1] - 1))

        _in_parts(in_cells, self._cells, 8 * _AT_ONCE)

    def at(self, x: Array, y: Array) -> Array:
        return np.asarray(self._words.take(y * self.size[0] + x)[..., None].view(np.int16))

    def _set(self, x: Array, y: Array, values: Array, where: Array | bool) -> None:
        places = y * self.size[0] + x
        where = self.hole.view(bool).take(places) & where
        self._words.put(places[where], values.astype(np.int16).view(np.int64)[..., 0][where])

    def _choose(
        self,
        some: Array,
        offsets: Array,
        is_tried: Array,
        beside: tuple[Array, Array] | None = None,
    ) -> None:
        """Each patch takes the first of its cheapest candidates."""
        corners = (some * CELL - CELL).clip(0, self._last)
        sources = (corners[:, None] + offsets).clip(0, self._last)
        offsets, x, y = sources - corners[:, None], sources[..., 0], sources[..., 1]
        is_tried = is_tried & ~self._is_blocked[y, x]
        ways = offsets[..., 0] + (offsets[..., 1] << 32)
        is_tried[:, 1:] &= (ways[:, 1:] != ways[:, :1]) | ~is_tried[:, :1]

        own = self._patches[corners[:, 1], corners[:, 0]].reshape(-1, AREA).view(np.int16)
        holes = self._holes[corners[:, 1], corners[:, 0]].reshape(-1, AREA)
        weights = np.where(holes, np.int16(1), np.int16(_KNOWN_WEIGHT))
        total, weights = weights.sum(axis=1, keepdims=True), weights.repeat(4, axis=1)
        squares, sums = np.zeros(x.shape), np.zeros((*x.shape, 3))
        owners, candidates = np.nonzero(is_tried)
        for first in range(0, len(owners), _AT_ONCE):
            at = owners[first : first + _AT_ONCE], candidates[first : first + _AT_ONCE]
            theirs = self._patches[y[at], x[at]].reshape(-1, AREA).view(np.int16)
            differences = own[at[0]] - theirs
            weighted = (differences * weights[at[0]]).astype(float)  # exact, and quick to multiply
            squares[at] = np.vecdot(differences.astype(float), weighted)
            sums[at] = weighted @ _COLOUR_SUMS

        # Three quarters of a difference in mean colour are forgiven. Near sources are preferred,
        # and so are those that continue the neighbours', which keeps texture whole.
        factors = 64 + np.abs(offsets).sum(axis=2) * 128 // max(self.size)
        if beside:
            others = beside[0][..., 0] + (beside[0][..., 1].astype(np.int64) << 32)
            factors += 8 * ((ways[:, None] != others[..., None]) & beside[1][..., None]).sum(axis=1)
        costs = (4 * total * squares - 3 * np.vecdot(sums, sums) + AREA * total**2) * factors
        best = np.arange(len(some)), np.where(is_tried, costs, np.inf).argmin(axis=1)
        patch, is_matched = (some[:, 1], some[:, 0]), is_tried[best]
        self._trust[patch] = total[:, 0] // AREA * is_matched
        self._offsets[patch] = offsets[best] * is_matched[:, None]
        self._shifts[patch] = (sums[best] * _KEPT_SHIFT / total).clip(-_MOST_SHIFT, _MOST_SHIFT)


def any_in_cells(flags: Array) -> Array:
    square = np.ones((CELL, CELL), np.uint8)
    return np.asarray(cv2.dilate(flags, square, anchor=(0, 0))[::CELL, ::CELL])


def _quarters(plane: Array) -> list[Array]:
    odd = [(0, side % 2) for side in plane.shape]
    even = np.pad(plane, odd, "edge") if np.any(odd) else plane
    return [even[y::2, x::2].copy() for y, x in product((0, 1), repeat=2)]


def _in_parts(work: Callable[[Array], None], rows: Array, count: int = 2 * _AT_ONCE) -> None:
    in_parallel(work, [rows[first : first + count] for first in range(0, len(rows), count)])


def _random(patches: Array, salt: int, count: int) -> Array:
    """So many numbers of 32 bits for each patch."""
    x, y = patches.T.astype(np.uint32)[..., None]
    bits = x * 0x9E3779B1 + y * 0x85EBCA77 + np.arange(count, dtype=np.uint32) * 0x27D4EB2F
    bits += salt * 0xC2B2AE3D % 2**32
    bits = (bits ^ bits >> 16) * 0x7FEB352D
    bits = (bits ^ bits >> 15) * 0x846CA68B
    return np.asarray(bits ^ bits >> 16, np.int64)
