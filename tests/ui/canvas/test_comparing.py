"""Comparing and inspecting, by keyboard and mouse."""

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QLocale, Qt
from PySide6.QtWidgets import QApplication

from culens.model.image import Image
from culens.ui.canvas.view import Comparison
from culens.ui.inspector import InspectorPanel
from culens.ui.menus.view import ViewActions
from tests.support.canvas import drag, hover, noise, screen_of, steps
from tests.support.rendering import render_still

INVERT = steps("invert")
# Small enough to lie clear of the labels in the canvas's corners.
IMAGE = noise(100, 60)


@pytest.fixture
def press(driver):
    """Types a key on a canvas that shows the inverted image at 100%."""
    canvas, actions = driver.canvas, ViewActions(driver.canvas)
    canvas.addActions([*actions.zoom, *actions.compare, *actions.channels, *actions.inspect])
    canvas.activateWindow()
    driver.wait(canvas.isActiveWindow)
    driver.show(IMAGE, INVERT)

    def press(key):
        # Without Ctrl the digits rate pictures.
        modifiers = Qt.KeyboardModifier
        held = modifiers.ControlModifier if key in ("0", "1") else modifiers.NoModifier
        driver.qtbot.keyClick(canvas, key, held)

    press("1")
    return press


def test_a_held_key_shows_the_original(driver, press):
    driver.qtbot.keyPress(driver.canvas, "o")
    assert np.array_equal(driver.picture(), IMAGE.pixels)
    driver.qtbot.keyRelease(driver.canvas, "o")
    assert np.array_equal(driver.picture(), 255 - IMAGE.pixels)
    assert len(driver.frames) == 1


def test_the_split_is_dragged(driver, press):
    press("s")
    drag(driver.qtbot, driver.canvas, (160, 100), (130, 100))
    shown = driver.picture()
    assert np.array_equal(shown[:, :12], IMAGE.pixels[:, :12])
    assert np.array_equal(shown[:, 28:], 255 - IMAGE.pixels[:, 28:])
    press("s")
    assert np.array_equal(driver.picture(), 255 - IMAGE.pixels)


def test_the_split_s_labels_sit_on_a_picture_that_is_narrower_than_the_canvas(open_canvas):
    driver = open_canvas(size=(400, 240))
    driver.show(Image(np.full((200, 300), 255, np.uint8)))
    driver.canvas.actual_size()
    plain = screen_of(driver.canvas).copy()
    driver.canvas.set_look(comparison=Comparison.SPLIT)
    labelled = (screen_of(driver.canvas) != plain).any(axis=2)
    labelled[:, 190:210] = False  # the split's line
    rows, columns = np.nonzero(labelled)
    assert (rows.min(), columns.min(), columns.max()) == (30, 60, 339)


def test_side_by_side_shows_the_same_part_twice_even_after_a_crop(driver, press):
    press("y")
    driver.show(IMAGE, steps("invert", "crop:x=10,y=20,width=50,height=30"))
    left, top, width, height = driver.canvas.view.area()
    rows, part = screen_of(driver.canvas)[top : top + height], IMAGE.pixels[20:50, 10:60]
    assert np.array_equal(rows[:, left : left + width], part)
    assert np.array_equal(rows[:, 161 + left : 161 + left + width], 255 - part)


@pytest.mark.parametrize("keeps_comparing", [True, False])
def test_the_original_follows_to_another_image_and_back(driver, press, keeps_comparing):
    other = noise(100, 60, seed=1)
    driver.canvas.set_look(original=True)
    driver.wait()
    driver.canvas.set_look(original=keeps_comparing)
    driver.show(other, INVERT)
    assert np.array_equal(driver.picture(), other.pixels if keeps_comparing else 255 - other.pixels)
    driver.show(IMAGE, INVERT)
    driver.canvas.set_look(original=True)
    assert np.array_equal(driver.picture(), IMAGE.pixels)
    assert not driver.failures


def test_the_error_map_is_amplified_and_follows_the_channel(driver, press):
    press("d")
    driver.canvas.set_look(colours="grey")
    driver.show(IMAGE, steps("exposure:stops=0.2"))
    difference = np.abs(driver.canvas.texture_pixels()[..., :3].astype(int) - IMAGE.pixels)
    assert difference.max() > 10
    above_legend = np.s_[:40, :, 0]
    wanted = np.minimum(difference.mean(axis=2, keepdims=True) * 8, 255)
    assert np.abs(driver.picture() - wanted)[above_legend].max() <= 0.5
    press("g")
    wanted = np.minimum(difference[..., 1:] * 8, 255)
    assert np.array_equal(driver.picture()[above_legend], wanted[above_legend])


def test_single_channels(driver, press):
    image = noise(100, 60, 4)
    driver.show(image)
    press("a")
    assert np.array_equal(driver.picture(), image.pixels[..., [3] * 3])
    driver.show(IMAGE)
    for channel, key in enumerate("rgb"):
        press(key)
        assert np.array_equal(driver.picture(), IMAGE.pixels[..., [channel] * 3])
    press("b")
    assert np.array_equal(driver.picture(), IMAGE.pixels)


def test_clipping_is_marked(driver, press):
    driver.show(Image(np.array([[(0, 0, 0), (1, 0, 0), (254, 254, 254), (9, 255, 9)]], np.uint8)))
    press("j")
    assert driver.picture().tolist() == [[[0, 102, 255], [1, 0, 0], [254] * 3, [255, 0, 0]]]


def test_zoom_keys(driver, press):
    zooms = []
    for key in "++-0":
        press(key)
        zooms.append(driver.canvas.zoom)
    assert zooms == [1.5, 2, 1.5, 3.2]


def test_high_zoom_shows_a_grid_and_then_numbers(driver, press):
    driver.show(Image(np.full((3, 3), 40, np.uint8)))
    driver.canvas.zoom_to(20)
    lines = np.arange(60) % 20 == 0
    assert np.array_equal(driver.picture()[..., 0] != 40, lines | lines[:, None])
    driver.canvas.zoom_to(64)
    cells = driver.picture()[..., 0].reshape(3, 64, 3, 64)
    assert (cells.max(axis=(1, 3)) > 200).all()
    press("v")
    assert (driver.picture() == 40).all()


def point_at(driver, x, y):
    hover(driver.canvas, *driver.canvas.to_widget((x + 0.5, y + 0.5)).toTuple())
    driver.wait()


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_the_inspector_gives_true_values(routed, show_panel, dtype):
    panel, image = show_panel(InspectorPanel(routed.canvas)), noise(16, 12, 4, dtype)
    routed.show(image)
    point_at(routed, 5, 7)
    for stack, (row, column) in [(INVERT, (7, 5)), (steps("invert", "flip"), (7, 10))]:
        routed.show(image, stack)
        result = render_still(routed.canvas.engine, image, stack).pixels
        assert panel.position.text().split() == ["x", "5", "y", "7"]
        wanted = {"Source": image.pixels[row, column], "Result": result[7, 5]}
        wanted["Difference"] = wanted["Result"].astype(float) - wanted["Source"]
        for name, pixel in wanted.items():
            assert list(map(float, panel.values(name))) == pytest.approx(pixel, rel=1e-5)
    QApplication.sendEvent(routed.canvas, QEvent(QEvent.Type.Leave))
    assert set(panel.values("Result")) == {"–"}


@pytest.mark.parametrize("typed", ["102,5", " 102.5 "])
def test_the_display_range_is_typed_in_the_images_units(driver, show_panel, typed):
    boxes = show_panel(InspectorPanel(driver.canvas)).range
    boxes.setLocale(QLocale("de_DE"))
    driver.show(Image(np.array([[0, 41, 200]], np.uint16)))

    def shown_after(box, text):
        driver.qtbot.keyClicks(box, text)
        driver.qtbot.keyClick(box, Qt.Key.Key_Return)
        driver.wait()
        return driver.canvas.texture_pixels()[0, :, 0].tolist()

    assert shown_after(boxes.white, typed) == [0, 102, 255]
    assert shown_after(boxes.black, "900") == [0, 102, 255]
    assert "lower one first" in driver.notices[-1]
    boxes.reset.click()
    assert shown_after(boxes.black, "") == [0, 0, 1]
