"""TIFF, compressed with Deflate. Frames become pages."""

import io
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, BinaryIO

import numpy as np
import tifffile

from culens.files.channels import colour_count, has_alpha
from culens.files.encoders.raster import Raster
from culens.files.metadata import exif
from culens.files.metadata.record import FileMetadata
from culens.files.metadata.tiff_tags import TiffExtras, append_directories, extra_tags
from culens.model.placement import Placement
from culens.model.samples import Array

_MOST_CLASSIC_BYTES = 2**32 - 2**26


def encode(file: BinaryIO, raster: Raster, later: Iterator[Raster]) -> list[str]:
    stack = TiffExtras.of(raster.metadata)
    first_tags, fixed = exif.read(raster.metadata.exif)
    # Tags are copied as bytes, so the file takes their order.
    order = (first_tags if first_tags else stack.tags).order
    is_big = raster.pixels.nbytes * raster.count > _MOST_CLASSIC_BYTES
    frames, directories, losses = chain([raster], later), [], []
    with tifffile.TiffWriter(file, bigtiff=is_big, byteorder=order) as writer:  # type: ignore[arg-type]
        # The maker's note keeps its offset, so the pages come after it.
        file.write(fixed[file.seek(0, io.SEEK_END) :])
        for frame in frames:
            tags = exif.read(frame.metadata.exif)[0]
            if frame is not raster and exif.drop_fixed_note(tags):
                losses.append("The maker's notes of the later pages are left out.")
            directories.append(tags.inner)
            pixels, layout = _page(frame, frames)
            description, is_whole = "", stack.describes(raster.count)
            if frame is raster:
                description = stack.description_of(pixels, frame.metadata.placement, is_whole)
                if stack.is_ome and not description:
                    losses.append("Left out, because it no longer fits: the OME description.")
            writer.write(
                pixels,
                compression="zlib",
                compressionargs={"level": 3},
                predictor=pixels.dtype.kind != "f" and pixels.itemsize < 8,
                iccprofile=frame.metadata.profile,
                description=description.encode() or None,
                software=False,
                metadata=None,
                extratags=extra_tags(frame.metadata, tags, bool(description), is_whole),
                **layout,
                **_scale(frame.metadata),
            )
    append_directories(file, directories, order, is_big)
    return losses


def _page(frame: Raster, later: Iterator[Raster]) -> tuple[Array, dict[str, Any]]:
    """Frames that were the bands of one page become that again."""
    pixels, extras = frame.pixels, TiffExtras.of(frame.metadata)
    if extras.bands > 1 and frame.count > 1 and pixels.ndim == 2:
        bands = [pixels, *(each.pixels for each in islice(later, extras.bands - 1))]
        return np.stack(bands, 0 if extras.is_planar else 2), {
            "photometric": "minisblack",
            "planarconfig": "separate" if extras.is_planar else "contig",
            "extrasamples": ["unspecified"] * (len(bands) - 1),
        }
    last = "unassalpha" if frame.alpha else "unspecified"
    return pixels, {
        "photometric": "minisblack" if colour_count(pixels) == 1 else "rgb",
        "planarconfig": "contig" if pixels.ndim == 3 else None,
        "extrasamples": [last] if has_alpha(pixels) else None,
    }


def _scale(metadata: FileMetadata) -> dict[str, Any]:
    dots, unit = metadata.resolution, "inch"
    if scale := TiffExtras.of(metadata).scale:  # its unit is in the description
        sides = (metadata.placement or Placement()).pixel_sides(1 / scale[0], 1 / scale[1])
        dots, unit = (1 / sides[0], 1 / sides[1]), "none"
    elif dots is None:
        dots, unit = (1, metadata.pixel_aspect), "none"
    elif metadata.is_measured:
        dots, unit = (dots[0] / 2.54, dots[1] / 2.54), "centimeter"
    return {"resolution": dots, "resolutionunit": unit}
