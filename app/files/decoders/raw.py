"""Camera raw files, developed with the camera's white balance."""

import contextlib
import io
import re
from typing import BinaryIO

import numpy as np
import rawpy

from culens.errors import FileError
from culens.files.decoders import jpeg
from culens.files.decoders.decoded import RAW, Decoded, check_size
from culens.files.metadata import exif, jpeg_segments
from culens.files.metadata.record import Raw
from culens.samples import Array

_XMP = re.compile(rb"<x:xmpmeta.*?</x:xmpmeta>", re.DOTALL)
_HEADER_BYTES = 2**20
_ORIENTATIONS = {0: 1, 1: 2, 2: 4, 3: 3, 4: 5, 5: 8, 6: 6, 7: 7}  # LibRaw's flips, as EXIF's


def decode_still(file: BinaryIO, raw: Raw = None, enough_side: int | None = None) -> Decoded:
    """By default to 16-bit sRGB, brightened until 1% of it clips."""
    data = file.read()
    file.seek(0)
    block, unread = exif.from_tiff(data)
    lacks_tags = not exif.has_camera_tags(block)
    with rawpy.RawPy() as opened:
        try:
            opened.open_buffer(file)
            check_size(opened.sizes.raw_width, opened.sizes.raw_height)
            embedded = _embedded(opened) if raw == "preview" or lacks_tags else None
            preview = _preview(embedded, enough_side) if raw == "preview" else None
            # LibRaw turns only what it develops upright.
            orientation = 1 if preview is None else _ORIENTATIONS.get(opened.sizes.flip, 1)
            is_halved = raw == "preview" or bool(enough_side)
            pixels = _developed(opened, raw, is_halved) if preview is None else preview
        except rawpy.LibRawFileUnsupportedError:
            raise FileError(
                "LibRaw does not know this camera or compression, or the file is damaged"
            ) from None
    if lacks_tags and isinstance(embedded, bytes):
        # Fujifilm and Panasonic keep the EXIF in the embedded JPEG.
        segments = jpeg_segments.segments_of(embedded)
        block = next((each.content for each in segments if each.is_of(jpeg_segments.EXIF)), block)
    return Decoded(
        pixels,
        orientation=orientation,
        linear=raw == "linear",
        file_format=RAW,
        raw=raw,
        reduction=0.5 if is_halved else 1,
        exif=block,
        xmp=found[0] if (found := _XMP.search(data, 0, _HEADER_BYTES)) else None,
        unread_tags=unread if block else ("the camera's EXIF data",),
    )


def _developed(opened: rawpy.RawPy, raw: Raw, is_halved: bool) -> Array:
    opened.unpack()
    if raw != "linear":
        return np.asarray(
            opened.postprocess(
                use_camera_wb=True, output_bps=16, gamma=(2.4, 12.92), half_size=is_halved
            )
        )
    pixels = opened.postprocess(
        use_camera_wb=True,
        output_bps=16,
        gamma=(1, 1),
        half_size=is_halved,
        no_auto_bright=True,
        adjust_maximum_thr=0,
        highlight_mode=rawpy.HighlightMode.Blend,
    )
    # LibRaw darkens until the most amplified channel fits. Here the sensor's white is 1 again.
    gains = opened.camera_whitebalance[:3]
    gains = gains if min(gains) > 0 else opened.daylight_whitebalance[:3]
    headroom = max(gains) / min(gains) if min(gains) > 0 and pixels.shape[2] > 1 else 1
    return np.asarray(pixels * np.float32(headroom / 65535))


def _embedded(opened: rawpy.RawPy) -> bytes | Array | None:
    """Call it once for a file. A second time LibRaw reads memory that it has freed."""
    with contextlib.suppress(rawpy.LibRawError):
        preview = opened.extract_thumb().data
        return preview if isinstance(preview, bytes) else np.array(preview)
    return None


def _preview(embedded: bytes | Array | None, enough_side: int | None) -> Array | None:
    if not isinstance(embedded, bytes):
        return embedded
    with contextlib.suppress(Exception):  # a damaged preview must not bar the sensor's data
        return next(jpeg.decode(io.BytesIO(embedded), 0, enough_side)).pixels
    return None
