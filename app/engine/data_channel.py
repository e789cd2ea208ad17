"""A last channel that is data: a node runs once on the colour, and once on that channel as grey."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from culens.engine.node import Apply, Node, Points
from culens.filters.algorithms.adapters import colour_only
from culens.filters.framework.arguments import Picture, Surface
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.traits import Traits
from culens.model.samples import FLOAT32, Array, DType

_SPLIT = kernel(__file__, "split_last_channel")
_JOIN = kernel(__file__, "join_last_channel")


def apart_on_cpu(
    run: Callable[[Node, list[Array], DType], Array],
    node: Node,
    inputs: list[Array],
    dtype: DType | None,
) -> Array:
    results = []
    for is_last, own in (False, np.s_[..., :-1]), (True, np.s_[..., -1:]):
        parts = [
            np.ascontiguousarray(pixels[own]) if each.traits.data_channel else pixels
            for each, pixels in zip(node.inputs, inputs, strict=True)
        ]
        results.append(run(_part_of(node, is_last), parts, dtype or FLOAT32))
    return np.concatenate(results, axis=2)


def apart_on_cuda(
    run: Callable[[Gpu, Node, Sequence[Surface], Picture], None],
    gpu: Gpu,
    node: Node,
    inputs: Sequence[Surface],
    target: Picture,
) -> None:
    colours, lasts = list(inputs), list(inputs)
    for at, source in enumerate(inputs):
        if node.inputs[at].traits.data_channel:
            colours[at] = colour_only(source)
            lasts[at] = gpu.scratch(source.size, 3, raw=False)
            gpu.launch(_SPLIT, source.size, source=source, target=lasts[at])
    colour, last = (gpu.scratch(target.size, 3, raw=False) for _ in range(2))
    run(gpu, _part_of(node, False), colours, colour)
    run(gpu, _part_of(node, True), lasts, last)
    gpu.launch(_JOIN, target.size, colour=colour, last=last, target=target)


def _part_of(node: Node, is_last: bool) -> Node:
    """A filter that would make colours of the last channel leaves it as it is."""

    def own(traits: Traits) -> Traits:
        colours = 1 if is_last and traits.data_channel else traits.colours
        return traits._replace(colours=colours, data_channel=False)

    operation = node.operation
    if isinstance(operation, Points):
        steps = [step for step in operation.steps if not (is_last and step.filter.adds_colour)]
        operation = operation._replace(
            steps=tuple(step._replace(traits=own(step.traits)) for step in steps)
        )
    inputs = tuple(replace(each, traits=own(each.traits)) for each in node.inputs)
    if isinstance(operation, Apply):
        made = operation.filter.result_traits(inputs[0].traits)
        operation = Points(()) if is_last and made.colours > 1 else operation
    return replace(node, operation=operation, inputs=inputs, traits=own(node.traits))
