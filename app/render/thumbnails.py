"""Small pictures of images under a stack, as they would look on an sRGB screen."""

import bisect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from culens.edit.masks import Mask
from culens.edit.step import Stack, Step
from culens.engine.cpu import CpuEngine
from culens.engine.native import traits_of
from culens.engine.plan import result_traits
from culens.engine.sinks import HostArray
from culens.files.conversion import convert, plan_8_bit_srgb
from culens.files.metadata.record import FileMetadata, Raw
from culens.files.reading import is_undeveloped
from culens.filters.framework.channels import as_rgb
from culens.model.errors import CulensError
from culens.model.image import Image
from culens.model.samples import FLOAT32, Array
from culens.render.developing import developed
from culens.render.objects import without_unknown_objects
from culens.render.reading import frames_of
from culens.render.renderer import Pane, Renderer, Request, Result, Sinks, scaled_stack
from culens.render.sources import Source, Still, VideoSource

# Enough against aliasing, and it keeps the floats of a huge image small.
_SAMPLES_A_SIDE = 3
_SHORT_FILM = 300  # frames
_MOST_ENLARGING = 4  # for a tight crop


def file_thumbnail(path: Path, longest_side: int, stack: Stack = (), raw: Raw = "preview") -> Array:
    """Without the stack, if the CPU cannot run that. Raises FileError."""
    image = next(frames_of(path, 0, longest_side * (2 if stack else 1), raw))
    with suppress(CulensError):
        return thumbnail(image, stack, longest_side, FileMetadata.of(image._metadata).reduction)
    return thumbnail(image, (), longest_side)


def film_thumbnails(
    source: Source, count: int, side: int, is_wanted: Callable[[], bool]
) -> list[Array]:
    """At even times, through a reader of its own so that playing goes on undisturbed."""
    times = source.times()
    indices = [
        bisect.bisect_right(times, (at + 0.5) / count * times[-1]) - 1 for at in range(count)
    ]
    own = source.reopened()
    if isinstance(source, VideoSource):
        # In a long film a keyframe is near enough, and costs one frame's decoding.
        indices = [*map(source.clip.key_before, indices)] if len(source) > _SHORT_FILM else indices
    made = {at: thumbnail(own.frame(at), (), side) for at in dict.fromkeys(indices) if is_wanted()}
    if own is not source:
        own.close()
    return [made[at] for at in indices if at in made]


def _without_analyses(step: Step) -> Step:
    if isinstance(step.mask, Mask) and step.mask.track is not None:
        step = replace(step, mask=replace(step.mask, track=None))
    return replace(step, enabled=False) if step.filter._needs_film else step


def thumbnail(image: Image, stack: Stack, longest_side: int, reduction: float = 1) -> Array:
    """Contiguous 8-bit RGB or RGBA. The image may already be `reduction` times its own size.

    Raises CulensError for a stack that cannot run on the CPU.
    """
    stack = tuple(map(_without_analyses, stack))
    stack = scaled_stack(without_unknown_objects(stack, image), reduction)
    traits = traits_of(image)
    kept = max(max(result_traits(stack, traits).size), max(traits.size) / _MOST_ENLARGING)
    scale = min(1, longest_side / min(kept, max(traits.size)))
    step = max(1, int(1 / scale / _SAMPLES_A_SIDE))
    if is_undeveloped(image):
        width, height = (-(-side // step) for side in traits.size)
        small = developed(image, CpuEngine(), (width, height))
    else:
        small = replace(image, pixels=np.require(image.pixels[::step, ::step], requirements="C"))
    if traits.missing or any(each.enabled for each in stack):
        pane = Pane(Still(small), scaled_stack(stack, 1 / step), scale=min(1, scale * step))
        result = Result(Request((pane,)))
        Renderer(CpuEngine(), caches=False).render(result, Sinks({0: HostArray(FLOAT32)}))
        small = result.outputs[0].image or small
    pixels, _ = convert(small, plan_8_bit_srgb(small))
    height, width = pixels.shape[0], pixels.shape[1] * small._metadata.pixel_aspect
    scale = min(1, longest_side / max(height, width))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    fitted = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return np.ascontiguousarray(as_rgb(np.atleast_3d(fitted)))
