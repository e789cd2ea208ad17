import cmath
import math
from typing import Any

import numpy as np

from culens.filters.algorithms.oklab import from_oklab, to_oklab
from culens.filters.framework import Array, Floats, Gpu, PointFilter, Site, Traits
from culens.filters.framework.blend import eased
from culens.filters.framework.parameters import hues, number

ZONES = ("shadows", "midtones", "highlights")
_MOST_CHROMA = 0.13


def _hue(default: float, zone: str) -> Any:
    return number(
        default, 0, 360, f"The tint of the {zone}, as an Oklch hue.", unit="°", colours=hues(0, 360)
    )


def _amount(zone: str) -> Any:
    return number(0, 0, 1, f"How strongly the {zone} are tinted.", curve=1.5)


class ColorGrade(PointFilter):
    """Tints the shadows, midtones and highlights, and keeps their Oklab lightness."""

    shadows_hue: float = _hue(240, "shadows")
    shadows_amount: float = _amount("shadows")
    midtones_hue: float = _hue(50, "midtones")
    midtones_amount: float = _amount("midtones")
    highlights_hue: float = _hue(80, "highlights")
    highlights_amount: float = _amount("highlights")
    balance: float = number(0, -1, 1, "Widens the shadows below 0, and the highlights above.")

    label = "Colour Grade"
    adds_colour = True
    example = {"shadows_amount": 0.5, "midtones_amount": 0.1, "highlights_amount": 0.4}
    _works_in_light = _is_long = True
    _neutral = {f"{zone}_amount": 0 for zone in ZONES}

    def cpu(self, colour: Floats, site: Site) -> Array:
        lab = to_oklab(site.encoding.decode(colour))
        lightness = np.maximum(lab[..., :1], 0)
        place, (dark, middle, light) = lightness + 0.2 * self.balance, self._tints()
        tint = dark + (middle - dark) * eased((place - 0.2) / 0.35)
        tint += (light - middle) * eased((place - 0.55) / 0.35)
        lab[..., 1:] += tint * (lightness / (lightness + 0.3))  # so black stays black
        return site.encoding.encode(from_oklab(lab))

    def members(self, gpu: Gpu, traits: Traits) -> dict[str, Any]:
        dark, middle, light = self._tints()
        tints = {"dark": dark, "to_middle": middle - dark, "to_light": light - middle}
        return tints | {"shift": 0.2 * self.balance}

    def _tints(self) -> Array:
        """Oklab's a and b for each zone."""
        values = self.values()
        tints = [
            cmath.rect(_MOST_CHROMA * values[f"{zone}_amount"], math.radians(values[f"{zone}_hue"]))
            for zone in ZONES
        ]
        return np.array([(tint.real, tint.imag) for tint in tints], np.float32)
