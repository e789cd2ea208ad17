"""A picture as the means of its squares, and back. The last squares repeat the edge."""

from collections.abc import Callable

import cv2

from culens.filters.framework import channels
from culens.filters.framework.strips import fill_rows, strip_rows
from culens.model.placement import Size
from culens.model.samples import Array


def reduced_size(size: Size, factor: int) -> Size:
    return -(-size[0] // factor), -(-size[1] // factor)


def reduced(values: Array, factor: int) -> Array:
    height, width = values.shape[:2]
    if height % factor or width % factor:
        margins = 0, -height % factor, 0, -width % factor
        values = cv2.copyMakeBorder(values, *margins, cv2.BORDER_REPLICATE)
    size = reduced_size((width, height), factor)
    return channels.with_channel_axis(cv2.resize(values, size, interpolation=cv2.INTER_AREA))


def reduced_in_strips(rows: Callable[[slice], Array], size: Size, factor: int) -> Array:
    """Of a picture that is never held whole."""

    def strip(top: int, bottom: int) -> Array:
        return reduced(rows(slice(top * factor, bottom * factor)), factor)

    return fill_rows(-(-size[1] // factor), strip_rows(size[0] * factor // 2 + 1), strip)


def enlarged(values: Array, factor: int, rows: slice, columns: slice) -> Array:
    """A part of the bilinear enlargement."""
    top, left = (max(each.start // factor - 1, 0) for each in (rows, columns))
    part = values[top : rows.stop // factor + 2, left : columns.stop // factor + 2]
    large = cv2.resize(part, None, None, factor, factor, cv2.INTER_LINEAR)
    top, left = rows.start - top * factor, columns.start - left * factor
    large = large[top : top + rows.stop - rows.start, left : left + columns.stop - columns.start]
    return channels.with_channel_axis(large)
