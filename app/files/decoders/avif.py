"""AVIF."""

import re
import struct
from typing import BinaryIO

from culens.errors import FileError
from culens.files.decoders import cicp, pillow
from culens.files.decoders.boxes import largest_picture
from culens.files.decoders.decoded import Decoded, check_frame, check_size, codecs, fill_range
from culens.files.formats import AVIF


def decode(file: BinaryIO, frame: int) -> Decoded:
    width, height = largest_picture(file)
    check_size(width, height)
    if not AVIF.holds_size(width, height):
        raise FileError(
            f"{width}×{height} is past the limit of the AVIF library, {AVIF.size_limit}"
        )
    header = pillow.open_header(file, "AVIF")
    file.seek(0)
    data = file.read()
    # Pillow tells neither the depth nor the colour codes, and it cuts deep files to 8 bits.
    boxes = data.partition(b"mdat")[0]
    flags = [found[0] for found in re.findall(rb"av1C\x81.(.)", boxes, re.DOTALL)]
    bits = max((8 + 2 * (flag & 0x60).bit_count() for flag in flags), default=8)
    if bits > 8:
        check_frame(frame, pillow.frame_count(header))
        if pillow.frame_count(header) > 1:
            header.seek(frame)
            header.load()  # for the frame's duration
        if pillow.frame_count(header) > 1 and not hasattr(codecs(), "avif_info"):
            # The imagecodecs of Python 3.11 corrupts memory when it is asked for one frame.
            pixels = codecs().avif_decode(data)[frame]
        else:
            pixels = codecs().avif_decode(data, index=frame)
        pixels = fill_range(pixels, bits)
    else:
        pixels = pillow.read_pixels(file, header, frame)
    decoded = pillow.describe(header, pixels)
    if codes := re.search(rb"colrnclx(....)", boxes, re.DOTALL):
        return cicp.interpret(decoded, *struct.unpack(">HH", codes[1]))
    return decoded
