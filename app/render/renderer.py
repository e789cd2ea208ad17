"""Turns a request into its result."""

import dataclasses
import time
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import DTypeLike

from culens.edit.masks import ArrayPart, FilePart
from culens.edit.step import Stack
from culens.engine import native
from culens.engine.base import Engine, Evaluator, FullResult, Output
from culens.engine.measuring.questions import Painting
from culens.engine.node import Plan
from culens.engine.plan import mask_plan, plan
from culens.engine.screen import reduced
from culens.engine.sinks import HostArray, Screen, Sink
from culens.files.video.record import superwhites_of, unclipped
from culens.filters.algorithms.shrinking import FromLight, ToLight
from culens.filters.framework.geometry import GeometryFilter, only_moves
from culens.filters.framework.inputs import Input
from culens.filters.framework.point import PointFilter
from culens.filters.framework.traits import Traits
from culens.model.image import Image, Metadata
from culens.render.request import Pane, Request, Result, Sinks
from culens.render.sources import Source
from culens.render.step_inputs import StepInputs


class Renderer:
    """Use it on one thread at a time."""

    def __init__(self, engine: Engine, caches: bool = True) -> None:
        """Only one that `caches` can draw to the screen and answer probes."""
        self.engine = engine
        self.evaluator: Evaluator | None = engine.evaluator() if caches else None
        # The last plan of each pane, of its preview and of each kind of probe, with its frame.
        self._plans: dict[Hashable, tuple[Image, Plan]] = {}
        self._reduced: dict[tuple[Image, float, bool], Image] = {}
        self._unclipped: dict[Image, Image] = {}
        self._inputs = StepInputs()

    def render(self, result: Result, sinks: Sinks) -> None:
        """Fills the sinks and the result of its request, as far as it gets before it raises."""
        panes, index_of_frame, probes = result.request
        frames = [pane.source.frame(index_of_frame) for pane in panes]
        frames += [pane.reference.source.frame(index_of_frame) for pane in panes if pane.reference]
        self._plans = {slot: last for slot, last in self._plans.items() if last[0] in frames}
        self._unclipped = {key: own for key, own in self._unclipped.items() if key in frames}
        images = [*frames, *self._unclipped.values()]
        self._reduced = {key: small for key, small in self._reduced.items() if key[0] in images}
        inputs = {probe: probe.inputs(panes, index_of_frame) for probe in probes}
        # These come first, so that they are answered even where a step fails.
        for probe in [probe for probe in probes if not inputs[probe]]:
            result.answers[probe] = probe.answer((), panes[0], None)
            del inputs[probe]
        is_painted = any(panes[index].painting for index in sinks.panes)
        for index, sink in sinks.panes.items():
            if (pane := panes[index]).painting:
                result.outputs[index] = self._paint(result, pane, pane.painting, sink)
                continue
            is_read = any(pane in read for read in inputs.values()) or (is_painted and not index)
            nodes = self._plan(index, pane, frames[index])
            result.outputs[index] = self._evaluate(nodes, sink, is_read)
        for probe, read in inputs.items():
            full = self._full_results(result, type(probe), read)
            result.answers[probe] = probe.answer(full, panes[0], sinks.probes.get(probe))

    def close(self) -> None:
        self._plans, self._reduced, self._unclipped = {}, {}, {}
        if self.evaluator:
            self.evaluator.close()

    def _full_results(
        self, result: Result, reader: Hashable, read: Sequence[Pane]
    ) -> list[FullResult]:
        assert self.evaluator
        panes, plans = result.request.panes, []
        for position, pane in enumerate(read):
            slot = panes.index(pane) if pane in panes else (reader, position)
            drawn = result.outputs.get(slot) if isinstance(slot, int) else None
            frame = pane.source.frame(result.request.time)
            plans.append(drawn.plan if drawn else self._plan(slot, pane, frame))
        return self.evaluator.full_results(plans)

    def _paint(self, result: Result, pane: Pane, painting: Painting, sink: Sink) -> Output:
        assert isinstance(sink, Screen)
        read = [pane._replace(painting=None), pane.compared()][: 2 if painting.error else 1]
        own, *others = self._full_results(result, Painting, read)
        return Output(own.plan, ends=own.paint(others[0] if others else None, painting, sink))

    def _plan(self, slot: Hashable, pane: Pane, frame: Image) -> Plan:
        """It takes the place of the slot's last plan in the cache."""

        def read(part: FilePart | ArrayPart | Input, at: Metadata) -> Image:
            found = self._inputs.read(part, at, frame, on_card=self.engine.name == "cuda")
            is_neighbour = isinstance(part, Input) and not part.file
            return self._prepared(found, pane) if is_neighbour else found

        image = self._prepared(frame, pane)
        stack = scaled_stack(pane.stack, pane.scale)
        is_once_on_cpu = self.engine.name == "cpu" and not self.evaluator
        traits = native.traits_of(image, searches=not (is_once_on_cpu and _needs_no_search(stack)))
        if pane.mask is None:
            nodes = plan(stack, traits, image, read)
        else:
            nodes = mask_plan(stack, pane.mask, traits, image, read)
        if self.evaluator:
            self._plans[slot, pane.scale < 1] = frame, nodes
            self.evaluator.retain([each for _, each in self._plans.values()])
        return nodes

    def _prepared(self, frame: Image, pane: Pane) -> Image:
        """What the steps start from."""
        image = frame
        if superwhites_of(frame) and _changes_values(pane.stack):
            image = self._unclipped[frame] = self._unclipped.get(frame) or unclipped(frame)
        if pane.scale < 1:
            if (key := (image, pane.scale, pane.is_sampled)) not in self._reduced:
                self._reduced[key] = _reduced_image(*key)
            image = self._reduced[key]
        return image

    def _evaluate(self, nodes: Plan, sink: Sink, keep: bool) -> Output:
        start, cached = time.perf_counter(), self.evaluator
        output = cached.evaluate(nodes, sink, keep) if cached else self.engine.evaluate(nodes, sink)
        output.seconds = time.perf_counter() - start
        return output


def render_once(engine: Engine, source: Source, stack: Stack, sink: Sink, time: int = 0) -> Output:
    """For exports and `culens.apply`. It runs on the caller's thread, whichever that is."""
    result = Result(Request((Pane(source, stack),), time))
    Renderer(engine, caches=False).render(result, Sinks({0: sink}))
    return result.outputs[0]


def render_image(
    engine: Engine, source: Source, stack: Stack, dtype: DTypeLike | None = None, time: int = 0
) -> Image:
    """In the source's own type and range, or else over a native `dtype`'s range."""
    if dtype is None and superwhites_of(frame := source.frame(time)):
        dtype = frame.pixels.dtype
    image = render_once(engine, source, stack, HostArray(dtype), time).image
    assert image
    return image


def is_reducible(image: Image) -> bool:
    """Reducing an image that lives on the card would take it through the host."""
    return isinstance(image.pixels, np.ndarray)


def scaled_traits(traits: Traits, scale: float) -> Traits:
    if scale == 1:
        return traits
    width, height = (max(1, round(side * scale)) for side in traits.size)
    return traits._replace(width=width, height=height)


def scaled_stack(stack: Stack, scale: float) -> Stack:
    if scale == 1:
        return stack
    return tuple(dataclasses.replace(step, filter=step.filter.scaled(scale)) for step in stack)


def _needs_no_search(stack: Stack) -> bool:
    """Point steps find missing values as they go, and moving pixels keeps them anyway."""
    if any(step.mask or (step.opacity, step.blend) != (1, "normal") for step in stack):
        return False
    filters = [step.filter for step in stack]
    return all(isinstance(each, PointFilter) for each in filters) or all(map(only_moves, filters))


def _changes_values(stack: Stack) -> bool:
    """Cropping, turning and shrinking a frame bring back no highlights, so they need no floats."""
    moving = GeometryFilter | ToLight | FromLight
    return any(step.enabled and not isinstance(step.filter, moving) for step in stack)


def _reduced_image(image: Image, scale: float, is_sampled: bool) -> Image:
    if is_sampled:
        stride = round(1 / scale)
        return dataclasses.replace(image, pixels=image.pixels[::stride, ::stride])
    traits = native.traits_of(image)
    pixels = reduced(native.native_pixels(image), traits, scaled_traits(traits, scale).size)
    return native.with_pixels(image, native.in_own_values(pixels, image))
