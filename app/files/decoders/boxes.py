"""The boxes that AVIF, HEIF and JPEG XL files are made of.

Their libraries take a file whole, so its size is looked up here before it is held in memory.
"""

import os
import re
import struct
from collections.abc import Iterator
from typing import BinaryIO

_MOST_META_BYTES = 16 * 2**20


def boxes(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """The name and length of each outermost box, with the file standing at its content."""
    start, end = 0, file.seek(0, os.SEEK_END)
    while start + 16 <= end:
        file.seek(start)
        size, name = struct.unpack(">I4s", file.read(8))
        if size == 1:
            size = int.from_bytes(file.read(8))
        start = min(start + size, end) if size >= 8 else end
        yield name, max(0, start - file.tell())


def largest_picture(file: BinaryIO) -> tuple[int, int]:
    """The greatest width and height that an AVIF or HEIF file declares, else zeros."""
    for name, length in boxes(file):
        if name == b"meta":
            content = file.read(min(length, _MOST_META_BYTES))
            extents = re.findall(rb"\0\0\0\x14ispe\0\0\0\0(.{8})", content, re.DOTALL)
            sizes = [struct.unpack(">II", extent) for extent in extents]
            return max(sizes, key=lambda size: size[0] * size[1], default=(0, 0))
    return 0, 0
