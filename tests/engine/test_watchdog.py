"""Heavy work on a card whose driver ends long launches."""

import numpy as np
import pytest

import culens
from culens.edit.edit import as_edit
from culens.engine.cuda.launching import Rehearsal, run_node, surface_for
from culens.engine.cuda.queue import Queue
from culens.engine.plan import plan
from culens.filters.framework import gpu
from culens.filters.framework.traits import Traits
from culens.model.colour import SRGB
from culens.model.samples import FLOAT32, UINT8
from tests.filters.pictures import picture
from tests.support.device_arrays import OnCard, from_card

# Milliseconds for 3840×2160 on an H200, from docs/performance.md.
SLOWEST = [
    ("deconvolve:sigma=5,iterations=50", UINT8, 15.9),
    ("deconvolve:sigma=2,iterations=20", UINT8, 4.9),
    ("nl_means:patch_radius=4,search_radius=15", UINT8, 14.2),
    ("bilateral:radius=25", FLOAT32, 7.3),
    ("median:radius=50", FLOAT32, 7.6),
    ("median:radius=50", UINT8, 2.5),
    ("denoise", UINT8, 3.1),
    ("lens_blur:radius=100", UINT8, 2.7),
    ("guided:radius=250", UINT8, 2.5),
    ("canny:sigma=20", UINT8, 2.3),
    ("motion_blur:length=250", UINT8, 1.8),
    ("kuwahara:radius=50", UINT8, 0.9),
]
OLD_CARD = 100  # times slower


class Watched(Rehearsal):
    has_watchdog = True
    batches = 1

    def _wait(self):
        self.batches += 1


def batches_of(step, size, depth):
    watched = Watched()
    for node in plan(as_edit([step]).steps, Traits(*size, 3, False, depth, SRGB))[1:]:
        run_node(watched, node, [*map(surface_for, node.inputs)], surface_for(node))
    return watched.batches


@pytest.mark.parametrize(("step", "depth", "milliseconds"), SLOWEST)
def test_an_old_card_gets_about_a_second_of_work_at_a_time(step, depth, milliseconds):
    for width, height in (6000, 4000), (25000, 20000):
        seconds = OLD_CARD * milliseconds / 1000 * width * height / (3840 * 2160)
        assert seconds / batches_of(step, (width, height), depth) < 1
    assert batches_of(step, (320, 240), depth) == 1


@pytest.mark.parametrize(
    ("step", "depth"),
    [
        ("bilateral", "uint8"),
        ("median:radius=5", "uint16"),
        ("lens_blur", "uint8"),
        ("kuwahara", "uint8"),
        ("canny", "uint8"),
        ("clahe", "uint8"),
        *[
            pytest.param(name, "uint8", marks=pytest.mark.long_when_emulated)
            for name in ("nl_means", "deconvolve:iterations=2", "denoise")
        ],
    ],
)
@pytest.mark.parametrize(
    "engine", ["emulated", pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True
)
def test_bands_give_the_same_bits_and_only_a_watchdog_gets_them(engine, monkeypatch, step, depth):
    device, pixels = engine.device, picture(depth)
    batches, enqueue, wait = [[]], Queue._enqueue, Queue._wait
    monkeypatch.setattr(Queue, "_enqueue", lambda *a: (batches[-1].append(a[3][1]), enqueue(*a)))
    monkeypatch.setattr(Queue, "_wait", lambda queue: (batches.append([]), wait(queue)))
    monkeypatch.setattr(gpu, "MOST_OPERATIONS", 1)
    monkeypatch.setattr(device, "has_watchdog", False)
    whole = culens.apply(pixels, step)
    (rows,) = batches
    assert max(rows) > 1

    batches[:] = [[]]
    monkeypatch.setattr(device, "has_watchdog", True)
    assert np.array_equal(culens.apply(pixels, step), whole)
    assert [batch for batch in batches if batch] == [[1]] * sum(rows)

    batches[:] = [[]]
    assert np.array_equal(from_card(device, culens.apply(OnCard(device, pixels), step)), whole)
    assert len(batches) >= max(rows)
