"""JPEG XL."""

from typing import BinaryIO

import numpy as np

from culens.errors import FileError
from culens.files.channels import has_alpha
from culens.files.decoders import cicp
from culens.files.decoders.boxes import boxes
from culens.files.decoders.decoded import (
    Decoded,
    check_frame,
    check_size,
    codecs,
    fill_range,
    unpremultiply,
)
from culens.files.decoders.jpeg_xl_header import read_header

_SRGB_CURVE, _D65 = 13, 1
# imagecodecs does not tell the frames' durations.
_FRAME_SECONDS = 0.1


def decode(file: BinaryIO, frame: int) -> Decoded:
    width, height, premultiplied = read_header(file)
    check_size(width, height)
    if not hasattr(codecs(), "jpegxl_info"):
        raise FileError("JPEG XL needs Python 3.12 or newer, with the latest imagecodecs")
    file.seek(0)
    data = file.read()
    header = codecs().jpegxl_info(data)
    count = header["frames"]
    check_frame(frame, count)
    wishes = {}
    if header["xyb"] and header["transfer"] == cicp.LINEAR and header["dtype"] == np.uint8:
        # Eight bits of linear light would band, and a lossy file can be had in any curve.
        wishes["transfer"] = _SRGB_CURVE
        header = codecs().jpegxl_info(data, **wishes)
    pixels = codecs().jpegxl_decode(data, index=frame, **wishes)
    if header["planar"]:
        pixels = pixels[0]  # grey, followed by channels that are no colours
    pixels = fill_range(pixels, header["bitspersample"])
    # libjxl has already turned the pixels upright.
    decoded = Decoded(
        unpremultiply(pixels) if premultiplied and has_alpha(pixels) else pixels,
        "JPEG XL",
        profile=header["iccprofile"],
        exif=_exif(file) if header["usecontainer"] else None,
        frame_count=count,
        frame_seconds=_FRAME_SECONDS if header["animation"] and count > 1 else None,
    )
    # JPEG XL has one code for P3, and names the white apart.
    is_display_p3 = (header["primaries"], header["whitepoint"]) == (cicp.DCI_P3, _D65)
    primaries = cicp.DISPLAY_P3 if is_display_p3 else header["primaries"]
    return cicp.interpret(decoded, primaries, header["transfer"])


def _exif(file: BinaryIO) -> bytes | None:
    for name, length in boxes(file):
        if name == b"Exif":
            content = file.read(length)
        elif name == b"brob" and file.read(4) == b"Exif":
            content = codecs().brotli_decode(file.read(length - 4))
        else:
            continue
        return content[4 + int.from_bytes(content[:4]) :]
    return None
