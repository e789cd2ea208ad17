"""TIFF, compressed with Deflate. Frames become pages."""

import io
import struct
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL.ExifTags import Base

from culens.files import exif, photoshop
from culens.files.channels import colour_count, has_alpha
from culens.files.encoders.picture import Picture
from culens.files.tiff_extras import IMAGEJ_TAGS, TiffExtras
from culens.files.tiff_tags import EXIF, MAKER_NOTE, UNDEFINED, Directory, Entry, write_directory
from culens.metadata import Metadata
from culens.placement import Placement
from culens.samples import Array

_MOST_CLASSIC_BYTES = 2**32 - 2**26
_BYTE = 1


def encode(file: BinaryIO, picture: Picture, later: Iterator[Picture]) -> list[str]:
    stack = _extras(picture.metadata)
    first_tags, fixed = exif.read(picture.metadata.exif)
    # Tags are copied as bytes, so the file takes their order.
    order = (first_tags if first_tags else stack.tags).order
    is_big = picture.pixels.nbytes * picture.count > _MOST_CLASSIC_BYTES
    frames, directories, losses = chain([picture], later), [], []
    with tifffile.TiffWriter(file, bigtiff=is_big, byteorder=order) as writer:  # type: ignore[arg-type]
        # The maker's note keeps its offset, so the pages come after it.
        file.write(fixed[file.seek(0, io.SEEK_END) :])
        for frame in frames:
            tags = exif.read(frame.metadata.exif)[0]
            if frame is not picture and tags[EXIF].entries.get(MAKER_NOTE, Entry(0, b"")).offset:
                del tags[EXIF].entries[MAKER_NOTE]
                losses.append("The maker's notes of the later pages are left out.")
            directories.append(tags.inner)
            pixels, layout = _page(frame, frames)
            description, is_whole = "", stack.describes(picture.count)
            if frame is picture:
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
                extratags=_tags(frame.metadata, tags, bool(description), is_whole),
                **layout,
                **_scale(frame.metadata),
            )
    _append_directories(file, directories, order, is_big)
    return losses


def _extras(metadata: Metadata) -> TiffExtras:
    return metadata.extras if isinstance(metadata.extras, TiffExtras) else TiffExtras()


def _page(frame: Picture, later: Iterator[Picture]) -> tuple[Array, dict[str, Any]]:
    """Frames that were the bands of one page become that again."""
    pixels, extras = frame.pixels, _extras(frame.metadata)
    if extras.bands > 1 and frame.count > 1 and pixels.ndim == 2:
        bands = [pixels, *(each.pixels for each in islice(later, extras.bands - 1))]
        return np.stack(bands, 0 if extras.is_planar else 2), {
            "photometric": "minisblack",
            "planarconfig": "separate" if extras.is_planar else "contig",
            "extrasamples": ["unspecified"] * (len(bands) - 1),
        }
    return pixels, {
        "photometric": "minisblack" if colour_count(pixels) == 1 else "rgb",
        "planarconfig": "contig" if pixels.ndim == 3 else None,
        "extrasamples": ["unassalpha"] if has_alpha(pixels) else None,
    }


def _scale(metadata: Metadata) -> dict[str, Any]:
    dots, unit = metadata.resolution, "inch"
    if scale := _extras(metadata).scale:  # its unit is in the description
        sides = (metadata.placement or Placement()).pixel_sides(1 / scale[0], 1 / scale[1])
        dots, unit = (1 / sides[0], 1 / sides[1]), "none"
    elif dots is None:
        dots, unit = (1, metadata.pixel_aspect), "none"
    elif metadata.is_measured:
        dots, unit = (dots[0] / 2.54, dots[1] / 2.54), "centimeter"
    return {"resolution": dots, "resolutionunit": unit}


def _tags(metadata: Metadata, tags: Directory, has_description: bool, is_whole: bool) -> list[Any]:
    wanted = exif.DESCRIPTIVE_TAGS - ({Base.ImageDescription} if has_description else set())
    entries = {tag: entry for tag, entry in tags.entries.items() if tag in wanted}
    private = _extras(metadata).tags.entries.items()
    entries |= {tag: entry for tag, entry in private if is_whole or tag not in IMAGEJ_TAGS}
    entries[Base.XMLPacket] = Entry(_BYTE, metadata.xmp or b"")
    entries[Base.IPTCNAA] = Entry(UNDEFINED, metadata.iptc or b"")
    entries[Base.ImageResources] = Entry(_BYTE, photoshop.joined(None, metadata.photoshop))
    listed = [(tag, each.kind, each.length, each.value, True) for tag, each in entries.items()]
    # tifffile refuses to write pointers to EXIF, so a neighbouring code holds each one's place.
    return [each for each in listed if each[2]] + [(tag - 1, "I", 1, 0, True) for tag in tags.inner]


def _append_directories(
    file: BinaryIO, pages: list[dict[int, Directory]], order: str, is_big: bool
) -> None:
    def place(size: int) -> int:
        end = file.seek(0, io.SEEK_END)
        file.write(bytes(size + end % 2))
        return end + end % 2

    file.seek(0)
    with tifffile.TiffFile(file) as tiff:
        pointers = [
            (tiff.pages[number].aspage().tags[tag - 1].offset, tag, directory)
            for number, inner in enumerate(pages)
            for tag, directory in inner.items()
        ]
    layout, kind = ("HHQQ", 16) if is_big else ("HHII", 4)
    for offset, tag, directory in pointers:
        start = write_directory(file, directory, place, is_big)
        file.seek(offset)
        file.write(struct.pack(order + layout, tag, kind, 1, start))
