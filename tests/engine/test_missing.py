"""Missing values stay missing and reach no valid one, and a last channel can be data."""

import cv2
import numpy as np
import pytest
from scipy import ndimage

import culens
from culens.edit.step import Step, parse_step
from culens.engine.cpu import CpuEngine
from culens.engine.native import traits_of
from culens.engine.screen import reduced
from culens.model.image import Metadata
from culens.render.live import LiveSource
from tests.files.pictures import difference, noise
from tests.filters.grid import by_name, typical
from tests.support.device_arrays import OnCard, from_card
from tests.support.rendering import render_still

SIZE = 40, 52
HOLES = np.zeros(SIZE, bool)
HOLES[12:24, 20:34] = HOLES[3, 5] = HOLES[30:, :2] = True
HOLES[17, 26] = False  # an island
# One of each way to stand in for a missing value. g++ would take minutes over all filters.
EMULATED = ("gaussian_blur", "median", "resize", "otsu", "threshold")


def run(engine, image, *steps):
    image = image if isinstance(image, culens.Image) else culens.Image(image)
    stack = tuple(parse_step(step) if isinstance(step, str) else step for step in steps)
    return render_still(engine, image, stack).pixels


def holed(pixels, value=np.nan):
    pixels = pixels.copy()
    pixels[HOLES] = value
    return pixels


@pytest.mark.parametrize("step", ["invert", "flip", "rotate:degrees=90", "sobel", "box_blur"])
def test_the_cpu_searches_a_whole_picture_at_most_once(step, monkeypatch):
    pixels, sum_of, searched = np.zeros((400, 200, 3), np.float32), cv2.sumElems, []
    monkeypatch.setattr(cv2, "sumElems", lambda part: searched.append(part.size) or sum_of(part))
    culens.apply(pixels, step, engine="cpu")
    assert searched.count(pixels.size) == (step in ("sobel", "box_blur"))


@pytest.mark.parametrize("far_away", [0.5, np.nan])
def test_point_steps_without_a_search_fill_as_the_whole_picture_asks(far_away):
    pixels = np.full((400, 200, 3), 0.5, np.float32)
    pixels[0, 0, 0], pixels[-1, -1, 0] = np.inf, far_away
    result = culens.apply(pixels, "sepia", engine="cpu")
    fill = np.nan if np.isnan(far_away) else np.inf
    np.testing.assert_array_equal(result[0, 0], [np.inf, fill, fill])


def catalogue():
    for name in by_name():
        yield "cpu", name
        yield pytest.param("gpu", name, marks=pytest.mark.gpu)
        yield pytest.param("emulated", name, marks=[pytest.mark.long] * (name not in EMULATED))


@pytest.mark.parametrize(("engine", "name"), list(catalogue()), indirect=["engine"])
def test_holes_in_a_flat_picture_change_nothing_around_them(engine, name):
    step, flat = Step(typical(by_name()[name])), np.full((*SIZE, 3), 0.6, np.float32)
    result, whole = run(engine, holed(flat), step), run(engine, flat, step)
    is_missing = np.isnan(result).any(axis=2)
    # A turned picture fades into its black corners.
    counts = ~is_missing & (np.abs(whole[..., 0] - 0.6) < 1e-5 if name == "rotate" else True)
    assert difference(result[counts], whole[counts]) < 1e-4
    if step.filter._missing == "resample":
        assert np.array_equal(is_missing, run(engine, HOLES.astype("f4"), step) > 0.5)
    elif name == "heal":  # a spot replaces what it covers
        assert 0 < is_missing.sum() == (is_missing & HOLES).sum() < HOLES.sum()
    else:
        assert np.array_equal(is_missing, HOLES)


@pytest.mark.parametrize("channels", [1, 4])
def test_averages_are_of_the_valid_pixels_alone(engine, channels):
    pixels = noise(channels, np.float32, SIZE).reshape(*SIZE, -1)
    weights = ~HOLES * (pixels[..., 3] if channels == 4 else 1.0)
    sums, shares = (
        ndimage.uniform_filter(each, 7, mode="nearest")
        for each in (pixels[..., 0] * weights, weights)
    )
    pixels[HOLES, :3] = np.inf
    result = run(engine, pixels, "box_blur:radius=3")[..., 0]
    assert difference(result[~HOLES], sums[~HOLES] / shares[~HOLES]) < 1e-5
    assert np.isposinf(result[HOLES]).all()


def test_the_edge_of_a_hole_is_as_the_edge_of_the_picture(engine):
    pixels = noise(3, np.float32, SIZE)
    cut = pixels.copy()
    cut[:, 30:] = np.nan
    assert np.array_equal(run(engine, cut, "median")[:, :30], run(engine, pixels[:, :30], "median"))


def test_engines_take_the_same_of_equally_near_pixels(engine):
    pixels = noise(3, np.float32, SIZE)
    pixels[np.random.default_rng(1).random(pixels.shape) < 0.6] = np.nan
    results = [run(each, pixels, "median") for each in (engine, CpuEngine())]
    assert np.array_equal(np.isnan(results[0]), np.isnan(pixels))
    assert np.array_equal(*results, equal_nan=True)


def test_opacity_keeps_what_is_missing_on_either_side(engine):
    result = run(engine, holed(np.full(SIZE, 280, "f4")), "flip:opacity=0.5")
    assert np.array_equal(np.isnan(result), HOLES | HOLES[:, ::-1])
    assert (result[~np.isnan(result)] == 280).all()


def test_a_colour_that_is_mixed_from_a_missing_one_is_missing(engine):
    pixels = noise(3, np.float32, SIZE)
    pixels[HOLES, 1] = np.nan
    assert np.array_equal(np.isnan(run(engine, pixels, "invert")), np.isnan(pixels))
    assert np.isnan(run(engine, pixels, "hue_saturation:hue=40")[HOLES]).all()


def test_an_overflowed_highlight_stays_bright_when_shrunk():
    result = run(CpuEngine(), holed(np.full(SIZE, 0.5, "f4"), np.inf), "resize:scale=0.5")
    assert np.isposinf(result[8, 12])


@pytest.mark.parametrize("text", ["gaussian_blur", "median", "flip", "invert:enabled=false"])
@pytest.mark.parametrize("dtype", ["u1", "i4", "f8"])
def test_a_masked_array_comes_back_masked(text, dtype):
    given = np.ma.MaskedArray(holed(np.full(SIZE, 100, dtype), 7), HOLES, fill_value=9)
    result = culens.apply(given, text, engine="cpu")
    assert np.array_equal(result.mask, HOLES[:, ::-1] if text == "flip" else HOLES)
    assert (result.dtype, result.fill_value) == (given.dtype, 9)
    assert np.abs(result - 100.0).max() < 1e-3


def test_bytes_with_a_mask_have_the_histogram_of_bytes():
    pixels = noise(1, np.uint8, SIZE) // 3
    results = [culens.apply(each, "clahe", engine="cpu") for each in (pixels, np.ma.array(pixels))]
    assert np.array_equal(*results)


def test_a_declared_value_goes_where_the_pixels_cannot_have_it():
    image = culens.Image(np.zeros(SIZE, "u1"), _metadata=Metadata(no_data=-9999.0))
    assert (run(CpuEngine(), image, "invert") == 255).all()


def test_a_valid_value_never_becomes_the_declared_one():
    image = culens.Image(holed(np.full(SIZE, 255, "u1"), 0), _metadata=Metadata(no_data=0))
    assert np.array_equal(run(CpuEngine(), image, "invert"), ~HOLES)


def test_an_image_is_searched_again_after_its_pixels_change():
    image = culens.Image(np.ones(SIZE, "f4"))
    culens.apply(image, "box_blur", engine="cpu")
    image.pixels[HOLES] = np.nan
    assert np.array_equal(np.isnan(culens.apply(image, "box_blur", engine="cpu").pixels), HOLES)


@pytest.mark.parametrize("size", [SIZE, (520, 512)])
def test_a_device_array_keeps_its_holes(device, size):
    pixels = np.full(size, 280, np.float32)
    pixels[-3, -2] = np.nan
    result = from_card(device, culens.apply(OnCard(device, pixels), "box_blur:radius=1"))
    assert np.allclose(result, pixels, rtol=1e-6, equal_nan=True)


@pytest.mark.parametrize("text", ["median:radius=12", "gaussian_blur"])
def test_chunks_with_and_without_holes_join(text):
    array = pytest.importorskip("dask.array")
    pixels = noise(1, np.float32, (70, 300))
    pixels[20:60, 60:130] = np.nan
    given = np.ma.MaskedArray(np.nan_to_num(pixels, nan=7), np.isnan(pixels))
    for each in pixels, given:
        result = culens.apply(
            array.from_array(each, 64, asarray=False), text, engine="cpu"
        ).compute()
        assert type(result) is type(each)
        expected = culens.apply(pixels, text, engine="cpu")
        assert np.array_equal(np.ma.filled(result, np.nan), expected, equal_nan=True)


@pytest.mark.parametrize("channels", [1, 4])
def test_a_preview_averages_valid_pixels(channels):
    pixels = holed(np.full((*SIZE, channels), 0.6, "f4"))
    small = reduced(pixels, traits_of(culens.Image(pixels)), (13, 10))
    assert np.isnan(small[4, 6]).all()
    assert np.nanmax(np.abs(small - 0.6)) < 1e-6


@pytest.mark.parametrize("blend", ["normal", "lighten"])
def test_opacity_mixes_glow_as_light(engine, blend):
    def light(pixels):
        return pixels[..., :3] * np.where(pixels[..., 3:] == 0, 1, pixels[..., 3:])

    pixels = noise(4, np.float32, SIZE)
    pixels[:, 20:, 3] = 0
    glow = culens.Image(pixels, linear=True, _metadata=Metadata(emits_light=True))
    full = light(run(engine, glow, "box_blur:radius=3"))
    full = full if blend == "normal" else np.maximum(full, light(pixels))
    result = run(engine, glow, f"box_blur:radius=3,opacity=0.25,@blend={blend}")
    assert difference(light(result), 0.75 * light(pixels) + 0.25 * full) < 1e-5


@pytest.mark.parametrize(
    ("channels", "steps"),
    [(4, ("invert", "box_blur:radius=3,opacity=0.5")), (2, ("median", "resize:scale=0.5"))],
)
def test_a_data_channel_is_filtered_as_a_colour_is(engine, channels, steps):
    pixels = noise(channels, np.float32, SIZE) * 20 - 10
    pixels[HOLES, -1] = np.nan
    result = run(engine, culens.Image(pixels, value_range=(-10, 10), alpha=False), *steps)
    for index in 0, -1:
        alone = run(engine, culens.Image(pixels[..., index], value_range=(-10, 10)), *steps)
        assert np.allclose(result[..., index], alone, atol=1e-4, equal_nan=True)


@pytest.mark.parametrize("name", [name for name in by_name() if name != "cutout"])
def test_no_filter_weights_colour_by_a_data_channel(name):
    pixels, step = noise(4, np.uint8, SIZE), Step(typical(by_name()[name]))
    result = run(CpuEngine(), culens.Image(pixels, alpha=False), step)
    assert np.array_equal(result[..., :3], run(CpuEngine(), pixels[..., :3], step))


def test_a_shown_last_channel_that_strays_is_data(device):
    flow = noise(2, np.float32, SIZE) * [1, 30]
    flow[0, 0] = np.nan
    for given in flow, OnCard(device, flow):
        source = LiveSource("hwc", "rgb")
        source.push(given)
        traits = traits_of(shown := source.frame(0))
        assert (traits.alpha, traits.data_channel, traits.missing) == (False, True, "nan")
        assert shown.value_range[1] == pytest.approx(np.nanmax(flow))
        assert np.allclose(np.asarray(shown), flow, atol=1e-4, equal_nan=True)


def test_deconvolving_keeps_small_values(engine):
    counts = np.full((9, 9), 300, np.uint32)
    assert np.array_equal(run(engine, counts, "deconvolve"), counts)
