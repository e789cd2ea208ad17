"""From pixels to a finished file's content, saying what was lost on the way."""

import io
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np

from culens.files.atomic import cannot_write
from culens.files.conversion import convert, plan_conversion
from culens.files.encoders.raster import Raster
from culens.files.formats import Format
from culens.files.losses import assess
from culens.files.no_data import with_no_data
from culens.files.options import ExportOptions
from culens.files.sidecar_tags import sidecar_packet, with_sidecar
from culens.files.stamps import is_same_file, stamp_of
from culens.library.sidecars import sidecars_of
from culens.model.errors import CulensError
from culens.model.image import Image, Metadata
from culens.model.samples import DType, full_range

_PAGE_SECONDS = 0.1


class Rendered(NamedTuple):
    image: Image
    source_type: DType  # of the pixels before filtering; `image` may hold them as unrounded floats
    is_as_read: bool = False  # known to have the pixels of its file


class _UnlikeFramesError(CulensError):
    pass


def frames_written(metadata: Metadata, file_format: Format, options: ExportOptions) -> int:
    """How many frames an export writes. All of them only if the image's file is unchanged."""
    takes_all = file_format.frames and options.frame is None and not metadata.is_video
    is_there = metadata.origin and stamp_of(metadata.origin.path) == metadata.origin.stamp
    return metadata.frame_count if takes_all and is_there else 1


def encode(
    path: Path, first: Rendered, options: ExportOptions, later: Iterable[Rendered] | None = None
) -> tuple[memoryview, tuple[str, ...]]:
    """The content for `path`, and a sentence on each thing that it lacks.

    It is made in memory, because not every library reports a failing disk. `later` gives all
    further frames of the image's file.
    """
    file_format = options.format_for(path)
    count = 1 if later is None else first.image._metadata.frame_count
    origin = first.image._metadata.origin
    # A file that is replaced still has its sidecars beside it.
    has_sidecars = origin and not options.strip and not is_same_file(origin.path, path)
    packet, losses = (
        sidecar_packet(sidecars_of(origin.path)) if origin and has_sidecars else (None, [])
    )

    def raster_of(frame: Rendered) -> Raster:
        image = with_sidecar(frame.image, packet) if packet and frame is first else frame.image
        if not file_format.holds_size(*image.pixels.shape[1::-1]):
            raise cannot_write(path, f"{file_format.name} holds at most {file_format.size_limit}")
        conversion = plan_conversion(image, frame.source_type, file_format, options)
        samples, clipped = convert(image, conversion)
        samples, no_data = with_no_data(samples, image, file_format)
        opaque = full_range(image.pixels.dtype)[1] * (1 - 1e-5)
        see_through = conversion.flatten and bool(image.pixels[..., -1].min() < opaque)
        metadata, lost = assess(
            image,
            conversion,
            count,
            clipped=clipped,
            see_through=see_through,
            is_first=frame is first,
            is_as_read=frame.is_as_read,
        )
        losses.extend(lost)
        seconds = metadata.stored_seconds if metadata.file_format == file_format.name else None
        return Raster(
            np.ascontiguousarray(samples[..., 0] if samples.shape[2] == 1 else samples),
            replace(metadata, no_data=no_data),
            quality=int(options.quality or metadata.quality or file_format.default_quality or 100),
            linear=conversion.linear,
            codes=conversion.codes,
            count=count,
            alpha=image.alpha,
            seconds=metadata.frame_seconds or _PAGE_SECONDS if seconds is None else seconds,
        )

    content = io.BytesIO()
    try:
        raster, others = raster_of(first), map(raster_of, later or ())
        encoder = import_module(f"culens.files.encoders.{file_format.encoder}")
        frames = others if file_format.frames == "pages" else _alike(raster, others)
        losses += encoder.encode(content, raster, frames) or ()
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


def _alike(first: Raster, later: Iterator[Raster]) -> Iterator[Raster]:
    def kind(raster: Raster) -> tuple[object, ...]:
        return raster.pixels.shape, raster.pixels.dtype, raster.metadata.profile

    for raster in later:
        if kind(raster) != kind(first):
            raise _UnlikeFramesError
        yield raster
