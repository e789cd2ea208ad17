"""The History panel: going back among a picture's changes, and its named versions."""

import pytest

from culens import read_edit, read_versions, write_edit
from culens.library.sidecars import rating_of
from tests.support.canvas import steps
from tests.support.window import wait


@pytest.fixture
def panel(user):
    user.press("Ctrl+H")
    return user.window.docks.history.widget()


def rows(view):
    return [view.item(at).text().strip() for at in range(view.count())]


def click_row(user, view, row):
    user.click(view.viewport(), view.visualItemRect(view.item(row)).center())
    user.settle()


def add(user, name):
    user.editor.add(steps(name)[0].filter)
    user.settle()


def name_it(user, name):
    user.dialog()
    user.type(name)
    user.press("Return")
    user.settle()


def press(user, *keys):
    for key in keys:
        user.press(key)
        user.settle()


def test_going_back_loses_no_later_state_and_touches_no_other_picture(user, panel, photos):
    add(user, "sepia")
    press(user, "Right", "4")
    add(user, "sobel")
    press(user, "Left")
    add(user, "invert")
    listed = ["Add Invert", "Add Sepia", "Start"]
    for row, stack in (2, ()), (1, ["sepia"]), (0, ["sepia", "invert"]), (1, ["sepia"]):
        click_row(user, panel.changes, row)
        assert (rows(panel.changes), read_edit(photos[0])) == (listed, steps(*stack))
        assert user.sees(*stack)
    assert (read_edit(photos[1]), rating_of(photos[1])) == (steps("sobel"), 4)
    add(user, "sobel")
    assert rows(panel.changes) == ["Add Sobel", "Back to Add Sepia", *listed]
    press(user, "Ctrl+Z", "Ctrl+Z")
    assert user.sees("sepia", "invert")


def test_a_version_is_made_edited_rated_renamed_and_removed_and_all_is_undone(user, panel, photos):
    path = photos[0]
    add(user, "sepia")
    press(user, "2", "Ctrl+N")
    name_it(user, "<i>&a")
    add(user, "invert")
    press(user, "5")
    assert rows(panel.versions) == ["Main  ★★", "<i>&a  ★★★★★"]
    assert (read_edit(path), read_versions(path)) == (steps("sepia"), {"<i>&a": 5})
    user.click(panel.rename)
    name_it(user, "b")
    add(user, "sobel")
    click_row(user, panel.versions, 0)
    assert user.sees("sepia")
    user.click(panel.new)
    name_it(user, "b")
    assert "already has a version 'b'" in user.banner
    click_row(user, panel.versions, 1)
    assert user.sees("sepia", "invert", "sobel")
    user.canvas.setFocus()
    press(user, "Del")
    assert (read_versions(path), user.sees("sepia")) == ({}, True)
    press(user, "Right", "Ctrl+Z")
    assert (user.document.path, user.session.versions.shown) == (path, "b")
    press(user, "Right", "Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    assert (read_versions(path), user.sees("sepia", "invert")) == ({"<i>&a": 0}, True)
    press(user, "Ctrl+Z", "Ctrl+Z")
    assert (read_versions(path), read_edit(path), rating_of(path)) == ({}, steps("sepia"), 2)
    press(user, *["Ctrl+Shift+Z"] * 5)
    assert read_versions(path) == {"b": 5}
    assert read_edit(path, version="b") == steps("sepia", "invert", "sobel")


def test_a_shown_version_follows_other_programs(user, panel, photos):
    write_edit(photos[0], "sepia", version="a")
    wait(lambda: rows(panel.versions) == ["Main", "a"])
    click_row(user, panel.versions, 1)
    write_edit(photos[0], "sobel", version="a")
    wait(lambda: user.editor.stack == steps("sobel"))
    renamed = photos[0].rename(photos[0].with_name("new.png"))
    add(user, "invert")
    assert (read_edit(renamed), read_edit(renamed, version="a")) == ((), steps("sobel", "invert"))
