"""Counts and labels in signed and wide integers."""

import json

import dask.array
import numpy as np
import pytest
import tifffile
from scipy import ndimage

import culens
from culens import Step
from tests.filters.grid import by_name, typical
from tests.support.device_arrays import OnCard, from_card

TYPES = "int8", "int16", "int32", "int64", "uint32", "uint64"
LABELS = np.random.default_rng(0).integers(0, 20, (24, 32))


def counts(dtype):
    """Small values above, and below them the largest that must be exact."""
    limits = np.iinfo(dtype)
    low, high = max(limits.min, 1 - 2**24), min(limits.max, 2**24 - 1)
    values = np.random.default_rng(1).integers(low, high + 1, LABELS.shape)
    values[:12] = LABELS[:12] - 10 * (low < 0)
    values[-4:, :8], values[-4:, -8:] = low, high
    return values.astype(dtype)


def median(values):
    return ndimage.median_filter(values, 3, mode="nearest")


@pytest.mark.parametrize("dtype", TYPES)
def test_filters_that_pick_values_give_them_exactly(engine, dtype):
    values, chosen = counts(dtype), LABELS < 10
    for steps, wanted in [
        (["median:radius=1"], median(values)),
        (["morphology:operation=dilate,radius=1"], ndimage.maximum_filter(values, 3)),
        (
            ["median:radius=1", "resize:scale=2,method=nearest"],
            median(values).repeat(2, 0).repeat(2, 1),
        ),
        (["sobel:opacity=0"], values),
    ]:
        found = culens.apply(values, steps, engine=engine.name)
        assert (found.dtype, found.tolist()) == (dtype, wanted.tolist()), steps
    masked = culens.apply(values, Step("median:radius=1", mask=chosen), engine=engine.name)
    assert np.array_equal(masked, np.where(chosen, median(values), values))


@pytest.mark.parametrize("dtype", ["int16", "int32", "int64", "uint64"])
def test_device_and_dask_arrays_are_exact_too(device, dtype):
    values = counts(dtype)
    found = from_card(device, culens.apply(OnCard(device, values), "median:radius=1"))
    assert np.array_equal(found, median(values))
    lazy = culens.apply(dask.array.from_array(values, 16), "median:radius=1", engine="cpu")
    assert np.array_equal(lazy.compute(), median(values))


@pytest.mark.parametrize("dtype", ["int32", "uint64"])
def test_a_result_stops_at_its_types_limits(device, dtype):
    limits = np.iinfo(dtype)
    values = np.array([[limits.min, 7, limits.max, 7]], dtype)
    step = "convolve:matrix=0 0 0; 0 2 0; 0 0 0,normalize=false"
    on_card = from_card(device, culens.apply(OnCard(device, values), step))
    for found in on_card, culens.apply(values, step, engine="cpu"):
        assert found[0].tolist() == [limits.min, 14, pytest.approx(limits.max, rel=1e-15), 14]


@pytest.mark.parametrize("name", by_name())
def test_every_filter_takes_counts_as_it_takes_floats(name):
    values, filter = (LABELS * 1000 - 3000).astype(np.int32), typical(by_name()[name])
    floats = culens.apply(np.float32(values / 65536), filter, engine="cpu")
    assert np.array_equal(culens.apply(values, filter, engine="cpu"), np.rint(floats * 65536))


@pytest.mark.parametrize("step", ["gaussian_blur", "box_blur", "resize:scale=0.7", "bilateral"])
def test_an_average_of_one_value_is_that_value(engine, step):
    for value in 1, -100, 1_000_003:
        found = culens.apply(np.full(LABELS.shape, value), step, engine=engine.name)
        assert np.unique(found).tolist() == [value]


def test_a_share_of_a_step_is_rounded_once(engine):
    found = culens.apply(LABELS * 4, "median:radius=1,opacity=0.25", engine=engine.name)
    assert np.array_equal(found, 3 * LABELS + median(LABELS))


@pytest.mark.parametrize("dtype", TYPES[2:])
def test_files_are_exact(command, dtype):
    np.save("a.npy", values := counts(dtype))
    tifffile.imwrite("a.tif", values)
    for name in "a.npy", "a.tif":
        options = "--engine", "cpu", "--overwrite"
        assert command("apply", name, "-o", "b.tif", "-f", "median:radius=1", *options)[0] == 0
        found = tifffile.imread("b.tif")
        assert (found.dtype, found.tolist()) == (dtype, median(values).tolist())


def test_counts_stay_in_a_smaller_picture_and_in_16_bits(command):
    np.save("flat.npy", np.full(LABELS.shape, -1_000_000))
    assert command("apply", "flat.npy", "-o", "flat.tif", "--long-edge", "16")[0] == 0
    assert np.unique(tifffile.imread("flat.tif")).tolist() == [-1_000_000]
    np.save("a.npy", values := 65535 - LABELS * 3449)
    assert command("apply", "a.npy", "-o", "a.png", "-f", "median:radius=1")[0] == 0
    assert np.array_equal(culens.read("a.png").pixels, median(values))
    culens.write("b.png", values)
    assert np.array_equal(culens.read("b.png").pixels, values)


@pytest.mark.parametrize(
    ("dtype", "span"), [("int32", 2**16), ("int64", 2**16), ("uint64", 2**16), ("uint32", 2**32)]
)
def test_compare_sees_a_single_count(engine, dtype, span):
    reference = counts(dtype)
    test = reference.copy()
    test[-1, -1] -= 1
    test[0, 0] += 3
    found = culens.compare(reference, test, engine=engine.name)
    assert (found.max * span, found.mae * span) == (3, pytest.approx(4 / test.size))
    assert found.psnr == pytest.approx(10 * np.log10(span**2 * test.size / 10))
    assert found.map("signed")[-1, -1] * span == -1


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint32", "int32", "float32"])
def test_the_same_labels_are_equal_in_any_type(device, dtype):
    own = LABELS.astype(dtype)
    for pair in (own, LABELS), (OnCard(device, LABELS), OnCard(device, own)):
        assert culens.compare(*pair).max == 0
    assert culens.compare(own + 1, LABELS, engine="cpu").max == 1 / 65536


def test_the_command_tells_label_maps_apart(command):
    np.save("a.npy", LABELS)
    tifffile.imwrite("b.tif", LABELS[::-1].astype(np.int32))
    status, output, _ = command("compare", "a.npy", "b.tif", "--require", "max==0", "--json")
    scores = json.loads(output)
    assert (status, scores["max"]) == (1, np.abs(LABELS - LABELS[::-1]).max() / 65536)
    assert (scores["ssim"] < 1, scores["flip"] > 0) == (True, True)
    assert command("compare", "a.npy", "a.npy", "--require", "max==0")[0] == 0
