"""Turning an image's pixels into the samples and colours that a format can hold."""

import math
from dataclasses import dataclass, replace

import numpy as np

from culens.files import profiles
from culens.files.channels import colour_count, colour_of, has_alpha
from culens.files.codecs import cicp
from culens.files.formats import EXR, JPEG_XL, NPY, PNG, TIFF, WEBP, Format
from culens.files.metadata.record import FileMetadata
from culens.files.options import ExportOptions
from culens.files.threads import in_threads
from culens.model.colour import SRGB, Encoding, Floats
from culens.model.display import displayed, is_tone_mapped
from culens.model.image import Image, encoding_of, has_data_channel
from culens.model.missing import declared_missing, declares_missing, mark
from culens.model.samples import (
    COUNT_RANGE,
    FLOAT32,
    UINT8,
    UINT16,
    Array,
    DType,
    ValueRange,
    clamped,
    from_unit,
    full_range,
    holds_counts,
    to_unit,
    type_limits,
)

_TYPES = {8: UINT8, 16: UINT16, 32: FLOAT32}
_BAND_PIXELS = 2**18


@dataclass(frozen=True)
class Conversion:
    """The steps from an image to a file's samples, in their order. They end in one rounding."""

    file_format: Format
    options: ExportOptions
    source_type: DType
    dtype: DType
    flatten: bool
    shown: ValueRange | None = None  # a display range to apply, which for HDR is the tone map
    codes: tuple[int, int] | None = None  # primaries and curve, where the file gets an HDR signal
    encode_light: bool = False  # with the sRGB curve
    convert_from: bytes | None = None  # a profile, to sRGB's primaries
    convert_to: bytes | None = None  # a profile that the user chose, in place of sRGB
    decode_to_light: bool = False
    linear: bool = False  # whether the file's samples are linear light
    profile: bytes | None = None  # to embed

    @property
    def only_rounds(self) -> bool:
        changes = (self.encode_light, self.convert_from, self.decode_to_light, self.flatten)
        return not any((*changes, self.shown, self.convert_to))

    @property
    def keeps_values(self) -> bool:
        return self.dtype == self.source_type and self.only_rounds


def is_hdr(image: Image) -> bool:
    """Whether it came as PQ or HLG, and no step has brought it into a screen's range."""
    return is_tone_mapped(encoding_of(image)) and image._metadata.display_range is not None


def plan_conversion(
    image: Image, source_type: DType, file_format: Format, options: ExportOptions
) -> Conversion:
    """`source_type` is the type that the pixels had before any filter rendered them as floats."""
    if not options.profile:
        return _plan(image, source_type, file_format, options)
    target = profiles.named(options.profile)
    if profiles.is_srgb(target):
        usual = _plan(image, source_type, file_format, replace(options, srgb=True))
        is_named = file_format.holds_profile and colour_count(image.pixels) > 1
        return replace(usual, profile=target) if is_named and not usual.linear else usual
    usual = _plan(image, source_type, file_format, options)
    own, is_linear = image._metadata.profile, encoding_of(image).is_linear
    if usual.shown and is_tone_mapped(encoding_of(image)):
        own = None
    elif is_linear:
        own = None if profiles.has_srgb_primaries(own) else profiles.with_curve(own, linear=False)
    plain = Conversion(file_format, options, source_type, usual.dtype, usual.flatten, usual.shown)
    return replace(
        plain, encode_light=is_linear, convert_from=own, convert_to=target, profile=target
    )


def _plan(
    image: Image, source_type: DType, file_format: Format, options: ExportOptions
) -> Conversion:
    metadata = FileMetadata.of(image._metadata)
    dtype = _sample_type(source_type, file_format, options.depth)
    flatten = image.alpha and has_alpha(image.pixels) and not file_format.holds_alpha
    plain = Conversion(file_format, options, source_type, dtype, flatten)
    if file_format is NPY and options.depth in (None, 32) and not options.srgb:
        return replace(plain, linear=encoding_of(image).is_linear)
    shown = options.display_range or metadata.display_range
    if is_hdr(image) and _holds_signal(file_format, options, metadata.colour_codes):
        return replace(plain, dtype=UINT16, codes=metadata.colour_codes)
    if shown and is_tone_mapped(encoding_of(image)):
        if dtype.kind != "f" or (options.srgb and file_format.holds_hdr and not options.depth):
            dtype = UINT16 if dtype.kind == "f" else dtype
            return replace(plain, dtype=dtype, shown=shown, encode_light=True)
    elif shown and not _holds_numbers(plain, metadata):
        plain = replace(plain, shown=shown)
    profile, was_linear = metadata.profile, encoding_of(image).is_linear
    holds_profile = file_format.holds_profile or (
        # JPEG XL's encoder embeds no profile, but has codes for BT.2020 and Display P3.
        file_format is JPEG_XL
        and cicp.primaries_naming(profile, linear=metadata.encoding.is_linear) is not None
    )
    wants_srgb = options.srgb or options.strip or not holds_profile
    if was_linear:
        # Integers hold linear light only where they held it before.
        as_before = dtype == source_type and metadata.encoding.is_linear and not wants_srgb
        linear = dtype.kind == "f" or (as_before and file_format.default_quality is None)
    else:
        # Only pictures become linear. Floats without a profile may be measurements, so they stay.
        is_picture = profile is not None or (source_type.kind != "f" and not metadata.display_range)
        linear = file_format is EXR and is_picture
    grey = colour_count(image.pixels) == 1 and file_format is not WEBP
    fits = profile is None or profiles.mode_of(profile) == ("L" if grey else "RGB")
    if was_linear and profiles.has_srgb_primaries(profile):
        if not (linear and metadata.encoding.is_linear and fits):
            profile = None
    elif was_linear and linear != metadata.encoding.is_linear:
        profile = profiles.with_curve(profile, linear=linear)

    convert_from = None
    keeps_primaries = file_format is EXR and metadata.chromaticities and not options.srgb
    if (wants_srgb or not fits) and not keeps_primaries:
        usual = profiles.has_srgb_primaries if was_linear and linear else profiles.is_srgb
        convert_from = None if usual(profile) else profile
        if convert_from or options.strip or not fits:
            profile = None
    if not holds_profile:
        profile = None
    elif linear and profile is None:
        # Without it the file would be taken for sRGB, so even --strip leaves it in.
        profile = profiles.with_curve(None, linear=True, grey=grey)
    return replace(
        plain,
        encode_light=was_linear and not linear,
        convert_from=convert_from,
        decode_to_light=linear and not was_linear,
        linear=linear,
        profile=profile,
    )


def plan_8_bit_srgb(image: Image, display_range: ValueRange | None = None) -> Conversion:
    """For pixels that go to a thumbnail or the clipboard."""
    options = ExportOptions(depth=8, srgb=True, display_range=display_range)
    return plan_conversion(image, image.pixels.dtype, PNG, options)


def _holds_signal(held: Format, options: ExportOptions, codes: tuple[int, int] | None) -> bool:
    if not (codes and held.holds_hdr) or not options.allows_hdr or options.depth == 32:
        return False
    return held is not JPEG_XL or codes[0] in (cicp.BT_709, cicp.BT_2020, cicp.DISPLAY_P3)


def _holds_numbers(conversion: Conversion, metadata: FileMetadata) -> bool:
    """Whether the file is deep enough for the values themselves, in place of their look."""
    if conversion.dtype.kind == "f" or conversion.dtype.itemsize == 1:
        return conversion.dtype.kind == "f"
    held = conversion.file_format
    if held.default_quality not in (None, 100):  # AVIF has 12 bits, and video 10
        return metadata.file_format == held.name
    low, high = metadata.display_range or (0, 1)
    return conversion.source_type.kind != "f" or 0 <= low < high <= 1


def _sample_type(source_type: DType, file_format: Format, depth: int | None) -> DType:
    if file_format is EXR:  # its encoder makes halves, once it has multiplied by alpha
        return FLOAT32
    if file_format is NPY and depth is None:
        return source_type.newbyteorder("=")
    needed = 32 if source_type.kind == "f" else 8 * source_type.itemsize
    natural = next((each for each in file_format.depths if each >= needed), file_format.depths[-1])
    if file_format in (TIFF, NPY) and source_type.kind != "b" and depth in (None, natural):
        is_float_wanted = depth == 32 and source_type.kind != "f"
        return FLOAT32 if is_float_wanted else source_type.newbyteorder("=")
    return _TYPES[depth or natural]


def convert(image: Image, conversion: Conversion) -> tuple[Array, bool]:
    """The samples for the file, and whether values beyond black or white were clipped."""
    pixels = np.atleast_3d(image.pixels)
    if has_data_channel(image):
        return _convert_with_data(image, conversion)
    if conversion.convert_to and colour_count(pixels) == 1:
        pixels = pixels[..., [0, 0, *range(pixels.shape[2])]]
    is_rounded = conversion.keeps_values or (conversion.only_rounds and conversion.dtype == UINT8)
    if is_rounded and pixels.dtype == conversion.dtype and not image.value_range:
        return pixels, False
    height, width, channels = pixels.shape
    samples = np.empty((height, width, channels - conversion.flatten), conversion.dtype)
    rows = max(1, _BAND_PIXELS // width)
    keeps_counts = holds_counts(conversion.source_type) and not image.value_range
    written_range = COUNT_RANGE if keeps_counts and conversion.dtype == UINT16 else None

    def convert_band(top: int) -> bool:
        band = np.asarray(own := pixels[top : top + rows])
        values = np.array(to_unit(band))
        if image.value_range:
            colour_of(values)[:] = to_unit(colour_of(band), image.value_range)
        if declares_missing(image):
            values[declared_missing(own, image)] = np.nan
        with np.errstate(all="ignore"):
            values, clipped = _converted(values, encoding_of(image), conversion)
        samples[top : top + rows] = from_unit(values, conversion.dtype, written_range)
        return clipped

    # Bands keep the floats small, and lcms is slow enough to be worth every core.
    return samples, any(list(in_threads(convert_band, range(0, height, rows))))


def keeps_data_channel(file_format: Format) -> bool:
    return file_format in (TIFF, EXR, NPY)


def _convert_with_data(image: Image, conversion: Conversion) -> tuple[Array, bool]:
    """A data channel changes its type with the colours, but it has no curve and no primaries."""
    colours, clipped = convert(replace(image, pixels=image.pixels[..., :-1]), conversion)
    if not keeps_data_channel(conversion.file_format):
        return colours, clipped
    plain = replace(conversion, encode_light=False, convert_from=None, decode_to_light=False)
    plain = replace(plain, convert_to=None)
    last, is_last_clipped = convert(replace(image, pixels=image.pixels[..., -1:]), plain)
    return np.concatenate([colours, last], axis=2), clipped or is_last_clipped


def _converted(values: Floats, encoding: Encoding, conversion: Conversion) -> tuple[Floats, bool]:
    colours, clipped = colour_of(values), False
    if conversion.shown:
        colours[:] = displayed(colours, encoding, conversion.shown)
    if conversion.codes:
        clipped = bool((colours > cicp.brightest(conversion.codes[1]) * 1.001).any())
        if conversion.flatten:  # over the white of paper, not of the signal
            colours[:] = colours * values[..., -1:] + (1 - values[..., -1:])
        # In float32, PQ is off by a level of 16 bits.
        is_exact = conversion.file_format.default_quality in (None, 100)
        light = colours.astype(float if is_exact else FLOAT32)
        colours[:] = cicp.signal_of(light, conversion.codes[1])
        return colours if conversion.flatten else values, clipped
    if conversion.dtype.kind != "f":
        half_level = 0.5 / full_range(conversion.dtype)[1]
        clipped = bool(((colours < -half_level) | (colours > 1 + half_level)).any())
        # Before any conversion, as on the screen.
        if not (conversion.convert_to and encoding.is_extended):
            clamped(values, 0, 1, out=values)
    if conversion.encode_light:
        colours[:] = SRGB.encode(colours)
    if target := conversion.convert_to:
        colours[:] = profiles.convert_between(colours, conversion.convert_from, target)
    elif conversion.convert_from:
        colours[:] = profiles.convert_floats(
            colours, conversion.convert_from, linear=conversion.linear
        )
    elif conversion.decode_to_light:
        colours[:] = SRGB.decode(colours)
    if conversion.flatten:
        alpha = values[..., -1:]
        values = colours.clip(0, 1) * alpha + (1 - alpha)
    return values, clipped


def with_no_data(samples: Array, image: Image, file_format: Format) -> tuple[Array, float | None]:
    """An image's converted samples with its missing values marked, and the value that marks them.

    That is the image's own, where the type is the same. Only TIFF can declare one.
    """
    pixels, no_data = np.atleast_3d(image.pixels), image._metadata.no_data
    is_float = samples.dtype.kind == "f"
    has_nan = pixels.dtype.kind == "f" and file_format is TIFF and not is_float
    if no_data is None and not (np.ma.is_masked(pixels) or (has_nan and np.isnan(pixels).any())):
        return np.asarray(samples), None
    is_missing = declared_missing(pixels, image) | np.isnan(np.asarray(pixels))
    samples, is_missing = np.array(samples), is_missing[..., : samples.shape[2]]
    if no_data is None or samples.dtype != pixels.dtype or image.value_range:
        no_data = math.nan if is_float else _unused_end(samples, is_missing)
    if file_format is TIFF:
        mark(samples, is_missing, no_data, image.alpha)
    elif is_float:
        samples[is_missing] = np.nan
    return samples, no_data


def _unused_end(samples: Array, is_missing: Array) -> float:
    """The type's least value, unless that is in use and the greatest is not."""
    low, high = type_limits(samples.dtype)
    valid = samples[~is_missing]
    return high if (valid == low).any() and not (valid == high).any() and high < 2**53 else low
