"""PNG and APNG."""

import os
import struct
from typing import BinaryIO

from culens.errors import FileError
from culens.files.decoders import cicp, pillow
from culens.files.decoders.decoded import CUT_OFF, Decoded, codecs

_GREY = 0


def decode(file: BinaryIO, frame: int) -> Decoded:
    header = pillow.open_header(file, "PNG")
    chunks = _chunks(file, b"IHDR", b"tRNS", b"eXIf", b"cICP")
    if b"eXIf" in chunks:
        # It may follow the pixels, where Pillow's header does not reach.
        header.info["exif"] = chunks[b"eXIf"]
    elif text := header.info.get("Raw profile type exif"):
        header.info["exif"] = bytes.fromhex("".join(text.split()[2:]))
    bits, colour_type = chunks[b"IHDR"][8:10]
    # Pillow cuts 16-bit colour to 8 bits, and misses the transparent value at other depths than 8.
    needs_libpng = bits != 8 and b"tRNS" in chunks if colour_type == _GREY else bits == 16
    if needs_libpng and frame == 0:
        file.seek(0)
        pixels = codecs().png_decode(file.read())
    else:
        pixels = pillow.read_pixels(file, header, frame)
    decoded = pillow.describe(header, pixels)
    return cicp.interpret(decoded, *chunks[b"cICP"][:2]) if b"cICP" in chunks else decoded


def _chunks(file: BinaryIO, *wanted: bytes) -> dict[bytes, bytes]:
    found = {}
    size = file.seek(0, os.SEEK_END)
    file.seek(8)
    while len(start := file.read(8)) == 8:
        length, name = struct.unpack(">I4s", start)
        if name == b"IEND":
            break
        end = file.tell() + length + 4
        if end > size:
            raise FileError(CUT_OFF)
        if name in wanted:
            found[name] = file.read(length)
        file.seek(end)
    return found
