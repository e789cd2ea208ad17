"""JPEG XL. Quality 100 is lossless."""

from collections.abc import Iterator
from typing import BinaryIO

import cv2
import numpy as np

from culens.files.channels import colour_count, has_alpha
from culens.files.decoders import cicp
from culens.files.decoders.boxes import inner, packed
from culens.files.decoders.jpeg_xl_frames import timed
from culens.files.decoders.jpeg_xl_header import codestream_of
from culens.files.encoders.raster import Raster
from culens.files.libraries import codecs


def encode(file: BinaryIO, raster: Raster, later: Iterator[Raster]) -> None:
    if not hasattr(codecs(), "jpegxl_info"):
        raise OSError("JPEG XL needs Python 3.12 or newer, with the latest imagecodecs")
    lossless, metadata, pixels = raster.quality == 100, raster.metadata, raster.pixels
    if len(frames := [raster, *later]) > 1:
        pixels = np.stack([np.atleast_3d(frame.pixels) for frame in frames])
    primaries = cicp.primaries_naming(metadata.profile, linear=raster.linear)
    primaries, transfer = raster.codes or (primaries, "LINEAR" if raster.linear else "SRGB")
    container = codecs().jpegxl_encode(
        pixels,
        None if lossless else raster.quality,
        lossless=lossless,
        photometric="GRAY" if colour_count(raster.pixels) == 1 else "RGB",
        hasalpha=has_alpha(raster.pixels),
        planar=False,
        # JPEG XL has one code for P3, and its white is D65 by default.
        primaries=cicp.DCI_P3 if primaries == cicp.DISPLAY_P3 else primaries,
        transfer=transfer,
        usecontainer=True,
        numthreads=cv2.getNumberOfCPUs(),
    )
    codestream = codestream_of(container)
    if len(frames) > 1:
        codestream = timed(codestream, [frame.seconds for frame in frames], metadata.plays)
    boxes = [box for box in inner(container) if box[0] not in (b"jxlc", b"jxlp")]
    boxes += [(b"Exif", bytes(4) + metadata.exif)] if metadata.exif else []
    boxes += [(b"xml ", metadata.xmp)] if metadata.xmp else []
    file.writelines(packed(*box) for box in [*boxes, (b"jxlc", codestream)])
