"""DirectDraw surfaces. The first surface at its full size is the image."""

import struct
from dataclasses import replace
from typing import BinaryIO

from PIL.DdsImagePlugin import DdsImageFile

from culens.files.decoders import pillow
from culens.files.decoders.decoded import Decoded

_CUBE_OR_VOLUME = 0x200 | 0x200000


def decode_still(file: BinaryIO) -> Decoded:
    code, shape, layers = struct.unpack("<84x4s24xI24xI", file.read(144).ljust(144, b"\0"))
    has_others = bool(shape & _CUBE_OR_VOLUME) or (code == b"DX10" and layers > 1)
    header = pillow.open_header(file, DdsImageFile)
    decoded = pillow.describe(header, pillow.read_pixels(file, header), "DDS")
    return replace(decoded, unread_parts=("the texture's other faces or layers",) * has_others)
