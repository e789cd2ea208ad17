"""TIFF. Its pages are frames, and it is written with Deflate."""

import io
import logging
import math
import struct
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from itertools import chain, groupby, islice
from typing import Any, BinaryIO, NamedTuple

import cv2
import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffFileError

from culens.edit.source import NO_SETTINGS
from culens.files.channels import (
    colour_count,
    fill_range,
    has_alpha,
    interleaved,
    looked_up,
    range_up_to,
    unpremultiply,
)
from culens.files.codecs.decoding import CUT_OFF, Decoded, check_frame, check_size, mapped
from culens.files.codecs.raster import Raster
from culens.files.codecs.tiff_strips import compressed, samples_of
from culens.files.metadata import exif
from culens.files.metadata.record import CMYK, FileMetadata, Raw, depth_name, names_where
from culens.files.metadata.tiff_tags import (
    NO_DATA,
    TiffExtras,
    append_directories,
    extra_tags,
    read_metadata,
    stack_of,
)
from culens.files.profiles import cmyk_to_srgb, lab_to_srgb
from culens.model.errors import FileError
from culens.model.missing import last_is_data
from culens.model.placement import Placement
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
# A longer run of pages is taken to be all alike, since looking at each would take seconds.
_MOST_EXAMINED = 64
_MOST_CLASSIC_BYTES = 2**32 - 2**26


def decode(
    file: BinaryIO, first: int, raw: Raw = NO_SETTINGS, enough_side: int | None = None
) -> Iterator[Decoded]:
    with tifffile.TiffFile(file) as tiff, mapped(file) as data:
        if not tiff.pages:
            raise FileError(CUT_OFF)
        if _is_camera_raw(tiff):
            decoder = import_module("culens.files.codecs.raw")
            check_frame(first, 1)
            file.seek(0)
            yield decoder.decode_still(file, raw, enough_side)
            return
        front = tiff.pages.first
        check_size(front.imagewidth, front.imagelength * front.imagedepth)
        stack = stack_of(front)
        places, is_cut, has_masks = _pages_of(tiff, stack)
        if not places:
            raise FileError(CUT_OFF)
        check_frame(first, len(places))
        stack = replace(stack, frame_count=len(places))
        for (number, shift), group in groupby(places[first:], lambda place: place[:2]):
            page = _picture_at(tiff, number)
            stored = _stored(page, shift)
            extras = replace(stack, bands=_band_count(page), is_planar=page.planarconfig == 2)
            fields = read_metadata(tiff.pages[number].aspage(), page, extras, data)
            count, alpha = _colour_and_alpha(page)
            has_more = extras.bands == 1 and page.samplesperpixel > count + (alpha is not None)
            unread = {
                "the further channels": has_more,
                CMYK: page.photometric == PHOTOMETRIC.SEPARATED,
            }
            fields["unread_parts"] += names_where(unread | {"the transparency mask": has_masks})
            bits = 16 if page.photometric == PHOTOMETRIC.PALETTE else np.max(page.bitspersample)
            fields |= {"depth": depth_name(bits, page.dtype.kind), "axes": extras.axes}
            fields |= {"no_data": _no_data(page), "alpha": alpha != EXTRASAMPLE.UNSPECIFIED}
            white = stack.white or _greatest_sample(page)
            for place in group:
                pixels = _pixels(stored[:, place.depth], page, place.band)
                fields["used_range"] = range_up_to(white, pixels)
                decoded = Decoded(pixels, file_format="TIFF", frame_count=len(places), **fields)
                yield decoded.cut_short("page") if is_cut else decoded


def _is_camera_raw(tiff: tifffile.TiffFile) -> bool:
    first = tiff.pages.first
    sensor_kinds = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
    try:
        pages = (first, *(first.pages or ()))
    except tifffile.TiffFileError:  # it is cut off before its samples, and may have its preview
        if first.is_dng or "Make" in first.tags:
            return True
        raise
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


def _greatest_sample(page: Any) -> object:
    """As its tags declare it. Samples of fewer bits than their type are scaled on reading."""
    declared = page.tags.valueof("MaxSampleValue") or page.tags.valueof("SMaxSampleValue")
    first = declared[0] if isinstance(declared, tuple) else declared
    return first if page.bitspersample == 16 else None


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
        return samples_of(page)
    file, dtype = page.parent.filehandle, page.parent.byteorder + page.dtype.char
    file.seek(page.dataoffsets[0] + shift * page.nbytes)
    return np.reshape(file.read_array(dtype, page.size), page.shaped)


def _pixels(stored: Array, page: Any, band: int) -> Array:
    samples = stored[0] if len(stored) == 1 else interleaved(stored[..., 0])
    if samples.dtype == bool:
        samples = samples.astype(np.uint8)
    if page.photometric == PHOTOMETRIC.PALETTE:
        return _from_palette(samples[..., 0], page.colormap)
    samples = fill_range(samples, np.max(page.bitspersample).item())
    count, extra = _colour_and_alpha(page)
    if extra is None:
        return _grey_or_rgb(samples[..., band : band + count], page)
    samples = samples[..., : count + 1]
    if extra == EXTRASAMPLE.ASSOCALPHA and not last_is_data(samples, is_named_alpha=True):
        samples = unpremultiply(samples)
    colour = _grey_or_rgb(own := samples[..., :count], page)
    return samples if colour is own else np.dstack([colour, samples[..., count]])


def _from_palette(indices: Array, palette: Array) -> Array:
    # Most palettes are 8-bit colours, stored as they are, shifted or scaled.
    if palette.max() < 256:
        palette = palette.astype(np.uint8)
    elif not (palette % 256).any() or not (palette % 257).any():
        palette = (palette >> 8).astype(np.uint8)
    return looked_up(indices, np.ascontiguousarray(palette.T))


def _grey_or_rgb(colour: Array, page: Any) -> Array:
    match page.photometric:
        case PHOTOMETRIC.MINISWHITE:
            return 1 - colour if colour.dtype.kind == "f" else ~colour
        case PHOTOMETRIC.SEPARATED:
            return cmyk_to_srgb(colour, page.iccprofile)
        case PHOTOMETRIC.CIELAB:
            return lab_to_srgb(_lab(colour), colour.dtype)
        case PHOTOMETRIC.YCBCR if page.compression not in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
            return cv2.cvtColor(colour[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB)
    return colour


def _lab(stored: Array) -> Array:
    if stored.dtype.kind == "f":
        return stored
    signed = stored[..., 1:].view(f"i{stored.itemsize}")
    return np.dstack([to_unit(stored[..., 0]) * 100, signed / 256 ** (stored.itemsize - 1)])


class Place(NamedTuple):
    page: int
    shift: int  # pages after this one, where a stack has a single directory
    depth: int
    band: int


def _pages_of(tiff: TiffFile, stack: TiffExtras) -> tuple[list[Place], bool, bool]:
    """The frames other than reduced copies, whether it is cut off, and whether it has masks."""
    first: Any = tiff.pages.first
    listed, size = len(tiff.pages), tiff.filehandle.size
    count = next((n for n in range(listed, 0, -1) if _is_whole(tiff, n - 1)), 0)
    is_cut = count < listed or _following(tiff, tiff.pages[count - 1]) != 0
    # ImageJ writes one directory for a stack over 4 GB, and puts the others last in a smaller one.
    if (declared := stack.declared_pages) > count and first.is_contiguous and first.imagedepth == 1:
        end = first.dataoffsets[0] + declared * first.nbytes
        if not 0 < _following(tiff, first) < end:
            whole = min(declared, (size - first.dataoffsets[0]) // first.nbytes)
            places = [place for shift in range(whole) for place in _places(first, 0, shift)]
            return places, whole < declared, False
    if count > _MOST_EXAMINED:
        places = [place for number in range(count) for place in _places(first, number)]
        return places, is_cut, False
    pages = {number: _picture_at(tiff, number) for number in range(count)}
    pictures = {at: page for at, page in pages.items() if page.photometric != PHOTOMETRIC.MASK}
    whole_ones = {at: page for at, page in pictures.items() if not page.is_reduced}
    chosen = whole_ones or pictures or pages
    places = [place for at, page in chosen.items() for place in _places(page, at)]
    return places, is_cut, len(pictures) < len(pages)


def _picture_at(tiff: TiffFile, number: int) -> Any:
    """The page, or the full picture below it if it is a thumbnail."""
    page: Any = tiff.pages[number].aspage()
    below = [each.aspage() for each in page.pages or ()] if page.is_reduced else []
    return max([page, *below], key=lambda each: each.imagewidth * each.imagelength)


def _band_count(page: Any) -> int:
    """Instruments store their channels as further grey samples. Each becomes a frame."""
    is_banded = page.photometric == PHOTOMETRIC.MINISBLACK and not any(page.extrasamples)
    return int(page.samplesperpixel) if is_banded else 1


def _places(page: Any, number: int, shift: int = 0) -> list[Place]:
    depths, bands = range(page.imagedepth), range(_band_count(page))
    return [Place(number, shift, depth, band) for depth in depths for band in bands]


def _is_whole(tiff: TiffFile, number: int) -> bool:
    try:
        page = _picture_at(tiff, number)
    except (TiffFileError, ValueError, IndexError, struct.error):
        return False
    ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
    return bool(0 < max(ends, default=0) <= tiff.filehandle.size)


def _following(tiff: TiffFile, page: Any) -> int:
    """The offset of the next directory: 0 where there is none, and -1 where that is cut off too."""
    layout, file = tiff.tiff, tiff.filehandle
    try:
        file.seek(page.offset)
        (count,) = struct.unpack(layout.tagnoformat, file.read(layout.tagnosize))
        file.seek(page.offset + layout.tagnosize + count * layout.tagsize)
        return int(struct.unpack(layout.offsetformat, file.read(layout.offsetsize))[0])
    except struct.error:
        return -1


def encode(file: BinaryIO, raster: Raster, later: Iterator[Raster]) -> list[str]:
    stack = TiffExtras.of(raster.metadata)
    first_tags, fixed = exif.read(raster.metadata.exif)
    # Tags are copied as bytes, so the file takes their order.
    order = (first_tags if first_tags else stack.tags).order
    is_big = raster.pixels.nbytes * raster.count > _MOST_CLASSIC_BYTES
    frames, directories, losses = chain([raster], later), [], []
    with tifffile.TiffWriter(file, bigtiff=is_big, byteorder=order) as writer:  # type: ignore[arg-type]
        # The maker's note keeps its offset, so the pages come after it.
        file.write(fixed[file.seek(0, io.SEEK_END) :])
        for frame in frames:
            tags = exif.read(frame.metadata.exif)[0]
            if frame is not raster and exif.drop_fixed_note(tags):
                losses.append("The maker's notes of the later pages are left out.")
            directories.append(tags.inner)
            pixels, layout = _page(frame, frames)
            description, is_whole = "", stack.describes(raster.count)
            if frame is raster:
                description = stack.description_of(pixels, frame.metadata.placement, is_whole)
                if stack.is_ome and not description:
                    losses.append("Left out, because it no longer fits: the OME description.")
            is_planar = layout["planarconfig"] == "separate"
            writer.write(
                **compressed(pixels if is_planar else [pixels], order),
                shape=pixels.shape,
                iccprofile=frame.metadata.profile,
                description=description.encode() or None,
                software=False,
                metadata=None,
                extratags=extra_tags(frame.metadata, tags, bool(description), is_whole),
                **layout,
                **_scale(frame.metadata),
            )
    append_directories(file, directories, order, is_big)
    return losses


def _page(frame: Raster, later: Iterator[Raster]) -> tuple[Array, dict[str, Any]]:
    """Frames that were the bands of one page become that again."""
    pixels, extras = frame.pixels, TiffExtras.of(frame.metadata)
    if extras.bands > 1 and frame.count > 1 and pixels.ndim == 2:
        bands = [pixels, *(each.pixels for each in islice(later, extras.bands - 1))]
        return np.stack(bands, 0 if extras.is_planar else 2), {
            "photometric": "minisblack",
            "planarconfig": "separate" if extras.is_planar else "contig",
            "extrasamples": ["unspecified"] * (len(bands) - 1),
        }
    last = "unassalpha" if frame.alpha else "unspecified"
    return pixels, {
        "photometric": "minisblack" if colour_count(pixels) == 1 else "rgb",
        "planarconfig": "contig" if pixels.ndim == 3 else None,
        "extrasamples": [last] if has_alpha(pixels) else None,
    }


def _scale(metadata: FileMetadata) -> dict[str, Any]:
    dots, unit = metadata.resolution, "inch"
    if scale := TiffExtras.of(metadata).scale:  # its unit is in the description
        sides = (metadata.placement or Placement()).pixel_sides(1 / scale[0], 1 / scale[1])
        dots, unit = (1 / sides[0], 1 / sides[1]), "none"
    elif dots is None:
        dots, unit = (1, metadata.pixel_aspect), "none"
    elif metadata.is_measured:
        dots, unit = (dots[0] / 2.54, dots[1] / 2.54), "centimeter"
    return {"resolution": dots, "resolutionunit": unit}
