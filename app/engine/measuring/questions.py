"""What can be asked of two results. Errors are shares of the full range."""

import math
from typing import Literal, NamedTuple, get_args

import numpy as np

from culens.filters.framework.traits import Traits
from culens.model.colour import SRGB, Encoding
from culens.model.errors import UsageError
from culens.model.image import Image, UsedRange, range_of
from culens.model.samples import COUNT_RANGE, Array, ValueRange, holds_counts

Map = Literal["absolute", "signed", "squared", "relative", "ssim", "flip", "relmse"]
MAPS: tuple[Map, ...] = get_args(Map)
RELATIVE_FLOOR = 0.01  # keeps the relative error of black finite
NAN_COLOUR, INFINITY_COLOUR = (255, 0, 255), (0, 255, 255)
COUNT = 1 / COUNT_RANGE[1]
_WHITE = 1.001  # with room for the rounding of a half float or a PQ signal
_NEARLY_WHITE = 2.118872  # the light that HDR FLIP's tone map takes to 0.85
_DARKEST = 2.0**-23
_MEDIAN_PIXELS = 2**20


def is_counted(image: Image) -> bool:
    return holds_counts(image.pixels.dtype) and not image.value_range


def _used_range(image: Image, other: Image) -> UsedRange | None:
    """Its own, or else the other's, unless its numbers are plainly of a wider one."""
    used = (own := image._metadata.used_range) or other._metadata.used_range
    if not used or used.dtype != image.pixels.dtype or image.value_range:
        return None
    if own or not isinstance(image.pixels, np.ndarray):
        return used
    if "_greatest" not in vars(image):  # each frame of a drag asks
        colours = 3 if image.pixels.shape[2:] >= (3,) else 1
        vars(image)["_greatest"] = np.atleast_3d(image.pixels)[..., :colours].max()
    return used if vars(image)["_greatest"] <= 2 * used.high else None


class Counts(NamedTuple):
    """Takes shares of a type's range to those of the range that counts.

    That is one that either picture declares, or else that of labels, if the other holds those.
    """

    low: float
    span: float
    is_whole: bool
    spares_alpha: bool = False

    @classmethod
    def of(cls, image: Image, other: Image) -> "Counts | None":
        low, high = range_of(image)
        if used := _used_range(image, other):
            width = (used.high - used.low) * COUNT
            return cls((low - used.low) / width, (high - low) / width, False, image.alpha)
        if not is_counted(other) or is_counted(image) or image.value_range:
            return None
        return cls(low, high - low, image.pixels.dtype.kind != "f")


class Pair(NamedTuple):
    """How two results are brought to the same range, channels and colour space."""

    reference: Traits
    test: Traits
    channel: int = -1  # of red, green, blue and alpha, where only that one counts
    counts: tuple[Counts | None, Counts | None] = None, None
    exposures: tuple[float, ...] = ()  # the factors of HDR FLIP; none for LDR FLIP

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
        """Or data in its place."""
        is_in_both = all(each.alpha or each.data_channel for each in (self.reference, self.test))
        return is_in_both and self.channel < 0

    @property
    def is_linear(self) -> bool:
        return self.reference.encoding.is_linear and self.test.encoding.is_linear

    @property
    def changes_primaries(self) -> bool:
        first, second = self.reference.encoding, self.test.encoding
        if first.primaries == second.primaries or self.reference.colours + self.test.colours == 2:
            return False
        # Two profiles of one colour space differ by their rounding.
        return not np.allclose(first.to_srgb(), second.to_srgb(), rtol=0, atol=2e-3)

    @property
    def gamut(self) -> ValueRange:
        """What FLIP clips light to. A wider space's colours lie outside sRGB's 0…1."""
        return (-1.0, 2.0) if self.changes_primaries and not self.exposures else (0.0, 1.0)

    @property
    def levels(self) -> int:
        """Errors between integers are whole numbers of these, which undoes float32's rounding."""
        sides = self.reference, self.test
        is_whole = all(each.depth.kind == "u" and not self.is_converted(each) for each in sides)
        return 65535 if is_whole and not any(self.counts) else 0

    @property
    def curve(self) -> Encoding:
        """Of the values that are converted."""
        return SRGB.linearised() if self.is_linear else SRGB

    def is_converted(self, traits: Traits) -> bool:
        """Pictures in two colour spaces meet in sRGB, unclipped, and as light if both are."""
        if self.changes_primaries and traits.encoding.primaries:
            return True
        curves = [_curve_of(each.encoding) for each in (self.reference, self.test)]
        is_alike = curves[0] == curves[1] and not self.changes_primaries
        return not is_alike and _curve_of(traits.encoding) != _curve_of(self.curve)

    def matrix_of(self, traits: Traits) -> Array:
        return traits.encoding.to_srgb() if self.changes_primaries else np.eye(3)

    @property
    def may_be_hdr(self) -> tuple[bool, bool]:
        """For the reference and the test."""
        first, second = (
            each.encoding.is_linear and each.depth.kind == "f" and self.channel < 3
            for each in (self.reference, self.test)
        )
        return first, second

    @property
    def stride(self) -> int:
        """Between the pixels that give the median of the light."""
        return math.ceil(math.sqrt(math.prod(self.test.size) / _MEDIAN_PIXELS))

    def exposed(self, brightest: float, most: float, luminances: Array) -> "Pair":
        """For HDR FLIP, if the `brightest` value exceeds white. The others are the reference's Y.

        As NVIDIA's: a stop apart, from where the `most` is just not white to where the median is.
        """
        if not _WHITE < brightest < math.inf:
            return self
        middle = np.partition(np.nan_to_num(luminances), luminances.size // 2, None)
        ends = (max(float(each), _DARKEST) for each in (most, middle[middle.size // 2]))
        start, stop = (math.log2(_NEARLY_WHITE / min(each, 1e30)) for each in ends)
        stops = np.linspace(start, stop, max(2, math.ceil(stop - start)))
        return self._replace(exposures=tuple(np.exp2(stops).tolist()))

    def is_flattened(self, traits: Traits) -> bool:
        """Alpha meets a picture without any by being laid over white, as in an export."""
        return (
            traits.alpha
            and self.reference.channels % 2 != self.test.channels % 2
            and self.channel < 3
        )


def _curve_of(encoding: Encoding) -> tuple[float, ...]:
    return encoding.gamma, encoding.scale, encoding.offset, encoding.slope, encoding.knee


class Differences(NamedTuple):
    """All NaN where either picture has a value that is not finite."""

    mae: float
    mse: float
    largest: float

    @classmethod
    def of(cls, sums: Array, pair: Pair) -> "Differences":
        """From rows that each start with a part's sum of errors, sum of squares and largest."""
        count = math.prod(pair.test.size) * (pair.colours + pair.has_alpha)
        mae, mse = (float(sums[:, column].sum()) / count for column in (0, 1))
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
