"""What the developing filters promise, whatever their algorithms. Levels are 8-bit sRGB."""

import cv2
import numpy as np
import pytest
import skimage.data
from skimage.metrics import peak_signal_noise_ratio

from culens import Image
from culens.edit.step import parse_step
from culens.filters.colour.color_mixer import BANDS
from culens.model.errors import UsageError
from tests.filters.pictures import picture
from tests.filters.references.maths import decode, encode, gaussian, light_of, luma, oklab
from tests.support.canvas import steps
from tests.support.rendering import render_still

RANDOM = np.random.default_rng
PHOTOGRAPH = skimage.data.coffee()[60:220, 200:400] / np.float32(255)


def run(engine, values, *texts, linear=False):
    image = Image(np.ascontiguousarray(values, np.float32), linear=linear)
    return render_still(engine, image, steps(*texts)).pixels.astype(float)


def levels_after(engine, levels, text):
    grey = np.broadcast_to(levels, (64, np.shape(levels)[-1] if np.ndim(levels) else 64))
    return 255 * run(engine, np.dstack([grey / 255] * 3), text)[..., 0]


def stops(after, before):
    return np.log2(decode(np.mean(after) / 255) / decode(np.mean(before) / 255))


def decibels(result, clean=PHOTOGRAPH):
    return peak_signal_noise_ratio(clean.astype(float), result.clip(0, 1), data_range=1)


@pytest.mark.parametrize(
    "name", ["tone", "dehaze", "color_mixer", "color_grade", "perspective", "lens_correction"]
)
def test_at_rest_a_filter_keeps_every_bit(engine, name):
    values = picture("float32", 4) * np.float32([3, 1, -1, 1])
    assert np.array_equal(run(engine, values, name), values)


def test_shadows_rise_with_their_texture(engine):
    texture = 40 + RANDOM(0).normal(0, 5, (64, 64))
    lifted = levels_after(engine, texture, "tone:shadows=1")
    assert 1.5 < stops(lifted, texture) < 2.5
    before, after = (np.log(decode(each / 255)).std() for each in (texture, lifted))
    assert after == pytest.approx(before, rel=0.15)
    black, dark, bright = (levels_after(engine, each, "tone:shadows=1") for each in (0, 8, 220))
    assert (black.max(), dark.max() < 30, np.abs(bright - 220).max() <= 4) == (0, True, True)


def test_highlights_fall_and_come_back_from_above_white(engine):
    bright, blown, dark = (levels_after(engine, v, "tone:highlights=-1") for v in (230, 480, 40))
    assert -1.5 < stops(bright, 230) < -0.7
    assert bright.max() < blown.max() < 255
    assert np.abs(dark - 40).max() <= 2


@pytest.mark.parametrize("sign", [1, -1])
def test_tone_leaves_no_halo_and_reverses_no_ramp(engine, sign):
    text = f"tone:shadows={sign},highlights={-sign},whites={-sign},blacks={sign}"
    sides = levels_after(engine, np.repeat([40, 200], 100), text)
    assert max(np.ptp(sides[:, :100]), np.ptp(sides[:, 100:])) < 0.01
    for ramp in np.arange(256), np.interp(range(200), [90, 110], [60, 150]):
        assert (
            np.diff(
                levels_after(engine, ramp, text)[:, ramp > ramp[0]][
                    :, ramp[ramp > ramp[0]] < ramp[-1]
                ]
            ).min()
            > 0
        )


def test_tone_is_one_gain_in_linear_light(engine):
    light = decode(PHOTOGRAPH) + 0.001
    gains = run(engine, light, "tone:shadows=0.8,highlights=-0.6", linear=True) / light
    assert np.ptp(gains, axis=2).max() < 1e-5 < np.ptp(gains)


@pytest.mark.parametrize("contrast", [0.5, 1.5, 4])
def test_the_sigmoid_keeps_middle_grey_and_hues_below_white(engine, contrast):
    text = f"tone_map:operator=sigmoid,contrast={contrast}"
    corners = np.indices((5, 5, 5)).reshape(3, -1).T ** 3 / 64
    light = corners * np.exp2(np.arange(-8, 14, 0.5))[:, None, None]
    result = run(engine, light, text, linear=True)
    assert 0 <= result.min() <= result.max() <= 1
    (_, before), (lightness, after) = oklab(light), oklab(result)
    has_colour = (abs(after) > 0.01) & (abs(before) > 1e-4)
    assert np.abs(np.angle(after[has_colour] / before[has_colour], deg=True)).max() < 5
    assert np.diff(lightness, axis=0).min() > -1e-3
    assert run(engine, [[[0.18] * 3]], text, linear=True) == pytest.approx(0.18, abs=1e-5)


def test_a_luminance_curve_scales_colours(engine):
    result = run(engine, PHOTOGRAPH, "curves:channel=luminance")
    assert np.allclose(
        luma(result), run(engine, luma(PHOTOGRAPH), "curves").reshape(160, 200, 1), atol=1e-6
    )
    assert np.allclose(result * luma(PHOTOGRAPH), PHOTOGRAPH * luma(result), atol=1e-6)


@pytest.mark.long_when_emulated
def test_dehaze_lifts_a_known_veil(engine):
    clean = skimage.data.astronaut()[::3, ::3] / 255
    passed = np.linspace(0.4, 0.8, len(clean))[:, None, None]
    veiled = clean * passed + np.array([0.85, 0.88, 0.92]) * (1 - passed)
    best = max(decibels(run(engine, veiled, f"dehaze:amount={a}"), clean) for a in (0.6, 0.8, 1))
    assert best > decibels(veiled, clean) + 5


def test_a_band_reaches_only_to_its_neighbours_and_leaves_greys(engine):
    hues = np.arange(360.0)[None]
    values = encode(light_of(0.7 + 0 * hues, 0.08 * np.exp(1j * np.radians(hues))))
    turned = oklab(decode(run(engine, values, "color_mixer:blue_hue=20")))[1]
    turns = np.angle(turned / np.exp(1j * np.radians(hues)), deg=True)[0]
    assert turns[264] == pytest.approx(20, abs=0.01)
    assert np.abs(np.delete(turns, range(196, 294))).max() < 0.01
    greys = np.linspace(0, 1, 50)[None, :, None].repeat(3, 2)
    wild = ",".join(f"{band}_hue=60,{band}_saturation=1,{band}_lightness=1" for band in BANDS)
    assert np.abs(run(engine, greys, f"color_mixer:{wild}") - greys).max() < 1e-5
    drained = ",".join(f"{band}_saturation=-1" for band in BANDS)
    assert np.ptp(run(engine, PHOTOGRAPH, f"color_mixer:{drained}"), axis=2).max() < 1e-5


def test_a_grade_tints_by_zone_and_keeps_lightness(engine):
    values = np.array([[0, 40, 128, 220]])[..., None].repeat(3, 2) / 255
    text = "color_grade:shadows_amount=0.5,shadows_hue=260,highlights_amount=0.5,highlights_hue=60"
    lightness, tints = oklab(decode(run(engine, values, text)))
    assert np.allclose(lightness, oklab(decode(values))[0], atol=1e-4)
    assert np.angle(tints[0, 1::2], deg=True) % 360 == pytest.approx([260, 60], abs=0.1)
    assert abs(tints[0, ::2]).max() < 0.005 < 0.02 < abs(tints[0, 1::2]).min()


@pytest.mark.parametrize(
    "sigma", [10 / 255, pytest.param(25 / 255, marks=pytest.mark.long_when_emulated)]
)
def test_denoise_estimates_the_noise_that_it_would_be_told(engine, sigma):
    noisy = PHOTOGRAPH + RANDOM(0).normal(0, sigma, PHOTOGRAPH.shape)
    told, estimated = (decibels(run(engine, noisy, f"denoise:strength={s}")) for s in (sigma, 0))
    assert estimated > told - 0.3 > decibels(noisy) + 5


def test_denoise_finds_the_coarse_noise_that_demosaicing_leaves(engine):
    mosaic = 30000 + RANDOM(0).normal(0, 1500, (128, 128))
    noisy = cv2.cvtColor(mosaic.astype(np.uint16), cv2.COLOR_BayerRGGB2RGB) / 65535
    left = run(engine, noisy, "denoise:color=0")
    assert left.std(axis=(0, 1)).max() < noisy.std() / 5


def test_defringe_clears_an_edge_and_spares_purple_things(engine):
    values = np.full((60, 120, 3), 0.1)
    values[:, 60:], values[:, 56:60] = 1, (0.45, 0.2, 0.6)
    values[5:35, 80:110] = 0.5, 0.1, 0.7  # wide, though its edges have contrast
    values[:, 20:23] = 0.4, 0.1, 0.5  # narrow, but far from such an edge
    values[45:48, 70:] = 0.1, 0.1, 0.9  # narrow and at an edge, but blue
    values[52:55, 70:] = 0.9, 0.2, 0.45  # or crimson
    wanted = values.copy()
    wanted[:, 56:60] = 0.2
    assert run(engine, values, "defringe") == pytest.approx(wanted, abs=1e-5)


def test_denoise_leaves_a_drawing_alone(engine):
    drawing = cv2.circle(np.zeros((90, 90, 3), np.float32), (40, 40), 9, (1, 0.5, 0), 1)
    assert np.abs(run(engine, drawing, "denoise") - drawing).max() < 1e-4


def test_denoise_removes_blotches_of_colour(engine):
    blotches = gaussian(RANDOM(0).normal(0, 1, (96, 96, 3)), 3)
    blotches -= blotches.mean(axis=2, keepdims=True)
    noisy = 0.5 + 0.02 * blotches / blotches.std() + RANDOM(1).normal(0, 0.02, blotches.shape)
    left = [run(engine, noisy, f"denoise:color={color}").std() for color in (0, 1)]
    assert left[1] < left[0] / 3


def test_the_noise_of_linear_light_is_taken_to_grow_with_it(engine):
    light = np.repeat([0.01, 0.6], 64)[None, :, None] * np.ones((64, 1, 3))
    noisy = RANDOM(0).poisson(light * 3000) / 3000
    errors = run(engine, noisy, "denoise", linear=True) - light
    for side in np.s_[:, :56], np.s_[:, 72:]:
        assert errors[side].std() < (noisy - light)[side].std() / 5


def test_perspective_agrees_with_opencv(engine):
    corners = np.float32([(0.1, 0.05), (0.85, 0.1), (0.95, 0.9), (0.05, 0.97)])
    whole = np.float32([(0, 0), (1, 0), (1, 1), (0, 1)])
    matrix = cv2.getPerspectiveTransform(
        *((each * np.float32([200, 160]) - 0.5) for each in (corners, whole))
    )
    wanted = cv2.warpPerspective(PHOTOGRAPH, matrix, (200, 160), flags=cv2.INTER_CUBIC)
    text = "perspective:corners=" + "; ".join(f"{x} {y}" for x, y in corners)
    assert decibels(run(engine, PHOTOGRAPH, text), wanted.clip(0, 1)) > 70


@pytest.mark.parametrize(
    "corners",
    [
        "1 0; 0 0; 1 1; 0 1",
        "0 0; 0 1; 1 1; 1 0",
        "0 0; 1 0; 0.3 0.3; 0 1",
        "0 0; 1 0; 1 1",
        "0 0; 9 0; 1 1; 0 1",
    ],
)
def test_corners_that_cross_are_refused_by_name(corners):
    with pytest.raises(UsageError, match=r"perspective: corners must be .* do not cross"):
        parse_step(f"perspective:corners={corners}")


@pytest.mark.parametrize("values", ["distortion=1", "distortion=-1,red=1", "blue=1,red=-1"])
def test_lens_correction_shows_no_border_and_crops_no_more(engine, values):
    places = np.indices((60, 90), float) + 0.5
    for ramp, side in zip(places, (60, 90), strict=True):
        read = run(engine, np.dstack([ramp] * 3), f"lens_correction:{values}")
        assert np.diff(read, axis=int(side == 90)).min() > 0.1
    read = run(engine, np.dstack([places[0]] * 3), f"lens_correction:{values}")
    assert read.min() < 1
