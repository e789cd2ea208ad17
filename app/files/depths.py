"""The depth that a file stores its samples in. They are often decoded to a wider type."""

import contextlib
import re
from collections.abc import Callable
from importlib import import_module
from typing import BinaryIO

from culens.files.libraries import codecs
from culens.files.metadata.record import FileMetadata
from culens.files.video.record import VideoMetadata
from culens.model.image import Image

_HEADER_BYTES = 2**20
_PALETTE = 3  # in PNG and TIFF, whose colours have 8 and 16 bits
_EXR_TYPES = "32-bit", "16-bit float", "32-bit float"


def stored_depth(image: Image) -> str:
    """Such as "16-bit float". It reads the header again."""
    metadata, dtype = FileMetadata.of(image._metadata), image.pixels.dtype
    if isinstance(metadata, VideoMetadata):
        return _named(metadata.bits)
    if metadata.origin and (reader := _READERS.get(metadata.file_format)):
        # The file may have changed or gone, and each library has its own errors for that.
        with contextlib.suppress(Exception), metadata.origin.path.open("rb") as file:
            return reader(file, metadata)
    return _named(1 if dtype.kind == "b" else 8 * dtype.itemsize, dtype.kind)


def _named(bits: int, kind: str = "u") -> str:
    return f"{bits}-bit" + {"f": " float", "i": " signed"}.get(kind, "")


def _found(pattern: bytes, file: BinaryIO) -> list[bytes]:
    return re.findall(pattern, file.read(_HEADER_BYTES), re.DOTALL)


def _exr(file: BinaryIO, metadata: FileMetadata) -> str:
    # The library tells a channel's type only by decoding it.
    listing = _found(rb"channels\0chlist\0....((?:[^\0]+\0.{16})+)", file)[metadata.frame]
    entries = re.findall(rb"([^\0]+)\0(.).{15}", listing, re.DOTALL)
    kinds = {name.decode(): kind[0] for name, kind in entries}
    shown = {*getattr(metadata.extras, "shown", ())} & {*kinds} or kinds
    return " and ".join(sorted({_EXR_TYPES[kinds[name]] for name in shown}))


def _tiff(file: BinaryIO, metadata: FileMetadata) -> str:
    with import_module("tifffile").TiffFile(file) as tiff:
        page = tiff.pages[0 if metadata.axes else metadata.frame]
        return _named(16 if page.photometric == _PALETTE else page.bitspersample, page.dtype.kind)


def _png(file: BinaryIO, metadata: FileMetadata) -> str:
    bits, kind = file.read(26)[24:]
    return _named(8 if kind == _PALETTE else bits)


def _pnm(file: BinaryIO, metadata: FileMetadata) -> str:
    kind, _, _, white, *_ = re.sub(rb"#.*", b"", file.read(4096)).split()
    return _named(1 if kind in (b"P1", b"P4") else int(white).bit_length())


def _avif(file: BinaryIO, metadata: FileMetadata) -> str:
    return _named(8 + 2 * (_found(rb"av1C\x81.(.)", file)[0][0] & 0x60).bit_count())


def _jpeg(file: BinaryIO, metadata: FileMetadata) -> str:
    deep = _found(rb"\xff[\xc1-\xc3]\0[\x0b\x11]([\x09-\x10])", file)
    return _named(deep[0][0] if deep else 8)


def _jpeg_2000(file: BinaryIO, metadata: FileMetadata) -> str:
    return _named((_found(rb"\xff\x4f\xff\x51.{38}(.)", file)[0][0] & 0x7F) + 1)


def _jpeg_xl(file: BinaryIO, metadata: FileMetadata) -> str:
    header = codecs().jpegxl_info(file.read())
    return _named(header["bitspersample"], header["dtype"].kind)


def _heif(file: BinaryIO, metadata: FileMetadata) -> str:
    return _named(import_module("pillow_heif").open_heif(file).info["bit_depth"])


_READERS: dict[str, Callable[[BinaryIO, FileMetadata], str]] = {
    "AVIF": _avif,
    "EXR": _exr,
    "HEIF": _heif,
    "JPEG": _jpeg,
    "JPEG 2000": _jpeg_2000,
    "JPEG XL": _jpeg_xl,
    "PNG": _png,
    "PNM": _pnm,
    "Radiance": lambda file, metadata: "8-bit with a shared exponent",
    "TIFF": _tiff,
}
