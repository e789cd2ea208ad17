"""BMP, and DIB, which is BMP without its first header."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

import cv2
import numpy as np
import PIL
from PIL.BmpImagePlugin import BmpImageFile, DibImageFile

from culens.files.channels import has_alpha
from culens.files.codecs import pillow
from culens.files.codecs.decoding import Decoded, check_size
from culens.files.codecs.raster import Raster
from culens.files.libraries import imagecodecs
from culens.files.metadata.png_chunks import METRES_PER_INCH
from culens.files.threads import strips_of
from culens.filters.framework.channels import as_rgb
from culens.model.errors import FileError

_RLE4 = 2
_BIT_FIELDS = 3
_HEADERS = struct.Struct("<2sI4xI IiiHHIIiiII")  # the file's, and BITMAPINFOHEADER
# What BITMAPV4HEADER adds, the first that can declare alpha.
_ALPHA_FIELDS = struct.pack("<4I4s48x", 0xFF0000, 0xFF00, 0xFF, 0xFF000000, b"BGRs")
_GREYS = b"".join(bytes([level, level, level, 0]) for level in range(256))
_SWAPS = {3: cv2.COLOR_RGB2BGR, 4: cv2.COLOR_RGBA2BGRA}


def decode_still(file: BinaryIO) -> Decoded:
    is_bare = file.read(2) != b"BM"
    try:
        header = pillow.open_header(file, DibImageFile if is_bare else BmpImageFile)
    except OSError as error:
        if is_bare or "bitfields" not in str(error):
            raise
        # Pillow knows only the usual orders of channels.
        file.seek(18)
        width, height = struct.unpack("<ii", file.read(8))
        check_size(width, abs(height))
        file.seek(0)
        return Decoded(imagecodecs().bmp_decode(file.read()), file_format="BMP")
    # Pillow 12 loses its place after a run of odd length.
    if header.info["compression"] == _RLE4 and PIL.__version__.startswith("12."):
        raise FileError("compressed 4-bit BMP needs pillow 13.0 or newer")
    return pillow.describe(header, pillow.read_pixels(file, header), str(header.format))


def encode(file: BinaryIO, raster: Raster, later: Iterator[Raster]) -> None:
    pixels = as_rgb(raster.pixels) if has_alpha(raster.pixels) else np.atleast_3d(raster.pixels)
    height, width, channels = pixels.shape
    row_bytes = -(-width * channels // 4) * 4
    extra = {1: _GREYS, 3: b"", 4: _ALPHA_FIELDS}[channels]
    start, has_fields = _HEADERS.size + len(extra), channels == 4
    per_metre = (round(dots / METRES_PER_INCH) for dots in raster.metadata.resolution or (96, 96))
    layout = 40 + len(extra) * has_fields, width, height, 1, 8 * channels, _BIT_FIELDS * has_fields
    size, colours = row_bytes * height, 256 * (channels == 1)
    file.write(
        _HEADERS.pack(b"BM", start + size, start, *layout, size, *per_metre, colours, colours)
        + extra
    )
    for rows in reversed(strips_of(pixels)):
        strip = cv2.cvtColor(pixels[rows], _SWAPS[channels]) if channels > 1 else pixels[rows]
        stored = np.zeros((len(strip), row_bytes), np.uint8)
        stored[::-1, : width * channels] = strip.reshape(len(strip), -1)
        file.write(stored.data)
