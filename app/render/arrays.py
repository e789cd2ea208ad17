"""What callers give, in their types, layouts and orders of channels, as images and back again."""

import functools
import importlib.util
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from culens.edit.source import NO_SETTINGS, SourceSettings
from culens.engine.cuda.arrays import is_device_array
from culens.model.errors import UsageError
from culens.model.image import Image, Layout, Library, Metadata, check_batch
from culens.model.samples import UINT8, Array, from_unit, to_unit
from culens.render.reading import read

_PLAIN_MODES = ("1", "L", "LA", "RGB", "RGBA", "I", "F")
Order = Literal["rgb", "bgr"]
_LAYOUTS = get_args(Layout)


class Given(NamedTuple):
    pixels: Any  # an Image, a NumPy array or a device array
    is_on_device: bool = False
    library: Library = "numpy"
    restore: Callable[[Any], Any] | None = None  # makes a result the kind that was given

    def restored(self, result: Any) -> Any:
        return self.restore(result) if self.restore else result


def take(value: Any, raw: SourceSettings = NO_SETTINGS) -> Given:
    if isinstance(value, Image):
        return Given(value)
    if isinstance(value, str | os.PathLike):
        return Given(read(value, raw=raw))
    if (pillow := sys.modules.get("PIL.Image")) and isinstance(value, pillow.Image):
        return _from_pillow(value, pillow)
    if (dask := sys.modules.get("dask.array")) and isinstance(value, dask.Array):
        raise UsageError("only culens.apply takes a Dask array; call its compute() first")
    if not (hasattr(value, "__dlpack__") or hasattr(value, "__cuda_array_interface__")):
        raise UsageError(
            "an image is a path, a culens.Image, a PIL image, or an array on the host or the card "
            f"(NumPy, CuPy, PyTorch or any with DLPack), not {type(value).__name__}"
        )
    is_on_device, package = is_device_array(value), type(value).__module__.partition(".")[0]
    if package == "torch":
        torch = sys.modules["torch"]
        library: Library = "torch" if is_on_device else "torch on the host"
        value = value.detach() if value.requires_grad else value
        if value.dtype is not torch.bfloat16:
            return Given(value, is_on_device, library)
        floats = value.float()
        return Given(floats, is_on_device, library, lambda r: torch.from_dlpack(r).bfloat16())
    library = "cupy" if is_on_device and (package == "cupy" or _has_cupy()) else "numpy"
    dtype = getattr(value, "dtype", None)
    if getattr(dtype, "kind", "") not in ("V", "E") or getattr(dtype, "name", "") != "bfloat16":
        return Given(value, is_on_device, library)
    space = sys.modules[package] if package in ("cupy", "numpy") else value.__array_namespace__()
    floats = value.astype(np.float32)
    return Given(floats, is_on_device, library, lambda r: space.from_dlpack(r).astype(dtype))


@functools.cache
def _has_cupy() -> bool:
    return "cupy" in sys.modules or importlib.util.find_spec("cupy") is not None


def _from_pillow(picture: Any, pillow: Any) -> Given:
    from culens.files import profiles

    info = {key: value for key, value in picture.info.items() if key != "transparency"}
    is_plain = picture.mode in _PLAIN_MODES and "transparency" not in picture.info
    if not (is_plain or picture.mode.startswith("I;16")):
        picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    metadata, profile = Metadata(), info.pop("icc_profile", None)
    if profile and profiles.mode_of(profile) in ("L", "RGB"):
        metadata = replace(metadata, profile=profile, encoding=profiles.encoding_for(profile))
        info["icc_profile"] = profile

    def restore(result: Image) -> Any:
        pixels = result.pixels
        if pixels.ndim == 3 and pixels.dtype != UINT8:  # PIL holds colour in 8 bits alone
            pixels = from_unit(to_unit(pixels), UINT8)
        made = pillow.fromarray(pixels)
        made.info.update(info)
        return made

    return Given(Image(np.asarray(picture), _metadata=metadata), restore=restore)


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
    pixels = as_array(given)
    check_batch(pixels.shape, pixels.dtype, layout)
    items = pixels if layout.startswith("n") else [pixels]
    turned = (
        item.transpose(1, 2, 0) if "chw" in layout and item.ndim == 3 else item for item in items
    )
    return [Image(reordered(item, order), _metadata=metadata_for(library)) for item in turned]


def as_array(given: Any) -> Array:
    """Of any library's host array, sharing its memory."""
    if isinstance(given, np.ma.MaskedArray):
        return given
    try:
        return np.asarray(given) if hasattr(given, "__array__") else np.from_dlpack(given)
    except (BufferError, RuntimeError, TypeError, AttributeError) as error:
        raise UsageError(f"this {type(given).__name__} cannot be used: {error}") from error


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
