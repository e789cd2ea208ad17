"""CuPy's ndimage as a peer."""

from collections.abc import Callable, Iterator

from benchmarks.card import BUFFERS, Card, Work
from benchmarks.cases import Case
from culens.model.samples import Array

_LARGEST_MEDIAN_RADIUS = 2  # above it CuPy compiles for long


class Cupy:
    def __init__(self, card: Card, pixels: Array) -> None:
        import cupy

        self._handle = card.queue.stream.handle
        self._stream = cupy.cuda.Stream.from_external(self)
        self._stream.use()
        self._sources = [cupy.asarray(pixels) for _ in range(BUFFERS)]
        self._targets = [cupy.empty_like(source) for source in self._sources]

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self._handle

    def forms(self, case: Case) -> Iterator[tuple[Work, Callable[[], Array]]]:
        from cupyx.scipy import ndimage

        side = 2 * case.size + 1
        function = {
            "gaussian_blur": ndimage.gaussian_filter,
            "box_blur": ndimage.uniform_filter,
            "morphology": ndimage.maximum_filter,
            "median": ndimage.median_filter if case.size <= _LARGEST_MEDIAN_RADIUS else None,
        }.get(case.kind)
        size = (case.size, case.size, 0) if case.kind == "gaussian_blur" else (side, side, 1)

        def work(run: int) -> None:
            function(self._sources[run], size, output=self._targets[run], mode="nearest")

        if function:
            yield work, self._targets[0].get

    def expected(self, case: Case, wanted: Array) -> Array:
        return wanted
