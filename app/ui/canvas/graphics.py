"""All that the canvas holds in one OpenGL context, and the lending of it to the worker."""

from OpenGL import GL

from culens.document.jobs import Content, Draw, Role
from culens.document.renderers import Renderers
from culens.encoding import Floats
from culens.engine import native, preview
from culens.engine.levels import level_for
from culens.engine.plan import result_traits
from culens.ui.canvas.picture import Picture, Size
from culens.ui.canvas.program import Programs
from culens.ui.canvas.vertices import ScopeVertices


class Graphics:
    """Call every method with the context current."""

    def __init__(self) -> None:
        self.largest_side = largest_texture_side()
        self.programs = Programs()
        self.pictures = {role: Picture() for role in Role}
        self.vertices = ScopeVertices()
        self.result: Picture | None = None  # the exact picture or the preview
        self.original: Picture | None = None
        self.table: Floats | None = None
        self.table_texture = int(GL.glGenTextures(1))

    def lend(
        self, role: Role, content: Content, factor: float, renderers: Renderers, zoom: float
    ) -> Draw:
        traits, stack = native.traits_of(content.image), content.stack
        if factor < 1:
            width, height = (max(1, round(side * factor)) for side in traits.size)
            traits = traits._replace(width=width, height=height)
            stack = preview.reduced_stack(stack, factor)
        whole = result_traits(stack, traits).size
        size = self._within_limit(whole)
        # The other pictures are small or seldom drawn.
        level = level_for(max(size) / max(1, round(max(whole) * zoom))) if role is Role.EXACT else 0
        frame = self.pictures[role].lend(size, level, renderers.device, renderers.stream(role))
        return Draw(role, content, frame, factor)

    def take_back(self) -> None:
        try:
            for picture in self.pictures.values():
                picture.take_back()
            self.vertices.take_back()
        except Exception:
            # Some may still be mapped.
            for picture in self.pictures.values():
                picture.delete_buffer()
            self.vertices.delete()
            raise

    def show(self, role: Role, has_alpha: bool) -> Picture:
        picture = self.pictures[role]
        picture.upload(has_alpha)
        if role is Role.ORIGINAL:
            self.original = picture
        else:
            self.result = picture
        return picture

    def drop_original(self) -> None:
        if self.original:
            self.original.delete()
        self.original = None

    def set_table(self, table: Floats | None) -> None:
        if table is not None and table is not self.table:
            GL.glBindTexture(GL.GL_TEXTURE_3D, self.table_texture)
            for name in (GL.GL_TEXTURE_MIN_FILTER, GL.GL_TEXTURE_MAG_FILTER):
                GL.glTexParameteri(GL.GL_TEXTURE_3D, name, GL.GL_LINEAR)
            for name in (GL.GL_TEXTURE_WRAP_S, GL.GL_TEXTURE_WRAP_T, GL.GL_TEXTURE_WRAP_R):
                GL.glTexParameteri(GL.GL_TEXTURE_3D, name, GL.GL_CLAMP_TO_EDGE)
            sides = table.shape[:3]
            GL.glTexImage3D(
                GL.GL_TEXTURE_3D, 0, GL.GL_RGB16, *sides, 0, GL.GL_RGB, GL.GL_FLOAT, table
            )
        self.table = table

    def delete(self) -> None:
        for picture in self.pictures.values():
            picture.delete()
        self.vertices.delete()
        self.programs.delete()
        GL.glDeleteTextures(1, [self.table_texture])

    def _within_limit(self, size: Size) -> Size:
        longest = max(size)
        if longest <= self.largest_side:
            return size
        width, height = (max(1, round(side * self.largest_side / longest)) for side in size)
        return width, height


def largest_texture_side() -> int:
    return int(GL.glGetIntegerv(GL.GL_MAX_TEXTURE_SIZE))
