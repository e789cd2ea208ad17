"""BMP."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from culens.files.channels import has_alpha
from culens.files.encoders.raster import Raster, bare
from culens.files.libraries import codecs
from culens.files.metadata.png_chunks import METRES_PER_INCH
from culens.filters.framework.channels import as_rgb

_RESOLUTION_OFFSET = 38


def encode(file: BinaryIO, raster: Raster, later: Iterator[Raster]) -> None:
    resolution = raster.metadata.resolution
    if not has_alpha(raster.pixels):
        file.write(bare(raster.pixels, ".bmp", **({"dpi": resolution} if resolution else {})))
        return
    # imageio would write a header that declares no alpha.
    encoded = bytearray(codecs().bmp_encode(np.ascontiguousarray(as_rgb(raster.pixels))))
    if resolution:  # imagecodecs takes one figure for both directions
        per_metre = (round(dots / METRES_PER_INCH) for dots in resolution)
        struct.pack_into("<ii", encoded, _RESOLUTION_OFFSET, *per_metre)
    file.write(encoded)
