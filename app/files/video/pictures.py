"""From PyAV's frames to pixels and their description."""

import functools
import re
from typing import Any

import numpy as np

from culens import yuv
from culens.encoding import SRGB
from culens.files import profiles
from culens.files.channels import upright
from culens.files.decoders import cicp
from culens.files.decoders.decoded import Decoded
from culens.files.metadata.record import FileMetadata
from culens.image import believable_aspect
from culens.samples import UINT8, UINT16, Array

_PLANAR = re.compile(r"yuv[aj]?4\d\dp(\d+(msb)?le)?|nv12|p01[026]le")
# By the signs of the display matrix's first four numbers.
_ORIENTATIONS = {(-1, 0, 0, 1): 2, (-1, 0, 0, -1): 3, (1, 0, 0, -1): 4, (0, 1, 1, 0): 5}
_ORIENTATIONS |= {(0, 1, -1, 0): 6, (0, -1, -1, 0): 7, (0, -1, 1, 0): 8}
_FULL_RANGE = 2
_WIDE_PRIMARIES = (cicp.BT_2020, cicp.DCI_P3, cicp.DISPLAY_P3)


def orientation_of(frame: Any) -> int:
    if (data := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    numbers = np.frombuffer(data, np.int32)[[0, 1, 3, 4]]
    return _ORIENTATIONS.get(tuple(np.rint(numbers / (np.abs(numbers).max() or 1)).tolist()), 1)


def described(frame: Any, stream: Any, orientation: int) -> FileMetadata:
    aspect = believable_aspect(float(stream.sample_aspect_ratio or 1))
    # Players show the primaries of standard definition as sRGB's.
    primaries = frame.color_primaries if frame.color_primaries in _WIDE_PRIMARIES else None
    transfer = frame.color_trc if frame.color_trc in (cicp.PQ, cicp.HLG) else None
    profile = cicp.interpret(Decoded(np.zeros((1, 1, 3), UINT8)), primaries, transfer).profile
    return FileMetadata(
        file_format=f"{stream.codec_context.codec.canonical_name.upper()} video",
        profile=profile,
        encoding=profiles.encoding_for(profile) if profile else SRGB,
        pixel_aspect=1 / aspect if orientation > 4 else aspect,
        colour_codes=(frame.color_primaries, frame.color_trc),
    )


def as_yuv(frame: Any, orientation: int) -> yuv.Yuv | None:
    """None for a frame of RGB, grey or a palette."""
    is_on_card = frame.format.name == "cuda"
    format = frame.sw_format if is_on_card else frame.format
    is_full = frame.color_range == _FULL_RANGE or format.name.startswith("yuvj")
    bits, code = format.components[0].bits, yuv.matrix_code(frame.colorspace, frame.height)
    if not _PLANAR.fullmatch(format.name):
        if format.is_rgb or format.has_palette or len(format.components) < 3:
            return None
        bits = 8 if bits == 8 else 16
        frame = frame.reformat(format="yuv444p" if bits == 8 else "yuv444p16le")
        format = frame.format
    dtype = UINT8 if bits == 8 else UINT16
    shift = 16 - bits if format.name.startswith("p01") or "msb" in format.name else 0
    planes = [_plane(each, dtype, is_on_card) for each in frame.planes]
    if len(planes) == 2:
        both = planes.pop()._replace(step=2)
        later = None if both.array is None else both.array[:, 1:]
        planes += both, both._replace(address=both.address + dtype.itemsize, array=later)
    matrix, light = _matrix(code, bits, is_full, shift), cicp.light_table(frame.color_trc)
    return yuv.Yuv(tuple(planes), dtype, 2**bits - 1, matrix, light, orientation, frame)


def pixels_of(frame: Any, orientation: int) -> Array:
    """Upright, on the host."""
    if planes := as_yuv(frame, orientation):
        return upright(planes.rgb(), orientation)
    format, light = frame.format, cicp.light_table(frame.color_trc)
    is_deep = format.components[0].bits > 8 or light is not None
    names = [("gray", "gray16le"), *[("rgb24", "rgb48le")] * 2, ("rgba", "rgba64le")]
    count = (
        3
        if format.has_palette
        else 4
        if any(c.is_alpha for c in format.components)
        else len(format.components)
    )
    pixels: Array = np.array(frame.to_ndarray(format=names[count - 1][is_deep]))
    if light is not None:
        colour = pixels if count < 4 else pixels[..., :3]
        colour = light[colour]
        pixels = colour if count < 4 else np.dstack([colour, pixels[..., 3] / np.float32(65535)])
    return upright(pixels, orientation)


def _plane(plane: Any, dtype: Any, is_on_card: bool) -> yuv.Plane:
    pitch = plane.line_size // dtype.itemsize
    rows = (
        None if is_on_card else np.frombuffer(plane, dtype, pitch * plane.height).reshape(-1, pitch)
    )
    return yuv.Plane(plane.buffer_ptr, pitch, plane.width, plane.height, 1, rows)


@functools.cache
def _matrix(code: int, bits: int, is_full: bool, shift: int) -> Array:
    return np.asarray(yuv.to_rgb(code, bits, is_full) / ((2**shift,) * 3 + (1,)))
