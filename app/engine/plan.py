"""Turns a stack into the graph of nodes that both engines evaluate."""

import math
from collections.abc import Callable, Hashable
from dataclasses import replace

from culens.edit.keys import NO_KEYS
from culens.edit.masks import ArrayPart, Brush, FilePart, Mask, ObjectPart, Part, Range
from culens.edit.moving import mask_at
from culens.edit.sharing import lack_of_mask, mask_owner, name_hint
from culens.edit.step import OPACITY, Stack, Step, filter_at
from culens.engine import native, spaces
from culens.engine.masks.combine import Combine, has_plane, inversion
from culens.engine.masks.feather import Feather
from culens.engine.masks.matte import Matte
from culens.engine.masks.paint import Paint
from culens.engine.masks.resample import Resample
from culens.engine.masks.snap import Snap
from culens.engine.masks.stage import Stage
from culens.engine.node import (
    Apply,
    Cut,
    Key,
    Load,
    Node,
    Operation,
    Plan,
    Points,
    key_of,
    mask_coordinates,
)
from culens.engine.spaces import Working
from culens.filters.algorithms.histogram import WholeImageFilter
from culens.filters.framework.area import BlurFilter
from culens.filters.framework.film import Analysed, AnalysingFilter, FilmAnalysis
from culens.filters.framework.filter import Filter
from culens.filters.framework.geometry import copies_pixels, placement_of
from culens.filters.framework.inputs import (
    Context,
    Input,
    MaskFilter,
    MultiInputFilter,
    PlacedFilter,
)
from culens.filters.framework.mix import Mix
from culens.filters.framework.point import PointFilter, PointStep
from culens.filters.framework.traits import Traits
from culens.filters.geometry.resize import Resize
from culens.model.colour import SRGB, Encoding
from culens.model.errors import CulensError, FilterError
from culens.model.image import MOST_PIXELS, Image, Metadata
from culens.model.placement import Picks, Placement, Size
from culens.model.samples import UINT8, UINT16

# A kernel's arguments must fit in 4 KB.
_MOST_FUSED = 16
_MOST_CONVERTED = 7  # each may lie between two conversions
_EVERYWHERE, _UNMOVED, _COPY = Mask(invert=True), Placement(), Points(())
_WHOLE, _OFF = Mix(1.0), Mix(0.0)

# Gives what goes with the frame of that description; grey for a mask. Raises CulensError.
ImageReader = Callable[[FilePart | ArrayPart | ObjectPart | Input, Metadata], Image]
# Gives what is known of the frame's film, or None while that is still being made.
Analyser = Callable[[FilmAnalysis], Analysed | None]
# Gives a tracked mask as it lies on the frame of that description. Raises CulensError.
Follower = Callable[[Mask, Metadata], Mask]


def plan(
    stack: Stack,
    traits: Traits,
    image: Image | None = None,
    read: ImageReader | None = None,
    analyse: Analyser | None = None,
    follow: Follower | None = None,
) -> Plan:
    """Raises CulensError for a step that cannot run. One that is only rehearsed needs no images."""
    planner = _Planner(stack, traits, image, read, analyse, follow)
    planner.add_steps(len(stack))
    if (last := planner.picture()).is_load:
        planner.add(_COPY, (last,), traits, (last.key,))
    return [*planner.nodes.values()]


def mask_plan(
    stack: Stack,
    index: int,
    traits: Traits,
    image: Image,
    read: ImageReader,
    analyse: Analyser | None = None,
    follow: Follower | None = None,
) -> Plan:
    """Gives a step's mask as a grey picture that lines up with the stack's result.

    The step may be switched off. One without a mask gives white.
    """
    planner = _Planner(stack, traits, image, read, analyse, follow, shown=index)
    planner.add_steps(index + 1)
    plane, since = planner.mask_of(index) or (planner.add_mask(_EVERYWHERE, SRGB), _UNMOVED)
    later, result = _placement_of(planner._stack[index + 1 :], planner.traits)
    stage = Resample(result.size, since.then(later))
    planner.add(stage, (plane,), stage.traits._replace(depth=UINT8), (stage, plane.key, UINT8))
    return [*planner.nodes.values()]


class _Planner:
    def __init__(
        self,
        stack: Stack,
        traits: Traits,
        image: Image | None,
        read: ImageReader | None,
        analyse: Analyser | None,
        follow: Follower | None,
        shown: int | None = None,
    ) -> None:
        self.traits = traits  # of the picture so far
        self.nodes: dict[Key, Node] = {}
        self._written, self._read, self._film = stack, read, (analyse, follow)
        if [step for step in stack if step._varies]:
            stack = stack_at(stack, traits, image, analyse, follow, shown)
        self._stack = stack
        self._frame = image._metadata if image else Metadata()
        load = Load(image, stack if shown is None else ())
        self._source = self._picture = self.add(load, (), traits, (image, traits))
        self._placement = _UNMOVED  # of the picture so far in the source, kept only for masks
        self._held: Working = None  # the encoding of `_picture`
        self._points: dict[int, PointStep] = {}  # the run that follows it, by index
        self._running: list[Hashable] = []  # stands for those of its steps that are on
        self._workings: dict[int, Encoding] = {}  # of all point steps that need a conversion
        self._owners = {
            index: mask_owner(stack, index)
            for index, step in enumerate(stack)
            if step.mask and (step.enabled or index == shown)
        }
        # By the index of its step: a mask, and where the picture so far lies in it.
        self._masks: dict[int | None, tuple[Node, Placement]] = {}

    def add(
        self,
        operation: Operation,
        inputs: tuple[Node, ...],
        traits: Traits,
        identity: Hashable,
        indices: tuple[int, ...] = (),
    ) -> Node:
        key = key_of(identity)
        return self.nodes.setdefault(key, Node(operation, inputs, traits, key, indices))

    def add_steps(self, count: int) -> None:
        for index, step in enumerate(self._stack[:count]):
            if step.mask and index in self._owners.values():
                assert isinstance(step.mask, Mask)
                encoding = spaces.encoding_seen(self._stack, index, self.traits)
                try:
                    self._masks[index] = self.add_mask(step.mask, encoding), _UNMOVED
                except CulensError as error:
                    raise self._naming_step(index, error) from None
            filter, result = step.filter, _result_of(step, self.traits)
            is_plain = not step.mask and step.blend == "normal"
            if is_plain and isinstance(filter, PointFilter):
                # A step that is off stays in its run, so that switching it compiles nothing.
                if step.enabled or all(each.kind != "path" for each in filter.parameters):
                    self._extend_run(index, step, filter)
            elif step.enabled and isinstance(filter, MaskFilter):
                self._add_mask_filter(index, step, filter, result)
            elif step.enabled and not (is_plain and filter._is_neutral and result == self.traits):
                self._add_step(index, step, result)
            self.traits = result

    def picture(self, wanted: Working = None) -> Node:
        """The result so far, by default in its own encoding. This ends a run of point filters."""
        if not self._points and wanted is self._held:
            return self._picture
        if self._running or wanted != self._held:
            steps, traits, below = tuple(self._points.values()), self.traits, self._picture
            if wanted or self._held or self._workings:
                workings = [self._workings.get(index) for index in self._points]
                steps = spaces.with_conversions(steps, workings, self._held, wanted, traits)
                traits, self._held = spaces.traits_in(wanted, traits), wanted
            identity, indices = (below.key, wanted, *self._running), tuple(self._points)
            self._picture = self.add(Points(steps), (below,), traits, identity, indices)
        self._points, self._running = {}, []
        return self._picture

    def _extend_run(self, index: int, step: Step, filter: PointFilter) -> None:
        traits, opacity = self.traits, step.opacity
        working = spaces.working_encoding(step, traits)
        if opacity < 1:
            working = spaces.mixing_encoding(step, traits)
        if working:
            self._workings[index] = working
        if len(self._points) >= (_MOST_CONVERTED if self._workings else _MOST_FUSED):
            self.picture()
        mix = _OFF
        if step.enabled:
            mix = _WHOLE if opacity == 1 else Mix(opacity)
            self._running += filter, opacity, step.space, filter.revision()
        self._points[index] = PointStep(filter, mix, spaces.traits_seen(step, working, traits))

    def _add_step(self, index: int, step: Step, result: Traits) -> None:
        filter, working = step.filter, spaces.working_encoding(step, self.traits)
        blends_itself = isinstance(filter, MultiInputFilter) and filter._blends_itself
        blend = "normal" if blends_itself else step.blend
        is_mixed = step.mask or step.opacity < 1 or blend != "normal"
        converts = working and not isinstance(filter, PointFilter)
        if converts and filter._is_neutral:
            working = converts = None
        # What a mask leaves out is never converted, and so keeps every bit.
        below = self.picture(None if is_mixed else working)
        given = self.picture(working) if converts else below
        masks = self._lined_up_mask(index, result.size) if step.mask else ()
        if isinstance(filter, PointFilter):
            point = PointStep(filter, _WHOLE, spaces.traits_seen(step, working, self.traits))
            # The mix converts the result back, unless it must first weight it by alpha.
            run, working = [working], None if result.emits_light else working
            steps = (
                spaces.with_conversions([point], run, None, working, result) if run[0] else (point,)
            )
            points = Points(steps)
            identity = given.key, filter, filter.revision(), step.space
            above = self.add(
                points, (given,), spaces.traits_in(working, result), identity, (index,)
            )
        else:
            above = self._apply(index, step, given, spaces.traits_in(working, result), *masks)
        self._picture = above
        if is_mixed:
            mix, self._held = spaces.mix_of(step, blend, working, result), None
            keys = [mask.key for mask in masks]
            self._picture = self.add(mix, (below, *masks, above), result, (above.key, mix, *keys))
        if self._owners and (own := placement_of(filter, self.traits)):
            self._placement = self._placement.then(own)
            self._masks = {at: (mask, was.then(own)) for at, (mask, was) in self._masks.items()}

    def _add_mask_filter(self, index: int, step: Step, filter: MaskFilter, result: Traits) -> None:
        working, size = spaces.working_encoding(step, self.traits), result.size
        unmasked = Mask(invert=filter._unmasked)
        (mask,) = self._lined_up_mask(index, size) if step.mask else [self.add_mask(unmasked, SRGB)]
        owner = self._stack[self._owners[index] or 0].mask if step.mask else unmasked
        assert isinstance(owner, Mask)
        if filter._object_feather and any(isinstance(part, ObjectPart) for part in owner.parts):
            coordinates = mask_coordinates(self._placement, self._source.traits.size)
            across, down = (filter._object_feather / side for side in coordinates.pixel_sides(1, 1))
            mask = self._stage(Feather(size, (across, down)), mask)
        is_mixed = step.opacity < 1 or step.blend != "normal"
        below = self.picture(None if is_mixed else working)
        above = self._apply(
            index, step, self.picture(working), spaces.traits_in(working, result), mask
        )
        self._picture = above
        if is_mixed:
            if result.alpha != below.traits.alpha:  # with all selected, it only adds that alpha
                below = self._apply(index, step, below, result, self.add_mask(_EVERYWHERE, SRGB))
            mix, self._held = spaces.mix_of(step, step.blend, working, result), None
            self._picture = self.add(mix, (below, above), result, (above.key, mix))

    def _apply(
        self, index: int, step: Step, given: Node, made: Traits, mask: Node | None = None
    ) -> Node:
        filter = step.filter
        if (
            given.traits.overshoots
            and isinstance(filter, WholeImageFilter)
            and spaces.is_bare(step)
        ):
            # Such a filter gets the traits of its input's node.
            bounded = given.traits._replace(overshoots=False)
            given = self.add(_COPY, (given,), bounded, (given.key, bounded))
        if isinstance(filter, PlacedFilter):
            filter = filter._placed(given.coordinates)
        identity = given.key, filter, filter.revision()
        is_confined = isinstance(filter, BlurFilter) and not step.bleed
        if mask and (is_confined or isinstance(filter, MaskFilter)):
            confined = Apply(filter, is_confined=True)
            return self.add(confined, (given, mask), made, (identity, mask.key), (index,))
        if not isinstance(filter, MultiInputFilter):
            return self.add(Apply(filter), (given,), made, identity, (index,))
        others: dict[str, Node] = {}
        for name, wanted in filter._inputs(self.traits).items():
            node = self._input(index, wanted, given)
            is_repeat = node.key in [each.key for each in (given, *others.values())]
            if not (wanted.is_optional and is_repeat and self._read):
                others[name] = node
        named = tuple((name, node.traits) for name, node in others.items())
        blend = step.blend if filter._blends_itself else "normal"
        context = Context(named, self._frame.time, self._frame.frame, blend)
        inputs, keys = (given, *others.values()), [node.key for node in others.values()]
        operation = Apply(filter, context=context)
        return self.add(operation, inputs, made, (identity, context, *keys), (index,))

    def _input(self, index: int, wanted: Input, below: Node) -> Node:
        """A whole picture, also for a tile. In a rehearsal the step's own stands in for it."""
        node, stretch = below, 1.0
        if self._read and (wanted.file or wanted.offset):
            try:
                image = self._read(wanted, self._frame)
            except CulensError as error:
                raise self._naming_step(index, error) from None
            steps = () if wanted.file else self._written[:index]
            other = _Planner(steps, native.traits_of(image), image, self._read, *self._film)
            other.add_steps(len(steps))
            node = other.picture(None if wanted.file else self._held)
            self.nodes |= other.nodes | self.nodes
            aspect = image._metadata.moved(node.placement).pixel_aspect
            stretch = self._frame.moved(below.placement).pixel_aspect / aspect
        if wanted.width:
            height = max(1, round(wanted.width * stretch * node.traits.height / node.traits.width))
            if (wanted.width, height) != node.traits.size:
                resize = Resize(width=wanted.width, height=height)
                traits = _result_of(Step(resize), node.traits)
                node = self.add(Apply(resize), (node,), traits, (node.key, resize, None))
        return node

    def mask_of(self, index: int) -> tuple[Node, Placement] | None:
        if index in self._owners and self._owners[index] is None:
            raise self._naming_step(index, FilterError(lack_of_mask(self._stack, index)))
        found = self._masks.get(self._owners.get(index))
        if found and self._stack[index].invert_mask:
            plane, since = found
            return self._stage(inversion(plane.traits.size), plane), since
        return found

    def _lined_up_mask(self, index: int, size: Size) -> tuple[Node]:
        found = self.mask_of(index)
        assert found
        return (self._laid_over(*found, size),)

    def _laid_over(self, plane: Node, placement: Placement, size: Size) -> Node:
        is_moved = placement != _UNMOVED or plane.traits.size != size
        return self._stage(Resample(size, placement), plane) if is_moved else plane

    def add_mask(self, mask: Mask, encoding: Encoding) -> Node:
        """Only a mask that reads the picture depends on it, so other drags leave it cached."""
        size = self.traits.size
        coordinates = mask_coordinates(self._placement, self._source.traits.size)
        inputs = [self._plane_of(part, coordinates) for part in mask.parts if has_plane(part)]
        if has_range := Range in map(type, mask.parts):
            inputs.append(self.picture())
        is_softened = bool(mask.refine or mask.feather)
        inverts = mask.invert and not is_softened
        combine = Combine(size, coordinates, mask.parts, inverts, encoding if has_range else None)
        node = self._stage(combine, *inputs)
        if not is_softened:
            return node
        across, down = coordinates.pixel_sides(1, 1)
        if mask.refine:
            snap = Snap(size, mask.refine, 1 / math.sqrt(across * down), encoding.is_linear)
            node = self._stage(snap, node, self.picture())
        if mask.feather:
            node = self._stage(Feather(size, (mask.feather / across, mask.feather / down)), node)
        return self._stage(inversion(size), node) if mask.invert else node

    def _plane_of(self, part: Part, coordinates: Placement) -> Node:
        size, source = self.traits.size, self._source.traits
        if isinstance(part, Brush):
            earlier = part.strokes[:-1]
            before = [self._stage(Paint(size, coordinates, earlier))] if earlier else []
            return self._stage(Paint(size, coordinates, part.strokes, len(earlier)), *before)
        assert isinstance(part, FilePart | ArrayPart | ObjectPart)
        image = self._read(part, self._frame) if self._read else None
        stand_in = self.traits._replace(colours=1, alpha=False, depth=UINT16)
        traits = native.traits_of(image) if image else stand_in
        node = self.add(Load(image), (), traits, (image, traits))
        if isinstance(part, ObjectPart):  # refined on the source, so that no slider runs it again
            node = self._stage(Matte(source.size, source.encoding.is_linear), node, self._source)
            return self._laid_over(node, self._placement, size)
        placement = self._placement.scaled(
            traits.width / source.width, traits.height / source.height
        )
        return self._stage(Resample(size, placement, image), node)

    def _stage(self, stage: Stage, *inputs: Node) -> Node:
        # What one frame has painted is then the next stroke's input.
        keys = [] if isinstance(stage, Paint) else [each.key for each in inputs]
        return self.add(stage, inputs, stage.traits, (stage, *keys))

    def _naming_step(self, index: int, error: CulensError) -> CulensError:
        name, hint = self._stack[index].filter.name, name_hint(self._stack, index)
        return type(error)(f"step {index + 1}: {name}: {error}{hint}")


def stack_at(
    stack: Stack,
    traits: Traits,
    image: Image | None,
    analyse: Analyser | None,
    follow: Follower | None = None,
    shown: int | None = None,
) -> Stack:
    """The steps that run on that frame. Without one, such as launch the same kernels."""
    steps, frame = list(stack), image._metadata if image else Metadata()
    used = {mask_owner(stack, at) for at, step in enumerate(stack) if step.enabled or at == shown}
    for index, step in enumerate(stack):
        if not step._varies:
            continue
        filter, mask = filter_at(step, frame.time), step.mask
        if isinstance(mask, Mask) and index in used:
            mask = mask_at(mask, frame.time)
            try:
                is_followed = mask.track is not None and frame.is_in_film
                mask = follow(mask, frame) if follow and is_followed else mask
            except CulensError as error:
                raise type(error)(f"step {index + 1}: {filter.name}: {error}") from None
        if step.keys and filter.changes_size and step.enabled:
            filter = _reframed(step, frame.time, result_traits(tuple(steps[:index]), traits))
        filter = filter._on_frame(frame.time, frame.frame)
        opacity = step.keys.at(frame.time).get(OPACITY.name, step.opacity)
        step = steps[index] = replace(step, filter=filter, mask=mask, opacity=opacity, keys=NO_KEYS)
        if not (step.enabled and filter._needs_film):
            continue
        if filter._is_neutral or (image and not image._metadata.is_in_film):
            steps[index] = replace(step, enabled=False)
        elif isinstance(filter, AnalysingFilter) and not image:
            steps[index] = replace(step, filter=filter._rehearsed())
        elif isinstance(filter, AnalysingFilter) and image:
            if analysed := analyse and analyse(filter._analysis()):
                placement, given = _placement_of(tuple(steps[:index]), traits)
                coordinates = mask_coordinates(placement, traits.size)
                own = filter._at(image._metadata, analysed, traits, given, coordinates)
                steps[index] = replace(step, filter=own)
            else:
                steps[index] = replace(step, enabled=False)
    return tuple(steps)


def _reframed(step: Step, time: float, traits: Traits) -> Filter:
    from culens.engine.reframing import reframed

    return reframed(step, time, traits)


def result_traits(stack: Stack, traits: Traits) -> Traits:
    """The size and channels that a stack gives. Reads no file, so the GUI thread may ask."""
    for step in stack:
        traits = _result_of(step, traits)
    return traits


def result_coordinates(stack: Stack, traits: Traits) -> Placement:
    """The map from a stack's result to mask coordinates. Reads no file either."""
    return mask_coordinates(_placement_of(stack, traits)[0], traits.size)


def _placement_of(stack: Stack, traits: Traits) -> tuple[Placement, Traits]:
    placement = Placement()
    for step in stack:
        result = _result_of(step, traits)
        if step.enabled and (own := placement_of(step.filter, traits)):
            placement = placement.then(own)
        traits = result
    return placement, traits


def picks_of(nodes: Plan) -> Picks | None:
    """Where a plan only copies pixels, which ones. Floats could not hold every type's values."""
    picks = Placement().picks(nodes[0].traits.size)
    for node in nodes[1:]:
        operation, given = node.operation, node.inputs
        if isinstance(operation, Apply) and copies_pixels(operation.filter, given[0].traits):
            placement = placement_of(operation.filter, given[0].traits) or Placement()
            picks = picks.then(placement.picks(node.traits.size))
        elif isinstance(operation, Cut):
            picks = picks.then(Placement(operation.region[:2]).picks(node.traits.size))
        elif not node.is_copy:
            return None
    return picks


def _result_of(step: Step, traits: Traits) -> Traits:
    if step.keys and step.filter.changes_size and step.enabled:
        step = Step(_reframed(step, 0, traits))
    result = step.filter.result_traits(traits) if step.enabled else traits
    if result is not traits and result.size != traits.size:
        name, size = step.filter.name, f"{result.width}×{result.height}"
        if result.width * result.height > MOST_PIXELS:
            raise FilterError(f"{name}: {size} is past the limit of {MOST_PIXELS // 10**6} MP")
        if step.opacity < 1:
            raise FilterError(
                f"{name}: opacity must be 1, because the step changes the size to {size}"
            )
    if traits.shot and step.enabled and (own := placement_of(step.filter, traits)):
        result = result._replace(shot=traits.shot.moved(own, traits.size))
    # A point step that is off counts too, so that switching it compiles nothing.
    if result.overshoots or not (step.enabled or isinstance(step.filter, PointFilter)):
        return result
    stays = step.filter._keeps_range and not spaces.mixing_encoding(step, traits)
    return result if stays else result._replace(overshoots=True)
