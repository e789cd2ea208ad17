"""HEIC and HEIF."""

from typing import Any, BinaryIO

import numpy as np
import pillow_heif

from culens.files.decoders import cicp
from culens.files.decoders.boxes import largest_picture
from culens.files.decoders.decoded import (
    Decoded,
    check_frame,
    check_size,
    fill_range,
    unpremultiply,
)


def decode(file: BinaryIO, frame: int) -> Decoded:
    check_size(*largest_picture(file))
    file.seek(0)
    container = pillow_heif.open_heif(file, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    pictures = sorted(container, key=lambda picture: not picture.info["primary"])
    check_frame(frame, len(pictures))
    picture: Any = pictures[frame]
    check_size(*picture.size)
    pixels = fill_range(np.array(picture)[:, : picture.size[0]], picture.info["bit_depth"])
    # libheif has already turned the pixels upright.
    decoded = Decoded(
        unpremultiply(pixels) if picture.premultiplied_alpha else pixels,
        "HEIF",
        profile=picture.info.get("icc_profile"),
        exif=picture.info.get("exif"),
        frame_count=len(pictures),
    )
    codes = picture.info.get("nclx_profile", {})
    return cicp.interpret(
        decoded, codes.get("color_primaries"), codes.get("transfer_characteristics")
    )
