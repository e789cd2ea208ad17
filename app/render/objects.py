"""The plane of an `object` part: its stored result if that is this picture's, or else a new one."""

import functools
import hashlib
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from culens.edit.masks import ObjectPart, Selection
from culens.edit.sharing import mask_owner
from culens.edit.source import SourceSettings
from culens.edit.step import Stack, Step, object_parts
from culens.engine import native
from culens.engine.base import Engine
from culens.engine.cuda.engine import CudaEngine
from culens.engine.cuda.layout import CardPixels
from culens.engine.plan import plan
from culens.engine.sinks import HostArray
from culens.files.content import content_digest
from culens.files.conversion import convert, plan_8_bit_srgb
from culens.files.display_range import find_display_range
from culens.files.metadata.record import FileMetadata
from culens.files.reading import sensor_of
from culens.filters.framework.channels import as_rgb
from culens.filters.geometry.resize import Resize
from culens.model.errors import FilterError
from culens.model.image import Image, Origin
from culens.model.samples import UINT8, Array, from_unit
from culens.render.developing import developed, opening_steps

if TYPE_CHECKING:
    from culens.learned.selector import Selector

_SAMPLES_A_SIDE = 256
_MOST_RECENT = 256
_GREY = 128  # behind what is transparent

_pixel_digests: WeakKeyDictionary[Image, str] = WeakKeyDictionary()
_recent: dict[str, Selection] = {}  # worked out here, by the key of the picture's pixels


def plane_of(part: ObjectPart, frame: Image, engine: Engine) -> Image:
    """Raises FilterError where that needs the model, and it is not there."""
    return _as_image(result_for(part, frame, engine))


def result_for(part: ObjectPart, frame: Image, engine: Engine) -> Selection:
    if result := known_result(part, frame):
        return result
    with closing(selector_for(frame, engine)) as selector:
        result = as_result(selector.select(part)[0], part, frame)
    for key in [*_recent][:-_MOST_RECENT]:
        _recent.pop(key, None)
    _recent[_key(part, _pixel_digest(frame))] = result
    return result


def known_result(part: ObjectPart, frame: Image) -> Selection | None:
    if part.result and any(_key(part, each) in part.result.keys for each in digests_of(frame)):
        return part.result
    return _recent.get(_key(part, _pixel_digest(frame)))


def as_result(logits: Array, part: ObjectPart, frame: Image) -> Selection:
    keys = tuple(_key(part, each) for each in digests_of(frame))
    return Selection.of(as_bytes(logits).tobytes(), keys)


def claimed(result: Selection, part: ObjectPart, frame: Image) -> Selection:
    """That result, as this part's on this picture."""
    return result._with(keys=(_key(part, next(digests_of(frame))),))


def without_unknown_objects(stack: Stack, frame: Image) -> Stack:
    """With those steps switched off that would have to wait for the model."""

    def is_known(index: int) -> bool:
        owner = mask_owner(stack, index)
        return owner is None or all(known_result(it, frame) for it in object_parts(stack[owner]))

    return tuple(
        step if is_known(at) else replace(step, enabled=False) for at, step in enumerate(stack)
    )


def selector_for(frame: Image, engine: Engine) -> "Selector":
    """The model sees the picture as it was opened, so that no step changes a selection."""
    from culens.learned.sam import SIDE, lack
    from culens.learned.selector import Selector

    if reason := lack():
        raise FilterError(reason)
    size, settings = native.traits_of(frame).size, FileMetadata.of(frame._metadata).raw
    steps: Stack = (Step(Resize(width=SIDE, height=SIDE, method="bilinear")),)
    if sensor_of(frame) and isinstance(settings, SourceSettings):
        step = max(1, min(size) // SIDE)
        frame = developed(frame, engine, (size[0] // step, size[1] // step), stays=True)
        steps += opening_steps(settings)
    elif frame.pixels.dtype == UINT8 and type(frame.pixels) is np.ndarray:
        # This takes a fraction of the time in which a large photograph reaches the card.
        width, height = (min(side, 2 * SIDE) for side in size)
        frame = replace(frame, pixels=cv2.resize(frame.pixels, (width, height)))
    small = _rendered(steps, frame, engine)
    shown = small._metadata.display_range
    if not (shown or small.value_range or small._metadata.origin):  # an array may look blank
        shown = find_display_range(np.asarray(small.pixels), linear=small.linear)
    pixels = as_rgb(np.atleast_3d(convert(small, plan_8_bit_srgb(small, shown))[0]))
    if pixels.shape[2] == 4:
        pixels = _GREY + (pixels[..., :3] - np.float32(_GREY)) * pixels[..., 3:] / 255
    device = engine.device if isinstance(engine, CudaEngine) else None
    return Selector(np.ascontiguousarray(pixels, UINT8), size, device)


def _rendered(steps: Stack, frame: Image, engine: Engine) -> Image:
    image = engine.evaluate(plan(steps, native.traits_of(frame), frame), HostArray()).image
    assert image
    return image


def digests_of(frame: Image) -> Iterator[str]:
    """Either tells that it is the same picture. The quicker comes first.

    Its file's holds for a reduced copy and for all frames of a film, and that of its pixels
    holds without a file.
    """
    metadata = frame._metadata
    origin = None if metadata.placement else metadata.origin
    if not (origin and metadata.frame_seconds):
        yield _pixel_digest(frame)
    if origin:
        page = 0 if metadata.frame_seconds else metadata.frame
        yield f"{digest} {page}" if (digest := _file_digest(origin)) else _pixel_digest(frame)


@functools.lru_cache(maxsize=64)
def _file_digest(origin: Origin) -> str | None:
    with suppress(OSError):  # it has been moved
        return content_digest(origin.path)
    return None


def _pixel_digest(frame: Image) -> str:
    if frame not in _pixel_digests:
        given: object = frame.pixels
        if isinstance(given, CardPixels):  # which may be a caller's, and then stay on the card
            picking = Resize(width=_SAMPLES_A_SIDE, height=_SAMPLES_A_SIDE, method="nearest")
            given = _rendered((Step(picking),), frame, CudaEngine(given.device))
        pixels = sensor.samples if (sensor := sensor_of(frame)) else np.asarray(given)
        down, across = (max(1, side // _SAMPLES_A_SIDE) for side in pixels.shape[:2])
        sample = pixels[::down, ::across].tobytes()
        _pixel_digests[frame] = f"{hashlib.sha256(sample).hexdigest()} {pixels.shape[:2]}"
    return _pixel_digests[frame]


def as_bytes(logits: Array) -> Array:
    """Far from the outline they are 0 or 255, or refining the edges would find some there."""
    is_inside = logits > 0
    inner, outer = (
        cv2.distanceTransform(it.view(UINT8), cv2.DIST_L1, 3) for it in (is_inside, ~is_inside)
    )
    firm = np.where(is_inside, np.maximum(logits, 2 * inner - 2), np.minimum(logits, 2 - outer))
    shares: Array = 0.5 + 0.52 * np.tanh(firm.clip(-32, 32) / 4)
    return from_unit(shares, UINT8)


def _key(part: ObjectPart, digest: str) -> str:
    return hashlib.sha256(repr((digest, part.prompt)).encode()).hexdigest()[:16]


@functools.lru_cache(maxsize=_MOST_RECENT)
def _as_image(result: Selection) -> Image:
    """The same object each time, so that its node keeps its key."""
    return Image(np.frombuffer(result.values, UINT8).reshape(Selection.SIDE, -1).copy())
