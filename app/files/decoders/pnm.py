"""PBM, PGM and PPM."""

import os
from typing import BinaryIO

import cv2
import numpy as np
from PIL.PpmImagePlugin import PpmImageFile

from culens.files.decoders import pillow
from culens.files.decoders.decoded import CUT_OFF, Decoded
from culens.files.decoders.scaling import stretch
from culens.model.errors import FileError


def decode_still(file: BinaryIO) -> Decoded:
    header = pillow.open_header(file, PpmImageFile)
    _, _, start, arguments = vars(header)["tile"][0]
    white = arguments[-1] if isinstance(arguments, tuple) else 0
    if header.mode == "I" and not white:
        white = 65535
    if white <= 255:
        return pillow.describe(header, pillow.read_pixels(file, header), "PNM")
    # Pillow cuts deep colour to 8 bits.
    samples = header.width * header.height * len(header.getbands())
    if file.seek(0, os.SEEK_END) < start + 2 * samples - 1:
        raise FileError(CUT_OFF)
    file.seek(0)
    flags = cv2.IMREAD_COLOR_RGB if header.mode == "RGB" else cv2.IMREAD_GRAYSCALE
    pixels = cv2.imdecode(np.frombuffer(file.read(), np.uint8), flags | cv2.IMREAD_ANYDEPTH)
    if pixels is None:
        raise FileError(CUT_OFF)
    return pillow.describe(header, stretch(pixels, white), "PNM")
