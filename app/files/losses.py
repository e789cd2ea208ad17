"""Sentences on what an export loses. They suit both the dialog before it and the report after."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from culens.files import profiles
from culens.files.channels import colour_count
from culens.files.conversion import Conversion, is_hdr, keeps_data_channel, plan_conversion
from culens.files.formats import AVIF, EXR, JPEG, NPY, WEBP, Format, MinorLoss
from culens.files.metadata.record import GAIN_MAP, RAW, FileMetadata
from culens.files.metadata.updating import stripped, updated
from culens.files.options import ExportOptions
from culens.model.image import Image, has_data_channel, range_of
from culens.model.missing import declares_missing
from culens.model.samples import UINT16, DType, holds_counts

CLIPPED = "Values beyond black and white are clipped; float TIFF and EXR keep them."


def foreseen_losses(
    image: Image,
    file_format: Format,
    options: ExportOptions,
    count: int = 1,
    *,
    has_steps: bool = True,
) -> tuple[str, ...]:
    """What an export of so many frames may lose, without running the stack."""
    conversion = plan_conversion(image, image.pixels.dtype, file_format, options)
    is_wide = image.linear and not (conversion.shown or conversion.codes)
    clipped = is_wide and conversion.source_type.kind == "f" and conversion.dtype.kind != "f"
    if (own := FileMetadata.of(image._metadata)).has_gain_map and options.keeps_gain_map(
        file_format
    ):
        image = replace(image, _metadata=own.without_gain_map())
    is_as_read = not (has_steps or options.long_edge or options.is_finished)
    return tuple(assess(image, conversion, count, clipped=clipped, is_as_read=is_as_read)[1])


def assess(
    image: Image,
    conversion: Conversion,
    count: int,
    *,
    clipped: bool,
    see_through: bool = True,
    is_first: bool = True,
    is_as_read: bool = False,
) -> tuple[FileMetadata, list[str]]:
    """The metadata to write with one of `count` frames, and what the frame loses."""
    held = conversion.file_format
    losses = list(_pixel_losses(image, conversion, see_through, clipped))
    own = FileMetadata.of(image._metadata)
    if own.has_gain_map and not conversion.options.keeps_gain_map(held):
        losses.append(_gain_map_loss(held, conversion.options))
        image = replace(image, _metadata=(own := own.without_gain_map()))
    is_part = count < own.frame_count or own.layer is not None or own.file_format == RAW
    if not is_first:
        later = replace(own, extras=own.extras and own.extras.of_later_frame())
        if held.frames != "pages":  # an animation has the tags of its first frame
            later = replace(stripped(later), unread_tags=own.unread_tags)
        image = replace(image, _metadata=later)
    metadata, left_out = updated(
        image,
        held,
        conversion.options,
        conversion.profile,
        is_linear=conversion.linear,
        is_whole=is_as_read and not (is_part or (conversion.flatten and see_through)),
    )
    losses += left_out
    if is_first:  # these are said once for a file
        losses += _frame_losses(metadata, held, conversion.options, count)
    return metadata, losses


def _gain_map_loss(held: Format, options: ExportOptions) -> str:
    if options.hdr is False:
        return MinorLoss("The HDR gain map is left out.")
    reason = "the metadata is stripped" if held is JPEG else "it is written only to JPEG"
    return f"Left out, because {reason}: {GAIN_MAP}."


def _frame_losses(
    metadata: FileMetadata, held: Format, options: ExportOptions, count: int
) -> Iterator[str]:
    is_timed = metadata.frame_seconds is not None
    if count < metadata.frame_count and options.frame is None and not metadata.is_video:
        yield f"Only frame {metadata.frame + 1} of {metadata.frame_count} is written."
    elif count > 1 and is_timed and held.frames != "timed":
        yield f"The frames lose their durations, which {held.name} cannot hold."
    elif count > 1 and not is_timed and held.frames != "pages":
        yield MinorLoss(f"The {count} pages become the frames of an animation.")


def _pixel_losses(
    image: Image, conversion: Conversion, see_through: bool, clipped: bool
) -> Iterator[str]:
    file_format, options = conversion.file_format, conversion.options
    metadata, pixels, name = image._metadata, image.pixels, file_format.name
    source, target = conversion.source_type, conversion.dtype
    asked = MinorLoss if options.depth else str
    yield from range_losses(image, conversion)
    # Its floats are only the way to the finished picture, which is what the user expects.
    if metadata.file_format == RAW and metadata.is_tone_mapped:
        source, clipped = min(target, UINT16, key=lambda each: each.itemsize), False
    if metadata.encoding.signal:  # its file held integers, whatever they became on reading
        source = min(target, UINT16, key=lambda each: each.itemsize)
    if conversion.flatten and see_through:
        yield f"{name} holds no alpha, so the image is laid over white."
    if has_data_channel(image) and not keeps_data_channel(file_format):
        yield f"The last channel is data, which {name} cannot hold, so it is left out."
    if metadata.emits_light and file_format is not EXR:
        yield "The light where alpha is 0 is hidden; only EXR adds it to what lies behind."
    if file_format is AVIF and target.itemsize > 1:
        words = MinorLoss if metadata.file_format == AVIF.name and source == target else asked
        yield words(
            f"The depth is reduced from {_depth(source)} to 12 bits, the most that AVIF holds."
        )
    elif options.depth is None and not np.can_cast(_unsigned(source), _unsigned(target)):
        yield f"The depth is reduced from {_depth(source)} to {_depth(target)}."
    is_rescaled = image.value_range or conversion.shown or holds_counts(source)
    if source.kind == "i" and target.kind != "i" and not is_rescaled:
        yield asked("Signed values are shifted, so that the lowest possible one is black.")
    if conversion.convert_from and not (options.srgb or options.profile):
        converted = "The colours are converted to sRGB, because"
        if options.strip:
            yield MinorLoss(f"{converted} the profile is stripped.")
        elif profiles.mode_of(conversion.convert_from) == "L" and colour_count(pixels) > 1:
            yield MinorLoss(f"{converted} the profile is for grey alone.")
        else:
            yield f"{converted} {name} cannot carry this profile."
    has_profile = not (conversion.convert_from or profiles.is_srgb(metadata.profile))
    if file_format is NPY and (conversion.linear or (has_profile and not options.srgb)):
        yield "NPY keeps the numbers but not their colour space, so they will be shown as sRGB."
    if file_format is NPY and target.kind != "f" and declares_missing(image):
        yield "Missing values are no longer marked; TIFF can mark them among integers."
    if conversion.decode_to_light:
        yield f"The values are converted to linear light, which is what {name} holds."
    if file_format is WEBP and colour_count(pixels) == 1:
        yield MinorLoss("WebP holds no grey images, so this one is written as RGB.")
    # A filter's overshoot is clipped in every integer image, so only other values are reported.
    is_wide = conversion.source_type.kind == "f" or image.value_range or holds_counts(source)
    if clipped and is_wide and not (conversion.shown or (options.hdr and file_format is JPEG)):
        yield asked(CLIPPED)


def range_losses(image: Image, conversion: Conversion) -> Iterator[str]:
    """Says that a file holds the look of the values, and not the values."""
    if not conversion.shown or (conversion.options.hdr and is_hdr(image)):
        return
    options, (black, white) = conversion.options, range_of(image)
    if is_hdr(image):
        asked = MinorLoss if options.depth or not options.allows_hdr else str
        yield asked("The HDR is tone mapped to sRGB, as in the window.")
    else:
        low, high = (black + share * (white - black) for share in conversion.shown)
        yield f"The display range is applied, so {low:.6g} becomes black and {high:.6g} white."


def _unsigned(dtype: DType) -> DType:
    return np.dtype(f"u{dtype.itemsize}") if dtype.kind == "i" else dtype


def _depth(dtype: DType) -> str:
    bits = 8 * dtype.itemsize
    return f"{bits}-bit float" if dtype.kind == "f" else f"{bits} bits"
