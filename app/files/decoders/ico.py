"""Windows icons. The largest of their pictures is the image."""

from dataclasses import replace
from typing import BinaryIO

from PIL.IcoImagePlugin import IcoImageFile

from culens.files.decoders import pillow
from culens.files.decoders.decoded import Decoded


def decode_still(file: BinaryIO) -> Decoded:
    has_others = int.from_bytes(file.read(6)[4:], "little") > 1
    header = pillow.open_header(file, IcoImageFile)
    decoded = pillow.describe(header, pillow.read_pixels(file, header), "ICO")
    return replace(decoded, unread_parts=("the icon's other sizes",) * has_others)
