"""The work that the render worker does on an engine."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable

import numpy as np

from culens.document.jobs import (
    Content,
    Draw,
    Finished,
    Reading,
    Region,
    Role,
)
from culens.encoding import SRGB
from culens.engine import native, preview
from culens.engine.base import Display, Drawn, Engine, Frame, Kept, Memory, Renderer
from culens.engine.cpu import HostResult
from culens.engine.cuda.device import Device
from culens.engine.cuda.engine import CudaEngine
from culens.engine.cuda.renderer import CudaRenderer, DeviceResult
from culens.engine.cuda.scopes import vertices_on_cuda
from culens.engine.plan import picks_of, plan
from culens.engine.scopes import Scope, vertices_on_cpu
from culens.filters.framework.channels import with_channel_axis
from culens.filters.framework.traits import Traits
from culens.image import Image
from culens.samples import Array

_HISTOGRAM_SIDE = 400


class Renderers:
    """One engine's renderers and their last results. Only `stream` is for other threads."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.device: Device | None = engine.device if isinstance(engine, CudaEngine) else None
        self._renderers: dict[Role, Renderer] = {role: engine.renderer() for role in Role}
        self._sampler = engine.renderer()
        self._last: dict[Role, tuple[Content, Drawn]] = {}
        self._used: set[Role] = set()
        self._shown = Role.EXACT
        self._image: Image | None = None
        self._reduced: dict[float, Image] = {}

    def stream(self, role: Role) -> int:
        renderer = self._renderers[role]
        return renderer.queue.stream.handle if isinstance(renderer, CudaRenderer) else 0

    def draw(self, draw: Draw, cancelled: Callable[[], bool]) -> Finished:
        image, stack, display, _ = draw.content
        if image is not self._image:
            self._image, self._reduced = image, {}
            self._close(Role.PREVIEW, Role.ORIGINAL)
        if draw.role is Role.PREVIEW:
            if draw.factor not in self._reduced:
                self._reduced[draw.factor] = preview.reduced_image(image, draw.factor)
            image, stack = self._reduced[draw.factor], preview.reduced_stack(stack, draw.factor)
        self._used.add(draw.role)
        last = self._last.pop(draw.role, None)
        uploaded = last is None or last[0].image is not image
        del last  # on the CPU it holds a whole image
        if draw.role is not Role.ORIGINAL:
            self._shown = draw.role

        kernels, start = self._kernel_count(), time.perf_counter()
        drawn = self._renderers[draw.role].draw(image, stack, draw.frame, display, cancelled)
        seconds = time.perf_counter() - start
        self._last[draw.role] = Content(image, stack, display), drawn
        if draw.role is Role.ORIGINAL and (draw.content.is_own_source or not display.keep):
            self._close(Role.ORIGINAL)
        described = Drawn(drawn.traits, drawn.timings, None)
        return Finished(described, seconds, self._kernel_count() != kernels, uploaded)

    def write_scope(self, scope: Scope, target: Memory) -> bool:
        if self._shown not in self._last:
            return False
        content, drawn = self._last[self._shown]
        _write_scope(scope, drawn.kept, drawn.traits, content.display, target)
        return drawn.kept is not None

    def read(self, wanted: Region) -> Reading | None:
        """None outside the result, and for a preview, whose values are not the true ones."""
        if self._shown is not Role.EXACT or Role.EXACT not in self._last:
            return None
        content, drawn = self._last[Role.EXACT]
        region = wanted.within(drawn.traits.size)
        if region is None or drawn.kept is None:
            return None
        x, y, width, height = region
        original, source = content.original(), None
        if (exact := _copied_values(content, region)) is not None:
            return Reading(region, exact, exact)
        if content.is_own_source:
            source = with_channel_axis(content.image.pixels[y : y + height, x : x + width]).copy()
        elif (moved := self._last.get(Role.ORIGINAL)) and moved[0] == original and moved[1].kept:
            source = moved[1].kept.read(*region).copy()
        return Reading(region, drawn.kept.read(*region).copy(), source)

    def histogram(self, content: Content, cancelled: Callable[[], bool]) -> Array:
        """Of a sample of the result's values over 0…1, shaped (3, 256)."""
        image, stack, *_ = content
        traits = native.traits_of(image)
        factor = _HISTOGRAM_SIDE / math.sqrt(traits.width * traits.height)
        if factor < 0.5 and content.is_on_host:
            # Every so many pixels, because means of them would narrow the histogram.
            stride = int(1 / factor)
            image = dataclasses.replace(image, pixels=image.pixels[::stride, ::stride])
            stack = preview.reduced_stack(stack, 1 / stride)
        counted = np.empty((Scope.HISTOGRAM.vertex_count, 4), np.float32)
        unseen = np.empty(4, np.uint8)
        with contextlib.closing(self._sampler) as renderer:
            frame = Frame(unseen.ctypes.data, 1, 1, on_device=False)
            drawn = renderer.draw(image, stack, frame, Display(keep=True), cancelled)
            # Filters see linear values as they are, not as the screen encodes them.
            traits = drawn.traits._replace(encoding=SRGB)
            target = Memory(counted.ctypes.data, counted.nbytes, on_device=False)
            _write_scope(Scope.HISTOGRAM, drawn.kept, traits, Display(), target)
        return np.rint(counted[::2, 3] * (traits.width * traits.height)).astype(int).reshape(3, 256)

    def prepare(self, content: Content) -> None:
        self._used.add(Role.EXACT)
        self._renderers[Role.EXACT].prepare(content.image, content.stack, content.display)

    def wait_until_prepared(self) -> None:
        self._renderers[Role.EXACT].wait_until_prepared()

    def close(self) -> None:
        self._image, self._reduced = None, {}
        self._close(*Role)

    def _close(self, *roles: Role) -> None:
        for role in self._used.intersection(roles):
            self._used.remove(role)
            self._last.pop(role, None)
            self._renderers[role].close()

    def _kernel_count(self) -> int:
        return self.device.counts["kernels"] if self.device else 0


def _copied_values(content: Content, region: Region) -> Array | None:
    """Of a result that is made of the image's own pixels, where floats would round them."""
    image, (x, y, width, height) = content.image, region
    if native.is_native(image) or not content.is_on_host:
        return None
    if (picks := picks_of(plan(content.stack, native.traits_of(image)))) is None:
        return None
    part = picks._replace(rows=picks.rows[y : y + height], columns=picks.columns[x : x + width])
    return with_channel_axis(part.of(image.pixels))


def _write_scope(
    scope: Scope, result: Kept | None, traits: Traits, display: Display, target: Memory
) -> None:
    if isinstance(result, DeviceResult):
        vertices_on_cuda(scope, dataclasses.replace(result, traits=traits), display, target)
    elif isinstance(result, HostResult):
        vertices = vertices_on_cpu(scope, result.pixels, traits, display)
        target.host_array(np.float32)[:] = vertices.ravel()
