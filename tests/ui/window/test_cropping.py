"""Crop and Straighten as one tool, and the tools on the tool bar."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtCore import QPoint

import culens
from culens.edit.edit import Edit
from culens.edit.framing import straightened
from culens.engine.native import traits_of
from culens.session.presets import pasted
from tests.support.canvas import steps
from tests.support.masking import stroke

WHITE = np.full((200, 300, 3), 255, np.uint8)


@pytest.fixture
def user(start, tmp_path):
    culens.write(tmp_path / "a.png", WHITE)
    return start(tmp_path / "a.png")


def turn(user, *angles):
    slider = user.cards[-1].controls["tool"].angle.slider
    user.drag(slider, *(QPoint(round(slider.x_of(angle)), 8) for angle in angles))
    user.settle()


@given(angle=st.floats(-45, 45), x=st.integers(0, 200), y=st.integers(0, 150))
def test_a_straightened_crop_has_no_empty_corner(angle, x, y):
    stack = straightened(steps(f"crop:x={x},y={y}"), 0, traits_of(culens.Image(WHITE)), angle)
    assert culens.apply(WHITE, *stack, engine="cpu").min() >= 254


def test_a_turned_frame_keeps_its_size_by_taking_pixels_from_outside(user):
    user.press("Shift+C")
    stroke(user, (100, 70), (150, 100), (200, 130))
    turn(user, 0, 5, 10)
    rotate, crop = (step.filter for step in user.editor.stack)
    assert (rotate.degrees, crop.width, crop.height) == (pytest.approx(10, abs=0.3), 100, 60)
    stroke(user, (crop.x + 50, crop.y + 30), (200, 100), (320, 5))
    assert user.editor.stack[1].filter.x > crop.x + 50
    user.press("Return")
    assert (user.pixels().shape[:2], user.pixels().min()) == ((60, 100), 255)
    assert pasted(Edit(), user.editor.edit, None, None) == Edit()
    user.click(user.cards[1].remove)
    assert np.percentile(user.pixels(), 1) == 255


def test_turning_back_gives_the_whole_picture_again(user):
    user.press("Shift+C")
    turn(user, 0, 8)
    user.double_click(user.cards[-1].controls["tool"].angle.slider)
    user.press("Return")
    assert ([step.filter.name for step in user.editor.stack], user.canvas.tool) == (["crop"], None)
    assert user.pixels().shape[:2] == pytest.approx((200, 300), abs=2)


@pytest.mark.parametrize("key", ["Shift+C", "Shift+H"])
def test_a_tool_that_is_left_unused_leaves_no_step(user, key):
    user.press(key)
    assert sum(action.isChecked() for action in user.window.stack.tools.all) == 1
    user.press(key)
    assert (user.editor.stack, user.editor.history.last, user.canvas.tool) == ((), None, None)


def test_esc_keeps_the_frame_and_the_angle_and_undo_takes_them_back(user):
    user.editor.set_stack(before := steps("crop:x=20,width=200"), "Test")
    user.press("Shift+C")
    turn(user, 0, -6)
    turned = user.editor.stack
    user.press("Esc")
    assert (user.editor.stack, len(turned), user.canvas.tool) == (turned, 2, None)
    user.press("Ctrl+Z")
    assert user.editor.stack == before
