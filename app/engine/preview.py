"""Reduced stand-ins for an image and a stack, for drags that are too slow at full size."""

import dataclasses

from culens.engine import native
from culens.engine.cpu import reduced
from culens.image import Image
from culens.stack import Stack


def reduced_image(image: Image, factor: float) -> Image:
    traits = native.traits_of(image)
    size = max(1, round(traits.width * factor)), max(1, round(traits.height * factor))
    pixels = reduced(native.native_pixels(image), traits, size)
    return native.with_pixels(image, native.in_own_values(pixels, image))


def reduced_stack(stack: Stack, factor: float) -> Stack:
    return tuple(dataclasses.replace(step, filter=step.filter.scaled(factor)) for step in stack)
