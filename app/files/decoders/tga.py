"""TGA. It has no signature, so every file that no other decoder claims comes here."""

from collections.abc import Iterator
from typing import BinaryIO

from PIL.TgaImagePlugin import TgaImageFile

from culens.files.decoders import pillow
from culens.files.decoders.decoded import NO_IMAGE, Decoded, check_frame
from culens.model.errors import FileError


def decode(file: BinaryIO, first: int) -> Iterator[Decoded]:
    try:
        header = pillow.open_header(file, TgaImageFile)
    except SyntaxError:
        raise FileError(NO_IMAGE) from None
    if not header.tile:
        raise FileError(NO_IMAGE)
    check_frame(first, 1)
    yield pillow.describe(header, pillow.read_pixels(file, header), "TGA")
