"""The boxes that AVIF, HEIF and JPEG XL files are made of.

Their libraries take a file whole, so its size is looked up here before it is held in memory.
"""

import io
import os
import re
import struct
from collections.abc import Iterator
from typing import BinaryIO

from culens.files.metadata.record import GAIN_MAP

_MOST_META_BYTES = 16 * 2**20
_SERVING_ITEMS = {
    GAIN_MAP: rb"infe.{8,10}tmap|aux:hdrgainmap",
    "the depth map": rb"auxid:2|auxiliary:depth",
    "the portrait mattes": rb"aux:(portraiteffects|semantic)",
}


def boxes(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """The name and length of each outermost box, with the file standing at its content."""
    start, end = 0, file.seek(0, os.SEEK_END)
    while start + 8 <= end:
        file.seek(start)
        size, name = struct.unpack(">I4s", file.read(8))
        if size == 1:
            size = int.from_bytes(file.read(8))
        start = min(start + size, end) if size >= 8 else end
        yield name, max(0, start - file.tell())


def inner(content: bytes) -> list[tuple[bytes, bytes]]:
    """The name and content of each box in it."""
    file = io.BytesIO(content)
    return [(name, file.read(length)) for name, length in boxes(file)]


def packed(name: bytes, content: bytes) -> bytes:
    return struct.pack(">I4s", 8 + len(content), name) + content


def largest_picture(file: BinaryIO) -> tuple[int, int]:
    """The greatest width and height that an AVIF or HEIF file declares, else zeros."""
    extents = re.findall(rb"\0\0\0\x14ispe\0\0\0\0(.{8})", meta_of(file), re.DOTALL)
    sizes = [struct.unpack(">II", extent) for extent in extents]
    return max(sizes, key=lambda size: size[0] * size[1], default=(0, 0))


def unread_items(file: BinaryIO) -> tuple[str, ...]:
    """The names of an AVIF or HEIF file's pictures that serve the main one, other than alpha."""
    meta = meta_of(file)
    return tuple(name for name, mark in _SERVING_ITEMS.items() if re.search(mark, meta, re.DOTALL))


def main_properties(file: BinaryIO) -> dict[bytes, bytes]:
    """The properties of an AVIF or HEIF file's primary item, by name."""
    meta = dict(inner(meta_of(file)[4:]))
    groups = dict(inner(meta.get(b"iprp", b"")))
    properties, links = inner(groups.get(b"ipco", b"")), io.BytesIO(groups.get(b"ipma", bytes(8)))
    version, is_wide, count = struct.unpack(">B2x?I", links.read(8))
    for _ in range(min(count, _MOST_META_BYTES)):
        item, size = int.from_bytes(links.read(4 if version else 2)), 1 + is_wide
        # The highest bit of a link says whether the property is essential.
        numbers = [int.from_bytes(links.read(size)) for _ in range(int.from_bytes(links.read(1)))]
        if item == int.from_bytes(meta.get(b"pitm", b"")[4:]):
            wanted = {number & ~(0x80 << 8 * is_wide) for number in numbers}
            return dict(each for number, each in enumerate(properties, 1) if number in wanted)
    return {}


def item_content(data: bytes, item: int) -> bytes:
    """Of a small item in an AVIF or HEIF file, which lies in one piece. Raises LookupError."""
    meta = dict(inner(meta_of(io.BytesIO(data))[4:]))
    table = io.BytesIO(meta[b"iloc"])

    def number(size: int) -> int:
        return int.from_bytes(table.read(size))

    version, (offsets, lengths), (bases, indices) = (
        number(4) >> 24,
        *(divmod(number(1), 16) for _ in range(2)),
    )
    wide = 4 if version == 2 else 2
    number(wide)  # the count of items
    while table.tell() < len(meta[b"iloc"]):
        own, is_inside, _, base = number(wide), version and number(2), number(2), number(bases)
        places = [
            (number(indices if version else 0), base + number(offsets), number(lengths))
            for _ in range(min(number(2), len(meta[b"iloc"]) - table.tell(), 255))
        ]
        if own == item:
            store = meta[b"idat"] if is_inside else data
            _, start, size = places[0]
            return store[start : start + size]
    raise KeyError(item)


def meta_of(file: BinaryIO) -> bytes:
    lengths = (length for name, length in boxes(file) if name == b"meta")
    return file.read(min(next(lengths, 0), _MOST_META_BYTES))
