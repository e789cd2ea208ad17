"""BMP, and DIB, which is BMP without its first header."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import PIL
from PIL.BmpImagePlugin import BmpImageFile, DibImageFile

from culens.files.channels import has_alpha
from culens.files.codecs import pillow
from culens.files.codecs.decoding import Decoded, check_size
from culens.files.codecs.raster import Raster, bare_file
from culens.files.libraries import imagecodecs
from culens.files.metadata.png_chunks import METRES_PER_INCH
from culens.filters.framework.channels import as_rgb
from culens.model.errors import FileError

_RLE4 = 2
# The file's header and BITMAPV4HEADER, the first that can declare alpha.
_HEADERS = struct.Struct("<2sI4xI IiiHHIIii8x 4I4s48x")
_BIT_FIELDS, _MASKS = 3, (0xFF0000, 0xFF00, 0xFF, 0xFF000000)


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
    resolution = raster.metadata.resolution
    if not has_alpha(raster.pixels):
        file.write(bare_file(raster.pixels, ".bmp", **({"dpi": resolution} if resolution else {})))
        return
    # imageio would write a header that declares no alpha.
    rows = np.ascontiguousarray(as_rgb(raster.pixels)[::-1, :, [2, 1, 0, 3]])
    (height, width, _), start = rows.shape, _HEADERS.size
    per_metre = (round(dots / METRES_PER_INCH) for dots in resolution or (96, 96))
    layout = start - 14, width, height, 1, 32, _BIT_FIELDS, rows.size, *per_metre
    file.write(_HEADERS.pack(b"BM", start + rows.size, start, *layout, *_MASKS, b"BGRs"))
    file.write(rows.data)
