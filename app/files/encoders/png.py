"""PNG."""

from typing import BinaryIO

import numpy as np

from culens.files.decoders.decoded import codecs
from culens.files.encoders.picture import Picture, through_imageio

# Higher levels take several times as long on a photograph, to save a few percent.
_LEVEL = 3
_HEADER_END = 33


def encode(file: BinaryIO, picture: Picture) -> None:
    pixels = picture.pixels
    if pixels.dtype == np.uint8 or pixels.ndim == 2:
        file.write(through_imageio(picture, pixels, ".png", compress_level=_LEVEL))
        return
    # imageio cannot write 16-bit colour, and imagecodecs no metadata.
    body = memoryview(codecs().png_encode(pixels, level=_LEVEL))
    file.write(body[:_HEADER_END])
    file.write(_metadata_chunks(picture))
    file.write(body[_HEADER_END:])


def _metadata_chunks(picture: Picture) -> bytes:
    tiny = through_imageio(picture, np.zeros((1, 1), np.uint8), ".png")
    end = _HEADER_END
    while tiny[end + 4 : end + 8] != b"IDAT":
        end += 12 + int.from_bytes(tiny[end : end + 4])
    return tiny[_HEADER_END:end]
