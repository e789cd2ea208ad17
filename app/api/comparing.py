"""`culens.compare`."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

import numpy as np

from culens.api.applying import EngineChoice, tell_notice
from culens.engine import native
from culens.engine.base import Engine, FullResult
from culens.engine.choice import ENGINES, open_engine
from culens.engine.cuda import arrays
from culens.engine.cuda.engine import CudaEngine, shared_queue
from culens.engine.measuring.questions import MAPS, Differences, Map, Pair
from culens.engine.plan import plan
from culens.engine.sinks import Memory
from culens.filters.framework.missing import nearest_valid
from culens.model.errors import UsageError
from culens.model.image import Image, Layout
from culens.model.missing import declared_missing, declares_missing
from culens.model.samples import FLOAT32, Array
from culens.render.arrays import Given, Order, as_images, check_choice, check_layout, take
from culens.render.sources import FileSource, Source, Still

Value = TypeVar("Value")
METRICS = ("psnr", "ssim", "flip", "mae", "rmse", "max")


class Comparison:
    """Each score is computed when it is first asked for, over all frames of two files.

    All of them are NaN if either picture holds NaN or infinity.
    """

    def __init__(self, engine: Engine, reference: Source, test: Source, on_device: bool) -> None:
        self._engine, self._sources, self._on_device = engine, (reference, test), on_device
        self._first = reference.frame(0), test.frame(0)
        Pair(native.traits_of(self._first[0]), native.traits_of(self._first[1])).checked()
        if len(reference) != len(test):
            raise UsageError(
                f"the reference has {len(reference)} frames and the test has {len(test)}; "
                "they must have as many"
            )

    @property
    def psnr(self) -> float:
        """In dB, and infinite for equal pictures."""
        return self._differences.psnr

    @cached_property
    def ssim(self) -> float:
        return fmean(self._of_each_frame(partial(_score, "ssim")))

    @cached_property
    def flip(self) -> float:
        """The mean of FLIP at 67 pixels a degree: HDR FLIP where light exceeds 1."""
        return fmean(self._of_each_frame(partial(_score, "flip")))

    @property
    def mae(self) -> float:
        return self._differences.mae

    @property
    def rmse(self) -> float:
        return math.sqrt(self._differences.mse)

    @property
    def max(self) -> float:
        return self._differences.largest

    def map(self, name: Map) -> Any:
        """The first frame's errors as float32 (height, width), on the card if an input is there."""
        typed = name.strip().lower() if isinstance(name, str) else name
        check_choice("a map's name", typed, MAPS)
        shape, byte_count = self._first[0].pixels.shape[:2], 0
        errors: Any
        if self._on_device and isinstance(self._engine, CudaEngine):
            with shared_queue(self._engine.device) as queue:
                errors = arrays.DeviceArray(queue, shape, FLOAT32)
            address = errors.__cuda_array_interface__["data"][0]
        else:
            errors = np.empty(shape, FLOAT32)
            address, byte_count = errors.ctypes.data, errors.nbytes
        target, kind = Memory(address, byte_count, self._on_device), MAPS[MAPS.index(typed)]
        self._ask(lambda reference, test: test.write_map(reference, kind, target), self._first)
        return errors

    def __repr__(self) -> str:
        return "<culens comparison of {1}×{0}>".format(*self._first[0].pixels.shape)

    @cached_property
    def _differences(self) -> Differences:
        frames = np.array([*self._of_each_frame(_differences)])
        mae, mse = frames[:, :2].mean(axis=0).tolist()
        return Differences(mae, mse, float(frames[:, 2].max()))

    def _of_each_frame(
        self, ask: Callable[[Array | None, FullResult, FullResult], Value]
    ) -> Iterator[Value]:
        with closing(self._sources[0]) as reference, closing(self._sources[1]) as test:
            for index in range(len(test)):
                valid, frames = _without_missing(reference.frame(index), test.frame(index))
                yield self._ask(partial(ask, valid), frames)

    def _ask(
        self, ask: Callable[[FullResult, FullResult], Value], frames: tuple[Image, Image]
    ) -> Value:
        plans = [plan((), native.traits_of(each), each) for each in frames]
        answer = self._engine.ask(plans, lambda results: ask(*results))
        tell_notice(self._engine)
        return answer


def compare(
    reference: Any,
    test: Any,
    *,
    engine: EngineChoice = "auto",
    layout: Layout = "hwc",
    order: Order = "rgb",
) -> Comparison:
    """How far `test` is from `reference`. Each is a path, an Image, a PIL image or an array.

    Errors are shares of the full range, and two colour spaces meet in sRGB. Arrays are not copied,
    so leave them as they are until you have the scores.
    """
    check_choice("engine", engine, ENGINES)
    check_choice("layout", layout, ("hwc", "chw"))
    check_layout(layout, order)
    inputs = take(reference), take(test)
    devices = {arrays.device_of(each.pixels) for each in inputs if each.is_on_device}
    if len(devices) > 1:
        raise UsageError("the reference and the test are on different cards")
    if (device := next(iter(devices), None)) and engine == "cpu":
        raise UsageError(arrays.STAYS_ON_CARD)

    def source_of(named: Any, given: Given) -> Source:
        if isinstance(named, str | os.PathLike):
            return FileSource(Path(named), given.pixels, stays_open=True)
        if isinstance(given.pixels, Image):
            return Still(given.pixels)
        if not (device and given.is_on_device):
            return Still(as_images(given.pixels, layout, order)[0])
        with shared_queue(device) as queue:
            view = arrays.view_of(given.pixels, queue)
        return Still(arrays.borrowed_image(device, view.items(layout, order == "bgr")[0], view))

    chosen = CudaEngine(device) if device else open_engine(engine)
    sources = source_of(reference, inputs[0]), source_of(test, inputs[1])
    return Comparison(chosen, *sources, device is not None)


def _without_missing(reference: Image, test: Image) -> tuple[Array | None, tuple[Image, Image]]:
    """Where both declare the same pixels missing: the others, and the two with those filled in."""
    if not (declares_missing(reference) and declares_missing(test)):
        return None, (reference, test)
    valid, other = (
        ~declared_missing(np.atleast_3d(each.pixels), each).any(axis=2)
        for each in (reference, test)
    )
    if not (valid.any() and np.array_equal(valid, other)):
        return None, (reference, test)
    indices = np.arange(valid.size).reshape(valid.shape)
    places = np.divmod(nearest_valid(indices, valid), valid.shape[1])
    first, second = (replace(each, pixels=each.pixels[places]) for each in (reference, test))
    return valid, (first, second)


def _score(name: Map, valid: Array | None, reference: FullResult, test: FullResult) -> float:
    if valid is None:
        return test.score(reference, name)
    errors = np.empty(valid.shape, FLOAT32)
    test.write_map(reference, name, Memory(errors.ctypes.data, errors.nbytes, False))
    return float(errors[valid].mean(dtype=float))


def _differences(valid: Array | None, reference: FullResult, test: FullResult) -> Differences:
    found = test.differences(reference)
    if valid is None:
        return found
    mae, mse = _score("absolute", valid, reference, test), _score("squared", valid, reference, test)
    return Differences(mae, mse, found.largest)
