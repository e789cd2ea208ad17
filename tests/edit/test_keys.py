"""Keyframes, and filters that take the time."""

import json
import logging

import numpy as np
import pytest
from skimage import data

import culens
from culens.edit.step import frames_around, parse_step, step_record, step_text
from culens.engine.cpu import CpuEngine
from culens.render.renderer import render_image, scaled_stack
from culens.render.sources import SequenceSource

PHOTO = data.coffee()[100:164, 200:296]
SPOT = {"kind": "radial", "centre": [0.2, 0.3], "radii": [0.1, 0.1]}


@pytest.fixture
def film(tmp_path):
    """One picture for two seconds, at four frames a second."""
    culens.write(path := tmp_path / "a.png", PHOTO)
    source = SequenceSource([path] * 9, rate=4)
    return lambda step, at, engine=None: (
        render_image(engine or CpuEngine(), source, (step,), time=at).pixels
    )


@pytest.mark.parametrize(
    ("easing", "share"),
    [("linear", 0.25), ("ease", 0.15625), ("ease_in", 0.0625), ("ease_out", 0.4375), ("hold", 0)],
)
def test_a_number_runs_between_its_keys_and_holds_beyond_them(film, easing, share):
    step = culens.Step("exposure", keys={"stops": [(0.5, -1, easing), (1.5, 1)]})
    for at, stops in {0: -1, 2: -1, 3: 2 * share - 1, 6: 1, 8: 1}.items():
        np.testing.assert_array_equal(film(step, at), culens.apply(PHOTO, f"exposure:{stops=}"))


def test_opacity_whole_numbers_and_a_masks_shapes_have_keys(film):
    spot = SPOT | {"keys": {"centre": [[0, [0.2, 0.3]], [2, [0.6, 0.5]]]}}
    mask = {"parts": [spot], "keys": {"feather": [[0, 0], [2, 0.04]]}}
    step = culens.Step(
        "median", mask=mask, keys={"opacity": [(0, 0), (2, 1)], "radius": [(0, 1), (1.1, 3)]}
    )
    mask = {"parts": [SPOT | {"centre": [0.4, 0.4]}], "feather": 0.02}
    wanted = culens.apply(PHOTO, culens.Step("median:radius=3", mask=mask, opacity=0.5))
    np.testing.assert_array_equal(film(step, 4), wanted)
    assert parse_step(step_text(step)) == step
    assert json.loads(json.dumps(step_record(step)))["keys"]["opacity"] == [[0, 0], [2, 1]]


def test_a_crops_keys_pan_and_zoom_at_one_size(film, engine):
    pan = culens.Step("crop:y=8,width=48,height=32", keys={"x": [(0, 0), (2, 40)]})
    np.testing.assert_array_equal(film(pan, 4, engine), PHOTO[8:40, 20:68])
    zoom = culens.Step("crop", keys={"width": [(0, 10**6), (2, 32)]})
    half = culens.apply(PHOTO, "crop:width=64", "resize:scale=1.5,method=bicubic")[16:80]
    assert np.abs(film(zoom, 4, engine) - half.astype(int))[:, :-3].mean() < 1.5


def test_a_turn_with_keys_keeps_the_size(film):
    step = culens.Step("rotate", keys={"degrees": [(0, 0), (2, 180)]})
    assert film(step, 1).shape == PHOTO.shape
    np.testing.assert_array_equal(film(step, 8), PHOTO[::-1, ::-1])


def test_keys_count_for_previews_and_for_the_frames_that_are_read():
    (small,) = scaled_stack((culens.Step("gaussian_blur", keys={"sigma": [(1, 8)]}),), 0.25)
    assert small.keys.at(0) == {"sigma": 2}
    step = culens.Step("temporal_denoise:frames=1", keys={"frames": [(0, 1), (1, 3)]})
    assert frames_around((step,)) == 3


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"keys": {"stops": [(2, 0), (1, 1)]}}, "keys of stops: they are out of order"),
        ({"keys": {"stop": [(0, 0)]}}, "'stop' cannot have keys .* did you mean"),
        ({"keys": {"opacity": [(0, 2)]}}, "opacity must be a number from 0 to 1"),
        ({"keys": {"stops": [(-1, 0)]}}, "a time must be"),
        ({"keys": {"stops": [(0, 0, "bounce")]}}, "easing must be one of"),
        ({"keys": {"stops": [0, 1]}}, r"each is \[seconds, value\]"),
        ({"keys": {"stops": []}}, "they are a list"),
        ({"keys": [(0, 1)]}, "keys look like"),
        ({"mask": {"parts": [SPOT | {"keys": {"radii": [[0, [0, 1]]]}}]}}, "part 1: keys of radii"),
        ({"mask": {"parts": [SPOT], "track": "soon"}}, "track must be a number of seconds"),
    ],
)
def test_bad_keys_name_the_step(given, message):
    with pytest.raises(culens.CulensError, match=f"^exposure: .*{message}"):
        culens.Step("exposure", **given)


def test_a_still_picture_gets_the_first_keys_and_is_told(caplog):
    with caplog.at_level(logging.WARNING, "culens"):
        found = culens.apply(PHOTO, culens.Step("sepia", keys={"opacity": [(1, 0), (2, 1)]}))
    np.testing.assert_array_equal(found, PHOTO)
    assert "sepia changes over a film" in caplog.text


def test_each_frame_has_its_own_grain(film):
    step = culens.Step("grain")
    first, second = (film(step, at) - PHOTO.astype(int) for at in (1, 2))
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.1
    np.testing.assert_array_equal(film(step, 1), first + PHOTO)
    np.testing.assert_array_equal(film(step, 0), culens.apply(PHOTO, step))


def test_a_python_filter_can_ask_for_the_time(film, engine):
    @culens.python_filter
    def clock(image, time=0):
        return image * 0 + time / 5

    assert [film(culens.Step(clock()), at, engine).max() for at in (0, 4, 8)] == [0, 51, 102]
