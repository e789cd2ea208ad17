"""TIFF. Its pages are frames."""

import logging
from importlib import import_module
from typing import Any, BinaryIO

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from culens.errors import FileError
from culens.files import exif
from culens.files.colour import cmyk_to_srgb, lab_to_srgb
from culens.files.decoders.decoded import (
    CUT_OFF,
    Decoded,
    check_frame,
    check_size,
    fill_range,
    unpremultiply,
)
from culens.samples import Array, from_unit, to_unit

# tifffile remarks on every odd tag, and without a handler that would reach the terminal.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

_COLOUR_COUNTS = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.CIELAB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}


def decode(file: BinaryIO, frame: int) -> Decoded:
    with tifffile.TiffFile(file) as tiff:
        if not tiff.pages:
            raise FileError(CUT_OFF)
        if not _is_camera_raw(tiff):
            bands = _band_count(tiff.pages.first)
            check_frame(frame, len(tiff.pages) * bands)
            page: Any = tiff.pages[frame // bands].aspage()
            return Decoded(
                _pixels(page, frame % bands),
                "TIFF",
                orientation=page.tags.valueof("Orientation", 1),
                profile=page.iccprofile,
                resolution=_resolution(page),
                frame_count=len(tiff.pages) * bands,
                exif=exif.from_tiff(file),
            )
    file.seek(0)
    decoded: Decoded = import_module("culens.files.decoders.raw").decode(file, frame)
    return decoded


def _is_camera_raw(tiff: tifffile.TiffFile) -> bool:
    first = tiff.pages.first
    sensor_kinds = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
    pages = (first, *(first.pages or ()))
    return first.is_dng or any(page.keyframe.photometric in sensor_kinds for page in pages)


def _resolution(page: Any) -> tuple[float, float] | None:
    if "XResolution" not in page.tags or page.resolutionunit not in exif.UNITS_PER_INCH:
        return None
    across, down = (dots * exif.UNITS_PER_INCH[page.resolutionunit] for dots in page.resolution)
    return across, down


def _band_count(page: Any) -> int:
    """Instruments store their channels as further grey samples. Each becomes a frame."""
    is_banded = page.photometric == PHOTOMETRIC.MINISBLACK and not any(page.extrasamples)
    return int(page.samplesperpixel) if is_banded else 1


def _pixels(page: Any, band: int) -> Array:
    check_size(page.imagewidth, page.imagelength * page.imagedepth)
    if page.photometric not in _COLOUR_COUNTS:
        name = getattr(page.photometric, "name", page.photometric)
        raise FileError(f"TIFF with the colour model {name} is not supported")
    ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
    if not 0 < max(ends, default=0) <= page.parent.filehandle.size:
        raise FileError(CUT_OFF)
    # The axes are separate planes, depth, height, width and interleaved samples.
    stored = page.asarray().reshape(page.shaped)[:, 0]
    samples = stored[0] if len(stored) == 1 else np.moveaxis(stored[..., 0], 0, 2)
    if samples.dtype == bool:
        samples = samples.astype(np.uint8)
    if page.photometric == PHOTOMETRIC.PALETTE:
        return _looked_up(samples[..., 0], page.colormap)
    samples = fill_range(samples, np.max(page.bitspersample).item())
    count = _COLOUR_COUNTS[page.photometric]
    # Old writers leave the fourth sample of RGB unexplained, and mean alpha.
    extra = (page.extrasamples or [EXTRASAMPLE.UNASSALPHA if count == 3 else None])[0]
    if samples.shape[2] == count or extra not in (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA):
        return _grey_or_rgb(samples[..., band : band + count], page)
    samples = samples[..., : count + 1]
    if extra == EXTRASAMPLE.ASSOCALPHA:
        samples = unpremultiply(samples)
    return np.dstack([_grey_or_rgb(samples[..., :count], page), samples[..., count]])


def _looked_up(indices: Array, palette: Array) -> Array:
    # Most palettes are 8-bit colours, stored as they are, shifted or scaled.
    if palette.max() < 256:
        palette = palette.astype(np.uint8)
    elif not (palette % 256).any() or not (palette % 257).any():
        palette = (palette >> 8).astype(np.uint8)
    colours: Array = palette.T[indices]
    return colours


def _grey_or_rgb(colour: Array, page: Any) -> Array:
    match page.photometric:
        case PHOTOMETRIC.MINISWHITE:
            return 1 - colour if colour.dtype.kind == "f" else ~colour
        case PHOTOMETRIC.SEPARATED:
            return cmyk_to_srgb(colour, page.iccprofile)
        case PHOTOMETRIC.CIELAB:
            return from_unit(lab_to_srgb(_lab(colour)), colour.dtype)
        case PHOTOMETRIC.YCBCR if page.compression not in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
            import cv2

            return cv2.cvtColor(colour[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB)
    return colour


def _lab(stored: Array) -> Array:
    if stored.dtype.kind == "f":
        return stored
    signed = stored[..., 1:].view(f"i{stored.itemsize}")
    return np.dstack([to_unit(stored[..., 0]) * 100, signed / 256 ** (stored.itemsize - 1)])
