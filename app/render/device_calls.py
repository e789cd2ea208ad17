"""Runs a stack from a caller's device array into another."""

import functools
import math
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from culens.edit.step import Stack
from culens.engine import native
from culens.engine.cuda import graph
from culens.engine.cuda.arrays import (
    ArrayView,
    DeviceArray,
    borrowed_image,
    check_out,
    device_of,
    on_card,
    packed_strides,
    view_of,
)
from culens.engine.cuda.device import Device
from culens.engine.cuda.engine import SharedEngine, shared_queue, shared_runner
from culens.engine.cuda.layout import as_surface, has_missing
from culens.engine.cuda.queue import Queue
from culens.engine.cuda.runner import Runner
from culens.engine.plan import result_traits
from culens.filters.framework.channels import is_finite
from culens.model.errors import CudaError, NotEnoughMemoryError, UsageError
from culens.model.image import Layout, Library, check_batch
from culens.model.samples import NATIVE_TYPES, Array
from culens.render.arrays import metadata_for
from culens.render.renderer import needs_no_search, render_once
from culens.render.sources import Still

_ALIGNMENT = 16  # decides whether kernels read an array where it lies
_MOST_SENT = 2**28  # bytes
_MOST_UNSEARCHED = 2**18  # samples; up to here more launches take less time than a read-back


class Call(NamedTuple):
    stack: Stack
    layout: Layout
    bgr: bool
    library: Library


class _Mode(NamedTuple):
    overlaps: bool  # the result goes over the source
    # Of floats: "watched" takes them for finite and says if they are not; "allowed" expects NaN.
    missing: Literal["", "watched", "allowed"] = ""


def render_on_device(array: Any, call: Call, out: Any) -> Any:
    """Returns `out`, or else a new array. The work is finished by then."""
    with shared_runner(device := device_of(array)) as runner:
        given = view_of(array, queue := runner.queue)
        form = device, _misalignment(given, call), given[1:4], call
        if graph.is_plain(call.stack):
            revisions = [step.filter.revision() for step in call.stack if step.enabled]
            job = _plain_job(*form, *revisions)
        else:
            job = _Job(*form, is_plain=False)
        if out is None:
            out, overlaps = DeviceArray(queue, job.shape, given.dtype), False
            wanted = ArrayView(
                out._address, job.shape, packed_strides(job.shape), given.dtype, None
            )
        else:
            wanted = view_of(out, queue)
            check_out(wanted.shape, wanted.dtype, job.shape, given.dtype)
            overlaps = wanted.overlaps(given)
        is_same = (wanted.address, wanted.strides[0]) == (given.address, given.strides[0])
        if overlaps and job.is_batch and not is_same:
            raise UsageError(
                "out may be the batch itself or lie apart from it, but not overlap it otherwise"
            )
        job.run(runner, given, wanted, overlaps)
    return out


def render_batch(device: Device, batch: Array, call: Call) -> Array | None:
    """Takes a batch from the host through the card. None if it must go picture by picture."""
    check_batch(batch.shape, batch.dtype, call.layout)
    if batch.dtype not in NATIVE_TYPES or not graph.is_plain(call.stack):
        return None
    if batch.dtype.kind == "f" and not is_finite(batch.reshape(len(batch), -1)):
        return None  # only that way tells infinity from NaN
    at_once, result = max(1, _MOST_SENT // batch[0].nbytes), None
    for first in range(0, len(batch), at_once):
        try:
            part = render_on_device(on_card(device, batch[first : first + at_once]), call, None)
        except (CudaError, NotEnoughMemoryError):
            return None
        result = np.empty((len(batch), *part.shape[1:]), batch.dtype) if result is None else result
        with shared_queue(device) as queue:
            device.download(result[first : first + at_once], part._address, queue.stream)
    return result


class _Job:
    """A call on any array of one shape, strides, type and alignment."""

    def __init__(
        self, device: Device, misalignment: int, form: tuple[Any, ...], call: Call, is_plain: bool
    ) -> None:
        self._source = ArrayView(graph.SOURCE + misalignment, *form, None)  # type: ignore[call-arg]
        self._device, self._call, self._is_plain = device, call, is_plain
        self.is_batch, given = call.layout.startswith("n"), self._source
        first = given.items(call.layout, call.bgr, most=1)[0]
        result = result_traits(call.stack, native.traits_of(borrowed_image(device, first)))
        is_flat = len(given.shape) - self.is_batch == 2 and result.channels == 1
        channels, sides = () if is_flat else (result.channels,), result.size[::-1]
        own = channels + sides if "chw" in call.layout else sides + channels
        self.shape = given.shape[: self.is_batch] + own
        is_small, is_local = math.prod(given.shape) <= _MOST_UNSEARCHED, needs_no_search(call.stack)
        self._is_watched = is_plain and bool(as_surface(first)) and not (is_small and is_local)
        self._is_searched = not (is_small or is_local)
        self._had_missing = False  # at the last call, which the next is probably like
        self._recordings: dict[object, graph.Recording] = {}

    def run(self, runner: Runner, given: ArrayView, wanted: ArrayView, overlaps: bool) -> None:
        queue, call, mode = runner.queue, self._call, _Mode(overlaps)
        if given.dtype.kind == "f":
            # Most floats are all finite, so the kernels first take them for that.
            is_tried = self._is_watched and not overlaps and not self._had_missing
            if is_tried and self._run_graph(queue, given, wanted, _Mode(False, "watched")):
                return
            is_searched = self._is_searched or self._is_watched
            self._had_missing = is_searched and has_missing(queue, given.values(call.layout))
            if self._had_missing or not is_searched:
                mode = _Mode(overlaps, "allowed")
        if not (self._is_plain and self._run_graph(queue, given, wanted, mode)):
            self._render(runner, given, wanted, mode)

    def _run_graph(self, queue: Queue, given: ArrayView, wanted: ArrayView, mode: _Mode) -> bool:
        """Says whether that gave the result. If not, the source is unchanged."""
        past, count = _misalignment(wanted, self._call), given.shape[0] if self.is_batch else 1
        if not (recording := self._recordings.get(key := (past, wanted.strides, mode))):
            recording = graph.Recording(self._device, count > 1, mode.missing == "watched")
            target = ArrayView(graph.TARGET + past, *wanted[1:4], None)
            self._render(Runner(recording), self._source, target, mode, 1, recording.flag)
            self._recordings[key] = recording
        size = given.dtype.itemsize
        source = given.address - self._source.address + graph.SOURCE, given.strides[0] * size
        try:
            result = wanted.address - past, wanted.strides[0] * size
            return not recording.is_paced and recording.run(queue, source, result, count)
        except NotEnoughMemoryError:
            return False

    def _render(
        self,
        runner: Runner,
        given: ArrayView,
        wanted: ArrayView,
        mode: _Mode,
        most: int | None = None,
        flag: int = 0,
    ) -> None:
        engine, (stack, layout, bgr, library) = SharedEngine(runner), self._call
        metadata = metadata_for(library)
        metadata = replace(metadata, no_data=math.nan) if mode.missing == "allowed" else metadata
        for source, sink in zip(
            *(v.items(layout, bgr, most) for v in (given, wanted)), strict=True
        ):
            image = borrowed_image(self._device, source._replace(flag=flag), given, metadata)
            render_once(engine, Still(image), stack, sink._replace(overlaps_source=mode.overlaps))


@functools.lru_cache(maxsize=64)
def _plain_job(
    device: Device, misalignment: int, form: tuple[Any, ...], call: Call, *revisions: object
) -> _Job:
    return _Job(device, misalignment, form, call, is_plain=True)


def _misalignment(array: ArrayView, call: Call) -> int:
    """Of the worst of its pictures."""
    apart = array.strides[0] * array.dtype.itemsize if call.layout[0] == "n" else 0
    return (array.address | apart) % _ALIGNMENT
