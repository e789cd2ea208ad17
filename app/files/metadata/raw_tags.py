"""The tags of a camera's raw file."""

import contextlib
import re
import struct
from collections.abc import Iterator
from datetime import UTC, datetime
from mmap import mmap
from typing import Any

from PIL.ExifTags import Base

from culens.files.metadata import exif, ifd, jpeg_segments
from culens.files.metadata.ifd import EXIF, GPS, RATIONAL, Directory, Reader

_XMP_PACKET = re.compile(rb"<x:xmpmeta.*?</x:xmpmeta>", re.DOTALL)
_HEADER_BYTES = 2**20
_CIFF_NAMES, _CIFF_SETTINGS, _CIFF_TIME = 0x080A, 0x102D, 0x180E
# Phones and others follow TIFF/EP, which has in the main directory what EXIF has in its own.
_OF_THE_SHOT = {Base.ExposureTime, Base.FNumber, Base.ISOSpeedRatings, Base.DateTimeOriginal}
_OF_THE_SHOT |= {Base.FocalLength}
_FROM_MAIN = {Base.XMLPacket, Base.IPTCNAA, Base.UniqueCameraModel, Base.LensInfo, *_OF_THE_SHOT}
_DATE = "%Y:%m:%d %H:%M:%S"


def read_metadata(data: bytes | mmap, developed: Any) -> dict[str, Any]:
    """Each maker keeps its tags elsewhere. What LibRaw knows of a `developed` file fills gaps."""
    block, unread = exif.from_tiff(data)
    tags, fixed = exif.read(block)
    main = Directory()
    with contextlib.suppress(ValueError, OverflowError, struct.error):
        if data[4:12] == b"ftypcrx ":
            tags, fixed = _from_cr3(data[:_HEADER_BYTES])
        elif data[6:14] == b"HEAPCCDR":
            tags = _from_crw(data[:])
        elif data[:8].startswith((b"FUJIFILM", b"IIU\0")):
            tags, fixed = exif.read(_of_preview(data[:_HEADER_BYTES]) or block)
        elif data[:4] == b"\0MRM":
            tags, fixed = exif.read(exif.from_tiff(data[data.find(b"\0TTW") + 8 :])[0])
        else:
            reader = Reader(data)
            main = reader.directory(reader.first, _FROM_MAIN.__contains__)
    tags.order = tags.order if tags else main.order
    if name := main.entries.get(Base.UniqueCameraModel):
        tags.entries.setdefault(Base.Model, name)
    for tag in main.entries.keys() & {*_OF_THE_SHOT, Base.LensInfo}:
        own = Base.LensSpecification if tag == Base.LensInfo else tag
        tags.inner.setdefault(EXIF, Directory(tags.order)).entries.setdefault(
            own, main.entries[tag]
        )
    if developed:
        _fill_gaps(tags, developed.other, developed.lens)
    found = _XMP_PACKET.search(main.value(Base.XMLPacket)) or _XMP_PACKET.search(
        data, 0, _HEADER_BYTES
    )
    return {
        "exif": exif.PREFIX + ifd.block_of(tags, fixed) if tags else None,
        "xmp": found and found[0],
        "iptc": main.value(Base.IPTCNAA),
        "unread_tags": unread,
    }


def _of_preview(data: bytes) -> bytes | None:
    """Fujifilm and Panasonic keep the EXIF in an embedded JPEG."""
    found = re.search(rb"\xff\xd8\xff\xe1..Exif\0\0", data, re.DOTALL)
    segments = jpeg_segments.segments_of(data[found.start() :][: 2**17]) if found else iter(())
    return next((each.content for each in segments), None)


def _from_cr3(start: bytes) -> tuple[Directory, bytes]:
    """Each directory is a TIFF of its own, in a box. The maker's note keeps its place in that."""

    def box(name: bytes) -> bytes:
        at = start.find(name)
        return start[at + 4 : at - 4 + int.from_bytes(start[at - 4 : at])] if at > 0 else b""

    tags, camera, position = (exif.read(box(name))[0] for name in (b"CMT1", b"CMT2", b"CMT4"))
    tags.entries = {tag: each for tag, each in tags.entries.items() if tag in exif.DESCRIPTIVE_TAGS}
    tags.inner = {EXIF: camera}
    if len(position.entries) > 1:  # it always has its version
        tags.inner[GPS] = position
    if note := box(b"CMT3")[8:]:
        camera.entries[ifd.MAKER_NOTE] = ifd.Entry(ifd.UNDEFINED, note, 8)
    return tags, note and bytes(8) + note


def _from_crw(data: bytes) -> Directory:
    records = dict(_ciff_records(memoryview(data)[int.from_bytes(data[2:6], "little") :]))
    tags, camera = Directory(), Directory()
    names = records.get(_CIFF_NAMES, b"").decode("latin-1").split("\0")
    tags.entries = dict(zip((Base.Make, Base.Model), map(ifd.text, names), strict=False))
    # The camera's clock, counted as if it were UTC. LibRaw would shift it to this machine's zone.
    if seconds := int.from_bytes(records.get(_CIFF_TIME, b"")[:4], "little"):
        taken = datetime.fromtimestamp(seconds, UTC)
        camera.entries[Base.DateTimeOriginal] = ifd.text(taken.strftime(_DATE))
    settings = records.get(_CIFF_SETTINGS, b"").ljust(52, b"\0")
    longest, shortest, per_mm = struct.unpack_from("<3H", settings, 46)
    if longest and per_mm:
        _put_lens(camera, shortest / per_mm, longest / per_mm)
    tags.inner[EXIF] = camera
    return tags


def _ciff_records(heap: memoryview, depth: int = 0) -> Iterator[tuple[int, bytes]]:
    """A heap ends with the offset of its table, and some of its records are heaps."""
    table = heap[int.from_bytes(heap[-4:], "little") :]
    for row in range(min(int.from_bytes(table[:2], "little"), 64)):
        tag, size, offset = struct.unpack_from("<HII", table, 2 + 10 * row)
        if tag >> 8 in (0x28, 0x30) and depth < 3:
            yield from _ciff_records(heap[offset : offset + size], depth + 1)
        elif tag in (_CIFF_NAMES, _CIFF_SETTINGS, _CIFF_TIME):
            yield tag, bytes(heap[offset : offset + size])


def _fill_gaps(tags: Directory, shot: Any, lens: Any) -> None:
    known = Directory(tags.order)
    for tag, number in (
        (Base.ExposureTime, shot.shutter_speed),
        (Base.FNumber, round(shot.aperture, 1)),
        (Base.FocalLength, round(shot.focal_length, 2)),
    ):
        if 0 < number < 1e6:
            known.put(tag, RATIONAL, number)
    if 1 <= shot.iso_speed < 2**16 - 1:
        known.put(Base.ISOSpeedRatings, ifd.SHORT, round(shot.iso_speed))
    if 0 < lens.min_focal <= lens.max_focal < 1e6:
        _put_lens(known, lens.min_focal, lens.max_focal)
    if name := lens.model.strip():
        known.entries[Base.LensModel] = ifd.text(name)
    if shot.timestamp and shot.timestamp.year > 1970:
        known.entries[Base.DateTimeOriginal] = ifd.text(shot.timestamp.strftime(_DATE))
    if known:
        camera = tags.inner.setdefault(EXIF, Directory(tags.order))
        camera.entries = known.entries | camera.entries
    if artist := shot.artist.strip():
        tags.entries.setdefault(Base.Artist, ifd.text(artist))


def _put_lens(camera: Directory, shortest: float, longest: float) -> None:
    camera.put(Base.LensSpecification, RATIONAL, shortest, longest)
    # The two apertures follow, and 0/0 means unknown.
    lengths = camera.value(Base.LensSpecification)
    camera.entries[Base.LensSpecification] = ifd.Entry(RATIONAL, lengths + bytes(16))
