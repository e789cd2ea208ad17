"""Test images, and comparisons in units of the full range."""

import functools
from importlib.resources import files

import numpy as np
from PIL import Image as Pillow

SIZE = 140, 52


@functools.cache
def _photograph():
    return Pillow.open(files("culens.assets") / "sample.jpg").convert("RGB").reduce(4)


def picture(dtype="uint8", channels=3, size=SIZE):
    """A noisy photograph, noise and a checkerboard side by side. Alpha has holes and a ramp."""
    width, height = size
    random = np.random.default_rng(width * 1000 + height)
    shape = height, width, 3
    values = np.asarray(_photograph().resize(size)) / 255 + random.normal(0, 0.02, shape)
    y, x = np.indices((height, width))
    values = np.where((x > width * 0.6)[..., None], random.random(shape), values)
    board = (x > width * 0.8) & (y > height * 0.4)
    values[board] = ((x + y) % 2)[board, None]
    values = np.clip(values[..., : 3 if channels > 2 else 1], 0, 1)
    if channels % 2 == 0:
        alpha = np.clip(1.4 * (y + 1) / height + random.normal(0, 0.1, y.shape), 0.1, 1)
        alpha[(x // 9 + y // 7) % 5 == 1] = 0
        values = np.dstack([values, alpha])
    if np.dtype(dtype).kind == "f":
        return values.astype(dtype)
    return np.rint(values * np.iinfo(dtype).max).astype(dtype)


def unit(pixels):
    return pixels.astype(float) / (1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max)


def has_alpha(pixels):
    return pixels.shape[2] % 2 == 0


def premultiplied(values):
    if not has_alpha(values):
        return values
    return np.dstack([values[..., :-1] * values[..., -1:], values[..., -1:]])


def straight(values):
    if not has_alpha(values):
        return values
    alpha = values[..., -1:]
    return np.dstack([values[..., :-1] / np.where(np.abs(alpha) > 1e-9, alpha, np.inf), alpha])
