"""What the decoders that lean on Pillow share.

Pillow's limit on pixels is below real panoramas, and changing it would affect the whole process.
So a header is read by its plugin's class, which does not check the limit.
"""

from dataclasses import replace
from typing import Any, BinaryIO

import cv2
import numpy as np
import PIL.Image
from PIL.ImageFile import ImageFile

from culens.files.codecs.decoding import Decoded, check_size, read_into, read_rows
from culens.files.metadata import exif
from culens.files.metadata.privacy import decoded_text
from culens.files.metadata.record import CMYK, names_where
from culens.files.profiles import cmyk_to_srgb
from culens.files.threads import filled
from culens.model.errors import FileError
from culens.model.samples import Array

_SWAPS = {
    "L": None,
    "RGB": None,
    "BGR": cv2.COLOR_BGR2RGB,
    "BGRX": cv2.COLOR_BGRA2RGB,
    "BGRA": cv2.COLOR_BGRA2RGBA,
}


def open_header(file: BinaryIO, plugin: type[ImageFile]) -> ImageFile:
    file.seek(0)
    header = plugin(file)
    check_size(*header.size)
    return header


def read_pixels(file: BinaryIO, header: ImageFile) -> Array:
    """A still picture as grey or RGB, with alpha where the file declares any."""
    mode = mode_for(header)
    if mode == header.mode and (rows := _uncompressed(file, header)) is not None:
        return rows
    pixels = array_of(header, mode)
    return cmyk_to_srgb(pixels, header.info.get("icc_profile")) if mode == "CMYK" else pixels


def _uncompressed(file: BinaryIO, header: ImageFile) -> Array | None:
    """Plain rows of 8-bit samples, which Pillow would copy three times. None for other pixels."""
    if len(header.tile) != 1 or header.format not in ("BMP", "DIB", "PPM", "TGA"):
        return None
    codec, _, start, arguments = header.tile[0]
    if codec != "raw" or getattr(header, "_flip_horizontally", False):
        return None
    layout, row_bytes, step = (arguments, 0, 1) if isinstance(arguments, str) else arguments or ()
    if layout not in _SWAPS or header.mode not in ("L", "RGB", "RGBA"):
        return None
    pixels = np.empty((header.height, header.width, len(header.mode)), np.uint8)
    file.seek(start)
    if layout == "RGB" and (row_bytes, step) == (0, 1):
        return read_into(file, pixels)
    used, swap = header.width * len(layout), _SWAPS[layout]

    def convert(rows: Array) -> Array:
        samples = rows[:, :used].reshape(len(rows), header.width, -1)
        return samples if swap is None else cv2.cvtColor(samples, swap)

    try:
        return read_rows(file, pixels, convert, row_bytes or used, step < 0)
    except FileError:
        return None  # some writers leave out the last row's padding


def array_of(image: PIL.Image.Image, mode: str | None = None) -> Array:
    """By strips, since Pillow would convert and copy the whole picture several times."""
    image.load()

    def strip(rows: slice) -> Array:
        # As `crop` does, but for its check of the limit.
        part = image._new(image.im.crop((0, rows.start, image.width, rows.stop)))
        return np.asarray(part if mode in (None, part.mode) else part.convert(mode))

    first = strip(slice(0, 1))
    return filled(np.empty((image.height, *first.shape[1:]), first.dtype), strip)


def describe(header: ImageFile, pixels: Array, file_format: str, **fields: Any) -> Decoded:
    """The pixels together with what the header says about them, unless `fields` say otherwise."""
    data, dots = header.info.get("exif"), header.info.get("dpi")
    comment = header.info.get("id_section") or header.info.get("comment")
    decoded = Decoded(
        pixels,
        file_format=file_format,
        orientation=exif.orientation(data),
        profile=header.info.get("icc_profile"),
        exif=data,
        xmp=header.info.get("xmp"),
        text=(("Comment", decoded_text(comment)),) if comment else (),
        resolution=(float(dots[0]), float(dots[1])) if dots else exif.resolution(data),
        unread_parts=names_where({CMYK: header.mode == "CMYK"}),
    )
    return replace(decoded, **fields)


def mode_for(header: ImageFile) -> str:
    if header.mode in ("CMYK", "F", "I;16"):
        return header.mode
    grey = header.mode in ("1", "L", "LA")
    return ("L" if grey else "RGB") + ("A" if header.has_transparency_data else "")
