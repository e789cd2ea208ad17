"""Device arrays that kernels use where they lie, alone and in batches, beside the host's way."""

import numpy as np
import pytest

import culens
from culens.engine.cuda import driver, graph
from tests.edit.masks.examples import BRUSH, RADIAL, RANGE, mask
from tests.filters.grid import by_name, typical
from tests.filters.pictures import picture
from tests.support.device_arrays import OnCard, from_card

# The type, the channels, the layout, the order and the width.
FORMS = [
    ("uint8", 1, "nhwc", "rgb", 140),
    ("float32", 3, "nchw", "rgb", 140),
    ("uint16", 3, "nhwc", "bgr", 140),
    ("float32", 1, "nchw", "rgb", 137),
    ("uint8", 3, "nhwc", "rgb", 137),
    ("uint8", 4, "nchw", "bgr", 140),
    ("uint16", 1, "nhwc", "rgb", 140),
    ("float32", 2, "nhwc", "rgb", 140),
    ("uint8", 3, "nhwc", "rgb", 140),
    ("float32", 4, "nhwc", "rgb", 138),
]


def batch_of(dtype, channels, layout, width, count=2):
    first = picture(dtype, channels, (width, 52))
    batch = np.array([np.roll(first, 31 * index, axis=1) for index in range(count)])
    return np.ascontiguousarray(batch.transpose(0, 3, 1, 2) if layout == "nchw" else batch)


def assert_as_on_host(device, batch, steps, layout="nhwc", order="rgb"):
    result = culens.apply(OnCard(device, batch), steps, layout=layout, order=order)
    wanted = [culens.apply(each, steps, layout=layout[1:], order=order) for each in batch]
    np.testing.assert_array_equal(from_card(device, result), wanted)


def assert_form(device, name, form):
    dtype, channels, layout, order, width = form
    batch = batch_of(dtype, channels, layout, width)
    assert_as_on_host(device, batch, typical(by_name()[name]), layout, order)
    if dtype == "float32":
        batch[1].flat[[5, 3000, 3001]] = np.nan
        assert_as_on_host(device, batch, typical(by_name()[name]), layout, order)


@pytest.mark.parametrize(("turn", "name"), list(enumerate(by_name())))
def test_each_filter_in_one_form(emulated_device, turn, name):
    assert_form(emulated_device, name, FORMS[turn % len(FORMS)])


@pytest.mark.gpu
@pytest.mark.parametrize("form", FORMS[:6], ids=str)
@pytest.mark.parametrize("name", by_name())
def test_each_filter_in_each_form(name, form):
    assert_form(driver.open_device(), name, form)


@pytest.mark.parametrize(
    "step",
    [
        *("gaussian_blur:sigma=9", "box_blur:radius=12", "box_blur:radius=2", "median:radius=1"),
        *("morphology:radius=2", "morphology:radius=17,operation=open", "rotate:degrees=90"),
    ],
)
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_grey_takes_its_own_ways(device, dtype, step):
    assert_as_on_host(device, batch_of(dtype, 1, "nhwc", 140, count=1), step)


def test_a_batch_is_one_launch_a_kernel(emulated_device):
    steps, launches = [culens.Step("exposure:stops=1", mask=mask(RADIAL)), "equalize", "lut"], []
    for count in 2, 5:
        given = OnCard(emulated_device, batch_of("uint8", 3, "nhwc", 140, count))
        before = emulated_device.launches
        culens.apply(given, steps, layout="nhwc")
        launches.append(emulated_device.launches - before)
    culens.apply(batch_of("uint8", 3, "nhwc", 140, 5), steps, layout="nhwc")
    assert launches[0] == launches[1] > 0
    assert emulated_device.launches - before == 2 * launches[1]
    assert_as_on_host(emulated_device, batch_of("uint8", 3, "nhwc", 140, 3), steps)


@pytest.mark.parametrize(
    "options",
    [
        {"mask": mask(RADIAL, RANGE, feather=0.02, refine={})},
        {"mask": mask(BRUSH)},
        {"mask": mask(RADIAL, feather=0.02, invert=True)},
        {"mask": mask(RADIAL), "invert_mask": True},
    ],
    ids=["softened", "brush", "inverted", "outside"],
)
def test_a_batch_takes_any_mask(device, options):
    step = culens.Step("gaussian_blur:sigma=2", **options)
    assert_as_on_host(device, batch_of("uint8", 3, "nhwc", 140, 2), step)


def test_a_large_batch_goes_in_parts(device, monkeypatch):
    monkeypatch.setattr(graph, "_MOST_PICTURES", 2)
    assert_as_on_host(device, batch_of("uint8", 3, "nhwc", 140, 5), "equalize")


def test_a_missing_value_is_forgotten_with_its_array(emulated_device):
    device, batch = emulated_device, batch_of("float32", 3, "nchw", 140)
    spoilt = np.where(np.indices(batch.shape)[3] == 7, np.nan, batch)
    for each in spoilt, batch, spoilt:
        assert_as_on_host(device, each, "gaussian_blur:sigma=1", "nchw")
    given = OnCard(device, batch)
    for launches in 2, 1:  # the call after one with a missing value searches first
        before = device.launches
        culens.apply(given, "gaussian_blur:sigma=1", layout="nchw")
        assert device.launches - before == launches


def test_a_changed_table_is_read_again(device, tmp_path):
    for top in 1, 0.25:
        (cube := tmp_path / "a.cube").write_text(f"LUT_1D_SIZE 2\n0 0 0\n{top} {top} {top}\n")
        assert_as_on_host(device, batch_of("uint8", 3, "nhwc", 140), f"lut:file={cube}")
