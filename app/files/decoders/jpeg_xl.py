"""JPEG XL."""

import struct
from typing import BinaryIO

import numpy as np

from culens.errors import FileError
from culens.files.decoders import cicp
from culens.files.decoders.decoded import Decoded, check_frame, check_size, codecs, fill_range

_SRGB_CURVE = 13
# imagecodecs does not tell the frames' durations.
_FRAME_SECONDS = 0.1


def decode(file: BinaryIO, frame: int) -> Decoded:
    if not hasattr(codecs(), "jpegxl_info"):
        raise FileError("JPEG XL needs Python 3.12 or newer, with the latest imagecodecs")
    data = file.read()
    header = codecs().jpegxl_info(data)
    count = header["frames"]
    shape = header["shape"][count > 1 :]
    check_size(*shape[1:3] if header["planar"] else shape[1::-1])
    check_frame(frame, count)
    wishes = {}
    if header["xyb"] and header["transfer"] == cicp.LINEAR and header["dtype"] == np.uint8:
        # Eight bits of linear light would band, and a lossy file can be had in any curve.
        wishes["transfer"] = _SRGB_CURVE
        header = codecs().jpegxl_info(data, **wishes)
    pixels = codecs().jpegxl_decode(data, index=frame, **wishes)
    if header["planar"]:
        pixels = pixels[0]  # grey, followed by channels that are no colours
    # libjxl has already turned the pixels upright.
    decoded = Decoded(
        fill_range(pixels, header["bitspersample"]),
        "JPEG XL",
        profile=header["iccprofile"],
        exif=_exif(data) if header["usecontainer"] else None,
        frame_count=count,
        frame_seconds=_FRAME_SECONDS if header["animation"] and count > 1 else None,
    )
    return cicp.interpret(decoded, header["primaries"], header["transfer"])


def _exif(container: bytes) -> bytes | None:
    offset = 0
    while offset + 16 <= len(container):
        size, name = struct.unpack_from(">I4s", container, offset)
        if size < 8:  # the last box, or one of over 4 GB: both hold pixels
            break
        content = container[offset + 8 : offset + size]
        if name == b"brob" and content.startswith(b"Exif"):
            name, content = b"Exif", codecs().brotli_decode(content[4:])
        if name == b"Exif":
            return content[4 + int.from_bytes(content[:4]) :]
        offset += size
    return None
