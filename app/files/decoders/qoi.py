"""The Quite OK Image format."""

import struct
from typing import BinaryIO

from culens.files.decoders.decoded import CUT_OFF, Decoded, check_size
from culens.files.libraries import codecs
from culens.model.errors import FileError

_END = bytes(7) + b"\1"


def decode_still(file: BinaryIO) -> Decoded:
    check_size(*struct.unpack(">4xII", file.read(12)))
    file.seek(0)
    data = file.read()
    if _END not in data[14:]:  # the library would repeat the last pixel to the end
        raise FileError(CUT_OFF)
    return Decoded(codecs().qoi_decode(data), file_format="QOI")
