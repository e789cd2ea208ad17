"""`culens.compare` and `culens.fit`."""

import operator
import os
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from culens.api.applying import EngineChoice, tell_notice
from culens.edit.edit import AnyStep, FlatEdit, as_edit
from culens.edit.source import NO_SETTINGS, SourceSettings
from culens.engine import native
from culens.engine.base import Engine, FullResult
from culens.engine.choice import ENGINES, open_engine
from culens.engine.cuda import arrays
from culens.engine.cuda.engine import CudaEngine, shared_queue
from culens.engine.measuring.questions import MAPS, Map, Pair
from culens.engine.plan import plan
from culens.engine.sinks import Memory
from culens.model.errors import UsageError
from culens.model.image import Image, Layout, UsedRange, range_of
from culens.model.samples import FLOAT32, ValueRange
from culens.render.arrays import Given, Order, as_images, check_choice, check_layout, take
from culens.render.fitting import Fitting, sliders_named
from culens.render.renderer import Pane, Reference
from culens.render.scoring import METRICS, pooled, scores_of, without_missing
from culens.render.sources import FileSource, Source, Still

Value = TypeVar("Value")


class _Batch(Source):
    def __init__(self, images: Sequence[Image]) -> None:
        super().__init__(tuple(images))
        self._images = images

    def __len__(self) -> int:
        return len(self._images)

    def _own(self, image: Image) -> Image:
        return image

    def _read(self, index: int) -> Image:
        return self._images[index]


class Comparison:
    """Each score is computed when it is first asked for, over all frames or a whole batch.

    `found[index]` compares one of those alone. All scores are NaN if either picture holds NaN or
    infinity.
    """

    def __init__(
        self,
        engine: Engine,
        reference: Source,
        test: Source,
        on_device: bool,
        value_range: ValueRange | None = None,
    ) -> None:
        self._engine, self._sources, self._on_device = engine, (reference, test), on_device
        self._range, self._scores = value_range, dict[str, float]()
        self._first = self._frames(0)
        Pair(native.traits_of(self._first[0]), native.traits_of(self._first[1])).checked()
        if len(reference) != len(test):
            raise UsageError(
                f"the reference has {len(reference)} {'pictures' if self._is_batch else 'frames'} "
                f"and the test has {len(test)}; they must have as many"
            )

    @property
    def psnr(self) -> float:
        """In dB, and infinite for equal pictures."""
        return self.scores("psnr")["psnr"]

    @property
    def ssim(self) -> float:
        return self.scores("ssim")["ssim"]

    @property
    def flip(self) -> float:
        """The mean of FLIP at 67 pixels a degree: HDR FLIP where light exceeds 1."""
        return self.scores("flip")["flip"]

    @property
    def mae(self) -> float:
        return self.scores("mae")["mae"]

    @property
    def rmse(self) -> float:
        return self.scores("rmse")["rmse"]

    @property
    def max(self) -> float:
        return self.scores("max")["max"]

    @property
    def relmse(self) -> float:
        """The mean of (test − reference)² / (reference² + 0.01)."""
        return self.scores("relmse")["relmse"]

    def scores(self, *names: str) -> dict[str, float]:
        """Those that are named, or else all, from one pass over the frames."""
        for name in (names := names or METRICS):
            check_choice("a score's name", name, METRICS)
        if lacking := [name for name in names if name not in self._scores]:
            found = []
            with closing(self._sources[0]), closing(self._sources[1]):
                for index in range(len(self)):
                    valid, frames = without_missing(*self._frames(index))
                    found.append(self._ask(partial(scores_of, lacking, valid=valid), frames))
            self._scores |= pooled(found)
        return {name: self._scores[name] for name in names}

    def map(self, name: Map) -> Any:
        """The first frame's errors as float32 (height, width), on the card if an input is there.

        A batch gives (count, height, width).
        """
        typed = name.strip().lower() if isinstance(name, str) else name
        check_choice("a map's name", typed, MAPS)
        height, width = self._first[0].pixels.shape[:2]
        shape = (len(self), height, width) if self._is_batch else (height, width)
        errors: Any
        if self._on_device and isinstance(self._engine, CudaEngine):
            with shared_queue(self._engine.device) as queue:
                errors = arrays.DeviceArray(queue, shape, FLOAT32)
            address = errors.__cuda_array_interface__["data"][0]
        else:
            errors = np.empty(shape, FLOAT32)
            address = errors.ctypes.data
        kind, size = MAPS[MAPS.index(typed)], height * width * FLOAT32.itemsize

        def fill(index: int, reference: FullResult, test: FullResult) -> None:
            test.write_map(reference, kind, Memory(address + index * size, size, self._on_device))

        for index in range(len(self) if self._is_batch else 1):
            self._ask(partial(fill, index), self._frames(index) if index else self._first)
        return errors

    def __len__(self) -> int:
        return len(self._sources[1])

    def __getitem__(self, index: int) -> "Comparison":
        reference, test = self._frames(range(len(self))[operator.index(index)])
        return Comparison(self._engine, Still(reference), Still(test), self._on_device)

    def __repr__(self) -> str:
        return "<culens comparison of {1}×{0}>".format(*self._first[0].pixels.shape)

    @property
    def _is_batch(self) -> bool:
        return isinstance(self._sources[1], _Batch)

    def _frames(self, index: int) -> tuple[Image, Image]:
        reference, test = (_over(each.frame(index), self._range) for each in self._sources)
        return reference, test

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
    value_range: ValueRange | None = None,
) -> Comparison:
    """How far `test` is from `reference`. Each is a path, an Image, a PIL image or an array.

    Errors are shares of the full range, or of `value_range`, and two colour spaces meet in sRGB.
    Arrays are not copied, so leave them as they are until you have the scores.
    """
    return Comparison(*_opened(reference, test, engine, layout, order), value_range)


def fit(
    image: Any,
    reference: Any,
    *steps: AnyStep | Sequence[AnyStep],
    vary: Sequence[str] | str,
    score: str = "psnr",
    engine: EngineChoice = "auto",
    layout: Layout = "hwc",
    order: Order = "rgb",
) -> FlatEdit:
    """The steps, with the values that bring `image` nearest to `reference`.

    `vary` names the numbers to search along their sliders: "sigma" in every step that has one, or
    "gaussian_blur.sigma" in that filter's alone.
    """
    edit = as_edit(steps)
    check_choice("score", score, METRICS)
    check_choice("layout", layout, ("hwc", "chw"))
    sliders = sliders_named([vary] if isinstance(vary, str) else vary, edit.steps)
    chosen, wanted, source, _ = _opened(reference, image, engine, layout, order, edit.source)
    against = Reference(wanted, "the reference", follows_geometry=False)
    pane = Pane(source, edit.steps, reference=against)
    with closing(Fitting(chosen, pane, sliders, score)) as fitting:
        stack = fitting.best()
    tell_notice(chosen)
    return edit.with_steps(stack).flat()


def _over(image: Image, value_range: ValueRange | None) -> Image:
    if value_range is None:
        return image
    ranged = replace(image, value_range=value_range)
    if isinstance(image.pixels, np.ndarray):
        return ranged
    # The card loads an array over its type's range, so the scores have to scale it.
    used = UsedRange(image.pixels.dtype, *range_of(ranged))
    return replace(image, _metadata=replace(image._metadata, used_range=used))


def _opened(
    reference: Any,
    test: Any,
    engine: str,
    layout: Layout,
    order: Order,
    raw: SourceSettings = NO_SETTINGS,
) -> tuple[Engine, Source, Source, bool]:
    """The engine, the two sources, and whether one of them lies on the card."""
    check_choice("engine", engine, ENGINES)
    check_layout(layout, order)
    inputs = take(reference), take(test, raw)
    devices = {arrays.device_of(each.pixels) for each in inputs if each.is_on_device}
    if len(devices) > 1:
        raise UsageError("the reference and the test are on different cards")
    if (device := next(iter(devices), None)) and engine == "cpu":
        raise UsageError(arrays.STAYS_ON_CARD)

    def source_of(named: Any, given: Given) -> Source:
        if isinstance(named, str | os.PathLike) and given.pixels._metadata.frame_count > 1:
            return FileSource(Path(named), given.pixels, stays_open=True)
        if isinstance(given.pixels, Image):
            return Still(given.pixels)
        if device and given.is_on_device:
            with shared_queue(device) as queue:
                view = arrays.view_of(given.pixels, queue)
            items = view.items(layout, order == "bgr")
            images = [arrays.borrowed_image(device, item, view) for item in items]
        else:
            images = as_images(given.pixels, layout, order)
        return _Batch(images) if layout.startswith("n") else Still(images[0])

    chosen = CudaEngine(device) if device else open_engine(engine)
    return chosen, source_of(reference, inputs[0]), source_of(test, inputs[1]), device is not None
