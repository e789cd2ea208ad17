"""PNG and APNG."""

import itertools
import struct
from collections.abc import Iterator
from fractions import Fraction
from typing import BinaryIO

import numpy as np

from culens.files.decoders.decoded import codecs
from culens.files.encoders.picture import Picture, bare, changes
from culens.files.png_chunks import SIGNATURE, Chunk, chunks_of, metadata_chunks
from culens.samples import Array

# Higher levels take several times as long on a photograph, to save a few percent.
_LEVEL = 3
_LARGEST = 2**16 - 1  # of a delay's numerator and denominator


def encode(file: BinaryIO, picture: Picture, later: Iterator[Picture]) -> None:
    file.write(SIGNATURE)
    file.writelines(map(Chunk.packed, _chunks(picture, later)))


def _chunks(picture: Picture, later: Iterator[Picture]) -> Iterator[Chunk]:
    numbers = itertools.count()
    for frame, left, top, pixels in changes(picture, later):
        header, *rest = chunks_of(_still(pixels))
        if frame is picture:
            yield header
            yield from metadata_chunks(picture.metadata)
        if picture.count > 1:
            if frame is picture:
                yield Chunk(b"acTL", struct.pack(">II", picture.count, picture.metadata.plays))
            seconds = min(frame.seconds, _LARGEST)
            delay = Fraction(seconds).limit_denominator(int(_LARGEST / max(seconds, 1)))
            control = next(numbers), *pixels.shape[1::-1], left, top, *delay.as_integer_ratio()
            yield Chunk(b"fcTL", struct.pack(">5I2H2x", *control))
        for chunk in rest:
            if chunk.name == b"IDAT" and frame is picture:
                yield chunk
            elif chunk.name == b"IDAT":
                yield Chunk(b"fdAT", next(numbers).to_bytes(4) + chunk.content)
    yield Chunk(b"IEND", b"")


def _still(pixels: Array) -> bytes:
    if pixels.dtype == np.uint8 or pixels.ndim == 2:
        return bare(pixels, ".png", compress_level=_LEVEL)
    return bytes(codecs().png_encode(pixels, level=_LEVEL))  # imageio cannot write 16-bit colour
