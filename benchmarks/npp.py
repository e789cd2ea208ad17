"""NVIDIA's NPP as a peer, in each layout and form that it offers for a case."""

import ctypes
import functools
from collections.abc import Callable, Iterator
from ctypes import c_float, c_int, c_short, c_size_t, c_uint, c_void_p

import cv2
import numpy as np
from cuda.pathfinder import load_nvidia_dynamic_lib

from benchmarks.card import Card, Work
from benchmarks.cases import SIGMA_COLOR, Case
from culens.model.samples import Array, DType

_REPLICATE, _CUBIC, _LANCZOS, _LEFT_TO_RIGHT = 2, 4, 16, 1
_SOBEL, _THREE_BY_THREE, _EUCLIDEAN = 0, 200, 2
_LARGEST_SQUARE_RADIUS = 12  # above it one square pass is far the slower

# From a source's address to a target's.
Pass = Callable[[int, int], None]


class _Pair(ctypes.Structure):
    _fields_ = (("x", c_int), ("y", c_int))


class _Rectangle(ctypes.Structure):
    _fields_ = (("corner", _Pair), ("size", _Pair))


class _Context(ctypes.Structure):
    _fields_ = (
        ("stream", c_void_p),
        *((name, c_int) for name in ("card", "processors", "processor_threads", "block_threads")),
        ("shared_bytes", c_size_t),
        *((name, c_int) for name in ("major", "minor", "stream_flags", "reserved")),
    )


@functools.cache
def _libraries() -> list[ctypes.CDLL]:
    names = "nppif", "nppim", "nppig"
    return [ctypes.CDLL(load_nvidia_dynamic_lib(name).abs_path) for name in names]


class Functions:
    """For pictures of one shape and type. `upload` gives the address of an array's copy."""

    def __init__(
        self, shape: tuple[int, ...], dtype: DType, stream: int, upload: Callable[[Array], int]
    ) -> None:
        import pycuda.driver

        _libraries()
        device = pycuda.driver.Device(0)
        self._context = _Context(
            stream,
            0,
            device.multiprocessor_count,
            device.max_threads_per_multiprocessor,
            device.max_threads_per_block,
            device.max_shared_memory_per_block,
            *device.compute_capability(),
            1,
        )
        self._size, self._count, self._upload = _Pair(shape[1], shape[0]), shape[2], upload
        self._type = f"{8 * dtype.itemsize}{dtype.kind}"
        self._pixel_bytes = self._count * dtype.itemsize
        self._white = 1 if dtype.kind == "f" else np.iinfo(dtype).max

    def passes(self, case: Case) -> Iterator[list[Pass]]:
        radius, side = case.size, 2 * case.size + 1
        line = [(_Pair(side, 1), _Pair(radius, 0)), (_Pair(1, side), _Pair(0, radius))]
        square = [(_Pair(side, side), _Pair(radius, radius))]
        ways = "Row", "Column"
        shapes = [line, square] if radius <= _LARGEST_SQUARE_RADIUS else [line]

        def bordered(name: str, *arguments: object, last: tuple = ()) -> Pass:
            step, size = self._size.x * self._pixel_bytes, self._size
            return lambda source, target: self._call(
                name,
                *(c_void_p(source), step, size, _Pair(0, 0), c_void_p(target), step, size),
                *arguments,
                _REPLICATE,
                *last,
            )

        match case.kind:
            case "gaussian_blur":
                taps = cv2.getGaussianKernel(6 * case.size + 1, case.size, cv2.CV_32F)  # to 3σ only
                mask = self._constant(taps), len(taps), len(taps) // 2
                yield [bordered(f"Filter{way}Border32f", *mask) for way in ways]
                if len(taps) // 2 <= _LARGEST_SQUARE_RADIUS:
                    yield [bordered("FilterGaussAdvancedBorder", len(taps), mask[0])]
            case "box_blur":
                floats = self._constant(np.full(side, 1 / side, np.float32)), side, radius
                whole = self._constant(np.ones(side, np.int32)), side, radius, side
                for kind, mask in (("32f", floats), ("", whole)):
                    if kind or self._type != "32f":
                        yield [bordered(f"Filter{way}Border{kind}", *mask) for way in ways]
                for shape in shapes:
                    yield [bordered("FilterBoxBorder", *mask) for mask in shape]
            case "morphology":
                ones = self._constant(np.ones(side * side, np.uint8))
                for shape in shapes:
                    yield [bordered("FilterMaxBorder", *mask) for mask in shape]
                    yield [bordered("DilateBorder", ones, *mask) for mask in shape]
            case "sobel":
                yield [bordered("FilterSobelHorizBorder")]
            case "bilateral" if self._count < 4:
                variances = c_float((self._white * SIGMA_COLOR) ** 2), c_float((radius / 2) ** 2)
                yield [bordered("FilterBilateralGaussBorder", radius, 1, *variances)]
            case "canny" if (self._type, self._count) == ("8u", 1):
                needed = c_int()
                _libraries()[0].nppiFilterCannyBorderGetBufferSize(self._size, ctypes.byref(needed))
                scratch = self._constant(np.empty(needed.value, np.uint8))
                settings = _SOBEL, _THREE_BY_THREE, c_short(25), c_short(76), _EUCLIDEAN
                edges = bordered("FilterCannyBorder", *settings, last=(scratch,))
                yield [*next(self.passes(Case("gaussian_blur", 1))), edges]
            case "convolve":
                weights = np.float32(case.weights[::-1, ::-1] / case.weights.sum())
                yield [bordered("FilterBorder32f", self._constant(weights), *square[0])]
            case "median":
                yield [self._median(radius, *square[0])]

    def moves(self, case: Case, shape: tuple[int, ...], matrix: Array) -> Iterator[list[Pass]]:
        """To a result of that shape. `matrix` maps its positions to the source's."""
        sizes = self._size, _Pair(shape[1], shape[0])
        steps, wholes = (
            [s.x * self._pixel_bytes for s in sizes],
            [_Rectangle(size=s) for s in sizes],
        )
        given, wanted = zip(steps, sizes, wholes, strict=True)

        def moved(name: str, before: tuple, after: tuple) -> list[Pass]:
            return [lambda a, b: self._call(name, c_void_p(a), *before, c_void_p(b), *after)]

        if case.kind == "flip":
            yield moved("Mirror", given[:1], (*wanted[:2], _LEFT_TO_RIGHT))
        elif case.kind == "resize":
            yield moved("Resize", given, (*wanted, _LANCZOS if case.size < 100 else _CUBIC))
        elif case.kind in ("rotate", "perspective"):
            name = "WarpAffineBack" if case.kind == "rotate" else "WarpPerspectiveBack"
            numbers = (ctypes.c_double * 9)(*matrix.ravel())
            yield moved(name, (sizes[0], steps[0], wholes[0]), (*wanted[::2], numbers, _CUBIC))

    def _median(self, radius: int, mask: _Pair, anchor: _Pair) -> Pass:
        """It has no border rule, so it is spared the border."""
        inner, needed = _Pair(self._size.x - 2 * radius, self._size.y - 2 * radius), c_uint()
        self._call("FilterMedianGetBufferSize", inner, mask, ctypes.byref(needed))
        scratch = self._constant(np.empty(max(needed.value, 1), np.uint8))
        step = self._size.x * self._pixel_bytes
        start = radius * (step + self._pixel_bytes)
        return lambda source, target: self._call(
            "FilterMedian",
            *(c_void_p(source + start), step, c_void_p(target + start), step),
            *(inner, mask, anchor, scratch),
        )

    def _constant(self, values: Array) -> c_void_p:
        return c_void_p(self._upload(values))

    def _call(self, name: str, *arguments: object) -> None:
        name = name.removesuffix("32f") if self._type == "32f" else name
        full_name = f"nppi{name}_{self._type}_C{self._count}R_Ctx"
        owners = [library for library in _libraries() if hasattr(library, full_name)]
        if not owners:
            raise RuntimeError(f"there is no {full_name}")
        if (status := getattr(owners[0], full_name)(*arguments, self._context)) < 0:
            raise RuntimeError(f"{full_name} failed with {status}")


class Npp:
    """On 8-bit RGB, with or without a fourth channel."""

    def __init__(self, card: Card, pixels: Array) -> None:
        self._card, stream = card, card.queue.stream.handle
        self._images = {3: pixels, 4: cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)}
        self._functions = {
            count: Functions(image.shape, image.dtype, stream, lambda v: card.copies(v, 1)[0])
            for count, image in self._images.items()
        }
        self._sources = {count: card.copies(image) for count, image in self._images.items()}
        self._targets = card.copies(self._images[4])
        (self._between,) = card.copies(self._images[4], 1)

    def forms(self, case: Case) -> Iterator[tuple[Work, Callable[[], Array]]]:
        for count in (3, 4):
            for passes in self._functions[count].passes(case) if case.target else ():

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
