"""JPEG."""

import io
from typing import BinaryIO

import cv2
import numpy as np

from culens.errors import FileError
from culens.files import exif
from culens.files.decoders import pillow
from culens.files.decoders.decoded import CUT_OFF, Decoded, check_frame, codecs, fill_range
from culens.files.jpeg_segments import FRAME_HEADERS, find_segment

# OpenCV gives the same pixels as imageio in half the time, which sets the pace of a batch.
_OPENCV_FLAGS = {"L": cv2.IMREAD_GRAYSCALE, "RGB": cv2.IMREAD_COLOR_RGB}
_REDUCTIONS = {
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
}
_MOST_HEADER_BYTES = 64 * 2**20


def decode(file: BinaryIO, frame: int, enough_side: int | None = None) -> Decoded:
    check_frame(frame, 1)
    # The header first, so that a file past the limit is never held in memory.
    header, bits = _open_header(file.read(_MOST_HEADER_BYTES))
    if not header.info.get("icc_profile") and exif.says_adobe_rgb(header.info.get("exif")):
        header.info["icc_profile"] = bytes(codecs().cms_profile("adobergb"))
    file.seek(0)
    if bits != 8:
        return pillow.describe(header, fill_range(codecs().jpeg8_decode(file.read()), bits))
    pixels = None
    if header.mode in _OPENCV_FLAGS:
        flags = _OPENCV_FLAGS[header.mode] | cv2.IMREAD_IGNORE_ORIENTATION
        spare = max(header.size) // enough_side if enough_side else 1
        flags |= next((flag for factor, flag in _REDUCTIONS.items() if factor <= spare), 0)
        pixels = cv2.imdecode(np.frombuffer(file.read(), np.uint8), flags)
    if pixels is None:
        # Pillow reads CMYK, and unlike OpenCV it says what is wrong with a file.
        pixels = pillow.read_pixels(file, pillow.open_header(file, "JPEG"), 0)
    return pillow.describe(header, pixels)


def _open_header(start: bytes) -> tuple[pillow.Header, int]:
    offset = find_segment(start, FRAME_HEADERS)
    if offset is None:
        raise FileError(CUT_OFF)
    bits = start[offset + 4]
    if bits != 8:
        # Pillow refuses other depths before it has read the size, the profile and the EXIF.
        start = start[: offset + 4] + bytes([8]) + start[offset + 5 :]
    return pillow.open_header(io.BytesIO(start), "JPEG"), bits
