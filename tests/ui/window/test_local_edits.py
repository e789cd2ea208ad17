"""Local edits that start from the mask."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint

import culens
from culens.edit.step import Step
from culens.library.develop import place_under_mask
from culens.ui.canvas.view import MaskView
from tests.edit.masks.examples import LINEAR, mask
from tests.support.masking import masking, stroke
from tests.support.window import wait

GREY = 100


@pytest.fixture
def user(start, tmp_path):
    culens.write(tmp_path / "grey.png", np.full((120, 200, 3), GREY, np.uint8))
    return start(tmp_path / "grey.png", size=(1100, 900))


def masks(user):
    return user.window.stack.column.masks.cards


def left_half(user):
    """The card of a new mask."""
    user.press("Q")
    card = masks(user)[-1]
    user.click(card.masking.add["linear"])
    stroke(user, (99, 60), (101, 60))
    return card


def slide(user, card, name, *values):
    slider = card.controls[name].slider
    user.reach(slider)
    places = (round(slider.x_of(value)) for value in (slider._number, *values))
    user.drag(slider, *(QPoint(x, 8) for x in places))


def sides(user):
    """How the left and the right have changed in red, green and blue."""
    return np.sign(user.pixels()[60, [50, 150], :3].astype(int) - GREY).tolist()


def test_a_mask_is_drawn_and_then_carries_sliders_on_either_side(user):
    card = left_half(user)
    assert user.canvas.look.mask is MaskView.OVERLAY
    slide(user, card, "Exposure", 0.5, 1)
    assert user.canvas.look.mask is MaskView.NONE
    assert sides(user) == [[1, 1, 1], [0, 0, 0]]
    slide(user, card, "Saturation", 0.3, 0.5)
    user.click(card.sides, card.sides.tabRect(1).center())
    assert card.controls["Exposure"].slider._number == 0
    slide(user, card, "Exposure", -0.5, -1)
    assert sides(user) == [[1, 1, 1], [-1, -1, -1]]
    assert user.cards[1].title.text() == "Exposure · Mask 1"
    assert all(each.body.isHidden() for each in user.cards)
    assert user.canvas.tool is card.masking.tool is not None
    user.double_click(card.controls["Exposure"].slider)
    assert len(user.stack) == 2
    user.click(card.enabled)
    assert sides(user) == [[0, 0, 0]] * 2
    user.press("Ctrl+Z")
    user.click(card.remove)
    assert (user.stack, masks(user), user.canvas.tool) == ([], [], None)


def test_any_step_uses_a_renamed_mask_and_keeps_it_when_the_holder_goes(user):
    card = left_half(user)
    user.editor.add(culens.filters.Invert())
    section = masking(user, 1)
    section.chooser.activated.emit(section.chooser.findText("Mask 1"))
    user.click(section.outside)
    user.double_click(card.title)
    user.type("Left & <b>")
    user.press("Return")
    assert not card.body.isHidden()
    assert user.stack[1] == "invert:@invert_mask=true,@mask_name=Left & <b>"
    user.click(user.cards[0].remove)
    assert masks(user) == [card]
    assert sides(user) == [[0, 0, 0], [1, 1, 1]]
    other = left_half(user)
    other.take_name("left&<B>")
    assert "already named" in user.banner + " ".join(map(str, user.notices))
    assert [each.name for each in masks(user)] == ["Left & <b>", "Mask 1"]


def test_a_step_s_own_mask_gets_a_name_and_a_card(user):
    user.editor.set_stack((Step("invert", mask=mask(LINEAR)),), "Test")
    before, chooser = user.pixels(), masking(user).chooser
    chooser.activated.emit(chooser.count() - 1)
    assert [len(card.masking.rows) for card in masks(user)] == [1]
    assert np.array_equal(user.pixels(), before)


@pytest.mark.parametrize("key", ["Ctrl+Z", "Esc"])
def test_a_mask_that_is_never_drawn_goes_with_its_tool_and_its_overlay(user, key):
    user.press("Q", "Q")
    assert len(masks(user)) == 1
    user.press(key)
    user.settle()
    assert (masks(user), user.canvas.tool, user.canvas.look.mask) == ([], None, MaskView.NONE)


def test_a_mask_that_is_never_drawn_leaves_no_edit_on_the_picture_before(start, photos):
    user = start(photos[0])
    user.press("Q", "Right")
    wait(lambda: user.document.path == photos[1] and not culens.read_edit(photos[0]))


def test_a_mask_s_steps_on_light_go_above_the_tone_map_and_the_others_below():
    stack = Step("exposure", mask=mask(LINEAR, name="a")), Step("tone_map"), Step("crop")
    for name in "hue_saturation", "lens_blur", "tone", "local_contrast", "white_balance":
        at = place_under_mask(step := Step(name, mask_name="a"), stack)
        stack = *stack[:at], step, *stack[at:]
    assert " ".join(step.filter.name for step in stack) == (
        "exposure white_balance tone tone_map local_contrast hue_saturation lens_blur crop"
    )
