"""WebP. Quality 100 is lossless."""

from typing import BinaryIO

import numpy as np

from culens.files.encoders.picture import Picture, through_imageio
from culens.filters.framework.channels import as_rgb


def encode(file: BinaryIO, picture: Picture) -> None:
    # `exact` keeps the colours under transparent pixels.
    lossless = {"lossless": True, "exact": True}
    settings = lossless if picture.quality == 100 else {"quality": picture.quality}
    pixels = as_rgb(np.atleast_3d(picture.pixels))
    file.write(through_imageio(picture, pixels, ".webp", **settings))
