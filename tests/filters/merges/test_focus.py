import numpy as np
import pytest

import culens
from culens.model.colour import SRGB
from tests.support.merging import as_bytes, defocused, focus_stack, psnr, scene, shaken

SCENE = scene()


def slope(count=4):
    """The scene recedes to the right, and each frame is sharp in one band of it."""
    depth = np.linspace(0, count - 1, SCENE.shape[1]).round()[:, None]
    blurs = [defocused(SCENE, 2 * apart) for apart in range(count)]
    return [np.choose(np.abs(depth - at).astype(int), blurs) for at in range(count)]


def test_a_stack_whose_scale_changes_comes_out_sharp_in_the_reference_s_place(engine):
    moved = [shaken(each, at, -at / 2, 0, 1 + 0.012 * at) for at, each in enumerate(slope())]
    frames = [as_bytes(each, 0.004, at) for at, each in enumerate(moved)]
    assert max(psnr(each, SCENE) for each in frames) < 35
    assert psnr(culens.merge(frames, "focus", engine=engine.name), SCENE) > 46


@pytest.mark.parametrize(("near", "behind"), [(SCENE * 0.5 + 0.5, 0.12), (SCENE * 0.5, 0.9)])
def test_a_subject_leaves_no_halo_on_a_plain_background(engine, near, behind):
    outline = np.zeros((240, 320, 1), np.float32)
    outline[60:180, 90:230] = 1
    frames, _ = focus_stack(near, np.full_like(near, behind), outline, 4, 3)
    frames = [as_bytes(each, 0.004, at) for at, each in enumerate(frames)]
    result = culens.merge(frames, "focus", align=False, engine=engine.name)
    beside = result[70:170, 60:90].mean(axis=(0, 2))
    assert np.abs(beside - behind * 255).max() < 2


@pytest.mark.parametrize("factor", [1e-6, 1, 1e6])
def test_floats_of_any_range_merge_alike(engine, factor):
    frames = [each[:121, :, 0] * np.float32(factor) for each in slope()]
    result = culens.merge(frames, "focus", align=False, engine=engine.name)
    assert psnr(result / factor, SCENE[:121, :, 0]) > 42


def test_linear_light_keeps_the_reference_s_alpha_and_ignores_a_hole_in_another_frame(engine):
    alpha = np.linspace(0.5, 1, 240, dtype="f4")[:, None].repeat(320, axis=1)
    frames = [np.dstack([SRGB.decode(each), alpha]) for each in slope()]
    frames[3][100:120, 20:40] = np.nan
    images = [culens.Image(each, linear=True) for each in frames]
    result = np.asarray(culens.merge(images, "focus", align=False, engine=engine.name))
    assert np.array_equal(result[..., 3], alpha)
    assert psnr(SRGB.encode(result[90:130, 10:50, :3]), SCENE[90:130, 10:50], 0) > 42
