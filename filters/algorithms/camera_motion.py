"""How a film's camera moves, and a steadier path for it.

A position is a complex number, counted from the frame's centre in units of its long edge. So a
turn with a change of scale is one factor.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np

from culens.filters.algorithms import flow
from culens.filters.framework.film import Film, FilmAnalysis
from culens.filters.framework.strips import streamed
from culens.model.samples import Array

_SIDE, _CUT_SIDE = 640, 160
_FEATURES_A_SIDE, _MOST_FEATURES = 24, 250
_LEAST_FEATURES, _LEAST_AGREEMENT = 12, 0.4
_STIFFEST, _LOCKED = 1e12, 1e9  # the first is what a float64 can solve for
_MOST_ROUNDS = 24
_GUESSES, _TOLERANCE = 128, 0.5  # in pixels
_LEAP, _MOST_DRIFT = 16, 0.003  # in frames, and of the long edge
Motion = tuple[complex, complex]  # a factor and a shift


@dataclass(frozen=True)
class CameraMotion(FilmAnalysis):
    """A row for each frame: its time, then the factor and the shift to the frame before.

    The factor is 0 where a shot begins.
    """

    subject = "the camera's motion"

    def of(self, film: Film) -> Array:
        times = film.times()[:-1]
        frames, rows = film.in_grey(range(len(times)), _SIDE), [(0j, 0j)]
        for step, leap in streamed(_measured, _with_earlier(frames)):
            rows.append(step)
            if leap:
                rows[-_LEAP:] = _without_drift(rows[-_LEAP:], leap)
        return np.column_stack([times, rows])


def _with_earlier(frames: Iterator[Array]) -> Iterator[tuple[Array, Array, Array | None]]:
    """Each frame after the first, the one before, and now and then one that is a leap before."""
    before = start = next(frames)
    for index, now in enumerate(frames, 1):
        yield now, before, None if index % _LEAP else start
        before, start = now, start if index % _LEAP else now


def _measured(frames: tuple[Array, Array, Array | None]) -> tuple[Motion, Motion | None]:
    now, before, start = frames
    corners = cv2.goodFeaturesToTrack(
        now, _MOST_FEATURES, 0.002, max(now.shape) / _FEATURES_A_SIDE, blockSize=5
    )
    leap = None if start is None else _tracked(now, start, corners)
    return _tracked(now, before, corners) or _flowed(now, before), leap


def _without_drift(steps: list[Motion], leap: Motion) -> list[Motion]:
    """Small errors add up, which a locked view would show. So they are fitted to the leap."""
    factor, shift = 1 + 0j, 0j
    for own, moved in steps:
        factor, shift = factor * own, factor * moved + shift
    if abs(leap[0] - factor) / 2 + abs(leap[1] - shift) > _MOST_DRIFT:  # a cut, or parallax
        return steps
    turn, move = (leap[0] / factor) ** (1 / _LEAP), (leap[1] - shift) / _LEAP
    return [(own * turn, moved + move) for own, moved in steps]


def _tracked(now: Array, before: Array, corners: Array | None) -> Motion | None:
    if corners is None:
        return None
    none: Any = None
    found, is_found, _ = cv2.calcOpticalFlowPyrLK(now, before, corners, none, maxLevel=4)
    if (kept := is_found.ravel() == 1).sum() < _LEAST_FEATURES:
        return None
    factor, shift, agreeing = _fitted(corners[kept], found[kept], now.shape)
    return (factor, shift) if agreeing >= _LEAST_AGREEMENT * len(corners) else None


def _flowed(now: Array, before: Array) -> Motion:
    """A blurred or crowded frame is no cut, and the dense flow can tell."""
    level = max(((max(now.shape) - 1) // _CUT_SIDE).bit_length(), 1)
    field = flow.on_cpu(*(flow.pyramid_on_cpu(each[..., None], level) for each in (now, before)))
    if not field.likeness:
        return 0j, 0j
    moved = field.rows(0, len(now))
    starts, ends = (flow.places(each)[:: 2 << level, :: 2 << level] for each in (0 * moved, moved))
    return _fitted(starts, ends, now.shape)[:2]


def _fitted(starts: Array, ends: Array, shape: tuple[int, ...]) -> tuple[complex, complex, int]:
    """The factor and the shift of most points, and how many agree with those."""
    centre = complex(shape[1] - 1, shape[0] - 1) / 2
    start, end = (each.reshape(-1, 2) @ (1, 1j) - centre for each in (starts, ends))
    first, second = np.random.default_rng(0).integers(len(start), size=(2, _GUESSES, 1))
    factors = (end[first] - end[second]) / (start[first] - start[second] + 1e-9)
    guesses = np.abs(factors * (start - start[first]) + end[first] - end)
    # The subject tends to be in the middle, so of the guesses the one wins that fits the rim.
    errors = guesses[(np.abs(start) / (1 + (guesses / _TOLERANCE) ** 2)).sum(axis=1).argmax()]
    # Soft weights keep the fit from jumping between near and far things.
    for _ in range(4):
        scale = 2 * np.quantile(errors, 0.3) + 0.02
        weights = 1 / (1 + (errors / scale) ** 2) ** 2
        middle, moved = (np.average(each, weights=weights) for each in (start, end))
        arms = (start - middle).conj() * weights
        factor = (arms * (end - moved)).sum() / ((arms * (start - middle)).sum() + 1e-12)
        errors = np.abs(factor * (start - middle) + moved - end)
    if not 0.5 < abs(factor) < 2:
        return 1, 0j, 0
    return factor, (moved - factor * middle) / max(shape), int((errors < 2).sum())


class View(NamedTuple):
    """The picture to steady, which may be a part of the frame: its centre and its two sides."""

    centre: complex
    across: complex
    down: complex

    def shares_of(self, offsets: Array) -> Array:
        """Offsets in units of the sides, along a new last axis."""
        sides = np.array([[self.across.real, self.down.real], [self.across.imag, self.down.imag]])
        return np.asarray(np.stack([offsets.real, offsets.imag], -1) @ np.linalg.inv(sides).T)


def steadied(motion: Array, view: View, seconds: float, locks: bool, most_crop: float) -> Array:
    """For each frame of one shot, the corners of what to show, as shares of the view's sides."""
    times, factors, shifts = motion.T
    rate = (len(motion) - 1) / max(times[-1].real - times[0].real, 1e-6)
    bending = _penalty(len(motion), (1, -2, 1)) * min((seconds * rate) ** 4, _STIFFEST)
    penalty = bending + _penalty(len(motion), (-1, 1)) * (_LOCKED if locks else 0)
    turns = np.cumsum([0, *np.log(factors[1:])])
    arms = np.array([-1, 1, 1, -1]) * view.across / 2 + np.array([-1, -1, 1, 1]) * view.down / 2
    weights = np.ones(len(motion))
    for _ in range(_MOST_ROUNDS):
        turned = np.exp(_shake_in(turns, weights, penalty))
        # Shifts add up as the steady camera sees them, so a long zoom or turn changes no unit.
        path = np.cumsum([0, *turned[:-1] * shifts[1:]]) + (turned - 1) * view.centre
        centres = view.shares_of(-_shake_in(path, weights, penalty) / turned)[:, None]
        reaches = view.shares_of(arms / turned[:, None])
        room = (0.5 - np.sign(reaches) * centres) / np.maximum(np.abs(reaches), 1e-9)
        kept = room.min(axis=(1, 2))
        if kept.min() >= 1 - most_crop:
            break
        weights[kept < 1 - most_crop] *= 4  # there the path must stay nearer to the camera's
    return np.asarray(0.5 + centres + reaches * np.clip(kept.min(), 0.25, 1))


def _penalty(count: int, taps: tuple[int, ...]) -> Array:
    """The bands of DᵀD, where D takes differences with these taps."""
    bands, rows = np.zeros((3, count)), max(count - len(taps) + 1, 0)
    for first, tap in enumerate(taps):
        for apart, other in enumerate(taps[first:]):
            bands[apart, first : first + rows] += tap * other
    return bands


def _shake_in(path: Array, weights: Array, penalty: Array) -> Array:
    """What Whittaker's smoother takes from a path, centred so that it needs the least crop."""
    from scipy.linalg import solveh_banded  # slow to load

    bands = penalty + weights * [[1], [0], [0]]
    shake = path - solveh_banded(bands, weights * path, lower=True)
    real, imaginary = (each - (each.min() + each.max()) / 2 for each in (shake.real, shake.imag))
    return np.asarray(real + 1j * imaginary)
