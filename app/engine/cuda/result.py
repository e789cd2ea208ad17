"""A result at full depth on the card."""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np

from culens.engine.base import FullResult
from culens.engine.cuda import layout
from culens.engine.cuda.queue import Queue
from culens.engine.cuda.runner import Runner
from culens.engine.measuring import on_cuda
from culens.engine.measuring.questions import Differences, Map, Painting, Survey
from culens.engine.node import Plan
from culens.engine.scopes import Scope, vertices_on_cuda
from culens.engine.screen import halve_frame
from culens.engine.sinks import Memory, Screen
from culens.filters.framework.arguments import Buffer, Surface
from culens.filters.framework.traits import Traits
from culens.model.placement import Region
from culens.model.samples import Array, ValueRange


def results_of(runner: Runner, plans: Sequence[Plan]) -> list[FullResult]:
    return [DeviceResult(each, runner.queue, runner.full_surface(each)) for each in plans]


class DeviceResult(FullResult):
    def __init__(self, plan: Plan, queue: Queue, surface: Surface) -> None:
        super().__init__(plan)
        self._queue, self._surface = queue, surface

    def write_scope(self, scope: Scope, traits: Traits, shown: ValueRange, target: Memory) -> None:
        with self._writing(target) as address:
            vertices = Buffer("float4", address)
            vertices_on_cuda(self._queue, scope, self._surface, traits, shown, vertices)

    def read_native(self, region: Region) -> Array:
        with self._queue.device.current():
            return layout.read_region(self._queue, self._surface, self.traits, region)

    def differences(self, reference: FullResult) -> Differences:
        with self._working():
            sums = self._read(self._compare(reference, "absolute"))
        return Differences.of(sums, self.pair_with(reference))

    def score(self, reference: FullResult, name: Map) -> float:
        with self._working():
            total, count = self._read(self._compare(reference, name))[:, :2].sum(axis=0)
        return float(total / count)

    def write_map(self, reference: FullResult, name: Map, target: Memory) -> None:
        with self._writing(target) as address:
            self._compare(reference, name, Surface(address, self.traits.size, "float", 1, raw=True))

    def survey(self) -> Survey:
        with self._working() as queue:
            return self._survey_of(on_cuda.survey(queue, self._surface, self.traits))

    def paint(self, reference: FullResult | None, painting: Painting, sink: Screen) -> ValueRange:
        queue = self._queue
        with self._writing(sink.memory) as address:
            plane, ends = queue.scratch(self.traits.size, 1), painting.ends
            if reference and painting.error:
                self._compare(reference, painting.error, plane, painting.channel)
            else:
                sums = on_cuda.survey(queue, self._surface, self.traits, plane)
                ends = ends or self._survey_of(sums).ends
            assert ends
            screen = Surface(address, sink.size, "uchar4", 4, raw=True)
            on_cuda.paint(queue, plane, painting._replace(ends=ends), screen)
            if sink.on_device:
                halve_frame(queue, sink)
        return ends

    @contextlib.contextmanager
    def _working(self) -> Iterator[Queue]:
        with self._queue.device.current():
            self._queue.arena.start_step()
            yield self._queue
            self._queue.stream.synchronize()

    @contextlib.contextmanager
    def _writing(self, target: Memory) -> Iterator[int]:
        """Gives the address at which kernels fill the target, even one on the host."""
        with self._working() as queue:
            address = target.address if target.on_device else queue.arena.take(target.byte_count)
            yield address
            if not target.on_device:
                queue.device.download(target.host_array(np.uint8), address, queue.stream)

    def _compare(
        self, reference: FullResult, name: Map, plane: Surface | None = None, channel: int = -1
    ) -> on_cuda.Sums:
        assert isinstance(reference, DeviceResult)
        pair, surfaces = self.pair_with(reference, channel), (reference._surface, self._surface)
        if name == "flip" and any(pair.may_be_hdr):
            sums, luminances = on_cuda.survey_light(self._queue, pair, *surfaces)
            brightest, most = self._read(sums)[:, 2:].max(axis=0)
            pair = pair.exposed(brightest, most, self._read(luminances, 1))
        return on_cuda.compare(self._queue, pair, *surfaces, name, plane)

    def _read(self, sums: on_cuda.Sums, width: int = 4) -> Array:
        return self._queue.read(sums[0].address, (sums[1], width), np.float32).astype(float)

    def _survey_of(self, sums: on_cuda.Sums) -> Survey:
        rows = self._read(sums)
        (nans, infinities), (high, negated) = rows[:, :2].sum(axis=0), rows[:, 2:].max(axis=0)
        return Survey(float(-negated), float(high), int(nans), int(infinities))
