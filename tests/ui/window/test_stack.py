"""Adding, ordering and removing steps, and undoing it."""

import numpy as np
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from culens.edit.step import Step
from culens.filters.framework.parameters import number
from culens.filters.registry import all_filters
from culens.filters.tone.exposure import Exposure
from culens.library.edits import save_edits
from culens.ui.menus import filters as filters_menu
from culens.ui.stack.folding import Title
from tests.support.canvas import gate
from tests.support.window import wait

THREE = ("exposure:stops=1", "invert", "posterize:levels=6")


def from_card_menu(user, card, name):
    user.click(user.cards[card].more)
    user.choose(name, within=wait(QApplication.activePopupWidget))


def test_the_palette_previews_what_is_highlighted_and_adds_it_on_enter(user):
    user.press("Ctrl+K")
    user.type("blur")
    assert user.sees("box_blur")
    user.press("Down")
    assert user.sees("gaussian_blur")
    assert user.stack == []
    user.press("Esc")
    assert user.sees()
    assert not user.window.edit_menu.undo.isEnabled()

    user.press("/")
    user.type("sharpen")
    user.press("Return")
    assert user.stack == ["unsharp_mask:sigma=1.5,amount=1,threshold=0"]
    assert user.sees("unsharp_mask")
    assert user.cards[0].isVisible()


def test_the_palette_works_with_the_mouse_alone(user):
    search = user.window.stack.search
    user.click(search.box)
    (item,) = (
        item
        for item in map(search.list.item, range(search.list.count()))
        if item.text() == "Invert"
    )
    search.list.scrollToItem(item)
    centre = search.list.visualItemRect(item).center()
    user.mouse(QTest.mouseMove, search.list.viewport(), centre)
    assert user.sees("invert")
    user.click(search.list.viewport(), centre)
    assert user.stack == ["invert"]


def test_a_search_that_finds_nothing_adds_nothing(user):
    user.press("Ctrl+K")
    user.type("qqqq")
    user.press("Return")
    assert user.window.stack.search.nothing.isVisible()
    assert user.stack == []


def test_every_filter_gets_a_card_with_a_control_for_each_parameter(user):
    for kind in all_filters():
        user.editor.set_stack((Step(kind()),), "Try")
        (card,) = user.cards
        assert card.title.text() == kind.label
        wanted = {
            "tool" if each.kind in ("spots", "corners") else each.name for each in kind.parameters
        }
        assert wanted <= card.controls.keys()
        assert not card.grab().isNull()
        assert card.minimumSizeHint().width() < user.window.stack.minimumWidth() - 16, kind.name


def test_the_menu_and_the_cards_follow_filters_that_come_and_change(user, monkeypatch):
    def declared(**fields):
        body = {"__annotations__": dict.fromkeys(fields, float), "menu": "Mine", **fields}
        return type("Glow", (Exposure,), body | {"__module__": __name__})

    user.choose("Filters", "Colour", "Invert")
    first, second = declared(), declared(reach=number(1, 0, 2, "How far."))
    monkeypatch.setattr(filters_menu, "all_filters", lambda: (*all_filters(), first))
    user.choose("Filters", "Mine", "Glow")
    assert "reach" not in user.cards[1].controls
    user.editor.set_stack((user.editor.stack[0], Step(second())), "Edit")
    assert "reach" in user.cards[1].controls


def test_dragging_a_card_reorders_the_steps(start, photos):
    user = start(photos[0], stack=THREE)
    first, _, last = user.cards
    below_last = first.title.mapFrom(last.parentWidget(), last.geometry().bottomLeft())
    user.drag(first.title, QPoint(5, 5), QPoint(5, 30), below_last)
    assert user.stack == [*THREE[1:], THREE[0]]
    assert user.sees(*THREE[1:], THREE[0])
    assert first is user.cards[2]
    assert first.y() > last.y()
    user.drag(first.title, QPoint(5, 5), QPoint(5, -30), QPoint(5, -260))
    assert user.stack == list(THREE)


def test_each_edit_is_one_step_of_undo_and_redo(start, photos):
    user = start(photos[0], stack=THREE)
    edits = [
        (lambda: user.click(user.cards[1].enabled), [THREE[0], "invert:enabled=false", THREE[2]]),
        (lambda: user.click(user.cards[1].remove), [THREE[0], THREE[2]]),
        (lambda: from_card_menu(user, 0, "Duplicate"), [THREE[0], THREE[0], THREE[2]]),
        (lambda: from_card_menu(user, 1, "Reset"), [THREE[0], "exposure:stops=0", THREE[2]]),
        (lambda: from_card_menu(user, 2, "Move Up"), [THREE[0], THREE[2], "exposure:stops=0"]),
        (
            lambda: (
                from_card_menu(user, 0, "Opacity and Blend Mode"),
                user.slide(0, "opacity", 0.8, 0.5, 0.2, 0),
            ),
            [f"{THREE[0]},opacity=0", THREE[2], "exposure:stops=0"],
        ),
        (lambda: user.choose("Edit", "Remove All Steps"), []),
    ]
    for edit, stack in edits:
        edit()
        assert user.stack == stack
        assert user.sees(*stack)
    stacks = [list(THREE), *(stack for _, stack in edits)]
    for key, expected in (("Ctrl+Z", stacks[-2::-1]), ("Ctrl+Shift+Z", stacks[1:])):
        for stack in expected:
            user.press(key)
            assert user.stack == stack
            assert [card.step for card in user.cards] == list(user.editor.stack)
            assert user.sees(*stack)


def test_a_click_on_the_title_folds_a_card(start, photos):
    user = start(photos[0], stack=THREE)
    assert not user.cards[0].controls["stops"].isVisible()  # the Basic panel has its slider
    user.click(user.cards[0].title)
    assert user.cards[0].controls["stops"].isVisible()
    from_card_menu(user, 0, "Fold")
    assert not user.cards[0].controls["stops"].isVisible()


def test_a_long_wait_for_a_filter_is_shown(user):
    held = gate()
    user.editor.add(held)
    wait(lambda: user.window.status.activity.text() == "Filtering…")
    held.is_open.set()
    wait(lambda: user.window.status.activity.text() == "")


def test_cards_show_the_time_of_their_step(start, photos):
    user = start(photos[0], stack=("median", "sobel"))
    assert (user.cards[0].title.time, user.window.status.time.isVisible()) == ("", False)
    user.choose("View", "Timings")
    wait(lambda: all(card.title.time.endswith(" ms") for card in user.cards))
    user.click(user.cards[0].enabled)
    assert user.cards[0].title.time == ""


def test_a_time_is_drawn_only_where_the_name_leaves_room(user):
    (title := Title()).set_text("Hue and Saturation")
    name_width = title.fontMetrics().horizontalAdvance(title.text())

    def drawn(width, time):
        title.resize(width, 20)
        title.set_time(time)
        return title.grab().toImage()

    assert drawn(2 * name_width, "1.5 ms") != drawn(2 * name_width, "")
    assert drawn(name_width + 10, "1.5 ms") == drawn(name_width + 10, "")
    title.set_time("1.5 ms")
    assert title.accessibleDescription() == "Hue and Saturation 1.5 ms"


def test_a_drag_writes_nothing_and_builds_nothing_until_it_ends(start, photos, monkeypatch):
    user, saved = start(photos[0], stack=THREE), []
    monkeypatch.setattr(
        "culens.session.edit_keeper.save_edits",
        lambda *edit: saved.append((edit[0].path, edit[1].steps)) or save_edits(*edit),
    )
    cards = list(user.cards)
    user.slide(0, "stops", 0, -1, -2, release=False)
    assert not np.array_equal(user.pixels(), user.rendered(THREE))
    assert saved == []
    user.mouse(QTest.mouseRelease, cards[0].controls["stops"].slider)
    user.settle()
    assert saved == [(photos[0], user.editor.stack)]
    assert user.cards == cards


def test_a_step_that_fails_says_so_until_it_is_mended(start, photos):
    user = start(photos[0], stack=("crop:x=500",))
    assert "outside the 96×64 image" in user.banner
    user.enter(user.cards[0].controls["x"].box, 10)
    assert user.sees("crop:x=10")
    assert user.banner == ""


def test_a_step_on_light_goes_above_the_tone_map_and_its_menu_chooses_its_space(start, photos):
    user = start(photos[0], stack=("invert", "tone_map"))
    user.press("/")
    user.type("exposure")
    assert [step.filter.name for step in user.editor.shown] == ["invert", "exposure", "tone_map"]
    user.press("Return")
    assert user.stack[1] == "exposure:stops=0"
    user.click(user.cards[0].more)
    user.choose("Works On", "Linear Light", within=wait(QApplication.activePopupWidget))
    assert user.stack[0] == "invert:@space=light"
    assert user.sees("invert:@space=light", "tone_map")
