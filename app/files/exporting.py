"""From pixels to a finished file, saying what was lost on the way."""

import io
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import numpy as np

from culens.files import exif
from culens.files.atomic import atomic_write, cannot_write, check_target
from culens.files.channels import colour_count
from culens.files.conversion import Conversion, convert, plan_conversion
from culens.files.encoders.picture import Picture
from culens.files.formats import AVIF, EXR, JPEG, WEBP, Format
from culens.files.options import ExportOptions
from culens.image import Image
from culens.samples import DType, full_range

_MOST_JPEG_EXIF_BYTES = 65_533


def write_rendered(
    path: Path, image: Image, source_type: DType, options: ExportOptions
) -> tuple[str, ...]:
    """Writes pixels that stand for `source_type`, though they may be unrounded floats."""
    file_format = options.format_for(path)
    check_target(path, overwrite=options.overwrite)
    if not file_format.holds_size(*image.pixels.shape[1::-1]):
        raise cannot_write(path, f"{file_format.name} holds at most {file_format.size_limit}")
    encoded = io.BytesIO()
    try:
        picture, losses = _prepare(image, source_type, file_format, options)
        encoder = import_module(f"culens.files.encoders.{file_format.encoder}")
        # In memory first: not every library reports a failing disk, and a kill leaves no draft.
        encoder.encode(encoded, picture)
    except MemoryError as error:
        raise cannot_write(path, "there is not enough memory") from error
    except Exception as error:  # each library has its own errors
        raise cannot_write(path, error) from error
    with atomic_write(path, overwrite=options.overwrite) as file:
        file.write(encoded.getbuffer())
    return tuple(losses)


def _prepare(
    image: Image, source_type: DType, file_format: Format, options: ExportOptions
) -> tuple[Picture, list[str]]:
    metadata = image._metadata
    conversion = plan_conversion(image, source_type, file_format, options)
    samples, clipped = convert(image, conversion)
    losses = list(_pixel_losses(image, conversion, file_format, options))
    # A filter's overshoot is clipped in every integer image, and that is no news.
    if clipped and (source_type.kind == "f" or image.value_range):
        losses.append("Values beyond black and white were clipped; float TIFF and EXR keep them.")
    block = None
    if metadata.exif and not options.strip:
        loss: str | None = f"The EXIF data was left out: this {file_format.name} file holds none."
        if file_format.holds_exif and not (file_format is AVIF and samples.itemsize > 1):
            block, loss = exif.for_export(
                metadata.exif,
                (samples.shape[1], samples.shape[0]),
                metadata.resolution,
                now_srgb=conversion.convert_from is not None,
                most_bytes=_MOST_JPEG_EXIF_BYTES if file_format is JPEG else None,
            )
        losses += [loss] if loss else []
    picture = Picture(
        np.ascontiguousarray(samples[..., 0] if samples.shape[2] == 1 else samples),
        quality=int(options.quality or file_format.default_quality or 100),
        linear=conversion.linear,
        profile=conversion.profile,
        exif=block,
        resolution=None if options.strip else metadata.resolution,
        chromaticities=None if options.srgb else metadata.chromaticities,
        emits_light=metadata.file_format == EXR.name,
    )
    return picture, losses


def _pixel_losses(
    image: Image, conversion: Conversion, file_format: Format, options: ExportOptions
) -> Iterator[str]:
    metadata, pixels, name = image._metadata, image.pixels, file_format.name
    source, target = conversion.source_type, conversion.dtype
    if conversion.flatten and pixels[..., -1].min() < full_range(pixels.dtype)[1] * (1 - 1e-5):
        yield f"{name} holds no alpha, so the image was laid over white."
    if file_format is AVIF and target.itemsize > 1:
        yield f"The depth was reduced from {_depth(source)} to 12 bits, the most that AVIF holds."
    elif options.depth is None and not np.can_cast(_unsigned(source), _unsigned(target)):
        yield f"The depth was reduced from {_depth(source)} to {_depth(target)}."
    if source.kind == "i" and target.kind != "i":
        yield "Signed values were shifted, so that the lowest possible one is black."
    if conversion.convert_from and not options.srgb:
        cause = "the profile was stripped" if options.strip else f"{name} cannot carry this profile"
        yield f"The colours were converted to sRGB, because {cause}."
    if conversion.decode_to_light:
        yield f"The values were converted to linear light, which is what {name} holds."
    if file_format is WEBP and colour_count(pixels) == 1:
        yield "WebP holds no grey images, so this one was written as RGB."
    if metadata.frame_count > 1:
        yield f"Only frame {metadata.frame + 1} of {metadata.frame_count} was written."


def _unsigned(dtype: DType) -> DType:
    return np.dtype(f"u{dtype.itemsize}") if dtype.kind == "i" else dtype


def _depth(dtype: DType) -> str:
    bits = 8 * dtype.itemsize
    return f"{bits}-bit float" if dtype.kind == "f" else f"{bits} bits"
