"""The segments of a JPEG file's header."""

from collections.abc import Collection

FRAME_HEADERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
QUANTISATION_TABLES = frozenset({0xDB})


def find_segment(data: bytes, markers: Collection[int]) -> int | None:
    """The offset of the first segment that has one of the markers."""
    offset = 2
    while 0 <= (offset := data.find(b"\xff", offset)) < len(data) - 4:
        marker = data[offset + 1]
        if marker in markers:
            return offset
        is_padding = marker in (0x00, 0xFF)
        offset += 1 if is_padding else 2 + int.from_bytes(data[offset + 2 : offset + 4])
    return None
