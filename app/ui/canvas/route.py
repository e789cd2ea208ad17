"""The three ways in which a frame reaches the screen, and the report on one that has."""

import enum
from typing import NamedTuple

from culens.engine.base import Engine, Timing
from culens.engine.native import traits_of
from culens.engine.plan import result_traits
from culens.model.image import Image
from culens.model.placement import Box
from culens.render.renderer import Result
from culens.ui.canvas.graphics import PaneTexture


class Route(enum.StrEnum):
    ZERO_COPY = "zero copy"
    HOST_COPY = "host copy"
    CPU = "CPU"


class FrameReport(NamedTuple):
    route: Route
    reason: str  # why the route is not zero copy
    timings: tuple[Timing, ...]  # of the steps that ran
    size: tuple[int, int]  # of the full result
    is_preview: bool
    label: str  # set where the picture is smaller than the result, or not exact
    pixel_aspect: float = 1.0
    display_window: Box | None = None

    @property
    def seconds(self) -> float:
        return sum(timing.seconds for timing in self.timings)


def report_of(result: Result, frame: Image, engine: Engine, texture: PaneTexture) -> FrameReport:
    pane, output, sink = result.request.panes[0], result.outputs[0], texture.sink
    copied = Route.HOST_COPY if engine.name == "cuda" else Route.CPU
    route = Route.ZERO_COPY if sink.on_device else copied
    reason = texture.buffer.reason if texture.buffer and route is not Route.CPU else engine.notice
    size, label, shape = output.plan[-1].traits.size, "", frame._metadata
    is_preview = pane.scale < 1 or bool(output.tile and not output.tile.is_exact)
    if pane.scale < 1:
        size = result_traits(pane.stack, traits_of(frame)).size
        label = f"Preview at {pane.scale:.0%}"
    elif is_preview:
        label = "Preview"
    elif size != sink.size:
        label = "Display reduced to {}×{}".format(*sink.size)
    if shape.pixel_aspect != 1 or shape.display_window or shape.is_measured:
        x, y = (placement := output.plan[-1].placement).start  # in the preview's pixels
        shape = shape.moved(placement._replace(start=(x / pane.scale, y / pane.scale)))
    outline = shape.pixel_aspect, shape.display_window
    return FrameReport(route, reason or "", output.timings, size, is_preview, label, *outline)
