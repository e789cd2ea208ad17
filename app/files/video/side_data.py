"""Reads and writes what FFmpeg calls side data: crops, HDR10 levels, spheres and stereo."""

import contextlib
import io
import re
import struct
from collections.abc import Iterator
from typing import Any

import av
import numpy as np
from av.bitstream import BitStreamFilterContext

from culens.files.video.record import Levels, View
from culens.files.video_kinds import Codec
from culens.model.placement import Size
from culens.model.yuv import NO_CROP, Crop

# By the signs of the display matrix's first four numbers.
_ORIENTATIONS = {(-1, 0, 0, 1): 2, (-1, 0, 0, -1): 3, (1, 0, 0, -1): 4, (0, 1, 1, 0): 5}
_ORIENTATIONS |= {(0, 1, -1, 0): 6, (0, -1, -1, 0): 7, (0, -1, 1, 0): 8}
_DOLBY_VISION = "the Dolby Vision record"
_UNCARRIED = {
    "DOVI_RPU_BUFFER": _DOLBY_VISION,
    "DYNAMIC_HDR_PLUS": "the HDR10+ record",
    "DYNAMIC_HDR_VIVID": "the HDR Vivid record",
    "A53_CC": "the closed captions",
}
# From FFmpeg's numbers to Matroska's.
_EQUIRECTANGULAR, _CUBEMAP = 1, 2
_PROJECTIONS = {0: _EQUIRECTANGULAR, 1: _CUBEMAP, 2: _EQUIRECTANGULAR}
_STEREO_MODES = {(1, 0): 1, (2, 1): 2, (2, 0): 3, (1, 1): 11}
_SEGMENT, _TRACKS, _TRACK, _VIDEO = 0x18538067, 0x1654AE6B, 0xAE, 0xE0


def orientation_of(frame: Any) -> int:
    if not (data := _of_frame(frame, "DISPLAYMATRIX")):
        return 1
    numbers = np.frombuffer(data, np.int32)[[0, 1, 3, 4]]
    return _ORIENTATIONS.get(tuple(np.rint(numbers / (np.abs(numbers).max() or 1)).tolist()), 1)


def crop_of(stream: Any) -> Crop:
    """The container's. The decoder has already applied the codec's own."""
    if not (data := _of_stream(stream).get("frame_cropping")):
        return NO_CROP
    top, bottom, left, right = struct.unpack_from("<4I", data)
    return Crop(left, top, right, bottom)


def levels_of(frame: Any) -> Levels:
    light = _of_frame(frame, "CONTENT_LIGHT_LEVEL")
    levels = Levels(light=struct.unpack_from("2I", light) if light else ())
    if not (display := _of_frame(frame, "MASTERING_DISPLAY_METADATA")):
        return levels
    *parts, has_primaries, has_luminance = struct.unpack_from("22i", display)
    *points, least, most = (a / (b or 1) for a, b in zip(parts[::2], parts[1::2], strict=True))
    return levels._replace(
        primaries=tuple(points) if has_primaries else (),
        luminance=(most, least) if has_luminance else (),
    )


def view_of(frame: Any, size: Size) -> View | None:
    sphere, stereo = _of_frame(frame, "SPHERICAL"), _of_frame(frame, "STEREO3D")
    kind, flags = struct.unpack_from("2i", stereo) if stereo else (0, 0)
    return View(size, sphere, (kind, flags & 1) if kind else ()) if sphere or kind else None


def uncarried_in(frame: Any, stream: Any) -> Iterator[str]:
    """Names what belongs to the coded pictures, and so cannot hold for new ones."""
    yield from (name for kind, name in _UNCARRIED.items() if _of_frame(frame, kind))
    if "dovi_conf" in _of_stream(stream):
        yield _DOLBY_VISION


def held_in(muxer: str, view: View) -> View:
    """The part that FFmpeg can write into that container."""
    if muxer == "mov":
        return View(view.size)
    has_sphere = view.sphere and struct.unpack_from("i", view.sphere)[0] in _PROJECTIONS
    has_stereo = view.stereo in _STEREO_MODES and not (muxer == "mp4" and view.stereo[1])
    return View(view.size, view.sphere if has_sphere else b"", view.stereo if has_stereo else ())


def put_into(stream: Any, codec: Codec, levels: Levels, view: View | None) -> None:
    """For the container to write. Call it first, since it resets the encoder's fields.

    PyAV cannot set a stream's side data, but it copies another stream's. So they are described in
    the header of an empty Matroska file.
    """
    display = b"".join(
        _element(number, value)
        for first, values in ((0x55D1, levels.primaries), (0x55D9, levels.luminance))
        for number, value in enumerate(values, first)
    )
    light = (_element(number, value) for number, value in enumerate(levels.light, 0x55BC))
    video = _element(0x55B0, _element(0x55D0, display) + b"".join(light)) if any(levels) else b""
    if view and view.stereo:
        video += _element(0x53B8, _STEREO_MODES[view.stereo[0], view.stereo[1]])
    if view and view.sphere:
        video += _projection(view.sphere)
    if not video:
        return
    track = _element(0xD7, 1) + _element(0x83, 1) + _element(0x86, codec.matroska_id.encode())
    track += _element(_VIDEO, _element(0xB0, 16) + _element(0xBA, 16) + video)
    segment = _element(_TRACKS, _element(_TRACK, track)) + _element(0x1F43B675, _element(0xE7, 0))
    header = _element(0x1A45DFA3, _element(0x4282, b"matroska")) + _element(_SEGMENT, segment)
    with av.open(io.BytesIO(header), "r", "matroska") as described:
        BitStreamFilterContext("null", described.streams[0], stream)


def _projection(sphere: bytes) -> bytes:
    kind, *pose, left, top, right, bottom, padding = struct.unpack_from("4i5I", sphere)
    own = (0, padding) if _PROJECTIONS[kind] == _CUBEMAP else (top, bottom, left, right)
    private = struct.pack(f">4x{len(own)}I", *own)
    angles = b"".join(_element(number, each / 65536) for number, each in enumerate(pose, 0x7673))
    content = _element(0x7671, _PROJECTIONS[kind]) + _element(0x7672, private) + angles
    return _element(0x7670, content)


def _element(number: int, value: bytes | float) -> bytes:
    """Of EBML, which Matroska is written in."""
    if not isinstance(value, bytes):
        value = struct.pack(">Q" if isinstance(value, int) else ">d", value)
    return number.to_bytes(4).lstrip(b"\0") + (len(value) | 1 << 28).to_bytes(4) + value


def _of_frame(frame: Any, kind: str) -> bytes:
    data = frame.side_data.get(kind)
    return b"" if data is None else bytes(data)


def _of_stream(stream: Any) -> dict[str, bytes]:
    if hasattr(stream.codec_context, "coded_side_data"):
        return dict(stream.codec_context.coded_side_data)
    # Python 3.11's PyAV cannot read it, but copies it into a Matroska header.
    header = io.BytesIO()
    with contextlib.suppress(av.FFmpegError, ValueError), av.open(header, "w", "matroska") as copy:
        copy.add_stream_from_template(stream, opaque=True)
        copy.start_encoding()
    track = _elements_in(header.getvalue(), _SEGMENT, _TRACKS, _TRACK)
    video = _elements_in(track.get(_VIDEO, b""))
    edges = (int.from_bytes(video.get(number, b"")) for number in (0x54BB, 0x54AA, 0x54CC, 0x54DD))
    found = {"frame_cropping": struct.pack("<4I", *edges)}
    return found | ({"dovi_conf": b""} if re.search(b"dv[cvw]C", track.get(0x41E4, b"")) else {})


def _elements_in(data: bytes, *path: int) -> dict[int, bytes]:
    """Of EBML, inside the elements with those numbers."""
    file, found = io.BytesIO(data), {}

    def field() -> bytes:
        first = file.read(1)
        return first and first + file.read(8 - first[0].bit_length())

    while number := field():
        size = field()
        found[int.from_bytes(number)] = file.read(int.from_bytes(size) % 2 ** (7 * len(size)))
    return _elements_in(found.get(path[0], b""), *path[1:]) if path else found
