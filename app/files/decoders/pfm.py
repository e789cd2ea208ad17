"""Portable float maps."""

import re
from typing import BinaryIO

import numpy as np

from culens.files.decoders.decoded import CUT_OFF, Decoded, check_size
from culens.model.errors import FileError

_GAP = rb"(?:\s|#[^\n]*\n)+"
_HEADER = re.compile(rb"P([Ff])%b(\d+)%b(\d+)%b(\S+)[ \t\r]*\n" % (_GAP, _GAP, _GAP))


def decode_still(file: BinaryIO) -> Decoded:
    if not (header := _HEADER.match(file.read(4096))):
        raise FileError(CUT_OFF)
    shape = int(header[3]), int(header[2]), 3 if header[1] == b"F" else 1
    check_size(shape[1], shape[0])
    # The scale's sign gives the byte order. Its size is a unit, and the numbers stay as they are.
    pixels = np.empty(shape, "<f4" if float(header[4]) < 0 else ">f4")
    file.seek(header.end())
    if len(data := file.read(pixels.nbytes)) < pixels.nbytes:
        raise FileError(CUT_OFF)
    pixels[::-1] = np.frombuffer(data, pixels.dtype).reshape(shape)
    return Decoded(pixels, file_format="PFM")
