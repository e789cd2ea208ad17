"""Turns a stack into the graph of nodes that both engines evaluate."""

from collections.abc import Hashable
from weakref import WeakValueDictionary

from culens.edit.masks import ArrayPart, FilePart, Mask
from culens.edit.step import Stack, Step, mask_owner
from culens.engine import native, spaces
from culens.engine.masks.graph import ImageReader, add_mask, mask_coordinates
from culens.engine.masks.paint import Paint
from culens.engine.masks.resample import Resample
from culens.engine.masks.stage import Stage
from culens.engine.node import Apply, Key, Load, Node, Plan, Points
from culens.engine.spaces import Working
from culens.filters.algorithms.histogram import WholeImageFilter
from culens.filters.framework.filter import Filter
from culens.filters.framework.geometry import copies_pixels, placement_of
from culens.filters.framework.inputs import Context, Input, MultiInputFilter
from culens.filters.framework.mix import Mix
from culens.filters.framework.placed import PlacedFilter
from culens.filters.framework.point import PointFilter, PointStep
from culens.filters.framework.traits import Traits
from culens.filters.geometry.resize import Resize
from culens.model.colour import SRGB
from culens.model.errors import CulensError, FilterError
from culens.model.image import MOST_PIXELS, Image, Metadata
from culens.model.placement import Picks, Placement, Size
from culens.model.samples import UINT8, UINT16

# A kernel's arguments must fit in 4 KB.
_MOST_FUSED = 16
_MOST_CONVERTED = 7  # each may lie between two conversions
_EVERYWHERE = Mask(invert=True)

_keys: WeakValueDictionary[Hashable, Key] = WeakValueDictionary()


def plan(
    stack: Stack, traits: Traits, image: Image | None = None, read: ImageReader | None = None
) -> Plan:
    """Raises CulensError for a step that cannot run. One that is only rehearsed needs no images."""
    planner = _Planner(stack, traits, image, read)
    planner.add_steps(len(stack))
    if (last := planner.picture()).is_load:
        planner.add(Node(Points(()), (last,), traits, _key(last.key)))
    return [*planner.nodes.values()]


def mask_plan(stack: Stack, index: int, traits: Traits, image: Image, read: ImageReader) -> Plan:
    """Gives a step's mask as a grey picture that lines up with the stack's result.

    The step may be switched off. One without a mask gives white.
    """
    planner = _Planner(stack, traits, image, read, shown=index)
    planner.add_steps(index + 1)
    plane, since = planner.mask_of(index) or (add_mask(planner, _EVERYWHERE, SRGB), Placement())
    later, result = _placement_of(stack[index + 1 :], planner.traits)
    stage = Resample(result.size, since.then(later))
    last = Node(stage, (plane,), stage.traits._replace(depth=UINT8), _key(stage, plane.key, UINT8))
    return [*planner.nodes.values(), last]


class _Planner:
    def __init__(
        self,
        stack: Stack,
        traits: Traits,
        image: Image | None,
        read: ImageReader | None,
        shown: int | None = None,
    ) -> None:
        self.source_size, self.placement = traits.size, Placement()
        self.traits = traits
        self.nodes: dict[Key, Node] = {}
        self._stack, self._read = stack, read
        self._frame = image._metadata if image else Metadata()
        load = Load(image, stack if shown is None else ())
        self._picture = self.add(Node(load, (), traits, _key(image, traits)))
        self._held: Working = None  # the encoding of `_picture`
        self._points: dict[int, tuple[Working, PointStep]] = {}  # the run that follows it
        self._has_converted = False
        users = [at for at, step in enumerate(stack) if step.mask and (step.enabled or at == shown)]
        self._owners = {at: mask_owner(stack, at) for at in users}
        # By the index of its step: a mask, and where the picture so far lies in it.
        self._masks: dict[int | None, tuple[Node, Placement]] = {}

    def add_steps(self, count: int) -> None:
        for index, step in enumerate(self._stack[:count]):
            if index in self._owners.values():
                self._add_own_mask(index, step)
            filter, result = step.filter, _result_of(step, self.traits)
            is_plain = isinstance(filter, PointFilter) and not step.mask and step.blend == "normal"
            if is_plain and (step.enabled or not _reads_a_file(filter)):
                assert isinstance(filter, PointFilter)
                working = spaces.working_encoding(step, self.traits)
                if step.opacity < 1:
                    working = spaces.mixing_encoding(step, self.traits)
                self._has_converted |= working is not None
                if len(self._points) >= (_MOST_CONVERTED if self._has_converted else _MOST_FUSED):
                    self.picture()
                # A step that is off stays in its run, so that switching it compiles nothing.
                mix = Mix(step.opacity * step.enabled)
                self._points[index] = working, PointStep(filter, mix, self._seen(step, working))
            elif step.enabled:
                self._add_step(index, step, result)
            self.traits = result

    def add(self, node: Node) -> Node:
        return self.nodes.setdefault(node.key, node)

    def picture(self, wanted: Working = None) -> Node:
        """The result so far, by default in its own encoding. This ends a run of point filters."""
        if not self._points and wanted is self._held:
            return self._picture
        points, self._points = self._points, {}
        running = [self._stack[index] for index in points if self._stack[index].enabled]
        if running or wanted != self._held:
            parts = [(step, step.filter.revision()) for step in running]
            steps = spaces.with_conversions([*points.values()], self._held, wanted, self.traits)
            traits, below = spaces.traits_in(wanted, self.traits), self._picture
            key, self._held = _key(below.key, wanted, *parts), wanted
            self._picture = self.add(Node(Points(steps), (below,), traits, key, tuple(points)))
        return self._picture

    def stage(self, stage: Stage, *inputs: Node) -> Node:
        # What one frame has painted is then the next stroke's input.
        key = _key(stage) if isinstance(stage, Paint) else _key(stage, *[i.key for i in inputs])
        return self.add(Node(stage, inputs, stage.traits, key))

    def load(self, part: FilePart | ArrayPart) -> tuple[Node, Size, Image | None]:
        image = self._read(part, self._frame) if self._read else None
        traits = native.traits_of(image) if image else self.traits._replace(colours=1, alpha=False)
        traits = traits if image else traits._replace(depth=UINT16)
        return self.add(Node(Load(image), (), traits, _key(image, traits))), traits.size, image

    def mask_of(self, index: int) -> tuple[Node, Placement] | None:
        if index in self._owners and self._owners[index] is None:
            raise FilterError(
                f'{self._name(index)}: its mask is "above", but no step above has one'
            )
        return self._masks.get(self._owners.get(index))

    def _add_own_mask(self, index: int, step: Step) -> None:
        assert isinstance(step.mask, Mask)
        encoding = spaces.encoding_seen(self._stack, index, self.traits)
        try:
            self._masks[index] = add_mask(self, step.mask, encoding), Placement()
        except CulensError as error:
            raise type(error)(f"{self._name(index)}: {error}") from None

    def _add_step(self, index: int, step: Step, result: Traits) -> None:
        filter, blend, own_blend = step.filter, step.blend, "normal"
        if isinstance(filter, MultiInputFilter) and filter._blends_itself:
            blend, own_blend = own_blend, blend
        is_mixed = bool(step.mask) or (step.opacity, blend) != (1, "normal")
        working = spaces.working_encoding(step, self.traits)
        if working and filter._is_neutral and not isinstance(filter, PointFilter):
            working = None
        # What a mask leaves out is never converted, and so keeps every bit.
        below = self.picture(None if is_mixed else working)
        given = below if isinstance(filter, PointFilter) else self.picture(working)
        if (
            isinstance(filter, WholeImageFilter)
            and given.traits.overshoots
            and spaces.is_bare(step)
        ):
            bounded = given.traits._replace(overshoots=False)
            given = self.add(Node(Points(()), (given,), bounded, _key(given.key, bounded)))
        masks = []
        if found := self.mask_of(index):
            plane, since = found
            is_moved = since != Placement() or plane.traits.size != result.size
            masks = [self.stage(Resample(result.size, since), plane) if is_moved else plane]
        if isinstance(filter, PlacedFilter):
            filter = filter._placed(below.coordinates)
        operation: Apply | Points = Apply(filter)
        key, others = _key(given.key, filter, filter.revision()), {}
        if isinstance(filter, MultiInputFilter):
            declared = filter._inputs(self.traits).items()
            others = {name: self._input(index, each, given) for name, each in declared}
            named = tuple((name, node.traits) for name, node in others.items())
            context = Context(named, self._frame.time, self._frame.frame, own_blend)
            operation = Apply(filter, context=context)
            key = _key(key, context, *[node.key for node in others.values()])
        if isinstance(filter, PointFilter):
            point = PointStep(filter, Mix(1.0), self._seen(step, working))
            # The mix converts the result back, unless it must first weight it by alpha.
            run, working = [(working, point)], None if result.emits_light else working
            operation = Points(spaces.with_conversions(run, None, working, result))
            key = _key(key, step.space)
        inputs, made = (given, *others.values()), spaces.traits_in(working, result)
        self._picture = above = self.add(Node(operation, inputs, made, key, (index,)))
        if is_mixed:
            mix = Mix.of(step.opacity, blend, result)
            mix, self._held = spaces.mix_of(mix, step, working, result), None
            key = _key(key, mix, *[mask.key for mask in masks])
            self._picture = self.add(Node(mix, (below, *masks, above), result, key))
        if self._owners and (own := placement_of(filter, self.traits)):
            self.placement = self.placement.then(own)
            self._masks = {at: (mask, was.then(own)) for at, (mask, was) in self._masks.items()}

    def _input(self, index: int, wanted: Input, below: Node) -> Node:
        """A whole picture, also for a tile. In a rehearsal the step's own stands in for it."""
        node, stretch = below, 1.0
        if self._read and (wanted.file or wanted.offset):
            try:
                image = self._read(wanted, self._frame)
            except CulensError as error:
                raise type(error)(f"{self._name(index)}: {error}") from None
            steps = () if wanted.file else self._stack[:index]
            other = _Planner(steps, native.traits_of(image), image, self._read)
            other.add_steps(len(steps))
            node = other.picture()
            self.nodes |= other.nodes | self.nodes
            aspect = image._metadata.moved(node.placement).pixel_aspect
            stretch = self._frame.moved(below.placement).pixel_aspect / aspect
        if wanted.width:
            height = max(1, round(wanted.width * stretch * node.traits.height / node.traits.width))
            if (wanted.width, height) != node.traits.size:
                resize = Resize(width=wanted.width, height=height)
                traits, key = _result_of(Step(resize), node.traits), _key(node.key, resize, None)
                node = self.add(Node(Apply(resize), (node,), traits, key))
        return node

    def _seen(self, step: Step, working: Working) -> Traits:
        """What a point filter knows of its input."""
        if working is None and self.traits.overshoots and spaces.is_bare(step):
            return self.traits._replace(overshoots=False)
        return spaces.traits_in(working, self.traits)

    def _name(self, index: int) -> str:
        return f"step {index + 1}: {self._stack[index].filter.name}"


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
        elif not node.is_copy:
            return None
    return picks


def _key(*parts: Hashable) -> Key:
    """Interned, so that comparing two costs the same however long the stack is."""
    return _keys.setdefault(parts, Key())


def _reads_a_file(filter: Filter) -> bool:
    return any(parameter.kind == "path" for parameter in filter.parameters)


def _result_of(step: Step, traits: Traits) -> Traits:
    result = step.filter.result_traits(traits) if step.enabled else traits
    if result is not traits and result.size != traits.size:
        name, size = step.filter.name, f"{result.width}×{result.height}"
        if result.width * result.height > MOST_PIXELS:
            raise FilterError(f"{name}: {size} is past the limit of {MOST_PIXELS // 10**6} MP")
        if step.opacity < 1:
            raise FilterError(
                f"{name}: opacity must be 1, because the step changes the size to {size}"
            )
    # A point step that is off counts too, so that switching it compiles nothing.
    is_counted = step.enabled or isinstance(step.filter, PointFilter)
    if result.overshoots or not is_counted:
        return result
    stays = step.filter._keeps_range and not spaces.mixing_encoding(step, traits)
    return result if stays else result._replace(overshoots=True)
