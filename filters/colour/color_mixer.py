from typing import Any

import numpy as np

from culens.filters.algorithms.oklab import from_oklab, to_oklab
from culens.filters.framework import Array, Floats, Gpu, PointFilter, Site, Traits
from culens.filters.framework.parameters import hues, number

# The Oklch hue of each name's pure sRGB colour.
BANDS = {"red": 29, "orange": 53, "yellow": 110, "green": 142}
BANDS |= {"aqua": 195, "blue": 264, "purple": 294, "magenta": 328}
ASPECTS = ("hue", "saturation", "lightness")
_STOPS = 1.5  # of a lightness of 1, on a vivid colour


def _hue(band: str) -> Any:
    help = f"Turns the {band}s towards the next band or the last."
    return number(0, -60, 60, help, unit="°", colours=hues(BANDS[band] - 60, BANDS[band] + 60))


def _saturation(band: str) -> Any:
    help = f"Makes the {band}s grey at −1, and doubles their chroma at 1."
    return number(0, -1, 1, help, colours=((0.72, 0, 0), (0.72, 0.16, BANDS[band])))


def _lightness(band: str) -> Any:
    help = f"Darkens or lightens the {band}s, by up to {_STOPS} stops."
    return number(0, -1, 1, help, colours=((0.35, 0.08, BANDS[band]), (0.88, 0.08, BANDS[band])))


class ColorMixer(PointFilter):
    """Changes the hue, saturation and lightness of eight bands of colour, in Oklch.

    A band fades out at its neighbours' centres, and greys stay as they are.
    """

    red_hue: float = _hue("red")
    red_saturation: float = _saturation("red")
    red_lightness: float = _lightness("red")
    orange_hue: float = _hue("orange")
    orange_saturation: float = _saturation("orange")
    orange_lightness: float = _lightness("orange")
    yellow_hue: float = _hue("yellow")
    yellow_saturation: float = _saturation("yellow")
    yellow_lightness: float = _lightness("yellow")
    green_hue: float = _hue("green")
    green_saturation: float = _saturation("green")
    green_lightness: float = _lightness("green")
    aqua_hue: float = _hue("aqua")
    aqua_saturation: float = _saturation("aqua")
    aqua_lightness: float = _lightness("aqua")
    blue_hue: float = _hue("blue")
    blue_saturation: float = _saturation("blue")
    blue_lightness: float = _lightness("blue")
    purple_hue: float = _hue("purple")
    purple_saturation: float = _saturation("purple")
    purple_lightness: float = _lightness("purple")
    magenta_hue: float = _hue("magenta")
    magenta_saturation: float = _saturation("magenta")
    magenta_lightness: float = _lightness("magenta")

    label = "Colour Mixer"
    example = {"blue_lightness": -0.6, "blue_saturation": 0.4, "orange_hue": -15}
    _works_in_light = _is_long = True
    _neutral = {f"{band}_{aspect}": 0 for band in BANDS for aspect in ASPECTS}

    def cpu(self, colour: Floats, site: Site) -> Array:
        if colour.shape[2] == 1:
            return colour
        lightness, a, b = to_oklab(site.encoding.decode(colour)).transpose(2, 0, 1)
        rows = self._rows()
        hue = np.arctan2(b, a)
        hue[hue < rows[0, 0]] += np.float32(2 * np.pi)
        band = np.searchsorted(rows[1:-1, 0], hue, "right")
        own, step = rows.T.take(band, axis=1), np.diff(rows, axis=0).T.take(band, axis=1)
        share = (hue - own[0]) / step[0]
        turn, saturation, stops = own[1:] + step[1:] * (share * share * (3 - 2 * share))
        # A near grey's hue is noise, so its lightness must not follow that.
        square = a * a + b * b
        vivid = square / (square + (0.05 * (np.abs(lightness) + 0.1)) ** 2)
        cosine, sine = saturation * np.cos(turn), saturation * np.sin(turn)
        lab = np.dstack([lightness, a * cosine - b * sine, a * sine + b * cosine])
        return site.encoding.encode(from_oklab(lab) * np.exp2(stops * vivid)[..., None])

    def members(self, gpu: Gpu, traits: Traits) -> dict[str, Any]:
        rows = self._rows()
        steps = np.diff(rows, axis=0)
        steps[:, 0] = 1 / steps[:, 0]
        return {"rows": gpu.table("float4", np.hstack([rows[:-1], steps])), "centres": rows[:-1, 0]}

    def _rows(self) -> Array:
        """Each band's centre, turn, factor of chroma and stops. Red comes again after a circle."""
        rows = np.array(
            [
                [centre, *(getattr(self, f"{band}_{aspect}") for aspect in ASPECTS)]
                for band, centre in (*BANDS.items(), ("red", BANDS["red"] + 360))
            ]
        )
        return np.asarray(rows * (np.pi / 180, np.pi / 180, 1, _STOPS) + (0, 0, 1, 0), np.float32)


def band_of(hue: float) -> str:
    """The band that counts most at an Oklch hue in degrees."""
    return min(BANDS, key=lambda band: abs((hue - BANDS[band] + 180) % 360 - 180))
