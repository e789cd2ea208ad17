"""The pixels of a PNG file, in strips that share the cores.

No one way to compress suits all pictures: runs of bytes suit noise, and repeated strings suit
graphics. So each is tried on a sample of rows. The result does not depend on the number of cores.
"""

import itertools
import logging
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from isal import igzip_lib, isal_zlib
from zlib_ng import zlib_ng

from culens.files.libraries import imagecodecs
from culens.files.metadata.png_chunks import SIGNATURE, Chunk
from culens.files.threads import STRIP_BYTES, in_threads, strips_of
from culens.model.samples import Array

# libpng's remarks on harmless oddities would otherwise reach the terminal.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())

Method = tuple[int, Callable[[], Any]]  # a filter, and what makes a compressor

_NONE, _SUB, _UP, _AVERAGE, _PAETH = range(5)
_SAMPLE_PERIOD = 97  # in rows, and prime so that it does not keep step with a pattern
_LEAST_SHARED, _PIECE_BYTES = 2**15, 2**19  # of a sample: what is worth threads, and what one gets
_FLAT_SHARE, _NOISY_SHARE = 1 / 6, 1 / 2
_MUCH_BYTES = 3 * 2**20
_FED_BYTES = 2**18
_ADLER_MODULUS = 65521
_ZLIB_HEADER = b"\x78\x5e"
_RAW = -15  # as a window's bits: without a header or a checksum


def _runs() -> Any:
    return zlib_ng.compressobj(wbits=_RAW, memLevel=9, strategy=zlib_ng.Z_RLE)


def _strings() -> Any:
    return isal_zlib.compressobj(1, wbits=_RAW)


def _long_strings() -> Any:
    """Three times slower than `_strings` on a photograph, but quick on what compresses well."""
    return zlib_ng.compressobj(2, wbits=_RAW)


# Of equals the first is taken, so those that suit most pictures lead.
_QUICK: list[Method] = [(kind, _strings) for kind in (_PAETH, _UP, _AVERAGE, _SUB, _NONE)]
_USUAL: Method = _SUB, _runs  # as libpng writes at its fastest, in twice their time
_SLOW: list[Method] = [(_PAETH, _runs), (_AVERAGE, _runs)]


def compressed(pixels: Array) -> Iterator[bytes]:
    """The parts of one zlib stream."""
    kind, compressor = _best_method(pixels)
    strips = strips_of(pixels, min(max(pixels.nbytes // 16, STRIP_BYTES // 4), STRIP_BYTES))

    def strip(rows: slice) -> tuple[bytes, int, int]:
        padded = _padded(pixels[max(rows.start - 1, 0) : rows.stop], is_top=not rows.start)
        data, stream = _filtered(padded, pixels[0, 0].nbytes, kind), compressor()
        # A flush ends on a whole byte, so the next strip can follow.
        end = zlib_ng.Z_FINISH if rows is strips[-1] else zlib_ng.Z_SYNC_FLUSH
        parts = b"" if rows.start else _ZLIB_HEADER, stream.compress(data), stream.flush(end)
        return b"".join(parts), zlib_ng.adler32(data), len(data)

    low, high = 1, 0  # the halves of the Adler-32 checksum
    for rows, (data, checksum, size) in zip(strips, in_threads(strip, strips), strict=True):
        high = (high + (checksum >> 16) + size * (low - 1)) % _ADLER_MODULUS
        low = (low + (checksum & 0xFFFF) - 1) % _ADLER_MODULUS
        yield data + (high << 16 | low).to_bytes(4) if rows is strips[-1] else data


def _best_method(pixels: Array) -> Method:
    shares = _shares(pixels, [*_QUICK, _USUAL], rows=2)
    quick = min(_QUICK, key=shares.__getitem__)
    # Only of much noise does a sample tell the sizes to a hundredth.
    if pixels.nbytes > _MUCH_BYTES and _NOISY_SHARE < shares[quick] < 0.99 * shares[_USUAL]:
        return quick
    shares |= _shares(pixels, _SLOW, rows=2)
    if min(shares.values()) < _FLAT_SHARE:
        # It takes more rows to show how graphics repeat, and they are quick to try.
        ranked = sorted(shares, key=shares.__getitem__)
        runs, strings = (next(k for k, c in ranked if c is each) for each in (_runs, _strings))
        shares = _shares(pixels, [(runs, _runs), (strings, _long_strings)], rows=6)
    return min(shares, key=shares.__getitem__)


def _shares(pixels: Array, methods: list[Method], rows: int) -> dict[Method, float]:
    """The share of its size that each method leaves of a sample: so many rows, here and there."""
    period = min(_SAMPLE_PERIOD, -(-len(pixels) // 4))
    numbers = np.arange(period // 2, len(pixels), period)[:, None] + np.arange(
        -1, min(rows, period)
    )
    sample = _padded(pixels[numbers.ravel().clip(0, len(pixels) - 1)]).reshape(*numbers.shape, -1)

    pieces = np.array_split(sample, min(len(sample), 1 + sample.size // _PIECE_BYTES))

    def size(trial: tuple[Method, Array]) -> int:
        (kind, compressor), piece = trial
        stream = compressor()
        return len(stream.compress(_filtered(piece, pixels[0, 0].nbytes, kind)) + stream.flush())

    trials = list(itertools.product(methods, pieces))
    sizes = list(in_threads(size, trials) if sample.size > _LEAST_SHARED else map(size, trials))
    totals = np.reshape(sizes, (len(methods), -1)).sum(axis=1)
    return dict(zip(methods, totals / sample[:, 1:].size, strict=True))


def _padded(rows: Array, is_top: bool = False) -> Array:
    """Their bytes, after the black pixel that filters assume on the left, and above the top."""
    shape = len(rows) + is_top, rows.shape[1] + 1, *rows.shape[2:]
    padded = np.empty(shape, rows.dtype.newbyteorder(">"))
    padded[0], padded[:, 0] = 0, 0
    padded[is_top:, 1:] = rows
    return padded.reshape(len(padded), -1).view(np.uint8)


def _filtered(padded: Array, step: int, kind: int) -> memoryview:
    """All rows but the first, as PNG stores them. A pixel has `step` bytes."""
    own, left = padded[..., 1:, step:], padded[..., 1:, :-step]
    above, corner = padded[..., :-1, step:], padded[..., :-1, :-step]
    result = np.empty((*own.shape[:-1], 1 + own.shape[-1]), np.uint8)
    result[..., 0] = kind
    if kind == _PAETH:
        predicted = _paeth(left, above, corner)
    elif kind == _AVERAGE:
        predicted = (left & above) + ((left ^ above) >> 1)
    else:
        predicted = {_NONE: np.zeros(1, np.uint8), _SUB: left, _UP: above}[kind]
    np.subtract(own, predicted, out=result[..., 1:])
    return result.ravel().data


def _paeth(left: Array, above: Array, corner: Array) -> Array:
    """The neighbour that is nearest to left + above − corner, without leaving 8 bits."""
    low, high = np.minimum(left, above), np.maximum(left, above)
    nearest: Array = np.minimum(np.maximum(corner, low), high)
    down, up = np.subtract(nearest, low, out=low), np.subtract(high, nearest, out=high)
    nearest += up * (down <= up >> 1).view(np.uint8)
    nearest -= down * (up <= down >> 1).view(np.uint8)
    return nearest


def with_libpng(header: bytes, chunks: list[Chunk], out: Array | None = None) -> Array:
    return np.asarray(imagecodecs().png_decode(bare_png(header, chunks), out=out))


def bare_png(header: bytes, chunks: list[Chunk]) -> Array:
    """The bytes of a file."""
    whole = [Chunk(b"IHDR", header), *chunks, Chunk(b"IEND", b"")]
    parts = [SIGNATURE, *(part for chunk in whole for part in chunk.parts())]
    return np.concatenate([np.frombuffer(part, np.uint8) for part in parts])


def fill(pixels: Array, header: bytes, data: list[bytes | memoryview]) -> bool:
    """Decodes plain rows of whole bytes, and says whether the data was sound.

    Both inflating and undoing the filters depend on the rows above, but they can run side by side.
    """
    stream = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB)
    pieces = (each[at : at + _FED_BYTES] for each in data for at in range(0, len(each), _FED_BYTES))
    strips, row_bytes = strips_of(pixels), pixels[0].nbytes + 1

    def inflated(size: int) -> list[bytes]:
        parts = []
        while size and not stream.eof:
            if (piece := next(pieces, None) if stream.needs_input else b"") is None:
                break
            parts.append(stream.decompress(piece, size))
            size -= len(parts[-1])
        return parts

    def unfilter(rows: slice, parts: list[bytes]) -> None:
        """libpng does it, in a file that begins with the row above and is not compressed."""
        own = pixels[max(rows.start - 1, 0) : rows.stop]
        above = [bytes([_NONE]), own[0].astype(own.dtype.newbyteorder(">")).tobytes()]
        stored = zlib_ng.compress(b"".join(above + parts if rows.start else parts), 0)
        with_libpng(header[:4] + len(own).to_bytes(4) + header[8:], [Chunk(b"IDAT", stored)], own)

    # The last size asks for a byte too many, which makes the stream check its end.
    first, *sizes = (*((rows.stop - rows.start) * row_bytes for rows in strips), 1)
    try:
        parts = inflated(first)
        for rows, size in zip(strips, sizes, strict=True):
            jobs: list[Callable[[], Any]] = [
                partial(inflated, size),
                partial(unfilter, rows, parts),
            ]
            parts, _ = in_threads(lambda job: job(), jobs)
    except (RuntimeError, isal_zlib.error):  # type: ignore[misc]
        return False
    return stream.eof
