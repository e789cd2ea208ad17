"""The fast guided filter of He and Sun (2015), which fits a plane to a picture's colours."""

import cv2
import numpy as np

from culens.filters.framework import channels
from culens.filters.framework.arguments import Picture, Record, Surface
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.site import canvas
from culens.filters.framework.traits import Traits
from culens.model.colour import SRGB
from culens.model.samples import FLOAT32, UINT16, Array, from_unit

REDUCE = kernel(__file__, "reduce_guide")
_FIT = kernel(__file__, "fit_guide")
_AVERAGE = kernel(__file__, "average_fits")
_APPLY = kernel(__file__, "apply_fits", block=(64, 4))


def colours(pixels: Array, is_linear: bool) -> Array:
    """A linear picture guides as the screen shows it."""
    colour = channels.finite(channels.as_rgb(pixels))[..., :3]
    colour = colour.clip(0, 1) if pixels.dtype.kind == "f" else colour
    return SRGB.encode(colour) if is_linear else colour


def fitted(colour: Array, plane: Array, radius: int, epsilon: float) -> Array:
    """Three slopes and an offset. Variances are differences of means, so a tiny ε needs doubles."""

    def mean(values: Array) -> Array:
        return cv2.blur(values, (2 * radius + 1,) * 2, borderType=cv2.BORDER_REPLICATE)

    planes = [*cv2.split(colour), plane[..., 0]]
    means = [*map(mean, planes)]

    def spread(i: int, j: int) -> Array:
        return np.asarray(mean(planes[i] * planes[j]) - means[i] * means[j] + epsilon * (i == j))

    # By elimination, as in guiding.cu.
    red, with_green, with_blue, with_plane = (spread(0, j) for j in range(4))
    green_by_red, blue_by_red = with_green / red, with_blue / red
    green, shared = (
        spread(1, 1) - green_by_red * with_green,
        spread(1, 2) - green_by_red * with_blue,
    )
    blue_by_green, green_rest = shared / green, spread(1, 3) - green_by_red * with_plane
    z = spread(2, 3) - blue_by_red * with_plane - blue_by_green * green_rest
    z /= spread(2, 2) - blue_by_red * with_blue - blue_by_green * shared
    y = green_rest / green - blue_by_green * z
    x = with_plane / red - green_by_red * y - blue_by_red * z
    offset = means[3] - x * means[0] - y * means[1] - z * means[2]
    return mean(cv2.merge([x, y, z, offset])).astype(FLOAT32)


def applied(fits: Array, colour: Array, contrast: float) -> Array:
    value: Array = fits[..., 3] + sum(fits[..., i] * colour[..., i] for i in range(3))
    spread: Array = (value - 0.5) * contrast + 0.5
    return from_unit(spread, UINT16)[..., None]


def guide_on_cuda(picture: Surface, traits: Traits, is_linear: bool) -> Record:
    shown = canvas(traits._replace(encoding=SRGB if is_linear else SRGB.linearised()))
    return Record("Guide", _FIT.file, picture=picture, canvas=shown)


def fit_on_cuda(gpu: Gpu, small: Surface, radius: int, epsilon: float) -> None:
    """Turns colours and the plane into fits."""
    fits = gpu.scratch(small.size, 4)
    gpu.launch(_FIT, small.size, source=small, target=fits, radius=radius, epsilon=epsilon)
    gpu.launch(_AVERAGE, small.size, source=fits, target=small, radius=radius)


def apply_on_cuda(
    gpu: Gpu,
    fits: Surface,
    guide: Record,
    target: Picture,
    factor: int,
    contrast: float,
    origin: tuple[int, int] = (0, 0),
) -> None:
    gpu.launch(
        _APPLY,
        target.size,
        guide=guide,
        fits=fits,
        target=target,
        scale=1 / factor,
        left=origin[0],
        top=origin[1],
        skipped_columns=origin[0] // factor,
        skipped_rows=origin[1] // factor,
        contrast=contrast,
    )
