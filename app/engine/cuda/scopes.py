"""The scopes' vertices, written by kernels from a result on the card."""

from typing import Any

import numpy as np

from culens.engine.cuda.queue import Queue
from culens.engine.cuda.screen import display_of
from culens.engine.scopes import HISTOGRAM_REACH, LATTICE, Scope
from culens.engine.sinks import Memory
from culens.filters.algorithms.adapters import colour_only
from culens.filters.framework.arguments import Buffer, Surface, constant
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.traits import Traits
from culens.model.samples import ValueRange

_COUNT_LEVELS = kernel(__file__, "count_levels", run=(8, 8))
_COUNT_LATTICE = kernel(__file__, "count_lattice")
_HISTOGRAM_VERTICES = kernel(__file__, "histogram_vertices", block=(256, 1))
_BIN_VERTICES = kernel(__file__, "bin_vertices", block=(256, 1))
_LATTICE_SCOPES = (Scope.WAVEFORM, Scope.VECTORSCOPE, Scope.CLOUD)


def vertices_on_cuda(
    queue: Queue, scope: Scope, source: Surface, traits: Traits, shown: ValueRange, target: Memory
) -> None:
    queue.arena.start_step()
    if target.on_device:
        vertices = Buffer("float4", target.address)
    else:
        vertices = queue.buffer("float4", scope.vertex_count)
    launch_scope(queue, scope, source, traits, shown, vertices)
    if not target.on_device:
        queue.device.download(target.host_array(np.float32), vertices.address, queue.stream)
    queue.stream.synchronize()


def launch_scope(
    gpu: Gpu, scope: Scope, source: Surface, traits: Traits, shown: ValueRange, vertices: Buffer
) -> None:
    source = colour_only(source) if traits.data_channel else source
    counts = gpu.buffer("unsigned", scope.bin_count, zeroed=True)
    counting: dict[str, Any] = {"source": source, "counts": counts}
    counting["has_missing"] = constant(bool(traits.missing))
    counting["display"] = display_of(traits, shown)
    if scope is Scope.HISTOGRAM:
        gpu.launch(_COUNT_LEVELS, source.size, **counting)
        share = 1 / (source.width * source.height)
        reach = constant(HISTOGRAM_REACH)
        gpu.launch(
            _HISTOGRAM_VERTICES,
            (256, 1),
            counts=counts,
            vertices=vertices,
            share=share,
            reach=reach,
        )
    else:
        kind, lattice = _LATTICE_SCOPES.index(scope), constant(LATTICE)
        gpu.launch(_COUNT_LATTICE, (LATTICE, LATTICE), scope=kind, lattice=lattice, **counting)
        grid: dict[str, Any] = dict(zip(("columns", "rows", "layers"), scope.value, strict=True))
        size, share = (scope.bin_count, 1), 1 / LATTICE**2
        gpu.launch(_BIN_VERTICES, size, counts=counts, vertices=vertices, share=share, **grid)
