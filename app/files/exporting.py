"""From pixels to a finished file, saying what was lost on the way."""

import io
from importlib import import_module
from pathlib import Path

import numpy as np

from culens.files import exif
from culens.files.atomic import atomic_write, cannot_write, check_target
from culens.files.conversion import convert, plan_conversion
from culens.files.encoders.picture import Picture
from culens.files.formats import EXR, JPEG, Format
from culens.files.losses import CLIPPED, holds_exif, losses_of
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
    opaque = full_range(image.pixels.dtype)[1] * (1 - 1e-5)
    see_through = conversion.flatten and bool(image.pixels[..., -1].min() < opaque)
    losses = list(losses_of(image, conversion, file_format, options, see_through=see_through))
    # A filter's overshoot is clipped in every integer image, and that is no news.
    if clipped and (source_type.kind == "f" or image.value_range):
        losses.append(CLIPPED)
    block = None
    if metadata.exif and not options.strip and holds_exif(file_format, conversion):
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
