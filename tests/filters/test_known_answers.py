"""Answers that follow from what a filter is for, whatever its formula."""

import cv2
import numpy as np
import pytest
from scipy import ndimage

from culens import Image
from culens.edit.step import as_step
from culens.filters import WhiteBalance
from culens.model.colour import SRGB
from tests.filters.pictures import picture, unit
from tests.support.rendering import render_still


@pytest.fixture
def run(engine):
    def run(pixels, *steps, **meaning):
        return render_still(engine, Image(pixels, **meaning), tuple(map(as_step, steps))).pixels

    return run


def flat(*colour, size=(40, 60)):
    return np.full((*size, len(colour)), colour, np.uint8)


def step_edge():
    pixels = flat(60, 60, 60)
    pixels[:, 30:] = 200
    return pixels


def test_exposure_there_and_back_changes_nothing(run):
    assert np.array_equal(run(picture(), "exposure:stops=2", "exposure:stops=-2"), picture())


def test_exposure_multiplies_linear_data_as_it_is(run):
    light = picture("float32", 4)
    result = run(light, "exposure:stops=3", linear=True)
    assert np.allclose(result[..., :3], light[..., :3] * 8, rtol=1e-5)


def test_levels_keep_the_black_point_black_at_a_high_gamma(run):
    for level in range(1, 255, 11):
        assert not run(flat(level, level, level), f"levels:black={level / 255},gamma=10").any()


def test_white_balance_is_neutral_by_default_and_warms_upwards(run):
    assert np.array_equal(run(picture(), "white_balance"), picture())
    red, green, blue = run(flat(128, 128, 128), "white_balance:temperature=9000")[0, 0]
    assert red > green > blue
    red, green, blue = run(flat(128, 128, 128), "white_balance:tint=0.5")[0, 0]
    assert green < red == blue


def test_white_balance_makes_a_picked_colour_grey(run):
    balance = WhiteBalance.neutralising(np.array([170, 140, 110]) / 255, SRGB)
    assert np.ptp(run(flat(170, 140, 110), balance)) <= 1


def test_vibrance_spares_strong_colours(run):
    assert np.array_equal(run(flat(255, 0, 0), "hue_saturation:vibrance=1"), flat(255, 0, 0))
    assert np.ptp(run(flat(140, 120, 120), "hue_saturation:vibrance=1")) > 30


def test_lut_without_a_file_cools_shadows_and_warms_highlights(run):
    shadow, light = (run(flat(level, level, level), "lut")[0, 0] for level in (50, 190))
    assert shadow[0] < 50 < shadow[2]
    assert light[0] > 190 > light[2]


def test_motion_blur_smears_a_point_along_its_angle(run):
    pixels = np.zeros((41, 41, 4), np.float32)
    pixels[..., 3] = pixels[20, 20] = 1
    smear = run(pixels, "motion_blur:length=20,angle=30")[..., 0]
    y, x = np.indices(smear.shape) - 20
    along, aside = x * 0.75**0.5 - y * 0.5, x * 0.5 + y * 0.75**0.5
    assert smear.sum() == pytest.approx(1, abs=1e-5)
    assert (smear * along**2).sum() == pytest.approx(20**2 / 12, rel=0.02)
    assert np.abs(aside[smear > 1e-5]).max() < 1


def test_unsharp_threshold_spares_small_differences(run):
    pixels = step_edge()
    pixels[10, 10] += 6
    result = run(pixels, "unsharp_mask:threshold=0.05")
    assert np.array_equal(result[:, :20], pixels[:, :20])
    assert result[0, 29, 0] < 30


def test_local_contrast_raises_texture_without_a_halo(run):
    neutral = run(picture(), "local_contrast:detail=0")
    assert np.abs(unit(neutral) - unit(picture())).max() <= 1 / 255
    texture = np.random.default_rng(1).integers(0, 9, (40, 60, 1), np.uint8)
    result = run(step_edge() + texture, "local_contrast:detail=1").astype(float)
    assert result[:, 5:25].std() > 1.6 * texture.std()
    # An unsharp mask of that strength undershoots by 50 levels there.
    assert abs(result[:, 28:30].mean() - result[:, 5:25].mean()) < 8


def test_local_contrast_opens_shadows_and_tames_highlights(run):
    patch = flat(200, 200, 200, size=(128, 128))
    patch[58:70, 58:70] = 55
    assert run(patch, "local_contrast:detail=0,shadows=1")[60:68, 60:68].min() > 85
    assert run(255 - patch, "local_contrast:detail=0,highlights=-1")[60:68, 60:68].max() < 170


def test_emboss_is_grey_when_flat_and_lights_one_side(run):
    assert np.abs(unit(run(flat(9, 90, 250), "emboss")) - 0.5).max() <= 0.51 / 255
    lit, shaded = (unit(run(step_edge(), f"emboss:angle={a}"))[5, 30, 0] for a in (180, 0))
    assert lit > 0.6
    assert lit + shaded == pytest.approx(1, abs=1.01 / 255)


def test_canny_follows_a_weak_edge_any_distance_from_a_strong_point(run):
    pixels = flat(100, 100, 100, size=(12, 700))
    pixels[6:] = 112
    assert not run(pixels, "canny:sigma=0").any()
    pixels[6:, :60] = np.linspace(140, 112, 60)[:, None]
    assert run(pixels, "canny:sigma=0").any(axis=(0, 2)).all()


@pytest.mark.parametrize(("low", "high"), [(0.05, 0.5), (0.2, 0.45), (0.01, 0.62)])
def test_canny_joins_winding_edges_as_opencv_does(run, low, high):
    noise = np.random.default_rng(4).normal(size=(83, 171))
    pixels = (128 + 110 * ndimage.gaussian_filter(noise, (1.2, 3))).clip(0, 255).astype(np.uint8)
    ridges, strong, edges = (
        cv2.Canny(pixels, a * 255, b * 255, L2gradient=True)
        for a, b in ((low, low), (high, high), (low, high))
    )
    assert ridges.sum() > edges.sum() > strong.sum() > 0
    assert np.array_equal(run(pixels, f"canny:sigma=0,low={low},high={high}"), edges)


def test_equalize_counts_every_level_of_a_large_deep_picture(run):
    pixels = np.random.default_rng(5).integers(9, 65536, (1025, 1030), np.uint16)
    pixels[:300] = 40000  # more of one level than a block's counter holds
    sums = np.bincount(pixels.ravel()).cumsum()
    above = sums - sums[pixels.min()]
    assert np.array_equal(run(pixels, "equalize"), np.rint(above * (65535 / above[-1]))[pixels])


def test_vignette_leaves_the_centre_and_darkens_the_corners_alike(run):
    result = run(flat(200, 200, 200), "vignette:amount=0.5")
    assert (result[15:25, 22:38] == 200).all()
    assert result[0, 0, 0] == pytest.approx(100, abs=1)
    assert np.array_equal(result, result[::-1, ::-1])


def test_grain_has_the_stated_strength_and_follows_its_seed(run):
    grey = flat(128, 128, 128, size=(120, 160))
    grain = unit(run(grey, "grain:amount=0.05"))
    assert grain.std() == pytest.approx(0.05, rel=0.05)
    assert grain.mean() == pytest.approx(128 / 255, abs=0.003)
    other = unit(run(grey, "grain:amount=0.05,seed=1"))
    assert abs(np.corrcoef(grain.ravel(), other.ravel())[0, 1]) < 0.05


def test_kuwahara_flattens_noise_and_keeps_an_edge(run):
    noise = np.random.default_rng(2).integers(0, 21, (40, 60, 3), np.uint8)
    result = run(step_edge() + noise, "kuwahara").astype(int)
    assert np.abs(result - 10 - step_edge())[4:-4, 4:-4].max() <= 4


def test_swirl_turns_about_the_centre_and_leaves_the_outside(run):
    y, x = np.indices((61, 81))
    ramps = np.dstack([x * 3, y * 3, x * 0]).astype(np.uint8)
    origin = run(ramps, "swirl:angle=180,radius=1")[..., :2] / 3 - (40, 30)
    distance = np.hypot(x - 40, y - 30)
    assert np.abs(np.hypot(*origin.transpose(2, 0, 1)) - distance).max() < 0.4
    assert np.array_equal(origin[distance > 31], np.dstack([x - 40, y - 30])[distance > 31])
    turn = np.degrees(np.arctan2(origin[30, 55, 1], origin[30, 55, 0]))
    assert abs(turn) == pytest.approx(180 * (1 - 15 / 30.5) ** 2, abs=1.5)


def test_rotate_by_any_angle_follows_scipy_on_a_smooth_image(run):
    smooth = ndimage.gaussian_filter(picture(size=(81, 61)), 3, axes=(0, 1))
    result = run(smooth, "rotate:degrees=25,fit=crop")
    turned = ndimage.rotate(unit(smooth), -25, reshape=False, mode="nearest")
    y, x = (
        np.indices(result.shape[:2]) + (np.subtract(turned.shape, result.shape) / 2)[:2, None, None]
    )
    expected = np.dstack([ndimage.map_coordinates(turned[..., c], (y, x)) for c in range(3)])
    assert np.abs(unit(result) - expected).max() <= 2 / 255


def test_histograms_leave_out_hidden_pixels(run):
    pixels = picture("float32", 4)
    other = pixels.copy()
    other[pixels[..., 3] == 0, :3] = 1
    visible = pixels[..., 3] > 0
    for name in "auto_levels", "equalize", "otsu", "clahe":
        assert np.array_equal(run(pixels, name)[visible], run(other, name)[visible])
