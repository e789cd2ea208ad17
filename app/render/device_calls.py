"""Runs a stack from a caller's device array into another."""

import functools
import math
from dataclasses import replace
from typing import Any, NamedTuple

from culens.edit.step import Stack
from culens.engine import native
from culens.engine.cuda import replay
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
from culens.engine.cuda.layout import has_missing
from culens.engine.cuda.runner import Runner
from culens.engine.plan import result_traits
from culens.filters.framework.geometry import MovingFilter
from culens.filters.framework.point import PointFilter
from culens.model.errors import UsageError
from culens.model.image import Layout, Library
from culens.render.arrays import metadata_for
from culens.render.renderer import render_once
from culens.render.sources import Still

_ALIGNMENT = 16  # decides whether kernels read an array where it lies
_MOST_UNSEARCHED = 2**18  # samples; up to here more launches take less time than a read-back


class Call(NamedTuple):
    stack: Stack
    layout: Layout
    bgr: bool
    library: Library
    allows_missing: bool = False


def render_on_device(array: Any, call: Call, out: Any) -> Any:
    """Returns `out`, or else a new array. The work is finished by then."""
    with shared_runner(device := device_of(array)) as runner:
        given = view_of(array, queue := runner.queue)
        if given.dtype.kind == "f":
            is_searched = math.prod(given.shape) > _MOST_UNSEARCHED and not _is_local(call.stack)
            allows = not is_searched or has_missing(queue, given.items(call.layout, call.bgr))
            call = call._replace(allows_missing=allows)
        is_plain = replay.is_plain(call.stack)
        source = ArrayView(replay.SOURCE + given.address % _ALIGNMENT, *given[1:4], None)
        shape = (_known_shape if is_plain else _shape_of)(device, source, call)
        if out is None:
            out, overlaps = DeviceArray(queue, shape, given.dtype), False
            wanted = ArrayView(out._address, shape, packed_strides(shape), given.dtype, None)
        else:
            wanted = view_of(out, queue)
            check_out(wanted.shape, wanted.dtype, shape, given.dtype)
            overlaps = wanted.overlaps(given)
        is_same = (wanted.address, wanted.strides[0]) == (given.address, given.strides[0])
        if overlaps and call.layout.startswith("n") and not is_same:
            raise UsageError(
                "out may be the batch itself or lie apart from it, but not overlap it otherwise"
            )
        if not (is_plain and replay.is_small(call.stack, given.shape)):
            _render(runner, given, wanted, overlaps, call)
            return out
        target = ArrayView(replay.TARGET + wanted.address % _ALIGNMENT, *wanted[1:4], None)
        _recording(device, source, target, overlaps, call).replay(
            queue, given.address & -_ALIGNMENT, wanted.address & -_ALIGNMENT
        )
    return out


def _is_local(stack: Stack) -> bool:
    """Such steps keep missing values in the pass that they make anyway."""
    return all(isinstance(step.filter, PointFilter | MovingFilter) for step in stack)


def _shape_of(device: Device, given: ArrayView, call: Call) -> tuple[int, ...]:
    first = borrowed_image(device, given.items(call.layout, call.bgr)[0])
    result = result_traits(call.stack, native.traits_of(first))
    count, shape = given.shape[: call.layout.startswith("n")], result.size[::-1]
    if len(given.shape) - len(count) == 2 and result.channels == 1:
        return *count, *shape
    if "chw" in call.layout:
        return *count, result.channels, *shape
    return *count, *shape, result.channels


_known_shape = functools.lru_cache(maxsize=64)(_shape_of)


@functools.lru_cache(maxsize=64)
def _recording(
    device: Device, source: ArrayView, target: ArrayView, overlaps: bool, call: Call
) -> replay.Recording:
    _render(Runner(recording := replay.Recording(device)), source, target, overlaps, call)
    return recording


def _render(
    runner: Runner, given: ArrayView, wanted: ArrayView, overlaps: bool, call: Call
) -> None:
    engine, metadata = SharedEngine(runner), metadata_for(call.library)
    metadata = replace(metadata, no_data=math.nan) if call.allows_missing else metadata
    for source, sink in zip(
        *(each.items(call.layout, call.bgr) for each in (given, wanted)), strict=True
    ):
        image = borrowed_image(engine.device, source, given, metadata)
        render_once(engine, Still(image), call.stack, sink._replace(overlaps_source=overlaps))
