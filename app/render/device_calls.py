"""Runs a stack from a caller's device array into another."""

import functools
import math
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from culens.edit.step import Stack
from culens.engine import native
from culens.engine.cuda import graph
from culens.engine.cuda.arrays import (
    ArrayView,
    DeviceArray,
    borrowed_image,
    check_out,
    device_of,
    packed_strides,
    view_of,
)
from culens.engine.cuda.device import Device
from culens.engine.cuda.engine import SharedEngine, shared_runner
from culens.engine.cuda.layout import as_surface, has_missing
from culens.engine.cuda.queue import Queue
from culens.engine.cuda.runner import Runner
from culens.engine.plan import result_traits
from culens.model.errors import NotEnoughMemoryError, UsageError
from culens.model.image import Layout, Library
from culens.render.arrays import metadata_for
from culens.render.renderer import needs_no_search, render_once
from culens.render.sources import Still

_ALIGNMENT = 16  # decides whether kernels read an array where it lies
_MOST_UNSEARCHED = 2**18  # samples; up to here more launches take less time than a read-back


class Call(NamedTuple):
    stack: Stack
    layout: Layout
    bgr: bool
    library: Library
    overlaps: bool = False  # the result goes over the source
    allows_missing: bool = False
    is_watched: bool = False  # kernels say whether they have read a missing value
    revisions: tuple[object, ...] = ()  # of the files that the steps read


def render_on_device(array: Any, call: Call, out: Any) -> Any:
    """Returns `out`, or else a new array. The work is finished by then."""
    with shared_runner(device := device_of(array)) as runner:
        given = view_of(array, queue := runner.queue)
        is_plain, source = graph.is_plain(call.stack), _stand_in(given, graph.SOURCE, call)
        shape, is_direct = (_known_outline if is_plain else _outline)(device, source, call)
        if out is None:
            out = DeviceArray(queue, shape, given.dtype)
            wanted = ArrayView(out._address, shape, packed_strides(shape), given.dtype, None)
        else:
            wanted = view_of(out, queue)
            check_out(wanted.shape, wanted.dtype, shape, given.dtype)
            call = call._replace(overlaps=wanted.overlaps(given))
        is_same = (wanted.address, wanted.strides[0]) == (given.address, given.strides[0])
        if call.overlaps and call.layout.startswith("n") and not is_same:
            raise UsageError(
                "out may be the batch itself or lie apart from it, but not overlap it otherwise"
            )
        if given.dtype.kind == "f":
            is_small, is_local = math.prod(shape) <= _MOST_UNSEARCHED, needs_no_search(call.stack)
            # Most floats are all finite, so the kernels first take them for that.
            is_tried = is_plain and is_direct and not (call.overlaps or (is_small and is_local))
            if is_tried and _run_graph(queue, given, wanted, call._replace(is_watched=True)):
                return out
            allows = is_small or is_local or has_missing(queue, given.items(call.layout, call.bgr))
            call = call._replace(allows_missing=allows)
        if not (is_plain and _run_graph(queue, given, wanted, call)):
            _render(runner, given, wanted, call)
    return out


def _apart(array: ArrayView, call: Call) -> int:
    return array.strides[0] * array.dtype.itemsize if call.layout.startswith("n") else 0


def _stand_in(array: ArrayView, start: int, call: Call) -> ArrayView:
    """As well aligned as the worst of its pictures."""
    return ArrayView(start + (array.address | _apart(array, call)) % _ALIGNMENT, *array[1:4], None)


def _outline(device: Device, given: ArrayView, call: Call) -> tuple[tuple[int, ...], bool]:
    """The result's shape, and whether kernels read the source where it lies."""
    first = given.items(call.layout, call.bgr, most=1)[0]
    result = result_traits(call.stack, native.traits_of(borrowed_image(device, first)))
    count, shape = given.shape[: call.layout.startswith("n")], result.size[::-1]
    is_flat = len(given.shape) - len(count) == 2 and result.channels == 1
    channels = () if is_flat else (result.channels,)
    own = channels + shape if "chw" in call.layout else shape + channels
    return count + own, as_surface(first) is not None


_known_outline = functools.lru_cache(maxsize=64)(_outline)


def _run_graph(queue: Queue, given: ArrayView, wanted: ArrayView, call: Call) -> bool:
    """Says whether that gave the result. If not, the source is unchanged."""
    source, target = _stand_in(given, graph.SOURCE, call), _stand_in(wanted, graph.TARGET, call)
    if any(revisions := tuple(step.filter.revision() for step in call.stack if step.enabled)):
        call = call._replace(revisions=revisions)
    if (recording := _recording(queue.device, source, target, call)).is_paced:
        return False
    with suppress(NotEnoughMemoryError):
        recording.run(
            queue,
            graph.Pictures(given.address - source.address + graph.SOURCE, _apart(given, call)),
            graph.Pictures(wanted.address - target.address + graph.TARGET, _apart(wanted, call)),
            given.shape[0] if call.layout.startswith("n") else 1,
        )
        if call.is_watched:
            return not recording.is_flagged(queue)
        queue.stream.synchronize()
        return True
    return False


@functools.lru_cache(maxsize=64)
def _recording(device: Device, source: ArrayView, target: ArrayView, call: Call) -> graph.Recording:
    recording = graph.Recording(device, call.layout.startswith("n") and source.shape[0] > 1)
    flag = recording.new_flag() if call.is_watched else 0
    _render(Runner(recording), source, target, call, 1, flag)
    return recording


def _render(
    runner: Runner,
    given: ArrayView,
    wanted: ArrayView,
    call: Call,
    most: int | None = None,
    flag: int = 0,
) -> None:
    engine, metadata = SharedEngine(runner), metadata_for(call.library)
    metadata = replace(metadata, no_data=math.nan) if call.allows_missing else metadata
    for source, sink in zip(
        *(each.items(call.layout, call.bgr, most) for each in (given, wanted)), strict=True
    ):
        image = borrowed_image(engine.device, source._replace(flag=flag), given, metadata)
        render_once(engine, Still(image), call.stack, sink._replace(overlaps_source=call.overlaps))
