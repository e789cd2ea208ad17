import os
from collections.abc import Mapping

import numpy as np

from culens.filters.framework import Array, Needs, Region, Traits, channels
from culens.filters.framework.arguments import Picture, Surface, constant
from culens.filters.framework.blend import BLEND_MODES, blended
from culens.filters.framework.conversion import conversion
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.inputs import Context, Input, MultiInputFilter
from culens.filters.framework.parameters import choice, number, path
from culens.filters.framework.strips import in_parallel, strip_rows
from culens.model.colour import converted
from culens.model.samples import FLOAT32, to_unit

_LAY_OVER = kernel(__file__, "lay_over", block=(64, 4))
_ANCHORS = (
    *("top_left", "top", "top_right"),
    *("left", "centre", "right"),
    *("bottom_left", "bottom", "bottom_right"),
)


class Overlay(MultiInputFilter):
    """Lays another picture on this one, such as a logo. A film moves with the picture.

    It keeps its shape, its alpha and its colours. The step's blend mode applies where it lies.
    """

    file: str | os.PathLike[str] = path("What to lay on top. Without one, the picture itself.")
    size: float = number(1, 0.001, 4, "Its share of the picture's width.", slider=(0.01, 1))
    anchor: str = choice("centre", _ANCHORS, "Where it lies.", title="Position")
    margin: float = number(
        0, 0, 1, "From the anchor's edges, as a share of the picture's width.", slider=(0, 0.2)
    )

    adds_colour = True
    example = {"size": 0.35, "anchor": "bottom_right", "margin": 0.03}
    _blends_itself = True

    def __post_init__(self) -> None:
        if str(self.anchor).lower() == "center":
            object.__setattr__(self, "anchor", "centre")
        super().__post_init__()

    def _inputs(self, traits: Traits) -> Mapping[str, Input]:
        width = max(1, round(self.size * traits.whole.width))
        return {"top": Input(os.fspath(self.file), width=width)}

    def _input_region(self, region: Region, traits: Traits) -> Needs | None:
        return Needs(region) if self.file else None

    def _cpu(
        self, pixels: Array, traits: Traits, inputs: Mapping[str, Array], context: Context
    ) -> Array:
        own = context.inputs[0][1]
        left, top = self._corner(traits, own)
        result = channels.converted(channels.as_rgb(pixels), FLOAT32)
        result = pixels.copy() if result is pixels else result
        if not (covered := Region(left, top, *own.size).within(traits.size)):
            return result
        (x, y, width, height), under = covered, result[covered.slices]
        over, rows = inputs["top"][y - top :, x - left :][:height, :width], strip_rows(width)

        def lay(first: int) -> None:
            below = under[first : first + rows]
            above = to_unit(channels.as_rgb(over[first : first + rows]))
            alpha = above[..., 3:].clip(0, 1) if own.alpha else np.float32(1)
            colour = converted(above[..., :3], own.encoding, traits.encoding)
            start = channels.finite(below)
            behind = start[..., 3:] if traits.alpha else np.float32(1)
            both = alpha + behind * (1 - alpha)
            mixed = blended(context.blend, start[..., :3], colour, traits.overshoots)
            colour = colour + (mixed - colour) * behind
            colour = start[..., :3] * (1 - alpha / both) + colour * (alpha / both)
            # A missing value hides nothing.
            shows = (alpha > 0) & np.isfinite(above).all(axis=2, keepdims=True)
            made = np.dstack([colour, both]) if traits.alpha else colour
            np.copyto(below, made, where=shows)

        in_parallel(lay, range(0, height, rows))
        return result

    def _cuda(
        self,
        gpu: Gpu,
        source: Surface,
        target: Picture,
        traits: Traits,
        inputs: Mapping[str, Surface],
        context: Context,
    ) -> None:
        own = context.inputs[0][1]
        left, top = self._corner(traits, own)
        gpu.launch(
            _LAY_OVER,
            target.size,
            source=source,
            over=inputs["top"],
            target=target,
            left=left,
            top=top,
            has_alpha=constant(own.alpha),
            converts=constant(own.encoding != traits.encoding),
            convert=conversion(own.encoding, traits.encoding),
            blend=constant(BLEND_MODES.index(context.blend)),
            overshoots=constant(traits.overshoots),
        )

    def _corner(self, traits: Traits, own: Traits) -> tuple[int, int]:
        """Counted from a tile's own corner."""
        left, top, width, height = traits.whole
        (row, column), margin = divmod(_ANCHORS.index(self.anchor), 3), round(self.margin * width)

        def start(place: int, room: int) -> int:
            return (margin, room // 2, room - margin)[place]

        return start(column, width - own.width) - left, start(row, height - own.height) - top
