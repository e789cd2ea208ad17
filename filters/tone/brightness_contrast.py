from culens.filters.framework import Array, Floats, PointFilter, Site
from culens.filters.framework.parameters import number


class BrightnessContrast(PointFilter):
    """Shifts all values, and spreads them around middle grey."""

    brightness: float = number(0, -1, 1, "Added to every value.")
    contrast: float = number(0, -1, 1, "1 spreads values four times as far, −1 a quarter as far.")

    label = "Brightness and Contrast"
    per_channel = True
    example = {"brightness": 0.08, "contrast": 0.3}
    _neutral = {"brightness": 0, "contrast": 0}

    def cpu(self, colour: Floats, site: Site) -> Array:
        return (colour - 0.5) * 4**self.contrast + (0.5 + self.brightness)
