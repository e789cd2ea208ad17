"""Callers' host arrays, in their layouts and orders of channels, as images."""

import functools
from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np

from culens.model.errors import UsageError
from culens.model.image import Image, Layout, Library, Metadata, check_batch
from culens.model.samples import Array

Order = Literal["rgb", "bgr"]
_LAYOUTS = get_args(Layout)


def check_layout(layout: Layout, order: Order) -> None:
    check_choice("layout", layout, _LAYOUTS)
    check_choice("order", order, ("rgb", "bgr"))


def as_images(given: Any, layout: Layout, order: Order, library: Library = "numpy") -> list[Image]:
    """An Image, a host array or each item of a batch, sharing its memory where it can."""
    if isinstance(given, Image):
        if (layout, order) != ("hwc", "rgb"):
            raise UsageError(
                f'layout="{layout}" and order="{order}" are for arrays; '
                "an Image, a file and a PIL image are always hwc and rgb"
            )
        return [replace(given)]  # its pixels may have changed since they were last searched
    try:
        pixels = np.asarray(given) if hasattr(given, "__array__") else np.from_dlpack(given)
        pixels = given if isinstance(given, np.ma.MaskedArray) else pixels
    except (BufferError, RuntimeError, TypeError, AttributeError) as error:
        raise UsageError(f"this {type(given).__name__} cannot be used: {error}") from error
    check_batch(pixels.shape, pixels.dtype, layout)
    items = pixels if layout.startswith("n") else [pixels]
    turned = (
        item.transpose(1, 2, 0) if "chw" in layout and item.ndim == 3 else item for item in items
    )
    return [Image(reordered(item, order), _metadata=metadata_for(library)) for item in turned]


def stacked(items: list[Array]) -> Array:
    """As a batch, which is masked if they are."""
    return np.ma.stack(items) if isinstance(items[0], np.ma.MaskedArray) else np.stack(items)


def in_layout(pixels: Array, layout: Layout, order: Order) -> Array:
    """One item's pixels as the caller has them."""
    pixels = reordered(pixels, order)
    return pixels.transpose(2, 0, 1) if "chw" in layout and pixels.ndim == 3 else pixels


@functools.cache
def metadata_for(library: Library) -> Metadata:
    return Metadata(library=library)


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise UsageError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def reordered(pixels: Array, order: Order) -> Array:
    if order == "rgb" or pixels.ndim == 2 or pixels.shape[2] < 3:
        return pixels
    return pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]
