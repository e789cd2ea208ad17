"""BMP, and DIB, which is BMP without its first header."""

import struct
from typing import BinaryIO

import PIL
from PIL.BmpImagePlugin import BmpImageFile, DibImageFile

from culens.files.decoders import pillow
from culens.files.decoders.decoded import Decoded, check_size
from culens.files.libraries import codecs
from culens.model.errors import FileError

_RLE4 = 2


def decode_still(file: BinaryIO) -> Decoded:
    is_bare = file.read(2) != b"BM"
    try:
        header = pillow.open_header(file, DibImageFile if is_bare else BmpImageFile)
    except OSError as error:
        if is_bare or "bitfields" not in str(error):
            raise
        # Pillow knows only the usual orders of channels.
        file.seek(18)
        width, height = struct.unpack("<ii", file.read(8))
        check_size(width, abs(height))
        file.seek(0)
        return Decoded(codecs().bmp_decode(file.read()), file_format="BMP")
    # Pillow 12 loses its place after a run of odd length.
    if header.info["compression"] == _RLE4 and PIL.__version__.startswith("12."):
        raise FileError("compressed 4-bit BMP needs pillow 13.0 or newer")
    return pillow.describe(header, pillow.read_pixels(file, header), str(header.format))
