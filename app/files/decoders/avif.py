"""AVIF."""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from typing import BinaryIO

import numpy as np
from PIL.AvifImagePlugin import AvifImageFile

from culens.files.decoders import cicp, pillow
from culens.files.decoders.boxes import largest_picture, main_properties, unread_items
from culens.files.decoders.decoded import Decoded, check_frame, check_size, starts_of
from culens.files.decoders.scaling import fill_range
from culens.files.formats import AVIF
from culens.files.libraries import codecs
from culens.model.errors import FileError
from culens.model.samples import Array


def decode(file: BinaryIO, first: int) -> Iterator[Decoded]:
    width, height = largest_picture(file)
    check_size(width, height)
    if not AVIF.holds_size(width, height):
        raise FileError(
            f"{width}×{height} is past the limit of the AVIF library, {AVIF.size_limit}"
        )
    properties, unread = main_properties(file), unread_items(file)
    file.seek(0)
    data = file.read()
    header = pillow.open_header(io.BytesIO(data), AvifImageFile)
    check_frame(first, count := getattr(header, "n_frames", 1))
    # Pillow tells neither the depth nor the colour codes, and it cuts deep files to 8 bits.
    boxes = data.partition(b"mdat")[0]
    flags = [found[0] for found in re.findall(rb"av1C\x81.(.)", boxes, re.DOTALL)]
    bits = max((8 + 2 * (flag & 0x60).bit_count() for flag in flags), default=8)
    codes = re.search(rb"colrnclx(....)", boxes, re.DOTALL)
    wide, tall = struct.unpack(">II", properties.get(b"pasp", bytes(8)))
    # Where the EXIF's orientation is not the file's, Pillow rewrites it and moves the maker's note.
    stored_exif = vars(header)["_decoder"].get_info()[4]
    starts = starts_of(_durations(boxes, count))
    for frame in range(first, count):
        header.seek(frame)
        if bits == 8 or count > 1:
            pixels = np.array(header)  # also for the frame's duration
        if bits > 8:
            pixels = fill_range(_deep_frame(data, frame, count), bits)
        decoded = replace(
            pillow.describe(header, _clean_aperture(pixels, properties.get(b"clap")), "AVIF"),
            exif=stored_exif,
            pixel_aspect=wide / tall if tall else 1.0,
            unread_parts=unread,
            frame_count=count,
        )
        if count > 1:
            decoded = decoded.timed(header.info["duration"] / 1000, starts, frame)
        if codes:
            nits = cicp.declared_peak(
                properties.get(b"clli", b"")[:2], properties.get(b"mdcv", b"")
            )
            decoded = cicp.interpret(decoded, *struct.unpack(">HH", codes[1]), peak_nits=nits)
        yield decoded


def _durations(boxes: bytes, count: int) -> list[float | None]:
    """From the first track's table. Pillow tells a frame's duration only by decoding it."""
    scale = re.search(rb"mdhd(?:\0.{11}|\x01.{19})(....)", boxes, re.DOTALL)
    durations: list[float | None] = []
    if scale and (table := re.search(rb"stts\0\0\0\0(....)", boxes, re.DOTALL)):
        entries = boxes[table.end() :][: 8 * int.from_bytes(table[1])]
        for repeats, ticks in struct.iter_unpack(">II", entries[: len(entries) // 8 * 8]):
            durations += [ticks / (int.from_bytes(scale[1]) or 1)] * min(
                repeats, count - len(durations)
            )
    return durations + [None] * (count - len(durations))


def _deep_frame(data: bytes, frame: int, count: int) -> Array:
    # The imagecodecs of Python 3.11 corrupts memory when it is asked for one frame.
    takes_index = count == 1 or hasattr(codecs(), "avif_info")
    pixels: Array = codecs().avif_decode(data, index=frame if takes_index else None)
    return pixels if takes_index else pixels[frame]


def _clean_aperture(pixels: Array, box: bytes | None) -> Array:
    """Crops to a `clap` box, which gives a size and its centre's offset from the picture's."""
    numbers = struct.unpack(">IIIIiIiI", box) if box else (0, 0)
    if not all(numbers[1::2]):
        return pixels
    width, height, right, down = map(Fraction, numbers[::2], numbers[1::2])
    left, top = (pixels.shape[1] - width) / 2 + right, (pixels.shape[0] - height) / 2 + down
    cropped = pixels[max(int(top), 0) :, max(int(left), 0) :][: int(height), : int(width)]
    return cropped if cropped.size else pixels
