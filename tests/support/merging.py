"""Frames to merge, with a known truth."""

import functools

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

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


def photographed(world, size, focal, yaw=0, pitch=0, roll=0, bend=0, gain=1, falloff=0, span=360):
    """A frame of a world that is `span` degrees wide. Lengths are in half diagonals."""
    x, y = ((np.arange(side) - (side - 1) / 2) / np.hypot(*size) * 2 for side in size)
    x, y = np.meshgrid(x, y)
    square = x * x + y * y
    turn = Rotation.from_euler("YXZ", (yaw, pitch, roll), degrees=True).as_matrix()
    x, y, z = np.moveaxis(np.dstack([x, y, focal / (1 + bend * square)]) @ turn.T, -1, 0)
    angles = np.dstack([np.arctan2(x, z), np.arctan2(y, np.hypot(x, z))])
    places = angles * world.shape[1] / np.radians(span) + np.divide(world.shape[1::-1], 2) - 0.5
    seen = cv2.remap(world, places.astype("f4"), None, cv2.INTER_CUBIC, None, cv2.BORDER_WRAP)
    return SRGB.encode(SRGB.decode(seen) * gain * (1 - falloff * square[..., None])).astype("f4")


def defocused(light, radius):
    if radius < 0.5:
        return light
    x, y = np.indices((2 * round(radius) + 3,) * 2) - round(radius) - 1
    disc = (radius + 0.5 - np.hypot(x, y)).clip(0, 1)
    return cv2.filter2D(light, -1, disc / disc.sum()).reshape(light.shape)


def focus_stack(near, far, outline, count, step):
    """The focus moves from `near`, which is cut to the outline, to `far`. Also gives the truth."""

    def frame(near_blur, far_blur):
        behind = (1 - defocused(outline, near_blur)) * defocused(SRGB.decode(far), far_blur)
        return SRGB.encode(defocused(SRGB.decode(near) * outline, near_blur) + behind)

    return [frame(at * step, (count - 1 - at) * step) for at in range(count)], frame(0, 0)


def psnr(picture, truth, margin=12):
    picture = picture / 255 if picture.dtype == np.uint8 else picture
    inner = slice(margin, -margin or None)
    return -10 * np.log10(np.mean((picture - truth)[inner, inner] ** 2))


def stops_off(result, truth):
    """For each pixel, in its worst channel."""
    return np.abs(np.log2((result.clip(0) + 0.004) / (truth + 0.004))).max(axis=2)
