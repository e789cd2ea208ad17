"""Camera raw files, developed to 16-bit sRGB with the camera's white balance."""

from typing import BinaryIO

import rawpy

from culens.files import exif
from culens.files.decoders.decoded import Decoded, check_frame, check_size


def decode(file: BinaryIO, frame: int) -> Decoded:
    check_frame(frame, 1)
    with rawpy.RawPy() as raw:
        raw.open_buffer(file)
        check_size(raw.sizes.raw_width, raw.sizes.raw_height)
        raw.unpack()
        pixels = raw.postprocess(use_camera_wb=True, output_bps=16, gamma=(2.4, 12.92))
    # LibRaw has already turned the pixels upright.
    return Decoded(pixels, "Camera raw", exif=exif.from_tiff(file))
