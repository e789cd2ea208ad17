"""Films as masks and overlays, in the window."""

import numpy as np
from PySide6.QtCore import QPoint

import culens
from culens import Step
from tests.support.films import make_video, numbered
from tests.support.window import wait
from tests.ui.window.test_playing import clock, reaches, seen  # noqa: F401

BLACK = np.zeros((48, 64, 3), np.uint8)


def test_a_matte_follows_stepping_seeking_and_playing_to_its_end(start, tmp_path, clock):  # noqa: F811
    user = start(make_video(tmp_path / "film.mp4", [BLACK] * 40))
    user.editor.set_stack((Step("invert", mask=make_video(tmp_path / "matte.mp4", 30)),), "Test")
    strip = user.window.timeline.strip
    user.drag(strip, QPoint(5, 9), QPoint(round(strip.x_of(20)) + 2, 9))
    for key, number in (",", 19), (",", 18), (".", 19):
        user.press(key)
        assert seen(user) == number
    user.press("Space")
    assert reaches(user, clock, 0.21, 24) == 24
    clock.now = 0.65
    wait(lambda: "before the film does" in user.banner)


def test_one_numbered_file_is_chosen_for_all_as_an_overlay(start, tmp_path):
    for number in range(5):
        culens.write(tmp_path / f"title.{number:04}.png", numbered(number))
    user = start(make_video(tmp_path / "film.mp4", [BLACK] * 5), stack=["overlay"])
    user.click(user.cards[0].controls["file"].button)
    user.name_file(tmp_path / "title.0000.png")
    user.press(".", ".")
    assert seen(user) == 2
    culens.write(tmp_path / "title.0002.png", numbered(9), overwrite=True)
    wait(lambda: seen(user) == 9)
    user.screenshot("overlay")
