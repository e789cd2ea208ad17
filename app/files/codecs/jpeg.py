"""JPEG, and MPO, whose further views are frames."""

import functools
import io
import math
import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

import numpy as np
import simplejpeg

from culens.files.channels import fill_range
from culens.files.codecs import jpeg_strips
from culens.files.codecs.decoding import CUT_OFF, Decoded, check_frame, check_size, size_of
from culens.files.codecs.jpeg_strips import BASELINES, END, START
from culens.files.codecs.raster import Gain, Raster
from culens.files.libraries import imagecodecs
from culens.files.metadata import jpeg_segments as jpeg
from culens.files.metadata.ifd import Reader
from culens.files.metadata.record import CMYK, GAIN_MAP, depth_name, names_where
from culens.model.errors import FileError
from culens.model.samples import Array

_MOST_HEADER_BYTES = 64 * 2**20
_SPACES = {1: "GRAY", 3: "RGB", 4: "CMYK"}
_PICTURE_LIST, _PREVIEW_CLASS = 0xB002, 1
_GAIN_MAP = re.compile(rb"hdrgm:|HDRGainMap|hdrgainmap|urn:iso:std:iso:ts:21496")
_LARGEST_MAP = 4  # times its picture's pixels
_VIDEO = re.compile(rb"ftyp(mp4|iso|qt)")
# Up to this quality colour is stored at half size, as cameras and most programs do.
_MOST_SUBSAMPLED_QUALITY = 95


class _Jpeg:
    """One of the JPEG streams in a file, with what its frame header says."""

    def __init__(self, data: bytes) -> None:
        self.data, self.segments = data, list(jpeg.segments_of(data))
        frame = next((each for each in self.segments if each.marker in jpeg.FRAME_HEADERS), None)
        if frame is None:
            raise FileError(CUT_OFF)
        self.process = frame.marker
        self.bits, height, width, self.channels = struct.unpack_from(">BHHB", frame.content)
        self.size, self.subsampling = (width, height), divmod(frame.content[7], 16)

    @functools.cached_property
    def end(self) -> int | None:
        """The offset of its end marker. A pattern finds it sooner than `find` does."""
        found = re.compile(END).search(self.data, self.segments[-1].offset)
        return found.start() if found else None


def decode(file: BinaryIO, first: int, enough_side: int | None = None) -> Iterator[Decoded]:
    # The header first, so that a file past the limit is never held in memory.
    main = _Jpeg(file.read(min(size_of(file), _MOST_HEADER_BYTES)))
    check_size(*main.size)
    main.data += file.read()
    views, unread, is_cut = _further_pictures(main)
    check_frame(first, 1 + len(views))
    for picture in [main, *views][first:]:
        decoded = _decoded(picture, enough_side)
        unread_parts = decoded.unread_parts + unread
        decoded = replace(decoded, frame_count=1 + len(views), unread_parts=unread_parts)
        yield decoded.cut_short("picture") if is_cut else decoded


def _further_pictures(main: _Jpeg) -> tuple[list[_Jpeg], tuple[str, ...], bool]:
    """The further views of the scene, names for other pictures, and whether one is cut off."""
    data, views, unread, is_cut = main.data, [], [], False
    for start, size, kind in _listed_pictures(main):
        if kind == _PREVIEW_CLASS:
            continue
        if not (data.startswith(START, start) and start + size <= len(data)):
            # Editors drop the pictures and keep the list, so only a partial one counts as damage.
            is_cut |= data.startswith(START, start)
            continue
        picture = _Jpeg(data[start : start + size])
        if any(_GAIN_MAP.search(segment.content) for segment in picture.segments):
            unread.append(GAIN_MAP)
        elif (picture.size, picture.channels) == (main.size, main.channels):
            views.append(picture)
        else:
            unread.append("a further picture, such as a depth map")
    if main.end and _VIDEO.search(data, main.end):
        unread.append("the motion photo's video")
    return views, tuple(unread), is_cut


def gain_of(data: bytes) -> Gain:
    """A file's gain map, as it is stored. Raises ValueError or FileError."""
    from culens.files.codecs import ultra_hdr

    for start, size, _ in _listed_pictures(main := _Jpeg(data)):
        stream = data[start : start + size]
        if any(_GAIN_MAP.search(segment.content) for segment in jpeg.segments_of(stream)):
            if math.prod(_Jpeg(stream).size) > _LARGEST_MAP * math.prod(main.size):
                break
            return ultra_hdr.decode(data, stream)
    raise ValueError("it has no gain map")


def _listed_pictures(main: _Jpeg) -> Iterator[tuple[int, int, int]]:
    """The offset, size and class of each but the first, by CIPA's Multi-Picture Format."""
    listing = next((each for each in main.segments if each.is_of(jpeg.PICTURES)), None)
    try:
        reader = Reader(listing.content[4:] if listing else b"")
        entries = reader.directory(reader.first).value(_PICTURE_LIST)[16:]
        for flags, size, offset in struct.iter_unpack(reader.order + "III4x", entries):
            assert listing
            yield listing.offset + 8 + offset, size, flags >> 16 & 0xFF
    except (ValueError, struct.error):
        return


def _decoded(picture: _Jpeg, enough_side: int | None) -> Decoded:
    fields = jpeg.read_metadata(picture.segments)
    if picture.segments[-1].marker != jpeg.SCAN:
        raise FileError(CUT_OFF)
    pixels, complaint = _pixels(picture, fields["profile"], enough_side)
    decoded = Decoded(
        pixels,
        file_format="JPEG",
        depth=depth_name(picture.bits),
        upright_size=picture.size,
        reduction=max(pixels.shape[:2]) / max(picture.size),
        unread_parts=names_where({CMYK: picture.channels == 4}),
        subsampling=picture.subsampling if picture.channels == 3 else None,
        **fields,
    )
    if picture.end or picture.data.endswith(bytes(64)):
        if complaint:
            return decoded.warned(f"its data is damaged ({complaint})", is_whole=False)
    elif "premature end" in complaint.lower():
        raise FileError(CUT_OFF)
    if not picture.end:
        # Where there are several scans, or the library cannot check, more may be missing.
        is_whole = picture.process in BASELINES and picture.bits == 8 and not complaint
        doubt = "" if is_whole else ", so it may be cut off"
        return decoded.warned(f"its end marker is missing{doubt}", is_whole=is_whole)
    return decoded


def _bare_start(picture: _Jpeg) -> bytes:
    """Only the metadata that a decoder needs, since faults in the rest would hide the pixels'."""
    # The decoder takes the presence of JFIF to mean YCbCr.
    start = jpeg.JFIF.packed(b"\1\1\0\0\1\0\1\0\0") if jpeg.JFIF.contents(picture.segments) else b""
    adobe = [each.packed() for each in picture.segments if each.is_of(jpeg.ADOBE)]
    return b"".join([START, start, *adobe])


def _bare_stream(picture: _Jpeg) -> bytes:
    *header, scan = picture.segments
    tables = [each.packed() for each in header if each.marker < 0xE0]
    scans = memoryview(picture.data)[scan.offset :]
    return b"".join([_bare_start(picture), *tables, scans, b"" if picture.end else END])


def _pixels(picture: _Jpeg, profile: bytes | None, enough_side: int | None) -> tuple[Array, str]:
    """The pixels, and libjpeg's warning about the data. Only simplejpeg passes that on."""
    if picture.bits == 8 and picture.channels in (1, 3) and picture.end and not enough_side:
        parts = picture.data, picture.segments, picture.end, _bare_start(picture)
        if (whole := jpeg_strips.decoded(*parts)) is not None:
            return whole, ""
    stream = _bare_stream(picture)
    if picture.bits != 8:
        return fill_range(imagecodecs().jpeg8_decode(stream), picture.bits), ""
    # libjpeg is quickest at a half, a quarter and an eighth.
    spare = max(picture.size) // enough_side if enough_side else 1
    factor = next((factor for factor in (8, 4, 2) if factor <= spare), 1)
    wide, tall = (-(-side // factor) for side in picture.size)
    settings = {"colorspace": _SPACES.get(picture.channels), "min_width": wide, "min_height": tall}
    pixels, complaint = None, ""
    for strict in (True, False):
        try:
            pixels = simplejpeg.decode_jpeg(stream, strict=strict, **settings)
            break
        except ValueError as error:
            complaint = complaint or str(error)
    # Some phones write wrong scan parameters, and no decoder minds.
    if "SOS parameters" in complaint or (pixels is None and "Corrupt" not in complaint):
        complaint = ""
    if pixels is None or picture.channels == 4:
        from PIL.JpegImagePlugin import JpegImageFile

        from culens.files.codecs import pillow

        # Pillow reads unusual subsampling, and knows which CMYK files are inverted.
        header = pillow.open_header(bare := io.BytesIO(stream), JpegImageFile)
        header.info["icc_profile"] = profile
        pixels = pillow.read_pixels(bare, header)
    return pixels, complaint.removeprefix("Corrupt JPEG data: ")


def encode(file: BinaryIO, raster: Raster, later: Iterator[Raster]) -> None:
    usual = (1, 1) if raster.quality > _MOST_SUBSAMPLED_QUALITY else (2, 2)
    sampling = raster.metadata.subsampling or usual
    if raster.gain:
        from culens.files.codecs import ultra_hdr

        rgb = np.dstack([raster.pixels] * 3) if raster.pixels.ndim == 2 else raster.pixels
        picture = jpeg_strips.encoded(rgb, raster.quality, sampling)  # its readers take no grey
        ultra_hdr.encode(file, raster.metadata, picture, raster.gain)
        return
    file.writelines([START, *jpeg.metadata_segments(raster.metadata)])
    file.writelines(jpeg_strips.encoded(raster.pixels, raster.quality, sampling))
