"""A request goes to the worker and its result comes back, without a window."""

import queue
import subprocess
import sys
from concurrent.futures import CancelledError
from dataclasses import dataclass

import numpy as np
import pytest

from culens.engine.cpu import CpuEngine
from culens.engine.sinks import Screen
from culens.model.errors import FilterError
from culens.model.placement import Region
from culens.render.renderer import Pane, Probe, Renderer, Request, Sinks
from culens.render.sources import Still
from culens.render.worker import Schedule, Worker
from tests.support.canvas import as_rgba, gate, noise, steps
from tests.support.rendering import render_still

IMAGE, OTHER = noise(40, 30), noise(40, 30, seed=1)


@dataclass(frozen=True)
class LargestDifference(Probe):
    """All that a new probe takes."""

    def inputs(self, panes, time):
        return panes

    def answer(self, results, pane, buffer):
        first, second = (each.read(Region(0, 0, *each.traits.size)) for each in results)
        return np.abs(first.astype(int) - second).max()


class Client:
    def __init__(self, engine):
        self.worker, self.renderer = Worker(), Renderer(engine)
        self.schedule, self.results = Schedule(engine.name), queue.SimpleQueue()
        self.screens = np.zeros((2, 30, 40, 4), np.uint8)

    def start(self, *panes, probes=()):
        request, self.drawn = self.schedule.next(Request(panes, 0, probes), False, 0)
        sinks = {i: Screen(self.screens[i].ctypes.data, (40, 30), False) for i in self.drawn}
        self.worker.start(self.renderer, request, Sinks(sinks), self.results.put)

    def finish(self):
        result = self.results.get(timeout=120)
        self.schedule.note(result, self.drawn, 0)
        return result

    def ask(self, *panes, probes=()):
        self.start(*panes, probes=probes)
        return self.finish()

    def close(self):
        self.worker.call(self.renderer.close)
        self.worker.stop()


@pytest.fixture
def client(engine):
    made = Client(engine)
    yield made
    made.close()


def test_it_loads_no_toolkit_and_no_document():
    script = """import sys
from culens.render import live, probes, worker
print([name for name in sys.modules if name.startswith(("PySide", "OpenGL", "culens.session"))])"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_two_pictures_are_drawn_and_probed_and_only_what_changed_runs_again(client, engine):
    probe, reference = LargestDifference(), Pane(Still(OTHER), ())
    for radius, drawn in (1, {0, 1}), (2, {0}):
        stack = steps(f"median:radius={radius}")
        result = client.ask(Pane(Still(IMAGE), stack), reference, probes=(probe,))
        exported = render_still(engine, IMAGE, stack).pixels
        assert (result.error, result.outputs.keys()) == (None, drawn)
        assert np.array_equal(client.screens, [as_rgba(exported), as_rgba(OTHER.pixels)])
        assert result.answers == {probe: np.abs(exported.astype(int) - OTHER.pixels).max()}
    again = client.ask(Pane(Still(IMAGE), stack), reference, probes=(probe,))
    assert (again.outputs, again.answers) == ({}, {})


def test_panes_share_one_cache(client):
    panes = (Pane(Still(IMAGE), steps("sobel", last)) for last in ("median", "box_blur"))
    outputs = client.ask(*panes).outputs
    assert [[timing.indices for timing in outputs[i].timings] for i in (0, 1)] == [
        [(0,), (1,)],
        [(1,)],
    ]


def test_a_failure_comes_back_and_is_not_tried_again_unchanged(client):
    broken = Pane(Still(IMAGE), steps("crop:x=99"))
    assert isinstance(client.ask(broken).error, FilterError)
    assert client.ask(broken).error is None
    assert client.ask(Pane(Still(IMAGE), ())).outputs


def test_a_slow_request_that_is_superseded_is_cancelled_and_stays_due():
    client, held = Client(CpuEngine()), gate()
    client.start(pane := Pane(Still(IMAGE), steps(held)))
    assert held.entered.wait(60)
    client.worker.supersede()
    assert isinstance(client.finish().error, CancelledError)
    held.is_open.set()
    assert client.ask(pane).outputs
    client.close()
