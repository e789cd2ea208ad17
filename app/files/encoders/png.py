"""PNG and APNG."""

import itertools
import struct
from collections.abc import Iterator
from fractions import Fraction
from typing import BinaryIO

import numpy as np

from culens.files.encoders.raster import Raster, bare, changes
from culens.files.libraries import codecs
from culens.files.metadata.png_chunks import SIGNATURE, Chunk, chunks_of, metadata_chunks
from culens.model.samples import Array

# Higher levels take several times as long on a photograph, to save a few percent.
_LEVEL = 3
_LARGEST = 2**16 - 1  # of a delay's numerator and denominator


def encode(file: BinaryIO, raster: Raster, later: Iterator[Raster]) -> None:
    file.write(SIGNATURE)
    file.writelines(map(Chunk.packed, _chunks(raster, later)))


def _chunks(raster: Raster, later: Iterator[Raster]) -> Iterator[Chunk]:
    numbers = itertools.count()
    for frame, left, top, pixels in changes(raster, later):
        header, *rest = chunks_of(_still(pixels))
        if frame is raster:
            yield header
            if raster.codes:
                yield Chunk(b"cICP", bytes([*raster.codes, 0, 1]))  # RGB of full range
            if nits := raster.peak_nits:
                yield Chunk(b"cLLI", struct.pack(">II", nits * 10_000, 0))
            yield from metadata_chunks(raster.metadata)
        if raster.count > 1:
            if frame is raster:
                yield Chunk(b"acTL", struct.pack(">II", raster.count, raster.metadata.plays))
            seconds = min(frame.seconds, _LARGEST)
            delay = Fraction(seconds).limit_denominator(int(_LARGEST / max(seconds, 1)))
            control = next(numbers), *pixels.shape[1::-1], left, top, *delay.as_integer_ratio()
            yield Chunk(b"fcTL", struct.pack(">5I2H2x", *control))
        for chunk in rest:
            if chunk.name == b"IDAT" and frame is raster:
                yield chunk
            elif chunk.name == b"IDAT":
                yield Chunk(b"fdAT", next(numbers).to_bytes(4) + chunk.content)
    yield Chunk(b"IEND", b"")


def _still(pixels: Array) -> bytes:
    if pixels.dtype == np.uint8 or pixels.ndim == 2:
        return bare(pixels, ".png", compress_level=_LEVEL)
    return bytes(codecs().png_encode(pixels, level=_LEVEL))  # imageio cannot write 16-bit colour
