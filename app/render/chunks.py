"""A stack over a Dask array: each chunk of the result is one tile."""

import bisect
import uuid
from functools import partial
from itertools import accumulate, pairwise, product
from typing import Any

import dask.array
import numpy as np
from dask.highlevelgraph import HighLevelGraph

from culens.edit.step import Stack
from culens.engine.choice import open_engine
from culens.engine.native import traits_of
from culens.engine.node import Plan
from culens.engine.plan import plan
from culens.engine.sinks import HostArray
from culens.engine.tiles import extents, first_untileable, tile_of
from culens.model.errors import UsageError
from culens.model.image import Image, Layout, Metadata, Window, check_batch
from culens.model.placement import Region
from culens.model.samples import Array
from culens.render.arrays import Order, reordered, stacked
from culens.render.step_inputs import StepInputs


def render_lazily(array: Any, stack: Stack, engine: str, layout: Layout, order: Order) -> Any:
    if np.isnan(array.shape).any():
        raise UsageError(f"the shape {array.shape} is unknown; call compute_chunk_sizes first")
    if not isinstance(array._meta, np.ndarray):
        raise UsageError(
            f"a Dask array's chunks must be NumPy's, not {type(array._meta).__module__}'s"
        )
    check_batch(array.shape, array.dtype, layout, is_limited=False)
    is_batch = layout.startswith("n")
    batch = array if is_batch else array[None]
    is_flat = batch.ndim == 3
    batch = (
        batch[..., None] if is_flat else batch.transpose(0, 2, 3, 1) if "chw" in layout else batch
    )
    filled = [tuple(filter(None, sizes)) for sizes in batch.chunks[:3]]  # no empty chunks
    result = _render(batch.rechunk((*filled, -1)), stack, engine, order)
    if is_flat and result.shape[3] == 1:
        result = result[..., 0]
    elif "chw" in layout:
        result = result.transpose(0, 3, 1, 2)
    return result if is_batch else result[0]


def _render(batch: Any, stack: Stack, engine: str, order: Order) -> Any:
    _, height, width, count = batch.shape
    # Any chunk may turn out to have NaN or a mask, and missing values need a wider margin.
    sample = np.ma.zeros((1, 1, count), batch.dtype)
    nodes = _plan(stack, sample, Window(0, 0, width, height), engine)
    name = f"culens-{uuid.uuid4().hex}"
    if node := first_untileable(nodes):
        raise UsageError(
            f"step {node.indices[0] + 1}: {stack[node.indices[0]].filter.name} needs the whole "
            "picture at once, so it cannot run in chunks"
        )
    chunks, size = batch.chunks[1:3], nodes[-1].traits.size[::-1]
    if size != (height, width):
        chunks = dask.array.core.normalize_chunks(batch.chunksize[1:3], size)
    rows, columns = ([*pairwise(accumulate(each, initial=0))] for each in chunks)
    downs, acrosses = ([*accumulate(each, initial=0)] for each in batch.chunks[1:3])
    tasks: dict[Any, Any] = {}
    for (row, (top, bottom)), (column, (left, right)) in product(
        enumerate(rows), enumerate(columns)
    ):
        place = Region(left, top, right - left, bottom - top)
        x, y, wide, tall = extents(nodes, place)[nodes[0].key]
        run = partial(_run, stack, place, Window(x, y, width, height), engine, order)
        for item in range(batch.numblocks[0]):
            # Cutting is a task of its own, so that only a neighbour's margin waits in memory.
            pieces: list[list[Any]] = []
            for down, own_rows in _spans(downs, y, y + tall):
                pieces.append([])
                for across, own_columns in _spans(acrosses, x, x + wide):
                    key = f"piece-of-{name}", item, row, column, down, across
                    cut = partial(_cut, own_rows, own_columns)
                    tasks[key] = cut, (batch.name, item, down, across, 0)
                    pieces[-1].append(key)
            tasks[name, item, row, column, 0] = run, pieces
    graph = HighLevelGraph.from_collections(name, tasks, dependencies=[batch])
    shape = batch.chunks[0], *chunks, (nodes[-1].traits.channels,)
    return dask.array.Array(graph, name, shape, meta=batch._meta)


def _spans(edges: list[int], start: int, end: int) -> list[tuple[int, slice]]:
    """The chunks along one axis that hold some of this span, each with its part."""
    indices = range(bisect.bisect_right(edges, start) - 1, bisect.bisect_left(edges, end))
    return [(at, slice(max(start - edges[at], 0), end - edges[at])) for at in indices]


def _cut(rows: slice, columns: slice, chunk: Array) -> Array:
    piece = chunk[:, rows, columns]
    return piece if piece.size == chunk.size else piece.copy()  # a view would keep all of it


def _run(
    stack: Stack, place: Region, window: Window, name: str, order: Order, pieces: list[list[Array]]
) -> Array:
    is_masked = any(isinstance(piece, np.ma.MaskedArray) for row in pieces for piece in row)
    join = np.ma.concatenate if is_masked else np.concatenate
    batch = join([join(row, axis=2) for row in pieces], axis=1)
    results = []
    for pixels in batch:
        tile = tile_of(_plan(stack, reordered(pixels, order), window, name), place)
        result = open_engine(name).evaluate(tile.plan, HostArray(None)).image
        assert result
        results.append(reordered(result.pixels[tile.kept.slices], order))
    return stacked(results)


def _plan(stack: Stack, pixels: Array, window: Window, engine: str) -> Plan:
    """For the whole picture, of which only these pixels are at hand."""
    image = Image(pixels, _metadata=Metadata(window=window))
    traits = traits_of(image)._replace(width=window.width, height=window.height, window=None)
    return plan(
        stack, traits, image, partial(StepInputs().read, frame=image, on_card=engine != "cpu")
    )
