"""TIFF. Its pages are frames."""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from itertools import groupby
from typing import Any, BinaryIO

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from culens.files.colour import cmyk_to_srgb, lab_to_srgb
from culens.files.decoders.decoded import CMYK, CUT_OFF, Decoded, check_frame, check_size
from culens.files.decoders.scaling import fill_range, unpremultiply
from culens.files.decoders.tiff_pages import band_count, pages_of, picture_at
from culens.files.mapping import mapped
from culens.files.metadata.record import Raw
from culens.files.metadata.tiff_tags import NO_DATA, read_metadata, stack_of
from culens.model.errors import FileError
from culens.model.missing import last_is_data
from culens.model.samples import Array, can_hold, to_unit

# tifffile logs every odd tag, and without a handler that would reach the terminal.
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
_PLAIN_MODELS = PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB


def decode(
    file: BinaryIO, first: int, raw: Raw = None, enough_side: int | None = None
) -> Iterator[Decoded]:
    with tifffile.TiffFile(file) as tiff, mapped(file) as data:
        if not tiff.pages:
            raise FileError(CUT_OFF)
        if _is_camera_raw(tiff):
            decoder = import_module("culens.files.decoders.raw")
            check_frame(first, 1)
            file.seek(0)
            yield decoder.decode_still(file, raw, enough_side)
            return
        front = tiff.pages.first
        check_size(front.imagewidth, front.imagelength * front.imagedepth)
        stack = stack_of(front)
        places, is_cut, has_masks = pages_of(tiff, stack)
        if not places:
            raise FileError(CUT_OFF)
        check_frame(first, len(places))
        stack = replace(stack, frame_count=len(places))
        for (number, shift), group in groupby(places[first:], lambda place: place[:2]):
            page = picture_at(tiff, number)
            stored = _stored(page, shift)
            extras = replace(stack, bands=band_count(page), is_planar=page.planarconfig == 2)
            fields = read_metadata(tiff.pages[number].aspage(), page, extras, data)
            count, alpha = _colour_and_alpha(page)
            has_more = extras.bands == 1 and page.samplesperpixel > count + (alpha is not None)
            fields["unread_parts"] += ("the further channels",) * has_more
            fields["unread_parts"] += (CMYK,) * (page.photometric == PHOTOMETRIC.SEPARATED)
            fields["unread_parts"] += ("the transparency mask",) * has_masks
            fields |= {"no_data": _no_data(page), "alpha": alpha != EXTRASAMPLE.UNSPECIFIED}
            for place in group:
                pixels = _pixels(stored[:, place.depth], page, place.band)
                decoded = Decoded(
                    pixels, file_format="TIFF", frame_count=len(places), axes=extras.axes, **fields
                )
                yield decoded.cut_short("page") if is_cut else decoded


def _is_camera_raw(tiff: tifffile.TiffFile) -> bool:
    first = tiff.pages.first
    sensor_kinds = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
    pages = (first, *(first.pages or ()))
    return first.is_dng or any(page.keyframe.photometric in sensor_kinds for page in pages)


def _colour_and_alpha(page: Any) -> tuple[int, EXTRASAMPLE | None]:
    """How many samples are colour, and the kind of the last channel that follows them."""
    if page.photometric not in _COLOUR_COUNTS:
        name = getattr(page.photometric, "name", page.photometric)
        raise FileError(f"TIFF with the colour model {name} is not supported")
    count = _COLOUR_COUNTS[page.photometric]
    # Old writers leave the fourth sample of RGB unexplained, and mean alpha.
    extra = (page.extrasamples or [EXTRASAMPLE.UNASSALPHA if count == 3 else None])[0]
    is_alpha = extra in (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
    is_data = page.photometric == PHOTOMETRIC.RGB and page.samplesperpixel == 4
    return count, extra if (is_alpha or is_data) and page.samplesperpixel > count else None


def _no_data(page: Any) -> float | None:
    """GDAL's value, as it comes out of `_pixels`. None where no sample can have it."""
    if page.photometric not in _PLAIN_MODELS:
        return None
    try:
        value = float(str(page.tags.valueof(NO_DATA)).replace(",", "."))
    except ValueError:
        return None
    if page.dtype.kind == "f" and math.isfinite(value):
        # Writers round the extremes when they print them.
        limit = float(np.finfo(page.dtype).max)
        value = math.copysign(limit, value) if abs(abs(value) / limit - 1) < 1e-5 else value
    elif not can_hold(page.dtype, value):
        return None
    with np.errstate(over="ignore"):
        stored = np.full((1, 1, 1, page.samplesperpixel), value, page.dtype)
    return float(_pixels(stored, page, 0)[0, 0, 0])


def _stored(page: Any, shift: int) -> Array:
    """The axes are separate planes, depth, height, width and interleaved samples."""
    check_size(page.imagewidth, page.imagelength * page.imagedepth)
    _colour_and_alpha(page)
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        name = getattr(page.compression, "name", page.compression)
        raise FileError(f"TIFF with the compression {name} is not supported")
    if not shift:
        return np.reshape(page.asarray(), page.shaped)
    file, dtype = page.parent.filehandle, page.parent.byteorder + page.dtype.char
    file.seek(page.dataoffsets[0] + shift * page.nbytes)
    return np.reshape(file.read_array(dtype, page.size), page.shaped)


def _pixels(stored: Array, page: Any, band: int) -> Array:
    samples = stored[0] if len(stored) == 1 else np.moveaxis(stored[..., 0], 0, 2)
    if samples.dtype == bool:
        samples = samples.astype(np.uint8)
    if page.photometric == PHOTOMETRIC.PALETTE:
        return _looked_up(samples[..., 0], page.colormap)
    samples = fill_range(samples, np.max(page.bitspersample).item())
    count, extra = _colour_and_alpha(page)
    if extra is None:
        return _grey_or_rgb(samples[..., band : band + count], page)
    samples = samples[..., : count + 1]
    if extra == EXTRASAMPLE.ASSOCALPHA and not last_is_data(samples, is_named_alpha=True):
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
            return lab_to_srgb(_lab(colour), colour.dtype)
        case PHOTOMETRIC.YCBCR if page.compression not in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
            import cv2

            return cv2.cvtColor(colour[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB)
    return colour


def _lab(stored: Array) -> Array:
    if stored.dtype.kind == "f":
        return stored
    signed = stored[..., 1:].view(f"i{stored.itemsize}")
    return np.dstack([to_unit(stored[..., 0]) * 100, signed / 256 ** (stored.itemsize - 1)])
