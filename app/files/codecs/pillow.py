"""What the decoders that lean on Pillow share.

Pillow's limit on pixels is below real panoramas, and changing it would affect the whole process.
So a header is read by its plugin's class, which does not check the limit.
"""

from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import PIL.Image
from PIL.ImageFile import ImageFile

from culens.files.codecs.decoding import Decoded, check_size
from culens.files.metadata import exif
from culens.files.metadata.privacy import decoded_text
from culens.files.metadata.record import CMYK, names_where
from culens.files.profiles import cmyk_to_srgb
from culens.model.samples import Array


def open_header(file: BinaryIO, plugin: type[ImageFile]) -> ImageFile:
    file.seek(0)
    header = plugin(file)
    check_size(*header.size)
    return header


def read_pixels(file: BinaryIO, header: ImageFile) -> Array:
    """A still picture as grey or RGB, with alpha where the file declares any."""
    import imageio.v3

    mode, limit = mode_for(header), PIL.Image.MAX_IMAGE_PIXELS
    # imageio would enforce the limit, and it fails on damaged EXIF.
    if "exif" in header.info or (limit is not None and header.width * header.height > limit):
        pixels = np.array(header.convert(mode))
    else:
        file.seek(0)
        changed = None if mode == header.mode else mode
        pixels = imageio.v3.imread(file, plugin="pillow", index=0, mode=changed)
    return cmyk_to_srgb(pixels, header.info.get("icc_profile")) if mode == "CMYK" else pixels


def describe(header: ImageFile, pixels: Array, file_format: str, **fields: Any) -> Decoded:
    """The pixels together with what the header says about them, unless `fields` say otherwise."""
    data, dots = header.info.get("exif"), header.info.get("dpi")
    comment = header.info.get("id_section") or header.info.get("comment")
    decoded = Decoded(
        pixels,
        file_format=file_format,
        orientation=exif.orientation(data),
        profile=header.info.get("icc_profile"),
        exif=data,
        xmp=header.info.get("xmp"),
        text=(("Comment", decoded_text(comment)),) if comment else (),
        resolution=(float(dots[0]), float(dots[1])) if dots else exif.resolution(data),
        unread_parts=names_where({CMYK: header.mode == "CMYK"}),
    )
    return replace(decoded, **fields)


def mode_for(header: ImageFile) -> str:
    if header.mode in ("CMYK", "F", "I;16"):
        return header.mode
    grey = header.mode in ("1", "L", "LA")
    return ("L" if grey else "RGB") + ("A" if header.has_transparency_data else "")
