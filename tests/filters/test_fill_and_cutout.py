"""The filters that read their step's mask."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from skimage import data

import culens
from culens import Image, Step
from culens.edit.masks import Mask, ObjectPart
from culens.engine.cpu import CpuEngine
from culens.engine.cuda.engine import CudaEngine
from culens.filters import Cutout, Fill
from culens.render.objects import as_result
from tests.edit.masks.examples import Viewer
from tests.edit.masks.test_dragging import draw
from tests.filters.pictures import picture, premultiplied
from tests.support.rendering import render_still

ROWS, COLUMNS = np.mgrid[:90, :131]
DISTANCE = np.hypot(COLUMNS - 60, ROWS - 44)
DISC = DISTANCE < 15
SOFT = ((30 - DISTANCE) / 8).clip(0, 1).astype(np.float32)
PHOTO = cv2.resize(data.coffee(), DISC.shape[::-1], interpolation=cv2.INTER_AREA)


def run(engine, pixels, filter, mask, **more):
    step = Step(filter, mask=mask, **more)
    return render_still(engine, Image(pixels), (step,), "float32").pixels


@pytest.mark.parametrize(
    "wanted",
    [
        np.where(ROWS < 41, 0.8, 0.2),
        0.3 + 0.4 * ((COLUMNS + ROWS) % 10 < 4),
        0.2 + 0.002 * COLUMNS + 0.003 * ROWS,
    ],
    ids=["edge", "stripes", "slope"],
)
def test_fill_continues_what_surrounds_the_hole(wanted):
    pixels = np.where(DISC, 1, wanted).astype(np.float32)
    result = run(CpuEngine(), pixels, Fill(), DISC)
    assert np.array_equal(result[~DISC], pixels[~DISC])
    assert np.abs(result - wanted).max() < 0.01


def test_fill_keeps_the_grain():
    pixels = np.random.default_rng(0).normal(0.5, 0.03, (200, 300)).astype(np.float32)
    mask = np.pad(np.ones((80, 80), bool), ((60, 60), (110, 110)))
    assert 0.027 < run(CpuEngine(), pixels, Fill(), mask)[mask].std() < 0.033


def test_nothing_of_the_subject_stays_even_where_the_mask_is_faint():
    mask, other = DISC * np.float32(0.1), np.where(DISC[..., None], 255 - PHOTO, PHOTO)
    first, second = (run(CpuEngine(), each, Fill(), mask) for each in (PHOTO, other))
    assert np.array_equal(first, second)
    assert not np.array_equal(first, run(CpuEngine(), PHOTO, Fill(seed=1), mask))


@pytest.mark.parametrize("filter", [Fill(seed=3), Cutout(clean_edge=0.8)], ids=["fill", "cutout"])
@pytest.mark.parametrize(("depth", "count"), [("uint8", 3), ("uint16", 1), ("float32", 4)])
def test_both_engines_agree(device, filter, depth, count):
    for size in (131, 90), (9, 8), (3, 40), (1, 1):
        pixels, mask = picture(depth, count, size), cv2.resize(SOFT, size, interpolation=0)
        mask[-2:, -3:] = 1
        found, wanted = (run(e, pixels, filter, mask) for e in (CudaEngine(device), CpuEngine()))
        assert np.abs(found - wanted).max() < 1e-5


@pytest.mark.gpu
@pytest.mark.parametrize("engine", ["gpu"], indirect=True)
@pytest.mark.parametrize("filter", [Fill(), Cutout()], ids=["fill", "cutout"])
def test_a_large_picture_gets_the_same_result_each_time(engine, filter):
    pixels, mask = (cv2.resize(each, (2003, 1301)) for each in (data.coffee(), SOFT))
    found = run(engine, pixels, filter, mask)
    assert np.array_equal(found, run(engine, pixels, filter, mask))
    assert np.abs(found - run(CpuEngine(), pixels, filter, mask)).max() < 1e-4


def test_fill_takes_nothing_from_missing_values_and_covers_those_selected(engine):
    pixels = np.full((*DISC.shape, 4), 0.5, np.float32)
    pixels[..., :3] = 280 + ROWS[..., None] / 9
    wanted = pixels.copy()
    pixels[44, 60, :3] = pixels[:, 80:84, :3] = wanted[:, 80:84, :3] = np.nan
    assert np.allclose(run(engine, pixels, Fill(), DISC), wanted, atol=0.1, equal_nan=True)


def test_with_nothing_left_to_fill_from_the_picture_stays(engine):
    result = render_still(engine, Image(PHOTO), (Step(Fill(), mask=DISC | True),))
    assert np.array_equal(result.pixels, PHOTO)


@pytest.mark.parametrize("filter", [Fill(), Cutout()], ids=["fill", "cutout"])
def test_opacity_mixes_the_whole_result(engine, filter):
    whole, half = (premultiplied(run(engine, PHOTO, filter, SOFT, opacity=o)) for o in (1, 0.5))
    given = np.dstack([PHOTO / 255, np.ones(DISC.shape)])[..., : whole.shape[2]]
    assert np.abs(half - (whole + given) / 2).max() < 1e-6


def test_later_sliders_do_not_fill_again(engine):
    viewer, fill = Viewer(engine, PHOTO), Step(Fill(), mask=DISC)
    draw(viewer, fill, Step("exposure:stops=0.1"), Step("box_blur:radius=1"))
    for stops, radius in (0.1, 2), (0.2, 2), (0.2, 1):
        later = Step(f"exposure:stops={stops}"), Step(f"box_blur:radius={radius}")
        assert (0,) not in draw(viewer, fill, *later)
    viewer.renderer.close()


def test_on_the_cpu_a_step_that_is_added_does_not_fill_again():
    viewer, fill = Viewer(CpuEngine(), PHOTO), Step(Fill(), mask=DISC)
    assert (0,) in draw(viewer, fill)
    assert draw(viewer, fill, Step("invert")) == [(1,)]
    viewer.renderer.close()


def test_cutout_takes_the_old_background_out_of_the_edge(engine):
    subject, background = np.float32([0.7, 0.2, 0.1]), np.float32([0.1, 0.9, 0.3])
    pixels = background + (subject - background) * SOFT[..., None]
    result = run(engine, pixels, Cutout(), SOFT)
    assert np.abs(result[..., 3] - SOFT).max() < 1e-5
    assert np.abs(result[SOFT > 0.1, :3] - subject).max() < 0.03
    assert np.array_equal(result[SOFT == 1, :3], pixels[SOFT == 1])
    assert not result[SOFT == 0].any()
    kept = run(engine, pixels, Cutout(clean_edge=0), SOFT)
    assert np.array_equal(kept[SOFT > 0.1, :3], pixels[SOFT > 0.1])


def test_a_channel_of_data_cannot_become_alpha():
    with pytest.raises(culens.CulensError, match="last channel is data"):
        culens.apply(Image(picture("uint8", 4), alpha=False), Cutout())


def test_around_an_object_the_hole_takes_in_its_glow(engine):
    distance = np.hypot(*(np.indices((60, 1000)) - np.reshape((30, 500), (2, 1, 1))))
    pixels = np.where(distance < 15, 250, np.where(distance < 17, 90, 80)).astype(np.uint8)
    logits = cv2.resize(15 - distance, (256, 256)).astype(np.float32)
    part, image = ObjectPart(((0.5, 0.03),)), Image(pixels)
    mask = Mask((replace(part, result=as_result(logits, part, image)),))
    assert (render_still(engine, image, (Step(Fill(), mask=mask),)).pixels == 80).all()
