"""BMP."""

from typing import BinaryIO

import numpy as np

from culens.files.channels import has_alpha
from culens.files.decoders.decoded import codecs
from culens.files.encoders.picture import Picture, through_imageio
from culens.filters.framework.channels import as_rgb

_INCHES_PER_METRE = 1 / 0.0254


def encode(file: BinaryIO, picture: Picture) -> None:
    if not has_alpha(picture.pixels):
        file.write(through_imageio(picture, picture.pixels, ".bmp"))
        return
    # imageio would write a header that declares no alpha.
    dots = picture.resolution and [round(dots * _INCHES_PER_METRE) for dots in picture.resolution]
    file.write(codecs().bmp_encode(np.ascontiguousarray(as_rgb(picture.pixels)), ppm=dots))
