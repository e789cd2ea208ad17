"""Draws the canvas's pictures as the look asks."""

import math
from typing import NamedTuple

from culens.engine.measuring.questions import Painting
from culens.engine.sinks import level_for
from culens.interop.opengl import GL
from culens.model.placement import Region
from culens.ui.canvas.graphics import Graphics, PaneTexture, Size, Texture
from culens.ui.canvas.view import Channel, Comparison, Look, MaskView, View

BACKDROP = (0.11, 0.11, 0.11, 1.0)
_GRID_ZOOM = 16
_CHECKER_SIDE = 8


class _Sampled(NamedTuple):
    """A texture, and the four numbers of the shader's `sampling`."""

    texture: Texture
    across: float
    down: float
    spacing: float
    sharpness: float
    known: Region | None = None  # on the pane, where the texture has no more of the picture
    preview: "_Sampled | None" = None  # shown around that


def draw(
    graphics: Graphics,
    view: View,
    look: Look,
    painting: Painting | None,
    framebuffer: int,
    size: Size,
    ratio: float,
) -> None:
    # Qt and QPainter leave any state behind.
    for capability in (GL.GL_BLEND, GL.GL_SCISSOR_TEST, GL.GL_STENCIL_TEST, GL.GL_DEPTH_TEST):
        GL.glDisable(capability)
    GL.glClearColor(*BACKDROP)
    GL.glClear(GL.GL_COLOR_BUFFER_BIT)
    if graphics.result is None:
        return
    GL.glBindVertexArray(graphics.shaders.vertex_array)
    GL.glActiveTexture(GL.GL_TEXTURE0)
    (width, height), area = size, view.area()
    result = original = _sampled(graphics.result, graphics, view, area)
    if look.is_playing and graphics.is_software:  # four taps would cost it frames
        result = original = result._replace(spacing=0.0)
    own = result
    if graphics.original and look.needs_original:
        original = _sampled(graphics.original, graphics, view, area)
    mask = None
    if graphics.mask and look.mask is not MaskView.NONE:
        mask = _sampled(graphics.mask, graphics, view, area)
    marks = None
    if graphics.painted and painting and graphics.is_map == (look.map is not None):
        marks = _sampled(graphics.painted, graphics, view, area)
    # A map has its own colours, which no channel, warning or profile may change.
    mapped = marks if graphics.is_map else None
    result, marks = mapped or result, None if mapped else marks
    GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, framebuffer)
    # At a fractional scale Qt's own viewport can be a pixel short.
    GL.glViewport(0, 0, *size)
    GL.glEnable(GL.GL_SCISSOR_TEST)

    def show(shown: _Sampled, left: int, right: int, shift: int = 0, masked: bool = True) -> None:
        placed = area._replace(x=area.x + shift) if shift else area

        def clip(layer: _Sampled) -> None:
            x, *rest = layer.known or area
            visible = Region(x + shift - left, *rest).within((right - left, height))
            x, y, columns, rows = visible or (0, 0, 0, 0)
            GL.glScissor(left + x, height - y - rows, columns, rows)

        table = None if shown is mapped else int(shown is not own)
        for layer in filter(None, (shown.preview, shown)):
            clip(layer)
            _draw_quad(graphics, layer, table, placed, view, look, height, ratio)
        if marks and masked and not look.original:
            clip(marks)
            _draw_over(graphics, marks, placed, height, painted=True)
        if mask and masked:
            clip(mask)
            kind = {
                "overlay": look.mask is MaskView.OVERLAY,
                "clipped": look.mask is MaskView.CLIPPED,
            }
            _draw_over(graphics, mask, placed, height, mask=True, **kind)

    if look.comparison is Comparison.SIDE_BY_SIDE:
        half = view.pane[0]
        show(original, 0, half, masked=False)
        show(original if look.original else result, width - half, width, shift=width - half)
    elif look.shows(Comparison.SPLIT):
        show(original, 0, round(look.split * width), masked=False)
        show(result, round(look.split * width), width)
    else:
        show(original if look.original else result, 0, width)
    GL.glDisable(GL.GL_SCISSOR_TEST)
    GL.glBindVertexArray(0)
    GL.glFlush()


def _draw_quad(
    graphics: Graphics,
    shown: _Sampled,
    table: int | None,  # the index of its colour table; None for a map
    area: Region,
    view: View,
    look: Look,
    height: int,
    ratio: float,
) -> None:
    channel, clipping = (Channel.ALL, False) if table is None else (look.channel, look.clipping)
    converted = table is not None and channel is Channel.ALL and graphics.tables[table] is not None
    if converted:
        GL.glActiveTexture(GL.GL_TEXTURE2)
        GL.glBindTexture(GL.GL_TEXTURE_3D, graphics.table_textures[table or 0])
        GL.glActiveTexture(GL.GL_TEXTURE0)
    shown.texture.bind()
    grid = look.pixel_values and view.zoom >= _GRID_ZOOM
    program = graphics.shaders.get(
        "quad.vert",
        "picture.frag",
        reduced=shown.spacing > 0,
        converted=converted,
        inspected=grid or clipping or channel is not Channel.ALL,
    )
    program.use(
        picture=0,
        table=2,
        area=tuple(map(float, area)),
        canvas_height=float(height),
        sampling=shown[1:5],
        checker_side=float(round(_CHECKER_SIDE * ratio)),
        channel=int(channel),
        clipping=clipping,
        grid=tuple(map(float, view.size)) if grid else (0.0, 0.0),
    )
    GL.glDrawArrays(GL.GL_TRIANGLE_STRIP, 0, 4)


def _draw_over(graphics: Graphics, over: _Sampled, area: Region, height: int, **kind: bool) -> None:
    over.texture.bind()
    graphics.shaders.get("quad.vert", "picture.frag", reduced=over.spacing > 0, **kind).use(
        picture=0, area=tuple(map(float, area)), canvas_height=float(height), sampling=over[1:5]
    )
    GL.glEnable(GL.GL_BLEND)
    GL.glBlendFuncSeparate(GL.GL_SRC_ALPHA, GL.GL_ONE_MINUS_SRC_ALPHA, GL.GL_ZERO, GL.GL_ONE)
    GL.glDrawArrays(GL.GL_TRIANGLE_STRIP, 0, 4)
    GL.glDisable(GL.GL_BLEND)


def _sampled(picture: PaneTexture, graphics: Graphics, view: View, area: Region) -> _Sampled:
    assert picture.texture
    size = picture.texture.size
    # To a pixel of the screen.
    texels = max(size) / max(area.width / view.stretch[0], area.height / view.stretch[1])
    level = level_for(texels)  # the shader's taps do the rest
    visible = view.visible(size) if picture.uploaded and not level else None
    is_there = picture.uploaded and visible and picture.uploaded.covers(visible)
    texture = picture.texture if is_there else picture.level(level, graphics.shaders)
    across, down = size[0] / (texture.size[0] << level), size[1] / (texture.size[1] << level)
    if texels > 1:
        spacing, sharpness = 0.5 * math.sqrt(1 - (2**level / texels) ** 2), 1.0
    else:  # A preview's texels are not the image's pixels, so they are blended.
        spacing, sharpness = 0.0, 1 / texels if size == view.size else 1.0
    sampled = _Sampled(texture, across, down, spacing, sharpness)
    if picture.has_rest or not picture.region:
        return sampled
    x, y, width, height = picture.region
    left, top, right, bottom = map(
        round, view.to_pane((x, y)) + view.to_pane((x + width, y + height))
    )
    return sampled._replace(
        known=Region(left, top, right - left, bottom - top),
        preview=_sampled(picture.preview, graphics, view, area) if picture.preview else None,
    )
