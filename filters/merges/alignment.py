"""Finds how each frame lies against the reference, by following patches in reduced pictures."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from culens.filters.framework import Array
from culens.filters.framework.strips import in_parallel
from culens.filters.merges.mode import Frames
from culens.filters.merges.warping import IDENTITY, reduced_on_cpu
from culens.model.errors import UsageError

SIDE = 1536  # of the reduced pictures. Hundreds of patches give a hundredth of a pixel there.
AT_ONCE = 4  # frames
_PATCHES, _PATCH = 500, 21
_FEWEST = 10  # patches that must agree
LEAST_SIDE = 32
_LEAST_OVERLAP = 0.3
_LEAST_LIKENESS = 0.25  # the correlation of two aligned frames' detail
_ENOUGH = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.005
_BACK = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP  # a cubic would shift smooth detail


def aligned(
    frames: Frames,
    chained: bool = False,
    enabled: bool = True,
    order: Sequence[int] = (),
    faint: Collection[int] = (),
) -> Iterator[tuple[int, Array]]:
    """Each frame's index, with the matrix from the reference's pixels to its own.

    The reference comes first, and the others outwards from it in their `order`. Frames that are
    `chained` are each matched with their neighbour, which is more like them than the reference.
    A `faint` one may show too little for that, and is then taken to lie like the other.
    """
    order, reference = [*(order or range(len(frames)))], frames.reference
    at = order.index(reference)
    runs = order[at:], order[at::-1]
    pairs = [
        (run[step - 1] if chained else reference, run[step])
        for run in runs
        for step in range(1, len(run))
    ]
    frames.expect([reference, *(index for _, index in pairs)])
    known: dict[tuple[int, int], Array | None] = frames.remembered("alignment", dict)
    matrices = {reference: IDENTITY}
    yield reference, IDENTITY
    for first in range(0, len(pairs), AT_ONCE):
        batch = pairs[first : first + AT_ONCE]
        if enabled:
            known |= _matched([pair for pair in batch if pair not in known], frames)
        for other, index in batch:
            step = known[other, index] if enabled else IDENTITY
            if step is None and index not in faint:
                raise UsageError(
                    f"{frames.names[index]} cannot be aligned with {frames.names[other]}, since "
                    "too little in them matches; leave it out, or merge with align=false"
                )
            matrices[index] = matrices[other] if step is None else step @ matrices[other]
            yield index, matrices[index]


def at_scale(matrix: Array, factor: float) -> Array:
    """The same motion between pictures that are so many times as large."""
    shift = (factor - 1) / 2
    scale = np.array([[factor, 0, shift], [0, factor, shift], [0, 0, 1]])
    return IDENTITY if matrix is IDENTITY else scale @ matrix @ np.linalg.inv(scale)


def moved(small: Array, matrix: Array) -> Array:
    """A reduced frame in the reference's position, with its edge repeated."""
    return cv2.warpPerspective(small, matrix, small.shape[1::-1], None, _BACK, cv2.BORDER_REPLICATE)


def _matched(pairs: list[tuple[int, int]], frames: Frames) -> dict[tuple[int, int], Array | None]:
    smalls = {index: frames.reduced(index, SIDE, grey=True) for pair in pairs for index in pair}
    is_linear, found = frames.traits(frames.reference).encoding.is_linear, {}

    def match(pair: tuple[int, int]) -> None:
        (fixed, factor), (moving, _) = smalls[pair[0]], smalls[pair[1]]
        matrix = motion_between(fixed, moving, is_linear)
        found[pair] = None if matrix is None else at_scale(matrix, factor)

    in_parallel(match, pairs)
    return found


class _Fit(NamedTuple):
    matrix: Array
    share: float  # of the patches, which agree with it


def motion_between(fixed: Array, moving: Array, is_linear: bool = False) -> Array | None:
    """The matrix from one grey picture's pixels to the other's. None if they do not match."""
    if min(fixed.shape) < LEAST_SIDE or not cv2.norm(fixed, moving, cv2.NORM_INF):
        return IDENTITY
    if fit := _fit_between(fixed, moving, is_linear):
        return fit.matrix
    # Tiny frames, and those of a blank wall, have nothing to align by.
    is_tiny = min(fixed.shape) < 2 * LEAST_SIDE
    return IDENTITY if is_tiny or all(map(_is_blank, (fixed, moving))) else None


def _fit_between(fixed: Array, moving: Array, is_linear: bool) -> _Fit | None:
    tones = _in_common_tones(fixed, moving, is_linear)
    first, second = map(_detail, tones)
    follow = partial(_followed, first, second, _patches(first))
    fit = follow(IDENTITY, levels=4)
    is_sure = fit and fit.share >= 0.5
    if not is_sure:
        start = _by_features(*tones)
        other = None if start is None else follow(start, levels=2)
        fit = other if other and (not fit or other.share > fit.share) else fit
    fit = fit and follow(fit.matrix, levels=0)
    fit = fit if fit and (is_sure or _is_alike(first, second, fit.matrix)) else None
    if (not fit or fit.share < 0.5) and min(fixed.shape) >= 6 * LEAST_SIDE:
        # Heavy noise or blur hides the finest detail.
        halves = (reduced_on_cpu(each[..., None], 2, True) for each in (fixed, moving))
        coarse = _fit_between(next(halves), next(halves), is_linear)
        if coarse and (not fit or coarse.share > 1.3 * fit.share):
            return _Fit(at_scale(coarse.matrix, 2), coarse.share)
    return fit


def _in_common_tones(fixed: Array, moving: Array, is_linear: bool) -> tuple[Array, Array]:
    """Bytes with alike histograms. What one exposure has clipped is clipped in both."""
    shares, pair, levels = np.linspace(0.002, 0.998, 128), [], []
    for grey in fixed, moving:
        grey = cv2.sqrt(cv2.max(grey, 0)) if is_linear else grey
        values = np.sort(grey[::7, ::7], axis=None)
        ranked = values[(shares * len(values)).astype(int)].astype(float)
        scale = 255 / max(ranked[-1] - ranked[0], 1e-20)
        # Stars are too few to count in a histogram, so the top keeps its room.
        scale = max(min(scale, 255 / max(values[-1] - ranked[0], 1e-20)), scale / 4)
        pair.append(cv2.addWeighted(grey, scale, grey, 0, -ranked[0] * scale, dtype=cv2.CV_8U))
        levels.append((ranked - ranked[0]) * scale)
    common = np.append(0.0, np.minimum(*map(np.diff, levels)).cumsum())
    if common[-1] < 2:  # as in line art, there are too few tones to match
        return pair[0], pair[1]
    ends = [np.append(own + np.arange(128) * 1e-6, 256.0) for own in levels]
    common = np.append(common, common[-1] + 256 - max(levels[0][-1], levels[1][-1]))
    tables = (np.interp(np.arange(256), own, common * (255 / common[-1])) for own in ends)
    first, second = map(cv2.LUT, pair, (each.round().astype(np.uint8) for each in tables))
    return first, second


def _detail(tones: Array) -> Array:
    """Without the finest noise, and without slow changes of light."""
    fine, slow = cv2.GaussianBlur(tones, (5, 5), 0), cv2.blur(tones, (15, 15))
    return cv2.addWeighted(fine, 1, slow, -1, 128)


def _patches(detail: Array) -> Array:
    """The best corner in each square of a grid, so that the whole picture counts.

    Each row is a position and a strength, by which noise moves that patch the less.
    """
    half = cv2.pyrDown(detail)
    side = max(4, int((half.size / _PATCHES) ** 0.5))
    strength = cv2.cornerMinEigenVal(half, 5)[4:-4, 4:-4]
    rows, columns = (each // side for each in strength.shape)
    cells = strength[: rows * side, : columns * side].reshape(rows, side, columns, side)
    squares = cells.swapaxes(1, 2).reshape(rows * columns, side * side)
    best, strongest = squares.argmax(axis=1), squares.max(axis=1)
    row, column = np.divmod(np.arange(len(best)), columns)
    points = np.stack([column * side + best % side, row * side + best // side], axis=1) * 2 + 8
    return np.column_stack([points, strongest])[strongest > 0.002 * strongest.max(initial=0)]


def _followed(
    first: Array, second: Array, patches: Array, start: Array, levels: int
) -> _Fit | None:
    """Improves on `start`. With `levels` of a pyramid it finds motion of many pixels."""
    if len(patches) >= _FEWEST:
        # Near an edge, a patch's surroundings differ between the pictures.
        places = np.array([patches[:, :2], _mapped(patches[:, :2], start)])
        margin = min(_PATCH, min(first.shape) // 10)
        is_inside = (places > margin) & (places < np.array(first.shape[::-1]) - 1 - margin)
        patches = patches[is_inside.all(axis=(0, 2))]
    if len(patches) < _FEWEST:
        return None
    patches = patches[:: 1 + (levels > 0 and len(patches) > 200)]
    points = patches[:, :2].astype(np.float32)
    warped = second if start is IDENTITY else moved(second, start)
    ends, is_found, _ = cv2.calcOpticalFlowPyrLK(
        first, warped, points, points.copy(), None, None, (_PATCH,) * 2, levels, _ENOUGH, 0, 1e-6
    )
    found = is_found.ravel() > 0
    if found.sum() < _FEWEST:
        return None
    starts, ends = points[found].astype(float), _mapped(ends[found], start)
    matrix, agrees = cv2.findHomography(starts, ends, cv2.RANSAC, 1.0, maxIters=500)
    if matrix is None or agrees.sum() < _FEWEST:
        return None
    share = float(agrees.sum()) / len(points)
    if levels and share > 0.9:  # near enough for the next pass to start from
        return _Fit(matrix, share)
    return _Fit(_refined(starts, ends, patches[found, 2], matrix), share)


def _mapped(points: Array, matrix: Array) -> Array:
    return np.asarray(cv2.perspectiveTransform(points[None].astype(float), matrix)[0])


def _refined(starts: Array, ends: Array, strengths: Array, matrix: Array) -> Array:
    """Weights each patch by its strength and fit. A turn with a scale is preferred, if it will do.

    Perspective that the patches do not call for would only follow their noise into the corners.
    """
    centre, reach = starts.mean(axis=0), max(starts.std(), 1)
    (x, y), (u, v) = ((starts - centre) / reach).T, ((ends - centre) / reach).T
    one, zero = np.ones_like(x), np.zeros_like(x)
    terms = np.vstack(
        [
            np.stack([x, -y, one, zero, x, y, -x * u, -y * u], axis=1),
            np.stack([y, x, zero, one, -y, x, -x * v, -y * v], axis=1),
        ]
    )
    wanted, rough = np.append(u, v), np.hypot(*(_mapped(starts, matrix) - ends).T)
    # The more noise, the more the strongest patches count. The weakest then hold nothing else.
    noise = min(np.quantile(rough, 0.4), 0.6)
    sure = strengths - np.minimum(1.5 * np.quantile(strengths, 0.2), 0.98 * strengths)
    sure = np.minimum(sure / np.quantile(sure, min(0.3 + 3 * noise, 0.9)), 1)
    is_sound = (rough <= max(1.5, rough.min())) & (
        sure >= np.median(sure[rough <= rough.min() + 1])
    )

    def solved(count: int) -> tuple[Array, Array]:
        """With each patch's squared error, in proportion to what it should have."""
        squares = (rough / reach) ** 2 * sure
        for _ in range(4):
            usual = max(np.median(squares[is_sound]), 1e-14)
            own = terms[:, :count] * np.tile(sure / (1 + squares / (6 * usual)) ** 2, 2)[:, None]
            values = np.linalg.lstsq(own.T @ terms[:, :count], own.T @ wanted, rcond=None)[0]
            squares = ((terms[:, :count] @ values - wanted).reshape(2, -1) ** 2).sum(axis=0) * sure
        return np.pad(values, (0, 8 - count)), squares[is_sound]

    (values, squares), (plain, plain_squares) = solved(8), solved(4)
    most = 5 * np.median(plain_squares)
    if plain_squares.clip(0, most).sum() <= squares.clip(0, most).sum() * (
        1.25 + 25 / len(squares) + 3 * noise**2
    ):
        values = plain
    a, b, right, down, c, d, e, f = values
    unit = np.array([[reach, 0, centre[0]], [0, reach, centre[1]], [0, 0, 1]])
    fitted = unit @ np.array([[a + c, d - b, right], [b + d, a - c, down], [e, f, 1]])
    return np.asarray(fitted @ np.linalg.inv(unit))


def _by_features(first: Array, second: Array) -> Array | None:
    """A rough match of frames that lie too far apart, or are turned too far, to follow."""
    factor = -(-max(first.shape) // 800)
    size = first.shape[1] // factor, max(first.shape[0] // factor, 1)
    smaller = (cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in (first, second))
    finder = cv2.SIFT.create(1000, contrastThreshold=0.01)
    (points, marks), (others, other_marks) = (
        finder.detectAndCompute(each, None) for each in smaller
    )
    if min(len(points), len(others)) < _FEWEST:
        return None
    matches = cv2.BFMatcher().knnMatch(marks, other_marks, k=2)
    good = [best for best, second in matches if best.distance < 0.8 * second.distance]
    if len(good) < 4:
        return None
    starts = np.array([points[each.queryIdx].pt for each in good])
    ends = np.array([others[each.trainIdx].pt for each in good])
    matrix, _ = cv2.estimateAffinePartial2D(starts, ends)
    return None if matrix is None else at_scale(np.vstack([matrix, [0, 0, 1]]), factor)


def _is_alike(first: Array, second: Array, matrix: Array) -> bool:
    """Whether the frames overlap, and show the same there."""
    first, second = (reduced_on_cpu(each[..., None], 4, True) for each in (first, second))
    matrix, size = at_scale(matrix, 1 / 4), first.shape[::-1]
    warped = cv2.warpPerspective(second, matrix, size, None, _BACK, cv2.BORDER_CONSTANT, np.nan)
    is_shared = np.isfinite(warped)
    if is_shared.mean() < _LEAST_OVERLAP:
        return False
    a, b = first[is_shared] - 128 / 255, warped[is_shared] - 128 / 255
    least = _LEAST_LIKENESS + min(9 / len(a) ** 0.5, 0.4)  # a few pixels can agree by chance
    return bool((a * b).sum() > least * np.sqrt((a * a).sum() * (b * b).sum()))


def _is_blank(grey: Array) -> bool:
    """Whether all its detail is noise, which halves with the picture's size and has no peaks."""
    fine, rough = (
        cv2.Laplacian(each, -1)[1:-1, 1:-1]
        for each in (grey, reduced_on_cpu(grey[..., None], 4, True))
    )
    is_noise = rough.std() <= 0.3 * fine.std() and np.abs(rough).max() <= 6 * rough.std()
    return bool(is_noise or np.abs(rough).max() < 4e-3 * abs(grey.mean()))
