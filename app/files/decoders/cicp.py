"""Colours that a file names by the code points of ITU-T H.273 instead of by a profile."""

import functools
from dataclasses import replace

import numpy as np

from culens.files import profiles
from culens.files.channels import colour_count, colour_of
from culens.files.decoders.decoded import Decoded
from culens.model.colour import Encoding
from culens.model.samples import Array, full_range, to_unit

BT_2020, DCI_P3, DISPLAY_P3 = 9, 11, 12
_SMPTE_C = (0.630, 0.340, 0.310, 0.595, 0.155, 0.070, 0.3127, 0.3290)
_PRIMARIES = {
    4: (0.67, 0.33, 0.21, 0.71, 0.14, 0.08, 0.310, 0.316),
    5: (0.64, 0.33, 0.29, 0.60, 0.15, 0.06, 0.3127, 0.3290),
    6: _SMPTE_C,
    7: _SMPTE_C,
    BT_2020: (0.708, 0.292, 0.170, 0.797, 0.131, 0.046, 0.3127, 0.3290),
    DCI_P3: (0.680, 0.320, 0.265, 0.690, 0.150, 0.060, 0.314, 0.351),
    DISPLAY_P3: (0.680, 0.320, 0.265, 0.690, 0.150, 0.060, 0.3127, 0.3290),
}
LINEAR, PQ, HLG = 8, 16, 18
_GAMMAS = {4: 2.2, 5: 2.8, LINEAR: 1.0, 17: 2.6}
_LIKE_SRGB = (1, 6, 13, 14, 15)  # as browsers show a still picture with a video's curve
_WHITE_NITS = 203  # ITU-R BT.2408


def is_known(primaries: int, transfer: int) -> bool:
    return primaries in (1, *_PRIMARIES) and transfer in (PQ, HLG, *_GAMMAS, *_LIKE_SRGB)


def interpret(
    decoded: Decoded, primaries: int | None, transfer: int | None, *, is_narrow: bool = False
) -> Decoded:
    """Turns PQ and HLG into linear light with white at 1, and other codes into a profile."""
    is_hdr = transfer in (PQ, HLG)
    if decoded.profile and not is_hdr:
        return decoded
    pixels, span = decoded.pixels, (0.0, 1.0)
    if is_narrow:
        level = 256 ** (pixels.itemsize - 1) / full_range(pixels.dtype)[1]
        span = 16 * level, 235 * level
    if is_hdr:
        pixels = np.array(to_unit(pixels))
        colour = colour_of(pixels)
        signal = to_unit(colour, span).clip(0, 1)
        colour[:] = (_pq_light if transfer == PQ else _hlg_light)(signal)
        span = 0.0, 1.0
    gamma = 1.0 if is_hdr else _GAMMAS.get(transfer or 0)
    points, linear = _PRIMARIES.get(primaries or 0), gamma == 1 and span == (0, 1)
    is_grey = colour_count(pixels) == 1 and not points
    is_plain = not points and gamma in (None, 1) and span == (0, 1)
    profile = None if is_plain else profiles.described(points, gamma, span, is_grey=is_grey)
    encoding = Encoding(signal="pq" if transfer == PQ else "hlg" if is_hdr else None)
    return replace(decoded, pixels=pixels, linear=linear, profile=profile, encoding=encoding)


def primaries_naming(profile: bytes | None, *, linear: bool) -> int | None:
    """The code of the wide primaries that, linear or with the sRGB curve, equal the profile."""
    gamma = 1.0 if linear else None
    for code in (BT_2020, DISPLAY_P3):
        if profiles.are_alike(profile, profiles.described(_PRIMARIES[code], gamma)):
            return code
    return None


@functools.cache
def light_table(transfer: int) -> Array | None:
    """For PQ and HLG, by 16-bit level."""
    if transfer not in (PQ, HLG):
        return None
    table = (_pq_light if transfer == PQ else _hlg_light)(np.linspace(0, 1, 65536)).astype(
        np.float32
    )
    table.flags.writeable = False
    return table


def signal_of(light: Array, transfer: int) -> Array:
    """The inverse of those two curves."""
    light = np.fmax(light, 0)
    if transfer == PQ:
        root = np.minimum(light * (_WHITE_NITS / 10_000), 1) ** (1305 / 8192)
        return np.asarray(
            ((107 / 128 + 2413 / 128 * root) / (1 + 2392 / 128 * root)) ** (2523 / 32)
        )
    scene = light * 0.26496256
    high = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), high)


def _pq_light(signal: Array) -> Array:
    """SMPTE ST 2084."""
    root = signal ** (32 / 2523)
    share = np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)
    light: Array = share ** (8192 / 1305) * (10_000 / _WHITE_NITS)
    return light


def _hlg_light(signal: Array) -> Array:
    """The scene light of ITU-R BT.2100, in which white has the signal 0.75."""
    high = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    light: Array = np.where(signal <= 0.5, signal**2 / 3, high) / 0.26496256
    return light
