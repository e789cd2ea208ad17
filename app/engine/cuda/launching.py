"""Runs a node as kernels."""

from collections.abc import Sequence

from culens.engine.cuda.queue import Rehearsal
from culens.engine.light import filter_on_cuda
from culens.engine.plan import Apply, Node, Points
from culens.filters.framework.arguments import PIXEL_TYPES, Picture, Surface
from culens.filters.framework.gpu import Gpu
from culens.filters.framework.mix import Mix
from culens.filters.framework.point import copy_on_cuda, points_on_cuda
from culens.filters.framework.traits import Traits
from culens.samples import FLOAT32, DType


def run_node(gpu: Gpu, node: Node, inputs: Sequence[Surface], target: Picture) -> None:
    match node.operation:
        case Points(steps):
            points_on_cuda(gpu, inputs[0], target, steps)
        case Apply(filter, mix):
            target = mix.on_cuda(inputs[0], target) if mix else target
            filter_on_cuda(filter, gpu, inputs[0], target, node.inputs[0].traits)
        case Mix() as mix:
            copy_on_cuda(gpu, inputs[1], mix.on_cuda(inputs[0], target))


def stand_in(traits: Traits, dtype: DType) -> Surface:
    """A surface without memory, for rehearsals."""
    return Surface(0, traits.size, PIXEL_TYPES[dtype], traits.device_channels)


def rehearse(node: Node, target: Picture | None = None) -> Rehearsal:
    """Without a target, as a node in the middle of a plan."""
    inputs = [
        stand_in(each.traits, FLOAT32 if each.inputs else each.traits.depth) for each in node.inputs
    ]
    run_node(rehearsal := Rehearsal(), node, inputs, target or stand_in(node.traits, FLOAT32))
    return rehearsal
