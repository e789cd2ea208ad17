"""Times work on the card by CUDA events, over enough buffers that none stays in its cache."""

import statistics
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from culens import Image
from culens.edit.step import Stack
from culens.engine import native
from culens.engine.cuda import layout
from culens.engine.cuda.arrays import borrowed_image
from culens.engine.cuda.device import Device
from culens.engine.cuda.launching import Rehearsal, run_node, stand_in
from culens.engine.cuda.queue import Pool, Queue
from culens.engine.cuda.runner import Runner
from culens.engine.node import Plan
from culens.engine.plan import plan
from culens.engine.sinks import Strided
from culens.filters.framework import Traits
from culens.filters.framework.arguments import Surface, floats_for
from culens.filters.framework.gpu import kernel
from culens.filters.framework.point import copy_on_cuda
from culens.model.samples import Array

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
        # Apart from the queue's, which would take back a source that a step has read in place.
        self._copies = Pool(device)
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
        addresses = [self._copies.take(array.nbytes) for _ in range(count)]
        for address in addresses:
            self.device.upload(address, array, self.queue.stream)
        return addresses

    def free_all(self) -> None:
        self.queue.free_all()
        self._copies.close()

    def read(self, address: int, like: Array) -> Array:
        array = np.empty_like(like)
        self.device.download(array, address, self.queue.stream)
        return array


class Filtering:
    """Runs all that `culens.apply` runs on contiguous device arrays, layout passes included."""

    def __init__(self, card: Card, pixels: Array) -> None:
        self._card, self._dtype = card, pixels.dtype
        self.traits = native.traits_of(Image(pixels))
        arrays = (layout.contiguous(at, self.traits, self._dtype) for at in card.copies(pixels))
        self._sources = [borrowed_image(card.device, array) for array in arrays]
        self._targets: list[Strided] = []

    def compile(self, stacks: Iterable[Stack]) -> None:
        """Side by side, for stacks of one step."""
        need = Rehearsal()
        for node in (plan(stack, self.traits)[-1] for stack in stacks):
            run_node(need, node, [self._stand_in(self.traits)], self._stand_in(node.traits))
        self._card.queue.library.get_all(need.variants)

    def work(self, stack: Stack) -> Work:
        plans = [plan(stack, self.traits, source) for source in self._sources]
        runner, pool, traits = Runner(self._card.queue), self._card.queue.pool, plans[0][-1].traits
        for target in self._targets:
            pool.give_back(target.address)
        pool.used.clear()
        addresses = (pool.take(self._stand_in(traits).byte_count) for _ in plans)
        self._targets = [layout.contiguous(at, traits, self._dtype) for at in addresses]

        def work(run: int) -> None:
            self._run(runner, plans[run], run)
            runner.cache.clear()

        return work

    def result(self) -> Array:
        """Of the last run on the first pair of buffers."""
        first = self._targets[0]
        return self._card.read(first.address, np.empty(first.shape, first.dtype))

    def _stand_in(self, traits: Traits) -> Surface:
        array = layout.contiguous(0, traits, self._dtype)
        return layout.as_surface(array) or stand_in(traits, self._dtype)

    def _run(self, runner: Runner, nodes: Plan, run: int) -> None:
        runner.write(nodes, self._targets[run])


class MidStack(Filtering):
    """Runs one step from and to the floats that pass between steps."""

    def __init__(self, card: Card, pixels: Array) -> None:
        super().__init__(card, pixels)
        uploaded = layout.upload(card.queue, pixels, self.traits)
        byte_count = self._stand_in(self.traits).byte_count
        addresses = (card.queue.pool.take(byte_count) for _ in range(BUFFERS))
        self._floats = [self._stand_in(self.traits, at) for at in addresses]
        for floats in self._floats:
            copy_on_cuda(card.queue, uploaded, floats)

    def _stand_in(self, traits: Traits, address: int = 0) -> Surface:
        channels = traits.device_channels
        return Surface(address, traits.size, floats_for(channels), channels)

    def _run(self, runner: Runner, nodes: Plan, run: int) -> None:
        runner.queue.arena.start_step()
        target = self._stand_in(nodes[-1].traits, self._targets[run].address)
        run_node(runner.queue, nodes[-1], [self._floats[run]], target)
