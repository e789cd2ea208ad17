"""Sentences on what an export loses. They read as well before it as after it."""

from collections.abc import Iterator

import numpy as np

from culens.files.channels import colour_count
from culens.files.conversion import Conversion, plan_conversion
from culens.files.formats import AVIF, WEBP, Format
from culens.files.options import ExportOptions
from culens.image import Image
from culens.samples import DType

CLIPPED = "Values beyond black and white are clipped; float TIFF and EXR keep them."


def foreseen_losses(image: Image, file_format: Format, options: ExportOptions) -> tuple[str, ...]:
    """What an export may lose, without a look at the pixels."""
    conversion = plan_conversion(image, image.pixels.dtype, file_format, options)
    losses = losses_of(image, conversion, file_format, options, see_through=True)
    is_wide = image.linear or image._metadata.display_range is not None
    to_integers = conversion.source_type.kind == "f" and conversion.dtype.kind != "f"
    return (*losses, CLIPPED) if is_wide and to_integers else tuple(losses)


def holds_exif(file_format: Format, conversion: Conversion) -> bool:
    return file_format.holds_exif and not (file_format is AVIF and conversion.dtype.itemsize > 1)


def losses_of(
    image: Image,
    conversion: Conversion,
    file_format: Format,
    options: ExportOptions,
    *,
    see_through: bool,
) -> Iterator[str]:
    metadata, pixels, name = image._metadata, image.pixels, file_format.name
    source, target = conversion.source_type, conversion.dtype
    if conversion.flatten and see_through:
        yield f"{name} holds no alpha, so the image is laid over white."
    if file_format is AVIF and target.itemsize > 1:
        yield f"The depth is reduced from {_depth(source)} to 12 bits, the most that AVIF holds."
    elif options.depth is None and not np.can_cast(_unsigned(source), _unsigned(target)):
        yield f"The depth is reduced from {_depth(source)} to {_depth(target)}."
    if source.kind == "i" and target.kind != "i":
        yield "Signed values are shifted, so that the lowest possible one is black."
    if conversion.convert_from and not options.srgb:
        cause = "the profile is stripped" if options.strip else f"{name} cannot carry this profile"
        yield f"The colours are converted to sRGB, because {cause}."
    if conversion.decode_to_light:
        yield f"The values are converted to linear light, which is what {name} holds."
    if file_format is WEBP and colour_count(pixels) == 1:
        yield "WebP holds no grey images, so this one is written as RGB."
    if metadata.exif and not options.strip and not holds_exif(file_format, conversion):
        yield f"The EXIF data is left out: this {name} file holds none."
    if metadata.frame_count > 1:
        yield f"Only frame {metadata.frame + 1} of {metadata.frame_count} is written."


def _unsigned(dtype: DType) -> DType:
    return np.dtype(f"u{dtype.itemsize}") if dtype.kind == "i" else dtype


def _depth(dtype: DType) -> str:
    bits = 8 * dtype.itemsize
    return f"{bits}-bit float" if dtype.kind == "f" else f"{bits} bits"
