from typing import Any

import numpy as np

from culens.filters.algorithms.oklab import from_oklab, to_oklab
from culens.filters.framework import Array, Floats, Gpu, PointFilter, Site, Traits
from culens.filters.framework.arguments import constant
from culens.filters.framework.parameters import choice, number
from culens.model.colour import LIGHT
from culens.model.samples import clamped

_OPERATORS = ("reinhard", "filmic", "sigmoid", "camera")
_MIDDLE_GREY = 0.18
_FAINTEST = 1e-9


class ToneMap(PointFilter):
    """Brings the light of an HDR image or a linear raw file into the range of a screen."""

    operator: str = choice(
        "filmic",
        _OPERATORS,
        "reinhard is L / (1 + L), and filmic is Narkowicz's fit to the ACES curve; both work "
        "channel by channel. sigmoid keeps middle grey and hues, and fades highlights to white. "
        "camera is like a camera's JPEG: it strengthens colours, and reaches white sooner.",
        title="Curve",
    )
    contrast: float = number(
        1.5,
        0.5,
        4,
        "The slope of sigmoid and camera in the shadows, in stops a stop.",
        slider=(1, 2.5),
    )

    per_channel = True
    _works_in_light = _is_long = True
    _space = LIGHT

    @property
    def _is_per_channel(self) -> bool:
        return self.operator != "sigmoid"

    def result_traits(self, traits: Traits) -> Traits:
        return traits._replace(is_tone_mapped=True) if traits.encoding.signal else traits

    def cpu(self, colour: Floats, site: Site) -> Floats:
        given = site.encoding.decode(colour)
        light = clamped(given, 0, 1e9)
        if self.operator == "sigmoid":
            result = self._sigmoid(light)
        elif self.operator == "camera":
            steeper = _MIDDLE_GREY * np.minimum(light * (1 / _MIDDLE_GREY), 1e4) ** self.contrast
            result = steeper / np.sqrt(steeper * steeper + (1 - _MIDDLE_GREY**2))
        elif self.operator == "reinhard":
            result = light / (1 + light)
        else:
            curve = light * (2.51 * light + 0.03) / (light * (2.43 * light + 0.59) + 0.14)
            result = np.minimum(curve, 1)
        if site.encoding.is_extended and colour.shape[2] == 3:
            # What lies outside sRGB follows the largest channel, and fades with it to white.
            top = np.maximum(_of_channels(np.maximum, light), _FAINTEST)
            outside = clamped(given / top, -1, 0)
            result = result + outside * _of_channels(np.maximum, result) * (1 - result)
        return site.encoding.encode(result)

    def members(self, gpu: Gpu, traits: Traits) -> dict[str, Any]:
        return {
            "kind": _OPERATORS.index(self.operator),
            "contrast": self.contrast,
            "is_extended": constant(traits.encoding.is_extended),
        }

    def _odds(self, light: Array) -> Array:
        """Of black against white, so the curve is 1 / (1 + odds)."""
        return np.asarray((_MIDDLE_GREY / light) ** self.contrast * (1 / _MIDDLE_GREY - 1))

    def _sigmoid(self, light: Array) -> Array:
        """The largest channel follows the curve.

        Chroma shrinks along a line of one Oklab hue, as far as the curve draws the smallest
        channel towards the largest.
        """
        if light.shape[2] == 1:
            return np.asarray(1 / (1 + self._odds(light)))
        top = np.maximum(_of_channels(np.maximum, light), _FAINTEST)
        colour, odds = light / top, self._odds(top)
        # Never 0, so that a pure primary also ends in white, and never 1, which is 0 / 0.
        ratio = 0.05 + 0.9 * _of_channels(np.minimum, colour)
        kept = (1 - 1 / (1 + (ratio**-self.contrast - 1) / (1 + 1 / odds))) / (1 - ratio)
        kept = np.minimum(kept, 1 + 0.5 * (ratio - 0.05))
        kept *= 1 + 0.7 * np.maximum(1 - kept, 0)  # or a sunset would be pale
        white = np.array([1, 0, 0], np.float32)
        colour = np.maximum(from_oklab(white + (to_oklab(colour) - white) * kept), 0)
        return np.asarray(colour / (_of_channels(np.maximum, colour) + _FAINTEST) / (1 + odds))


def _of_channels(choose: np.ufunc, colour: Array) -> Array:
    """Many times quicker than a reduction along so short an axis."""
    return np.asarray(choose(choose(colour[..., :1], colour[..., 1:2]), colour[..., 2:]))
