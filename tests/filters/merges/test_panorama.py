import cv2
import numpy as np
import pytest

import culens
from culens.engine import cpu
from culens.model.samples import from_unit
from culens.render.merge_frames import MergeFrames
from tests.support.merging import as_bytes, photographed, psnr, scene

WIDE, WORLD = scene(560, 200), scene(1600, 800)
FOCAL = 1600 / (2 * np.pi) / np.hypot(150, 120)  # frames have the world's scale


def cuts(picture, lefts=(160, 0, 320)):
    return [picture[:, left : left + 240].copy() for left in lefts]


def shots(*views, **lens):
    frames = (photographed(WORLD, (300, 240), FOCAL, *each, **lens) for each in views)
    return [as_bytes(each, 0.003, at) for at, each in enumerate(frames)]


def against_the_world(result):
    """Its PSNR where it fits best, and the degrees by which it is turned there."""
    result = result.astype("f4") / 255
    x, y = cv2.minMaxLoc(cv2.matchTemplate(WORLD, result, cv2.TM_CCOEFF_NORMED))[3]
    matrix = np.float32([[1, 0, x], [0, 1, y]])
    matrix = cv2.findTransformECC(result[..., 1].copy(), WORLD[..., 1].copy(), matrix)[1]
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    truth = cv2.warpAffine(WORLD, matrix, result.shape[1::-1], flags=flags)
    return psnr(result, truth, 0), np.degrees(matrix[1, 0])


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_pieces_of_a_flat_picture_give_it_back(engine, dtype):
    whole = from_unit(WIDE if dtype == np.uint8 else WIDE[..., 1], dtype)
    result = culens.merge(cuts(whole), "panorama", engine=engine.name)
    assert (result.shape, result.dtype) == (whole.shape, dtype)
    assert psnr(result / float(whole.max()), whole / float(whole.max()), 0) > 52


def test_two_rows_through_a_poor_lens_at_several_exposures_give_the_level_scene(engine):
    views = [(0, 27, 0), (45, -5, 0), (-45, 27, 0), (0, -5, 0), (-45, -5, 0), (45, 27, 0)]
    gains = 1, 0.6, 1, 1.05, (0.8, 0.7, 0.6), 1
    frames = [
        shots(view, bend=0.05, falloff=0.3, gain=gain)[0]
        for view, gain in zip(views, gains, strict=True)
    ]
    result = culens.merge(frames, "panorama", projection="spherical", engine=engine.name)
    likeness, turn = against_the_world(result)
    assert result.shape[0] > 310
    assert result.shape[1] > 630
    assert likeness > 38
    assert abs(turn) < 0.1


def test_a_full_circle_closes():
    result = culens.merge(shots(*[(yaw,) for yaw in range(0, 360, 40)]), "panorama").astype(int)
    assert abs(result.shape[1] - 1600) <= 4
    across_the_ends = np.abs(result[:, 0] - result[:, -1]).mean()
    assert across_the_ends < 1.5 * np.abs(np.diff(result[:, :5], axis=1)).mean()


@pytest.mark.parametrize("projection", ["planar", "cylindrical"])
def test_the_crop_is_filled_and_without_it_the_rest_is_transparent(engine, projection):
    frames = shots((-20, 3, 4), (20, -2, -5))
    settings = {"projection": projection, "roll": 2, "engine": engine.name}
    cropped = culens.merge(frames, "panorama", **settings)
    whole = culens.merge(frames, "panorama", crop=False, **settings)
    differences = cv2.matchTemplate(whole[..., :3].copy(), cropped, cv2.TM_SQDIFF)
    (x, y), (height, width) = cv2.minMaxLoc(differences)[2], cropped.shape[:2]
    is_filled = whole[..., 3] == 255
    assert is_filled[y : y + height, x : x + width].all()
    assert set(np.unique(whole[..., 3])) == {0, 255}
    assert height * width > 0.7 * is_filled.sum()


def test_a_seam_goes_around_what_moved():
    frames = cuts(as_bytes(WIDE), (0, 120))
    frames[0][80:110, 165:195] = 255, 0, 255
    result = culens.merge(frames, "panorama").astype(int)
    with_it, without = frames[0][70:120, 155:205], frames[1][70:120, 35:85]
    assert min(np.abs(result[70:120, 155:205] - each).max() for each in (with_it, without)) < 6


def test_a_step_in_brightness_is_spread_out_where_exposure_is_not_matched():
    frames = cuts(WIDE, (0, 140))
    result = culens.merge([frames[0], frames[1] + 0.1], "panorama", match_exposure=False)
    added = np.median(result - WIDE[:, :380], axis=(0, 2))
    assert added[[5, -5]] == pytest.approx([0, 0.1], abs=0.005)
    assert np.abs(np.diff(added)).max() < 0.005


def test_highlights_that_matching_brightens_are_not_clipped(engine):
    frames = cuts(WIDE)
    frames[2] *= 0.7
    frames[2][40:120, 150:230] = np.linspace(0.75, 0.95, 80)[:, None]
    result = culens.merge([*map(as_bytes, frames)], "panorama", engine=engine.name)
    assert (np.diff(result[80, 475:545:10, 1].astype(int)) > 0).all()


@pytest.mark.parametrize(
    "stranger", [scene(240, 200, seed=3), WIDE[:, :240] * 0 + 0.5, WIDE[:, 320:]]
)
def test_a_frame_that_overlaps_no_other_is_named(tmp_path, stranger):
    paths = [str(tmp_path / f"{name}.png") for name in ("left", "stranger", "right")]
    for path, frame in zip(paths, [WIDE[:, :240], stranger, WIDE[:, 70:310]], strict=True):
        cv2.imwrite(path, as_bytes(frame))
    with pytest.raises(ValueError, match=r"^stranger\.png cannot be joined"):
        culens.merge(paths, "panorama")


def test_a_view_too_wide_for_a_plane_is_refused():
    with pytest.raises(ValueError, match="use projection=spherical"):
        culens.merge(shots((-50,), (0,), (50,)), "panorama", projection="planar")


def test_the_controls_move_the_view_as_they_say():
    frames = cuts(as_bytes(WIDE))
    assert psnr(culens.merge(frames, "panorama", roll=90), np.rot90(WIDE), 0) > 50
    frames = shots((-20,), (20,))
    is_filled = (
        culens.merge(frames, "panorama", projection="planar", pan=15, crop=False)[..., 3] > 0
    )
    assert is_filled[:, 10].sum() > 1.3 * is_filled[:, -10].sum()
    is_filled = (
        culens.merge(frames, "panorama", projection="planar", tilt=15, crop=False)[..., 3] > 0
    )
    heights = is_filled.sum(axis=1)
    assert heights[len(heights) // 4 * 3] > 1.1 * heights[len(heights) // 4]


def test_a_slow_sweep_needs_only_some_of_its_frames(monkeypatch):
    visited = set()
    pixels = MergeFrames.pixels
    monkeypatch.setattr(MergeFrames, "pixels", lambda *at: visited.add(at[1]) or pixels(*at))
    frames = cuts(as_bytes(WIDE), range(0, 211, 10))
    assert psnr(culens.merge(frames, "panorama", engine="cpu"), WIDE[:, :450], 0) > 50
    assert 2 < len(visited) < 9


def test_a_missing_value_is_filled_from_another_frame_or_stays_missing(engine):
    frames = cuts(WIDE, (0, 120))
    frames[0][50:54, 20:24] = frames[0][50:54, 124:128] = frames[1][90:94, 112:116] = np.nan
    result = culens.merge(frames, "panorama", engine=engine.name)
    assert np.isnan(result[50:54, 20:24]).all()
    assert psnr(result[:, 30:], WIDE[:, 30:360], 0) > 50


@pytest.mark.parametrize("alpha", [0, 0.5])
def test_frames_keep_their_transparency(engine, alpha):
    whole = np.dstack([WIDE, np.full_like(WIDE[..., 0], alpha)])
    result = culens.merge(cuts(whole), "panorama", engine=engine.name)
    assert np.allclose(result[..., 3], alpha, atol=1e-5)
    assert np.abs(result - whole).mean() * alpha < 0.001


def test_a_panorama_too_large_for_the_memory_is_refused(monkeypatch):
    monkeypatch.setattr(cpu, "_ALWAYS_FITS_BYTES", 0)
    monkeypatch.setattr(cpu, "_free_bytes", lambda: 2_000_000)
    with pytest.raises(culens.CulensError, match="this merge needs about"):
        culens.merge(cuts(WIDE), "panorama", engine="cpu")
