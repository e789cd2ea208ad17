"""JPEG 2000."""

import re
from typing import BinaryIO

from culens.errors import FileError
from culens.files.decoders import pillow
from culens.files.decoders.decoded import CUT_OFF, Decoded, check_frame, codecs, fill_range


def decode(file: BinaryIO, frame: int) -> Decoded:
    check_frame(frame, 1)
    header = pillow.open_header(file, "JPEG2000")
    file.seek(0)
    data = file.read()
    # Pillow tells neither the depth nor the profile, and it cuts deep colour to 8 bits.
    size_segment = re.search(rb"\xff\x4f\xff\x51.{38}(.)", data, re.DOTALL)
    if size_segment is None:
        raise FileError(CUT_OFF)
    if box := re.search(rb"colr\x02..(....)", data[: size_segment.start()], re.DOTALL):
        header.info["icc_profile"] = data[box.start(1) : box.start(1) + int.from_bytes(box[1])]
    bits = (size_segment[1][0] & 0x7F) + 1
    if bits <= 8:
        return pillow.describe(header, pillow.read_pixels(file, header, 0))
    return pillow.describe(header, fill_range(codecs().jpeg2k_decode(data), bits))
