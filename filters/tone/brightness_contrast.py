from culens.filters.framework import Array, Floats, PointFilter, Site, number
from culens.model.colour import DISPLAY


class BrightnessContrast(PointFilter):
    """Shifts all values, and spreads them around middle grey."""

    brightness: float = number(0, -1, 1, "Added to every value.")
    contrast: float = number(0, -1, 1, "1 spreads values four times as far, −1 a quarter as far.")

    label = "Brightness and Contrast"
    per_channel = True
    example = {"brightness": 0.08, "contrast": 0.3}
    _space = DISPLAY

    @property
    def _is_neutral(self) -> bool:
        return not any(self.values().values())

    def cpu(self, colour: Floats, site: Site) -> Array:
        return (colour - 0.5) * 4**self.contrast + (0.5 + self.brightness)
