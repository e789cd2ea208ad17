"""JPEG XL. Quality 100 is lossless."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

import cv2
import numpy as np

from culens.files.channels import colour_count, has_alpha
from culens.files.decoders import cicp
from culens.files.encoders.raster import Raster
from culens.files.libraries import codecs


def encode(file: BinaryIO, raster: Raster, later: Iterator[Raster]) -> None:
    if not hasattr(codecs(), "jpegxl_info"):
        raise OSError("JPEG XL needs Python 3.12 or newer, with the latest imagecodecs")
    lossless, metadata, pixels = raster.quality == 100, raster.metadata, raster.pixels
    if raster.count > 1:
        pixels = np.stack([np.atleast_3d(frame.pixels) for frame in (raster, *later)])
    primaries = cicp.primaries_naming(metadata.profile, linear=raster.linear)
    container = codecs().jpegxl_encode(
        pixels,
        None if lossless else raster.quality,
        lossless=lossless,
        photometric="GRAY" if colour_count(raster.pixels) == 1 else "RGB",
        hasalpha=has_alpha(raster.pixels),
        planar=False,
        # JPEG XL has one code for P3, and its white is D65 by default.
        primaries=cicp.DCI_P3 if primaries == cicp.DISPLAY_P3 else primaries,
        transfer="LINEAR" if raster.linear else "SRGB",
        usecontainer=True,
        numthreads=cv2.getNumberOfCPUs(),
    )
    # Boxes may follow the signature and the file type in any order.
    start = 12 + int.from_bytes(container[12:16])
    file.write(container[:start])
    if metadata.exif:
        file.write(struct.pack(">I4sI", 12 + len(metadata.exif), b"Exif", 0) + metadata.exif)
    if metadata.xmp:
        file.write(struct.pack(">I4s", 8 + len(metadata.xmp), b"xml ") + metadata.xmp)
    file.write(memoryview(container)[start:])
