"""AVIF, at 8 bits or at 12."""

from dataclasses import replace
from typing import BinaryIO

import numpy as np
from PIL.ExifTags import Base

from culens.files import exif
from culens.files.decoders.decoded import codecs
from culens.files.encoders.picture import Picture, through_imageio
from culens.samples import from_unit, to_unit

_SPEED = 8


def encode(file: BinaryIO, picture: Picture) -> None:
    pixels, quality = picture.pixels, picture.quality
    if pixels.dtype == np.uint8:
        tags = exif.parse(picture.exif)
        # On finding this tag Pillow rewrites the block, and spoils its text.
        if tags.pop(Base.Orientation, None):
            picture = replace(picture, exif=exif.serialise(tags))
        colour = {"subsampling": "4:4:4"} if pixels.ndim == 3 else {}
        file.write(
            through_imageio(picture, pixels, ".avif", quality=quality, speed=_SPEED, **colour)
        )
        return
    if picture.profile and not hasattr(codecs(), "avif_info"):
        raise OSError("12-bit AVIF with a profile needs Python 3.12 or newer; choose depth 8")
    profile = {"iccprofile": picture.profile} if picture.profile else {}
    samples = from_unit(to_unit(pixels), np.uint16, (0, 4095))
    file.write(codecs().avif_encode(samples, quality, speed=_SPEED, bitspersample=12, **profile))
