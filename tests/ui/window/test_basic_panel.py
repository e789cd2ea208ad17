"""The Basic panel, and what the cards keep out of sight."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QApplication

import culens
from culens.edit.step import Step
from culens.library.edits import load_edits
from tests.support.canvas import screen_of, steps
from tests.support.raw_files import write_dng
from tests.support.window import wait
from tests.ui.window.test_developing import photograph
from tests.ui.window.test_exporting import pick

SLIDERS = {
    "Temperature": ("white_balance", "temperature", 9000),
    "Tint": ("white_balance", "tint", 0.4),
    "Exposure": ("exposure", "stops", 1),
    "Contrast": ("brightness_contrast", "contrast", 0.2),
    **{name.title(): ("tone", name, 0.4) for name in ("highlights", "shadows", "whites", "blacks")},
    "Clarity": ("local_contrast", "detail", 0.4),
    "Dehaze": ("dehaze", "amount", 0.4),
    "Vibrance": ("hue_saturation", "vibrance", 0.4),
    "Saturation": ("hue_saturation", "saturation", -0.4),
}


@pytest.fixture
def raw(tmp_path):
    return write_dng(tmp_path / "a.dng", photograph() / 700, balance=(1.1, 1, 0.8))


def names(user):
    return [step.filter.name for step in user.editor.stack]


def test_each_slider_sets_a_step_which_goes_when_it_is_neutral_again(start, photos):
    user = start(photos[0], stack=("flip",))
    assert [*user.basic.controls] == [*SLIDERS]
    for label, (name, parameter, value) in reversed(SLIDERS.items()):
        user.develop(label, value)
        own = user.editor.stack[names(user).index(name)].filter.values()[parameter]
        assert (own, user.editor.history.undo_label) == (
            pytest.approx(value, rel=0.08),
            f"Change {label}",
        )
    assert names(user) == [
        *("dehaze", "white_balance", "exposure", "tone", "local_contrast"),
        *("brightness_contrast", "hue_saturation", "flip"),
    ]
    assert np.array_equal(user.pixels(), user.rendered())
    for control in user.basic.controls.values():
        user.double_click(control.slider)
    assert names(user) == ["flip"]


def test_the_panel_follows_undo_and_cards_and_leaves_masked_steps_alone(user):
    ramp = {"parts": [{"kind": "linear", "from": [0, 0], "to": [1, 0]}]}
    user.editor.set_stack((masked := Step("exposure:stops=-1", mask=ramp),), "Test")
    box = user.basic.controls["Exposure"].box
    assert box.text() == "0 EV"
    user.enter(box, "7")
    assert user.editor.stack == (*steps("exposure:stops=7"), masked)
    user.enter(user.cards[0].controls["stops"].box, "2")
    assert box.text() == "2 EV"
    user.press("Ctrl+Z", "Ctrl+Z")
    assert (user.editor.stack, box.text()) == ((masked,), "0 EV")


def test_picking_a_grey_adds_a_white_balance(start, tmp_path):
    culens.write(tmp_path / "a.png", np.full((40, 60, 3), (150, 128, 110), np.uint8))
    user = start(tmp_path / "a.png")
    user.click(user.basic.picker.button)
    user.settle()
    user.click(user.canvas)
    wait(lambda: user.editor.stack)
    assert np.ptp(user.pixels()[..., :3]) <= 1
    assert names(user) == ["white_balance"]


def test_all_sliders_and_the_histogram_fit_a_small_window(start, raw):
    user = start(raw, size=(1280, 720))
    assert (user.window.height(), user.window.docks.scopes.isVisible()) == (720, True)
    for control in user.basic.controls.values():
        assert control.visibleRegion().boundingRect() == control.rect()
    assert user.canvas.view.area().y >= 16


def test_the_original_of_a_raw_file_is_the_picture_as_it_opened(start, raw):
    user = start(raw)

    def screen():
        user.settle()
        return screen_of(user.canvas)[180:].astype(int)  # without the label

    opened = screen()
    user.develop("Temperature", 3500)
    user.develop("Exposure", -1)
    assert "white_balance" not in names(user)
    assert np.abs(screen() - opened).mean() > 10
    user.canvas.set_look(original=True)
    assert np.abs(screen() - opened).max() <= 1


def test_opacity_and_blend_mode_show_when_used_or_asked_for(start, photos):
    user = start(photos[0], stack=("sepia", "invert:opacity=0.5"))
    assert [card.controls["opacity"].isVisible() for card in user.cards] == [False, True]
    user.click(user.cards[0].more)
    user.choose("Opacity and Blend Mode", within=QApplication.activePopupWidget())
    assert user.cards[0].controls["opacity"].isVisible()
    pick(user, user.cards[0].controls["@blend"].box, "Screen")
    assert user.editor.stack[0].blend == "screen"
    assert not user.cards[1].controls["@blend"].isVisible()


def test_a_step_is_renamed(user, photos):
    user.editor.set_stack(steps("sepia"), "Test")
    title = user.cards[0].title
    for typed, key in ("<b>Old & warm", "Return"), ("Other", "Esc"):
        user.double_click(title)
        user.type(typed)
        user.press(key)
        user.settle()
        assert title.text() == load_edits(photos[0]).steps[0].name == "<b>Old & warm"
    assert user.cards[0].body.isVisible()


def test_a_wheel_sets_hue_and_amount_in_one_step_of_undo(start, photos):
    user = start(photos[0], stack=("color_grade",))
    wheel = user.cards[0].controls["tool"].wheels["highlights"]
    user.drag(wheel, wheel.position_of(0), wheel.position_of(0.5), wheel.position_of(1.1j))
    grade = user.editor.stack[0].filter
    assert (grade.highlights_hue, grade.highlights_amount) == (pytest.approx(90, abs=2), 1)
    user.press("Ctrl+Z")
    assert user.editor.stack == steps("color_grade")
    user.click(wheel, QPoint(20, 40))
    user.press("Backspace")
    assert user.editor.stack[0].filter.highlights_amount == 0


def test_search_knows_other_words_and_says_when_it_finds_nothing(user):
    palette = user.window.stack.search
    for typed, first in {
        "remove a spot": "Heal",
        "sky": "Dehaze",
        "watermark": "Overlay",
        "sharpen": "Sharpen",
        "zebra": None,
    }.items():
        user.press("Ctrl+K")
        user.type(typed)
        item = palette.list.item(0)
        assert (item and item.text(), palette.nothing.isVisible()) == (first, not first)
        user.press("Esc")
    assert "zebra" in palette.nothing.text()


def test_only_a_card_that_tells_more_than_the_sliders_is_listed(user):
    def listed():
        return [at for at, card in enumerate(user.cards) if card.isVisible()]

    stack = steps("exposure:stops=1", "tone:shadows=0.2,opacity=0.5", "hue_saturation:hue=9")
    user.editor.set_stack((*stack, Step("sepia")), "Test")
    assert listed() == [1, 2, 3]
    card = user.cards[3]
    user.drag(
        card, *(QPoint(card.width() // 2, y) for y in (12, -20, user.cards[1].y() - card.y()))
    )
    assert [step.filter.name for step in user.editor.stack[:2]] == ["exposure", "sepia"]
    for wanted in [0, 1, 2, 3], [1, 2, 3]:
        user.click(user.window.stack.column.more)
        assert listed() == wanted
    user.editor.add(culens.filters.Dehaze())
    user.click(user.cards[-1].fold)
    user.develop("Exposure", 2)
    assert listed() == [1, 2, 3, 4]


def test_the_number_and_the_panel_follow_a_held_slider_of_a_card(start, photos):
    user = start(photos[0], stack=("exposure",))
    user.slide(0, "stops", 0.5, 1, 2, release=False)
    boxes = user.cards[0].controls["stops"].box, user.basic.controls["Exposure"].box
    stops = user.editor.stack[0].filter.stops
    assert stops > 1.5
    wait(lambda: all(box.text().startswith(f"{stops:g}") for box in boxes))
    assert user.editor.dragging
