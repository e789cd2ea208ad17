"""Merges a caller's device arrays into another, without taking them off the card."""

from collections.abc import Sequence

from culens.engine.cuda import layout as layouts
from culens.engine.cuda.arrays import (
    STAYS_ON_CARD,
    DeviceArray,
    borrowed_image,
    device_of,
    view_of,
)
from culens.engine.cuda.engine import CudaEngine, shared_queue
from culens.filters.merges.mode import Mode
from culens.model.errors import UsageError
from culens.model.image import Layout
from culens.render.arrays import Given, Order
from culens.render.merge_frames import Inputs
from culens.render.merges import Merge, frames_for


def merge_on_device(
    arrays: Sequence[Given],
    mode: Mode,
    reference: int | None,
    engine: str,
    layout: Layout,
    order: Order,
) -> DeviceArray:
    if engine == "cpu":
        raise UsageError(STAYS_ON_CARD)
    device = device_of(next(each.pixels for each in arrays if each.is_on_device))
    if not all(each.is_on_device and device_of(each.pixels) is device for each in arrays):
        raise UsageError("the frames must all lie on the host, or all on the same card")
    with shared_queue(device) as queue:
        views = [view_of(each.pixels, queue) for each in arrays]
        queue.stream.synchronize()
    items = [(item, view) for view in views for item in view.items(layout, order == "bgr")]
    images = [borrowed_image(device, *each) for each in items]
    inputs = Inputs([f"frame {at}" for at in range(len(images))], images.__getitem__, True)
    frames = frames_for(inputs, mode, reference)
    merge = Merge(frames, mode, images[frames.reference].pixels.dtype)
    pixels = merge.on_card(CudaEngine(device), merge.traits.depth)
    one: Layout = "chw" if "chw" in layout else "hwc"
    is_flat = len(views[0].shape) - layout.startswith("n") == 2
    sides, count = merge.shape[:2], () if is_flat else merge.shape[2:]
    shape = (*count, *sides) if one == "chw" else (*sides, *count)
    with shared_queue(device) as queue:
        result = DeviceArray(queue, shape, merge.traits.depth if mode.needs_light else merge.dtype)
        layouts.scatter(queue, pixels.surface, view_of(result, queue).items(one, order == "bgr")[0])
        queue.stream.synchronize()
    return result
