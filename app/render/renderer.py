"""What is asked of a renderer, and how it turns that into a result."""

import time
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import DTypeLike

from culens.edit.keys import Key
from culens.edit.masks import ArrayPart, FilePart, Mask, ObjectPart
from culens.edit.step import OPACITY, Stack, Step
from culens.engine import native
from culens.engine.base import Engine, Evaluator, FullResult, Output
from culens.engine.measuring.questions import Painting, is_counted
from culens.engine.node import Plan
from culens.engine.plan import mask_plan, plan, result_traits
from culens.engine.screen import reduced
from culens.engine.sinks import HostArray, Memory, Screen, Sink
from culens.engine.tiles import Tile
from culens.files.reading import is_undeveloped
from culens.files.video.record import superwhites_of, unclipped
from culens.filters.algorithms.shrinking import FromLight, ToLight
from culens.filters.framework.film import Analysed, FilmAnalysis
from culens.filters.framework.geometry import GeometryFilter, MovingFilter
from culens.filters.framework.inputs import Input
from culens.filters.framework.point import PointFilter
from culens.filters.framework.traits import Traits
from culens.filters.geometry.rotate import Rotate
from culens.model.errors import CulensError
from culens.model.image import Image, Metadata, range_of
from culens.model.placement import Region
from culens.model.samples import ValueRange
from culens.render.developing import clipped, developed, split_at_look
from culens.render.sources import Source
from culens.render.step_inputs import StepInputs, analysis_job

if TYPE_CHECKING:
    from culens.render.film_analyses import Job

MASK, PAINTED = -1, -2
_CLIPPED = -1  # in `Pane.mask`
_MOST_RELIT = 3  # the result, its preview and a step's input


class Reference(NamedTuple):
    source: Source
    name: str
    follows_geometry: bool  # it lines up with the source, so it goes through the Geometry steps


class Pane(NamedTuple):
    source: Source
    stack: Stack
    display_range: ValueRange = (0.0, 1.0)
    scale: float = 1.0  # below 1 the stack runs on a reduced source, as a preview
    is_sampled: bool = False  # reduced by leaving pixels out, since means would narrow a histogram
    mask: int | None = None  # the index of a step, whose mask it shows in place of the result
    reference: Reference | None = None
    painting: Painting | None = None  # what it shows in place of the result
    compared_range: ValueRange = (0.0, 1.0)  # the display range of its reference or original
    view_steps: int = 0  # so many at the stack's end are only for the screen

    def at(self, scale: float) -> "Pane":
        return self if scale == self.scale else self._replace(scale=scale)

    def viewed(self, view: Stack) -> "Pane":
        return self._replace(stack=self.stack + view, view_steps=len(view))

    def unviewed(self) -> "Pane":
        """What is measured."""
        return self._replace(stack=self.stack[: len(self.stack) - self.view_steps], view_steps=0)

    def original(self, kept: int = 0) -> "Pane":
        """After the first `kept` steps only those that move pixels, so that it lines up."""
        stack = self.stack[:kept]
        for step in (step for step in self.stack[kept:] if step.enabled):
            if isinstance(step.filter, GeometryFilter):
                stack += (step,)
            elif step.filter.changes_size and (movement := step.filter._movement()):
                stack += (Step(movement),)
        return self._replace(stack=stack, mask=None, reference=None, painting=None)

    def compared(self) -> "Pane":
        """The reference if there is one, and else the original."""
        original = self.original()._replace(display_range=self.compared_range)
        if not (reference := self.reference):
            source, steps = self.source.as_opened()
            return original._replace(source=source, stack=steps + original.stack)
        stack = original.stack if reference.follows_geometry else ()
        return original._replace(source=reference.source, stack=stack)

    def against(self, reference: Reference | None, time: int) -> "Pane":
        """With that reference if it has the size of the source or of the result."""
        if reference is None:
            return self
        with suppress(CulensError):  # drawing reports a step that cannot run
            frames = self.source.frame(time), reference.source.frame(time)
            own, other = map(native.traits_of, frames)
            pane = self._replace(compared_range=_range_beside(*frames, self.compared_range))
            if reference.follows_geometry and own.size == other.size:
                return pane._replace(reference=reference)
            if result_traits(self.stack, own).size == other.size:
                return pane._replace(reference=reference._replace(follows_geometry=False))
        return self

    def mask_of(self, index: int) -> "Pane":
        """That step's mask, as an opaque grey picture that lines up with the result."""
        return self.original(index + 1)._replace(display_range=(0.0, 1.0), mask=index)

    def clipped(self) -> "Pane":
        """What a raw file's sensor clipped, as a mask."""
        return self.mask_of(_CLIPPED)


def _range_beside(image: Image, reference: Image, shown: ValueRange) -> ValueRange:
    """The reference's display range: the image's, where their numbers mean the same."""
    if any(map(is_counted, (image, reference))):
        (black, white), (start, end) = range_of(image), range_of(reference)
        low, high = ((black + share * (white - black) - start) / (end - start) for share in shown)
        return low, high
    own, other = image._metadata.display_range, reference._metadata.display_range
    is_chosen = shown != (own or (0, 1))
    is_hdr = image._metadata.encoding.signal or reference._metadata.encoding.signal
    is_alike = own and other and image.pixels.dtype == reference.pixels.dtype and not is_hdr
    return shown if is_chosen or is_alike else other or (0.0, 1.0)


class Probe(ABC):
    """A question about a request's panes. Make it a frozen dataclass: equal ones answer alike."""

    is_lazy: bool = False  # asked only between drags, so that no frame waits for it

    @property
    def byte_count(self) -> int:
        """Of the OpenGL buffer that it fills, if it needs one."""
        return 0

    def inputs(self, panes: Sequence[Pane], time: int) -> tuple[Pane, ...]:
        """The panes whose results it reads. It is asked again whenever they change."""
        return (panes[0],)

    def region_read(self) -> Region | None:
        """All that it reads of its inputs, if that is only a region."""
        return None

    def inputs_in_region(self, panes: Sequence[Pane], time: int) -> tuple[Pane, ...] | None:
        """Its inputs while only a region is drawn. None if it needs the whole frame."""
        inputs = self.inputs(panes, time)
        return inputs if panes[0] not in inputs or self.region_read() else None

    @abstractmethod
    def answer(self, results: Sequence[FullResult], pane: Pane, buffer: Memory | None) -> Any:
        """On the worker's thread, with a result for each input, and the request's first pane."""


class Request(NamedTuple):
    panes: tuple[Pane, ...]
    time: int = 0  # the index of each source's frame
    probes: tuple[Probe, ...] = ()
    region: Region | None = None  # of the result. Panes draw only this, where that saves work.
    must_be_exact: bool = False  # then no step runs in it with an analysis of an earlier picture

    def inputs_of(self, probe: Probe) -> tuple[Pane, ...]:
        partial = probe.inputs_in_region(self.panes, self.time) if self.region else None
        return probe.inputs(self.panes, self.time) if partial is None else partial

    def slot(self, index: int) -> int:
        """A pane's place from request to request. Masks and paintings have their own."""
        pane = self.panes[index]
        return PAINTED if pane.painting else index if pane.mask is None else MASK


class Sinks(NamedTuple):
    """Where a request's pixels go. A pane without a sink is only there for the probes."""

    panes: Mapping[int, Sink]  # by index
    probes: Mapping[Probe, Memory] = {}


@dataclass
class Result:
    """After an error it holds what was finished by then."""

    request: Request
    outputs: dict[int, Output] = field(default_factory=dict)  # by the pane's index
    answers: dict[Probe, Any] = field(default_factory=dict)
    error: Exception | None = None  # CancelledError where a newer request took over
    seconds: float = 0.0


class Renderer:
    """Use it on one thread at a time."""

    def __init__(self, engine: Engine, caches: bool = True) -> None:
        """Only one that `caches` can draw to the screen and answer probes."""
        self.engine = engine
        self.evaluator: Evaluator | None = engine.evaluator() if caches else None
        # The last plan of each pane, of its preview and of each kind of probe, with its frame.
        self._plans: dict[Hashable, tuple[Image, Plan]] = {}
        self._tiles: dict[Hashable, Plan] = {}  # of those that were last asked for a region
        self._read_apart: set[Hashable] = set()  # the slots of probes that look beyond the screen
        self._reduced: dict[tuple[Image, float, bool], Image] = {}
        # Raw files with the steps that come before their tone map.
        self._relit: dict[tuple[Image, float, Stack], Image] = {}
        self._unclipped = WeakValueDictionary[Image, Image]()  # plans hold them
        self._inputs = StepInputs()
        # One that caches draws without an analysis that is not ready, and leaves it here.
        self.awaited: Job | None = None
        self._subject: object = None  # the frames and references of the last request

    def render(self, result: Result, sinks: Sinks) -> None:
        """Fills the sinks and the result of its request, as far as it gets before it raises."""
        panes, index_of_frame, probes, region, _ = request = result.request
        frames = [pane.source.frame(index_of_frame) for pane in panes]
        self.awaited = None if sinks.panes else self.awaited
        subject = frames, index_of_frame, [pane.reference for pane in panes]
        if self.evaluator and subject != self._subject:
            self._forget_others(request, frames)
            self._subject = subject
        while self._read_apart and not region:  # they would hold on to old whole results
            self._plans.pop(slot := (self._read_apart.pop(), False), None)
            self._tiles.pop(slot, None)
        inputs = {probe: request.inputs_of(probe) for probe in probes}
        # These come first, so that they are answered even where a step fails.
        for probe in [probe for probe in probes if not inputs[probe]]:
            result.answers[probe] = probe.answer((), panes[0], None)
            del inputs[probe]
        painted = [index for index in sinks.panes if panes[index].painting]
        for index, sink in sinks.panes.items():
            if (pane := panes[index]).painting:
                result.outputs[index] = self._paint(result, pane, pane.painting, sink)
                continue
            # As for a whole frame, whose kernels have been prepared.
            readers = [probe for probe in inputs if pane in probe.inputs(panes, index_of_frame)]
            nodes = self._plan(pane, frames[index])
            is_part = region and isinstance(sink, Screen) and sink.size == nodes[-1].traits.size
            tile = self._retain(index, pane, request, nodes, region if is_part else None)
            keep = bool(readers or (painted and not index))
            result.outputs[index] = self._evaluate(nodes, tile, sink, keep)
            if not tile and pane.scale == 1:
                self._tiles.pop((index, False), None)
        for probe, read in inputs.items():
            full = self._full_results(result, type(probe), read, region and probe.region_read())
            result.answers[probe] = probe.answer(full, panes[0], sinks.probes.get(probe))

    def close(self) -> None:
        self._plans, self._reduced, self._tiles = {}, {}, {}
        self._relit, self._subject = {}, None
        if self.evaluator:
            self.evaluator.close()

    def _forget_others(self, request: Request, frames: list[Image]) -> None:
        """Keeps only what was made from these frames, or from those that they are compared with."""
        compared = (
            pane.reference.source if pane.reference else pane.source.as_opened()[0]
            for pane in request.panes
        )
        frames = frames + [source.frame(request.time) for source in compared]
        self._plans = {slot: last for slot, last in self._plans.items() if last[0] in frames}
        self._tiles = {slot: own for slot, own in self._tiles.items() if slot in self._plans}
        images = [*frames, *filter(None, map(self._unclipped.get, frames))]
        self._reduced = {key: small for key, small in self._reduced.items() if key[0] in images}
        self._relit = {key: own for key, own in self._relit.items() if key[0] in frames}

    def _full_results(
        self, result: Result, reader: Hashable, read: Sequence[Pane], region: Region | None = None
    ) -> list[FullResult]:
        """With a region only that can be read of them, and there are none unless it is exact."""
        assert self.evaluator
        request, panes, found = result.request, result.request.panes, list[Output]()
        for position, pane in enumerate(read):
            slot: Hashable = panes.index(pane) if pane in panes else (reader, position)
            drawn = result.outputs.get(slot) if isinstance(slot, int) else None
            nodes = drawn.plan if drawn else self._plan(pane, pane.source.frame(request.time))
            part = region and (region.within(nodes[-1].traits.size) or Region(0, 0, 1, 1))
            if self.evaluator.has_full_result(nodes):
                part = drawn = None
            elif part and request.region and request.region.covers(part):
                part = request.region  # so that it shares the screen's tile
            elif part or (drawn and drawn.tile):
                slot, drawn = (reader, position, Region), None
                self._read_apart.add(slot)
            found.append(
                drawn or Output(nodes, tile=self._retain(slot, pane, request, nodes, part))
            )
        if region and any(each.tile and not each.tile.is_exact for each in found):
            return []
        full = self.evaluator.full_results([(each.tile or each).plan for each in found])
        return [own.as_part_of(each.plan) for own, each in zip(full, found, strict=True)]

    def _paint(self, result: Result, pane: Pane, painting: Painting, sink: Sink) -> Output:
        assert isinstance(sink, Screen)
        read = [pane._replace(painting=None), pane.compared()][: 2 if painting.error else 1]
        own, *others = self._full_results(result, Painting, read)
        return Output(own.plan, ends=own.paint(others[0] if others else None, painting, sink))

    def _plan(self, pane: Pane, frame: Image) -> Plan:
        def read(part: FilePart | ArrayPart | ObjectPart | Input, at: Metadata) -> Image:
            if isinstance(part, ObjectPart):
                from culens.render.objects import plane_of

                return plane_of(part, frame, self.engine)
            found = self._inputs.read(part, at, frame, on_card=self.engine.name == "cuda")
            is_neighbour = isinstance(part, Input) and not part.file
            return self._prepared(found, pane) if is_neighbour else found

        def analyse(analysis: FilmAnalysis) -> Analysed | None:
            found = (job := analysis_job(analysis, frame)).result(waits=not self.evaluator)
            self.awaited = self.awaited if found else job
            return found

        def follow(mask: Mask, at: Metadata) -> Mask:
            from culens.render.tracking import followed

            return followed(mask, at, frame, analyse, self.engine, is_strict=not self.evaluator)

        on_light, stack = split_at_look(frame, scaled_stack(pane.stack, pane.scale))
        image = self._with_light(frame, pane, on_light) if on_light else self._prepared(frame, pane)
        is_once_on_cpu = not self.evaluator and self.engine.name == "cpu"
        traits = native.traits_of(image, searches=not (is_once_on_cpu and needs_no_search(stack)))
        if pane.mask is None or pane.mask == _CLIPPED:
            return plan(stack, traits, image, read, analyse, follow)
        return mask_plan(stack, pane.mask, traits, image, read, analyse, follow)

    def _retain(
        self, slot: Hashable, pane: Pane, request: Request, nodes: Plan, region: Region | None
    ) -> Tile | None:
        """Puts a plan in the place of the slot's last in the cache, with the tile of a region."""
        if not self.evaluator:
            return None
        region, slot = region and region.within(nodes[-1].traits.size), (slot, pane.scale < 1)
        self._plans[slot] = pane.source.frame(request.time), nodes
        if tile := region and self.evaluator.tile(nodes, region, request.must_be_exact):
            self._tiles[slot] = tile.plan
        elif not request.region and self.engine.name == "cuda":
            # The card's memory goes to the whole frame. The CPU's is often cancelled for a tile.
            self._tiles = {}
        self.evaluator.retain([each for _, each in self._plans.values()] + [*self._tiles.values()])
        return tile or None

    def _prepared(self, frame: Image, pane: Pane) -> Image:
        """What the steps start from."""
        image = frame
        if is_undeveloped(frame):
            if (key := (frame, pane.scale, pane.mask == _CLIPPED)) not in self._reduced:
                size = scaled_traits(native.traits_of(frame), pane.scale).size
                self._reduced[key] = (clipped if key[2] else developed)(
                    frame, self.engine, size, stays=True
                )
            return self._reduced[key]
        if superwhites_of(frame) and _changes_values(pane.stack):
            image = self._unclipped[frame] = self._unclipped.get(frame) or unclipped(frame)
        if pane.scale < 1:
            if (key := (image, pane.scale, pane.is_sampled)) not in self._reduced:
                self._reduced[key] = _reduced_image(*key)
            image = self._reduced[key]
        return image

    def _with_light(self, frame: Image, pane: Pane, steps: Stack) -> Image:
        if (key := (frame, pane.scale, steps)) not in self._relit:
            self._relit = dict([*self._relit.items()][1 - _MOST_RELIT :])
            size = scaled_traits(native.traits_of(frame), pane.scale).size
            self._relit[key] = developed(frame, self.engine, size, stays=True, on_light=steps)
        return self._relit[key]

    def _evaluate(self, nodes: Plan, tile: Tile | None, sink: Sink, keep: bool) -> Output:
        start, cached, run = time.perf_counter(), self.evaluator, tile.plan if tile else nodes
        if tile and isinstance(sink, Screen):
            sink = sink._replace(size=run[-1].traits.size, halvings=0)
        output = cached.evaluate(run, sink, keep) if cached else self.engine.evaluate(run, sink)
        output.plan, output.tile, output.seconds = nodes, tile, time.perf_counter() - start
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
    return isinstance(image.pixels, np.ndarray) or is_undeveloped(image)


def scaled_traits(traits: Traits, scale: float) -> Traits:
    if scale == 1:
        return traits
    width, height = (max(1, round(side * scale)) for side in traits.size)
    return traits._replace(width=width, height=height)


def scaled_stack(stack: Stack, scale: float) -> Stack:
    if scale == 1:
        return stack

    def scaled(step: Step) -> Step:
        def key_of(name: str, key: Key) -> Key:
            if name == OPACITY.name:
                return key
            values = step.filter.changed(**{name: key.value}).scaled(scale).values()
            return key._replace(value=values[name])

        keys = step.keys and step.keys.mapped(key_of)
        return replace(step, filter=step.filter.scaled(scale), keys=keys)

    return tuple(map(scaled, stack))


def needs_no_search(stack: Stack) -> bool:
    """Point steps find missing values as they go, and moving pixels keeps them anyway."""
    if any(step.mask or step.keys or (step.opacity, step.blend) != (1, "normal") for step in stack):
        return False
    filters = [step.filter for step in stack]
    return all(isinstance(each, PointFilter) for each in filters) or all(
        isinstance(each, MovingFilter) or (isinstance(each, Rotate) and not each.degrees % 90)
        for each in filters
    )


def _changes_values(stack: Stack) -> bool:
    """Cropping, turning and shrinking a frame bring back no highlights, so they need no floats."""
    moving = GeometryFilter | ToLight | FromLight
    return any(step.enabled and not isinstance(step.filter, moving) for step in stack)


def _reduced_image(image: Image, scale: float, is_sampled: bool) -> Image:
    if is_sampled:
        stride = round(1 / scale)
        return replace(image, pixels=image.pixels[::stride, ::stride])
    traits = native.traits_of(image)
    pixels = reduced(native.native_pixels(image), traits, scaled_traits(traits, scale).size)
    return native.with_pixels(image, native.in_own_values(pixels, image))
