"""Draws the window's frames with CUDA."""

import contextlib
import functools
from dataclasses import dataclass

from culens.engine import native
from culens.engine.base import Display, Drawn, Frame, Renderer, Timing
from culens.engine.cache import BUDGET_BYTES, PrefixCache
from culens.engine.cuda import layout
from culens.engine.cuda.clock import Clock
from culens.engine.cuda.device import Device
from culens.engine.cuda.preparation import Preparation
from culens.engine.cuda.queue import Queue
from culens.engine.cuda.screen import halve_frame, reduce_to_screen, screen_target
from culens.engine.cuda.stages import rehearse, run_stage, stand_in
from culens.engine.plan import Stage, plan
from culens.errors import CulensError, NotEnoughMemoryError
from culens.filters.framework.arguments import BYTES_OF, Picture, Surface
from culens.filters.framework.strips import stop_if_cancelled
from culens.filters.framework.traits import Traits
from culens.image import Image
from culens.samples import FLOAT32, UINT8, Array
from culens.stack import Stack

_MOST_LEAN_FRAMES = 256


@dataclass(frozen=True)
class DeviceResult:
    queue: Queue
    surface: Surface
    traits: Traits
    image: Image

    def read(self, x: int, y: int, width: int, height: int) -> Array:
        with self.queue.device.current():
            pixels = layout.read_region(self.queue, self.surface, self.traits, x, y, width, height)
        return native.in_own_values(pixels, self.image)


class CudaRenderer(Renderer):
    """Map and unmap a frame on `queue.stream`. A draw has finished when it returns."""

    def __init__(self, device: Device) -> None:
        with device.current():
            self.queue = Queue(device)
        self._device = device
        self._cache: PrefixCache[Surface] = PrefixCache(self.queue.release)
        self._preparation = Preparation(self.queue.library)
        self._clock = Clock(self.queue)
        self._source: tuple[Image, Surface] | None = None
        self._frame_images: list[Surface] = []  # held until the next draw
        self._arena_bytes: int | None = None
        self._loaded_shape: object = None  # of the last stack whose fused kernels were ready
        self._lean_frames = self._patience = 0  # without a full cache: still to come, and in all

    def prepare(self, image: Image, stack: Stack, display: Display) -> None:
        target_for = functools.partial(_stand_in_target, display=display)
        self._preparation.start(stack, native.traits_of(image), target_for)

    def wait_until_prepared(self) -> None:
        self._preparation.wait()

    def close(self) -> None:
        self._preparation.stop()
        self._free_all()

    def _free_all(self) -> None:
        self._cache.clear()
        self._source, self._frame_images, self._arena_bytes = None, [], None
        with contextlib.suppress(CulensError), self._device.current():
            self.queue.free_all()

    def _draw(self, image: Image, stack: Stack, frame: Frame, display: Display) -> Drawn:
        stages = self._ready_plan(image, stack, display)
        self._lean_frames = max(self._lean_frames - 1, 0) if self._holds(image) else 0
        self._cache.budget = 0 if self._lean_frames else BUDGET_BYTES
        try:
            with self._device.current():
                self._reserve_prepared_memory()
                drawn = self._draw_stages(image, stages, frame, display)
            # Only a frame that needed the full cache shows that the memory is back.
            if len(drawn.timings) == len(stages) and not self._lean_frames:
                self._patience = 0
            return drawn
        except NotEnoughMemoryError:
            self._free_all()
        # For a while only the input of the step being dragged is cached. Each try of the full cache
        # that fails costs an upload, so the tries grow rarer.
        self._lean_frames = self._patience = min(2 * self._patience or 1, _MOST_LEAN_FRAMES)
        self._cache.budget = 0
        try:
            with self._device.current():
                self._uploaded(image)
                self.queue.arena.close()  # the upload may have needed more of it than any step
                return self._draw_stages(image, stages, frame, display)
        except NotEnoughMemoryError:
            self._free_all()
            raise

    def _ready_plan(self, image: Image, stack: Stack, display: Display) -> list[Stage]:
        """Point filters run unfused while their common kernel compiles, if that is quicker."""
        traits = native.traits_of(image)
        fused = plan(stack, traits)
        kinds = [(type(step.filter), step.enabled) for step in stack]
        shape = kinds, [stage.traits for stage in fused], display
        if all(len(stage.points) < 2 for stage in fused) or shape == self._loaded_shape:
            return fused
        if self._is_loaded(fused, display):
            self._loaded_shape = shape
            return fused
        self.prepare(image, stack, display)
        unfused = plan(stack, traits, fuse=False)
        return unfused if self._is_loaded(unfused, display) else fused

    def _is_loaded(self, stages: list[Stage], display: Display) -> bool:
        target = _stand_in_target(stages[-1].result, display)
        needs = (rehearse(stages, i, target) for i, stage in enumerate(stages) if stage.points)
        return all(self.queue.library.has(variant) for need in needs for variant in need.variants)

    def _reserve_prepared_memory(self) -> None:
        wanted = self._preparation.working_bytes
        if wanted is not None and wanted != self._arena_bytes:
            self._arena_bytes = wanted
            with contextlib.suppress(NotEnoughMemoryError):
                self.queue.arena.resize(wanted)

    def _draw_stages(
        self, image: Image, stages: list[Stage], frame: Frame, display: Display
    ) -> Drawn:
        queue, traits = self.queue, stages[-1].result
        queue.pool.start_frame()
        while self._frame_images:
            queue.release(self._frame_images.pop())
        is_new = not self._holds(image)
        source = self._uploaded(image)
        first, cached = self._cache.resume(stages)
        current = cached or source

        self._clock.start()
        for index, stage in enumerate(stages[first:-1], first):
            stop_if_cancelled()
            byte_count = stage.result.width * stage.result.height * BYTES_OF["float4"]
            self._cache.make_room(byte_count, in_use=stages[index - 1].key)
            result = queue.image(stage.result, FLOAT32)
            try:
                self._run(stage, current, result)
            except BaseException:
                queue.release(result)
                raise
            self._cache.keep(stage.key, result, byte_count)
            self._clock.lap()
            current = result

        screen, kept = self._run_last(stages[-1], current, frame, display)
        self._clock.lap()
        if frame.on_device:
            halve_frame(queue, frame)
        else:
            self._device.download(frame.host_array(), screen.address, queue.stream)
        queue.stream.synchronize()
        queue.arena.start_step()
        if is_new:
            # Or the longest stack so far would keep its memory through a folder of one size.
            queue.pool.free_unused()

        laps = zip(stages[first:], self._clock.seconds(), strict=True)
        timings = tuple(Timing(tuple(stage.indices), seconds) for stage, seconds in laps)
        return Drawn(traits, timings, DeviceResult(queue, kept, traits, image) if kept else None)

    def _run_last(
        self, stage: Stage, source: Surface, frame: Frame, display: Display
    ) -> tuple[Surface, Surface | None]:
        """Returns the frame's pixels on the card, and the full-depth result if it is wanted."""
        traits = stage.result
        shown = traits._replace(width=frame.width, height=frame.height)
        if frame.on_device:
            screen = Surface(frame.address, shown.size, "uchar4", traits.device_channels)
        else:
            screen = self._held(self.queue.image(shown, UINT8))
        if shown.size == traits.size:
            kept = self._held(self.queue.image(traits, traits.depth)) if display.keep else None
            self._run(stage, source, screen_target(screen, kept, traits, display))
            return screen, kept
        whole = self._held(self.queue.image(traits, traits.depth))
        self._run(stage, source, whole)
        reduce_to_screen(self.queue, whole, screen_target(screen, None, traits, display))
        return screen, whole if display.keep else None

    def _run(self, stage: Stage, source: Surface, target: Picture) -> None:
        self.queue.arena.start_step()
        run_stage(self.queue, stage, source, target)

    def _held(self, surface: Surface) -> Surface:
        self._frame_images.append(surface)
        return surface

    def _holds(self, image: Image) -> bool:
        return self._source is not None and self._source[0] is image

    def _uploaded(self, image: Image) -> Surface:
        if not self._holds(image):
            self._cache.clear()
            if self._source and not self._resident(self._source[0]):
                self.queue.release(self._source[1])
            self._source = None
            surface = self._resident(image) or layout.upload(
                self.queue, native.native_pixels(image), native.traits_of(image)
            )
            self._source = image, surface
        assert self._source
        return self._source[1]

    def _resident(self, image: Image) -> Surface | None:
        pixels: object = image.pixels
        if isinstance(pixels, layout.Resident) and pixels.device is self._device:
            return pixels.surface
        return None


def _stand_in_target(traits: Traits, display: Display) -> Picture:
    kept = stand_in(traits, traits.depth) if display.keep else None
    return screen_target(stand_in(traits, UINT8), kept, traits, display)
