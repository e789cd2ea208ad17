"""Turns paths, PIL images and bfloat16 into what the engines know, and results back again."""

import functools
import importlib.util
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from culens.engine.cuda.arrays import is_device_array
from culens.files.reading import read
from culens.model.errors import UsageError
from culens.model.image import Image, Library, Metadata
from culens.model.samples import UINT8, from_unit, to_unit

_PLAIN_MODES = ("1", "L", "LA", "RGB", "RGBA", "I", "F")


class Given(NamedTuple):
    pixels: Any  # an Image, a NumPy array or a device array
    is_on_device: bool = False
    library: Library = "numpy"
    restore: Callable[[Any], Any] | None = None  # makes a result the kind that was given

    def restored(self, result: Any) -> Any:
        return self.restore(result) if self.restore else result


def take(value: Any, raw: Literal["linear"] | None = None) -> Given:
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
        return Given(
            value.float(), is_on_device, library, lambda r: torch.from_dlpack(r).bfloat16()
        )
    library = "cupy" if is_on_device and (package == "cupy" or _has_cupy()) else "numpy"
    dtype = getattr(value, "dtype", None)
    if getattr(dtype, "kind", "") not in ("V", "E") or getattr(dtype, "name", "") != "bfloat16":
        return Given(value, is_on_device, library)
    space = sys.modules[package] if package in ("cupy", "numpy") else value.__array_namespace__()
    return Given(
        value.astype(np.float32),
        is_on_device,
        library,
        lambda r: space.from_dlpack(r).astype(dtype),
    )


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
