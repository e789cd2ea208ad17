"""Camera raw files: their sensor's samples, their embedded preview and their tags."""

import contextlib
import io
import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, BinaryIO

import numpy as np
import rawpy
from PIL.ExifTags import Base

from culens.edit.source import NO_SETTINGS, SourceSettings
from culens.files.codecs import jpeg
from culens.files.codecs.decoding import Decoded, SensorPixels, check_size
from culens.files.codecs.unpacking import ORIENTATIONS, unpack
from culens.files.metadata import exif, ifd, jpeg_segments
from culens.files.metadata.ifd import EXIF, GPS, RATIONAL, Directory, Reader
from culens.files.metadata.record import RAW, Raw
from culens.files.metadata.shot import shot_of
from culens.model.errors import FileError
from culens.model.lens import Shot
from culens.model.samples import Array

_XMP_PACKET = re.compile(rb"<x:xmpmeta.*?</x:xmpmeta>", re.DOTALL)
_HEADER_BYTES = 2**20
_CIFF_NAMES, _CIFF_SETTINGS, _CIFF_TIME = 0x080A, 0x102D, 0x180E
_FROM_MAIN = {Base.XMLPacket, Base.IPTCNAA, Base.UniqueCameraModel}
_DATE = "%Y:%m:%d %H:%M:%S"


def decode_still(file: BinaryIO, raw: Raw, enough_side: int | None = None) -> Decoded:
    """For a thumbnail, the sensor's samples stand in for a preview that the file lacks."""
    data = file.read()
    with rawpy.RawPy() as opened:
        try:
            opened.open_buffer(io.BytesIO(data))
            check_size(opened.sizes.raw_width, opened.sizes.raw_height)
            orientation = ORIENTATIONS.get(opened.sizes.flip, 1)
            preview = _preview(opened, enough_side) if raw == "preview" else None
            if raw == "preview" and preview is None and not enough_side:
                raise FileError("it has no embedded preview")
            settings = raw if isinstance(raw, SourceSettings) else NO_SETTINGS
            is_linear, is_halved = bool(settings.raw), bool(settings.developer and enough_side)
            pixels: Any = preview
            if settings.developer:
                pixels = _by_libraw(opened, is_linear, is_halved)
            elif preview is None:
                sensor = unpack(opened, _is_dng(data))
            # To tell its tags LibRaw unpacks the whole file, which a preview cannot wait for.
            fields = read_metadata(data, opened if preview is None else None)
            if pixels is None:
                pixels = SensorPixels(
                    replace(sensor, shot=shot_of(fields["exif"]) or Shot()), is_linear
                )
        except rawpy.LibRawFileUnsupportedError:
            raise FileError(
                "LibRaw does not know this camera or compression, or the file is damaged"
            ) from None
    return Decoded(
        pixels,
        orientation=orientation,
        is_upright=preview is None,
        linear=is_linear,
        file_format=RAW,
        raw=settings if preview is None else raw,
        reduction=0.5 if is_halved or preview is not None else 1,
        **fields,
    )


def _is_dng(data: bytes) -> bool:
    with contextlib.suppress(ValueError, OverflowError, struct.error):
        reader = Reader(data)
        return bool(reader.directory(reader.first, Base.DNGVersion.__eq__).entries)
    return False


def _by_libraw(opened: rawpy.RawPy, is_linear: bool, is_halved: bool) -> Array:
    """The picture on which earlier releases' saved edits were made."""
    opened.unpack()
    # Asked for a white balance that the camera did not record, LibRaw takes the scene for grey.
    has_balance = min(opened.camera_whitebalance[:3]) > 0
    settings = {"use_camera_wb": has_balance, "output_bps": 16, "half_size": is_halved}
    if not is_linear:
        return np.asarray(opened.postprocess(gamma=(2.4, 12.92), **settings))
    is_grey = opened.num_colors == 1
    pixels = opened.postprocess(
        gamma=(1, 1),
        no_auto_bright=True,
        adjust_maximum_thr=0,
        # Blending leaves a sensor of one colour black.
        highlight_mode=rawpy.HighlightMode.Clip if is_grey else rawpy.HighlightMode.Blend,
        **settings,
    )
    # LibRaw darkens until the most amplified channel fits. Here the sensor's white is 1 again.
    gains = (opened.camera_whitebalance if has_balance else opened.daylight_whitebalance)[:3]
    headroom = max(gains) / min(gains) if min(gains) > 0 and not is_grey else 1
    return np.asarray(pixels * np.float32(headroom / 65535))


def _preview(opened: rawpy.RawPy, enough_side: int | None) -> Array | None:
    """Call it once for a file. A second time LibRaw reads memory that it has freed."""
    with contextlib.suppress(Exception):  # a damaged preview must not bar the sensor's data
        embedded = opened.extract_thumb().data
        if not isinstance(embedded, bytes):
            return np.array(embedded)
        return next(jpeg.decode(io.BytesIO(embedded), 0, enough_side)).pixels
    return None


def read_metadata(data: bytes, developed: Any) -> dict[str, Any]:
    """Each maker keeps its tags elsewhere. What LibRaw knows of a `developed` file fills gaps."""
    block, unread = exif.from_tiff(data)
    tags, fixed = exif.read(block)
    main = Directory()
    with contextlib.suppress(ValueError, OverflowError, struct.error):
        if data[4:12] == b"ftypcrx ":
            tags, fixed = _from_cr3(data[:_HEADER_BYTES])
        elif data[6:14] == b"HEAPCCDR":
            tags = _from_crw(data)
        elif data.startswith((b"FUJIFILM", b"IIU\0")):
            tags, fixed = exif.read(_of_preview(data) or block)
        elif data.startswith(b"\0MRM"):
            tags, fixed = exif.read(exif.from_tiff(data[data.index(b"\0TTW") + 8 :])[0])
        else:
            reader = Reader(data)
            main = reader.directory(reader.first, _FROM_MAIN.__contains__)
    if name := main.entries.get(Base.UniqueCameraModel):
        tags.entries.setdefault(Base.Model, name)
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
    found = re.search(rb"\xff\xd8\xff\xe1..Exif\0\0", data[:_HEADER_BYTES], re.DOTALL)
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
