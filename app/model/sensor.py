"""What a camera's sensor recorded, as unpacking a raw file gives it."""

from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple

from culens.model.colour import Triple
from culens.model.lens import Shot
from culens.model.placement import Size
from culens.model.samples import Array

RED, GREEN, BLUE = range(3)


class Calibration(NamedTuple):
    """How a camera sees colours under one kind of light."""

    kelvin: float
    from_xyz: tuple[Triple, Triple, Triple]  # to its red, green and blue, as DNG's ColorMatrix


@dataclass(frozen=True, eq=False)
class Sensor:
    """Its samples are upright and cropped, so they lie where the picture's pixels will."""

    # Contiguous uint16 or float32. (height, width) for a mosaic or grey, else (height, width, 3).
    samples: Array = field(repr=False)
    _: KW_ONLY
    # The colours of a Bayer mosaic's first 2×2 samples, row by row. Empty for any other sensor.
    pattern: tuple[int, ...] = ()
    # The samples that mean no light and full light, for each of `pattern` or else each channel.
    black: tuple[float, ...]
    white: tuple[float, ...]
    saturation: float = 0.99  # from this share of full light on, a sample counts as clipped
    neutral: Triple | None = None  # what the sensor made of white, if the camera recorded that
    calibrations: tuple[Calibration, ...] = ()  # without any, it has sRGB's primaries
    baseline_exposure: float = 0.0  # the stops by which its maker wants it brightened
    # Gains for red, green and blue that undo the lens's shading, as float32 (rows, columns, 3).
    # The cells divide the picture evenly, and each holds the gain at its centre.
    shading: Array | None = field(default=None, repr=False)
    shot: Shot = field(default_factory=Shot)

    @property
    def size(self) -> Size:
        return self.samples.shape[1], self.samples.shape[0]

    @property
    def colours(self) -> int:
        return 3 if self.pattern or self.samples.ndim == 3 else 1
