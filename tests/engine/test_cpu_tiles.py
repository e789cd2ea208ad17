from concurrent.futures import CancelledError
from contextvars import copy_context
from itertools import count as counter

import cv2
import numpy as np
import pytest
from scipy import ndimage

import culens
from culens.edit.step import parse_step
from culens.engine import cpu
from culens.engine.cpu import CpuEngine
from culens.filters.framework.channels import converted, converted_at_once
from culens.filters.framework.strips import fill_rows, is_cancelled
from culens.model.samples import UINT8, from_unit
from tests.files.pictures import noise
from tests.filters.pictures import picture, unit
from tests.filters.references import REFERENCES
from tests.filters.tolerances import assert_near

STEPS = ["gaussian_blur:sigma=2", "unsharp_mask:amount=3,opacity=0.7", "invert"]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_a_large_picture_runs_in_tiles_and_gives_the_same(monkeypatch, dtype):
    pixels, whole, sizes = noise(3, dtype, (2101, 530)), cpu._run_whole, []
    monkeypatch.setattr(cv2, "getNumberOfCPUs", lambda: 2)
    monkeypatch.setattr(
        cpu, "_run_whole", lambda plan, dtype: (sizes.append(plan), whole(plan, dtype))[1]
    )
    in_tiles = culens.apply(pixels, *STEPS, engine="cpu")
    assert len(sizes) > 1
    monkeypatch.setattr(cpu, "_MOST_OVERLAP", 0)
    assert np.array_equal(in_tiles, culens.apply(pixels, *STEPS, engine="cpu"))


@pytest.mark.parametrize(
    "step",
    [
        "bilateral:radius=3",
        "nl_means:patch_radius=2,search_radius=2",
        "median:radius=4",
        "resize:scale=0.3",
    ],
)
def test_tiles_join_as_the_reference_has_it(step):
    pixels, filter = picture("float32", 4, (530, 170)), parse_step(step).filter
    pixels[..., :3] -= 0.3
    pixels[:, :170, 0] = 0.25
    result = culens.apply(pixels, filter, engine="cpu")
    expected = REFERENCES[filter.name](unit(pixels), filter, "float32")
    assert_near(result, expected, filter, "float32", CpuEngine())


def test_the_blocks_of_running_sums_leave_each_other_whole():
    pixels, filter = noise(3, np.float32, (800, 1100)), parse_step("box_blur:radius=9").filter
    expected = ndimage.uniform_filter(pixels.astype(float), 19, mode="nearest", axes=(0, 1))
    assert_near(
        culens.apply(pixels, filter, engine="cpu"), expected, filter, "float32", CpuEngine()
    )


def test_the_memory_that_a_resize_asks_for_follows_its_result(monkeypatch):
    pixels = noise(3, np.uint8, (500, 500))
    monkeypatch.setattr(cpu, "_ALWAYS_FITS_BYTES", 0)
    monkeypatch.setattr(cpu, "_free_bytes", lambda: pixels.nbytes)
    assert culens.apply(pixels, "resize:scale=0.1", engine="cpu").shape == (50, 50, 3)
    with pytest.raises(culens.CulensError, match="this stack needs about"):
        culens.apply(pixels, "resize:scale=0.5", engine="cpu")


def test_floats_become_the_same_bytes_either_way():
    ties = np.arange(-4, 520, dtype=np.float32) / 510
    extremes = np.float32([np.nan, np.inf, -np.inf, 3e38, -3e38])
    row = np.hstack([extremes, ties, np.nextafter(ties, 2), np.nextafter(ties, -2), extremes])
    values = row.reshape(1, -1, 1)
    assert np.array_equal(converted(values, UINT8), from_unit(values, UINT8))


@pytest.mark.parametrize("step", ["nl_means", "bilateral"])
def test_a_slow_strip_can_be_cancelled_midway(step):
    asked, context = counter(), copy_context()
    context.run(is_cancelled.set, lambda: next(asked) > 10)
    with pytest.raises(CancelledError):
        context.run(culens.apply, noise(4, np.float32), step, engine="cpu")


def test_workers_see_the_callers_cancellation():
    def never():
        return False

    context = copy_context()
    context.run(is_cancelled.set, never)
    assert context.run(fill_rows, 9, 1, lambda *_: np.array([is_cancelled.get() is never])).all()


@pytest.mark.parametrize("repeats", [1, 41])
def test_any_float_becomes_the_right_byte(repeats):
    values = np.tile(np.float32([np.nan, np.inf, -np.inf, 1e20, -1e20, -0.5, 0.2, 1.5]), repeats)
    result = converted_at_once(values.reshape(1, -1, 1), UINT8)
    assert result.ravel().tolist() == [0, 255, 0, 255, 0, 0, 51, 255] * repeats
