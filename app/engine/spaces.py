"""Which numbers each step works on, and the conversions that bring them about.

A working encoding of None stands for the picture's own.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from culens.edit.step import Stack, Step
from culens.filters.framework import conversion
from culens.filters.framework.gpu import Gpu
from culens.filters.framework.mix import Mix
from culens.filters.framework.parameters import Parameter, declared
from culens.filters.framework.point import PointFilter, PointStep
from culens.filters.framework.site import Site
from culens.filters.framework.traits import Traits
from culens.model.colour import DISPLAY, LIGHT, SOURCE, SRGB, Encoding, Floats, converted
from culens.model.samples import FLOAT32

Working = Encoding | None
_ENCODING = Parameter("choice", SRGB, "")


class Convert(PointFilter):
    """The step that the planner puts between two that work in different encodings."""

    source: Encoding = declared(_ENCODING)
    target: Encoding = declared(_ENCODING)

    cuda_file = conversion.FILE
    _is_long = True

    def __post_init__(self) -> None:
        """Nobody types these values, so they need no check."""

    @property
    def _is_per_channel(self) -> bool:
        return self.source.primaries == self.target.primaries

    def cpu(self, colour: Floats, site: Site) -> Floats:
        return converted(colour, self.source, self.target)

    def members(self, gpu: Gpu, traits: Traits) -> dict[str, Any]:
        return conversion.conversion_members(self.source, self.target)


def working_encoding(step: Step, traits: Traits) -> Working:
    """What the step's filter gets."""
    own = traits.encoding
    if step.space == SOURCE or traits.is_data:
        return None
    if own.is_srgb and (step.space == DISPLAY or step.filter._works_in_light):
        return None
    if traits.emits_light and step.space == DISPLAY and not isinstance(step.filter, PointFilter):
        return None  # only light can be weighted by alpha and keep what has none
    wanted = step.filter._encoding_in(step.space, traits)
    return None if wanted == own else wanted


def mixing_encoding(step: Step, traits: Traits) -> Working:
    """In which opacity, a mask and a blend mode join the step's input and its result.

    A filter that decodes for itself mixes a JPEG's display values, and so those of every picture.
    """
    if not step.filter._works_in_light or step.space == SOURCE or traits.is_data:
        return working_encoding(step, traits)
    return None if traits.encoding.is_srgb else traits.encoding.in_space(DISPLAY)


def mix_of(step: Step, blend: str, working: Working, result: Traits) -> Mix:
    """The step's mix, for a filter's result in `working`."""
    mix = Mix.of(step.opacity, blend, result)
    own, mixing = result.encoding, None if result.emits_light else mixing_encoding(step, result)
    if working or mixing:
        mix = mix._replace(encodings=(own, working or own, mixing or own))
    if mix.blend != "normal" and result.overshoots and not is_bare(step):
        mix = mix._replace(overshoots=True)
    return mix


def is_bare(step: Step) -> bool:
    """Whether a filter that has a space of its own was asked to take the numbers as they are.

    It then knows no primaries, and nothing beyond 0…1. Saved edits rely on that for their look.
    """
    return step.space == SOURCE != step.filter._space


def encoding_seen(stack: Stack, index: int, traits: Traits) -> Encoding:
    """What a step's range masks and pickers take the picture's encoding to be."""
    # A probe can outlast its step.
    if index < len(stack) and is_bare(stack[index]):
        return replace(traits.encoding, primaries=None)
    return traits.encoding


def traits_in(working: Working, traits: Traits) -> Traits:
    if working is None:
        return traits
    # The source's levels would be far too coarse in the shadows of linear light.
    depth = FLOAT32 if working == working.in_space(LIGHT) else traits.depth
    return traits._replace(encoding=working, depth=depth, overshoots=True)


def traits_seen(step: Step, working: Working, traits: Traits) -> Traits:
    """What a point filter knows of its input."""
    if working:
        return traits_in(working, traits)
    return traits._replace(overshoots=False) if traits.overshoots and is_bare(step) else traits


def with_conversions(
    run: Sequence[PointStep],
    workings: list[Working],
    given: Working,
    wanted: Working,
    result: Traits,
) -> tuple[PointStep, ...]:
    """A run of point steps from one encoding to another. `result` has the picture's own.

    Steps that are off or neutral keep every bit, because the conversions for them are off too.
    Those stay in the run, so that the first move of a slider compiles nothing.
    """
    pairs = groupby(zip(workings, run, strict=True), lambda each: each[0])
    groups = [(working, [step for _, step in own]) for working, own in pairs]
    steps: list[PointStep] = []
    planned = held = given
    for working, group in [*groups, (wanted, [])]:
        is_needed = working != held and (not group or any(step.runs for step in group))
        if is_needed or working != planned:
            source = (held if is_needed else planned) or result.encoding
            convert = Convert(source=source, target=working or result.encoding)
            steps.append(PointStep(convert, Mix(float(is_needed)), result))
        planned, held = working, working if is_needed else held
        steps += group
    return tuple(steps)
