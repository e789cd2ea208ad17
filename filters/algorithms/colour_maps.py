"""Matplotlib's colour maps, as sRGB values. colour_maps.cuh is the same on the card."""

import functools

import cv2
import numpy as np

from culens.filters.framework.arguments import Buffer
from culens.filters.framework.gpu import Gpu
from culens.model.samples import Array, clamped

NAMES = ("viridis", "magma", "inferno", "plasma", "cividis", "turbo", "coolwarm")
# Moreland's diverging map at 33 even steps. OpenCV has the others.
_COOLWARM = bytes.fromhex(
    "3b4cc0445acc4d68d75775e16282ea6c8ef1779af782a5fb8db0fe98b9ffa3c2ff"
    "aec9fdb8d0f9c2d5f4ccd9eed5dbe6dddddde5d8d1ecd3c5f1ccb9f5c4adf7bba0"
    "f7b194f7a687f49a7bf18d6fec7f63e57058de604dd55042cb3e38c0282fb40426"
)


@functools.cache
def table_of(name: str) -> Array:
    """256 rows of red, green and blue."""
    if name == "coolwarm":
        nodes = np.frombuffer(_COOLWARM, np.uint8).reshape(-1, 3).T
        levels = np.transpose(
            [np.interp(np.linspace(0, 32, 256), range(33), each) for each in nodes]
        )
    elif name == "grey":
        levels = np.arange(256)[:, None].repeat(3, axis=1)
    else:
        code = getattr(cv2, f"COLORMAP_{name.upper()}")
        levels = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[:, None], code)[:, 0, ::-1]
    return np.ascontiguousarray(levels / 255, np.float32)


def colours_at(name: str, shares: Array) -> Array:
    """With a last axis for the colours. NaN counts as 0."""
    place, table = clamped(shares, 0, 1) * 255, table_of(name)
    below = np.minimum(place, 254).astype(np.uint8)
    return np.asarray(
        table.take(below, axis=0)
        + np.diff(table, axis=0).take(below, axis=0) * (place - below)[..., None]
    )


def table_on_cuda(gpu: Gpu, name: str) -> Buffer:
    return gpu.table("float", table_of(name))
