"""All that the canvas holds in one OpenGL context, and the lending of it to the worker."""

import ctypes
from collections import defaultdict
from importlib import resources
from typing import Any

import numpy as np
from OpenGL.dispatch import use_debug_output

from culens.engine.base import Output
from culens.engine.cuda.device import Device
from culens.engine.native import traits_of
from culens.engine.plan import result_traits
from culens.engine.sinks import Memory, Screen, level_for, levels_of
from culens.engine.tiles import Tile
from culens.interop.lending import LendableBuffer, graphics_memory
from culens.interop.opengl import GL, generated, log_of, queried, string
from culens.interop.registration import Access
from culens.model.colour import Floats
from culens.model.placement import Region
from culens.model.samples import Array, ValueRange
from culens.render.renderer import MASK, PAINTED, Pane, Probe, Request, scaled_stack, scaled_traits

Uniform = bool | int | float | tuple[float, ...]
_VECTOR_SETTERS = {2: GL.glUniform2f, 3: GL.glUniform3f, 4: GL.glUniform4f}
Size = tuple[int, int]
ORIGINAL = 1
_NAMES = {0: "result", ORIGINAL: "original", MASK: "mask", PAINTED: "painted"}


class Shader:
    def __init__(self, vertex: str, fragment: str, defines: tuple[str, ...]) -> None:
        self._id = GL.glCreateProgram()
        self._values: dict[str, Uniform] = {}
        self._locations: dict[str, int] = {}
        header = "#version 330 core\n" + "".join(f"#define {name}\n" for name in defines)
        for name, kind in ((vertex, GL.GL_VERTEX_SHADER), (fragment, GL.GL_FRAGMENT_SHADER)):
            text = resources.files("culens.shaders").joinpath(name).read_text("utf-8")
            shader = GL.glCreateShader(kind)
            GL.glShaderSource(shader, 1, [header + text], None)
            GL.glCompileShader(shader)
            if not queried(GL.glGetShaderiv, shader, GL.GL_COMPILE_STATUS):
                log = log_of(GL.glGetShaderInfoLog, shader)
                raise RuntimeError(f"{name} did not compile: {log}")
            GL.glAttachShader(self._id, shader)
            GL.glDeleteShader(shader)
        GL.glLinkProgram(self._id)
        if not queried(GL.glGetProgramiv, self._id, GL.GL_LINK_STATUS):
            log = log_of(GL.glGetProgramInfoLog, self._id)
            raise RuntimeError(f"{fragment} did not link: {log}")

    def use(self, **uniforms: Uniform) -> None:
        """Sends only the values that changed, which during a drag is none."""
        GL.glUseProgram(self._id)
        for name, value in uniforms.items():
            if self._values.get(name) != value:
                self._values[name] = value
                self._set(name, value)

    def delete(self) -> None:
        GL.glDeleteProgram(self._id)

    def _set(self, name: str, value: Uniform) -> None:
        if name not in self._locations:
            self._locations[name] = GL.glGetUniformLocation(self._id, name.encode())
        location = self._locations[name]
        if isinstance(value, tuple):
            _VECTOR_SETTERS[len(value)](location, *value)
        elif isinstance(value, float):
            GL.glUniform1f(location, value)
        else:
            GL.glUniform1i(location, int(value))


class Shaders:
    """One context's shaders, each compiled when it is first used, and what they draw with.

    Options are defines and not uniforms, because a software rasteriser runs both sides of a branch.
    """

    def __init__(self) -> None:
        self._shaders: dict[tuple[Any, ...], Shader] = {}
        self.vertex_array = generated(GL.glGenVertexArrays)
        self._framebuffer = generated(GL.glGenFramebuffers)

    def get(self, vertex: str, fragment: str, **options: bool) -> Shader:
        key = vertex, fragment, tuple(name.upper() for name, on in options.items() if on)
        if key not in self._shaders:
            self._shaders[key] = Shader(*key)
        return self._shaders[key]

    def draw_into(self, texture: int, size: tuple[int, int]) -> None:
        GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, self._framebuffer)
        GL.glFramebufferTexture(GL.GL_FRAMEBUFFER, GL.GL_COLOR_ATTACHMENT0, texture, 0)
        GL.glViewport(0, 0, *size)

    def delete(self) -> None:
        GL.glDeleteFramebuffers(1, [self._framebuffer])
        while self._shaders:
            self._shaders.popitem()[1].delete()
        GL.glDeleteVertexArrays(1, [self.vertex_array])


class Texture:
    """RGBA bytes, top row first."""

    def __init__(self, size: Size, pixels: Array | None = None) -> None:
        self.size = size
        self.id = generated(GL.glGenTextures)
        self.bind()
        _interpolate_and_clamp(GL.GL_TEXTURE_2D)
        GL.glTexParameteri(GL.GL_TEXTURE_2D, GL.GL_TEXTURE_MAX_LEVEL, 0)
        with graphics_memory(size[0] * size[1] * 4):
            GL.glTexImage2D(
                GL.GL_TEXTURE_2D, 0, GL.GL_RGBA8, *size, 0, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, pixels
            )

    def bind(self) -> None:
        GL.glBindTexture(GL.GL_TEXTURE_2D, self.id)

    def fill(
        self,
        buffer: LendableBuffer,
        start: int = 0,
        place: Region | None = None,
        row_length: int = 0,
    ) -> None:
        """By default all of it, from rows that lie end to end."""
        self.bind()
        GL.glBindBuffer(GL.GL_PIXEL_UNPACK_BUFFER, buffer.id)
        if row_length:
            GL.glPixelStorei(GL.GL_UNPACK_ROW_LENGTH, row_length)
        try:
            offset, box = ctypes.c_void_p(start), place or (0, 0, *self.size)
            GL.glTexSubImage2D(GL.GL_TEXTURE_2D, 0, *box, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, offset)
        finally:
            if row_length:
                GL.glPixelStorei(GL.GL_UNPACK_ROW_LENGTH, 0)
            # Left bound, it makes QPainter's text vanish and breaks Qt's framebuffer on resize.
            GL.glBindBuffer(GL.GL_PIXEL_UNPACK_BUFFER, 0)
        # The copy would not start until the picture is drawn.
        GL.glFlush()

    def delete(self) -> None:
        GL.glDeleteTextures(1, [self.id])


class PaneTexture:
    """It keeps the last whole frame while a buffer is lent or takes a new size.

    Zoomed out, CUDA halves the frame and only the level that is shown is uploaded. The frame itself
    waits in its buffer until a closer look needs it, so two buffers take turns.
    Zoomed in, a drag's whole frame waits likewise, except for what is visible. A frame may also
    bring only a region, and then the rest of the texture stays as it was.
    """

    def __init__(self) -> None:
        self.buffer: LendableBuffer | None = None
        self.texture: Texture | None = None
        self.has_alpha = False
        self.region: Region | None = None  # set where the last frame brought only that
        self.uploaded: Region | None = None  # set where a whole frame waits, except for that
        self.has_rest = False  # around which the texture has the frame that was shown before
        self.preview: PaneTexture | None = None  # where that was shown before instead
        self.sink = Screen(0, (0, 0), on_device=False)  # the last that was lent
        self._stream = 0
        self._spare: LendableBuffer | None = None
        self._waiting: LendableBuffer | None = None  # the one whose frame the texture lacks
        self._levels: dict[int, Texture] = {}
        # The levels that have been made, and what has changed since in the texture.
        self._changed: dict[int, Region | None] = {}

    def lend(
        self, size: Size, level: int, shown: ValueRange, device: Device | None, stream: int
    ) -> Screen:
        if self._waiting and self._waiting is self.buffer:
            self.buffer, self._spare = self._spare, self.buffer
        buffer, byte_count = self.buffer, levels_of(size)[-1 if device else 0].end
        if buffer is None or buffer.byte_count != byte_count or buffer.device is not device:
            self.delete_buffer()
            buffer = LendableBuffer(byte_count, device, Access.WRITE_ONLY, kernels_read=True)
            self.buffer = buffer
        address, self._stream = buffer.lend(stream), stream
        self.sink = Screen(address, size, buffer.on_device, level if buffer.on_device else 0, shown)
        return self.sink

    def lend_ahead(self) -> None:
        """Maps the buffer for another frame like the last, which `lend` then finds mapped."""
        _, size, on_device, level, shown = self.sink
        if on_device and self.buffer:
            self.lend(size, level, shown, self.buffer.device, self._stream)

    def take_back(self) -> None:
        if self.buffer:
            self.buffer.take_back()

    def upload(self, has_alpha: bool, tile: Tile | None, visible: Region | None) -> None:
        """Shows the buffer, which has been filled and taken back."""
        assert self.buffer
        size, level = self.sink.size, self.sink.halvings
        if self.texture is None or self.texture.size != size:
            replacement = Texture(size)
            self._delete_textures()
            self.texture, self.has_rest, self._waiting = replacement, False, None
        if not tile or has_alpha != self.has_alpha:
            self._changed = {}
        self.has_alpha, self.region = has_alpha, tile.place if tile else None
        self.uploaded = None
        if tile:
            width, place = tile.plan[-1].traits.width, tile.place
            self._whole().fill(self.buffer, 4 * (tile.kept.y * width + tile.kept.x), place, width)
            self._changed = {at: place.union(was or place) for at, was in self._changed.items()}
        else:
            self._waiting, self.has_rest, self.preview = self.buffer, True, None
            if level:
                self._level_texture(level).fill(self.buffer, levels_of(size)[level].start)
                self._changed[level] = None
            elif visible and self.sink.on_device and not has_alpha:
                self.texture.fill(
                    self.buffer, 4 * (visible.y * size[0] + visible.x), visible, size[0]
                )
                self.uploaded = visible
            else:
                self._whole()
        if self._spare and self._spare.byte_count != self.buffer.byte_count:
            self._delete_spare()

    def level(self, level: int, shaders: Shaders) -> Texture:
        """Halved `level` times, with colour times alpha so that no hidden colour bleeds.

        glGenerateMipmap would turn fine stripes into bands where a side is odd. This may change
        the framebuffer and the viewport.
        """
        assert self.texture
        if level == 0 and not self.has_alpha:
            return self._whole()
        if changed := self._changed.get(level, Region(0, 0, *self.texture.size)):
            source = self.level(level - 1, shaders) if level else self._whole()
            target = self._level_texture(level)
            shaders.draw_into(target.id, target.size)
            source.bind()
            shaders.get("quad.vert", "halved.frag" if level else "weighted.frag").use()
            GL.glEnable(GL.GL_SCISSOR_TEST)
            GL.glScissor(*Region(*(each >> level for each in changed)).grown(3))
            GL.glDrawArrays(GL.GL_TRIANGLE_STRIP, 0, 4)
            GL.glDisable(GL.GL_SCISSOR_TEST)
            self._changed[level] = None
        return self._levels[level]

    def pixels(self) -> Array:
        texture = self._whole()
        pixels = np.empty((*texture.size[::-1], 4), np.uint8)
        texture.bind()
        GL.glGetTexImage(GL.GL_TEXTURE_2D, 0, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, pixels)
        return pixels

    def delete_buffer(self) -> None:
        buffer, self.buffer = self.buffer, None
        if buffer:
            if buffer is self._waiting:
                self._whole()
            buffer.delete()

    def delete(self) -> None:
        self._waiting = None
        self.delete_buffer()
        self._delete_spare()
        self._delete_textures()

    def _whole(self) -> Texture:
        assert self.texture
        if self._waiting:
            self.texture.fill(self._waiting)
        self._waiting = None
        return self.texture

    def _level_texture(self, level: int) -> Texture:
        assert self.texture
        if level not in self._levels:
            self._levels[level] = Texture(levels_of(self.texture.size)[level].size)
        return self._levels[level]

    def _delete_spare(self) -> None:
        spare, self._spare = self._spare, None
        if spare:
            spare.delete()

    def _delete_textures(self) -> None:
        for texture in filter(None, (self.texture, *self._levels.values())):
            texture.delete()
        self.texture, self._levels, self._changed = None, {}, {}


class ProbeBuffers:
    """Such as a scope's vertices. Two take turns: OpenGL cannot draw from the one that is lent."""

    def __init__(self) -> None:
        self.ready: tuple[Probe, LendableBuffer] | None = None
        self._spare: LendableBuffer | None = None

    def lend(self, probe: Probe, device: Device | None, stream: int) -> Memory:
        byte_count, spare = probe.byte_count, self._spare
        if spare is None or spare.byte_count != byte_count or spare.device is not device:
            self._delete_spare()
            spare = self._spare = LendableBuffer(byte_count, device, Access.WRITE_ONLY)
        return Memory(spare.lend(stream), byte_count, spare.on_device)

    def take_back(self) -> None:
        if self._spare:
            self._spare.take_back()

    def present(self, probe: Probe) -> None:
        assert self._spare
        self.ready, self._spare = (probe, self._spare), self.ready[1] if self.ready else None
        # The scope's widget draws in a context of its own.
        GL.glFlush()

    def delete_buffer(self) -> None:
        self._delete_spare()
        if self.ready:
            self.ready[1].delete()
        self.ready = None

    def _delete_spare(self) -> None:
        spare, self._spare = self._spare, None
        if spare:
            spare.delete()


class Graphics:
    """Call every method with the context current."""

    def __init__(self) -> None:
        use_debug_output(False)  # errors are still raised, and this way loads no more of PyOpenGL
        self.largest_side = largest_texture_side()
        self.is_software = "llvmpipe" in string(GL.GL_RENDERER)
        self.shaders = Shaders()
        # By the pane's slot, and whether it is a preview.
        self.textures: dict[tuple[int, bool], PaneTexture] = defaultdict(PaneTexture)
        self.buffers: dict[type[Probe], ProbeBuffers] = defaultdict(ProbeBuffers)
        self.result: PaneTexture | None = None  # the first pane, exact or as a preview
        self.original: PaneTexture | None = None  # the second
        self.mask: PaneTexture | None = None
        self.painted: PaneTexture | None = None
        self.is_map = False  # that texture hides the result, where marks would only lie over it
        self.tables: list[Floats | None] = [None, None]  # for the result and the original
        self.table_textures = [generated(GL.glGenTextures) for _ in range(2)]

    def lend(
        self, request: Request, index: int, zoom: float, device: Device | None, stream: int
    ) -> Screen:
        pane, slot = request.panes[index], request.slot(index)
        source, stack, display_range, scale = pane[:4]
        traits = scaled_traits(traits_of(source.frame(request.time)), scale)
        whole = result_traits(scaled_stack(stack, scale), traits).size
        size, level = self._within_limit(whole), 0
        if slot != ORIGINAL and scale == 1:  # the others are small or seldom drawn
            level = level_for(max(size) / max(1, round(max(whole) * zoom)))
        return self.textures[slot, scale < 1].lend(size, level, display_range, device, stream)

    def lend_ahead(self) -> None:
        if self.result:
            self.result.lend_ahead()

    def take_back(self) -> None:
        lenders: list[PaneTexture | ProbeBuffers] = [*self.textures.values()]
        lenders += self.buffers.values()
        try:
            for each in lenders:
                each.take_back()
        except Exception:
            # Some may still be mapped.
            for each in lenders:
                each.delete_buffer()
            raise

    def show(self, slot: int, pane: Pane, output: Output, visible: Region | None) -> None:
        texture, before = self.textures[slot, pane.scale < 1], getattr(self, _NAMES[slot])
        if texture is not before:
            texture.has_rest, texture.preview = False, before
        if pane.painting:
            self.is_map = pane.painting.shows != "marks"
        has_alpha = not self.is_map if pane.painting else output.plan[-1].traits.alpha
        is_full_size = pane.scale == 1 and texture.sink.size == output.plan[-1].traits.size
        part = visible.within(texture.sink.size) if visible and is_full_size else None
        texture.upload(has_alpha, output.tile, part)
        setattr(self, _NAMES[slot], texture)

    def drop(self, slot: int) -> bool:
        """Whether there was such a texture."""
        if texture := getattr(self, _NAMES[slot]):
            setattr(self, _NAMES[slot], None)
            texture.delete()
        return texture is not None

    def set_table(self, index: int, table: Floats | None) -> None:
        if table is not None and table is not self.tables[index]:
            GL.glBindTexture(GL.GL_TEXTURE_3D, self.table_textures[index])
            _interpolate_and_clamp(GL.GL_TEXTURE_3D)
            sides = table.shape[:3]
            GL.glTexImage3D(
                GL.GL_TEXTURE_3D, 0, GL.GL_RGB16, *sides, 0, GL.GL_RGB, GL.GL_FLOAT, table
            )
        self.tables[index] = table

    def delete(self) -> None:
        for texture in self.textures.values():
            texture.delete()
        for buffers in self.buffers.values():
            buffers.delete_buffer()
        self.shaders.delete()
        GL.glDeleteTextures(2, self.table_textures)

    def _within_limit(self, size: Size) -> Size:
        longest = max(size)
        if longest <= self.largest_side:
            return size
        width, height = (max(1, round(side * self.largest_side / longest)) for side in size)
        return width, height


def _interpolate_and_clamp(target: int) -> None:
    for name in (GL.GL_TEXTURE_MIN_FILTER, GL.GL_TEXTURE_MAG_FILTER):
        GL.glTexParameteri(target, name, GL.GL_LINEAR)
    for name in (GL.GL_TEXTURE_WRAP_S, GL.GL_TEXTURE_WRAP_T, GL.GL_TEXTURE_WRAP_R):
        GL.glTexParameteri(target, name, GL.GL_CLAMP_TO_EDGE)


def largest_texture_side() -> int:
    return queried(GL.glGetIntegerv, GL.GL_MAX_TEXTURE_SIZE)
