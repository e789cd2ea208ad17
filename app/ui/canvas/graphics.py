"""All that the canvas holds in one OpenGL context, and the lending of it to the worker."""

from collections import defaultdict

from OpenGL import GL

from culens.engine.cuda.device import Device
from culens.engine.native import traits_of
from culens.engine.plan import result_traits
from culens.engine.sinks import Screen, level_for
from culens.model.colour import Floats
from culens.render.renderer import scaled_stack, scaled_traits
from culens.render.request import MASK, PAINTED, Pane, Probe, Request
from culens.ui.canvas.shaders import Shaders
from culens.ui.canvas.textures import PaneTexture, Size
from culens.ui.canvas.vertices import ProbeBuffers

ORIGINAL = 1
_NAMES = {0: "result", ORIGINAL: "original", MASK: "mask", PAINTED: "painted"}


class Graphics:
    """Call every method with the context current."""

    def __init__(self) -> None:
        self.largest_side = largest_texture_side()
        self.is_software = b"llvmpipe" in GL.glGetString(GL.GL_RENDERER)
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
        self.table_textures = [int(each) for each in GL.glGenTextures(2)]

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

    def show(self, slot: int, pane: Pane, has_alpha: bool) -> None:
        texture = self.textures[slot, pane.scale < 1]
        if pane.painting:
            self.is_map = pane.painting.shows != "marks"
        texture.upload(not self.is_map if pane.painting else has_alpha)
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
            for name in (GL.GL_TEXTURE_MIN_FILTER, GL.GL_TEXTURE_MAG_FILTER):
                GL.glTexParameteri(GL.GL_TEXTURE_3D, name, GL.GL_LINEAR)
            for name in (GL.GL_TEXTURE_WRAP_S, GL.GL_TEXTURE_WRAP_T, GL.GL_TEXTURE_WRAP_R):
                GL.glTexParameteri(GL.GL_TEXTURE_3D, name, GL.GL_CLAMP_TO_EDGE)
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


def largest_texture_side() -> int:
    return int(GL.glGetIntegerv(GL.GL_MAX_TEXTURE_SIZE))
