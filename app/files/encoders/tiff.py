"""TIFF, compressed with Deflate."""

import io
import struct
from typing import Any, BinaryIO

import tifffile
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from culens.files import exif
from culens.files.channels import colour_count, has_alpha
from culens.files.encoders.picture import Picture

_MOST_CLASSIC_BYTES = 2**32 - 2**26


def encode(file: BinaryIO, picture: Picture) -> None:
    pixels, tags = picture.pixels, exif.parse(picture.exif)
    directories = {tag: exif.directory(tags, tag) for tag in exif.DIRECTORIES if tag in tags}
    extra_tags: list[Any] = [
        # Pillow has read the text as Latin-1, so this restores its bytes.
        (tag, "s", 0, text.encode("latin-1", "replace"), True)
        for tag in exif.TEXT_TAGS
        if isinstance(text := tags.get(tag), str)
    ]
    # tifffile refuses to write pointers to EXIF, so a neighbouring code holds each one's place.
    extra_tags += [(tag - 1, "I", 1, 0, True) for tag in directories]
    tifffile.imwrite(
        file,
        pixels,
        bigtiff=pixels.nbytes > _MOST_CLASSIC_BYTES,
        byteorder="<",
        photometric="minisblack" if colour_count(pixels) == 1 else "rgb",
        planarconfig="contig" if pixels.ndim == 3 else None,
        extrasamples=["unassalpha"] if has_alpha(pixels) else None,
        compression="zlib",
        compressionargs={"level": 3},
        predictor=pixels.dtype.kind != "f" and pixels.itemsize < 8,
        iccprofile=picture.profile,
        resolution=picture.resolution,
        resolutionunit="inch" if picture.resolution else None,
        software=False,
        metadata=None,
        extratags=extra_tags,
    )
    for tag, entries in directories.items():
        _append_directory(file, tag, entries)


def _append_directory(file: BinaryIO, tag: int, entries: dict[int, object]) -> None:
    file.seek(0)
    with tifffile.TiffFile(file) as tiff:
        place, is_big = tiff.pages.first.tags[tag - 1].offset, tiff.is_bigtiff
    file.seek(0)
    directory = ImageFileDirectory_v2(file.read(16 if is_big else 8), group=tag)
    directory.update(entries)
    end = file.seek(0, io.SEEK_END)
    start = end + file.write(bytes(end % 2))
    file.write(directory.tobytes(start))
    file.seek(place)
    layout, kind = ("<HHQQ", 16) if is_big else ("<HHII", 4)
    file.write(struct.pack(layout, tag, kind, 1, start))
