"""Measuring on the CPU. on_cuda.cu is the same on the card."""

from collections.abc import Iterator
from functools import reduce

import cv2
import numpy as np

from culens.engine.measuring import taps
from culens.engine.measuring.questions import (
    COUNT,
    INFINITY_COLOUR,
    NAN_COLOUR,
    RELATIVE_FLOOR,
    Differences,
    Map,
    Painting,
    Pair,
    Survey,
)
from culens.filters.algorithms.colour_maps import colours_at
from culens.filters.framework import channels
from culens.filters.framework.strips import fill_rows, in_strips, strip_rows
from culens.filters.framework.traits import Traits
from culens.model.colour import SRGB
from culens.model.samples import LEAST_FILL, UINT8, Array, clamped, from_unit, is_no_data, to_unit


def differences(pair: Pair, reference: Array, test: Array) -> Differences:
    def strip(top: int, bottom: int) -> Array:
        first, second = _aligned(pair, reference[top:bottom], test[top:bottom])
        errors = np.abs(_error(pair, first, second)).reshape(bottom - top, -1).astype(float)
        return np.column_stack(
            [errors.sum(1), np.einsum("ij,ij->i", errors, errors), errors.max(1)]
        )

    return Differences.of(fill_rows(pair.test.height, strip_rows(pair.test.width), strip), pair)


def score(errors: Array, name: Map) -> float:
    """SSIM leaves out the border that its window overhangs, where anything remains."""
    edge = taps.SSIM_RADIUS if name == "ssim" and min(errors.shape) > 2 * taps.SSIM_RADIUS else 0
    return float(errors[edge : len(errors) - edge, edge : errors.shape[1] - edge].mean(dtype=float))


def error_map(pair: Pair, reference: Array, test: Array, name: Map) -> Array:
    reach = {"ssim": taps.SSIM_RADIUS, "flip": taps.FLIP_RADIUS}.get(name, 0)
    if name == "flip" and any(pair.may_be_hdr):
        pair = _exposed(pair, reference, test)

    def strip(top: int, bottom: int) -> Array:
        rows = np.s_[max(0, top - reach) : bottom + reach]
        first, second = _aligned(pair, reference[rows], test[rows])
        if name == "flip":
            lights = _light(first, pair), _light(second, pair)
            errors: Array = reduce(
                np.maximum, (_flip(*each, pair) for each in _exposures(lights, pair))
            )
            errors[~np.isfinite((second - first).sum(axis=2))] = np.nan
        else:
            each = _ssim(first, second) if name == "ssim" else _plain(pair, first, second, name)
            errors = np.asarray(sum(cv2.split(each))) / each.shape[2]
        return errors[top - rows.start : bottom - rows.start]

    return fill_rows(pair.test.height, strip_rows(pair.test.width, reach), strip)


def values(pixels: Array, traits: Traits) -> Array:
    """Y, which is NaN or infinite where a colour is."""

    def strip(rows: Array) -> Array:
        colour = to_unit(rows[..., : traits.colours])
        return traits.encoding.luma(np.where(np.isinf(colour), np.float32(np.inf), colour))

    return in_strips(strip, pixels)[..., 0]


def survey(plane: Array) -> Survey:
    is_finite, nans = np.isfinite(plane), np.count_nonzero(np.isnan(plane))
    counts = is_finite & ~is_no_data(plane) if (np.abs(plane) >= LEAST_FILL).any() else is_finite
    low, high = plane.min(where=counts, initial=np.inf), plane.max(where=counts, initial=-np.inf)
    return Survey(float(low), float(high), int(nans), int(plane.size - is_finite.sum() - nans))


def paint(plane: Array, painting: Painting, screen: Array) -> None:
    if plane.shape != screen.shape[:2]:
        plane = cv2.resize(plane, screen.shape[1::-1], interpolation=cv2.INTER_NEAREST)

    def strip(rows: Array) -> Array:
        assert painting.ends
        pixels = np.zeros((*rows.shape, 4), UINT8)
        if painting.shows != "marks":
            colours = colours_at(painting.colours, (rows - painting.ends[0]) * painting.scale)
            pixels[..., :3], pixels[..., 3] = from_unit(colours, UINT8), 255
        pixels[np.isnan(rows)], pixels[np.isinf(rows)] = (*NAN_COLOUR, 255), (*INFINITY_COLOUR, 255)
        return pixels

    screen[:] = in_strips(strip, plane)


def _aligned(pair: Pair, *both: Array) -> Iterator[Array]:
    for pixels, traits, counts in zip(both, (pair.reference, pair.test), pair.counts, strict=True):
        unit = shares = to_unit(pixels)
        if counts:
            unit = unit * np.float32(counts.span) + np.float32(counts.low)
            unit = (np.rint(unit) if counts.is_whole else unit) * np.float32(COUNT)
            if counts.spares_alpha and traits.alpha:
                unit[..., -1] = shares[..., -1]
        colour = unit[..., : traits.colours]
        alpha = unit[..., -1:] if traits.channels % 2 == 0 else np.ones_like(unit[..., :1])
        if pair.is_converted(traits):
            colour = traits.encoding.decode(colour)
            if pair.changes_primaries and traits.colours == 3:
                colour = np.asarray(cv2.transform(colour, pair.matrix_of(traits)), np.float32)
            colour = pair.curve.encode(colour)
        colour = colour * alpha + (1 - alpha) if pair.is_flattened(traits) else colour
        if pair.channel >= 0:
            yield alpha if pair.channel == 3 else channels.as_rgb(colour)[..., pair.channel, None]
        else:
            colour = channels.as_rgb(colour) if pair.colours == 3 else colour
            yield np.dstack([colour, alpha]) if pair.has_alpha else colour


def _error(pair: Pair, reference: Array, test: Array) -> Array:
    error: Array = test - reference
    return np.rint(error * pair.levels) / pair.levels if pair.levels else error


def _plain(pair: Pair, reference: Array, test: Array, name: Map) -> Array:
    signed = _error(pair, reference, test)
    if name == "relmse":
        return np.asarray(signed * signed / (reference * reference + RELATIVE_FLOOR))
    if name == "relative":
        return np.asarray(np.abs(signed) / (np.abs(reference) + RELATIVE_FLOOR))
    return signed if name == "signed" else signed * signed if name == "squared" else np.abs(signed)


def _ssim(reference: Array, test: Array) -> Array:
    """From the sum and the difference, whose variance stays exact where the two are alike."""

    def mean(planes: Array) -> Array:
        weights = taps.SSIM_TAPS
        return channels.with_channel_axis(
            cv2.sepFilter2D(planes, -1, weights, weights, borderType=cv2.BORDER_REFLECT)
        )

    both, apart = reference + test - 1, reference - test
    square_both, square_apart = np.square(mean(both) + 1), np.square(mean(apart))
    spread_both, spread_apart = (
        mean(both * both) - np.square(mean(both)),
        mean(apart * apart) - square_apart,
    )
    brightness = 1 - 2 * square_apart / (square_both + square_apart + 2 * 0.01**2)
    return np.asarray(
        brightness * (1 - 2 * spread_apart / (spread_both + spread_apart + 2 * 0.03**2))
    )


def _light(values: Array, pair: Pair) -> Array:
    return pair.curve.decode(channels.as_rgb(values[..., : pair.colours]))


def _exposed(pair: Pair, reference: Array, test: Array) -> Pair:
    def strip(top: int, bottom: int) -> Array:
        lights = [
            _light(each, pair) for each in _aligned(pair, reference[top:bottom], test[top:bottom])
        ]
        wide = (each for each, counts in zip(lights, pair.may_be_hdr, strict=True) if counts)
        brightest = np.fmax.reduce([plane for each in wide for plane in cv2.split(each)])
        return np.dstack([brightest, SRGB.luma(lights[0])])

    planes = fill_rows(pair.test.height, strip_rows(pair.test.width), strip)
    brightest, most = (float(np.fmax.reduce(each, None)) for each in cv2.split(planes))
    return pair.exposed(brightest, most, planes[:: pair.stride, :: pair.stride, 1])


def _exposures(lights: tuple[Array, Array], pair: Pair) -> Iterator[tuple[Array, Array]]:
    """The pairs of LDR pictures, of whose errors the largest counts."""

    def seen(light: Array, exposure: float) -> Array:
        if exposure:  # Narkowicz's fit to the ACES curve
            x = clamped(light * np.float32(0.6 * exposure), 0, 1e9)
            light = x * (2.51 * x + 0.03) / (x * (2.43 * x + 0.59) + 0.14)
        return clamped(light, *pair.gamut)

    for exposure in pair.exposures or [0.0]:
        yield seen(lights[0], exposure), seen(lights[1], exposure)


def _flip(reference: Array, test: Array, pair: Pair) -> Array:
    (lab, features), (other_lab, other_features) = _seen(reference, pair), _seen(test, pair)
    lightness, a, b = cv2.split(lab - other_lab)
    share = (np.abs(lightness) + np.hypot(a, b)) ** 0.7 / taps.LARGEST_COLOUR_ERROR
    colour = np.where(share < 0.4, share * (0.95 / 0.4), 0.95 + (share - 0.4) * (0.05 / 0.6))
    colour = np.minimum(colour, 1) if pair.gamut != (0, 1) else colour
    feature = np.sqrt(np.abs(features - other_features).max(axis=0) * 0.5**0.5)
    return np.asarray(colour ** (1 - feature))


def _seen(light: Array, pair: Pair) -> tuple[Array, Array]:
    """Lab as the eye blurs it, with Hunt's effect, and the strength of edges and of points."""

    def filtered(plane: Array, across: Array, down: Array) -> Array:
        return cv2.sepFilter2D(plane, -1, across, down, borderType=cv2.BORDER_REPLICATE)

    planes = cv2.split(cv2.transform(light, taps.TO_OPPONENTS))
    blurred = [
        filtered(plane, own, own)
        for plane, own in zip(planes, taps.SENSITIVITY_TAPS.T, strict=True)
    ]
    xyz = cv2.transform(
        cv2.transform(cv2.merge(blurred), taps.FROM_OPPONENTS).clip(*pair.gamut), taps.TO_XYZ
    )
    x, y, z = cv2.split(np.where(xyz > (6 / 29) ** 3, np.cbrt(xyz), xyz * (29**2 / 108) + 4 / 29))
    lightness = 116 * y - 16
    smooth, *finders = taps.FEATURE_TAPS.T
    features = [
        np.hypot(filtered(planes[0], each, smooth), filtered(planes[0], smooth, each))
        for each in finders
    ]
    return np.dstack([lightness, 5 * (x - y) * lightness, 2 * (y - z) * lightness]), np.array(
        features
    )
