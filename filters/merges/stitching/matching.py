"""Which frames overlap, and the points that they share.

Points count from a frame's centre, in half diagonals, so they hold at any size of the frame.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from culens.filters.framework.strips import streamed
from culens.model.placement import Region, Size
from culens.model.samples import Array

_FEATURE_PIXELS = 130_000  # SIFT doubles each side of this
_FEATURES, _STRONGEST = 1000, 200
_NEIGHBOURS = 8  # a frame is first compared in full with so many others
_LEAST_POINTS = 8
_TOLERANCE = 0.012  # of a homography, which knows no distortion and no parallax
_CELLS = 24  # along the diagonal; each gives one point to track
_LEAST_MOVE = 0.25
_WINDOW = 21
_CONTRAST = 40  # the deviation that texture is brought to, in levels of a byte


class Match(NamedTuple):
    first: int
    second: int
    in_first: Array  # (count, 2)
    in_second: Array
    noise: float  # how far the points usually lie from the best homography
    unlikeness: float  # of the pixels around them, from 0 to about 1.4


class Copy(NamedTuple):
    """A frame, or a smaller copy of it."""

    pixels: Array
    from_points: Array  # the 3×3 matrix that gives its indices

    def shrunk(self, count: float) -> "Copy":
        """To at most about so many pixels."""
        size = np.array(self.pixels.shape[1::-1])
        smaller = np.ceil(size * min(math.sqrt(count / size.prod()), 1)).astype(int)
        pixels = cv2.resize(self.pixels, smaller.tolist(), interpolation=cv2.INTER_AREA)
        return Copy(pixels, scaling(*(smaller / size)) @ self.from_points)


def from_points(size: Size) -> Array:
    """To the indices of a whole frame."""
    radius, (x, y) = math.hypot(*size) / 2, np.subtract(size, 1) / 2
    return np.array([[radius, 0, x], [0, radius, y], [0, 0, 1]])


def scaling(across: float, down: float) -> Array:
    """Of indices, about the picture's corner."""
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])


class Features:
    """Of one frame, from its brightness."""

    def __init__(self, brightness: Copy) -> None:
        self.texture, self.to_pixels = _texture(brightness.pixels), brightness.from_points
        small = Copy(self.texture, self.to_pixels).shrunk(_FEATURE_PIXELS)
        sift = cv2.SIFT.create(_FEATURES, enable_precise_upscale=True)
        found, descriptors = sift.detectAndCompute(small.pixels, None)
        order = np.argsort([-each.response * each.size for each in found], kind="stable")
        places = np.reshape([each.pt for each in found], (-1, 2))[order]
        self.points = moved(places, np.linalg.inv(small.from_points))
        counts = descriptors[order] if found else np.ones((0, 128), np.float32)
        # As roots, histograms are told apart better.
        self.descriptors = np.sqrt(counts / counts.sum(axis=1, keepdims=True).clip(1))


def find_matches(frames: Sequence[Features]) -> list[Match]:
    def likeness(pair: tuple[int, int]) -> int:
        return len(_alike(*(frames[each].descriptors[:_STRONGEST] for each in pair))[0])

    def matched(pairs: Iterable[tuple[int, int]]) -> list[Match]:
        found = streamed(lambda pair: _match(frames[pair[0]], frames[pair[1]], pair), pairs)
        return [each for each in found if each]

    pairs = [*itertools.combinations(range(len(frames)), 2)]
    if len(frames) <= _NEIGHBOURS + 1:
        return matched(pairs)
    pairs.sort(key=likeness, reverse=True)
    tried, likely = np.zeros(len(frames), int), set()
    for pair in pairs:
        if tried[[*pair]].min() < _NEIGHBOURS:
            likely.add(pair)
        tried[[*pair]] += 1
    matches = matched(sorted(likely))
    group = groups(len(frames), matches)
    others = (pair for pair in pairs if pair not in likely)
    return matches + matched(pair for pair in others if group[pair[0]] != group[pair[1]])


def is_repeat(one: Features, other: Features) -> bool:
    """Whether the second shows little that the first does not, as in a video."""
    match = _match(one, other)
    return bool(match and np.hypot(*(match.in_first - match.in_second).T).max() < _LEAST_MOVE)


def groups(count: int, matches: Iterable[Match]) -> Array:
    """For each frame, the first of those that it is joined to."""
    group = np.arange(count)
    for match in matches:
        low, high = sorted(group[[match.first, match.second]])
        group[group == high] = low
    return group


def _texture(brightness: Array) -> Array:
    """Bytes of even contrast, so that exposure does not count and haze has features too."""

    def around(values: Array) -> Array:
        return cv2.blur(values, (side, side))

    side = round(math.hypot(*brightness.shape) / 40) | 3
    detail = brightness - around(brightness)
    strength = around(np.abs(detail))
    # The floor keeps the noise of a clear sky from becoming texture.
    strength += 0.5 * cv2.mean(strength)[0] + 1e-12
    return cv2.addWeighted(detail / strength, _CONTRAST, detail, 0, 128, dtype=cv2.CV_8U)


def moved(points: Array, matrix: Array) -> Array:
    seen = points @ matrix[:, :2].T + matrix[:, 2]
    return np.asarray(seen[..., :2] / seen[..., 2:])


def _alike(first: Array, second: Array) -> tuple[Array, Array]:
    """The indices of descriptors that are far nearer to each other than to the next."""
    if min(len(first), len(second)) < _LEAST_POINTS:
        return np.empty(0, int), np.empty(0, int)
    # NumPy's product is no quicker, and its own threads would fight with those that call this.
    squares, nearest = cv2.batchDistance(first, second, cv2.CV_32F, normType=cv2.NORM_L2SQR, K=2)
    rows = np.flatnonzero(squares[:, 0] < 0.8**2 * squares[:, 1])
    columns, once = np.unique(nearest[rows, 0], return_index=True)
    return rows[once], columns


def _match(one: Features, other: Features, pair: tuple[int, int] = (0, 1)) -> Match | None:
    own, others = _alike(one.descriptors, other.descriptors)
    if len(own) < _LEAST_POINTS:
        return None
    points = one.points[own], other.points[others]
    homography, fits = cv2.findHomography(*points, cv2.USAC_DEFAULT, _TOLERANCE)
    if homography is None or fits.sum() < _LEAST_POINTS:
        return None
    middle = points[0][fits[:, 0] > 0].mean(axis=0)
    homography = homography / (homography[2] @ [*middle, 1])
    # That is how much it enlarges the overlap. A camera that turns neither mirrors nor zooms far.
    if not 0.2 < np.linalg.det(homography) < 5:
        return None
    tracked = _tracked(one, other, homography)
    if not tracked or (homography := cv2.findHomography(*tracked[:2], cv2.LMEDS)[0]) is None:
        return None
    noise = np.median(np.hypot(*(moved(tracked[0], homography) - tracked[1]).T))
    return Match(*pair, *tracked[:2], float(noise), tracked[2])


def _tracked(
    one: Features, other: Features, homography: Array
) -> tuple[Array, Array, float] | None:
    """Points all over the overlap, far more exact than features. None if its pixels disagree."""
    from_pixels = np.linalg.inv(one.to_pixels)
    across = other.to_pixels @ homography @ from_pixels
    points, size = moved(one.points, one.to_pixels).round(), one.texture.shape[::-1]
    reach = np.subtract(size, 1 + _WINDOW) / 2
    offsets = np.abs([points, moved(points, across)] - one.to_pixels[:2, 2])
    points = points[(offsets < reach).all(axis=(0, 2))]
    cells = (points * (_CELLS / math.hypot(*size))).astype(int) @ [1, _CELLS]
    points = points[np.unique(cells, return_index=True)[1]].astype(np.float32)
    if len(points) < _LEAST_POINTS:
        return None
    box = Region(*cv2.boundingRect(points)).grown(2 * _WINDOW).within(size)
    assert box
    shift = np.array([[1, 0, box.x], [0, 1, box.y], [0, 0, 1]])
    points, from_pixels = points - np.array(box[:2], np.float32), from_pixels @ shift
    own, flags = one.texture[box.slices], cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = cv2.warpPerspective(
        other.texture, across @ shift, box[2:], None, flags, cv2.BORDER_REPLICATE
    )
    window = _WINDOW, _WINDOW
    found, is_found, difference = cv2.calcOpticalFlowPyrLK(
        own, warped, points, points.copy(), winSize=window, maxLevel=1
    )
    deviation = cv2.blur(cv2.absdiff(own, np.array([128.0])), window)
    columns, rows = points.astype(int).T
    # Unrelated pixels differ by 1.4 times their deviation.
    unlike = np.where(is_found[:, 0], difference[:, 0] / deviation[rows, columns].clip(1), 1.4)
    is_good = unlike < 0.9
    is_good &= np.hypot(*(found - points).T) < 2 * _TOLERANCE * one.to_pixels[0, 0]
    if is_good.sum() < max(_LEAST_POINTS, len(points) / 4):
        return None
    in_other = moved(found[is_good], homography @ from_pixels)
    return moved(points[is_good], from_pixels), in_other, float(unlike.mean())
