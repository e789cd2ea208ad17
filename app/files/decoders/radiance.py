"""Radiance HDR."""

import re
from typing import BinaryIO

import numpy as np

from culens.files import profiles
from culens.files.decoders.decoded import CUT_OFF, Decoded, check_size
from culens.files.libraries import codecs
from culens.model.errors import FileError

_SCAN_ORDERS = [b"-Y+X", b"-Y-X", b"+Y-X", b"+Y+X", b"+X-Y", b"-X-Y", b"-X+Y", b"+X+Y"]
_NUMBER = rb"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
# What Radiance writes where it knows no better. Every viewer shows such a file as sRGB.
_OWN_PRIMARIES = (0.64, 0.33, 0.29, 0.60, 0.15, 0.06, 1 / 3, 1 / 3)


def decode_still(file: BinaryIO) -> Decoded:
    start = file.read(2**20)
    line = re.search(rb"\n([-+][XY]) +(\d+) +([-+][XY]) +(\d+)\r?\n", start)
    if line is None:
        raise FileError(CUT_OFF)
    rows, columns, header = int(line[2]), int(line[4]), start[: line.start()]
    check_size(columns, rows)
    # Older releases of imagecodecs know only the usual scan order.
    usual = b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y %d +X %d\n" % (rows, columns)
    file.seek(line.end())
    pixels = codecs().rgbe_decode(usual + file.read())
    points = tuple(_numbers(header, b"PRIMARIES")[-8:])
    if re.search(rb"^FORMAT=\s*32-bit_rle_xyze", header, re.MULTILINE):
        to_rgb = np.linalg.inv(profiles.to_xyz(profiles.SRGB_CHROMATICITIES))
        pixels, points = pixels @ to_rgb.T.astype(np.float32), ()
    if len(points) < 8 or not all(points[1::2]) or np.allclose(points, _OWN_PRIMARIES, atol=2e-3):
        points = ()
    orientation = _SCAN_ORDERS.index(line[1] + line[3]) + 1
    # A pixel's height over its width, once it is upright.
    tallness = float(np.prod(_numbers(header, b"PIXASPECT"))) or 1.0
    return Decoded(
        pixels,
        file_format="Radiance",
        orientation=orientation,
        linear=True,
        profile=profiles.described(points, gamma=1.0) if points else None,
        chromaticities=points or None,
        pixel_aspect=tallness if orientation > 4 else 1 / tallness,
    )


def _numbers(header: bytes, name: bytes) -> list[float]:
    lines = re.findall(rb"^%b=(.*)" % name, header, re.MULTILINE)
    return [float(number) for line in lines for number in re.findall(_NUMBER, line)]
