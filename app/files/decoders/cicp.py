"""Colours that a file names by the code points of ITU-T H.273 instead of by a profile."""

from dataclasses import replace

import numpy as np

from culens.files import profiles
from culens.files.channels import colour_of
from culens.files.decoders.decoded import Decoded
from culens.samples import Array, to_unit

BT_2020, DCI_P3, DISPLAY_P3 = 9, 11, 12
_PRIMARIES = {
    BT_2020: (0.708, 0.292, 0.170, 0.797, 0.131, 0.046, 0.3127, 0.3290),
    DCI_P3: (0.680, 0.320, 0.265, 0.690, 0.150, 0.060, 0.314, 0.351),
    DISPLAY_P3: (0.680, 0.320, 0.265, 0.690, 0.150, 0.060, 0.3127, 0.3290),
}
LINEAR, PQ, HLG = 8, 16, 18
_WHITE_NITS = 203  # ITU-R BT.2408


def interpret(decoded: Decoded, primaries: int | None, transfer: int | None) -> Decoded:
    """Turns PQ and HLG into linear light with white at 1, and other codes into a profile."""
    is_hdr = transfer in (PQ, HLG)
    if decoded.profile and not is_hdr:
        return decoded
    linear = is_hdr or transfer == LINEAR
    profile = None
    if primaries in _PRIMARIES:
        profile = profiles.rgb_profile(_PRIMARIES[primaries], linear=linear)
    pixels = decoded.pixels
    if is_hdr:
        pixels = np.array(to_unit(pixels))
        colour = colour_of(pixels)
        colour[:] = (_pq_light if transfer == PQ else _hlg_light)(colour.clip(0, 1))
    return replace(decoded, pixels=pixels, linear=linear, profile=profile)


def primaries_naming(profile: bytes | None, *, linear: bool) -> int | None:
    """The code of the wide primaries that, linear or with the sRGB curve, equal the profile."""
    for code in (BT_2020, DISPLAY_P3):
        if profiles.are_alike(profile, profiles.rgb_profile(_PRIMARIES[code], linear=linear)):
            return code
    return None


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
