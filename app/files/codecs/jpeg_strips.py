"""A baseline JPEG stream in strips that share the cores, with the same pixels as in one piece.

A restart marker begins the coding afresh, so what follows it can be coded alone. Markers are
numbered from 0 to 7, over and over. Pixels are coded in units of 8 or 16 a side.
"""

import math
import re
from collections.abc import Iterator
from itertools import pairwise

import cv2
import numpy as np
import simplejpeg

from culens.files.metadata import jpeg_segments as jpeg
from culens.files.metadata.jpeg_segments import Segment
from culens.files.threads import STRIP_BYTES, files_at_once, in_threads, thread_count
from culens.model.samples import Array

START, END = b"\xff\xd8", b"\xff\xd9"
BASELINES = (0xC0, 0xC1)
_RESTART, _INTERVAL = 0xD0, 0xDD
_MARKER = re.compile(rb"\xff[^\0\xff]")
_SAMPLINGS = {
    (1, 1): cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,
    (2, 1): cv2.IMWRITE_JPEG_SAMPLING_FACTOR_422,
    (1, 2): cv2.IMWRITE_JPEG_SAMPLING_FACTOR_440,
    (2, 2): cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420,
}


def encoded(pixels: Array, quality: int, sampling: tuple[int, int]) -> Iterator[bytes | memoryview]:
    """The stream from its tables on. A large picture restarts at each row of units."""
    sampling = (1, 1) if pixels.ndim == 2 else sampling if sampling in _SAMPLINGS else (2, 2)
    settings = [cv2.IMWRITE_JPEG_QUALITY, quality]
    settings += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, _SAMPLINGS[sampling]]
    # Each strip has a multiple of 8 rows of units, so that its markers' numbers are right.
    rows = 64 * sampling[1] * math.ceil(STRIP_BYTES / pixels[0].nbytes / (64 * sampling[1]))
    if len(tops := range(0, len(pixels), rows)) > 1:
        settings += [cv2.IMWRITE_JPEG_RST_INTERVAL, math.ceil(pixels.shape[1] / (8 * sampling[0]))]
        # In a batch, many short strips would keep the other files waiting for Python's lock.
        tops = range(0, len(pixels), rows := rows * min(max(files_at_once.get()(), 1), 4))

    def strip(top: int) -> Array:
        own = pixels[top : top + rows]
        ordered = cv2.cvtColor(own, cv2.COLOR_RGB2BGR) if own.ndim == 3 else own
        done, data = cv2.imencode(".jpg", ordered, settings)
        if not done:
            raise OSError("the JPEG encoder failed")
        return data

    for top, data in zip(tops, in_threads(strip, tops), strict=True):
        if not top:  # each strip's header is as long
            header = list(jpeg.segments_of(data[:1024].tobytes()))
        yield bytes([0xFF, _RESTART + 7]) if top else _tables(header, len(pixels))
        yield data[_data_start(header) : -len(END)].data
    yield END


def _tables(header: list[Segment], height: int) -> bytes:
    """The header without metadata, for a picture of that height."""

    def resized(segment: Segment) -> Segment:
        content = segment.content[:1] + height.to_bytes(2) + segment.content[3:]
        return segment._replace(content=content) if segment.marker in BASELINES else segment

    return b"".join(resized(each).packed() for each in header if each.marker < 0xE0)


def _data_start(header: list[Segment]) -> int:
    return header[-1].offset + 4 + len(header[-1].content)


def decoded(data: bytes, header: list[Segment], end: int, start: bytes) -> Array | None:
    """Of 8-bit grey or colour. None where the stream has no strips, or any fault.

    `end` is the offset of its end marker. Each strip's stream gets `start` before its tables.
    """
    frame = next((each.content for each in header if each.marker in BASELINES), b"")
    intervals = [int.from_bytes(each.content) for each in header if each.marker == _INTERVAL]
    if not (frame and intervals and intervals[-1]) or header[-1].content[:1] != frame[5:6]:
        return None
    height, width, channels = int.from_bytes(frame[1:3]), int.from_bytes(frame[3:5]), frame[5]
    factors = [divmod(each, 16) for each in frame[7::3]] if channels > 1 else [(1, 1)]
    unit_width, unit_height = (8 * max(1, *sides) for sides in zip(*factors, strict=True))
    across, down, interval = -(-width // unit_width), -(-height // unit_height), intervals[-1]
    # A band is the fewest whole rows of units that end with a marker.
    period = math.lcm(across, interval)
    band_markers, band_rows = period // interval, period // across * unit_height
    bands = -(-height // band_rows)
    count = min(thread_count(), bands // 4, width * height * channels // STRIP_BYTES)
    if count < 2:
        return None
    offsets = [found.start() for found in _MARKER.finditer(data, _data_start(header), end)]
    bounds = np.array([_data_start(header) - 2, *offsets, end])
    expected = _RESTART + np.arange(-(-across * down // interval) - 1) % 8
    if not np.array_equal([data[offset + 1] for offset in offsets], expected):
        return None
    pixels = np.empty((height, width, channels), np.uint8)

    def decode(first: int, last: int, buffer: Array | None = None) -> Array:
        own = bounds[first * band_markers : last * band_markers + 1]
        tables = start + _tables(header, min(last * band_rows, height) - first * band_rows)
        parts = tables, memoryview(data)[own[0] + 2 : own[-1]], END
        stream = np.concatenate([np.frombuffer(part, np.uint8) for part in parts])
        stream[len(tables) + own[1:-1] - own[0] - 1] = expected[: len(own) - 2]
        space = "RGB" if channels > 1 else "GRAY"
        return np.asarray(simplejpeg.decode_jpeg(stream, space, buffer=buffer))

    def strip(ends: tuple[int, int]) -> Array | None:
        """Colour is interpolated between rows, so it returns the true two at its top edge."""
        first, last = ends
        decode(first, last, pixels[first * band_rows : last * band_rows])
        has_seam = first and unit_height > 8
        return decode(first - 1, first + 1)[band_rows - 1 : band_rows + 1] if has_seam else None

    ends = [bands * each // count for each in range(count + 1)]
    try:
        seams = list(in_threads(strip, list(pairwise(ends))))
    except ValueError:
        return None
    for band, seam in zip(ends, seams, strict=False):
        if seam is not None:
            pixels[band * band_rows - 1 : band * band_rows + 1] = seam
    return pixels
