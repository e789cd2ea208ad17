"""Small pictures of files, as they would look on an sRGB screen."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from culens.files.conversion import convert, plan_8_bit_srgb
from culens.files.reading import read_frames
from culens.filters.framework.channels import as_rgb
from culens.samples import Array, to_unit

# Enough against aliasing, and it keeps the floats of a huge image small.
_SAMPLES_A_SIDE = 4


def thumbnail(path: Path, longest_side: int) -> Array:
    """Contiguous 8-bit RGB or RGBA, never enlarged. Raises `FileError`."""
    image = next(read_frames(path, enough_side=longest_side))
    height, width = image.pixels.shape[:2]
    step = max(1, int(max(height, width) / longest_side / _SAMPLES_A_SIDE))
    sampled = replace(
        image,
        pixels=to_unit(image.pixels[::step, ::step]),
        value_range=image._metadata.display_range,
    )
    pixels, _ = convert(sampled, plan_8_bit_srgb(sampled))
    width *= image._metadata.pixel_aspect
    scale = min(1, longest_side / max(height, width))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return np.ascontiguousarray(as_rgb(np.atleast_3d(small)))
