"""What can be asked of two results. Errors are shares of the full range."""

import math
from typing import Literal, NamedTuple, get_args

from culens.filters.framework.traits import Traits
from culens.model.errors import UsageError
from culens.model.image import Image
from culens.model.samples import Array, ValueRange, holds_counts

Map = Literal["absolute", "signed", "squared", "relative", "ssim", "flip"]
MAPS: tuple[Map, ...] = get_args(Map)
RELATIVE_FLOOR = 0.01  # keeps the relative error of black finite
NAN_COLOUR, INFINITY_COLOUR = (255, 0, 255), (0, 255, 255)


def is_counted(image: Image) -> bool:
    return holds_counts(image.pixels.dtype) and not image.value_range


class Pair(NamedTuple):
    """How two results are brought to the same channels and curve."""

    reference: Traits
    test: Traits
    channel: int = -1  # of red, green, blue and alpha, where only that one counts

    def checked(self) -> "Pair":
        if self.reference.size != self.test.size:
            sizes = ("{}×{}".format(*each.size) for each in (self.reference, self.test))
            raise UsageError(
                "the reference is {} and the test is {}; they must have one size".format(*sizes)
            )
        return self

    @property
    def colours(self) -> int:
        return 1 if self.channel >= 0 else max(self.reference.colours, self.test.colours)

    @property
    def has_alpha(self) -> bool:
        return self.reference.alpha and self.test.alpha and self.channel < 0

    @property
    def is_linear(self) -> bool:
        return self.reference.encoding.is_linear and self.test.encoding.is_linear

    @property
    def levels(self) -> int:
        """Errors between integers are whole numbers of these, which undoes float32's rounding."""
        sides = self.reference, self.test
        is_whole = all(each.depth.kind == "u" and not self.is_encoded_first(each) for each in sides)
        return 65535 * is_whole

    def is_encoded_first(self, traits: Traits) -> bool:
        """Linear light meets another picture as sRGB values."""
        return traits.encoding.is_linear and not self.is_linear

    def is_flattened(self, traits: Traits) -> bool:
        """Alpha meets a picture without any by being laid over white, as in an export."""
        return traits.alpha and self.reference.alpha != self.test.alpha and self.channel < 3


class Differences(NamedTuple):
    """All NaN where either picture has a value that is not finite."""

    mae: float
    mse: float
    largest: float

    @classmethod
    def of(cls, sums: Array, pair: Pair) -> "Differences":
        """From rows that each start with a part's sum of errors, sum of squares and largest."""
        count = math.prod(pair.test.size) * (pair.colours + pair.has_alpha)
        mae, mse = (sums[:, :2].sum(axis=0) / count).tolist()
        return (
            cls(mae, mse, float(sums[:, 2].max())) if math.isfinite(mae) else cls(*[math.nan] * 3)
        )

    @property
    def psnr(self) -> float:
        return -10 * math.log10(self.mse) if self.mse else math.inf


class Survey(NamedTuple):
    """Of a result's colour. The counts are of pixels."""

    low: float  # of Y, where it is finite and no no-data value
    high: float
    nans: int
    infinities: int

    @property
    def ends(self) -> ValueRange:
        return (self.low, self.high) if self.low <= self.high else (0.0, 1.0)


class Painting(NamedTuple):
    """What is laid over a result. NaN and infinity are always marked."""

    shows: Map | Literal["values", "marks"]
    colours: str = "viridis"
    ends: ValueRange | None = (0.0, 1.0)  # of the colour map; None takes the survey's
    channel: int = -1  # as in a Pair

    @property
    def error(self) -> Map | None:
        return None if self.shows == "values" or self.shows == "marks" else self.shows

    @property
    def scale(self) -> float:
        assert self.ends
        span = self.ends[1] - self.ends[0]
        return 1 / span if abs(span) > 1e-30 else 1e30
