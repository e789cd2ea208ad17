"""What a bracket's reduced frames tell: their exposures, the camera's curve, and what moved."""

from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from culens.filters.framework import Array
from culens.filters.framework.channels import widened, with_channel_axis
from culens.filters.framework.strips import in_parallel
from culens.filters.merges.alignment import aligned, at_scale, moved
from culens.filters.merges.mode import Frames
from culens.model.colour import Encoding
from culens.model.errors import UsageError

NOISE = 0.01  # light below this share of a frame's white says little
_SIDE = 512
_KNOTS = 24
_SAMPLES = 12_000
_OPEN = 10  # a bound above this logarithm is that of a clipped cell
_SQUARE = np.ones((3, 3), np.uint8)


class Exposure(NamedTuple):
    frame: int
    matrix: Array
    gain: float  # how much more light it took in than the reference
    white: float  # the value at which it clips
    motion: Array  # by how many stops each cell differs from what the result is to show


class Bracket(NamedTuple):
    exposures: list[Exposure]  # outwards from the reference, the darker ones first
    curve: Array | None  # from values to light, unless they are light
    side: int  # of a cell


def by_brightness(frames: Frames) -> list[int]:
    return [*map(int, np.argsort(brightnesses(frames), kind="stable"))]


def brightnesses(frames: Frames) -> list[float]:
    def measure() -> list[float]:
        roots = 0.5 if frames.traits(0).encoding.is_linear else 1
        smalls = (_small(frames, index)[0][::3, ::3] for index in range(len(frames)))
        return [float((each.clip(0) ** roots).mean()) for each in smalls]

    return frames.remembered("brightnesses", measure)


def measured(frames: Frames, aligns: bool) -> Bracket:
    encoding, side = frames.traits(frames.reference).encoding, _small(frames, frames.reference)[1]
    smalls = {index: _small(frames, index)[0] for index in by_brightness(frames)}
    white = _white_of([*smalls.values()], encoding)
    whites = {index: frames.white(index) or white for index in smalls}
    low, high = _well_exposed(encoding)
    values = {index: each[::2, ::2] / whites[index] for index, each in smalls.items()}
    shares = {index: ((each > low) & (each < high)).mean() for index, each in values.items()}
    # A frame that is all white or all black adds nothing.
    order = [index for index in smalls if shares[index] or index == frames.reference]
    faint = [index for index in order if shares[index] < 0.05]
    matrices = dict(aligned(frames, True, aligns, order[::-1], faint))

    def move(index: int) -> None:
        small = moved(smalls[index], at_scale(matrices[index], 1 / side))
        smalls[index] = with_channel_axis(cv2.GaussianBlur(small, (3, 3), 0)) * (1 / whites[index])

    smalls = {index: smalls[index] for index in order}
    in_parallel(move, order)
    logs, curve = _calibrated(frames, smalls, faint, encoding)
    matrices = {index: each for index, each in matrices.items() if index in logs}
    # A frame's light is its value over its white, so that whites may differ.
    units = {index: np.exp(log - logs[frames.reference]) for index, log in logs.items()}
    motions = _motions(smalls, curve, units, [*matrices])
    scale = whites[frames.reference]
    exposures = [
        Exposure(index, matrix, float(units[index] / scale), whites[index], motions[index])
        for index, matrix in matrices.items()
    ]
    return Bracket(exposures, curve, side)


def light_by(curve: Array | None, values: Array) -> Array:
    if curve is None:
        return values
    flat = values.reshape(len(values), -1)
    places = cv2.addWeighted(flat, 65535, flat, 0, 0, dtype=cv2.CV_16U)
    return cv2.LUT(places, curve).reshape(values.shape)


def _small(frames: Frames, index: int) -> tuple[Array, int]:
    def reduce() -> tuple[Array, int]:
        values, side = frames.reduced(index, _SIDE)
        return np.ascontiguousarray(values[..., : frames.traits(index).colours]), side

    return frames.remembered(("exposure", index), reduce)


def _white_of(smalls: list[Array], encoding: Encoding) -> float:
    """Floats may pass 1, and a sensor's numbers may end below it."""
    top = max(float(each.max()) for each in smalls)
    if not encoding.is_linear:
        return max(1.0, top)
    if top > 0 and any((each > 0.995 * top).mean() > 0.001 for each in smalls):
        return top
    return max(1.0, float(np.quantile(smalls[-1][::3, ::3], 0.95)))


def _well_exposed(encoding: Encoding) -> tuple[float, float]:
    return (0.002, 0.8) if encoding.is_linear else (0.03, 0.95)


def _calibrated(
    frames: Frames, smalls: dict[int, Array], faint: list[int], encoding: Encoding
) -> tuple[dict[int, float], Array | None]:
    """The logarithm of each exposure, and the curve with which all frames give the same light.

    Pixels alone cannot tell a steeper curve from wider exposures. So tags decide that where the
    curve is not the one that the file declares, as long as they fit the pixels.
    """
    order = [*smalls]
    pairs = [*pairwise(order)]
    tones: dict[tuple[int, int], Array] = {}

    def compare(pair: tuple[int, int]) -> None:
        tones[pair] = _tones(smalls[pair[0]], smalls[pair[1]], encoding)

    in_parallel(compare, pairs)
    for end, own in (order[0], pairs[:1]), (order[-1], pairs[-1:]):
        is_lost = own and not (tones[own[0]].size or frames.exposure(end))
        if is_lost and end in faint and end != frames.reference:
            rest = {index: each for index, each in smalls.items() if index != end}
            return _calibrated(frames, rest, faint, encoding)
    tags = [frames.exposure(index) or np.nan for index in order]
    told, steps, misses = np.diff(np.log(tags)), [], [0.0]
    for pair, step in zip(pairs, told, strict=True):
        if tones[pair].size:
            ratios = np.diff(np.log(encoding.decode(tones[pair])), axis=1)[:, 0]
            middle = np.argsort(np.abs(tones[pair].mean(axis=1) - 0.5))[: len(ratios) // 2 + 1]
            step = np.median(ratios[middle])
            if {*pair} & {*faint}:  # too little of it is sound to tell of the curve
                tones[pair] = tones[pair][:0]
            else:
                misses += [*np.abs(ratios - step)]
        elif not step >= 0:
            darker, brighter = (frames.names[index] for index in pair)
            raise UsageError(
                f"{darker} and {brighter} have no well exposed part in common, and no tags give "
                "their exposures"
            )
        steps.append(step)
    found, levels = np.array(steps), np.linspace(0, 1, 65536, dtype=np.float32)
    curve = None if encoding.is_linear else encoding.decode(levels)
    if curve is not None and np.quantile(misses, 0.8) > 0.04:
        found, bends = _bends([tones[pair] for pair in pairs], found, encoding)
        scale = told.sum() / max(found.sum(), 1e-9)
        if 0.55 < scale < 1.4 and np.abs(found * scale - told).max() < 0.35:
            found, bends = _bends([tones[pair] for pair in pairs], found * scale, encoding)
        curve *= np.exp(np.interp(levels, np.linspace(0, 1, _KNOTS), bends))
        curve = np.maximum.accumulate(curve)
    return dict(zip(order, [0, *found.cumsum()], strict=True)), curve


def _tones(darker: Array, brighter: Array, encoding: Encoding) -> Array:
    """Rows of two values that the same light has. Medians of smooth places leave out what moved."""
    low, high = _well_exposed(encoding)
    shared = (darker[::4, ::4] > low) & (brighter[::4, ::4] < high)
    stride = max(1, int((16 * shared.sum() / _SAMPLES) ** 0.5))
    edges = cv2.morphologyEx(brighter, cv2.MORPH_GRADIENT, _SQUARE)
    a, b, rough = (each[::stride, ::stride].ravel() for each in (darker, brighter, edges))
    is_fit = (a > low) & (b > low) & (np.maximum(a, b) + rough < high)
    if is_fit.sum() < min(30, a.size // 4 + 1):
        return np.empty((0, 2), np.float32)
    is_fit &= rough / b <= np.quantile((rough / b)[is_fit], 0.7)
    pairs = np.stack([a[is_fit], b[is_fit]], axis=1)
    pairs = pairs[np.argsort(pairs.prod(axis=1))]
    count = min(48, max(1, len(pairs) // 20))
    groups = pairs[: len(pairs) // count * count].reshape(count, -1, 2)
    level, ratio = np.median(groups.prod(axis=2), 1), np.median(groups[..., 1] / groups[..., 0], 1)
    return np.sqrt(np.stack([level / ratio, level * ratio], axis=1))


def _bends(tones: list[Array], steps: Array, encoding: Encoding) -> tuple[Array, Array]:
    """Better steps of the same sum, and the logarithm of the true curve over the declared one."""
    knots, count = np.linspace(0, 1, _KNOTS), len(steps)

    def shares(values: Array) -> Array:
        return np.asarray((1 - np.abs(values[:, None] - knots) * (_KNOTS - 1)).clip(0))

    equations = []  # each has the factors of the bends, those of the steps, and their sum
    for own, pairs, step in zip(np.eye(count), tones, steps, strict=True):
        ratios = np.diff(np.log(encoding.decode(pairs)), axis=1)
        rows = [shares(pairs[:, 1]) - shares(pairs[:, 0]), np.tile(-own, (len(pairs), 1)), -ratios]
        equations.append(np.hstack(rows) * np.minimum(pairs[:, :1] * 5, 1))
        equations.append(0.1 * np.hstack([0 * knots, own, step]))
    smooth = np.diff(np.eye(_KNOTS), 2, axis=0) * np.minimum(knots[1:-1, None] * 8, 2)
    level = np.diff(np.eye(_KNOTS), axis=0) * 0.05
    middle_grey = 100 * shares(np.array([0.46]))
    equations.append(np.pad(np.vstack([smooth, level, middle_grey]), ((0, 0), (0, count + 1))))
    equations.append(100 * np.hstack([0 * knots, np.ones(count), steps.sum()]))
    system = np.vstack(equations)
    solution = np.linalg.lstsq(system[:, :-1], system[:, -1], rcond=None)[0]
    return solution[_KNOTS:], solution[:_KNOTS]


def _motions(
    smalls: dict[int, Array], curve: Array | None, gains: dict[int, float], outwards: list[int]
) -> dict[int, Array]:
    """The result shows the reference, and where that is clipped the nearest frame that is not."""
    ranges: dict[int, tuple[Array, Array]] = {}
    faults: dict[int, tuple[Array, Array]] = {}  # where each shows nothing, and how bright it is

    def bound(index: int) -> None:
        """The least and the most stops that each cell may have, given its noise and clipping."""
        light = light_by(curve, smalls[index])
        top, bottom = cv2.dilate(light, _SQUARE), cv2.erode(light, _SQUARE)
        clip = 0.8 if curve is None else curve[int(0.9 * 65535)]
        peak, own = (np.maximum.reduce(cv2.split(each)) for each in (top, light))
        faults[index] = (peak > clip) | (own < NOISE / 2), own
        low = cv2.addWeighted(light, 0.75, bottom, 0.25, -NOISE / 3)
        high = cv2.addWeighted(light, 0.75, top, 0.25, NOISE / 3)
        high = cv2.add(high, cv2.threshold(top, float(clip), 1e6, cv2.THRESH_BINARY)[1])
        low, high = (cv2.log(cv2.max(each, 1e-6)) for each in (low, high))
        shift = float(np.log(gains[index]))
        ranges[index] = with_channel_axis(low) - shift, with_channel_axis(high) - shift

    in_parallel(bound, outwards)
    least, most = ranges[outwards[0]]
    motions: dict[int, Array] = {outwards[0]: np.zeros(least.shape[:2], np.float32)}
    for index in outwards[1:]:
        low, high = ranges[index]
        apart = np.maximum(low - most, least - high)
        motions[index] = apart = np.maximum.reduce(cv2.split(apart)) * np.float32(1 / np.log(2))
        if gains[index] < 1:
            is_taken = (most > _OPEN) & widened((apart < 0.2).view(np.uint8), most.shape[2]).view(
                bool
            )
            least, most = np.where(is_taken, low, least), np.where(is_taken, high, most)

    def spread(index: int) -> None:
        """Over the whole of a moving thing, though parts of it match by chance."""
        apart = cv2.blur(motions[index].clip(0, 1), (3, 3))
        closed = cv2.erode(cv2.dilate(apart, np.ones((13, 13))), np.ones((7, 7)))
        motions[index] = cv2.blur(closed, (5, 5))

    # A dim cell is noisy, and so is taken only where it differs.
    darker = {
        index: (faults[index][0], faults[index][1] < NOISE * np.where(motions[index] > 0.4, 0.5, 3))
        for index in outwards
        if gains[index] <= 1
    }
    in_parallel(spread, outwards[1:])
    return _from_one_frame(motions, darker)


def _from_one_frame(
    motions: dict[int, Array], faults: dict[int, tuple[Array, Array]]
) -> dict[int, Array]:
    """A patch that moves where the reference is clipped comes whole from a darker frame."""
    is_moving = np.maximum.reduce([*motions.values()]) > 0.2
    count, patches = cv2.connectedComponents(is_moving.view(np.uint8))
    own = patches[is_moving]
    sizes = np.bincount(own, minlength=count)
    spoilt = np.array([np.bincount(own, each[is_moving], count) for each, _ in faults.values()])
    choices = (spoilt <= np.maximum(0.25 * sizes, spoilt.min(axis=0) + 0.1 * sizes)).argmax(axis=0)
    if not choices.any():
        return motions
    places = choices[patches]
    is_dark = np.take_along_axis(np.array([b for _, b in faults.values()]), places[None], 0)[0]
    chosen, is_replaced = np.array([*faults])[places], (places > 0) & ~is_dark
    return {
        index: cv2.blur(np.where(is_replaced, np.float32(chosen != index), each), (3, 3))
        for index, each in motions.items()
    }
