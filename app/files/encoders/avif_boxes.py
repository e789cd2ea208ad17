"""Adds tags, durations and the peak to a deep AVIF, since its library takes none.

The layouts are those that libavif writes: 16-bit numbers of items, 32-bit offsets, 64-bit times.
"""

import itertools
import struct
from collections.abc import Sequence
from typing import NamedTuple

from culens.files.decoders.boxes import inner, packed

_TICKS = 1000  # a second
_CONTAINERS = (b"moov", b"trak", b"edts", b"mdia", b"minf", b"stbl")


class _Item(NamedTuple):
    kind: bytes  # its type, its name, and its media type if it has one
    offset: int  # from the start of the tags
    size: int


def completed(
    data: bytes, exif: bytes | None, xmp: bytes | None, seconds: Sequence[float], peak_nits: int
) -> bytes:
    *header, (_, samples) = inner(data)
    items, tags = [], b""
    for kind, content in (
        (b"ExifExif\0", exif and bytes(4) + exif),
        (b"mimeXMP\0application/rdf+xml\0", xmp),
    ):
        if content:
            items.append(_Item(kind, len(tags), len(content)))
            tags += content
    ends = [round(_TICKS * end) for end in itertools.accumulate(seconds, initial=0.0)]
    ticks = [max(end - start, 1) for start, end in itertools.pairwise(ends)]

    def written(start: int) -> bytes:
        """`start` is where the tags will lie, with the samples after them."""
        shift = start + len(tags) - (len(data) - len(samples))
        writer = _Writer(items, ticks, start, shift, peak_nits)
        return b"".join(itertools.starmap(writer.box, header))

    return written(len(written(len(data))) + 8) + packed(b"mdat", tags + samples)


class _Writer(NamedTuple):
    items: list[_Item]
    ticks: list[int]
    start: int
    shift: int  # of the samples
    peak_nits: int

    def box(self, name: bytes, content: bytes) -> bytes:
        if name in _CONTAINERS:
            content = b"".join(itertools.starmap(self.box, inner(content)))
        if name == b"trak" and self.items:  # an animation's readers look for its tags here
            handler = packed(b"hdlr", bytes(8) + b"pict" + bytes(13))
            content += packed(b"meta", self._meta(bytes(4) + handler))
        elif name == b"meta":
            content = self._meta(content)
        elif name == b"stco":
            offsets = (each + self.shift for (each,) in struct.iter_unpack(">I", content[8:]))
            content = content[:8] + b"".join(each.to_bytes(4) for each in offsets)
        elif name == b"stts":
            rows = (struct.pack(">II", 1, each) for each in self.ticks)
            content = struct.pack(">4xI", len(self.ticks)) + b"".join(rows)
        elif name == b"mvhd":  # its duration is endless
            content = content[:20] + _TICKS.to_bytes(4) + content[24:]
        elif name == b"mdhd":
            content = content[:20] + struct.pack(">IQ", _TICKS, sum(self.ticks)) + content[32:]
        elif name == b"elst":
            content = content[:8] + sum(self.ticks).to_bytes(8) + content[16:]
        return packed(name, content)

    def _meta(self, content: bytes) -> bytes:
        boxes = dict(inner(content[4:]))
        listed = struct.iter_unpack(">H4xII", boxes.get(b"iloc", b"")[8:])
        places = [(number, offset + self.shift, size) for number, offset, size in listed]
        infos, links = boxes.get(b"iinf", b"")[6:], boxes.get(b"iref", b"")[4:]
        for number, item in enumerate(self.items, len(places) + 1):
            places.append((number, self.start + item.offset, item.size))
            infos += packed(b"infe", struct.pack(">B3xH2x", 2, number) + item.kind)
            if b"pitm" in boxes:
                links += packed(b"cdsc", struct.pack(">HH", number, 1) + boxes[b"pitm"][4:])
        rows = (struct.pack(">H2xHII", number, 1, *extent) for number, *extent in places)
        boxes[b"iloc"] = struct.pack(">4xBxH", 0x44, len(places)) + b"".join(rows)
        boxes[b"iinf"] = struct.pack(">4xH", len(places)) + infos
        boxes |= {b"iref": bytes(4) + links} if links else {}
        if self.peak_nits and b"iprp" in boxes:
            boxes[b"iprp"] = _with_property(
                boxes[b"iprp"], packed(b"clli", struct.pack(">HH", self.peak_nits, 0))
            )
        return content[:4] + b"".join(itertools.starmap(packed, boxes.items()))


def _with_property(content: bytes, box: bytes) -> bytes:
    """Gives it to the first item, which is the picture."""
    (_, properties), (_, links) = inner(content)
    count, number = links[10], len([*inner(properties)]) + 1
    links = links[:10] + bytes([count + 1, *links[11:][:count], number]) + links[11 + count :]
    return packed(b"ipco", properties + box) + packed(b"ipma", links)
