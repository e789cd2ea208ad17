"""Zoom, pan, alpha and colour, checked on the screen."""

import os

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication

from culens.files import profiles
from culens.model.image import Image, Metadata
from tests.support.canvas import noise, run_script, screen_of

LEFT = Qt.MouseButton.LeftButton


def turn_wheel(canvas, position, notches):
    at, turn = QPointF(position), QPoint(0, 120 * notches)
    modifiers, phase = Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase
    event = QWheelEvent(at, at, QPoint(), turn, Qt.MouseButton.NoButton, modifiers, phase, False)
    QApplication.sendEvent(canvas, event)


@pytest.mark.parametrize("size", [(1, 1), (101, 77), (100, 76), (301, 1)])
def test_100_percent_shows_each_pixel_as_it_is(driver, size):
    image = noise(*size)
    driver.show(image)
    driver.canvas.actual_size()
    assert np.array_equal(driver.picture(), image.pixels)
    assert len(driver.frames) == 1


@pytest.mark.parametrize("scale", ["1.5", "2"])
def test_100_percent_is_one_device_pixel_at_any_display_scale(qapp, scale):
    script = """
        configure_opengl()
        application, canvas, image = QApplication([]), Canvas("cpu"), noise(101, 77)
        canvas.resize(201, 151)
        canvas.show()
        canvas.set_content(Still(image), ())
        while not canvas.is_idle:
            application.processEvents()
        canvas.actual_size()
        left, top, *_ = canvas.view.area()
        assert (screen_of(canvas)[top : top + 77, left : left + 101] == image.pixels).all()
        print(f"{canvas.devicePixelRatioF():g}")
    """
    assert run_script(script, env=os.environ | {"QT_SCALE_FACTOR": scale}) == f"{scale}\n"


def test_a_fitted_picture_follows_a_move_to_a_monitor_of_another_scale(driver, monkeypatch):
    driver.show(noise(1200, 300))
    before = driver.canvas.zoom
    monkeypatch.setattr(driver.canvas, "devicePixelRatioF", lambda: 2.0)
    QApplication.sendEvent(driver.canvas, QEvent(QEvent.Type.DevicePixelRatioChange))
    assert driver.canvas.zoom == 2 * before


def test_whole_zooms_show_flat_squares(driver):
    image = noise(31, 17)
    driver.show(image)
    driver.canvas.zoom_to(3)
    assert np.array_equal(driver.picture(), image.pixels.repeat(3, axis=0).repeat(3, axis=1))


def test_a_fitted_picture_follows_the_window(driver):
    driver.show(Image(np.full((300, 1200, 3), 200, np.uint8)))
    for width in (320, 200):
        driver.canvas.resize(width, 240)
        driver.wait(lambda width=width: driver.canvas.zoom == width / 1200)
        covered = (screen_of(driver.canvas) == 200).all(axis=2)
        assert covered.sum() == width * width // 4
        assert covered[120].all()


def test_the_wheel_zooms_at_the_cursor_and_a_drag_pans(driver):
    pixels = np.zeros((480, 640, 3), np.uint8)
    pixels[98:102, 198:202] = 255
    driver.show(Image(pixels))

    def spot():
        rows, columns = np.nonzero(screen_of(driver.canvas)[..., 0] > 127)
        return columns.mean() + 0.5, rows.mean() + 0.5

    for _ in range(7):
        turn_wheel(driver.canvas, QPoint(100, 50), 1)
    assert driver.canvas.zoom > 1.9
    assert spot() == pytest.approx((100, 50), abs=1)
    driver.qtbot.mousePress(driver.canvas, LEFT, pos=QPoint(150, 150))
    driver.qtbot.mouseMove(driver.canvas, QPoint(170, 160))
    driver.qtbot.mouseRelease(driver.canvas, LEFT, pos=QPoint(190, 175))
    assert spot() == pytest.approx((140, 75), abs=1)
    driver.qtbot.mouseDClick(driver.canvas, LEFT)
    assert driver.canvas.zoom == 0.5


@pytest.mark.parametrize("period", [2, 3, 5])
def test_stripes_finer_than_the_screen_become_even_grey(driver, period):
    wave = 127.5 + 127.5 * np.cos(2 * np.pi * np.arange(601) / period)
    driver.show(Image(np.tile(wave.round().astype(np.uint8), (401, 1))))
    # From one stripe to a screen pixel on. Nearest or plain bilinear sampling swings by over 100.
    for stripes in (1, 1.13, 1.5, 1.9, 2.7, 4.3):
        driver.canvas.zoom_to(1 / (period * stripes))
        inner = driver.picture()[2:-2, 2:-2].astype(float)
        assert np.abs(inner - 127.5).max() < 26, stripes


@pytest.mark.parametrize("zoom", [0.11, 0.4, 0.9, 2.5])
def test_hidden_colour_never_shows(driver, zoom):
    pixels = np.zeros((90, 120, 4), np.uint8)
    pixels[:] = (255, 0, 0, 0)
    pixels[::2, ::2] = (0, 0, 255, 255)
    driver.show(Image(pixels))
    driver.canvas.zoom_to(zoom)
    shown = driver.picture().astype(int)
    assert np.array_equal(shown[..., 0], shown[..., 1])
    assert (shown[..., 2] - shown[..., 0]).mean() == pytest.approx(255 / 4, abs=5)


def test_a_checkerboard_lies_behind_alpha(driver):
    driver.show(Image(np.full((32, 32, 4), (255, 255, 255, 51), np.uint8)))
    driver.canvas.actual_size()
    squares = (np.arange(32)[:, None] // 8 + np.arange(32) // 8) % 2
    assert np.abs(driver.picture()[..., 0] - (51 + 0.8 * (102 + 51 * squares))).max() <= 1


def test_colours_are_converted_for_the_monitor_and_the_texture_is_not(driver):
    linear = profiles.with_curve(None, linear=True)
    ramp = np.tile(np.arange(60, 256, dtype=np.uint8)[:, None], (4, 1, 3))
    light = ((ramp / 255 + 0.055) / 1.055) ** 2.4 * 255
    driver.show(Image(ramp))
    driver.canvas.actual_size()
    driver.canvas.set_monitor_profile(linear)
    assert np.abs(driver.picture() - light).max() <= 1.5
    assert np.array_equal(driver.canvas.texture_pixels()[..., :3], ramp)
    driver.show(Image(ramp, _metadata=Metadata(profile=linear)))
    assert np.array_equal(driver.picture(), ramp)


def test_a_broken_monitor_profile_is_named_and_the_picture_stays(driver):
    image = noise(9, 9)
    driver.canvas.set_monitor_profile(b"not a profile")
    driver.show(image)
    driver.canvas.actual_size()
    assert np.array_equal(driver.picture(), image.pixels)
    assert len(driver.notices) == 1
    assert "monitor profile" in driver.notices[0]
