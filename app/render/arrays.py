"""Callers' host arrays, in their layouts and orders of channels, as images."""

from typing import Literal

import numpy as np

from culens.errors import UsageError
from culens.image import Image
from culens.samples import Array

Layout = Literal["hwc", "chw"]
Order = Literal["rgb", "bgr"]


def check_layout(layout: Layout, order: Order) -> None:
    check_choice("layout", layout, ("hwc", "chw"))
    check_choice("order", order, ("rgb", "bgr"))


def as_image(image: object, layout: Layout, order: Order) -> Image:
    """An Image or a host array as an Image, sharing its memory where it can."""
    if isinstance(image, Image):
        if (layout, order) != ("hwc", "rgb"):
            raise UsageError("layout and order are for arrays; an Image is always hwc and rgb")
        return image
    if not hasattr(image, "__dlpack__"):
        raise UsageError(
            f"expected an Image, a NumPy array or a device array, not {type(image).__name__}; "
            "culens.read opens a file"
        )
    try:
        pixels = np.asarray(image) if hasattr(image, "__array__") else np.from_dlpack(image)
    except (BufferError, RuntimeError, TypeError) as error:
        raise UsageError(f"this array cannot be used: {error}") from error
    if layout == "chw" and pixels.ndim == 3:
        pixels = pixels.transpose(1, 2, 0)
    return Image(reordered(Image(pixels).pixels, order))


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise UsageError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def reordered(pixels: Array, order: Order) -> Array:
    if order == "rgb" or pixels.ndim == 2 or pixels.shape[2] < 3:
        return pixels
    return pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]
