"""Radiance HDR."""

import re
from typing import BinaryIO

from culens.errors import FileError
from culens.files.decoders.decoded import CUT_OFF, Decoded, check_frame, check_size, codecs

_SCAN_ORDERS = [b"-Y+X", b"-Y-X", b"+Y-X", b"+Y+X", b"+X-Y", b"-X-Y", b"-X+Y", b"+X+Y"]


def decode(file: BinaryIO, frame: int) -> Decoded:
    check_frame(frame, 1)
    line = re.search(rb"\n([-+][XY]) +(\d+) +([-+][XY]) +(\d+)\r?\n", file.read(2**20))
    if line is None:
        raise FileError(CUT_OFF)
    rows, columns = int(line[2]), int(line[4])
    check_size(columns, rows)
    # Older releases of imagecodecs know only the usual scan order.
    header = b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y %d +X %d\n" % (rows, columns)
    file.seek(line.end())
    pixels = codecs().rgbe_decode(header + file.read())
    orientation = _SCAN_ORDERS.index(line[1] + line[3]) + 1
    return Decoded(pixels, "Radiance", orientation=orientation, linear=True)
