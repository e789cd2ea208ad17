"""Follows a subject through a film, as it moves, turns and grows.

Each frame is warped back onto a small patch in which the subject stands still. Points of that patch
are matched with the frame before, which follows a change of looks, and with the first, which
removes drift. A point that moves otherwise than the subject loses its weight. So the background
and whatever passes in front do not carry the track away, and too little weight means it is lost.

Points can hold while the subject slips from under them: a head that turns takes them along, and a
fence holds them back. Its broad shades then fit better beside the points. The mask is shifted that
way, off the background, and the subject is lost if nothing bears that shift out.

Positions are complex numbers, and a pose maps the patch to the frame.
"""

import cmath
import collections
import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np

from culens.filters.framework.film import Film, FilmAnalysis
from culens.model.errors import FilterError
from culens.model.samples import Array

Outline = tuple[tuple[tuple[float, float], ...], ...]  # polygons, in mask coordinates
_EXTENT, _MARGIN = 96, 48  # of the subject's longer side in the patch, and around it
_LEAST_SIDE, _MOST_SIDE, _WANTED_EXTENT = 640, 1920, 160
_CHUNK_BYTES = 64 * 2**20
_POINTS, _WINDOW, _TRIES = 160, 11, 120
_LEAST_TEXTURE, _PLAIN_LEVELS = 2.0, 12  # in levels
_LEAST_LIKENESS, _FIRST_LIKENESS, _SAME_LIKENESS = 0.5, 0.75, 0.92
_TOLERANCE, _FIRST_TOLERANCE, _LEEWAY = 1.0, 1.5, 2.5  # in the patch's pixels
_MOST_STRAY, _MEMORY = 7, 0.95  # a point's offsets add up, and fade by this factor a frame
# Shares of the points' weight.
_LEAST_SUPPORT, _LEAST_SEEN, _ANCHORING, _REFOUND, _SURE = 0.2, 0.1, 0.2, 0.4, 0.6
_RETRACED = 30  # frames, from where a subject is found again
_SEARCHED = [cmath.rect(size, turn) for turn in (0, 0.35, -0.35) for size in (1, 1.25, 0.8)]
_LEAST_OVERLAP = 0.8  # of a silhouette with its first
_COARSE, _MOST_SLIP, _LEAST_MOVE = 3, 10, 3  # in the patch's pixels
_LEAST_SHADES, _KEPT, _CLEARLY_BETTER = 0.75, 0.97, 0.03  # likenesses of broad shades
_EXCUSED = 0.011  # of that likeness, for each pixel by which a subject has turned aside
_NEARNESS, _STIFFNESS = 0.005, 0.001  # what a pixel's shift costs in likeness, and in area
_MOST_LEAD = 3.5  # a head's shades turn with it, so they show only a part of its slip
_NOISE, _CORRELATED = 2.0, cv2.TM_CCOEFF_NORMED
_NONE: Any = None


@dataclass(frozen=True)
class Track(FilmAnalysis):
    """A row for each frame from `start` to `end`: its time, whether the subject was found, and the
    2×3 map of mask coordinates from the frame at `time`. A lost frame has the nearest found map."""

    outline: Outline
    time: float
    start: float = 0
    end: float = math.inf

    subject = "the subject's path"
    version = 3

    def of(self, film: Film) -> Array:
        times, size = np.array(film.times()[:-1]), film.size()
        if self.time > (length := film.times()[-1]):
            raise FilterError(f"track is {self.time:g} s, but the film ends at {length:.3f} s")
        first, own, last = (frame_at(times, at) for at in (self.start, self.time, self.end))
        polygons = [np.array(each) * max(size) for each in self.outline]
        extent = np.ptp(np.vstack(polygons).clip(0, size), axis=0).max() / max(size)
        side = int(np.clip(_WANTED_EXTENT / max(extent, 1e-6), _LEAST_SIDE, _MOST_SIDE))
        later = film.in_grey(range(own, last + 1), side)
        scale = np.divide((frame := next(later)).shape[::-1], size)
        subject = _Subject(frame, [each * scale - 0.5 for each in polygons]).best_follower()
        poses = [subject.pose, *_poses(copy.copy(subject), later)]
        earlier = _backwards(film, range(first, own), side, _CHUNK_BYTES // frame.nbytes)
        poses = [*_poses(copy.copy(subject), earlier)][::-1] + poses
        to_grey = np.array([[scale[0], 0, -0.5], [0, scale[1], -0.5], [0, 0, 1]])
        to_grey[:2, :2] *= max(size)
        to_patch = np.linalg.inv(subject.pose.matrix) @ to_grey
        found = np.flatnonzero([pose is not None for pose in poses])
        maps = np.linalg.inv(to_grey) @ np.array([it.matrix for it in poses if it]) @ to_patch
        nearest = np.interp(range(len(poses)), found, range(len(found))).round().astype(int)
        is_found = found[nearest] == range(len(poses))
        return np.column_stack(
            [times[first : last + 1], is_found, maps[nearest, :2].reshape(-1, 6)]
        )


def frame_at(times: Array | Sequence[float], time: float) -> int:
    """Of the frame that shows then. People round times to milliseconds."""
    return max(int(np.searchsorted(times, time + 6e-4)) - 1, 0)


def _backwards(film: Film, indices: range, side: int, at_once: int) -> Iterator[Array]:
    for end in range(indices.stop, indices.start, -at_once):
        yield from reversed([*film.in_grey(range(max(end - at_once, indices.start), end), side)])


class _Pose(NamedTuple):
    factor: complex
    shift: complex

    @property
    def matrix(self) -> Array:
        a, b = self
        return np.array([[a.real, -a.imag, b.real], [a.imag, a.real, b.imag], [0, 0, 1]])

    def of(self, points: Any) -> Any:
        return self.factor * points + self.shift

    def after(self, first: "_Pose") -> "_Pose":
        return _Pose(self.factor * first.factor, self.of(first.shift))


_STILL = _Pose(1, 0)


def _poses(subject: "_Subject | _Silhouette", frames: Iterator[Array]) -> list[_Pose | None]:
    poses: list[_Pose | None] = []
    missed = collections.deque[Array](maxlen=_RETRACED)
    for frame in frames:
        if not missed and subject.follow(frame):
            poses.append(subject.placed)
        elif subject.find(frame, len(poses)):
            back, at = copy.copy(subject), len(poses)
            while missed and back.follow(missed.pop()):
                poses[at := at - 1] = back.placed
            missed.clear()
            poses.append(subject.placed)
        else:
            missed.append(frame)
            poses.append(None)
    return poses


class _Subject:
    """Its arrays are replaced and never changed, so a shallow copy goes its own way."""

    def __init__(self, frame: Array, polygons: list[Array]) -> None:
        corners = np.vstack(polygons).clip(0, frame.shape[::-1])
        low, sides = corners.min(axis=0), np.maximum(np.ptp(corners, axis=0), 1)
        scale = max(sides.max() / _EXTENT, 0.4)
        self.pose = _Pose(scale, complex(*low) - _MARGIN * scale * (1 + 1j))
        self._size = tuple(max(int(side / scale), 1) + 2 * _MARGIN for side in sides)
        self._centre = complex(*self._size) / 2
        inside = np.zeros(self._size[::-1], np.uint8)
        for polygon in polygons:
            placed = ((polygon - low) / scale + _MARGIN).clip(-1e4, 1e4)
            cv2.fillPoly(inside, [placed.round().astype(np.int32)], 1)
        rows, columns = np.indices(inside.shape)
        inside &= self._is_seen(columns + 1j * rows, self.pose, frame)
        # A shape is drawn around its subject, so what lies near its edge is often background.
        depth = cv2.distanceTransform(inside, cv2.DIST_L2, 3)
        step = max(round(math.sqrt(inside.sum() / _POINTS)), 1)
        grid = np.s_[step // 2 :: step, step // 2 :: step]
        self._points = (columns + 1j * rows)[grid][inside[grid] > 0]
        self._priors = np.minimum(depth[grid][inside[grid] > 0] / (0.7 * depth.max() or 1), 1)
        self._first = self._last = self._patch(frame, self.pose)
        self._trust: Array = np.ones(len(self._points))
        self._strays, self._step = np.zeros_like(self._points), _STILL
        self._inside, self._core = inside > 0, depth > 0.4 * depth.max()
        around = cv2.distanceTransform(1 - inside, cv2.DIST_L2, 3) > _WINDOW
        self._around = (columns + 1j * rows)[6::12, 6::12][around[6::12, 6::12]]
        # An earlier frame with its pose and slip, and the mask's shift from the points.
        self._key, self._offset = (frame, self.pose, 0j), 0j

    @property
    def placed(self) -> _Pose:
        """Of the mask, where `pose` is that of the points."""
        return self.pose.after(_Pose(1, self._offset))

    def best_follower(self) -> "_Subject | _Silhouette":
        """A subject of one shade has no points to match, but then it has a clear outline."""
        shades = self._first[self._core]
        is_plain = len(shades) and np.ptp(np.quantile(shades, (0.05, 0.95))) < _PLAIN_LEVELS
        if is_plain:
            silhouette = _Silhouette(self._first, self._inside, float(np.median(shades)), self.pose)
            return silhouette if silhouette.is_clear else self
        return self

    def follow(self, frame: Array) -> bool:
        """From the frame before."""
        if len(self._points) < 4:
            return False
        tries = [self._advanced(frame, self.pose.after(self._step), 1)]
        if tries[0][0] < _SURE or self._step is _STILL:  # it may have jumped
            guesses = [self._searched(frame, self._last, self.pose, 1.5, it) for it in (0.75, 1.1)]
            tries += [self._advanced(frame, guess, 1) for guess in guesses]
            tries += [self._advanced(frame, self.pose, 3)]
        support, pose, ends = max(tries, key=lambda each: each[0])
        anchoring, anchored, likeness = self._anchored(frame, pose)
        matches = likeness > 0
        # Looks change all over. So if some points look just as at first, the rest is covered.
        is_covered = matches.sum() > 3 and np.median(likeness[matches]) > _SAME_LIKENESS
        if anchoring >= _ANCHORING and self._trust[matches].mean() > 0.5:
            pose, support = anchored, max(support, anchoring)
        elif is_covered and support < 2 * _LEAST_SUPPORT:
            return False
        else:
            matches, is_covered = np.zeros_like(matches), False
        seen = self._is_seen(self._points, pose, frame)
        if support < _LEAST_SUPPORT or np.average(seen, weights=self._priors) < _LEAST_SEEN:
            return False
        if not self._settle(frame, pose):
            return False
        # What passes slowly in front is never far off, but always in the same direction.
        offsets = np.nan_to_num((ends - pose.of(self._points)) / pose.factor)
        self._strays = np.where(matches, 0, _MEMORY * self._strays + offsets)
        agrees = np.isfinite(ends) & (abs(self._strays) < _MOST_STRAY) & (not is_covered)
        trust = np.where(agrees, np.minimum(self._trust + 0.04, 1), self._trust * 0.5)
        self._trust = np.where(matches, 1, np.where(seen, trust, self._trust))
        self._step = _Pose(1, (pose.of(self._centre) - self.pose.of(self._centre)) / pose.factor)
        self.pose, self._last = pose, self._patch(frame, pose)
        return True

    def find(self, frame: Array, turn: int) -> bool:
        """Anywhere, by its first looks. Each turn tries other sizes and angles."""
        for factor in (1, *_SEARCHED[turn % 3 :: 3]) if len(self._points) >= 4 else ():
            guess = self.pose.after(_Pose(factor, self._centre * (1 - factor)))
            guess = self._searched(frame, self._first, guess, math.inf, 0.75)
            for _ in range(2):
                anchoring, guess, likeness = self._anchored(frame, guess, levels=2)
            seen = self._is_seen(self._points, guess, frame)
            if anchoring * np.average(seen, weights=self._priors) >= _REFOUND:
                slip, shades = self._slip(patch := self._patch(frame, guess))
                if abs(slip) > _MOST_SLIP / 2 or shades < _LEAST_SHADES:
                    continue
                self.pose, self._step, self._trust = guess, _STILL, 1.0 * (likeness > 0)
                self._last, self._strays = patch, 0 * self._strays
                self._key, self._offset = (frame, guess, 0j), 0j
                return True
        return False

    def _settle(self, frame: Array, pose: _Pose) -> bool:
        """Places the mask for that pose. False if the subject is no longer under it."""
        slip, likeness = self._slip(patch := self._patch(frame, pose))
        if not slip:
            self._key, self._offset = (frame, pose, 0j), 0j
            return likeness > _LEAST_SHADES
        (key, before, slipped), points = self._key, self._around + self._offset
        ends, alike, texture = _matched(patch, self._patch(key, pose), points, 3)
        votes = texture * (alike > _FIRST_LIKENESS)
        camera, errors = _fitted(points, ends, votes, _TOLERANCE)
        # Before a plain wall the few points with detail are the subject's own.
        behind = pose.after(camera) if votes @ (errors < _LEEWAY) > len(votes) / 5 else pose
        # Subject and background are told apart once they, or the shades, have moved enough.
        moved = (before.of(self._centre) - behind.of(self._centre)) / pose.factor
        if abs(moved) > _LEAST_MOVE or slip != slipped:
            earlier = self._patch(key, behind), self._patch(key, before)
            self._offset = self._recentred(patch, *earlier, slip, moved)
            self._key = (frame, pose, slip) if abs(moved) > _LEAST_MOVE else (key, before, slip)
        is_under = abs(slip) < _MOST_SLIP or (self._offset / slip).real > 0.5
        is_alike = likeness > _LEAST_SHADES - _EXCUSED * abs(self._offset)
        return is_under and is_alike and abs(slip) < 2 * _MOST_SLIP

    def _slip(self, patch: Array) -> tuple[complex, float]:
        """The shift at which its first broad shades fit clearly better, or 0, and how well."""
        coarse, edge = np.s_[::_COARSE, ::_COARSE], _MARGIN // _COARSE
        first, now = (
            cv2.GaussianBlur(it, (0, 0), 2 * _COARSE)[coarse] for it in (self._first, patch)
        )
        inside, core = self._inside[coarse], self._core[coarse]
        # The middle is surely the subject, while the rim of a generous shape is not.
        if not core.any() or first[core].std() < _LEAST_TEXTURE:
            return 0j, 1
        kept = cv2.matchTemplate(now[None, core], first[None, core], _CORRELATED).item()
        if kept > _KEPT:
            return 0j, kept
        inner = np.s_[edge:-edge, edge:-edge]
        scores = cv2.matchTemplate(now, first[inner], _CORRELATED, mask=inside[inner].astype("u1"))
        shifts, scores = _shifts(scores) * _COARSE, np.nan_to_num(scores, posinf=0, neginf=0)
        best = (scores - _NEARNESS * abs(shifts)).argmax()
        is_better = scores.flat[best] > scores[edge, edge] + _CLEARLY_BETTER
        return complex(shifts.flat[best] * is_better), max(float(scores.flat[best]), kept)

    def _recentred(
        self, patch: Array, behind: Array, before: Array, slip: complex, moved: complex
    ) -> complex:
        """The shift along the slip that trades background for what moves and has its shades.
        The other patches are of an earlier frame, aligned by the background and by the points."""
        as_background, as_subject = (
            cv2.blur(cv2.absdiff(patch, it), (5, 5)) + np.float32(_NOISE) for it in (behind, before)
        )
        is_background, inside = as_subject > 1.5 * as_background, self._inside.astype(np.float32)
        # Where the mask has been, a change may also be background that has come to light.
        left = _warped(inside, _Pose(1, -moved - self._offset), (self._size[0], self._size[1]))
        moves = (~is_background & (as_background > 3 * _NOISE)) * (1 - left / 3)
        own, others = (
            np.bincount(self._first[it] // 16, minlength=16) / it.sum() + 1e-3
            for it in (self._inside, ~self._inside)
        )
        shape = inside[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN] / inside.sum()
        background, moving, alike = (
            cv2.matchTemplate(it.astype(np.float32), shape, cv2.TM_CCORR)
            for it in (is_background, moves, (own / (own + others))[patch // 16])
        )
        shifts = _shifts(moving)
        freed, covered, shades = (it - it[_MARGIN, _MARGIN] for it in (-background, moving, alike))
        is_along = (abs(np.angle(shifts / slip)) < 0.8) & (abs(shifts / slip) <= _MOST_LEAD)
        gains = (freed + covered + 2 * shades) * (is_along & (shades > -0.01) & (covered > 0))
        gains -= _STIFFNESS * (abs(shifts) + abs(shifts - self._offset) / 2)
        return complex(shifts.flat[gains.argmax()])

    def _advanced(self, frame: Array, guess: _Pose, most: int) -> tuple[float, _Pose, Array]:
        """The share of the weight that agrees with the best pose, that pose, and where in the
        frame those points have gone. The others are NaN."""
        support, agrees = 0.0, np.zeros(len(self._points), bool)
        for levels in most, 0:
            patch = self._patch(frame, guess)
            ends, likeness, texture = _matched(self._last, patch, self._points, levels)
            weights = self._priors * texture * self._is_seen(self._points, guess, frame)
            votes = weights * self._trust * (likeness > _LEAST_LIKENESS)
            step, errors = _fitted(self._points, ends, votes, _TOLERANCE)
            # A face turns and speaks, so a point that has earned its trust may be further off.
            agrees = errors < 1.5 * _TOLERANCE + _LEEWAY * self._trust**2
            before, guess = guess, guess.after(step)
            support = votes[agrees].sum() / max(weights.sum(), 1e-9)
            agrees &= likeness > _LEAST_LIKENESS
        return support, guess, np.where(agrees, before.of(ends), np.nan)

    def _anchored(self, frame: Array, guess: _Pose, levels: int = 1) -> tuple[float, _Pose, Array]:
        """The same share and pose for its first looks, and how alike each point is that fits."""
        first, patch = self._first, self._patch(frame, guess)
        ends, likeness, texture = _matched(first, patch, self._points, levels, evens_light=True)
        weights = self._priors * texture * self._is_seen(self._points, guess, frame)
        votes = weights * (likeness > _FIRST_LIKENESS)
        step, errors = _fitted(self._points, ends, votes * (self._trust + 0.1), _FIRST_TOLERANCE)
        agrees = (errors < 1.5 * _FIRST_TOLERANCE) & (votes > 0)
        return votes[agrees].sum() / max(weights.sum(), 1e-9), guess.after(step), likeness * agrees

    def _searched(
        self, frame: Array, patch: Array, guess: _Pose, reach: float, share: float
    ) -> _Pose:
        """The guess, shifted to where that share of the subject fits best, `reach` extents off."""
        half = (complex(*self._size) / 2 - _MARGIN * (1 + 1j)) * share
        shrink = max(abs(guess.factor) * abs(half) / 20, max(frame.shape) / 640, 1)
        small = cv2.resize(frame, None, None, 1 / shrink, 1 / shrink, cv2.INTER_AREA)
        turned = guess.factor * np.array([half, half.conjugate()]) / shrink
        sides = np.array([np.abs(turned.real).mean(), np.abs(turned.imag).mean()]) * 2
        width, height = np.minimum(np.maximum(sides, 5), small.shape[::-1]).astype(int).tolist()
        middle, step = complex(width - 1, height - 1) / 2, shrink / guess.factor
        wanted = _warped(patch, _Pose(step, self._centre - step * middle), (width, height))
        scores = cv2.matchTemplate(small, wanted, _CORRELATED)
        rows, columns = np.indices(scores.shape)
        shifts = (columns + 1j * rows + middle + 0.5 + 0.5j) * shrink - guess.of(self._centre)
        scores[np.abs(shifts) > reach * _EXTENT * abs(guess.factor)] = -1
        return guess._replace(shift=guess.shift + shifts.flat[scores.argmax()] - 0.5 - 0.5j)

    def _patch(self, frame: Array, pose: _Pose) -> Array:
        return _warped(frame, pose, (self._size[0], self._size[1]))

    def _is_seen(self, points: Array, pose: _Pose, frame: Array) -> Array:
        at, (height, width) = pose.of(points), frame.shape
        return np.asarray((at.real >= 0) & (at.imag >= 0) & (at.real < width) & (at.imag < height))


class _Silhouette:
    """Follows the area that has a plain subject's shade."""

    def __init__(self, patch: Array, inside: Array, shade: float, pose: _Pose) -> None:
        self.pose, self._shade, self._shift = pose, shade, 0j
        labels, areas, centres = self._areas(patch, 1)
        label = np.bincount(labels[inside & (labels > 0)], minlength=1).argmax()
        self._shape, self._area, self._centre = labels == label, areas[label], centres[label]
        self.is_clear = label > 0 and inside[self._shape].mean() > _LEAST_OVERLAP

    @property
    def placed(self) -> _Pose:
        return self.pose

    def follow(self, frame: Array, reach: float = 2) -> bool:
        scale, expected = abs(self.pose.factor), self.pose.of(self._centre) + self._shift
        labels, areas, centres = self._areas(frame, scale)
        growths, distances = np.sqrt(areas / self._area) / scale, np.abs(centres - expected)
        is_like = (abs(np.log(growths + 1e-9)) < 0.12) & (distances < reach * _EXTENT * scale)
        for label in sorted(np.flatnonzero(is_like[1:]) + 1, key=distances.__getitem__)[:4]:
            own, tries = (labels == label).view(np.uint8), []
            for turn in np.radians(range(-16, 17, 2)):
                factor = self.pose.factor * cmath.rect(growths[label], turn)
                pose = _Pose(factor, centres[label] - factor * self._centre)
                flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
                seen = (
                    cv2.warpAffine(own, pose.matrix[:2], self._shape.shape[::-1], None, flags) > 0
                )
                overlap = (seen & self._shape).sum() / (seen | self._shape).sum()
                tries.append((overlap - 0.05 * abs(turn), pose))
            overlap, pose = max(tries, key=lambda each: each[0])
            if overlap > _LEAST_OVERLAP:
                self._shift = (centres[label] - self.pose.of(self._centre)) * (reach < math.inf)
                self.pose = pose
                return True
        return False

    def find(self, frame: Array, turn: int) -> bool:
        return self.follow(frame, math.inf)

    def _areas(self, picture: Array, scale: float) -> tuple[Array, Array, Array]:
        """Labels, sizes and centres. Thin bridges to the background are cut."""
        near = np.abs(cv2.medianBlur(picture, 3) - np.float32(self._shade)) < _PLAIN_LEVELS / 2
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(6 * scale) + 1,) * 2)
        closed = cv2.medianBlur(near.view(np.uint8), 3)
        _, labels, sizes, centres = cv2.connectedComponentsWithStats(
            cv2.morphologyEx(closed, cv2.MORPH_OPEN, disc)
        )
        return labels, sizes[:, cv2.CC_STAT_AREA], np.nan_to_num(centres) @ (1, 1j)


def _shifts(scores: Array) -> Array:
    """Of each score, from the middle one."""
    rows, columns = np.indices(scores.shape)
    return np.asarray(columns - scores.shape[1] // 2 + 1j * (rows - len(scores) // 2))


def _warped(picture: Array, pose: _Pose, size: tuple[int, int]) -> Array:
    """Each pixel is the mean of enough samples, where the pose reduces."""
    count = min(math.ceil(abs(pose.factor) - 0.2), 6) or 1
    fine = pose.after(_Pose(1 / count, (0.5 / count - 0.5) * (1 + 1j))).matrix[:2]
    flags, sides = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (size[0] * count, size[1] * count)
    samples = cv2.warpAffine(picture, fine, sides, None, flags, cv2.BORDER_REPLICATE)
    return cv2.GaussianBlur(cv2.resize(samples, size, interpolation=cv2.INTER_AREA), (3, 3), 0.6)


def _matched(
    first: Array, second: Array, points: Array, levels: int, evens_light: bool = False
) -> tuple[Array, Array, Array]:
    """Where the points lie in the second, how alike both look there, and if there is detail."""
    pair = [_evened(each) for each in (first, second)] if evens_light else [first, second]
    starts = np.column_stack([points.real, points.imag]).astype(np.float32)
    found = cv2.calcOpticalFlowPyrLK(
        pair[0], pair[1], starts, _NONE, winSize=(_WINDOW + 2,) * 2, maxLevel=levels
    )[0]
    found = np.nan_to_num(found).clip(-1e3, 1e3)
    offsets = np.indices((_WINDOW, _WINDOW), np.float32).reshape(2, -1).T - _WINDOW // 2
    windows = [
        cv2.remap(picture, places[:, None] + offsets, _NONE, cv2.INTER_LINEAR).astype(np.float32)
        for picture, places in ((first, starts), (second, found))
    ]
    a, b = (each - each.mean(axis=1, keepdims=True) for each in windows)
    spread, other = (np.sqrt((each * each).mean(axis=1)) for each in (a, b))
    likeness = (a * b).mean(axis=1) / (spread * other + 1e-3)
    return found @ (1, 1j), likeness, np.clip(spread / _LEAST_TEXTURE - 0.5, 0, 1)


def _evened(patch: Array) -> Array:
    """Without its local brightness and contrast."""
    detail = patch - cv2.GaussianBlur(patch.astype(np.float32), (0, 0), 4)
    contrast = np.sqrt(cv2.GaussianBlur(detail * detail, (0, 0), 6) + 16)
    return np.asarray((128 + 48 * detail / contrast).clip(0, 255), np.uint8)


def _fitted(starts: Array, ends: Array, votes: Array, tolerance: float) -> tuple[_Pose, Array]:
    """The pose that most votes agree with, and how far each point is off."""
    if np.count_nonzero(votes) < 3:
        return _STILL, np.full(len(starts), np.inf)
    one, two = np.random.default_rng(0).choice(len(votes), (2, _TRIES), p=votes / votes.sum())
    apart = starts[one] - starts[two]
    factors = np.where(apart == 0, 1, (ends[one] - ends[two]) / np.where(apart == 0, 1, apart))
    factors = np.where(abs(factors - 1) < 0.35, factors, 1)[:, None]
    errors = np.abs(factors * (starts - starts[one, None]) + ends[one, None] - ends)
    errors = errors[((1 - (errors / tolerance) ** 2).clip(0) @ votes).argmax()]
    for _ in range(4):
        weights = votes * (1 - (errors / (2 * tolerance)) ** 2).clip(0) ** 2 + 1e-12
        middle, moved = (weights @ each / weights.sum() for each in (starts, ends))
        # The constant keeps the size and the angle where the points are few or close together.
        arms = (starts - middle).conj() * weights
        factor = (arms @ (ends - moved) + 50) / (arms @ (starts - middle) + 50)
        errors = np.abs(factor * (starts - middle) + moved - ends)
    return _Pose(complex(factor), complex(moved - factor * middle)), errors
