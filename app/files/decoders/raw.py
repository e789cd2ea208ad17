"""Camera raw files, developed with the camera's white balance, or else for daylight."""

import contextlib
import io
from typing import BinaryIO

import numpy as np
import rawpy

from culens.files.decoders import jpeg
from culens.files.decoders.decoded import RAW, Decoded, check_size
from culens.files.metadata import raw_tags
from culens.files.metadata.record import Raw
from culens.model.errors import FileError
from culens.model.samples import Array

_ORIENTATIONS = {0: 1, 1: 2, 2: 4, 3: 3, 4: 5, 5: 8, 6: 6, 7: 7}  # LibRaw's flips, as EXIF's


def decode_still(file: BinaryIO, raw: Raw = None, enough_side: int | None = None) -> Decoded:
    """By default to 16-bit sRGB, brightened until 1% of it clips."""
    data = file.read()
    file.seek(0)
    with rawpy.RawPy() as opened:
        try:
            opened.open_buffer(file)
            check_size(opened.sizes.raw_width, opened.sizes.raw_height)
            orientation = _ORIENTATIONS.get(opened.sizes.flip, 1)
            preview = _preview(_embedded(opened), enough_side) if raw == "preview" else None
            is_halved = raw == "preview" or bool(enough_side)
            pixels = _developed(opened, raw, is_halved) if preview is None else preview
            # To tell its tags LibRaw unpacks the whole file, which a preview cannot wait for.
            fields = raw_tags.read_metadata(data, opened if preview is None else None)
        except rawpy.LibRawFileUnsupportedError:
            raise FileError(
                "LibRaw does not know this camera or compression, or the file is damaged"
            ) from None
    return Decoded(
        pixels,
        orientation=orientation,
        is_upright=preview is None,  # LibRaw turns only what it develops
        linear=raw == "linear",
        file_format=RAW,
        raw=raw,
        reduction=0.5 if is_halved else 1,
        **fields,
    )


def _developed(opened: rawpy.RawPy, raw: Raw, is_halved: bool) -> Array:
    opened.unpack()
    # Asked for a white balance that the camera did not record, LibRaw takes the scene for grey.
    has_balance = min(opened.camera_whitebalance[:3]) > 0
    settings = {"use_camera_wb": has_balance, "output_bps": 16, "half_size": is_halved}
    if raw != "linear":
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
