"""Times work on the card by CUDA events, over enough buffers that none stays in its cache."""

import statistics
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from culens import Image
from culens.engine import native
from culens.engine.cuda import layout
from culens.engine.cuda.device import Device
from culens.engine.cuda.launching import run_node, stand_in
from culens.engine.cuda.queue import Queue, Rehearsal
from culens.engine.cuda.runner import Runner
from culens.engine.plan import plan
from culens.filters.framework import Surface, kernel
from culens.filters.framework.point import copy_on_cuda
from culens.samples import Array, DType
from culens.stack import Stack

BUFFERS = 6
_SPIN = kernel(__file__, "spin", block=(1, 1))
_CYCLES_A_SECOND = 4e9  # above any card's clock, so that the wait is never too short

# Enqueues one run, on the pair of buffers with the given number.
Work = Callable[[int], object]


class Time(NamedTuple):
    kernels: float  # ms from the start of the first kernel to the end of the last
    whole: float  # ms from the call to that end, Python included


class Card:
    """Use it with the device current."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.queue = Queue(device)
        self._events = device.new_event(), device.new_event()

    def time(self, work: Work, repeats: int = 11) -> Time:
        stream, (first, last) = self.queue.stream, self._events
        work(0)
        wholes, launching, kernels = [], [], []
        for run in range(1, 4):
            stream.synchronize()
            start = time.perf_counter()
            work(run)
            launching.append(time.perf_counter() - start)
            stream.synchronize()
            wholes.append(time.perf_counter() - start)
        cycles = int(min(min(launching) + 1e-4, 0.1) * _CYCLES_A_SECOND)
        for run in range(4, 4 + repeats):
            # The card waits while the work is enqueued, so that no side pays for Python.
            self.queue.launch(_SPIN, (1, 1), cycles=cycles)
            first.record(stream)
            work(run % BUFFERS)
            last.record(stream)
            stream.synchronize()
            kernels.append(first.time_till(last))
        return Time(statistics.median(kernels), statistics.median(wholes) * 1000)

    def copies(self, array: Array, count: int = BUFFERS) -> list[int]:
        addresses = [self.queue.pool.take(array.nbytes) for _ in range(count)]
        for address in addresses:
            self.device.upload(address, array, self.queue.stream)
        return addresses

    def read(self, address: int, like: Array) -> Array:
        array = np.empty_like(like)
        self.device.download(array, address, self.queue.stream)
        return array


class Filtering:
    """Runs stacks as the window and `culens.apply` do, from and to pixels of the `stored` type."""

    def __init__(self, card: Card, pixels: Array, stored: DType | None = None) -> None:
        self._queue, self._stored = card.queue, stored or pixels.dtype
        self.traits = native.traits_of(Image(pixels))
        uploaded = layout.upload(card.queue, pixels, self.traits)
        self._sources = [card.queue.image(self.traits, self._stored) for _ in range(BUFFERS)]
        self._targets: list[Surface] = []
        for source in self._sources:
            copy_on_cuda(card.queue, uploaded, source)
        card.queue.release(uploaded)

    def compile(self, stacks: Iterable[Stack]) -> None:
        """Side by side, for stacks of one step."""
        need = Rehearsal()
        for node in (plan(stack, self.traits)[-1] for stack in stacks):
            run_node(need, node, self._sources[:1], stand_in(node.traits, self._stored))
        self._queue.library.get_all(need.variants)

    def work(self, stack: Stack) -> Work:
        nodes, runner = plan(stack, self.traits), Runner(self._queue)
        self._result = nodes[-1].traits
        for target in self._targets:
            self._queue.release(target)
        self._queue.pool.start_frame()
        self._targets = [self._queue.image(self._result, self._stored) for _ in range(BUFFERS)]

        def work(run: int) -> None:
            runner.cache.values[nodes[0].key] = self._sources[run]
            runner.run(nodes, self._targets[run])
            del runner.cache.values[nodes[0].key]  # or the source would go back to the pool
            runner.cache.clear()

        return work

    def result(self) -> Array:
        """Of the last run on the first pair of buffers."""
        return layout.download(self._queue, self._targets[0], self._result, self._stored)
