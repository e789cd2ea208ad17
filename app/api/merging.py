"""`culens.merge`."""

import os
from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from culens.api.applying import EngineChoice, tell_notice
from culens.edit.source import SourceSettings, as_settings
from culens.engine.choice import ENGINES, open_engine
from culens.model.errors import UsageError
from culens.model.image import Image, Layout
from culens.render.arrays import Order, as_images, check_choice, check_layout, in_layout, take


def merge(
    images: Any,
    mode: str,
    *,
    reference: int | None = None,
    engine: EngineChoice = "auto",
    layout: Layout = "hwc",
    order: Order = "rgb",
    raw: str | SourceSettings | None = None,
    **options: Any,
) -> Any:
    """Makes one picture of many: `mode` is "hdr", "focus", "burst" or "panorama".

    `images` is a list of whatever `apply` takes, an array whose first axis counts the frames, or
    the path of a video, a folder or a sequence. The result is of their kind, and paths give an
    Image. It has the size and position of the frame at the index `reference`, except in a
    panorama. `options` are the mode's settings, and `raw` is as for `read`.
    """
    # Loaded here, so that programs which merge nothing start without them.
    from culens.filters.merges.mode import find_mode
    from culens.library.merges import frames_among
    from culens.render import merges
    from culens.render.developing import developed
    from culens.render.merge_frames import Inputs, inputs_from
    from culens.render.reading import read_undeveloped

    chosen = find_mode(mode).from_values(options)
    check_choice("engine", engine, ENGINES)
    check_layout(layout, order)
    if isinstance(reference, bool) or not isinstance(reference, Integral | None):
        raise UsageError(f"reference must be the index of a frame, not {reference!r:.40}")
    reference = None if reference is None else int(reference)
    is_array = hasattr(images, "__dlpack__") or hasattr(images, "__cuda_array_interface__")
    is_list = isinstance(images, Iterable) and not (is_array or isinstance(images, str))
    items, shape = [*images] if is_list else [images], tuple(getattr(images, "shape", ()))
    is_one_picture = len(shape) == 3 and shape[-1:] <= (4,)
    is_batch = layout.startswith("n") or (is_array and not is_one_picture)
    one: Any = layout.removeprefix("n")
    each_layout: Any = f"n{one}" if is_batch else one
    given, is_path = None, [isinstance(each, str | os.PathLike) for each in items]
    if all(is_path):
        inputs = inputs_from(frames_among([Path(each) for each in items]))
    else:
        taken = [
            take(read_undeveloped(each) if own else each)
            for each, own in zip(items, is_path, strict=True)
        ]
        given = taken[0]
        if any(each.is_on_device for each in taken):
            from culens.render.device_merges import merge_on_device

            made = merge_on_device(taken, chosen, reference, engine, each_layout, order)
            return given.restored(made)
        frames = [frame for each in taken for frame in as_images(each.pixels, each_layout, order)]
        inputs = Inputs([f"frame {at}" for at in range(len(frames))], frames.__getitem__, True)
    settings, opened = merges.raw_for(chosen, as_settings(raw)), open_engine(engine)
    ready = merges.frames_for(inputs, chosen, reference, settings)
    result = developed(merges.stand_in(ready, chosen), opened)
    tell_notice(opened)
    if result.pixels.shape[2] == 1 and (ready.as_read(0).pixels.ndim == 2 or not given):
        result = replace(result, pixels=result.pixels[..., 0])
    if not given or isinstance(given.pixels, Image):
        # PIL has no type for linear light in colour.
        return given.restored(result) if given and not chosen.needs_light else result
    return given.restored(np.require(in_layout(result.pixels, one, order), requirements="C"))
