"""A merge as a source: a picture that an engine makes of several, as it develops a raw file."""

import math
import os
from collections.abc import Hashable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import cv2

from culens.edit.source import NO_SETTINGS, SourceSettings
from culens.engine import native
from culens.engine.base import Engine
from culens.engine.choice import fallback_notice
from culens.engine.cpu import CpuEngine, memory_for
from culens.engine.cuda.arrays import ResidentPixels
from culens.engine.cuda.engine import CudaEngine, shared_queue
from culens.engine.cuda.workspace import Workspace
from culens.files.merge_recipes import Recipe, read_recipe
from culens.files.metadata.record import MERGE, FileMetadata
from culens.files.reading import MergedPixels, reading
from culens.files.stamps import stamp_of
from culens.filters.framework.channels import converted, with_channel_axis
from culens.filters.merges.mode import Mode
from culens.model.errors import CudaError, NotEnoughMemoryError, UsageError
from culens.model.image import Image, Origin
from culens.model.placement import Size
from culens.model.samples import FLOAT32, DType
from culens.render.developing import developed
from culens.render.merge_frames import Inputs, MergeFrames, inputs_from

_PREVIEW_SIDES = 768, 1536, 3072  # of frames; smaller ones would not align
# So that a recipe that is read again finds its frames decoded and aligned.
_in_use: WeakValueDictionary[tuple[Hashable, SourceSettings], MergeFrames] = WeakValueDictionary()


class Merge(MergedPixels):
    recipe: Recipe  # unless it is of arrays

    def __init__(self, frames: MergeFrames, mode: Mode, dtype: DType) -> None:
        self.frames, self.mode, self.traits = frames, mode, mode.result_of(frames)
        self.shape, self.dtype = (*self.traits.size[::-1], self.traits.channels), dtype

    def with_settings(self, image: Image, settings: SourceSettings) -> Image:
        return _of_recipe(self.recipe, settings, image._metadata.origin)

    def made(
        self, image: Image, engine: Engine, size: Size | None, stays: bool, dtype: DType | None
    ) -> Image:
        if size and size != self.traits.size:
            return self._preview(image, engine, size)
        if isinstance(engine, CudaEngine):
            try:
                on_card = self.on_card(engine, dtype or self.traits.depth, keeps=stays)
            except (CudaError, NotEnoughMemoryError) as error:
                if type(engine) is CudaEngine:  # the card was asked for by name
                    raise
                engine.notice = fallback_notice(error)
            else:
                if stays and native.is_native(image) and not self._may_have_holes():
                    return replace(image, pixels=on_card)  # type: ignore[arg-type]
                return self._holding(image, on_card[:, :], dtype)
        needed = math.prod(self.shape) * FLOAT32.itemsize * self.mode.cpu_images
        with memory_for(needed, "merge"), self.frames.on(CpuEngine(), None, keeps=False):
            return self._holding(image, self.mode.cpu(self.frames), dtype)

    def on_card(self, engine: CudaEngine, depth: DType, keeps: bool = False) -> ResidentPixels:
        with shared_queue(engine.device) as queue, self.frames.on(engine, queue, keeps):
            pixels = ResidentPixels(queue, self.traits._replace(depth=depth), depth)
            with (gpu := Workspace(queue)).scope():
                self.mode.cuda(gpu, self.frames, pixels.surface)
            queue.stream.synchronize()
        return pixels

    def _may_have_holes(self) -> bool:
        """Missing values are only searched for on the host."""
        return bool(native.traits_of(self.frames.as_read(self.frames.reference)).missing)

    def _holding(self, image: Image, pixels: Any, dtype: DType | None) -> Image:
        pixels = converted(pixels, dtype or self.traits.depth)
        pixels = pixels if dtype else native.in_own_values(pixels, image)
        return native.with_pixels(image, pixels)

    def _preview(self, image: Image, engine: Engine, size: Size) -> Image:
        longest = max(self.frames.traits(self.frames.reference).size)
        wanted = longest * size[0] / self.traits.width
        side = next((each for each in _PREVIEW_SIDES if wanted <= each < longest), None)
        merge = Merge(self.frames.smaller(side), self.mode, self.dtype) if side else self
        pixels = merge.made(image, engine, None, False, self.traits.depth).pixels
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
        return self._holding(image, with_channel_axis(pixels), None)


def frames_for(
    inputs: Inputs, mode: Mode, reference: int | None, raw: SourceSettings = NO_SETTINGS
) -> MergeFrames:
    count = len(inputs.names)
    if reference is not None and not -count <= reference < count:
        raise UsageError(f"the reference must be a frame from 0 to {count - 1}, not {reference}")
    frames = MergeFrames(inputs, raw)
    frames.reference = mode.reference_of(frames) if reference is None else reference % count
    return frames


def raw_for(mode: Mode, settings: SourceSettings) -> SourceSettings:
    """With which the mode's raw files are developed."""
    return replace(settings, raw="linear" if mode.needs_light else settings.raw, merge=None)


def stand_in(frames: MergeFrames, mode: Mode, **said: Any) -> Image:
    """The merge's picture with the reference's tags, to be made by `developing.developed`."""
    like = frames.as_read(frames.reference)
    traits, own = mode.result_of(frames), FileMetadata.of(like._metadata)
    tags = FileMetadata(**{each.name: getattr(own, each.name) for each in fields(FileMetadata)})
    first = frames.as_read(0)._metadata if frames.is_converted(like) else own
    one: dict[str, Any] = {"frame": 0, "frame_count": 1, "frame_seconds": None, "time": 0.0}
    one |= {"starts": (), "axes": (), "layers": (), "origin": None, "warning": ""}
    tags = replace(tags.without_gain_map(), encoding=first.encoding, profile=first.profile, **one)
    if traits.size != frames.traits(0).size:
        tags = replace(tags, shot=None, upright_size=traits.size, display_window=None)
    if mode.needs_light or frames.is_converted(like):
        tags = replace(tags, depth="", no_data=None, display_range=None)
        like = Image(like.pixels)
    pixels: Any = Merge(frames, mode, traits.depth if mode.needs_light else like.pixels.dtype)
    linear = traits.encoding.is_linear
    return replace(like, pixels=pixels, linear=linear, _metadata=replace(tags, **said))


def read_merge(path: Path, settings: SourceSettings, enough_side: int | None = None) -> Image:
    """Raises FileError."""
    with reading(path):
        origin = Origin(path.absolute(), stamp_of(path))
        return _of_recipe(read_recipe(path), settings, origin, enough_side)


def checked_merge(recipe: Recipe, settings: SourceSettings, engine: Engine) -> Image:
    """Raises what making it would. While the image is held, its recipe opens without that work."""
    image = _of_recipe(recipe, settings, None)
    developed(image, engine, None if isinstance(engine, CudaEngine) else (1, 1), stays=True)
    return image


def _of_recipe(
    recipe: Recipe, settings: SourceSettings, origin: Origin | None, enough_side: int | None = None
) -> Image:
    mode = recipe.mode.under(settings.merge)
    side, raw = enough_side and max(enough_side, _PREVIEW_SIDES[0]), raw_for(mode, settings)
    files = tuple((os.path.realpath(each), stamp_of(each)) for each in recipe.inputs)
    key = files, side, mode.name, recipe.reference, recipe.span
    if not (frames := _in_use.get((key, raw))):
        others = (each.inputs for (own, _), each in [*_in_use.items()] if own == key)
        inputs = next(others, None) or inputs_from(recipe.inputs, side, recipe.span)
        _in_use[key, raw] = frames = frames_for(inputs, mode, recipe.reference, raw)
    image = stand_in(frames, mode, origin=origin, file_format=MERGE, raw=settings)
    vars(image.pixels)["recipe"] = recipe
    return image
