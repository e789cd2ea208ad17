"""Formats that imageio reads through Pillow, and the headers of those that it reads in part."""

import warnings
from typing import BinaryIO

import numpy as np
import PIL.Image

from culens.errors import FileError
from culens.files import exif
from culens.files.colour import cmyk_to_srgb
from culens.files.decoders.decoded import (
    CUT_OFF,
    NO_IMAGE,
    TOO_LARGE,
    Decoded,
    check_frame,
    check_size,
)
from culens.image import MOST_PIXELS
from culens.samples import Array

Header = PIL.Image.Image

# Pillow refuses at twice this figure, also inside animations and icons, and warns from it up.
if PIL.Image.MAX_IMAGE_PIXELS is not None:
    PIL.Image.MAX_IMAGE_PIXELS = max(PIL.Image.MAX_IMAGE_PIXELS, MOST_PIXELS // 2)
    warnings.simplefilter("ignore", PIL.Image.DecompressionBombWarning)

_NAMES = {"JPEG2000": "JPEG 2000", "MPO": "JPEG", "PPM": "PNM", "WEBP": "WebP"}


def decode(file: BinaryIO, frame: int) -> Decoded:
    try:
        header = open_header(file, "WEBP", "GIF", "ICO", "TGA")
    except PIL.UnidentifiedImageError:
        file.seek(0)
        is_known = file.read(4) in (b"GIF8", b"\0\0\1\0")
        raise FileError(CUT_OFF if is_known else NO_IMAGE) from None
    return describe(header, read_pixels(file, header, frame))


def open_header(file: BinaryIO, *formats: str) -> Header:
    file.seek(0)
    try:
        header = PIL.Image.open(file, formats=formats)
    except PIL.Image.DecompressionBombError:
        raise FileError(f"it is {TOO_LARGE}") from None
    check_size(*header.size)
    return header


def frame_count(header: Header) -> int:
    # A JPEG's further pictures are previews and gain maps.
    return 1 if header.format == "MPO" else getattr(header, "n_frames", 1)


def read_pixels(file: BinaryIO, header: Header, frame: int) -> Array:
    """One frame as grey or RGB, with alpha where the file declares any."""
    import imageio.v3

    count = frame_count(header)
    check_frame(frame, count)
    mode = _mode_for(header)
    if count > 1 or exif.is_damaged(header.info.get("exif")):
        # imageio would not tell each frame's duration, and it fails on damaged EXIF.
        header.seek(frame)
        pixels = np.array(header.convert(mode))
    else:
        file.seek(0)
        changed = None if mode == header.mode else mode
        pixels = imageio.v3.imread(file, plugin="pillow", index=0, mode=changed)
    return cmyk_to_srgb(pixels, header.info.get("icc_profile")) if mode == "CMYK" else pixels


def describe(header: Header, pixels: Array) -> Decoded:
    """The pixels together with what the header says about them."""
    count, milliseconds = frame_count(header), header.info.get("duration")
    data = header.info.get("exif")
    return Decoded(
        pixels,
        _NAMES.get(str(header.format), str(header.format)),
        orientation=exif.orientation(data),
        profile=header.info.get("icc_profile"),
        exif=data,
        resolution=_resolution(header),
        frame_count=count,
        # Browsers, too, take no duration for a tenth of a second.
        frame_seconds=(milliseconds or 100) / 1000 if count > 1 else None,
    )


def _resolution(header: Header) -> tuple[float, float] | None:
    dots = header.info.get("dpi")
    return (float(dots[0]), float(dots[1])) if dots else exif.resolution(header.info.get("exif"))


def _mode_for(header: Header) -> str:
    if header.mode in ("CMYK", "F", "I;16"):
        return header.mode
    grey = header.mode in ("1", "L", "LA")
    if grey and header.format == "GIF" and frame_count(header) > 1:
        grey = False  # later frames may bring their own palettes
    return ("L" if grey else "RGB") + ("A" if header.has_transparency_data else "")
