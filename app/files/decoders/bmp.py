"""BMP."""

import struct
from typing import BinaryIO

from culens.files.decoders import pillow
from culens.files.decoders.decoded import Decoded, check_frame, check_size, codecs


def decode(file: BinaryIO, frame: int) -> Decoded:
    check_frame(frame, 1)
    try:
        header = pillow.open_header(file, "BMP")
    except OSError as error:
        if "bitfields" not in str(error):
            raise
        # Pillow knows only the usual orders of channels.
        file.seek(18)
        width, height = struct.unpack("<ii", file.read(8))
        check_size(width, abs(height))
        file.seek(0)
        return Decoded(codecs().bmp_decode(file.read()), "BMP")
    return pillow.describe(header, pillow.read_pixels(file, header, 0))
