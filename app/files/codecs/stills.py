"""The simple formats that culens reads as one picture, and does not write."""

import math
import re
import struct
from typing import BinaryIO

import cv2
import numpy as np
from PIL.DdsImagePlugin import DdsImageFile
from PIL.IcoImagePlugin import IcoImageFile
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile
from PIL.PpmImagePlugin import PpmImageFile
from PIL.TgaImagePlugin import TgaImageFile

from culens.files import profiles
from culens.files.channels import fill_range, stretch
from culens.files.codecs import pillow
from culens.files.codecs.boxes import boxes
from culens.files.codecs.decoding import (
    CUT_OFF,
    NO_IMAGE,
    Decoded,
    check_size,
    read_into,
    read_rows,
    size_of,
)
from culens.files.libraries import imagecodecs
from culens.files.metadata.record import depth_name, names_where
from culens.files.threads import thread_count
from culens.model.errors import FileError
from culens.model.samples import Array

_CUBE_OR_VOLUME = 0x200 | 0x200000
_JPEG_2000_UUIDS = {
    b"JpgTiffExif->JP2": "exif",
    bytes.fromhex("be7acfcb97a942e89c71999491e3afac"): "xmp",
}
_GAP = rb"(?:\s|#[^\n]*\n)+"
_PFM_HEADER = re.compile(rb"P([Ff])%b(\d+)%b(\d+)%b(\S+)[ \t\r]*\n" % (_GAP, _GAP, _GAP))
_QOI_END = bytes(7) + b"\1"
_SCAN_ORDERS = [b"-Y+X", b"-Y-X", b"+Y-X", b"+Y+X", b"+X-Y", b"-X-Y", b"-X+Y", b"+X+Y"]
_NUMBER = rb"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
# What Radiance writes where it knows no better. Every viewer shows such a file as sRGB.
_RADIANCE_RGB = (0.64, 0.33, 0.29, 0.60, 0.15, 0.06, 1 / 3, 1 / 3)


def decode_dds(file: BinaryIO) -> Decoded:
    """The first surface at its full size is the image."""
    code, shape, layers = struct.unpack("<84x4s24xI24xI", file.read(144).ljust(144, b"\0"))
    has_others = bool(shape & _CUBE_OR_VOLUME) or (code == b"DX10" and layers > 1)
    header = pillow.open_header(file, DdsImageFile)
    unread = names_where({"the texture's other faces or layers": has_others})
    return pillow.describe(header, pillow.read_pixels(file, header), "DDS", unread_parts=unread)


def decode_ico(file: BinaryIO) -> Decoded:
    """The largest of an icon's pictures is the image."""
    unread = names_where({"the icon's other sizes": int.from_bytes(file.read(6)[4:], "little") > 1})
    header = pillow.open_header(file, IcoImageFile)
    return pillow.describe(header, pillow.read_pixels(file, header), "ICO", unread_parts=unread)


def decode_jpeg_2000(file: BinaryIO) -> Decoded:
    header = pillow.open_header(file, Jpeg2KImageFile)
    file.seek(0)
    data = file.read()
    # Pillow tells neither the depth nor the profile, and it cuts deep colour to 8 bits.
    size_segment = re.search(rb"\xff\x4f\xff\x51.{38}(.)", data, re.DOTALL)
    if size_segment is None:
        raise FileError(CUT_OFF)
    boxed = data[: size_segment.start()]
    if box := re.search(rb"colr\x02..(....)", boxed, re.DOTALL):
        header.info["icc_profile"] = data[box.start(1) : box.start(1) + int.from_bytes(box[1])]
    for name, length in boxes(file) if data[4:6] == b"jP" else ():
        kind = _JPEG_2000_UUIDS.get(file.read(16)) if name == b"uuid" else None
        if kind:
            header.info[kind] = file.read(length - 16)
    header.info.pop("comment", None)  # the encoder's name
    bits = (size_segment[1][0] & 0x7F) + 1
    # Pillow uses one core, so it gets only palettes, profiles, other colour models and subsampling.
    is_plain = not re.search(rb"pclr|colr(?!\x01..\0\0\0[\x10\x11])", boxed, re.DOTALL)
    is_plain &= header.mode != "CMYK" and data.startswith(
        b"\7\1\1" * len(header.getbands()), size_segment.start(1)
    )
    if bits <= 8 and not is_plain:
        pixels = pillow.read_pixels(file, header)
    else:
        pixels = fill_range(imagecodecs().jpeg2k_decode(data, numthreads=thread_count()), bits)
    # The stored order of rows is the only one that JPEG 2000 knows.
    return pillow.describe(header, pixels, "JPEG 2000", orientation=1, depth=depth_name(bits))


def decode_pfm(file: BinaryIO) -> Decoded:
    """Portable float maps."""
    if not (header := _PFM_HEADER.match(file.read(4096))):
        raise FileError(CUT_OFF)
    shape = int(header[3]), int(header[2]), 3 if header[1] == b"F" else 1
    check_size(shape[1], shape[0])
    # The scale's sign gives the byte order. Its size is a unit, and the numbers stay as they are.
    pixels, stored = np.empty(shape, np.float32), "<f4" if float(header[4]) < 0 else ">f4"
    file.seek(header.end())
    read_rows(file, pixels, lambda rows: rows.view(stored), pixels[0].nbytes, is_upward=True)
    return Decoded(pixels, file_format="PFM")


def decode_pnm(file: BinaryIO) -> Decoded:
    """PBM, PGM and PPM."""
    header = pillow.open_header(file, PpmImageFile)
    codec, _, start, arguments = vars(header)["tile"][0]
    white = arguments[-1] if isinstance(arguments, tuple) else 0
    if header.mode == "I" and not white:
        white = 65535
    depth = depth_name(1 if header.mode == "1" else (white or 255).bit_length())
    if white <= 255:
        return pillow.describe(header, pillow.read_pixels(file, header), "PNM", depth=depth)
    # Pillow cuts deep colour to 8 bits.
    shape = header.height, header.width, len(header.getbands())
    if size_of(file) < start + 2 * math.prod(shape) - 1:
        raise FileError(CUT_OFF)
    pixels: Array | None
    if codec == "ppm_plain":
        file.seek(0)
        flags = cv2.IMREAD_COLOR_RGB if header.mode == "RGB" else cv2.IMREAD_GRAYSCALE
        pixels = cv2.imdecode(np.frombuffer(file.read(), np.uint8), flags | cv2.IMREAD_ANYDEPTH)
    else:
        file.seek(start)
        pixels = np.empty(shape, np.uint16)
        read_rows(file, pixels, lambda rows: rows.view(">u2"), pixels[0].nbytes)
    if pixels is None:
        raise FileError(CUT_OFF)
    return pillow.describe(header, stretch(pixels, white), "PNM", depth=depth)


def decode_qoi(file: BinaryIO) -> Decoded:
    check_size(*struct.unpack(">4xII", file.read(12)))
    file.seek(0)
    data = file.read()
    if data.rfind(_QOI_END, 14) < 0:  # the library would repeat the last pixel to the end
        raise FileError(CUT_OFF)
    return Decoded(imagecodecs().qoi_decode(data), file_format="QOI")


def decode_radiance(file: BinaryIO) -> Decoded:
    start = file.read(2**20)
    line = re.search(rb"\n([-+][XY]) +(\d+) +([-+][XY]) +(\d+)\r?\n", start)
    if line is None:
        raise FileError(CUT_OFF)
    rows, columns, header = int(line[2]), int(line[4]), start[: line.start()]
    check_size(columns, rows)
    # Older releases of imagecodecs know only the usual scan order.
    usual = b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y %d +X %d\n" % (rows, columns)
    file.seek(line.end())
    data = np.empty(len(usual) + size_of(file) - line.end(), np.uint8)
    data[: len(usual)] = list(usual)
    read_into(file, data[len(usual) :])
    pixels = imagecodecs().rgbe_decode(data)
    points = tuple(_numbers(header, b"PRIMARIES")[-8:])
    if re.search(rb"^FORMAT=\s*32-bit_rle_xyze", header, re.MULTILINE):
        to_rgb = np.linalg.inv(profiles.to_xyz(profiles.SRGB_CHROMATICITIES))
        pixels, points = pixels @ to_rgb.T.astype(np.float32), ()
    if len(points) < 8 or not all(points[1::2]) or np.allclose(points, _RADIANCE_RGB, atol=2e-3):
        points = ()
    orientation = _SCAN_ORDERS.index(line[1] + line[3]) + 1
    # A pixel's height over its width, once it is upright.
    tallness = float(np.prod(_numbers(header, b"PIXASPECT"))) or 1.0
    return Decoded(
        pixels,
        file_format="Radiance",
        depth="8-bit with a shared exponent",
        orientation=orientation,
        linear=True,
        profile=profiles.described(points, gamma=1.0) if points else None,
        chromaticities=points or None,
        pixel_aspect=tallness if orientation > 4 else 1 / tallness,
    )


def _numbers(header: bytes, name: bytes) -> list[float]:
    lines = re.findall(rb"^%b=(.*)" % name, header, re.MULTILINE)
    return [float(number) for line in lines for number in re.findall(_NUMBER, line)]


def decode_tga(file: BinaryIO) -> Decoded:
    """It has no signature, so every file that no other decoder claims comes here."""
    try:
        header = pillow.open_header(file, TgaImageFile)
    except SyntaxError:
        raise FileError(NO_IMAGE) from None
    if not header.tile:
        raise FileError(NO_IMAGE)
    return pillow.describe(header, pillow.read_pixels(file, header), "TGA")
