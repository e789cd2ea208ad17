"""WebP. Quality 100 is lossless."""

from typing import BinaryIO

from culens.files.channels import with_rgb
from culens.files.encoders.picture import Picture, through_imageio


def encode(file: BinaryIO, picture: Picture) -> None:
    # `exact` keeps the colours under transparent pixels.
    lossless = {"lossless": True, "exact": True}
    settings = lossless if picture.quality == 100 else {"quality": picture.quality}
    file.write(through_imageio(picture, with_rgb(picture.pixels), ".webp", **settings))
