"""Runs a plan's stages as kernels."""

from collections.abc import Sequence

from culens.engine.cuda.queue import Queue, Rehearsal
from culens.engine.light import filter_on_cuda
from culens.engine.plan import Stage
from culens.filters.framework.arguments import PIXEL_TYPES, Picture, Surface
from culens.filters.framework.blend import blend_on_cuda
from culens.filters.framework.gpu import Gpu
from culens.filters.framework.point import points_on_cuda
from culens.filters.framework.traits import Traits
from culens.samples import FLOAT32, DType


def run_stage(gpu: Gpu, stage: Stage, source: Surface, target: Picture) -> None:
    if stage.step is None:
        points_on_cuda(gpu, source, target, stage.points)
    elif stage.step.opacity == 1:
        filter_on_cuda(stage.step.filter, gpu, source, target, stage.traits)
    else:
        # A float result is blended where it lies, which saves a whole image.
        in_place = target if isinstance(target, Surface) and target.stored == "float4" else None
        filtered = in_place or gpu.scratch(target.size, source.channels, raw=False)
        filter_on_cuda(stage.step.filter, gpu, source, filtered, stage.traits)
        blend_on_cuda(gpu, source, filtered, target, stage.step.opacity)


def run_stages(queue: Queue, stages: Sequence[Stage], source: Surface, target: Picture) -> None:
    """Without a cache: each result between stages goes back to the pool once it has been read."""
    current = source
    for stage in stages[:-1]:
        result = queue.image(stage.result, FLOAT32)
        queue.arena.start_step()
        run_stage(queue, stage, current, result)
        if current is not source:
            queue.release(current)
        current = result
    queue.arena.start_step()
    run_stage(queue, stages[-1], current, target)
    if current is not source:
        queue.release(current)


def stand_in(traits: Traits, dtype: DType) -> Surface:
    """A surface without memory, for rehearsals."""
    return Surface(0, traits.size, PIXEL_TYPES[dtype], traits.device_channels)


def rehearse(stages: Sequence[Stage], index: int, last_target: Picture) -> Rehearsal:
    stage = stages[index]
    source = stand_in(stage.traits, FLOAT32 if index else stage.traits.depth)
    target = last_target if index == len(stages) - 1 else stand_in(stage.result, FLOAT32)
    rehearsal = Rehearsal()
    run_stage(rehearsal, stage, source, target)
    return rehearsal
