"""Camera raw files, developed to 16-bit sRGB with the camera's white balance."""

import contextlib
import re
from typing import BinaryIO

import rawpy

from culens.errors import FileError
from culens.files.decoders.decoded import RAW, Decoded, check_size
from culens.files.metadata import exif, jpeg_segments

_XMP = re.compile(rb"<x:xmpmeta.*?</x:xmpmeta>", re.DOTALL)
_HEADER_BYTES = 2**20


def decode_still(file: BinaryIO) -> Decoded:
    data = file.read()
    file.seek(0)
    block, unread = exif.from_tiff(data)
    with rawpy.RawPy() as raw:
        try:
            raw.open_buffer(file)
            check_size(raw.sizes.raw_width, raw.sizes.raw_height)
            raw.unpack()
        except rawpy.LibRawFileUnsupportedError:
            raise FileError(
                "LibRaw does not know this camera or compression, or the file is damaged"
            ) from None
        pixels = raw.postprocess(use_camera_wb=True, output_bps=16, gamma=(2.4, 12.92))
        if not exif.has_camera_tags(block):
            block = _exif_of_preview(raw) or block
    # LibRaw has already turned the pixels upright.
    return Decoded(
        pixels,
        file_format=RAW,
        exif=block,
        xmp=found[0] if (found := _XMP.search(data, 0, _HEADER_BYTES)) else None,
        unread_tags=unread if block else ("the camera's EXIF data",),
    )


def _exif_of_preview(raw: rawpy.RawPy) -> bytes | None:
    """Fujifilm and Panasonic keep the EXIF in the embedded JPEG."""
    with contextlib.suppress(rawpy.LibRawError):
        if isinstance(preview := raw.extract_thumb().data, bytes):
            segments = jpeg_segments.segments_of(preview)
            return next((each.content for each in segments if each.is_of(jpeg_segments.EXIF)), None)
    return None
