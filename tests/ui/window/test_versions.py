"""The History panel: going back among a picture's changes, and its named versions."""

import pytest

from culens import SourceSettings, read, read_edit, read_versions, write_edit
from culens.library.sidecars import rating_of
from culens.session.shoot import Arrangement
from tests.support.canvas import noise, steps
from tests.support.raw_files import write_dng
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


def test_versions_are_exported_alone_and_with_the_folder(user, photos):
    press(user, "Ctrl+N")
    name_it(user, "neg")
    add(user, "invert")
    press(user, "4", "Ctrl+S")
    user.answer("Save")
    user.settle()
    saved = photos[0].with_name("shot 1-neg.png")
    assert (rating_of(saved), (read(saved).pixels == 255 - read(photos[0]).pixels).all()) == (
        4,
        True,
    )
    saved.unlink()
    wait(lambda: user.session.shoot.count == 3)
    user.session.shoot.arrange(Arrangement(ratings=(3, 5)))
    user.settle()
    press(user, "Ctrl+Shift+E")
    assert user.dialog().with_versions.isVisible()
    user.answer("Export")
    user.settle()
    assert [each.name for each in saved.with_name("edited").iterdir()] == [saved.name]


def test_a_survey_of_a_raw_file_s_versions_on_the_card(start, card, tmp_path):
    write_dng(path := tmp_path / "a.dng", noise(96, 64).pixels / 512)
    write_edit(path, [SourceSettings(raw="linear", temperature=3000), "invert"], version="a")
    user = start(path, engine="cuda")
    main = user.pixels()
    press(user, "Shift+E", "Right")
    canvases = [each.canvas for each in user.window.library.survey.places]
    wait(lambda: all(each.report and each.is_idle for each in canvases))
    first, second = (each.texture_pixels() for each in canvases)
    press(user, "Return")
    assert ((first == main).all(), (second == user.pixels()).all()) == (True, True)
    assert (first != second).any()


def test_a_tool_leaves_the_survey_and_ends_with_its_version(user, panel, photos):
    write_edit(photos[0], "crop:x=2,y=2,width=40,height=30", version="a")
    wait(lambda: rows(panel.versions) == ["Main", "a"])
    press(user, "Shift+E", "Shift+C")
    assert (user.canvas.isVisible(), bool(user.canvas.tool)) == (True, True)
    click_row(user, panel.versions, 1)
    press(user, "Esc")
    assert (user.canvas.tool, read_edit(photos[0])) == (None, ())
    assert user.pixels().shape[:2] == (30, 40)
