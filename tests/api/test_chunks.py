"""`culens.apply` on Dask arrays."""

import subprocess
import sys
from pathlib import Path

import cv2
import dask.array
import numpy as np
import pytest

import culens
from culens import Step
from culens.assets import SAMPLE
from culens.model.errors import UsageError
from tests.filters.pictures import unit

PHOTO = cv2.resize(culens.read(SAMPLE).pixels, (460, 330), interpolation=cv2.INTER_AREA)
PHOTO ^= np.random.default_rng(0).integers(0, 16, PHOTO.shape, np.uint8)
PARTS = [
    {"kind": "linear", "from": [0.1, 0.1], "to": [0.8, 0.6]},
    {"kind": "radial", "op": "subtract", "centre": [0.5, 0.4], "radii": [0.2, 0.1]},
    {"kind": "brush", "strokes": [{"points": [[0.1, 0.6], [0.9, 0.5]], "radius": 0.03}]},
    {"kind": "range", "op": "intersect", "channel": "lightness", "stops": [0.2, 0.5, 1, 1]},
]


def off_by(pixels, *steps, chunks=(170, 240, 2), engine="cpu", **options):
    lazy = culens.apply(dask.array.from_array(pixels, chunks), *steps, engine=engine, **options)
    wanted, found = culens.apply(pixels, *steps, engine=engine, **options), lazy.compute()
    assert (lazy.shape, lazy.dtype) == (found.shape, found.dtype) == (wanted.shape, wanted.dtype)
    return np.abs(unit(found) - unit(wanted)).max()


def test_a_step_that_needs_the_whole_picture_is_refused_by_name():
    with pytest.raises(UsageError, match="step 2: clahe needs the whole picture"):
        culens.apply(dask.array.from_array(PHOTO), "invert", "clahe")


def test_missing_values_in_some_chunks_leave_no_seams():
    pixels = unit(PHOTO).astype(np.float32)
    pixels[160:171, 100:250] = np.nan
    steps = "median:radius=2", "box_blur"
    lazy = culens.apply(dask.array.from_array(pixels, (170, 240, 3)), *steps, engine="cpu")
    assert np.array_equal(
        lazy.compute(), culens.apply(pixels, *steps, engine="cpu"), equal_nan=True
    )


def test_positions_hold_through_turns_and_crops(engine):
    steps = (
        "vignette",
        "crop:x=30,y=9,width=400",
        "median",
        "rotate:degrees=90",
        "grain",
        "flip",
        "vignette",
    )
    assert off_by(PHOTO[:150], *steps, chunks=(200, 200, 3), engine=engine.name) == 0


@pytest.mark.parametrize("further", [{}, {"feather": 0.02}, {"refine": {"radius": 0.03}}])
def test_masks_know_their_origin(further):
    steps = (
        "crop:x=11",
        Step("invert", mask={"parts": PARTS, **further}),
        "flip",
        Step("sobel", mask="above"),
    )
    assert off_by(unit(PHOTO).astype(np.float32), *steps, chunks=(120, 160, 3)) == 0


def test_array_masks_wide_blurs_and_chunks_smaller_than_the_reach():
    assert off_by(PHOTO, Step("invert", mask=PHOTO[..., 0] > 128)) == 0
    assert off_by(PHOTO, "gaussian_blur:sigma=12", "pixelate:size=7") == 0
    assert off_by(PHOTO[:60, :200], "gaussian_blur:sigma=5", chunks=(30, 10, 3)) == 0


def test_layouts_and_batches():
    assert off_by(PHOTO[..., 0], "colormap", chunks=200) == 0
    assert (
        off_by(PHOTO.transpose(2, 0, 1), "sepia", "sobel", chunks=200, layout="chw", order="bgr")
        == 0
    )
    assert off_by(PHOTO.transpose(2, 0, 1), "median", chunks=(2, 200, 200), layout="nhwc") == 0


def test_nothing_runs_until_it_is_asked_for_and_no_size_is_too_large():
    huge = culens.apply(
        dask.array.zeros((40_000, 40_000), dtype=np.uint8, chunks=2000), "median", "invert"
    )
    assert huge[:2, -2:].compute().tolist() == [[255, 255]] * 2


def test_on_a_cluster_of_processes():
    from distributed import Client, LocalCluster

    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": None,
        "host": "127.0.0.1",
    }
    with LocalCluster(**options) as cluster, Client(cluster):
        assert (
            off_by(PHOTO, Step("unsharp_mask", mask={"parts": PARTS[1:2]}), "colormap", "flip") == 0
        )


def test_the_example_maps_a_preset_over_files(tmp_path):
    (tmp_path / "in").mkdir()
    culens.write(tmp_path / "in/a.png", PHOTO)
    (tmp_path / "in/b.png").touch()
    culens.write_preset(tmp_path / "look.json", ["invert"])
    example = Path(__file__).parents[2] / "examples/many_files.py"
    done = subprocess.run(
        [sys.executable, example, "look.json", "in", "out"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert "b.png: the file is empty" in done.stdout, done.stderr
    assert np.array_equal(culens.read(tmp_path / "out/a.png"), 255 - PHOTO)


def test_other_calls_ask_for_it_to_be_computed():
    lazy = dask.array.zeros((9, 9, 3))
    with pytest.raises(UsageError, match=r"a Dask array; call its compute\(\)"):
        culens.compare(lazy, lazy)


@pytest.mark.parametrize("step", [Step("invert", mask={"parts": PARTS}), "median", "flip"])
def test_empty_chunks_are_passed_over(step):
    chunks = (0, 2, 0), (0, 20, 0, 30), (25, 0, 35, 0), (3, 0)
    batch = np.stack([PHOTO[:50, :60], PHOTO[50:100, :60]])
    assert off_by(batch, step, chunks=chunks, layout="nhwc") == 0
