import numpy as np

from culens.filters.framework import Array, Floats, PointFilter, Site
from culens.filters.framework.parameters import hues, number


class HueSaturation(PointFilter):
    """Turns colours around the HSV circle, and moves them to or from their own grey."""

    hue: float = number(
        0,
        -360,
        360,
        "120 turns red into green.",
        unit="°",
        slider=(-180, 180),
        colours=hues(-151, 209),
    )
    saturation: float = number(0, -1, 1, "−1 gives grey, and 1 doubles the distance from it.")
    vibrance: float = number(0, -1, 1, "Like saturation, but sparing colours that are strong.")

    label = "Hue and Saturation"
    example = {"hue": -40, "vibrance": 0.6}
    _neutral = {"hue": 0, "saturation": 0, "vibrance": 0}

    def cpu(self, colour: Floats, site: Site) -> Array:
        if colour.shape[2] == 1:
            return colour
        red, green, blue = colour[..., :1], colour[..., 1:2], colour[..., 2:]
        most = np.maximum(np.maximum(red, green), blue)
        chroma = most - np.minimum(np.minimum(red, green), blue)
        if self.hue:
            ahead = np.where(most == green, blue - red + 2 * chroma, red - green + 4 * chroma)
            sixths = np.where(most == red, green - blue, ahead) / np.maximum(chroma, 1e-20)
            phase = sixths + np.array([5, 3, 1], np.float32) + self.hue / 60
            phase -= 6 * np.floor(phase * (1 / 6))
            colour = most - chroma * np.clip(np.minimum(phase, 4 - phase), 0, 1)
        luma = site.encoding.luma(colour)
        factor = (1 + self.saturation) * (1 + self.vibrance * np.clip(1 - chroma, 0, 1) ** 2)
        return np.asarray(luma + (colour - luma) * factor)
