"""Brackets and bursts with a known truth."""

import functools

import cv2
import numpy as np

from culens.model.colour import SRGB


@functools.cache
def scene(width=320, height=240, seed=0):
    """Floats from 0 to 1, with detail at every scale and sharp edges."""
    random, picture = np.random.default_rng(seed), np.zeros((height, width, 3), np.float32)
    for cell in 3, 8, 24, 80:
        values = random.normal(size=(height // cell + 2, width // cell + 2, 3)).astype(np.float32)
        values += 2 * values[..., :1]
        picture += cv2.resize(values, (width, height), interpolation=cv2.INTER_CUBIC) * cell**0.5
    picture = (0.5 + picture / picture.std() / 7).clip(0.03, 0.97)
    for x, y, side in random.integers((0, 0, 4), (width, height, 20), (width * height // 2000, 3)):
        picture[y : y + side, x : x + side] = random.uniform(0.1, 0.9, 3)
    return cv2.GaussianBlur(picture, (0, 0), 0.9)


def motion(size, right=0.0, down=0.0, degrees=0.0, scale=1.0):
    """The matrix from a picture's pixels to those of its moved copy."""
    matrix = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), degrees, scale)
    matrix[:, 2] += right, down
    return np.vstack([matrix, [0, 0, 1]])


def shaken(picture, *how):
    size = picture.shape[1::-1]
    return cv2.warpPerspective(
        picture, motion(size, *how), size, flags=cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT
    )


def as_bytes(values, noise=0.0, seed=0):
    values = values + np.random.default_rng(seed).normal(0, noise, values.shape)
    return (values.clip(0, 1) * 255).round().astype(np.uint8)


def light(width=320, height=240):
    """Eight stops brighter at the right than at the left."""
    return SRGB.decode(scene(width, height)) * 2 ** np.linspace(-4, 4, width, dtype="f4")[:, None]


def exposed(light, stops, noise=0.003):
    return as_bytes(SRGB.encode(light.clip(0) * np.float32(2.0**stops)), noise, round(stops) + 20)


def psnr(picture, truth, margin=12):
    picture = picture / 255 if picture.dtype == np.uint8 else picture
    inner = slice(margin, -margin or None)
    return -10 * np.log10(np.mean((picture - truth)[inner, inner] ** 2))


def stops_off(result, truth):
    """For each pixel, in its worst channel."""
    return np.abs(np.log2((result.clip(0) + 0.004) / (truth + 0.004))).max(axis=2)
