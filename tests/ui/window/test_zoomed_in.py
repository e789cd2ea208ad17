"""Painting and playing while only a part of the picture is visible."""

import numpy as np
from PySide6.QtTest import QTest

import culens
from culens.edit.step import Step
from tests.support.canvas import noise, shown_at, steps
from tests.support.films import make_video
from tests.support.masking import add_part, stroke
from tests.support.window import wait
from tests.ui.window.test_playing import _no_loudspeaker, clock  # noqa: F401


def shows_only_a_region(user):
    pipeline = user.canvas.pipeline
    return not pipeline._running and pipeline.graphics.result.region


def test_a_stroke_shows_at_once_over_earlier_ones(start, tmp_path):
    culens.write(tmp_path / "a.png", (image := noise(400, 300)).pixels)
    user = start(tmp_path / "a.png", size=(1100, 800))
    user.editor.set_stack((Step("invert"), *steps("box_blur:radius=0")), "Test")
    add_part(user, "brush")
    user.canvas.pipeline._pause.setInterval(10**6)
    user.window.docks.scopes.hide()  # so small a picture is not sampled for them
    user.canvas.zoom_to(8)
    stroke(user, (170, 130), (180, 130))
    user.drag(user.canvas, *map(user.canvas.to_widget, [(220, 170), (230, 170)]), release=False)
    wait(lambda: shows_only_a_region(user))
    for x, y in (175, 130), (225, 170):
        assert np.array_equal(shown_at(user.canvas, x, y), 255 - image.pixels[y, x])
    assert np.array_equal(shown_at(user.canvas, 160, 185), image.pixels[185, 160])
    user.mouse(QTest.mouseRelease, user.canvas, user.canvas.to_widget((230, 170)))


def test_a_film_plays_in_the_region_and_stops_on_a_whole_frame(start, tmp_path, clock):  # noqa: F811
    user = start(make_video(tmp_path / "film.mp4", 20))
    user.editor.set_stack(steps("sobel"), "Test")
    user.canvas.pipeline._pause.setInterval(10**6)
    user.window.docks.scopes.hide()
    user.canvas.zoom_to(128)
    user.press("Space")
    clock.now = 0.41
    wait(lambda: user.document.time == 10 and shows_only_a_region(user))
    user.press("Space")
    user.settle()
    assert np.array_equal(user.pixels()[..., :3], culens.apply(user.document.image, "sobel").pixels)
