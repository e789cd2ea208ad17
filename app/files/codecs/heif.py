"""HEIC and HEIF."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import pillow_heif

from culens.files.channels import fill_range, unpremultiply
from culens.files.codecs import cicp
from culens.files.codecs.boxes import largest_picture, main_properties, unread_items
from culens.files.codecs.decoding import Decoded, check_frame, check_size
from culens.files.metadata import exif
from culens.files.metadata.record import depth_name


def decode(file: BinaryIO, first: int) -> Iterator[Decoded]:
    check_size(*largest_picture(file))
    unread = unread_items(file)
    properties = main_properties(file)
    is_turned = b"imir" in properties or any(properties.get(b"irot", b""))
    nits = cicp.declared_peak(properties.get(b"clli", b"")[:2], properties.get(b"mdcv", b""))
    file.seek(0)
    container = pillow_heif.open_heif(file, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    pictures: list[Any] = sorted(container, key=lambda picture: not picture.info["primary"])
    check_frame(first, len(pictures))
    for picture in pictures[first:]:
        check_size(*picture.size)
        pixels = fill_range(np.array(picture)[:, : picture.size[0]], picture.info["bit_depth"])
        decoded = Decoded(
            unpremultiply(pixels) if picture.premultiplied_alpha else pixels,
            file_format="HEIF",
            depth=depth_name(picture.info["bit_depth"]),
            orientation=0 if is_turned else 1,
            is_upright=True,
            profile=picture.info.get("icc_profile"),
            exif=picture.info.get("exif"),
            xmp=picture.info.get("xmp"),
            resolution=exif.resolution(picture.info.get("exif")),
            unread_parts=unread,
            frame_count=len(pictures),
        )
        codes = picture.info.get("nclx_profile", {})
        primaries, transfer = codes.get("color_primaries"), codes.get("transfer_characteristics")
        yield cicp.interpret(decoded, primaries, transfer, peak_nits=nits)
