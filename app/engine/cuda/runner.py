"""Runs plans on the card, into each kind of sink."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from culens.engine import native
from culens.engine.analyses import Analyses
from culens.engine.base import Output, Value, host_output
from culens.engine.cache import Cache, full_key
from culens.engine.cuda import layout
from culens.engine.cuda.launching import run_node, storage_for
from culens.engine.cuda.queue import Clock, Queue
from culens.engine.node import Node, Plan, Points, image_of
from culens.engine.plan import picks_of
from culens.engine.screen import halve_frame, reduce_to_screen, screen_target
from culens.engine.sinks import HostArray, Screen, Sink, Strided
from culens.engine.tiles import Tile, first_untileable, tile_of
from culens.filters.framework.arguments import Picture, Surface, byte_count_of
from culens.filters.framework.strips import stop_if_cancelled
from culens.model.errors import NotEnoughMemoryError
from culens.model.placement import Region, grid_of
from culens.model.samples import FLOAT32, NATIVE_TYPES, UINT8, Array, DType

# A card with no room for the last would be slower than the CPU.
_TILE_SIDES = 4096, 2048, 1024, 512, 256


class Runner:
    """Use it with the device current."""

    def __init__(self, queue: Queue, analyses: Analyses | None = None) -> None:
        self.queue, self._analyses = queue, analyses
        self.cache: Cache[Surface] = Cache(queue.release, budget=0)
        self._clock = Clock(queue)
        self._tile_side = 0

    def run_or_tile(self, plans: Sequence[Plan], work: Callable[[], Value]) -> Value:
        """Does the work on these plans, in ever smaller tiles for as long as they do not fit."""
        try:
            return work()
        except NotEnoughMemoryError as error:
            return self.in_tiles(plans, work, error)

    def in_tiles(
        self, plans: Sequence[Plan], work: Callable[[], Value], error: NotEnoughMemoryError
    ) -> Value:
        """Raises the error of the whole where tiles do not help."""
        if any(plan[-1].traits.window or first_untileable(plan) for plan in plans):
            raise error
        longest = max(max(plan[0].traits.size) for plan in plans)
        for self._tile_side in [side for side in _TILE_SIDES if side < longest]:
            try:
                self.cache.clear()
                self.queue.free_all()
                with contextlib.suppress(NotEnoughMemoryError):
                    return work()
            finally:
                self._tile_side = 0
        raise error

    def fill(self, plan: Plan, sink: Sink, keep: bool = False) -> Output:
        """The work is finished on return."""
        if isinstance(sink, Screen):
            return self._draw(plan, sink, keep)
        if isinstance(sink, HostArray):
            return host_output(plan, sink, functools.partial(self.download, plan))
        self.write(plan, sink)
        self.queue.stream.synchronize()
        return Output(plan)

    def has_full(self, plan: Plan) -> bool:
        """Whether `full_surface` would run no step."""
        return plan[-1].is_copy or full_key(plan[-1]) in self.cache.values

    def full_surface(self, plan: Plan, dtype: DType | None = None) -> Surface:
        """The result, by default at the source's depth. It is left in the cache."""
        last = plan[-1]
        if last.is_copy and dtype is None:
            return self.load(plan[0])
        if (key := full_key(last)) not in self.cache.values:
            surface = self.queue.image(last.traits, dtype or last.traits.depth)
            self.cache.put(key, self._filled(surface, functools.partial(self.run, plan)))
        return self.cache.values[key]

    def load(self, node: Node) -> Surface:
        if node.key not in self.cache.values:
            image = image_of(node)
            pixels: object = image.pixels
            if isinstance(pixels, layout.CardPixels) and pixels.device is self.queue.device:
                surface = layout.surface_of(self.queue, pixels.array, node.traits)
            else:
                surface = layout.upload(self.queue, native.native_pixels(image), node.traits)
            self.cache.put(node.key, surface)
        return self.cache.values[node.key]

    def run(self, plan: Plan, target: Picture) -> None:
        """The last node writes to `target`, and the others to the cache."""
        if self._tile_side:
            for place, tile, result in self._tiles(plan, FLOAT32):
                layout.paste(self.queue, result, tile.kept, target, place)
            return
        cache = self.cache
        for node in plan:
            if node.is_load and node.key not in cache.values:
                self.load(node)
        order = cache.pending(plan)
        for position, node in enumerate(order[:-1]):
            stop_if_cancelled()
            stored, channels = storage_for(node)
            cache.make_room(
                byte_count := byte_count_of(size := node.traits.size, stored), order[position:]
            )
            result = Surface(self.queue.pool.take(byte_count), size, stored, channels)
            try:
                self._run(node, result)
            except BaseException:
                self.queue.release(result)
                raise
            cache.put(node.key, result, byte_count, node.is_mask)
            for each in node.inputs:
                # Point steps on the source take one quick pass, so they are not worth their memory.
                is_cheap = isinstance(each.operation, Points) and each.inputs[0].is_load
                if is_cheap and all(each not in later.inputs for later in order[position + 1 :]):
                    cache.drop(each.key)
        self._run(order[-1], target)

    def _tiles(self, plan: Plan, dtype: DType) -> Iterator[tuple[Region, Tile, Surface]]:
        """Each result lasts until the next."""
        inner, cut = Runner(self.queue), functools.partial(layout.cut, self.queue.device)
        try:
            for place in grid_of(plan[-1].traits.size, (self._tile_side,) * 2):
                stop_if_cancelled()
                tile = tile_of(plan, place, cut)
                inner.cache.retain([tile.plan])  # so a mask's file is loaded once
                yield place, tile, inner.full_surface(tile.plan, dtype)
        finally:
            inner.cache.clear()

    def _run(self, node: Node, target: Picture) -> None:
        self.queue.arena.start_step()
        inputs = [self.cache.values[each.key] for each in node.inputs]
        if self._analyses and node.has_analysis:
            with self._analyses.around(node):
                run_node(self.queue, node, inputs, target)
        else:
            run_node(self.queue, node, inputs, target)
        self._clock.lap(node.indices)

    def _filled(self, surface: Surface, fill: Callable[[Surface], None]) -> Surface:
        try:
            fill(surface)
        except BaseException:
            self.queue.release(surface)
            raise
        return surface

    def _draw(self, plan: Plan, sink: Screen, keep: bool) -> Output:
        queue, last, traits = self.queue, plan[-1], plan[-1].traits
        if is_new := plan[0].key not in self.cache.values and not self._tile_side:
            self.load(plan[0])
        if sink.on_device:
            screen = Surface(sink.address, sink.size, "uchar4", traits.device_channels)
        else:
            screen = queue.image(traits._replace(width=sink.size[0], height=sink.size[1]), UINT8)
            self.cache.put("screen", screen)
        target = functools.partial(screen_target, screen, traits, sink.display_range)
        self._clock.start()
        if sink.size != traits.size:
            reduce_to_screen(queue, self.full_surface(plan), target(None), traits)
        elif keep and not last.is_copy:
            self.cache.drop(full_key(last))
            full = queue.image(traits, traits.depth)
            self.cache.put(
                full_key(last), self._filled(full, lambda _: self.run(plan, target(full)))
            )
        else:
            self.run(plan, target(None))
        if not sink.on_device:
            queue.device.download(sink.host_array(), screen.address, queue.stream)
        elif sink.halvings:
            halve_frame(queue, sink)
        queue.stream.synchronize()
        queue.arena.start_step()
        if is_new:
            # Otherwise the longest stack so far would keep its memory through a folder of one size.
            queue.pool.free_unused()
        return Output(plan, self._clock.stop(), has_loaded=is_new)

    def download(self, plan: Plan, dtype: DType, out: Array | None = None) -> Array:
        traits = plan[-1].traits
        if not self._tile_side:
            return layout.download(self.queue, self.full_surface(plan, dtype), traits, dtype, out)
        shape = traits.height, traits.width, traits.channels
        pixels = np.empty(shape, dtype) if out is None else out
        for place, tile, result in self._tiles(plan, dtype):
            own = layout.download(self.queue, result, tile.plan[-1].traits, dtype)
            pixels[place.slices] = own[tile.kept.slices]
        return pixels

    def write(self, plan: Plan, sink: Strided) -> None:
        """The work is only enqueued on return."""
        pixels: object = image_of(plan[0]).pixels
        assert isinstance(pixels, layout.CardPixels)
        if sink.dtype not in NATIVE_TYPES and (picks := picks_of(plan)):
            self.queue.arena.start_step()
            layout.copy_picked(self.queue, pixels.array, picks, sink)
            return
        if source := layout.as_surface(pixels.array):
            self.cache.put(plan[0].key, source)
        if not sink.overlaps_source and (target := layout.as_surface(sink)):
            self.run(plan, target)
        else:
            layout.scatter(self.queue, self.full_surface(plan, plan[-1].traits.depth), sink)
