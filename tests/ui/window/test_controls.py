"""Sliders, number boxes, and the controls that some filters have of their own."""

import numpy as np
import pytest
from PySide6.QtCore import QLocale, QPoint, Qt
from PySide6.QtTest import QTest

import culens
from culens.filters.framework.parameters import Parameter
from culens.ui.number_box import typed_number
from tests.support.window import wait

KELVIN = Parameter("float", 0.0, "", "temperature", 2000, 25000, unit="K")
ANY = Parameter("float", 0.0, "", "weight", -1e6, 1e6)
WHOLE = Parameter("int", 0, "", "radius", 0, 5000, unit="px")


@pytest.fixture
def locale():
    yield lambda name: QLocale.setDefault(QLocale(name))
    QLocale.setDefault(QLocale.system())


def values(user):
    return user.editor.stack[0].filter.values()


def test_a_click_sets_a_slider_and_a_double_click_resets_it_in_one_step(start, photos):
    user = start(photos[0], stack=("gaussian_blur:sigma=1",))
    slider = user.cards[0].controls["sigma"].slider
    user.click(slider, QPoint(round(slider.x_of(20)), 8))
    clicked = values(user)["sigma"]
    assert clicked == pytest.approx(20, abs=0.5)
    assert clicked == round(clicked, 1)
    user.double_click(slider, QPoint(round(slider.x_of(50)), 8))
    assert values(user)["sigma"] == 3
    user.press("Ctrl+Z")
    assert values(user)["sigma"] == clicked


def test_keys_move_a_slider_and_leave_the_image(start, photos):
    user = start(photos[0], stack=("median:radius=2", "brightness_contrast"))
    user.slide(0, "radius")
    user.press("Right", "Right", "Left")
    assert values(user)["radius"] == 3
    user.slide(1, "contrast")
    user.press("PgUp", "Right", "Shift+Left")
    assert user.editor.stack[1].filter.contrast == 0.218
    user.press("Backspace")
    assert user.editor.stack[1].filter.contrast == 0
    assert user.document.path == photos[0]
    user.press("Esc", "Right")
    user.settle()
    assert user.document.path == photos[1]


def test_number_boxes_use_the_locale(start, photos, locale):
    locale("de_DE")
    user = start(photos[0], stack=("gaussian_blur:sigma=1.5",))
    box = user.cards[0].controls["sigma"].box
    assert box.text() == "1,5 px"
    user.enter(box, "2,25")
    assert user.sees("gaussian_blur:sigma=2.25")
    user.press("Ctrl+Z")
    assert box.text() == "1,5 px"
    user.press("Up")
    assert values(user)["sigma"] > 1.5


def test_a_wrong_number_is_named_and_changes_nothing(start, photos):
    user = start(photos[0], stack=("median:radius=2",))
    box = user.cards[0].controls["radius"].box
    user.enter(box, "1.5")
    assert user.banner == "Radius must be a whole number from 0 to 50, not '1.5'."
    assert box.text() == "2 px"
    user.type("7")
    user.press("Esc", "Esc", "Esc")
    assert user.stack == ["median:radius=2"]
    assert user.canvas.hasFocus()


@pytest.mark.parametrize(
    ("name", "text", "parameter", "meant"),
    [
        ("en_US", "1,5", ANY, 1.5),
        ("en_US", " −2 ", ANY, -2),
        ("en_US", "1e-3", ANY, 0.001),
        ("en_US", "6,500 K", KELVIN, 6500),
        ("en_US", "12px", WHOLE, 12),
        ("de_DE", "1.5", ANY, 1.5),
        ("de_DE", "0.125", ANY, 0.125),
        ("de_DE", "6.500", KELVIN, 6500),
        ("ar_EG", "١٫٥", ANY, 1.5),  # noqa: RUF001
    ],
)
def test_numbers_are_read_as_people_type_them(locale, name, text, parameter, meant):
    locale(name)
    assert typed_number(text, parameter) == meant


@pytest.mark.parametrize(
    ("text", "message"),
    [("1,250", "could mean 1.25 or 1250"), ("", "must be a number"), ("nan", "must be a number")],
)
def test_an_unclear_number_is_refused(locale, text, message):
    locale("en_US")
    with pytest.raises(ValueError, match=message):
        typed_number(text, ANY)


def test_choices_switches_and_the_grid_of_weights(start, photos):
    user = start(photos[0], stack=("convolve", "flip"))
    grid = user.cards[0].controls["matrix"]
    user.enter(grid.cells[0, 2], "2.5")
    user.click(user.cards[0].controls["normalize"].box, QPoint(6, 8))
    for box in (grid.columns, user.cards[1].controls["axis"].box):
        box.setFocus()
        user.press("Down", "Down")
    matrix = "0 0 -1 2.5 0; 0 -1 5 -1 0; 0 0 -1 0 0"
    assert user.stack == [f"convolve:matrix={matrix},normalize=false,offset=0", "flip:axis=both"]
    assert user.sees(*user.stack)
    assert grid.cells[0, 3].text() == "2.5"


def test_the_curve_editor_adds_moves_and_removes_points(start, photos):
    user = start(photos[0], stack=("exposure:stops=-3", "curves:points=0 0; 1 1"))
    curve = user.cards[1].controls["points"]
    user.drag(curve, curve.place_of(0.5, 0.5), curve.place_of(0.45, 0.6), curve.place_of(0.4, 0.7))
    points = user.editor.stack[1].filter.points
    assert np.allclose(points, [(0, 0), (0.4, 0.7), (1, 1)], atol=0.01)
    assert np.array_equal(user.pixels(), user.rendered())
    user.press("Up")
    assert user.editor.stack[1].filter.points[1][1] == pytest.approx(points[1][1] + 0.01)
    user.drag(curve, curve.place_of(*points[1]), curve.place_of(1.05, 0.5))
    assert 0.99 < user.editor.stack[1].filter.points[1][0] < 1
    user.press("Ctrl+Z")
    user.click(curve, curve.place_of(*points[1]), Qt.MouseButton.RightButton)
    assert user.editor.stack[1].filter.points == ((0, 0), (1, 1))

    # Three stops down, nothing that enters the curve is lighter than 0.39.
    heights = wait(lambda: curve.histogram is not None and [curve.histogram])[0]
    assert heights[: int(0.36 * len(heights))].min() > 0
    assert heights[int(0.42 * len(heights)) :].max() == 0


def test_crop_is_drawn_on_the_canvas_in_a_chosen_aspect(user):
    user.choose("Filters", "Geometry", "Crop")
    user.settle()
    canvas, tool = user.canvas, user.cards[0].controls["tool"]
    assert tool.button.isChecked()
    assert user.cards[0].controls["width"].box.text() == "96 px"
    user.drag(canvas, *map(canvas.to_widget, [(10, 20), (30, 30), (70, 50)]))
    assert user.stack == ["crop:x=10,y=20,width=60,height=30"]
    user.press("Return")
    assert not tool.button.isChecked()
    assert np.array_equal(user.pixels()[..., :3], user.document.image.pixels[20:50, 10:70])

    tool.aspect.setFocus()
    user.press("Down")
    assert values(user)["width"] / values(user)["height"] == pytest.approx(96 / 64, abs=0.05)
    user.press("Ctrl+Z", "Ctrl+Z", "Esc")
    assert user.sees()


def test_the_grey_picker_makes_the_clicked_colour_grey(start, tmp_path):
    culens.write(tmp_path / "warm.png", np.full((40, 60, 3), (170, 150, 120), np.uint8))
    user = start(tmp_path / "warm.png", stack=("white_balance",))
    user.click(user.cards[0].controls["tool"].button)
    user.settle()
    user.click(user.canvas)
    wait(lambda: values(user)["temperature"] < 6000)
    assert np.ptp(user.pixels()[0, 0, :3]) <= 1


def test_a_look_up_table_is_chosen_and_followed_on_the_disk(start, photos, tmp_path):
    cube = tmp_path / "my look.cube"
    cube.write_text("LUT_1D_SIZE 2\n1 1 1\n0 0 0\n")
    user = start(photos[0], stack=("lut",))
    user.click(user.cards[0].controls["file"].button)
    user.name_file(cube)
    assert user.sees("invert")
    cube.write_text("LUT_1D_SIZE 2\n0.0 0 0\n1 1 1\n")
    wait(user.sees)


def test_the_wheel_scrolls_the_stack_and_moves_no_slider(start, photos):
    user = start(photos[0], stack=["levels"] * 8)
    slider, before = user.basic.controls["Shadows"].slider, user.stack
    place = slider.mapTo(user.window, slider.rect().center())
    QTest.wheelEvent(user.window.windowHandle(), place, QPoint(0, -120))
    wait(user.window.stack.column.verticalScrollBar().value)
    assert user.stack == before
