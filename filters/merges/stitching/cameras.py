"""Where each frame looks, by bundle adjustment. Rays have x to the right, y down and z ahead.

OpenCV's adjusters know no distortion, and diverge on frames that are only shifted.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from culens.filters.framework.strips import stop_if_cancelled
from culens.filters.merges.stitching.matching import Match, groups
from culens.model.samples import Array

# A frame's numbers are a small turn (3), then its own zoom, aspect, shear and centre (2), and
# then what all share: the focal length's logarithm, and the distortion (2).
_OWN, _NUMBERS = 8, 11
_FOCAL, _BEND = _OWN, slice(_OWN + 1, None)
# How far each is expected to be from its start. Only exact matches overrule that, as those of
# scans do, so parallax bends no frame.
_SPREADS = np.array([1e3, 1e3, 1e3, 3e-3, 1e-3, 1e-3, 3e-3, 3e-3, 1, 0.05, 0.005])
_POINTS_A_MATCH = 12  # neighbours err alike, so more count as no more than these
_FOCALS = np.geomspace(0.35, 1000, 70)  # the last is as good as a flat scan
_WIDEST_GAP = 0.5  # that a circle of frames may leave before it is closed
_LARGEST_ERROR = 0.012
_LEAST_ERROR = 1e-5
_NUDGE = 1e-7
MOST_BENT = 1.5  # the squared radius beyond which distortion stays as it is, so it never folds


class Camera(NamedTuple):
    """Both fields may have another axis in front, for several cameras at once."""

    matrix: Array  # from a ray to a point as a perfect lens draws it
    bend: Array  # a row, of the radius squared and to the fourth

    def points(self, rays: Array) -> Array:
        """What lies behind it lands far outside."""
        seen = rays @ self.matrix.mT
        points = seen[..., :2] / np.maximum(seen[..., 2:], 1e-6)
        return np.asarray(np.where(seen[..., 2:] > 0, points * self._scale(points), 1e6))

    def rays(self, points: Array) -> Array:
        straight = points
        for _ in range(6):
            straight = points / self._scale(straight)
        return np.asarray(np.insert(straight, 2, 1, axis=-1) @ np.linalg.inv(self.matrix).mT)

    def _scale(self, points: Array) -> Array:
        square = np.minimum(points[..., :1] ** 2 + points[..., 1:] ** 2, MOST_BENT)
        return np.asarray(1 + square * (self.bend[..., :1] + square * self.bend[..., 1:]))


class Cameras(NamedTuple):
    each: list[Camera]
    focal: float  # in half diagonals
    matches: list[Match]  # those that they explain


def find_cameras(count: int, matches: Sequence[Match]) -> Cameras:
    """The matches must join all frames. Those that are left may not."""
    tree: list[Match] = []
    for match in sorted(matches, key=lambda each: each.unlikeness):
        if len({*groups(count, tree)[[match.first, match.second]]}) == 2:
            tree.append(match)
    bundle = _Bundle(count, tree)
    if len(tree) < len(matches):
        bundle.adjust(tree)
    # A false match, as between two like windows, contradicts the better ones.
    kept = [each for each in matches if bundle.error(each) < _WIDEST_GAP]
    while kept:
        bundle.adjust(kept)
        errors = [bundle.error(each) for each in kept]
        if max(errors) < _LARGEST_ERROR:
            break
        del kept[np.argmax(errors * np.array([each.unlikeness + 0.05 for each in kept]))]
    level = _level(bundle.turns)
    cameras = [bundle.camera(index) for index in range(count)]
    levelled = [each._replace(matrix=each.matrix @ level.T) for each in cameras]
    return Cameras(levelled, math.exp(bundle.numbers[0, _FOCAL]), kept)


class _Bundle:
    def __init__(self, count: int, tree: Sequence[Match]) -> None:
        misfits = sum(_turn(match, _FOCALS)[1] for match in tree)
        # Where the matches can hardly tell, the longest lens bends the picture least.
        focal = _FOCALS[misfits <= 1.02 * np.min(misfits) + _LEAST_ERROR][-1]
        self.numbers = np.zeros((count, _NUMBERS))
        self.numbers[:, _FOCAL] = math.log(focal)
        self._expected = self.numbers.copy()
        turns = {0: np.eye(3)}
        while len(turns) < count:
            for match in tree:
                if match.first in turns and match.second not in turns:
                    turns[match.second] = _turn(match, focal)[0] @ turns[match.first]
                elif match.second in turns and match.first not in turns:
                    turns[match.first] = _turn(match, focal)[0].T @ turns[match.second]
        self.turns = np.array([turns[index] for index in range(count)])

    def camera(self, index: int) -> Camera:
        return _camera(self.numbers[index], self.turns[index])

    def error(self, match: Match) -> float:
        found = self.camera(match.second).points(self.camera(match.first).rays(match.in_first))
        return float(np.median(np.hypot(*(found - match.in_second).T)))

    def adjust(self, matches: Sequence[Match]) -> None:
        for _ in range(20):
            stop_if_cancelled()
            focal = self.numbers[0, _FOCAL]
            is_done = self._step(matches, _NUMBERS)
            # A new focal length needs new turns, which a linear step gets only roughly.
            if abs(self.numbers[0, _FOCAL] - focal) > 1e-3:
                self._step(matches, 3)
            if is_done:
                break

    def _step(self, matches: Sequence[Match], free: int) -> bool:
        """Gauss–Newton on each frame's first numbers. Points that lie far off count less."""
        count = len(self.turns)
        nudges = np.vstack([np.zeros(_NUMBERS), _NUDGE * np.eye(free, _NUMBERS)])
        nudged = [*map(Camera, *_camera(self.numbers[:, None] + nudges, self.turns[:, None]))]
        terms = [_linearised(each, nudged[each.first], nudged[each.second]) for each in matches]
        distances = [np.hypot(*misses.T) for misses, _ in terms]
        usual = [max(float(np.median(each)), _LEAST_ERROR) for each in distances]
        noise = max(
            min(np.median(usual), np.median([each.noise for each in matches])), _LEAST_ERROR
        )
        stiffness = np.tile((noise / _SPREADS[:free]) ** 2, count)
        normal = np.diag(stiffness)
        pull = stiffness * (self._expected - self.numbers)[:, :free].ravel()
        # Where each of a frame's numbers is among the unknowns.
        places = np.arange(count * free).reshape(count, free)
        places[:, _OWN:] = places[0, _OWN:]
        for match, (misses, slopes), far, near in zip(
            matches, terms, distances, usual, strict=True
        ):
            weights = min(_POINTS_A_MATCH / len(far), 1) / (1 + (far / (2 * near)) ** 2)
            weighted = slopes * np.repeat(weights, 2)
            own = places[[match.first, match.second]].ravel()
            np.add.at(normal, np.ix_(own, own), weighted @ slopes.T)
            np.add.at(pull, own, -weighted @ misses.ravel())
        normal[range(3), range(3)] += 1e6  # nothing else holds the whole in place
        step = np.linalg.solve(normal, pull)[places]
        gain = (step * pull[places]).ravel()[np.unique(places, return_index=True)[1]].sum()
        self.numbers[:, :free] += step / max(1, np.abs(step[:, 3:]).max(initial=0) / 0.5)
        self.turns = (
            np.array([cv2.Rodrigues(each)[0] for each in _angles(self.numbers)]) @ self.turns
        )
        self.numbers[:, :3] = 0
        return bool(gain < 0.03 * len(matches) * noise**2)


def _angles(numbers: Array) -> Array:
    """Pitch and yaw are held as the shifts that they make, so that long lenses solve as well."""
    angles = numbers[..., :3].copy()
    angles[..., :2] /= np.exp(numbers[..., _FOCAL, None])
    return angles


def _camera(numbers: Array, turn: Array) -> Camera:
    zoom, aspect, shear, x, y, focal = np.moveaxis(numbers[..., 3 : _FOCAL + 1], -1, 0)
    focal, lens = np.exp(focal + zoom), np.zeros((*zoom.shape, 3, 3))
    lens[..., 0, :] = np.stack([focal * (1 + aspect), focal * shear, x], axis=-1)
    lens[..., 1, :] = np.stack([focal * shear, focal * (1 - aspect), y], axis=-1)
    lens[..., 2, 2] = 1
    small_turn = np.eye(3) + np.cross(np.eye(3), _angles(numbers)[..., None, :])
    return Camera(lens @ small_turn @ turn, numbers[..., None, _BEND])


def _linearised(match: Match, first: Camera, second: Camera) -> tuple[Array, Array]:
    """How far its points miss, and the slopes of that, from cameras with each number nudged."""
    rays = first.rays(match.in_first)
    by_first = Camera(second.matrix[0], second.bend[0]).points(rays)
    by_second = second.points(rays[0])
    slopes = (np.concatenate([by_first[1:], by_second[1:]]) - by_first[0]) / _NUDGE
    return by_first[0] - match.in_second, slopes.reshape(len(slopes), -1)


def _turn(match: Match, focal: Array) -> tuple[Array, Array]:
    """For each focal length, the turn from its first frame to its second and the misfit."""
    focal = np.asarray(focal)[..., None, None]
    first, second = (np.insert(each / focal, 2, 1, axis=-1) for each in match[2:4])
    first, second = (
        each / np.linalg.norm(each, axis=-1, keepdims=True) for each in (first, second)
    )
    left, _, right = np.linalg.svd(second.mT @ first)
    left[..., 2] *= np.linalg.det(left @ right)[..., None]
    turned = first @ (left @ right).mT
    misses = turned[..., :2] / turned[..., 2:] * focal - match.in_second
    return left @ right, np.linalg.norm(misses, axis=-1).mean(axis=-1)


def _level(turns: Array) -> Array:
    """The turn that levels the horizon and looks at the middle.

    People tilt a camera far more than they roll it, so down is square to each frame's rows.
    """
    rows, columns, axes = turns[:, 0], turns[:, 1], turns[:, 2]
    # A frame that lies on its side or its head has no say.
    usual = columns[np.argmax(np.maximum(columns @ columns.T, 0).sum(axis=1))]
    is_upright = columns @ usual > 0.3
    rows, guess = rows[is_upright], columns[is_upright].mean(axis=0)
    guess /= np.linalg.norm(guess)
    # Where the rows leave the tilt open, as in a narrow view, it is that of the frames.
    free = np.linalg.svd(guess[None])[2][1:]
    slopes = rows @ free.T
    down = (
        guess
        - np.linalg.solve(slopes.T @ slopes + 0.003 * np.eye(2), slopes.T @ rows @ guess) @ free
    )
    down /= np.linalg.norm(down)
    right = np.cross(down, axes[np.argmin(np.abs(axes @ down))])
    right /= np.linalg.norm(right)
    ahead = np.cross(right, down)
    # The middle is opposite the widest gap between frames.
    headings = np.sort(np.arctan2(axes @ right, axes @ ahead))
    gaps = np.diff(headings, append=headings[0] + math.tau)
    middle = (headings + gaps / 2)[np.argmax(gaps)] + math.pi
    ahead = ahead * math.cos(middle) + right * math.sin(middle)
    return np.array([np.cross(down, ahead), down, ahead])
