"""The same bits from each way in which pixels are stored, and from each generation's code."""

import dataclasses

import numpy as np
import pytest

import culens
from culens.edit.step import Step, parse_step
from culens.engine.cuda.engine import shared_queue
from culens.engine.cuda.library import Library
from culens.filters.framework.geometry import GeometryFilter
from tests.edit.masks.examples import RADIAL
from tests.filters.grid import by_name, settings, typical
from tests.filters.pictures import picture
from tests.support.device_arrays import OnCard, from_card

ON_BYTES = ["gaussian_blur", "box_blur", "median:radius=2", "median:radius=5", "morphology"]
EDGE_READERS = [*ON_BYTES, "gaussian_blur:sigma=9", "morphology:radius=20", "sobel", "bilateral"]


def assert_packed_agrees(device, filter, sizes):
    """A host array is widened to four channels, and a device array is read where it lies."""
    for size in sizes:
        flat = np.full((*size[::-1], 3), (255, 0, 254), np.uint8)
        for pixels in picture(size=size), flat:
            found = from_card(device, culens.apply(OnCard(device, pixels), filter))
            assert np.array_equal(found, culens.apply(pixels, filter, engine="cuda")), filter


@pytest.mark.parametrize("text", EDGE_READERS)
def test_packed_rgb_is_read_and_written_in_place(device, text):
    assert_packed_agrees(device, text, [(4, 3), (140, 37)])


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["gpu"], indirect=True)
@pytest.mark.parametrize("name", by_name())
def test_every_setting_takes_packed_rgb(device, name):
    for filter in settings(by_name()[name]):
        assert_packed_agrees(device, filter, [(1100, 141)])


_MIXED = [name for name, kind in by_name().items() if not issubclass(kind, GeometryFilter)]


@pytest.mark.parametrize(
    ("device", "name"),
    [
        *(pytest.param("gpu", name, marks=pytest.mark.gpu) for name in _MIXED),
        *(pytest.param("emulated", n, marks=[pytest.mark.long] * (n != "clahe")) for n in _MIXED),
    ],
    indirect=["device"],
)
def test_a_step_is_mixed_between_the_floats_of_mid_stack(device, name):
    filter, mask = typical(by_name()[name]), {"parts": [RADIAL]}
    for step in Step(filter, opacity=0.9), Step(filter, mask=mask):
        stack = "box_blur:radius=1", step, "box_blur:radius=1"
        found, wanted = (culens.apply(picture(), *stack, engine=each) for each in ("cuda", "cpu"))
        # A threshold can fall the other way for single pixels.
        assert (np.abs(found.astype(int) - wanted) > 1).mean() < 0.01


@pytest.mark.parametrize(
    ("device", "architecture"),
    [("emulated", 750), *(pytest.param("gpu", a, marks=pytest.mark.gpu) for a in (500, 750, 860))],
    indirect=["device"],
)
def test_an_older_card_s_code_gives_the_same_bits(device, architecture, monkeypatch):
    def results():
        texts = ON_BYTES[2::2] if device.name == "Emulated card" else EDGE_READERS
        return [
            culens.apply(picture(depth), parse_step(text), engine="cuda").tobytes()
            for depth in ("uint8", "uint16")
            for text in texts
        ]

    def load_older(program):
        loaded.append(text := f"#define ARCHITECTURE {architecture}\n{program.text}")
        return load(dataclasses.replace(program, text=text))

    wanted, load, loaded = results(), device.load, []
    monkeypatch.setattr(device, "load", load_older)
    with shared_queue(device) as queue:
        monkeypatch.setattr(queue, "library", Library(device))
    assert results() == wanted
    assert loaded
