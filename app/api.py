"""`culens.apply`."""

import dataclasses
import logging
from typing import Any, Literal, overload

import numpy as np

from culens.engine.choice import ENGINES, open_engine
from culens.engine.cuda.arrays import apply_on_device, check_out, is_device_array
from culens.errors import UsageError
from culens.filters.framework.filter import Filter
from culens.image import Image
from culens.samples import Array
from culens.stack import as_step

EngineChoice = Literal["auto", "cuda", "cpu"]
Layout = Literal["hwc", "chw"]
Order = Literal["rgb", "bgr"]

_notices_given: set[str] = set()


@overload
def apply(
    image: Image, *steps: str | Filter, engine: EngineChoice = ..., out: Any = ...
) -> Image: ...
@overload
def apply(
    image: Any,
    *steps: str | Filter,
    engine: EngineChoice = ...,
    layout: Layout = ...,
    order: Order = ...,
    out: Any = ...,
) -> Any: ...
def apply(
    image: Any,
    *steps: str | Filter,
    engine: EngineChoice = "auto",
    layout: Layout = "hwc",
    order: Order = "rgb",
    out: Any = None,
) -> Any:
    """Runs filters on an Image, a NumPy array or a device array, and returns the same kind.

    A step is text such as ``"median:radius=2"`` or a filter such as ``GaussianBlur(sigma=3)``.
    The result has the input's type, `layout` and `order`, and is written to `out` if that is given.
    """
    stack = tuple(as_step(step) for step in steps)
    check_choice("engine", engine, ENGINES)
    check_choice("layout", layout, ("hwc", "chw"))
    check_choice("order", order, ("rgb", "bgr"))
    if is_device_array(image):
        if engine == "cpu":
            raise UsageError('a device array stays on the card, so it cannot use engine="cpu"')
        if out is not None and not is_device_array(out):
            raise UsageError("out must be a device array, as the image is")
        return apply_on_device(image, stack, layout == "chw", order == "bgr", out)

    if out is not None and not (isinstance(out, np.ndarray) and out.flags.writeable):
        raise UsageError("out must be a writable NumPy array, as the image is on the host")
    source = as_image(image, layout, order)
    chosen = open_engine(engine)
    result = chosen.render(source, stack)
    if chosen.notice and chosen.notice not in _notices_given:
        _notices_given.add(chosen.notice)
        logging.getLogger("culens").warning(chosen.notice)

    pixels = _reordered(result.pixels, order)
    if layout == "chw" and pixels.ndim == 3:
        pixels = pixels.transpose(2, 0, 1)
    if out is not None:
        check_out(out.shape, out.dtype, pixels.shape, pixels.dtype)
        out[...] = pixels
    pixels = np.ascontiguousarray(pixels) if out is None else out
    return dataclasses.replace(result, pixels=pixels) if isinstance(image, Image) else pixels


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
    return Image(_reordered(Image(pixels).pixels, order))


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise UsageError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def _reordered(pixels: Array, order: Order) -> Array:
    if order == "rgb" or pixels.ndim == 2 or pixels.shape[2] < 3:
        return pixels
    return pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]
