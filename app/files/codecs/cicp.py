"""Colours that a file names by the code points of ITU-T H.273 instead of by a profile."""

import functools
from dataclasses import replace

import numpy as np

from culens.files import profiles
from culens.files.channels import colour_count, colour_of
from culens.files.codecs.decoding import Decoded
from culens.model.colour import HLG_WHITE, PQ_NITS, WHITE_NITS, Encoding, Signal
from culens.model.samples import UINT16, Array, clamped, from_unit, full_range, to_unit

BT_709, BT_2020, DCI_P3, DISPLAY_P3 = 1, 9, 11, 12
_SMPTE_C = (0.630, 0.340, 0.310, 0.595, 0.155, 0.070, 0.3127, 0.3290)
PRIMARIES = {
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
_SIGNALS = {PQ: Signal(signal="pq"), HLG: Signal(signal="hlg")}


def is_known(primaries: int, transfer: int) -> bool:
    return primaries in (1, *PRIMARIES) and transfer in (PQ, HLG, *_GAMMAS, *_LIKE_SRGB)


def interpret(
    decoded: Decoded,
    primaries: int | None,
    transfer: int | None,
    *,
    is_narrow: bool = False,
    peak_nits: float = 0,
) -> Decoded:
    """Turns PQ and HLG into linear light with white at 1, and other codes into a profile.

    `peak_nits` is the brightest that the file declares, if it does.
    """
    table = light_table(transfer)
    is_hdr = table is not None
    if decoded.profile and not is_hdr:
        return decoded
    pixels, span = decoded.pixels, (0.0, 1.0)
    if is_narrow:
        level = 256 ** (pixels.itemsize - 1) / full_range(pixels.dtype)[1]
        span = 16 * level, 235 * level
    if transfer and table is not None:
        pixels = np.array(to_unit(pixels))
        colour = colour_of(pixels)
        colour[:] = table[from_unit(to_unit(colour, span), UINT16)]
        span, peak = (0.0, 1.0), brightest(transfer)
        if transfer == PQ and peak_nits > 0:  # HLG is relative, and has one peak on every display
            peak = min(max(peak_nits / WHITE_NITS, 1), peak)
        codes = primaries if primaries in PRIMARIES else BT_709, transfer
        decoded = replace(decoded, display_range=(0.0, peak), colour_codes=codes)
    gamma = 1.0 if is_hdr else _GAMMAS.get(transfer or 0)
    points, linear = PRIMARIES.get(primaries or 0), gamma == 1 and span == (0, 1)
    is_grey = colour_count(pixels) == 1 and not points
    is_plain = not points and gamma in (None, 1) and span == (0, 1)
    profile = None if is_plain else profiles.described(points, gamma, span, is_grey=is_grey)
    encoding = Encoding(signal="pq" if transfer == PQ else "hlg" if is_hdr else None)
    return replace(decoded, pixels=pixels, linear=linear, profile=profile, encoding=encoding)


def declared_peak(
    most_light: bytes | memoryview, mastering: bytes | memoryview, units: int = 1
) -> float:
    """In nits, from MaxCLL in so many units a nit, or else from the mastering display's record."""
    return int.from_bytes(most_light) / units or int.from_bytes(mastering[16:20]) / 10_000


def brightest(transfer: int) -> float:
    """The light at the top of a PQ or HLG signal."""
    return PQ_NITS / WHITE_NITS if transfer == PQ else 1 / HLG_WHITE


def primaries_naming(profile: bytes | None, *, linear: bool) -> int | None:
    """The code of the wide primaries that, linear or with the sRGB curve, equal the profile."""
    gamma = 1.0 if linear else None
    for code in (BT_2020, DISPLAY_P3):
        if profiles.are_alike(profile, profiles.described(PRIMARIES[code], gamma)):
            return code
    return None


@functools.cache
def light_table(transfer: int | None) -> Array | None:
    """For PQ and HLG, by 16-bit level."""
    if transfer not in _SIGNALS:
        return None
    levels: Array = np.linspace(0, 1, 65536)
    table = _SIGNALS[transfer].decode(levels).astype(np.float32)
    table.flags.writeable = False
    return table


def signal_of(light: Array, transfer: int) -> Array:
    """The inverse of those two curves."""
    light = clamped(light, 0, brightest(PQ) if transfer == PQ else np.inf)
    return _SIGNALS[transfer].encode(light)
