import functools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from culens.filters.framework import Array, Floats, Gpu, PointFilter, Site, Traits
from culens.filters.framework.parameters import number
from culens.model.colour import LIGHT, Encoding, converted

_NEUTRAL_KELVIN = 6500
_COOLEST, _WARMEST = 2000, 25000
# By Wien's law a lamp's light at one wavelength is exp(-14388 µm K / (wavelength × temperature)).
_WIEN_KELVIN = 14388 / np.array([0.61, 0.55, 0.465])
_TINT = np.array([0, -np.log(2), 0])


class WhiteBalance(PointFilter):
    """Corrects the colour of the light, by gains in linear light that keep a grey's luminance."""

    temperature: float = number(
        _NEUTRAL_KELVIN,
        _COOLEST,
        _WARMEST,
        "The light that should look white. Higher warms the image; 6500 leaves it.",
        unit="K",
        curve="log",
        colours=((0.62, 0.15, 255), (0.75, 0, 0), (0.8, 0.15, 80)),
    )
    tint: float = number(
        0,
        -1,
        1,
        "From green to magenta, in stops of green.",
        colours=((0.72, 0.16, 145), (0.75, 0, 0), (0.68, 0.18, 335)),
    )

    per_channel = True
    adds_colour = True
    example = {"temperature": 4300}
    _works_in_light = True
    _neutral = {"temperature": _NEUTRAL_KELVIN, "tint": 0}
    _space = LIGHT

    @classmethod
    def neutralising(cls, colour: Sequence[float], encoding: Encoding) -> Self:
        """The balance that makes an RGB colour grey, or comes as near as its range allows."""
        light = converted(np.array(colour, np.float32), encoding, encoding.in_space(LIGHT))
        light = np.log(np.fmax(light, 1e-6))
        shift, tint, _ = np.linalg.solve(np.stack([_WIEN_KELVIN, _TINT, np.ones(3)], 1), -light)
        per_kelvin = np.clip(1 / _NEUTRAL_KELVIN + shift, 1 / _WARMEST, 1 / _COOLEST)
        return cls(temperature=round(1 / per_kelvin), tint=round(float(np.clip(tint, -1, 1)), 3))

    def cpu(self, colour: Floats, site: Site) -> Floats:
        return site.encoding.encode(site.encoding.decode(colour) * self._gains(site.encoding))

    def members(self, gpu: Gpu, traits: Traits) -> dict[str, Any]:
        return {"gains": self._gains(traits.encoding)}

    @functools.lru_cache(maxsize=16)  # noqa: B019, the filter holds two numbers
    def _gains(self, encoding: Encoding) -> Array:
        shift = 1 / self.temperature - 1 / _NEUTRAL_KELVIN
        gains = np.exp(_WIEN_KELVIN * shift + _TINT * self.tint)
        return np.asarray(gains / (gains @ encoding.luminance), np.float32)
