"""HEIC and HEIF."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import pillow_heif

from culens.files.decoders import cicp
from culens.files.decoders.boxes import largest_picture, unread_items
from culens.files.decoders.decoded import Decoded, check_frame, check_size
from culens.files.decoders.scaling import fill_range, unpremultiply
from culens.files.metadata import exif


def decode(file: BinaryIO, first: int) -> Iterator[Decoded]:
    check_size(*largest_picture(file))
    unread = unread_items(file)
    file.seek(0)
    container = pillow_heif.open_heif(file, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    pictures: list[Any] = sorted(container, key=lambda picture: not picture.info["primary"])
    check_frame(first, len(pictures))
    for picture in pictures[first:]:
        check_size(*picture.size)
        pixels = fill_range(np.array(picture)[:, : picture.size[0]], picture.info["bit_depth"])
        # libheif has already turned the pixels upright.
        decoded = Decoded(
            unpremultiply(pixels) if picture.premultiplied_alpha else pixels,
            file_format="HEIF",
            profile=picture.info.get("icc_profile"),
            exif=picture.info.get("exif"),
            xmp=picture.info.get("xmp"),
            resolution=exif.resolution(picture.info.get("exif")),
            unread_parts=unread,
            frame_count=len(pictures),
        )
        codes = picture.info.get("nclx_profile", {})
        yield cicp.interpret(
            decoded, codes.get("color_primaries"), codes.get("transfer_characteristics")
        )
