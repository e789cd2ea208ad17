"""OpenEXR. Its parts are frames."""

import mmap
import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, BinaryIO

import cv2
import numpy as np
import OpenEXR

from culens.files import profiles
from culens.files.channels import has_alpha
from culens.files.decoders.decoded import CUT_OFF, Decoded, check_frame, check_size
from culens.files.decoders.exr_layers import find_layer, is_alpha, is_data, layers_of, main_channels
from culens.files.decoders.scaling import unpremultiply
from culens.files.mapping import mapped
from culens.files.metadata.exr_extras import ExrExtras
from culens.model.errors import FileError
from culens.model.missing import last_is_data
from culens.model.samples import Array

# Attributes that say how the pixels are stored or where they lie, and the unfiltered preview.
_STORAGE = {"channels", "chunkCount", "compression", "dataWindow", "displayWindow", "lineOrder"}
_STORAGE |= {"dwaCompressionLevel", "preview", "tiles", "type", "version", "zipCompressionLevel"}


def decode(file: BinaryIO, first: int, layer: str | None = None) -> Iterator[Decoded]:
    # The library prints to the terminal about a cut-off file, so it never gets one.
    with mapped(file) as data:
        headers, end = _headers(data)
        check_frame(first, len(headers) if layer is None else 1)
        for header in headers:  # the library decodes every part
            if header.get(b"type", b"").startswith(b"deep"):
                raise FileError("deep EXR is not supported")
            left, top, right, bottom = struct.unpack("<4i", header[b"dataWindow"])
            check_size(right - left + 1, bottom - top + 1)
        _check_last_chunk(data, end, is_tiled=b"tiles" in headers[-1])
    parts = OpenEXR.File(file, separate_channels=True).parts
    if len(parts) < len(headers):
        raise FileError(CUT_OFF)
    layers = layers_of([(part.name(), part.channels) for part in parts])
    if layer is None:
        for part in parts[first:]:
            yield replace(_decoded(part), frame_count=len(parts), layers=tuple(layers))
        return
    index, names = find_layer(layer, layers)
    decoded = _decoded(parts[index], names)
    assert isinstance(decoded.extras, ExrExtras)
    # Alone it is a plain picture, whose channels get the usual names when it is written.
    extras = replace(decoded.extras, shown=(), others={})
    yield replace(decoded, extras=extras, layers=tuple(layers), layer=layer)


def _decoded(part: Any, chosen: Sequence[str] = ()) -> Decoded:
    header = {key: value for key, value in part.header.items() if key not in _STORAGE}
    data, display = (np.array(part.header[key]) for key in ("dataWindow", "displayWindow"))
    size = tuple((data[1] - data[0] + 1).tolist())
    planes = {name: _at_full_size(channel.pixels, size) for name, channel in part.channels.items()}
    points = header.pop("chromaticities", None)
    points = points and tuple(points)
    names = list(chosen or main_channels(planes))
    layer = names[0][:-1]
    if names[0] == layer + "Y" and {layer + "RY", layer + "BY"} <= planes.keys():
        planes |= _from_luminance_and_chroma(planes, layer, points)
        names[:1] = (layer + colour for colour in "RGB")
    stored = [planes.pop(name) for name in names]
    if len(stored) == 2 and not (
        is_alpha(names[1]) or is_data(names[1])
    ):  # a vector, such as U and V
        stored.append(np.zeros_like(stored[0]))
    pixels = np.stack(stored, axis=2, dtype=np.float32, casting="unsafe")
    is_rounded = any(each.dtype.kind == "u" and each.max() > 2**24 for each in stored)
    text = {key: value for key, value in header.items() if isinstance(value, str) and key != "name"}
    aspect, density = header.pop("pixelAspectRatio", 1.0), header.pop("xDensity", None)
    left, top, right, bottom = np.ravel(display - data[0] + [[0], [1]]).tolist()
    alpha = has_alpha(pixels) and is_alpha(names[-1])
    alpha = alpha and not last_is_data(pixels, is_named_alpha=True)
    return Decoded(
        unpremultiply(pixels) if alpha else pixels,
        alpha=alpha or not has_alpha(pixels),
        file_format="EXR",
        linear=True,
        profile=profiles.described(points, gamma=1.0) if points else None,
        chromaticities=points,
        emits_light=alpha and bool(pixels[pixels[..., -1] == 0].any()),
        text=tuple(text.items()),
        extras=ExrExtras(
            shown=tuple(names),
            others=planes,
            attributes={key: value for key, value in header.items() if key not in text},
            display_start=tuple(display[0].tolist()),
        ),
        unread_parts=("the last digits of its 32-bit integers",) * is_rounded,
        resolution=density and (density, density * aspect),
        pixel_aspect=aspect,
        display_window=None if np.array_equal(data, display) else (left, top, right, bottom),
    )


def _at_full_size(plane: Array, size: tuple[int, ...]) -> Array:
    """A subsampled channel's samples lie on the first pixel of each block."""
    if plane.shape == size[::-1]:
        return plane
    to_samples = np.eye(2, 3) * np.divide(plane.shape[::-1], size)[:, None]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    values = plane.astype(np.float32)
    return cv2.warpAffine(values, to_samples, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _from_luminance_and_chroma(
    planes: dict[str, Array], layer: str, points: tuple[float, ...] | None
) -> dict[str, Array]:
    """Removes Y, RY and BY from `planes`. RY is (R − Y) / Y, and BY likewise."""
    luminance, red, blue = (planes.pop(layer + name).astype("f4") for name in ("Y", "RY", "BY"))
    weights = profiles.to_xyz(points or profiles.SRGB_CHROMATICITIES)[1].tolist()
    red, blue = (red + 1) * luminance, (blue + 1) * luminance
    green = (luminance - red * weights[0] - blue * weights[2]) / weights[1]
    return {layer + "R": red, layer + "G": green, layer + "B": blue}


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
