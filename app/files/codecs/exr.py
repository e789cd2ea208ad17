"""OpenEXR. Its parts are frames. They and the dots in their channels' names make its layers."""

import io
import mmap
import struct
import threading
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

import cv2
import numpy as np
import OpenEXR

from culens.files import profiles
from culens.files.channels import colour_count, has_alpha, interleaved, unpremultiply
from culens.files.codecs.decoding import CUT_OFF, Decoded, check_frame, check_size, mapped
from culens.files.codecs.raster import Raster
from culens.files.metadata.privacy import Unwanted
from culens.files.metadata.record import Extras, depth_name, names_where
from culens.files.threads import thread_count
from culens.model.errors import FileError
from culens.model.missing import last_is_data
from culens.model.placement import Placement
from culens.model.samples import Array

_USUAL_ATTRIBUTES = {"name", "screenWindowCenter", "screenWindowWidth"}
_OPAQUE_TYPES = ("Bytes", "OpaqueAttribute", "PreviewImage")
_MOST_NAMED, _MOST_NUMBERS = 6, 256
_MOST_HALF = 65504
_BEYOND_HALF = "Values beyond ±65,504 are clipped; an EXR of depth 32 keeps them."
_pool_lock = threading.Lock()
_pool_users: list[int] = []  # for each, the size that the pool had before the first

DATA_CHANNEL = "data"  # the name of a last channel that is not alpha
# Attributes that say how the pixels are stored or where they lie, and the unfiltered preview.
_STORAGE = {"channels", "chunkCount", "compression", "dataWindow", "displayWindow", "lineOrder"}
_STORAGE |= {"dwaCompressionLevel", "preview", "tiles", "type", "version", "zipCompressionLevel"}
Layer = tuple[int, tuple[str, ...]]  # its part, and its channels in the order of a pixel

_COLOURS = ("R G B", "RED GREEN BLUE", "X Y Z", "U V W", "X Y", "U V", "R G", "Y")
_SHARED = ("displayWindow", "pixelAspectRatio")  # all parts of a file must agree on these


@dataclass(frozen=True, eq=False)
class ExrExtras(Extras):
    """What a part holds besides the layer that is shown."""

    shown: tuple[str, ...]  # the names of the image's channels
    others: dict[str, Array]  # the remaining channels, by name
    attributes: dict[str, Any]  # other than text
    display_start: tuple[int, ...]  # the display window's first pixel, in the file's numbers

    def names(self) -> Iterator[str]:
        if self.others:
            yield self._name_of_others()
        if attributes := self.attributes.keys() - _USUAL_ATTRIBUTES:
            yield f"the EXR attributes ({_listed(sorted(attributes))})"

    def stripped(self) -> "ExrExtras":
        return replace(self, attributes={k: v for k, v in self.attributes.items() if k == "name"})

    def without_opaque(self) -> "tuple[ExrExtras, list[str]]":
        opaque = [
            name
            for name, value in self.attributes.items()
            if type(value).__name__ in _OPAQUE_TYPES or np.size(value) > _MOST_NUMBERS
        ]
        names = [f"the EXR attribute {name}" for name in opaque]
        return self.without(lambda name, _: name in opaque), names

    def without(self, is_unwanted: Unwanted) -> "ExrExtras":
        def text(value: Any) -> bytes:
            items = value if isinstance(value, list) else []
            return "\n".join(each for each in items if isinstance(each, str)).encode()

        kept = {k: v for k, v in self.attributes.items() if not is_unwanted(k, text(v))}
        return replace(self, attributes=kept)

    def moved(self, placement: Placement) -> "tuple[ExrExtras, list[str]]":
        if placement.is_one_to_one or not self.others:
            return self, []
        return replace(self, others={}), [self._name_of_others()]

    def _name_of_others(self) -> str:
        return f"the other layers ({_listed(list(self.others))})"


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + (", …" if names[_MOST_NAMED:] else "")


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
    with _threads():
        parts = OpenEXR.File(file, separate_channels=True).parts
    if len(parts) < len(headers):
        raise FileError(CUT_OFF)
    layers = layers_of([(part.name(), part.channels) for part in parts])
    if layer is None:
        for part in parts[first:]:
            yield replace(_decoded(part), frame_count=len(parts), layers=tuple(layers))
        return
    index, names = _find_layer(layer, layers)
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
    names = list(chosen or _main_channels(planes))
    layer = names[0][:-1]
    if names[0] == layer + "Y" and {layer + "RY", layer + "BY"} <= planes.keys():
        planes |= _from_luminance_and_chroma(planes, layer, points)
        names[:1] = (layer + colour for colour in "RGB")
    stored = [planes.pop(name) for name in names]
    if len(stored) == 2 and not (is_alpha(names[1]) or _is_data(names[1])):
        stored.append(np.zeros_like(stored[0]))  # a vector, such as U and V
    pixels = interleaved(stored, np.float32)
    is_rounded = any(each.dtype.kind == "u" and each.max() > 2**24 for each in stored)
    types = {
        part.channels[name].pixels.dtype for name in part.channels.keys() & names or part.channels
    }
    text = {key: value for key, value in header.items() if isinstance(value, str) and key != "name"}
    aspect, density = header.pop("pixelAspectRatio", 1.0), header.pop("xDensity", None)
    left, top, right, bottom = np.ravel(display - data[0] + [[0], [1]]).tolist()
    alpha = has_alpha(pixels) and is_alpha(names[-1])
    alpha = alpha and not last_is_data(pixels, is_named_alpha=True)
    return Decoded(
        unpremultiply(pixels) if alpha else pixels,
        alpha=alpha or not has_alpha(pixels),
        file_format="EXR",
        depth=" and ".join(sorted(depth_name(8 * each.itemsize, each.kind) for each in types)),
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
        unread_parts=names_where({"the last digits of its 32-bit integers": is_rounded}),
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


def is_alpha(name: str) -> bool:
    return _suffix(name).upper() in ("A", "ALPHA")


def _is_data(name: str) -> bool:
    return _suffix(name).lower() == DATA_CHANNEL


def _main_channels(names: Collection[str]) -> list[str]:
    """The main layer's colour and alpha, else the first channel."""
    layers = {_prefix(name) for name in names}
    # Blender calls its main layer Combined.
    for layer in sorted(layers, key=lambda layer: (layer != "", "Combined" not in layer, layer)):
        for colours in ("RGB", "Y"):
            if all(layer + colour in names for colour in colours):
                last = [each for each in ("A", DATA_CHANNEL) if layer + each in names][:1]
                return [layer + channel for channel in (*colours, *last)]
    return [min(names)]


def layers_of(parts: Sequence[tuple[str, Collection[str]]]) -> dict[str, Layer]:
    """From each part's name and channels. The first holds what is read by default."""
    layers: dict[str, Layer] = {}
    for index, (part, names) in enumerate(parts):
        main, groups = _main_channels(names)[0], _groups(names)
        for name, channels in sorted(groups.items(), key=lambda group: main not in group[1]):
            if len(parts) > 1 and part and not f"{name}.".startswith(f"{part}."):
                name = part if main in channels else f"{part}.{name}"
            layers[f"{name} (part {index})" if name in layers else name] = index, channels
    return layers


def _find_layer(name: str, layers: dict[str, Layer]) -> Layer:
    """Also by the end of its name or in another case, or one channel, where that names only one."""
    channels = [(each, (part, (each,))) for part, own in layers.values() for each in own]
    groups = [(_prefix(own[0])[:-1], (part, own)) for part, own in layers.values()]
    candidates, typed = [*layers.items(), *groups], name.strip().casefold()
    for found in (
        {layers[name]} if name in layers else set(),
        {layer for key, layer in candidates if key and f".{key.casefold()}".endswith(f".{typed}")},
        {layer for key, layer in channels if key.casefold() == typed},
    ):
        if len(found) == 1:
            return found.pop()
    raise FileError(f"it has no layer {name!r:.80}; its layers are {', '.join(layers)}")


def _groups(names: Collection[str]) -> dict[str, tuple[str, ...]]:
    by_prefix: dict[str, dict[str, str]] = defaultdict(dict)
    for name in sorted(names):
        own, key = by_prefix[_prefix(name)], _suffix(name).upper()
        own[name if key in own else key] = name
    groups = {}
    for prefix, own in by_prefix.items():
        keys = next((each.split() for each in _COLOURS if {*each.split()} <= own.keys()), [])
        if keys == ["Y"]:  # luminance and chroma are read as one
            own = {key: name for key, name in own.items() if key not in ("RY", "BY")}
        if len(keys) != 2:
            keys += [key for key in own if keys and (is_alpha(key) or _is_data(key))][:1]
        keys = keys or ([*own] if len(own) == 1 else [])
        if together := tuple(own.pop(key) for key in keys):
            groups[prefix[:-1] or "".join(together)] = together
        groups |= {name: (name,) for name in own.values()}
    return groups


def _prefix(name: str) -> str:
    return name[: name.rfind(".") + 1]


def _suffix(name: str) -> str:
    return name.rpartition(".")[2]


def encode(file: BinaryIO, raster: Raster, later: Iterator[Raster]) -> list[str]:
    first, parts, losses = _header(raster), [], []
    for number, frame in enumerate([raster, *later]):
        header = _header(frame) | {key: first[key] for key in _SHARED}
        if raster.count > 1:
            header.setdefault("name", f"part{number}")
        channels, others = _channels(frame)
        for name, plane in channels.items() if raster.is_half else ():
            is_finite = np.isfinite(plane)
            losses += [_BEYOND_HALF] if (is_finite & (np.abs(plane) > _MOST_HALF)).any() else []
            channels[name] = np.where(is_finite, plane.clip(-_MOST_HALF, _MOST_HALF), plane).astype(
                "f2"
            )
        parts.append(OpenEXR.Part(header, others | channels, header.get("name", "")))
    # In memory, because the library does not report a failing disk.
    with _threads():
        OpenEXR.File(parts).write(content := io.BytesIO())
    file.write(content.getbuffer())
    return losses


@contextmanager
def _threads() -> Iterator[None]:
    """The library has one pool. It lasts only while in use, or a forked child would wait for it."""
    with _pool_lock:
        before = _pool_users[0] if _pool_users else OpenEXR.global_thread_count()
        if not (_pool_users or before) and thread_count() > 1:
            OpenEXR.set_global_thread_count(cv2.getNumberOfCPUs())
        _pool_users.append(before)
    try:
        yield
    finally:
        with _pool_lock:
            _pool_users.pop()
            if not _pool_users:
                OpenEXR.set_global_thread_count(before)


def _header(raster: Raster) -> dict[str, Any]:
    metadata, (height, width) = raster.metadata, raster.pixels.shape[:2]
    extras = metadata.extras if isinstance(metadata.extras, ExrExtras) else None
    corner = np.array(extras.display_start if extras else (0, 0))
    window = np.rint(metadata.display_window or (0, 0, width, height)).reshape(2, 2)
    header: dict[str, Any] = {}
    for key, text in metadata.text:
        header[key] = f"{header[key]}\n{text}" if key in header else text
    header |= extras.attributes if extras else {}
    shown, own = np.maximum(window[1] - window[0], 1), np.array([width, height])
    origin = corner - window[0]
    for key, start, size in ("displayWindow", corner, shown), ("dataWindow", origin, own):
        header[key] = start.astype(np.int32), (start + size - 1).astype(np.int32)
    header |= {"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}
    header |= {"pixelAspectRatio": float(metadata.pixel_aspect)}
    header |= {"xDensity": float(metadata.resolution[0])} if metadata.resolution else {}
    header |= {"chromaticities": metadata.chromaticities} if metadata.chromaticities else {}
    return header


def _channels(raster: Raster) -> tuple[dict[str, Array], dict[str, Array]]:
    """Those of the picture, and those of the file's other layers."""
    metadata = raster.metadata
    planes = np.moveaxis(np.atleast_3d(raster.pixels), 2, 0).copy()
    if has_alpha(raster.pixels) and raster.alpha:
        # EXR's colours are premultiplied.
        colours, alpha = planes[:-1], planes[-1]
        with np.errstate(all="ignore"):
            is_scaled = (alpha != 0) | (not metadata.emits_light)
            np.multiply(colours, alpha, out=colours, where=is_scaled)
            if metadata.file_format == "EXR":
                _restore_halves(colours)
    names: Any = [*("Y" if colour_count(raster.pixels) == 1 else "RGB")]
    names.append("A" if raster.alpha else DATA_CHANNEL)
    others = {}
    if isinstance(extras := metadata.extras, ExrExtras):
        # A channel keeps its name only if it will be read as what it is.
        if len(extras.shown) == len(planes):
            is_data = extras.shown[-1].endswith(DATA_CHANNEL) or last_is_data(raster.pixels, True)
            names = extras.shown if raster.alpha or is_data else names
        picks = metadata.placement and metadata.placement.picks(raster.pixels.shape[1::-1])
        others = {name: picks.of(each) if picks else each for name, each in extras.others.items()}
    return dict(zip(names, planes, strict=False)), others


def _restore_halves(colours: Array) -> None:
    """Dividing by alpha and multiplying again can change the last bit of a half-float file."""
    halves = colours.astype(np.float16)
    if np.allclose(colours, halves.astype(np.float32), rtol=2**-22, atol=0, equal_nan=True):
        colours[:] = halves
