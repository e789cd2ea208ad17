"""`culens.apply`."""

import dataclasses
import logging
from typing import Any, Literal, overload

import numpy as np

from culens.engine.base import Engine
from culens.engine.choice import ENGINES, open_engine
from culens.engine.cuda.arrays import (
    STAYS_ON_CARD,
    check_out,
    device_of,
    is_device_array,
    source_and_sink,
)
from culens.engine.cuda.engine import CudaEngine
from culens.errors import UsageError
from culens.filters.framework.filter import Filter
from culens.image import Image
from culens.render.arrays import Layout, Order, as_image, check_choice, check_layout, reordered
from culens.render.renderer import render_image, render_once
from culens.render.sources import Still
from culens.stack import Step, as_step

EngineChoice = Literal["auto", "cuda", "cpu"]

_notices_given: set[str] = set()


@overload
def apply(
    image: Image, *steps: str | Filter | Step, engine: EngineChoice = ..., out: Any = ...
) -> Image: ...
@overload
def apply(
    image: Any,
    *steps: str | Filter | Step,
    engine: EngineChoice = ...,
    layout: Layout = ...,
    order: Order = ...,
    out: Any = ...,
) -> Any: ...
def apply(
    image: Any,
    *steps: str | Filter | Step,
    engine: EngineChoice = "auto",
    layout: Layout = "hwc",
    order: Order = "rgb",
    out: Any = None,
) -> Any:
    """Runs filters on an Image, a NumPy array or a device array, and returns the same kind.

    A step is text such as ``"median:radius=2"``, a filter such as ``Median()``, or a `Step`.
    The result has the input's type, `layout` and `order`, and is written to `out` if that is given.
    """
    stack = tuple(as_step(step) for step in steps)
    check_choice("engine", engine, ENGINES)
    check_layout(layout, order)
    if is_device_array(image):
        if engine == "cpu":
            raise UsageError(STAYS_ON_CARD)
        if out is not None and not is_device_array(out):
            raise UsageError("out must be a device array, as the image is")
        device = device_of(image)
        given, sink, out = source_and_sink(
            device, image, stack, layout == "chw", order == "bgr", out
        )
        render_once(CudaEngine(device), Still(given), stack, sink)
        return out

    if out is not None and not (isinstance(out, np.ndarray) and out.flags.writeable):
        raise UsageError("out must be a writable NumPy array, as the image is on the host")
    source = Still(as_image(image, layout, order))
    chosen = open_engine(engine)
    result = render_image(chosen, source, stack)
    tell_notice(chosen)

    pixels = reordered(result.pixels, order)
    if layout == "chw" and pixels.ndim == 3:
        pixels = pixels.transpose(2, 0, 1)
    if out is not None:
        check_out(out.shape, out.dtype, pixels.shape, pixels.dtype)
        out[...] = pixels
    pixels = np.ascontiguousarray(pixels) if out is None else out
    return dataclasses.replace(result, pixels=pixels) if isinstance(image, Image) else pixels


def tell_notice(engine: Engine) -> None:
    if engine.notice and engine.notice not in _notices_given:
        _notices_given.add(engine.notice)
        logging.getLogger("culens").warning(engine.notice)
