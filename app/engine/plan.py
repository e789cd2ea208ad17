"""Turns a stack into the stages that both engines run."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from culens.errors import FilterError
from culens.filters.framework.geometry import copies_pixels, placement_of
from culens.filters.framework.point import PointFilter, PointStep
from culens.filters.framework.traits import Traits
from culens.image import MOST_PIXELS, Metadata
from culens.placement import Picks, Placement
from culens.stack import Stack, Step

# A kernel's arguments must fit in 4 KB.
_MOST_FUSED = 16


@dataclass
class Stage:
    """One filter, or a run of point filters. Without steps it is a copy."""

    traits: Traits
    result: Traits
    indices: list[int] = field(default_factory=list)  # of its steps in the stack
    points: list[PointStep] = field(default_factory=list)
    step: Step | None = None  # set unless the stage is a run of point filters
    key: Hashable = ()  # equal keys on one source give equal results


def plan(stack: Stack, traits: Traits, fuse: bool = True) -> list[Stage]:
    """At least one stage. Raises FilterError or UsageError for a step that cannot run."""
    stages: list[Stage] = []
    for index, step in enumerate(stack):
        result = step.filter.result_traits(traits) if step.enabled else traits
        if isinstance(step.filter, PointFilter) and (step.enabled or _can_idle(step)):
            if not (fuse and stages and 0 < len(stages[-1].points) < _MOST_FUSED):
                stages.append(Stage(traits, result))
            # A step that is off stays in its run, so that switching it compiles nothing.
            stages[-1].points.append(PointStep(step.filter, step.opacity * step.enabled, traits))
        elif step.enabled:
            _check_size(step, traits, result)
            stages.append(Stage(traits, result, step=step))
        else:
            continue
        stages[-1].indices.append(index)
        stages[-1].result = traits = result

    stages = [stage for stage in stages if any(stack[index].enabled for index in stage.indices)]
    key: Hashable = ()
    for stage in stages:
        steps = (stack[index] for index in stage.indices if stack[index].enabled)
        stage.key = key = (key, *((step, step.filter.revision()) for step in steps))
    return stages or [Stage(traits, traits)]


def result_traits(stack: Stack, traits: Traits) -> Traits:
    """The size and channels that a stack gives. Reads no file, so the GUI thread may ask."""
    for step in stack:
        if step.enabled:
            result = step.filter.result_traits(traits)
            _check_size(step, traits, result)
            traits = result
    return traits


def result_metadata(stack: Stack, traits: Traits, metadata: Metadata) -> Metadata:
    for step in (step for step in stack if step.enabled):
        if placement := placement_of(step.filter, traits):
            metadata = metadata.moved(placement)
        traits = step.filter.result_traits(traits)
    return metadata


def picks_of(stages: list[Stage]) -> Picks | None:
    """Where the stages only copy pixels, which ones. Floats could not hold every type's values."""
    picks = Placement().picks(stages[0].traits.size)
    for stage in stages:
        step, traits = stage.step, stage.traits
        if step and step.opacity == 1 and copies_pixels(step.filter, traits):
            placement = placement_of(step.filter, traits) or Placement()
            picks = picks.then(placement.picks(stage.result.size))
        elif stage.indices:
            return None
    return picks


def _can_idle(step: Step) -> bool:
    """A step that is off must not fail for want of its file."""
    return all(parameter.kind != "path" for parameter in step.filter.parameters)


def _check_size(step: Step, traits: Traits, result: Traits) -> None:
    name, size = step.filter.name, f"{result.width}×{result.height}"
    if result.width * result.height > MOST_PIXELS:
        raise FilterError(f"{name}: {size} is past the limit of {MOST_PIXELS // 10**6} MP")
    if step.opacity < 1 and result.size != traits.size:
        raise FilterError(f"{name}: opacity must be 1, because the step changes the size to {size}")
