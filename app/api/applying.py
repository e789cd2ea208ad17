"""`culens.apply`."""

import dataclasses
import logging
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from culens.edit.edit import AnyStep, as_edit
from culens.edit.step import Stack, idle_steps
from culens.engine.base import Engine
from culens.engine.choice import ENGINES, open_engine
from culens.engine.cuda.arrays import STAYS_ON_CARD, check_out, is_device_array
from culens.engine.cuda.engine import CudaEngine
from culens.model.errors import UsageError
from culens.model.image import Image, Layout, Metadata
from culens.render.arrays import (
    Given,
    Order,
    as_array,
    as_images,
    check_choice,
    check_layout,
    in_layout,
    stacked,
    take,
)
from culens.render.device_calls import Call, render_batch, render_on_device
from culens.render.reading import read_undeveloped
from culens.render.renderer import render_image
from culens.render.sources import Still

if TYPE_CHECKING:
    import PIL.Image

EngineChoice = Literal["auto", "cuda", "cpu"]

_notices_given: set[str] = set()


@overload
def apply(
    image: Image | str | os.PathLike[str],
    *steps: AnyStep | Sequence[AnyStep],
    engine: EngineChoice = ...,
    out: Any = ...,
) -> Image: ...
@overload
def apply(
    image: "PIL.Image.Image", *steps: AnyStep | Sequence[AnyStep], engine: EngineChoice = ...
) -> "PIL.Image.Image": ...
@overload
def apply(
    image: NDArray[Any],
    *steps: AnyStep | Sequence[AnyStep],
    engine: EngineChoice = ...,
    layout: Layout = ...,
    order: Order = ...,
    out: Any = ...,
) -> NDArray[Any]: ...
@overload
def apply(
    image: Any,
    *steps: AnyStep | Sequence[AnyStep],
    engine: EngineChoice = ...,
    layout: Layout = ...,
    order: Order = ...,
    out: Any = ...,
) -> Any: ...
def apply(
    image: Any,
    *steps: AnyStep | Sequence[AnyStep],
    engine: EngineChoice = "auto",
    layout: Layout = "hwc",
    order: Order = "rgb",
    out: Any = None,
) -> Any:
    """Runs filters on an Image, a PIL image, or a host, device or Dask array, and gives the like.

    A path gives an Image. A step is text such as ``"median:radius=2"``, a filter such as
    ``Median()``, or a `Step`. The result has the input's type, `layout` and `order`, and is
    written to `out` if that is given.
    """
    edit = as_edit(steps)
    stack = edit.steps
    check_choice("engine", engine, ENGINES)
    check_layout(layout, order)
    if (dask := sys.modules.get("dask.array")) and isinstance(image, dask.Array):
        from culens.render.chunks import render_lazily

        if out is not None:
            raise UsageError("a Dask array's result is lazy, so it takes no out; use its store")
        return render_lazily(image, stack, engine, layout, order)

    if isinstance(image, str | os.PathLike):
        image = read_undeveloped(image, raw=edit.source)
    given = take(image)
    if [step for step in stack if step._varies]:
        for sentence in idle_steps(
            stack, image._metadata if isinstance(image, Image) else Metadata()
        ):
            _tell(sentence)
    run = _on_device if given.is_on_device else _on_host
    if not given.restore:
        return run(given, stack, engine, layout, order, out)
    result = given.restore(run(given, stack, engine, layout, order, None))
    if out is None:
        return result
    if type(out) is not type(result) or not hasattr(result, "shape"):
        raise UsageError(
            f"the result is a {type(result).__name__}, so out cannot be a {type(out).__name__}"
        )
    check_out(tuple(out.shape), out.dtype, tuple(result.shape), result.dtype)
    out[...] = result
    return out


def tell_notice(engine: Engine) -> None:
    if engine.notice:
        _tell(engine.notice)


def _tell(notice: str) -> None:
    if notice not in _notices_given:
        _notices_given.add(notice)
        logging.getLogger("culens").warning(notice)


def _on_device(
    given: Given, stack: Stack, engine: str, layout: Layout, order: Order, out: Any
) -> Any:
    if engine == "cpu":
        raise UsageError(STAYS_ON_CARD)
    if out is not None and not is_device_array(out):
        raise UsageError(f"out must be a device array, as the image is, not {type(out).__name__}")
    return render_on_device(given.pixels, Call(stack, layout, order == "bgr", given.library), out)


def _on_host(
    given: Given, stack: Stack, engine: str, layout: Layout, order: Order, out: Any
) -> Any:
    written = out
    if type(out).__module__ == "torch" and not is_device_array(out):
        written = out.detach().numpy()
    if out is not None and not (isinstance(written, np.ndarray) and written.flags.writeable):
        raise UsageError(
            "out must be a writable NumPy array, as the image is on the host, "
            f"not {type(out).__name__}"
        )
    chosen, is_batch, pixels = open_engine(engine), layout.startswith("n"), None
    is_bare = not isinstance(given.pixels, Image | np.ma.MaskedArray)
    if is_batch and is_bare and isinstance(chosen, CudaEngine):
        call = Call(stack, layout, order == "bgr", given.library)
        pixels = render_batch(chosen.device, as_array(given.pixels), call)
    if pixels is None:
        images = as_images(given.pixels, layout, order, given.library)
        results = [render_image(chosen, Still(image), stack) for image in images]
        tell_notice(chosen)
        items = [in_layout(result.pixels, layout, order) for result in results]
        pixels = stacked(items) if is_batch else items[0]
    if out is not None:
        check_out(written.shape, written.dtype, pixels.shape, pixels.dtype)
        written[...] = pixels
    pixels = np.require(pixels, requirements="C") if out is None else written
    if isinstance(given.pixels, Image):
        return dataclasses.replace(results[0], pixels=pixels)
    return pixels if out is None else out
