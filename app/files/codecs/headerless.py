"""Bare YUV, grey and Bayer buffers. Words such as 1920x1080 and nv12 say what they hold."""

import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import cv2
import numpy as np

from culens.files.channels import fill_range
from culens.files.codecs.decoding import Decoded, check_frame, check_size, read_into, size_of
from culens.files.metadata.record import Raw, depth_name
from culens.model import yuv
from culens.model.errors import FileError
from culens.model.samples import UINT8, UINT16, Array

HOW = "its name, or --raw buffer=…, must give its size and format, as in 1920x1080_nv12"
_SIZE = re.compile(r"(?<![0-9])([1-9][0-9]{0,5})x([1-9][0-9]{0,5})(?![0-9])")
_FORMAT = re.compile(
    r"(?<![a-z0-9])(yuv420p|yuv422p|yuv444p|i420|yv12|nv12|nv21|p010|yuyv(?:422)?|yuy2|"
    r"uyvy(?:422)?|gr[ae]y|rggb|bggr|grbg|gbrg)(8|10|12|14|16)?(?:le)?(?![a-z0-9])"
)
_SAME = {"i420": "yuv420p", "yuy2": "yuyv", "grey": "gray"}
_MOSAICS = "rggb", "bggr", "grbg", "gbrg"
_SUBSAMPLING = {"yuv444p": (1, 1)} | dict.fromkeys(["yuv422p", "yuyv", "uyvy"], (2, 1))
_MATRICES = {"bt601": yuv.BT_601, "bt709": yuv.BT_709}


class Shape(NamedTuple):
    width: int
    height: int
    name: str
    bits: int
    matrix: int
    is_full: bool

    @property
    def chroma(self) -> tuple[int, int]:
        """The rows and columns of U, and of V."""
        if self.name in (*_MOSAICS, "gray"):
            return 0, 0
        across, down = _SUBSAMPLING.get(self.name, (2, 2))
        return -(-self.height // down), -(-self.width // across)


def shape_in(text: str) -> Shape | None:
    size, found = _SIZE.search(text := text.lower()), _FORMAT.search(text)
    if not (size and found):
        return None
    name, words = _SAME.get(found[1], found[1].removesuffix("422")), re.split(r"[\W_]", text)
    bits, height = 10 if name == "p010" else int(found[2] or 8), int(size[2])
    matrix = yuv.matrix_code(next((_MATRICES[it] for it in words if it in _MATRICES), 0), height)
    return Shape(int(size[1]), height, name, bits, matrix, "full" in words)


def decode(file: BinaryIO, first: int, shape: Shape, raw: Raw) -> Iterator[Decoded]:
    width, height, name, bits, *_ = shape
    check_size(width, height)
    if name in ("yuyv", "uyvy") and width % 2:
        raise FileError(f"{name} has an even width, not {width}")
    dtype, length = UINT8 if bits == 8 else UINT16, width * height + 2 * int(np.prod(shape.chroma))
    count, rest = divmod(size_of(file), frame_bytes := length * dtype.itemsize)
    if rest:
        raise FileError(
            f"{width}×{height} {name} of {bits} bits takes {frame_bytes:,} bytes a frame, "
            f"and it has {size_of(file):,}"
        )
    check_frame(first, count)
    for frame in range(first, count):
        file.seek(frame * frame_bytes)
        samples = read_into(file, np.empty(length, dtype))
        samples = samples >> 6 if name == "p010" else samples
        if (most := int(samples.max())) >= 2**bits:
            raise FileError(f"it holds the value {most}, which does not fit in {bits} bits")
        yield Decoded(
            _pixels_of(samples, shape),
            file_format="Headerless",
            depth=depth_name(bits),
            linear=name in _MOSAICS,
            frame_count=count,
            raw=raw,
        )


def _pixels_of(samples: Array, shape: Shape) -> Array:
    width, height, name, bits, matrix, is_full = shape
    luma, rest = samples[: width * height].reshape(height, width), samples[width * height :]
    if name == "gray":
        return fill_range(luma, bits)
    if name in _MOSAICS:
        # OpenCV only repeats the pixels next to the edge, so the mosaic is mirrored beyond it.
        wider = np.pad(fill_range(luma, bits), 2, "reflect")
        code = getattr(cv2, f"COLOR_Bayer{name.upper()}2RGB_EA")
        return np.ascontiguousarray(cv2.demosaicing(wider, code)[2:-2, 2:-2])
    if name in ("yuyv", "uyvy"):
        at = name.index("y")
        luma, rest = samples[at::2].reshape(height, width), samples[1 - at :: 2]
    is_planar = name.startswith(("yuv", "yv"))
    pair = rest.reshape(2, -1) if is_planar else rest.reshape(-1, 2).T
    u, v = (each.reshape(shape.chroma) for each in pair[:: -1 if name in ("yv12", "nv21") else 1])
    planes = tuple(yuv.Plane(0, 0, it.shape[1], len(it), array=it) for it in (luma, u, v))
    to_rgb = yuv.to_rgb(matrix, bits, is_full)
    return yuv.Yuv(planes, samples.dtype, 2**bits - 1, to_rgb, None, 1, None).rgb()
