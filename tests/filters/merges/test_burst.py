import tracemalloc

import cv2
import numpy as np
import pytest

import culens
from culens.filters.merges import burst
from tests.support.merging import as_bytes, psnr, scene, shaken

SCENE = scene()
NOISE = 0.05


def noisy(pictures):
    return [as_bytes(each, NOISE, seed) for seed, each in enumerate(pictures)]


def test_eight_shaken_frames_gain_eight_decibels(engine):
    shakes = np.random.default_rng(1).uniform(-1, 1, (7, 3)) * (5, 5, 0.8)
    frames = noisy([SCENE, *(shaken(SCENE, *each) for each in shakes)])
    result = culens.merge(frames, "burst", engine=engine.name)
    assert psnr(result, SCENE) > psnr(frames[0], SCENE) + 8


def test_parts_that_move_their_own_way_are_aligned(engine):
    y, x = np.mgrid[:240, :320].astype(np.float32)
    waves = [(x + 3 * np.sin(y / 50 + at), y + 3 * np.sin(x / 60 - at)) for at in range(3)]
    bent = (cv2.remap(SCENE, *np.float32(each), cv2.INTER_CUBIC) for each in waves)
    frames = noisy([SCENE, *bent])
    result = culens.merge(frames, "burst", engine=engine.name)
    assert psnr(result, SCENE) > psnr(frames[0], SCENE) + 5  # 6 is the most that four can give


def with_passer_by(count):
    pictures = [SCENE.copy() for _ in range(count)]
    for at, each in enumerate(pictures):
        each[90:140, 30 + 50 * at : 60 + 50 * at] = 0.8, 0.2, 0.1 * at
    return pictures


def test_the_mean_keeps_the_reference_s_passer_by_and_no_other(engine):
    pictures = with_passer_by(4)
    result = culens.merge(noisy(pictures), "burst", reference=2, engine=engine.name)
    errors = cv2.blur(result / 255 - pictures[2], (7, 7))
    assert np.abs(errors).max() < 0.04


def test_the_median_of_shaken_frames_removes_passers_by(engine):
    frames = [as_bytes(shaken(each, at, -at / 3)) for at, each in enumerate(with_passer_by(5))]
    result = culens.merge(frames, "burst", method="median", engine=engine.name)
    assert np.abs(result / 255 - SCENE).max() < 0.05


@pytest.mark.parametrize(("count", "dtype"), [(4, "f4"), (23, "u2")])
@pytest.mark.parametrize("method", ["median", "max"])
def test_the_median_and_the_maximum_are_exact(engine, monkeypatch, method, count, dtype):
    monkeypatch.setattr(burst, "_FEWEST_PIXELS", 0)  # so that 23 frames take three bands
    frames = np.random.default_rng(0).normal(-1 if dtype == "f4" else 900, 30, (count, 9, 11, 3))
    frames = frames.astype(dtype)
    result = culens.merge(frames, "burst", method=method, align=False, engine=engine.name)
    assert result.dtype == dtype
    np.testing.assert_allclose(result, getattr(np, method)(frames, axis=0), rtol=1e-6)


def test_many_frames_take_the_memory_of_ten(tmp_path):
    cv2.imwrite(path := str(tmp_path / "a.bmp"), as_bytes(scene(640, 480)))

    def peak(count):
        tracemalloc.start()
        culens.merge([path] * count, "burst", align=False, engine="cpu")
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(40) < 1.3 * peak(10)
