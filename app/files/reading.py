"""Reading an image file of any supported format."""

import os
import re
from importlib import import_module
from pathlib import Path

import numpy as np

from culens.encoding import SRGB
from culens.errors import CulensError, FileError
from culens.files.decoders.decoded import Decoded
from culens.files.display_range import find_display_range
from culens.image import Image, Metadata
from culens.samples import Array

RAW_SUFFIXES = frozenset(
    f".{suffix}"
    for family in ("3fr arw cr2 cr3 crw dng erf iiq mrw", "nef nrw orf pef raf rw2 rwl sr2 srw")
    for suffix in family.split()
)
SUFFIXES = RAW_SUFFIXES | frozenset(
    f".{suffix}"
    for family in (
        "jpg jpeg jpe jfif png apng tif tiff webp gif bmp avif jxl jp2 j2k jpf jpx exr hdr",
        "pbm pgm ppm pnm tga ico npy heic heif hif",
    )
    for suffix in family.split()
)

# How files begin, by decoder. The first match counts, and Pillow is asked about all the rest.
_SIGNATURES = {
    "jpeg": rb"\xff\xd8\xff",
    "png": rb"\x89PNG",
    "raw": rb"II\*\0....(CR|IIII)|IIR[OS]|MMOR|IIU\0|FUJIFILM|\0MRM|II....HEAPCCDR|....ftypcrx",
    "tiff": rb"II[*+]\0|MM\0[*+]",
    "avif": rb"....ftyp(....){0,8}avi[fs]",
    "heif": rb"....ftyp(hei[cmsx]|hev[cmsx]|m[is]f1)",
    "jpeg_xl": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "jpeg_2000": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ",
    "exr": rb"v/1\x01",
    "radiance": rb"#\?(RADIANCE|RGBE)",
    "pnm": rb"P[1-6]\s",
    "bmp": rb"BM.{12}[\x0c-\x7c]\0\0\0",
    "npy": rb"\x93NUMPY",
    "pillow": rb"",
}
_EXTRAS = {"pillow_heif": ("HEIC", "heif"), "rawpy": ("camera raw", "raw")}


def read(path: str | os.PathLike[str], *, frame: int = 0) -> Image:
    """Reads an image: upright, in the file's depth and colour profile, with straight alpha.

    The content decides the format. `frame` picks a frame of an animation or a page, from 0.
    Raises `FileError`, which names the file and the cause.
    """
    return _read(path, frame, None)


def read_reduced(path: Path, longest_side: int) -> Image:
    """The first frame, reduced to no less than that size where this makes decoding faster."""
    return _read(path, 0, longest_side)


def _read(path: str | os.PathLike[str], frame: int, enough_side: int | None) -> Image:
    try:
        return _image(_decode(Path(path), frame, enough_side), frame)
    except Exception as error:  # each library has its own errors for a damaged file
        raise FileError(f"cannot read {path}: {_reason(error)}") from error


def _decode(path: Path, frame: int, enough_side: int | None) -> Decoded:
    if path.exists() and not path.is_file():
        raise FileError("it is a folder" if path.is_dir() else "it is not a file")
    with path.open("rb") as file:
        start = file.read(64)
        if not start:
            raise FileError("the file is empty")
        name = next(name for name, mark in _SIGNATURES.items() if re.match(mark, start, re.DOTALL))
        file.seek(0)
        decoder = import_module(f"culens.files.decoders.{name}")
        wishes = {"enough_side": enough_side} if name == "jpeg" else {}
        decoded: Decoded = decoder.decode(file, frame, **wishes)
    return decoded


def _reason(error: Exception) -> str:
    match error:
        case CulensError():
            return str(error)
        case MemoryError():
            return "there is not enough memory"
        case ImportError(name=name) if name in _EXTRAS:
            kind, extra = _EXTRAS[name]
            return f'{kind} needs an extra; install it with: pip install "culens[{extra}]"'
        case ImportError():
            return f"a library that it needs is missing ({error})"
        case OSError(strerror=str(reason)):
            return reason
    # Pillow's words for an unreadable header hold nothing but a file object's address.
    detail = " ".join(str(error).split()).partition("cannot identify")[0]
    return "the file is damaged or cut off" + (f" ({detail})" if detail else "")


def _image(decoded: Decoded, frame: int) -> Image:
    pixels = _upright(decoded.pixels, decoded.orientation)
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    pixels = np.require(pixels, pixels.dtype.newbyteorder("="), ["C", "W"])
    profile, encoding = None, SRGB
    if decoded.profile:
        from culens.files import profiles

        # CMYK has become sRGB by now, and a damaged profile counts as none.
        if profiles.mode_of(decoded.profile) in ("L", "RGB"):
            profile, encoding = decoded.profile, profiles.encoding_for(decoded.profile)
    linear = decoded.linear or encoding.is_linear
    is_photograph = not linear and (profile or decoded.file_format == "Camera raw")
    resolution = decoded.resolution
    if resolution and not all(1 <= dots < 65536 for dots in resolution):
        resolution = None
    elif resolution and decoded.orientation in (5, 6, 7, 8):
        resolution = resolution[::-1]
    metadata = Metadata(
        encoding=encoding,
        profile=profile,
        exif=decoded.exif or None,
        resolution=resolution,
        chromaticities=decoded.chromaticities,
        display_range=None if is_photograph else find_display_range(pixels, linear=linear),
        file_format=decoded.file_format,
        frame=frame,
        frame_count=decoded.frame_count,
        frame_seconds=decoded.frame_seconds,
    )
    return Image(pixels, linear=linear, _metadata=metadata)


def _upright(pixels: Array, orientation: int) -> Array:
    if orientation not in range(2, 9):
        return pixels
    # A pixel as one item moves several times faster than its samples one by one.
    samples = np.ascontiguousarray(np.atleast_3d(pixels))
    items = samples.view(f"V{samples.strides[1]}")
    if orientation >= 5:
        items = items.swapaxes(0, 1)
    down = -1 if orientation in (3, 4, 7, 8) else 1
    across = -1 if orientation in (2, 3, 6, 7) else 1
    return items[::down, ::across].copy().view(pixels.dtype)
