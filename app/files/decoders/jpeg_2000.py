"""JPEG 2000."""

import re
from dataclasses import replace
from typing import BinaryIO

from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

from culens.files.decoders import pillow
from culens.files.decoders.boxes import boxes
from culens.files.decoders.decoded import CUT_OFF, Decoded
from culens.files.decoders.scaling import fill_range
from culens.files.libraries import codecs
from culens.model.errors import FileError

_IDENTIFIERS = {
    b"JpgTiffExif->JP2": "exif",
    bytes.fromhex("be7acfcb97a942e89c71999491e3afac"): "xmp",
}


def decode_still(file: BinaryIO) -> Decoded:
    header = pillow.open_header(file, Jpeg2KImageFile)
    file.seek(0)
    data = file.read()
    # Pillow tells neither the depth nor the profile, and it cuts deep colour to 8 bits.
    size_segment = re.search(rb"\xff\x4f\xff\x51.{38}(.)", data, re.DOTALL)
    if size_segment is None:
        raise FileError(CUT_OFF)
    if box := re.search(rb"colr\x02..(....)", data[: size_segment.start()], re.DOTALL):
        header.info["icc_profile"] = data[box.start(1) : box.start(1) + int.from_bytes(box[1])]
    for name, length in boxes(file) if data[4:6] == b"jP" else ():
        kind = _IDENTIFIERS.get(file.read(16)) if name == b"uuid" else None
        if kind:
            header.info[kind] = file.read(length - 16)
    header.info.pop("comment", None)  # the encoder's name
    bits = (size_segment[1][0] & 0x7F) + 1
    if bits <= 8:
        pixels = pillow.read_pixels(file, header)
    else:
        pixels = fill_range(codecs().jpeg2k_decode(data), bits)
    # The stored order of rows is the only one that JPEG 2000 knows.
    return replace(pillow.describe(header, pixels, "JPEG 2000"), orientation=1)
