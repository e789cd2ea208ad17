"""BMP."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from culens.files.channels import has_alpha
from culens.files.encoders.raster import Raster, bare
from culens.files.metadata.png_chunks import METRES_PER_INCH
from culens.filters.framework.channels import as_rgb

# The file's header and BITMAPV4HEADER, the first that can declare alpha.
_HEADERS = struct.Struct("<2sI4xI IiiHHIIii8x 4I4s48x")
_BIT_FIELDS, _MASKS = 3, (0xFF0000, 0xFF00, 0xFF, 0xFF000000)


def encode(file: BinaryIO, raster: Raster, later: Iterator[Raster]) -> None:
    resolution = raster.metadata.resolution
    if not has_alpha(raster.pixels):
        file.write(bare(raster.pixels, ".bmp", **({"dpi": resolution} if resolution else {})))
        return
    # imageio would write a header that declares no alpha.
    rows = np.ascontiguousarray(as_rgb(raster.pixels)[::-1, :, [2, 1, 0, 3]])
    (height, width, _), start = rows.shape, _HEADERS.size
    per_metre = (round(dots / METRES_PER_INCH) for dots in resolution or (96, 96))
    layout = start - 14, width, height, 1, 32, _BIT_FIELDS, rows.size, *per_metre
    file.write(_HEADERS.pack(b"BM", start + rows.size, start, *layout, *_MASKS, b"BGRs"))
    file.write(rows.data)
