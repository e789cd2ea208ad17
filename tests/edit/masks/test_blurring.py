"""A blur under a mask takes nothing from outside it."""

import json

import numpy as np
import pytest
from scipy import ndimage

import culens
from culens import Step
from tests.edit.masks import reference
from tests.edit.masks.examples import BLURS, RADIAL, SPOT, Viewer, colours, mask


@pytest.mark.parametrize("text", BLURS)
def test_a_blurred_background_gets_no_halo_of_the_subject(engine, text):
    subject = np.zeros((61, 93), bool)
    subject[15:40, 30:66] = True
    pixels = np.where(subject[..., None], (255, 255, 0), (10, 40, 90)).astype(np.uint8)
    step = Step(text, mask=subject, invert_mask=True)
    assert np.array_equal(culens.apply(pixels, step, engine=engine.name), pixels)


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("part", [RADIAL, SPOT], ids=["everywhere", "in a region"])
def test_each_pixel_counts_by_its_mask_its_alpha_and_whether_it_is_there(engine, channels, part):
    def box(values):
        return ndimage.uniform_filter(values, 7, mode="nearest", axes=(0, 1))

    pixels = colours(200, 131, channels)
    amount = reference.mask_values(mask(part), colours(200, 131))
    amount = np.rint(amount * 65535) / 65535
    if channels == 3:
        pixels[66, 104, 1] = np.nan
    values, weights = np.nan_to_num(pixels.astype(float)), amount[..., None] * np.isfinite(pixels)
    if channels == 4:
        weights[..., :3] *= values[..., 3:]
    blurred = box(values * weights) / np.maximum(box(weights), 1e-12)
    if channels == 4:
        wanted = reference.mixed(values, blurred, amount, "normal")
    else:
        wanted = pixels + amount[..., None] * (blurred - pixels)
    found = culens.apply(pixels, Step("box_blur:radius=3", mask=mask(part)), engine=engine.name)
    assert np.allclose(found, wanted, rtol=0, atol=6e-5, equal_nan=True)


def test_moving_the_mask_blurs_again(engine):
    viewer = Viewer(engine, pixels := colours(dtype=np.uint8))
    for x, opacity in (0.3, 1), (0.5, 1), (0.5, 0.9), (0.5, 0.8), (0.6, 0.8):
        step = Step("gaussian_blur", mask=mask(RADIAL | {"centre": [x, 0.3]}), opacity=opacity)
        (frame,) = viewer.draw(viewer.pane(step))
        assert np.array_equal(frame[..., :3], culens.apply(pixels, step, engine=engine.name))


def test_a_preset_of_an_earlier_version_keeps_its_look(tmp_path):
    pixels, steps = colours(), [{"filter": "box_blur", "mask": mask(RADIAL)}]
    (path := tmp_path / "old.json").write_text(json.dumps({"version": 2, "steps": steps}))
    amount = reference.mask_values(mask(RADIAL), pixels)[..., None]
    wanted = pixels + amount * (culens.apply(pixels, "box_blur") - pixels)
    culens.write_preset(path.with_stem("new"), culens.read_preset(path))
    found = culens.apply(pixels, culens.read_preset(path.with_stem("new")))
    assert np.allclose(found, wanted, atol=2e-5)
