"""Spots and wires, healed with the mouse."""

import cv2
import numpy as np
import pytest

import culens
from culens.edit.step import Step
from tests.support.masking import stroke

CLEAN = np.linspace(80, 160, 400).astype(np.uint8)[None, :, None].repeat(300, 0).repeat(3, 2)


@pytest.fixture
def user(start, tmp_path):
    pixels = CLEAN.copy()
    cv2.circle(pixels, (100, 80), 2, (0, 0, 0), -1)
    cv2.line(pixels, (150, 200), (330, 230), (0, 0, 0))
    pixels[250:, :50] = 255, 0, 0
    culens.write(tmp_path / "dusty.png", pixels)
    made = start(tmp_path / "dusty.png", size=(1200, 800))
    made.choose("Filters", "Detail", "Heal")
    made.press("]", "]")
    return made


def spots(user):
    return user.editor.stack[0].filter.spots


def error(user, rows=np.s_[:245]):
    return np.abs(user.pixels()[rows, :, :3].astype(int) - CLEAN[rows]).max()


def test_a_click_removes_a_spot_and_a_drag_a_wire(user):
    stroke(user, (100.5, 80.5))
    assert error(user, np.s_[:150]) <= 2 < error(user)
    stroke(user, *np.linspace((150, 200.5), (331, 230.5), 12))
    assert error(user) <= 2
    assert user.cards[0].controls["tool"].count.text() == "2 spots"
    user.press("Ctrl+Z")
    assert len(spots(user)) == 1


def test_a_spot_s_patch_is_moved_and_the_spot_changed_and_removed(user):
    stroke(user, (100.5, 80.5))
    stroke(user, np.multiply(spots(user)[0].source, 400), (60, 200), (25, 275))
    assert spots(user)[0].source == pytest.approx((25 / 400, 275 / 400), abs=2e-3)
    box = user.cards[0].controls["tool"].controls["mode"].box
    box.activated.emit(box.findText("Clone"))
    assert user.pixels()[80, 100, :3].tolist() == [255, 0, 0]
    stroke(user, (100.5, 80.5), (200.5, 100.5))
    assert user.pixels()[[80, 100], [100, 200], 0].tolist() == [0, 255]
    user.press("Del")
    assert spots(user) == ()


def test_a_spot_lands_under_the_pointer_between_geometry_steps(user):
    user.editor.set_stack((Step("flip"), Step("heal"), Step("rotate:degrees=90")), "Test")
    user.click(user.cards[1].controls["tool"].button)
    dark = user.pixels()[..., 0] == 0
    dust = cv2.erode(dark.astype(np.uint8), np.ones((3, 3), np.uint8))
    stroke(user, np.argwhere(dust).mean(axis=0)[::-1] + 0.5)
    assert user.editor.stack[1].filter.spots[0].centre == pytest.approx((0.251, 0.201), abs=3e-3)
    assert (user.pixels()[..., 0][dust > 0] > 90).all()


def test_a_click_beside_the_picture_adds_nothing(user):
    user.press("-", "-")
    stroke(user, (-40, 100))
    assert spots(user) == ()
