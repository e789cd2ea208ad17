"""From a sensor's samples to a picture, on each engine, against the light that fell on it."""

from dataclasses import replace

import numpy as np
import pytest
import skimage.data
from scipy import ndimage

import culens
from culens.engine.choice import open_engine
from culens.engine.cpu import CpuEngine
from culens.filters.raw import sensor_light
from culens.filters.raw.fringes import fringes_of
from culens.filters.raw.highlights import restored
from culens.model.sensor import Calibration, Sensor
from culens.model.temperature import SRGB_TO_XYZ, as_shot
from culens.render.developing import developed, prepare
from tests.filters.references.maths import decode, encode
from tests.support.raw_files import NEUTRAL, PATTERNS, sensor_seeing, undeveloped

CAMERA = np.array([[0.63, 0.33, 0.04], [0.07, 0.92, 0.01], [0.02, 0.09, 0.89]])  # from sRGB
WIDE = (Calibration(6504, (NEUTRAL[:, None] * CAMERA @ np.linalg.inv(SRGB_TO_XYZ)).tolist()),)


def picture_of(engine, sensor, size=None, **settings):
    image = undeveloped(sensor, culens.SourceSettings(**{"raw": "linear"} | settings))
    return developed(image, engine, size).pixels


def blob(colour, peak, size=(96, 128)):
    rows, columns = np.indices(size) - np.reshape(size, (2, 1, 1)) / 2
    return (0.05 + peak * np.exp(-(rows**2 + columns**2) / 30**2))[..., None] * colour


def test_demosaicing_reaches_its_score(engine):
    scores = []
    for name in "astronaut", "coffee", "chelsea", "rocket", "immunohistochemistry":
        values = getattr(skimage.data, name)() / 255
        found = encode(picture_of(engine, sensor_seeing(decode(values))).clip(0, 1))
        scores.append(-10 * np.log10(np.square(found - values)[10:-10, 10:-10].mean()))
    assert np.mean(scores) > 37.8


@pytest.mark.parametrize("size", [(2, 2), (3, 5), (37, 70)])
@pytest.mark.parametrize("pattern", [*PATTERNS, ()])
def test_a_colour_outside_srgb_is_kept_up_to_the_edges(engine, pattern, size):
    colour = np.array([-0.06, 0.3, 0.25])
    sensor = sensor_seeing(np.tile(CAMERA @ colour, (*size, 1)), pattern)
    sensor = replace(sensor, calibrations=WIDE)
    assert np.abs(picture_of(engine, sensor) - colour).max() < 3e-4


@pytest.mark.parametrize("pattern", [PATTERNS[1], (), None])
def test_the_engines_agree_and_tiles_leave_no_seam(device, pattern, monkeypatch):
    light = 3 * decode(skimage.data.coffee()[150:251, 200:335] / 255)
    sensor = sensor_seeing(light, pattern, electrons=5000)
    sensor.samples[40:80:7, 10:90:9] = 16383
    shading = np.random.default_rng(0).uniform(1, 1.3, (3, 4, 3)).astype(np.float32)
    sensor = replace(sensor, shading=shading)
    monkeypatch.setattr(sensor_light, "TILE", (64, 32))
    monkeypatch.setattr("culens.filters.raw.demosaic.TILE", (64, 32))
    engines = CpuEngine(), open_engine("cuda")
    on_cpu, on_card = (picture_of(each, sensor, raw=None).astype(int) for each in engines)
    assert on_cpu.shape == light.shape[: 2 if pattern is None else 3]
    assert np.abs(on_cpu - on_card).max() < 65535 / 255 / 4


def test_a_full_card_leaves_developing_to_the_cpu(emulated_device):
    image = undeveloped(sensor_seeing(blob(1, 0.5).repeat(3, 2)), culens.SourceSettings())
    engine = open_engine()
    on_card = developed(image, engine, stays=True).pixels
    assert not isinstance(on_card, np.ndarray)
    wanted = np.array(on_card, int)
    engine.free_memory()
    emulated_device.capacity = 0
    assert np.abs(developed(image, engine, stays=True).pixels - wanted).max() < 8
    assert "CPU" in engine.notice


@pytest.mark.parametrize("pattern", [PATTERNS[0], (), None])
def test_prepared_samples_stay_on_the_card_for_any_white_balance(device, pattern):
    sensor, engine = sensor_seeing(blob(np.ones(3), 0.5, (300, 400)), pattern), open_engine("cuda")
    prepare(sensor, engine)
    for kelvin in 4000, 7000:
        image = undeveloped(sensor, culens.SourceSettings(raw="linear", temperature=kelvin))
        before = device.counts["uploaded"]
        kept = developed(image, engine, stays=True).pixels
        assert device.counts["uploaded"] - before < sensor.samples.nbytes / 2
        assert np.abs(np.squeeze(kept[:, :]) - developed(image, engine).pixels).max() < 1e-5


def test_shading_is_undone(engine):
    shading = np.float32(1 + np.random.default_rng(0).random((3, 4, 3)) / 4)
    gains = ndimage.zoom(shading, (32, 32, 1), order=1, mode="nearest", grid_mode=True)
    sensor = replace(sensor_seeing(0.3 / gains), shading=shading)
    assert np.abs(picture_of(engine, sensor) - 0.3).max() < 3e-4


def test_hot_and_dead_samples_go_and_a_star_stays(engine):
    light = np.full((40, 64, 3), 0.2)
    light[18:23, 48:53] += 0.7 * np.exp(-np.square(np.indices((5, 5)) - 2).sum(0) / 0.6)[..., None]
    sensor = sensor_seeing(light)
    sensor.samples[[0, 9, 20, 31], [0, 10, 21, 31]], sensor.samples[30, 11] = 16383, 0
    found = picture_of(engine, sensor)
    assert np.abs(found[:, :40] - 0.2).max() < 1e-3
    assert found[20, 50, 0] == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize("pattern", [PATTERNS[0], ()])
@pytest.mark.parametrize(
    ("colour", "peak"),
    [((1, 1, 1), 1.5), ((1, 0.7, 0.5), 1.9), ((0.4, 0.7, 1), 2.6), ((1, 0.2, 0.1), 3.5)],
)
def test_a_highlight_keeps_its_colour_while_a_channel_is_left(engine, pattern, colour, peak):
    light = blob(colour, peak)
    assert (light * NEUTRAL).max() > 1.3
    found = picture_of(engine, sensor_seeing(light, pattern))
    assert np.abs(found / light - 1)[2:-2, 2:-2].max() < 0.04


def test_an_overexposed_portrait_comes_back_without_magenta(engine):
    values = skimage.data.astronaut()[:300, 50:450] / 255
    found = encode(picture_of(engine, sensor_seeing(2 * decode(values))).clip(0, 2) / 2)
    assert 255 * np.sqrt(np.square(found - values).mean()) < 4  # LibRaw's blending has 10
    red, green, blue = ndimage.uniform_filter(found[:250, 260:300], (5, 5, 1)).T
    assert (np.minimum(red, blue) - green).max() < 0.015


def test_no_contour_shows_where_the_last_channel_clips():
    fills = np.float32([[0.9999, 1], [1, 1], [1, 1]])
    rim = np.float32([[1.3, 1.3], [1, 1], [0.7, 0.7]])
    before, after = restored(fills, fills / NEUTRAL[:, None], rim, rim).T
    assert np.abs(before / after - 1).max() < 0.001


def test_a_white_window_in_a_red_wall_and_the_sun_have_no_cast(engine):
    light = np.tile([0.9, 0.15, 0.1], (64, 128, 1))
    light[15:48, 15:48], light[15:48, 79:112] = 1.4, 9
    found = picture_of(engine, sensor_seeing(light))
    assert np.abs(found[20:43, 20:43] - 1.4).max() < 0.02
    assert np.abs(found[20:43, 84:107] - 2).max() < 0.02


def test_noise_at_black_leaves_no_cast(engine):
    sensor = sensor_seeing(np.full((128, 128, 3), 0.001))
    noise = np.random.default_rng(0).normal(0, 40, sensor.samples.shape)
    sensor = replace(sensor, samples=np.rint(sensor.samples + noise).astype(np.uint16))
    assert np.abs(picture_of(engine, sensor).mean(axis=(0, 1)) - 0.001).max() < 3e-4


def test_sharpening_steepens_an_edge_and_spares_noise_and_colour(engine):
    ramp = ndimage.gaussian_filter1d(np.repeat([0.1, 0.4], 96), 1)
    sensor = sensor_seeing(np.tile(ramp[:, None], (96, 1, 3)), electrons=30_000)
    soft, sharp = (picture_of(engine, sensor, sharpening=amount) for amount in (0, 1.5))
    slopes = [np.diff(each[..., 1].mean(axis=0)).max() for each in (soft, sharp)]
    assert slopes[1] > 1.3 * slopes[0]
    assert sharp[:, :80].std() < 1.08 * soft[:, :80].std()
    assert np.allclose(sharp / sharp[..., 1:2], soft / soft[..., 1:2], atol=1e-5)


def test_fringes_are_measured_and_removed(engine):
    grey = ndimage.gaussian_filter(np.random.default_rng(0).random((600, 800)), 2.5)
    grey = 0.3 + 0.05 * (grey - 0.5) / grey.std()
    centre = np.array([299.5, 399.5])
    zooms = (([1 / scale] * 2, centre * (1 - 1 / scale)) for scale in (1.002, 1, 0.9985))
    light = np.dstack([ndimage.affine_transform(grey, *each, mode="nearest") for each in zooms])
    sensor = replace(sensor_seeing(light), calibrations=WIDE)
    assert fringes_of(sensor) == pytest.approx((0.2, -0.15), rel=0.15)
    assert fringes_of(sensor_seeing(np.dstack([grey] * 3), electrons=2000)) == (0, 0)
    plain, found, off = (
        np.ptp(picture_of(engine, sensor, **settings), axis=2).mean()
        for settings in ({}, {"measure_fringes": True}, {"measure_fringes": True, "lens": "none"})
    )
    assert found < 0.4 * plain
    assert off == plain
    tinted = replace(sensor, samples=sensor_seeing(light * (CAMERA @ (1, 0.5, 0.2))).samples)
    mean = picture_of(engine, tinted, measure_fringes=True).mean(axis=(0, 1))
    assert mean == pytest.approx([0.3, 0.15, 0.06], abs=1e-3)


def test_only_the_finished_picture_has_the_file_s_baseline_exposure(engine):
    plain = sensor_seeing(np.full((8, 8, 3), 0.18 / 2**0.5))
    dark = replace(sensor_seeing(np.full((8, 8, 3), 0.045 / 2**0.5)), baseline_exposure=2)
    for sensor in plain, dark:
        assert np.abs(picture_of(engine, sensor, raw=None) / 65535 - encode(0.18)).max() < 1e-3
    assert np.abs(picture_of(engine, dark) - 0.045 / 2**0.5).max() < 1e-4


def test_a_preview_is_the_picture_in_small(engine):
    sensor = sensor_seeing(np.indices((96, 128)).sum(axis=0)[..., None] / 250 * (0.9, 0.6, 0.3))
    whole = picture_of(engine, sensor, temperature=4000).reshape(24, 4, 32, 4, 3).mean(axis=(1, 3))
    assert np.abs(picture_of(engine, sensor, (32, 24), temperature=4000) - whole).max() < 0.01


@pytest.mark.parametrize(
    ("xy", "light"),
    [
        ((0.44757, 0.40745), (2856, 0)),
        ((0.3457, 0.3585), (5001, 9.6)),
        ((0.299, 0.3149), (7504, 9.4)),
    ],
)
def test_the_temperature_is_that_of_the_light_and_undoes_it(xy, light):
    white = np.linalg.solve(SRGB_TO_XYZ, [*xy, 1 - sum(xy)])
    seen = np.tile(white / white[1] * 0.2, (8, 8, 1))
    sensor = Sensor(np.float32(seen), black=(0,) * 3, white=(1,) * 3)
    temperature, tint = as_shot(replace(sensor, neutral=tuple(white / white[1])))
    assert (temperature, tint) == (
        pytest.approx(light[0], rel=2e-3),
        pytest.approx(light[1], abs=0.5),
    )
    found = picture_of(CpuEngine(), sensor, temperature=temperature, tint=tint)
    assert np.abs(found - 0.2).max() < 2e-4


def test_without_coarse_denoise_takes_a_mosaic_s_noise_for_white(engine):
    light = picture_of(CpuEngine(), sensor_seeing(np.full((96, 96, 3), 0.2), electrons=500))
    image, texts = culens.Image(light, linear=True), ("denoise", "denoise:coarse=false")
    usual, white = (culens.apply(image, text, engine=engine.name).pixels.std() for text in texts)
    assert 1.2 * usual < white < light.std()
