"""Means over a square, at a cost that does not grow with its area.

Running sums round by where they start. So both engines run them in blocks that count from the
whole picture's corner, and a tile holds whole blocks.
"""

from functools import partial
from itertools import groupby

import cv2
import numpy as np

from culens.filters.algorithms.magnitudes import in_bands
from culens.filters.algorithms.separable import separable_on_cuda
from culens.filters.framework.arguments import Picture, Surface, constant, type_name
from culens.filters.framework.channels import with_channel_axis
from culens.filters.framework.gpu import Gpu, Kernel, kernel
from culens.filters.framework.strips import in_parallel, stop_if_cancelled
from culens.filters.framework.traits import Traits
from culens.model.placement import Region, Size, grid_of
from culens.model.samples import FLOAT32, Array

_RUNNING = kernel(__file__, "box_by_running_sums", block=(256, 1), run=(4, 1))
_OF_BYTES = kernel(__file__, "box_of_bytes", block=(128, 1), run=(4, 4))
_RADII_OF_BYTES = range(7, 129)
_LEAST_ROWS = 24
_LARGEST_DIRECT_RADIUS = 10
_LARGEST_DIRECT_ON_CPU = 5
_BAND = 2**22  # OpenCV sums in doubles


def box_input(region: Region, radius: int) -> Region:
    """All that the means of a region depend on."""
    if radius <= _LARGEST_DIRECT_ON_CPU:
        return region.grown(radius)
    on_cpu = region.aligned(*_block_on_cpu(radius)).grown(radius)
    if radius <= _LARGEST_DIRECT_RADIUS:
        return on_cpu
    _, columns, rows = _block_on_cuda(_RUNNING, radius)
    return on_cpu.union(region.aligned(columns, rows).grown(radius + 8))


def box_on_cuda(
    gpu: Gpu, source: Picture, target: Picture, radius: int, traits: Traits, precise: bool = False
) -> None:
    """An alpha-weighted mean. `precise` is for means that will be subtracted from each other."""
    side = 2 * radius + 1
    is_bytes = isinstance(source, Surface) and source.has_bytes and source.channels < 4
    is_whole = is_bytes and radius in _RADII_OF_BYTES
    if radius <= _LARGEST_DIRECT_RADIUS and not is_whole:
        separable_on_cuda(gpu, source, target, np.full(side, 1 / side, np.float32))
        return
    sliding = _OF_BYTES if is_whole else _RUNNING
    margin, columns, rows = _block_on_cuda(sliding, radius)
    # Whole numbers do not round.
    left, top = (0, 0) if is_whole else (traits.whole.left % columns, traits.whole.top % rows)
    gpu.launch(
        sliding,
        (source.width + left, source.height + top),
        tile=(columns, rows),
        first_column=-left,
        first_row=-top,
        source=source,
        target=target,
        radius=radius,
        margin=margin,
        columns=columns,
        rows=rows,
        unit=1 / (255 * side**2),
        guarded=constant(traits.depth == FLOAT32),
        Sum=type_name("double" if precise else "float"),
    )


def box_on_cpu(values: Array, radius: int, origin: tuple[int, int] = (0, 0)) -> Array:
    """`origin` is that of a tile."""
    side, values, edge = 2 * radius + 1, with_channel_axis(values), cv2.BORDER_REPLICATE
    blur = partial(cv2.blur, ksize=(side, side), borderType=edge)
    if values.dtype.kind != "f":
        return with_channel_axis(blur(values))
    size, block = values.shape[1::-1], _block_on_cpu(radius)
    if is_direct := radius <= _LARGEST_DIRECT_ON_CPU:
        # These sums round alike wherever they start, so their blocks only share out the work.
        taps, block, origin = np.full(side, 1 / side, values.dtype), (size[0], block[1]), (0, 0)
        blur = partial(cv2.sepFilter2D, ddepth=-1, kernelX=taps, kernelY=taps, borderType=edge)
    blocks = grid_of(size, block, origin)
    rows = [[*row] for _, row in groupby(blocks, lambda block: block.y)]

    def mean(whole: Array) -> Array:
        result = np.empty(whole.shape, whole.dtype)

        def fill(row: list[Region]) -> None:
            for own in row:
                stop_if_cancelled()
                seen = own.grown(radius).within(size) or own
                out, (x, y, _, height) = result[seen.slices], own.relative_to(seen)
                # Writing in place saves a copy. The margins cover other blocks, which are put back.
                kept = [(part, part.copy()) for part in (out[:y], out[y + height :], out[:, :x])]
                blur(whole[seen.slices], dst=out)
                for part, before in kept:
                    part[:] = before

        for apart in rows[::2], rows[1::2]:
            in_parallel(fill, apart)
        return result

    if is_direct:
        return mean(values)
    return in_bands(mean, lambda marks: mean(marks) * side**2, values, _BAND)


def _block_on_cuda(sliding: Kernel, radius: int) -> tuple[int, int, int]:
    """Its margin on the left, its columns and its rows."""
    # Multiples of four keep the reads aligned.
    margin = (radius + 4) // 4 * 4
    columns = (sliding.block[0] * sliding.run[0] - margin - radius) // 8 * 8
    # A block first sums a whole window's rows, so it should go on for a fair part of that.
    return margin, columns, max(_LEAST_ROWS, radius // 8 * 4)


def _block_on_cpu(radius: int) -> Size:
    """Large enough that the margins, which are summed twice, cost little."""
    return max(1024, 64 * radius), max(256, 32 * radius)
