"""Runs a node as kernels, or only rehearses that."""

from collections.abc import Sequence
from functools import partial
from importlib import import_module
from types import SimpleNamespace

import numpy as np

from culens.engine.cuda.library import Variant
from culens.engine.cuda.queue import Queue, aligned
from culens.engine.data_channel import apart_on_cuda
from culens.engine.light import filter_on_cuda
from culens.engine.masks.stage import Stage
from culens.engine.node import Cut, Load, Node, Points
from culens.filters.custom.functions import PythonFilter, ReshapingFilter
from culens.filters.framework.arguments import (
    PIXEL_TYPES,
    PLANE_TYPES,
    Members,
    Picture,
    Surface,
    constant,
    floats_for,
)
from culens.filters.framework.channels import as_rgb
from culens.filters.framework.geometry import Move
from culens.filters.framework.gpu import Gpu, Kernel, Pair, kernel
from culens.filters.framework.inputs import MultiInputFilter
from culens.filters.framework.missing import around_missing_on_cuda
from culens.filters.framework.mix import Mix, partial_result
from culens.filters.framework.point import copy_on_cuda, points_on_cuda
from culens.filters.framework.traits import Traits
from culens.model.placement import Region
from culens.model.samples import Array, DType

_HAND_OUT = kernel(__file__, "hand_out_colour", block=(64, 4))
_TAKE_BACK = kernel(__file__, "take_back_colour", block=(64, 4))


def run_node(gpu: Gpu, node: Node, inputs: Sequence[Surface], target: Picture) -> None:
    if isinstance(operation := node.operation, Stage):
        operation.on_cuda(gpu, inputs, target)
        return
    if isinstance(operation, Cut):
        Move(operation.region[:2]).on_cuda(gpu, inputs[0], target)
        return
    assert not isinstance(operation, Load)
    if node.traits.data_channel:
        apart_on_cuda(run_node, gpu, node, inputs, target)
        return
    source = inputs[0]
    if mix := operation if isinstance(operation, Mix) else operation.mix:
        mask = inputs[1] if node.inputs[1:] and node.inputs[1].is_mask else None
        target = mix.on_cuda(source, target, mask)
    if isinstance(operation, Points):
        points_on_cuda(gpu, source, target, operation.steps)
        return
    traits = node.given
    if isinstance(operation, Mix):
        copy_on_cuda(gpu, inputs[-1], target)
    elif isinstance(operation.filter, ReshapingFilter):
        _reshape(operation.filter, gpu, source, target, traits)
    elif isinstance(operation.filter, PythonFilter):
        call = partial(function_on_cuda, operation.filter, gpu)
        around_missing_on_cuda(call, operation.filter, gpu, source, target, traits)
    elif operation.context and isinstance(filter := operation.filter, MultiInputFilter):
        run = partial(filter._cuda, gpu, inputs=operation.named(inputs), context=operation.context)
        around_missing_on_cuda(run, filter, gpu, source, target, traits)
    elif region := operation.region:
        part = _part_of(gpu, source, region)
        within = _part_of(gpu, inputs[1], region) if operation.is_confined else None
        result = gpu.scratch(part.size, source.channels, raw=False)
        filter_on_cuda(operation.filter, gpu, part, result, traits.in_tile(region), within)
        Move((-region.x, -region.y)).on_cuda(gpu, partial_result(result), target)
    else:
        within = inputs[1] if operation.is_confined else None
        filter_on_cuda(operation.filter, gpu, source, target, traits, within)


def _part_of(gpu: Gpu, source: Surface, region: Region) -> Surface:
    part = gpu.scratch(region[2:], source.channels, source.stored, raw=False)
    Move(region[:2]).on_cuda(gpu, source, part)
    return part


def storage_for(node: Node) -> tuple[str, int]:
    """The stored type and the channels of a node in the middle of a plan."""
    if node.is_mask:
        return PLANE_TYPES[node.traits.depth], 1
    channels = node.traits.device_channels
    return PIXEL_TYPES[node.traits.depth] if node.uncut.is_load else floats_for(channels), channels


def surface_for(node: Node) -> Surface:
    """One without memory, for rehearsals."""
    return Surface(0, node.traits.size, *storage_for(node))


def stand_in(traits: Traits, dtype: DType) -> Surface:
    """A surface without memory, for rehearsals."""
    return Surface(0, traits.size, PIXEL_TYPES[dtype], traits.device_channels)


class Rehearsal(Gpu):
    """Learns which kernels and how much working memory a step would use."""

    def __init__(self) -> None:
        self.variants: dict[Variant, None] = {}
        self.byte_count = 0

    def _enqueue(self, kernel: Kernel, members: Members, grid: Pair, packed: bytes) -> None:
        self.variants[Variant(kernel, members, len(packed))] = None

    def _reserve(self, byte_count: int) -> int:
        self.byte_count += aligned(byte_count)
        return 0

    def _clear(self, address: int, byte_count: int) -> None:
        pass

    def _upload(self, address: int, values: Array) -> None:
        pass


def rehearse(node: Node, target: Picture | None = None) -> Rehearsal:
    """Without a target, as a node in the middle of a plan."""
    inputs = [surface_for(each) for each in node.inputs]
    run_node(rehearsal := Rehearsal(), node, inputs, target or surface_for(node))
    return rehearsal


def function_on_cuda(
    filter: PythonFilter, gpu: Gpu, source: Surface, target: Picture, traits: Traits
) -> None:
    """Runs a Python filter between two kernels. A CuPy or PyTorch function stays on the card."""
    values = gpu.buffer("float", traits.width * traits.height * traits.colours)
    colours = constant(traits.colours)
    gpu.launch(_HAND_OUT, source.size, source=source, values=values, colours=colours)
    if isinstance(gpu, Queue):  # a rehearsal calls nothing
        _call(filter, gpu, values.address, traits)
    gpu.launch(
        _TAKE_BACK, source.size, source=source, values=values, colours=colours, target=target
    )


def _reshape(
    filter: ReshapingFilter, gpu: Gpu, source: Surface, target: Picture, traits: Traits
) -> None:
    """Through the host, as four floats a pixel."""
    made = filter.result_traits(traits)
    given, result = (gpu.scratch(it.size, it.device_channels, raw=False) for it in (traits, made))
    copy_on_cuda(gpu, source, given)
    if isinstance(gpu, Queue):  # a rehearsal calls nothing
        pixels = gpu.read(given.address, (traits.height, traits.width, 4), np.float32)
        own = [0, 1, 2][: traits.colours] + [3] * traits.alpha
        values = as_rgb(filter.on_cpu(pixels[..., own], traits, False))
        wide = np.ones((made.height, made.width, 4), np.float32)
        wide[..., : values.shape[2]] = values
        gpu.device.upload(result.address, wide, gpu.stream)
        gpu.stream.synchronize()
    copy_on_cuda(gpu, result, target)


def _call(filter: PythonFilter, queue: Queue, address: int, traits: Traits) -> None:
    shape, library = (traits.height, traits.width, traits.colours), filter._library(traits)
    if library not in ("cupy", "torch"):
        colour = queue.read(address, shape, np.float32)
        queue.device.upload(address, filter._on_host(colour, traits), queue.stream)
        return
    interface = {"shape": shape, "typestr": "<f4", "data": (address, False), "version": 2}
    queue.stream.synchronize()
    with filter._naming_errors():
        module = import_module(library)
        place = {"device": f"cuda:{queue.device.ordinal}"} if library == "torch" else {}
        values = module.asarray(SimpleNamespace(__cuda_array_interface__=interface), **place)
        # The function gets a copy, since it may keep what it gets.
        result = filter._call(values.clone() if place else values.copy(), traits)
        values[...] = module.asarray(result, **place)
    queue.device.synchronize()
