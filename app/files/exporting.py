"""From pixels to a finished file's content, saying what was lost on the way."""

import io
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np

from culens.errors import CulensError
from culens.files.atomic import cannot_write
from culens.files.carrying import carried
from culens.files.conversion import convert, plan_conversion
from culens.files.encoders.picture import Picture
from culens.files.formats import Format
from culens.files.losses import losses_of_the_whole, pixel_losses
from culens.files.options import ExportOptions
from culens.files.stamps import stamp_of
from culens.image import Image
from culens.metadata import Metadata
from culens.samples import DType, full_range

_PAGE_SECONDS = 0.1


class Rendered(NamedTuple):
    image: Image
    source_type: DType  # that the pixels stand for, though they may be unrounded floats


class _UnlikeFramesError(CulensError):
    pass


def frames_written(metadata: Metadata, file_format: Format, options: ExportOptions) -> int:
    """By an export that can go back to the image's file for the others."""
    takes_all = file_format.frames and options.frame is None
    is_there = metadata.origin and stamp_of(metadata.origin.path) == metadata.origin.stamp
    return metadata.frame_count if takes_all and is_there else 1


def encode(
    path: Path, first: Rendered, options: ExportOptions, later: Iterable[Rendered] | None = None
) -> tuple[memoryview, tuple[str, ...]]:
    """The content for `path`, and a sentence on each thing that it lacks.

    It is made in memory, because not every library reports a failing disk. `later` gives all
    further frames of the image's file.
    """
    file_format, metadata = options.format_for(path), first.image._metadata
    count = 1 if later is None else metadata.frame_count
    losses: list[str] = []

    def picture_of(frame: Rendered) -> Picture:
        if not file_format.holds_size(*frame.image.pixels.shape[1::-1]):
            raise cannot_write(path, f"{file_format.name} holds at most {file_format.size_limit}")
        return _picture(frame, file_format, options, count, losses, is_first=frame is first)

    content = io.BytesIO()
    try:
        picture, others = picture_of(first), map(picture_of, later or ())
        encoder = import_module(f"culens.files.encoders.{file_format.encoder}")
        frames = others if file_format.frames == "pages" else _alike(picture, others)
        losses += encoder.encode(content, picture, frames) or ()
    except _UnlikeFramesError:
        alone, its_losses = encode(path, first, options)
        reason = (
            f"The pages differ in size or kind, which TIFF holds and {file_format.name} cannot."
        )
        return alone, (*its_losses, reason)
    except MemoryError as error:
        raise cannot_write(path, "there is not enough memory") from error
    except (CulensError, CancelledError):  # from reading or filtering a later frame
        raise
    except Exception as error:  # each library has its own errors
        raise cannot_write(path, error) from error
    return memoryview(content.getvalue()), tuple(dict.fromkeys(losses))


def _picture(
    frame: Rendered,
    file_format: Format,
    options: ExportOptions,
    count: int,
    losses: list[str],
    *,
    is_first: bool,
) -> Picture:
    """Adds to `losses`."""
    image = frame.image
    conversion = plan_conversion(image, frame.source_type, file_format, options)
    samples, clipped = convert(image, conversion)
    opaque = full_range(image.pixels.dtype)[1] * (1 - 1e-5)
    see_through = conversion.flatten and bool(image.pixels[..., -1].min() < opaque)
    losses += pixel_losses(
        image, conversion, file_format, options, see_through=see_through, clipped=clipped
    )
    size, held = (samples.shape[1], samples.shape[0]), file_format.at_depth(conversion.dtype)
    metadata, left_out = carried(image._metadata, size, conversion, held, options)
    losses += left_out
    losses += losses_of_the_whole(image, conversion, held, options, count) if is_first else ()
    seconds = metadata.stored_seconds if metadata.file_format == file_format.name else None
    return Picture(
        np.ascontiguousarray(samples[..., 0] if samples.shape[2] == 1 else samples),
        metadata,
        quality=int(options.quality or metadata.quality or file_format.default_quality or 100),
        linear=conversion.linear,
        count=count,
        seconds=metadata.frame_seconds or _PAGE_SECONDS if seconds is None else seconds,
    )


def _alike(first: Picture, later: Iterator[Picture]) -> Iterator[Picture]:
    def kind(picture: Picture) -> tuple[object, ...]:
        return picture.pixels.shape, picture.pixels.dtype, picture.metadata.profile

    for picture in later:
        if kind(picture) != kind(first):
            raise _UnlikeFramesError
        yield picture
