"""BMP."""

from typing import BinaryIO

import numpy as np

from culens.files.channels import has_alpha, with_rgb
from culens.files.decoders.decoded import codecs
from culens.files.encoders.picture import Picture, through_imageio

_INCHES_PER_METRE = 1 / 0.0254


def encode(file: BinaryIO, picture: Picture) -> None:
    if not has_alpha(picture.pixels):
        file.write(through_imageio(picture, picture.pixels, ".bmp"))
        return
    # imageio would write a header that declares no alpha.
    dots = picture.resolution and [round(dots * _INCHES_PER_METRE) for dots in picture.resolution]
    file.write(codecs().bmp_encode(np.ascontiguousarray(with_rgb(picture.pixels)), ppm=dots))
