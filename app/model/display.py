"""How a display range fits colours to a screen or a shallow file. screen.cu has the same."""

import math
from functools import reduce

import cv2
import numpy as np

from culens.model.colour import SRGB, Encoding, Floats
from culens.model.samples import ValueRange, clamped

KNEE = 0.5  # light up to here, which is sRGB's level 188, stays where it is
FADING = 0.1  # how quickly a colour fades to white with the light that it loses
_BRIGHTEST = 1e9


def is_tone_mapped(encoding: Encoding) -> bool:
    """Pictures that came as PQ or HLG. Their display range ends at their peak."""
    return bool(encoding.signal) and encoding.is_linear


def scale_and_bend(encoding: Encoding, shown: ValueRange) -> tuple[float, float]:
    """What takes the top of the range to white: a factor, or for HDR the curve's shoulder."""
    span = shown[1] - shown[0]
    if is_tone_mapped(encoding) and span > 1:
        return 1.0, 1 / math.log2(1 / KNEE) - 1 / math.log2(span / KNEE)
    return 1 / span, 0.0


def displayed(colour: Floats, encoding: Encoding, shown: ValueRange) -> Floats:
    """Grey or RGB with the range as 0…1. Light stays light, and HDR gets sRGB's primaries."""
    scale, bend = scale_and_bend(encoding, shown)
    with np.errstate(over="ignore"):
        colour = (colour - np.float32(shown[0])) * np.float32(scale)
    return _tone_mapped(colour, encoding, bend) if is_tone_mapped(encoding) else colour


def screen_curve(encoding: Encoding) -> Encoding:
    """What encodes the result of `displayed`. Only light needs a curve."""
    return SRGB if encoding.is_linear else SRGB.linearised()


def _tone_mapped(light: Floats, encoding: Encoding, bend: float) -> Floats:
    """Reinhard's curve, on the stops above the knee.

    The largest channel follows it and the others keep their ratios, so hues stay.
    """
    light = clamped(light, 0, _BRIGHTEST)
    if light.shape[2] == 3:
        light = np.maximum(cv2.transform(light, encoding.to_srgb()), 0)
    planes = cv2.split(light)  # NumPy is slow along so short an axis
    top = np.maximum(reduce(np.maximum, planes), KNEE)
    stops = np.log2(top * np.float32(1 / KNEE))
    level = np.minimum(np.exp2(stops / (1 + bend * stops)) * KNEE, 1)
    kept = 1 / (1 + FADING * (top - level))
    gain, white = level / top * kept, level * (1 - kept)
    return np.dstack([plane * gain + white for plane in planes])
