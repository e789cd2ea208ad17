"""A TIFF page's strips, decoded and compressed on all cores."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from tifffile import COMPRESSION, PREDICTOR, TIFF
from zlib_ng import zlib_ng

from culens.files.libraries import imagecodecs
from culens.files.threads import STRIP_BYTES, in_threads, strips_of, thread_count
from culens.model.samples import Array

_USUAL = COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE, COMPRESSION.LZW, COMPRESSION.PACKBITS
_LEVEL, _WRITTEN_BYTES = 3, 2**18
_SAMPLE_BYTES, _FLAT_RATIO = 2**12, 6


def samples_of(page: Any) -> Array:
    """In the page's `shaped`."""
    is_plain = not (page.is_tiled or page.is_subsampled) and page.fillorder == 1
    is_plain = is_plain and page.predictor <= PREDICTOR.FLOATINGPOINT
    is_plain = is_plain and page.shaped[:2] == (1, 1) and page.compression in _USUAL
    if is_plain and page.dtype and page.bitspersample == 8 * page.dtype.itemsize:
        # tifffile knows what odd writers mean, and else names the fault.
        with suppress(ValueError, KeyError, RuntimeError):
            return _from_strips(page)
    return np.reshape(page.asarray(maxworkers=thread_count()), page.shaped)


def _from_strips(page: Any) -> Array:
    """Many writers make each row a strip, on which tifffile spends longer than its codec does."""
    samples, rows = np.empty(page.shaped, page.dtype), page.rowsperstrip
    file, lock, tops = page.parent.filehandle, threading.Lock(), range(0, page.imagelength, rows)
    strips = list(zip(tops, page.dataoffsets, page.databytecounts, strict=True))
    decompress, restore = TIFF.DECOMPRESSORS[page.compression], TIFF.UNPREDICTORS[page.predictor]
    row_bytes = samples[0, 0, 0].nbytes
    together = max(1, STRIP_BYTES // (rows * row_bytes))

    def decode(first: int) -> None:
        group = strips[first : first + together]
        start, end = min(at for _, at, _ in group), max(at + size for _, at, size in group)
        if end - start > 2 * sum(size for _, _, size in group):
            raise ValueError("the strips are scattered")
        with lock:
            file.seek(start)
            data = memoryview(file.read(end - start))
        own = samples[0, 0, group[0][0] : group[-1][0] + rows]
        stored = np.empty(own.nbytes, np.uint8)
        for top, offset, size in group:
            target = stored[(top - group[0][0]) * row_bytes :][: rows * row_bytes]
            if len(decompress(data[offset - start :][:size], out=target)) != len(target):
                raise ValueError("a strip is short")
        # The predictor for floats has an order of bytes of its own.
        order = "=" if page.predictor == PREDICTOR.FLOATINGPOINT else page.parent.byteorder
        values = stored.view(own.dtype.newbyteorder(order)).astype(own.dtype, copy=False)
        restored = restore(values.reshape(own.shape), axis=-2, out=own)
        if not np.may_share_memory(restored, own):
            own[:] = restored

    list(in_threads(decode, range(0, len(strips), together)))
    return samples


def compressed(planes: Sequence[Array] | Array, order: Any) -> dict[str, Any]:
    """tifffile's keywords for a page of these planes, with Deflate."""
    dtype = planes[0].dtype
    has_predictor = dtype.kind != "f" and dtype.itemsize < 8
    strips = strips_of(planes[0], _WRITTEN_BYTES)

    def deflated(rows: Array) -> bytes:
        values = rows.copy() if has_predictor else rows
        if has_predictor:
            np.subtract(rows[:, 1:], rows[:, :-1], out=values[:, 1:])
        data = np.ascontiguousarray(values, dtype.newbyteorder(order)).ravel().view(np.uint8).data
        # libdeflate is the quicker on photographs, and zlib-ng on graphics.
        sample = data[len(data) // 2 :][:_SAMPLE_BYTES]
        if _FLAT_RATIO * len(zlib_ng.compress(sample, 1)) < len(sample):
            return zlib_ng.compress(data, _LEVEL)
        return bytes(imagecodecs().deflate_encode(data, _LEVEL))

    data = in_threads(deflated, [plane[rows] for plane in planes for rows in strips])
    settings = {"compression": "zlib", "predictor": has_predictor, "rowsperstrip": strips[0].stop}
    return {"data": data, "dtype": dtype, **settings}
