"""The chunks of a WebP file."""

import struct
from collections.abc import Iterable, Iterator

Chunk = tuple[bytes, bytes]  # a name and its content
HEADER_BYTES = 12


def chunks_of(data: bytes, offset: int = HEADER_BYTES) -> Iterator[Chunk]:
    """Ends before a chunk that is cut off."""
    while offset + 8 <= len(data):
        name, size = struct.unpack_from("<4sI", data, offset)
        if offset + 8 + size > len(data):
            return
        yield name, data[offset + 8 : offset + 8 + size]
        offset += 8 + size + size % 2


def packed(chunks: Iterable[Chunk]) -> bytes:
    return b"".join(
        struct.pack("<4sI", name, len(content)) + content + bytes(len(content) % 2)
        for name, content in chunks
    )


def file_of(chunks: Iterable[Chunk]) -> bytes:
    return packed([(b"RIFF", b"WEBP" + packed(chunks))])
