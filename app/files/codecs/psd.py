"""The composite picture of a Photoshop file. Pillow reads no deep one, and misjudges alpha."""

import os
import struct
from typing import BinaryIO

import numpy as np

from culens.files.channels import interleaved
from culens.files.codecs.decoding import CUT_OFF, Decoded, check_size
from culens.files.libraries import imagecodecs
from culens.files.metadata import photoshop
from culens.files.metadata.record import CMYK, names_where
from culens.files.profiles import cmyk_to_srgb, lab_to_srgb
from culens.model.errors import FileError
from culens.model.samples import Array, from_unit, to_unit

_BITMAP, _GREY, _INDEXED, _RGB, _CMYK, _DUOTONE, _LAB = 0, 1, 2, 3, 4, 8, 9
_COLOUR_COUNTS = {_BITMAP: 1, _GREY: 1, _INDEXED: 1, _RGB: 3, _CMYK: 4, _DUOTONE: 1, _LAB: 3}
_TYPES = {1: "u1", 8: "u1", 16: ">u2", 32: ">f4"}
# Version information, whose fifth byte says whether the composite is a real one.
_NO_COMPOSITE = b"8BIM\x04\x21"


def decode_still(file: BinaryIO) -> Decoded:
    version, channels, height, width, bits, mode = struct.unpack(">4xH6xHIIHH", file.read(26))
    check_size(width, height)
    if mode not in _COLOUR_COUNTS:
        raise FileError("a multichannel PSD is not supported; save it as RGB or grey")
    palette, resources = (file.read(int.from_bytes(file.read(4))) for _ in range(2))
    if (at := resources.find(_NO_COMPOSITE)) >= 0 and resources[at + 16 : at + 17] == b"\0":
        raise FileError("it has layers but no composite; save it with Maximize Compatibility")
    layers = _layer_count(file, 4 * version)
    count = _COLOUR_COUNTS[mode]
    # A further channel is transparency where the layers say so, and otherwise a saved selection.
    has_alpha = channels > count and (layers < 0 or (not layers and channels == count + 1))
    samples = _planes(file, version, (channels, height, width), count + has_alpha, bits)
    known, rest = photoshop.split(resources)
    if layers < 0 and has_alpha:
        samples = _without_white_matte(samples)
    colour = _grey_or_rgb(samples[..., :count], mode, palette, known.get(photoshop.PROFILE))
    scale = known.get(photoshop.RESOLUTION, b"").ljust(12, b"\0")
    across, down = struct.unpack_from(">I4xI", scale)
    unread = {
        "the layers": abs(layers) > 1,
        "the further channels": channels > count + has_alpha,
        CMYK: mode == _CMYK,
    }
    return Decoded(
        np.dstack([colour, samples[..., count:]]) if has_alpha else colour,
        file_format="PSD",
        linear=bits == 32,
        profile=known.get(photoshop.PROFILE),
        exif=known.get(photoshop.EXIF),
        xmp=known.get(photoshop.XMP),
        iptc=known.get(photoshop.IPTC),
        photoshop=rest,
        resolution=(across / 65536, down / 65536),
        unread_parts=names_where(unread),
    )


def _layer_count(file: BinaryIO, word: int) -> int:
    """Passes over the layers. The count is negative where the composite has transparency."""
    size = int.from_bytes(file.read(word))
    start = file.read(min(size, 4096))
    file.seek(size - len(start), os.SEEK_CUR)
    # A deep file keeps its layers in a block of their own.
    for name in (b"8BIMLr16", b"8BIMLr32"):
        if not any(start[:word]) and name in start:
            start = start.partition(name)[2]
    return int.from_bytes(start[word : word + 2], signed=True) if any(start[:word]) else 0


def _planes(
    file: BinaryIO, version: int, shape: tuple[int, int, int], wanted: int, bits: int
) -> Array:
    channels, height, width = shape
    size, compression = wanted * height * -(-width * bits // 8), int.from_bytes(file.read(2))
    if compression > 1:
        raise FileError("a PSD whose composite is compressed with ZIP is not supported")
    if compression:
        lengths = np.frombuffer(file.read(channels * height * 2 * version), f">u{2 * version}")
        packed_size = int(lengths[: wanted * height].sum())
        packed = file.read(packed_size)
        data = imagecodecs().packbits_decode(packed) if len(packed) == packed_size else b""
    else:
        data = file.read(size)
    if len(data) < size:
        raise FileError(CUT_OFF)
    planes = np.frombuffer(data[:size], _TYPES[bits]).reshape(wanted, height, -1)
    if bits == 1:
        planes = np.unpackbits(~planes, axis=2, count=width) * np.uint8(255)
    return interleaved(planes, planes.dtype.newbyteorder("="))


def _without_white_matte(samples: Array) -> Array:
    """Photoshop lays a transparent composite over white."""
    values = np.array(to_unit(samples))
    colour, alpha = values[..., :-1], values[..., -1:]
    np.divide(colour - (1 - alpha), alpha, out=colour, where=alpha > 0)
    return from_unit(values, samples.dtype)


def _grey_or_rgb(colour: Array, mode: int, palette: bytes, profile: bytes | None) -> Array:
    if mode == _INDEXED:
        return np.asarray(np.frombuffer(palette, np.uint8).reshape(3, 256).T[colour[..., 0]])
    if mode == _CMYK:
        return cmyk_to_srgb(np.ascontiguousarray(~colour), profile)
    if mode == _LAB:
        return lab_to_srgb(to_unit(colour) * (100, 255, 255) - (0, 128, 128), colour.dtype)
    return colour
