"""NVIDIA's NPP as a peer, in each layout and form that it offers for a case."""

import ctypes
from collections.abc import Callable, Iterator
from ctypes import c_float, c_int, c_size_t, c_uint, c_void_p

import cv2
import numpy as np
from cuda.pathfinder import load_nvidia_dynamic_lib

from benchmarks.card import Card, Work
from benchmarks.cases import SIGMA_COLOR, Case
from culens.model.samples import Array

_REPLICATE = 2
_LARGEST_SQUARE_RADIUS = 12  # above it one square pass is far the slower

# From a source's address to a target's.
Pass = Callable[[int, int], None]


class _Pair(ctypes.Structure):
    _fields_ = (("x", c_int), ("y", c_int))


class _Context(ctypes.Structure):
    _fields_ = (
        ("stream", c_void_p),
        *((name, c_int) for name in ("card", "processors", "processor_threads", "block_threads")),
        ("shared_bytes", c_size_t),
        *((name, c_int) for name in ("major", "minor", "stream_flags", "reserved")),
    )


class Npp:
    def __init__(self, card: Card, pixels: Array) -> None:
        import pycuda.driver

        self._libraries = [
            ctypes.CDLL(load_nvidia_dynamic_lib(name).abs_path) for name in ("nppif", "nppim")
        ]
        device = pycuda.driver.Device(card.device.ordinal)
        self._context = _Context(
            card.queue.stream.handle,
            card.device.ordinal,
            device.multiprocessor_count,
            device.max_threads_per_multiprocessor,
            device.max_threads_per_block,
            device.max_shared_memory_per_block,
            *device.compute_capability(),
            1,
        )
        self._card, self._size = card, _Pair(pixels.shape[1], pixels.shape[0])
        self._images = {3: pixels, 4: cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)}
        self._sources = {count: card.copies(image) for count, image in self._images.items()}
        self._targets = card.copies(self._images[4])
        (self._between,) = card.copies(self._images[4], 1)

    def forms(self, case: Case) -> Iterator[tuple[Work, Callable[[], Array]]]:
        for count in (3, 4):
            for passes in self._passes(case, count) if case.target else ():

                def work(run: int, count: int = count, passes: list[Pass] = passes) -> None:
                    stops = [self._sources[count][run], self._between][: len(passes)]
                    for index, one in enumerate(passes):
                        one(stops[index], [*stops, self._targets[run]][index + 1])

                yield (
                    work,
                    lambda count=count: self._card.read(self._targets[0], self._images[count])[
                        ..., :3
                    ],
                )

    def expected(self, case: Case, wanted: Array) -> Array:
        """NPP's Sobel has one direction only, and its bilateral weights each channel apart."""
        pixels, edge = self._images[3], {"borderType": cv2.BORDER_REPLICATE}
        if case.kind == "sobel":
            return cv2.Sobel(pixels, -1, 0, 1, **edge)
        if case.kind == "bilateral":
            values = 2 * case.size + 1, 255 * SIGMA_COLOR, case.size / 2
            return cv2.merge([cv2.bilateralFilter(p, *values, **edge) for p in cv2.split(pixels)])
        return wanted

    def _passes(self, case: Case, count: int) -> Iterator[list[Pass]]:
        radius, side = case.size, 2 * case.size + 1
        line = [(_Pair(side, 1), _Pair(radius, 0)), (_Pair(1, side), _Pair(0, radius))]
        square = [(_Pair(side, side), _Pair(radius, radius))]
        shapes = [line, square] if radius <= _LARGEST_SQUARE_RADIUS else [line]

        def bordered(name: str, *arguments: object) -> Pass:
            step, size = self._size.x * count, self._size
            return lambda source, target: self._call(
                f"{name}_8u_C{count}R",
                *(c_void_p(source), step, size, _Pair(0, 0), c_void_p(target), step, size),
                *arguments,
                _REPLICATE,
            )

        match case.kind:
            case "gaussian_blur":
                taps = cv2.getGaussianKernel(6 * case.size + 1, case.size, cv2.CV_32F)  # to 3σ only
                mask = self._constant(taps), len(taps), len(taps) // 2
                yield [bordered(f"Filter{way}Border32f", *mask) for way in ("Row", "Column")]
                if len(taps) // 2 <= _LARGEST_SQUARE_RADIUS:
                    yield [bordered("FilterGaussAdvancedBorder", len(taps), mask[0])]
            case "box_blur":
                floats = self._constant(np.full(side, 1 / side, np.float32)), side, radius
                whole = self._constant(np.ones(side, np.int32)), side, radius, side
                for kind, mask in (("32f", floats), ("", whole)):
                    yield [bordered(f"Filter{way}Border{kind}", *mask) for way in ("Row", "Column")]
                for shape in shapes:
                    yield [bordered("FilterBoxBorder", *mask) for mask in shape]
            case "morphology":
                ones = self._constant(np.ones(side * side, np.uint8))
                for shape in shapes:
                    yield [bordered("FilterMaxBorder", *mask) for mask in shape]
                    yield [bordered("DilateBorder", ones, *mask) for mask in shape]
            case "sobel":
                yield [bordered("FilterSobelHorizBorder")]
            case "bilateral" if count == 3:
                variances = c_float((255 * SIGMA_COLOR) ** 2), c_float((radius / 2) ** 2)
                yield [bordered("FilterBilateralGaussBorder", radius, 1, *variances)]
            case "median":
                yield [self._median(count, radius, *square[0])]

    def _median(self, count: int, radius: int, mask: _Pair, anchor: _Pair) -> Pass:
        """It has no border rule, so it is spared the border."""
        inner, needed = _Pair(self._size.x - 2 * radius, self._size.y - 2 * radius), c_uint()
        self._call(f"FilterMedianGetBufferSize_8u_C{count}R", inner, mask, ctypes.byref(needed))
        scratch = c_void_p(self._card.queue.pool.take(max(needed.value, 1)))
        step = self._size.x * count
        start = radius * (step + count)
        return lambda source, target: self._call(
            f"FilterMedian_8u_C{count}R",
            *(c_void_p(source + start), step, c_void_p(target + start), step),
            *(inner, mask, anchor, scratch),
        )

    def _constant(self, values: Array) -> c_void_p:
        return c_void_p(self._card.copies(values, 1)[0])

    def _call(self, name: str, *arguments: object) -> None:
        function = getattr(self._libraries[name.startswith("Dilate")], f"nppi{name}_Ctx")
        if (status := function(*arguments, self._context)) < 0:
            raise RuntimeError(f"nppi{name} failed with {status}")
