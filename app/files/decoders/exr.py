"""OpenEXR. Its parts are frames."""

import mmap
import struct
from collections.abc import Collection
from typing import BinaryIO

import numpy as np
import OpenEXR

from culens.errors import FileError
from culens.files import profiles
from culens.files.channels import has_alpha
from culens.files.decoders.decoded import CUT_OFF, Decoded, check_frame, check_size, unpremultiply


def decode(file: BinaryIO, frame: int) -> Decoded:
    # The library prints to the terminal about a cut-off file, so it never gets one.
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        headers, end = _headers(data)
        check_frame(frame, len(headers))
        for header in headers:  # the library decodes every part
            if header.get(b"type", b"").startswith(b"deep"):
                raise FileError("deep EXR is not supported")
            left, top, right, bottom = struct.unpack("<4i", header[b"dataWindow"])
            check_size(right - left + 1, bottom - top + 1)
        _check_last_chunk(data, end, is_tiled=b"tiles" in headers[-1])
    parts = OpenEXR.File(file, separate_channels=True).parts
    if len(parts) < len(headers):
        raise FileError(CUT_OFF)
    part = parts[frame]
    planes = [part.channels[name].pixels for name in _shown_channels(part.channels)]
    pixels = np.stack(planes, axis=2, dtype=np.float32, casting="unsafe")
    chromaticities = part.header.get("chromaticities")
    return Decoded(
        unpremultiply(pixels) if has_alpha(pixels) else pixels,
        "EXR",
        linear=True,
        profile=chromaticities and profiles.rgb_profile(tuple(chromaticities), linear=True),
        chromaticities=chromaticities and tuple(chromaticities),
        frame_count=len(headers),
    )


def _is_multipart(data: mmap.mmap) -> bool:
    return bool(data[5] & 0x10)


def _headers(data: mmap.mmap) -> tuple[list[dict[bytes, bytes]], int]:
    """Each part's attributes, unparsed, and where they end."""
    headers: list[dict[bytes, bytes]] = []
    offset = 8
    while not headers or (_is_multipart(data) and data[offset]):
        headers.append({})
        while data[offset]:
            name, kind, _ = data[offset : offset + 512].split(b"\0", 2)
            start = offset + len(name) + len(kind) + 6
            offset = start + int.from_bytes(data[start - 4 : start], "little")
            headers[-1][name] = data[start:offset]
        offset += 1
    return headers, offset + _is_multipart(data)


def _check_last_chunk(data: mmap.mmap, table: int, *, is_tiled: bool) -> None:
    first, last = len(data), 0
    while table < first:  # the table of the chunks' offsets ends at the first chunk
        offset = int.from_bytes(data[table : table + 8], "little")
        first, last, table = min(first, offset), max(last, offset), table + 8
    start = last + 4 * _is_multipart(data) + (20 if is_tiled else 8)
    if first == 0 or start + int.from_bytes(data[start - 4 : start], "little") > len(data):
        raise FileError(CUT_OFF)


def _shown_channels(names: Collection[str]) -> list[str]:
    """The main layer's colour and alpha, else the first channel."""
    if "RY" in names:
        raise FileError("EXR stored as luminance and chroma is not supported; save it as RGB")
    layers = {name[: name.rfind(".") + 1] for name in names}
    # Blender calls its main layer Combined.
    for layer in sorted(layers, key=lambda layer: (layer != "", "Combined" not in layer, layer)):
        for colours in ("RGB", "Y"):
            if all(layer + colour in names for colour in colours):
                return [layer + channel for channel in colours + "A" if layer + channel in names]
    return [min(names)]
