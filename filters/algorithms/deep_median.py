"""Large medians of 16-bit and float values on the CPU, where OpenCV has them for bytes only.

A tile's values are ranked, and 256 neighbouring ranks make a bucket. The median of the buckets'
numbers is the median's bucket. A bit set says which of that bucket's values lie in the window, and
the count of lower values there says which of those it is.
"""

import cv2
import numpy as np

from culens.filters.framework.channels import padded
from culens.filters.framework.strips import fill_rows, stop_if_cancelled
from culens.model.samples import Array

_STEP = 156  # with the largest radius a tile then has 256 buckets
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_BIT_COUNTS = _BITS.sum(axis=1, dtype=np.uint8)
_SET_BITS = np.argsort(1 - _BITS, axis=1, kind="stable")  # of each byte, from the lowest
_EACH_BYTE = np.uint64(0x0101010101010101)  # a product with it holds the bytes' running sums
_SINGLE_BITS = np.uint64(1) << np.arange(64, dtype=np.uint64)


def deep_median(values: Array, radius: int) -> Array:
    around = padded(values, radius)

    def strip(top: int, bottom: int) -> Array:
        result = np.empty_like(values[top:bottom])
        for left in range(0, values.shape[1], _STEP):
            stop_if_cancelled()
            tile = around[top : bottom + 2 * radius, left : left + _STEP + 2 * radius]
            for channel in range(values.shape[2]):
                result[:, left : left + _STEP, channel] = _median(tile[..., channel], radius)
        return result

    return fill_rows(len(values), _STEP, strip)


def _median(tile: Array, radius: int) -> Array:
    side, flat = 2 * radius + 1, tile.ravel()
    order = _order_of(flat)
    if flat[order[0]] == flat[order[-1]]:
        return tile[radius:-radius, radius:-radius]
    buckets = np.empty(tile.shape, np.uint8)
    buckets.ravel()[order] = np.arange(len(order), dtype=np.uint16) >> 8
    found = cv2.medianBlur(buckets, side)[radius:-radius, radius:-radius]
    first, last = int(found.min()), int(found.max())
    places, own = order[256 * first : 256 * (last + 1)], (found - first).astype(np.intp)
    rows, columns = np.divmod(places, tile.shape[1])
    inside = _within(rows, side, own, np.arange(len(found))[:, None])
    inside &= _within(columns, side, own, np.arange(found.shape[1]))
    lower = _count_lower(buckets, found, side)
    position = _set_bit(inside.reshape(-1, 4), (side * side // 2 - lower).ravel())
    ranks = 256 * own + position.reshape(own.shape)
    return np.asarray(flat.take(places.take(ranks)))


def _order_of(values: Array) -> Array:
    """Sorting integers that end in their own index is several times as fast as `argsort`."""
    if values.dtype.kind == "f":
        bits = values.view(np.int32)
        keys = (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64)
    else:
        keys = values.astype(np.uint32)
    keys = keys << 16 | np.arange(len(keys), dtype=keys.dtype)
    keys.sort()
    return np.asarray(keys & 0xFFFF, np.intp)


def _count_lower(buckets: Array, found: Array, side: int) -> Array:
    """How many values of each window lie in buckets below the one found for it."""
    counts = np.empty(found.shape, np.int32)
    for bucket in np.flatnonzero(np.bincount(found.ravel())).tolist():
        wanted = (found == bucket).view(np.uint8)
        x, y, width, height = cv2.boundingRect(wanted)
        part = buckets[y : y + height + side - 1, x : x + width + side - 1]
        sums = cv2.integral((part < bucket).view(np.uint8))
        sums = sums[side:] - sums[:-side]
        box = np.s_[y : y + height, x : x + width]
        np.subtract(sums[:, side:], sums[:, :-side], counts[box], where=wanted[box].view(bool))
    return counts


def _within(coordinates: Array, side: int, buckets: Array, starts: Array) -> Array:
    """For each bucket and start, four words with a bit for each value that the window spans."""
    ranks, length = np.arange(len(coordinates)), starts.size + side
    words = np.zeros((length, (len(ranks) + 255) // 256 * 4), np.uint64)
    np.add.at(
        words.ravel(), (coordinates + 1) * words.shape[1] + (ranks >> 6), _SINGLE_BITS[ranks & 63]
    )
    np.cumsum(words, axis=0, out=words)
    spans = (words[side:] - words[:-side]).reshape(-1, 4)
    return np.asarray(spans.take(starts * (words.shape[1] // 4) + buckets, axis=0))


def _set_bit(words: Array, index: Array) -> Array:
    """For each row of four words, the position of its set bit of that index."""
    octets = words.view(np.uint8)
    running = cv2.LUT(octets, _BIT_COUNTS).view(np.uint64) * _EACH_BYTE
    totals, word = running.view(np.uint8)[:, 7::8], np.arange(len(words)) * 4
    is_later = np.ones(len(words), bool)
    for total in totals.T[:3]:
        is_later &= index >= total
        index, word = index - total * is_later, word + is_later
    running = running.ravel()[word]
    passed = (running.view(np.uint8).reshape(-1, 8) <= index.astype(np.uint8)[:, None]).ravel()
    octet = (passed.view(np.uint64) * _EACH_BYTE).view(np.uint8)[7::8]
    before = (running << np.uint64(8) >> (8 * octet).astype(np.uint64)).astype(np.uint8)
    place = 8 * word + octet
    return np.asarray(8 * (place & 31) + _SET_BITS[octets.ravel()[place], index - before])
