"""A shoot is culled in the grid, given one edit and delivered."""

import os
from dataclasses import replace
from pathlib import Path

import cv2
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QInputDialog

import culens
from culens.assets import SAMPLE
from culens.edit.edit import Edit
from culens.files.marks import Marks
from culens.library.edits import load_edits, save_edits
from culens.library.sidecars import marks_of, rating_of
from tests.support.canvas import noise, steps
from tests.support.display import xdotool
from tests.support.platforms import long
from tests.support.shoot import exiftool, photograph
from tests.support.window import wait
from tests.ui.window.test_exporting import pick

CTRL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier


@pytest.fixture
def shoot(tmp_path):
    (folder := tmp_path / "shoot").mkdir()
    return [
        photograph(
            folder / f"IMG_{n}.jpg", noise(48, 32, seed=n).pixels, f"2026:05:0{9 - n} 09:30:00"
        )
        for n in range(6)
    ]


@pytest.fixture
def user(start, shoot):
    return start(shoot[0])


def grid(user):
    if not user.window.library.toggle.isChecked():
        user.press("E")
    return user.window.library.grid


def click_cell(user, row, keys=Qt.KeyboardModifier.NoModifier, act=QTest.mouseClick):
    view = grid(user).view
    user.mouse(act, view.viewport(), view.visualRect(view.model().index(row)).center(), keys=keys)
    user.settle()


def arrange(user, name, text):
    box = grid(user).boxes[name]
    box.setCurrentText(text)
    box.activated.emit(box.currentIndex())
    user.settle()


def shown(user):
    user.settle()
    assert grid(user).view.paths == user.session.browser.playlist.paths
    return [int(path.stem[4:]) for path in grid(user).view.paths]


def test_keys_rate_the_picture_or_the_selection_and_undo_takes_it_back(user, shoot):
    user.press("3", "Right", "X")
    user.settle()
    wait(lambda: user.window.status.image.text().endswith("Rejected  ·  Red"))
    click_cell(user, 2)
    click_cell(user, 4, SHIFT)
    click_cell(user, 3, CTRL)
    user.press("5")
    user.settle()
    assert [*map(rating_of, shoot)] == [3, -1, 5, 0, 5, 0]
    user.press("Ctrl+Z", "Ctrl+Z", "Ctrl+Shift+Z")
    user.settle()
    assert [*map(rating_of, shoot)] == [3, -1, 0, 0, 0, 0]
    click_cell(user, 5, act=QTest.mouseDClick)
    assert (user.canvas.isVisible(), user.document.path) == (True, shoot[5])


def test_the_order_and_the_filters_hold_in_the_grid_and_for_stepping(user, shoot):
    user.press("2", "Right", "X", "Right", "4", "End", "2")
    save_edits(shoot[5], Edit(steps("sepia")))
    arrange(user, "order", "By date taken")
    assert shown(user) == [5, 4, 3, 2, 1, 0]
    arrange(user, "order", "By rating")
    assert shown(user) == [2, 0, 5, 3, 4, 1]
    arrange(user, "ratings", "★★ or more")
    assert (shown(user), grid(user).count.text()) == ([2, 0, 5], "3 of 6 pictures")
    user.press("Return", "Right")
    user.settle()
    assert user.document.path == shoot[2]
    user.press("0")
    user.settle()
    assert (user.document.path, shown(user)) == (shoot[0], [0, 5])
    photograph(shoot[0].with_name("IMG_7.jpg"), rating=5)
    wait(lambda: shown(user) == [7, 0, 5])
    arrange(user, "ratings", "Rejected")
    arrange(user, "edited", "Edited")
    assert shown(user) == []
    user.press("3", "Del", "Right")
    user.session.browser.open([shoot[3]])
    assert (len(shown(user)), user.document.path) == (7, shoot[3])


def test_the_order_by_date_places_a_new_picture_and_drops_a_deleted_one(user, shoot):
    arrange(user, "order", "By date taken")
    photograph(shoot[0].with_name("IMG_7.jpg"), taken="2001:01:01 00:00:00")
    shoot[2].unlink()
    wait(lambda: shown(user) == [7, 5, 4, 3, 1, 0])


def test_delete_takes_a_picture_with_its_sidecars_to_the_trash_until_undo(user, shoot):
    trash = Path(os.environ["XDG_DATA_HOME"], "Trash")
    user.press("Right", "4")
    user.settle()
    user.choose("Filters", "Colour", "Sepia")
    user.basic.controls["Tint"].slider.setFocus()
    user.press("Del")
    user.settle()
    assert shoot[1].exists()
    user.press("Esc", "Del")
    user.settle()
    assert sorted(each.name for each in (trash / "files").iterdir()) == [
        "IMG_1.jpg",
        "IMG_1.jpg.xmp",
    ]
    assert (user.document.path, shown(user)) == (shoot[2], [0, 2, 3, 4, 5])
    user.press("Ctrl+A", "Del")
    assert shown(user) == []
    user.press("Ctrl+Z", "Ctrl+Z")
    assert shown(user) == [0, 1, 2, 3, 4, 5]
    assert (rating_of(shoot[1]), [*trash.rglob("IMG*")]) == (4, [])
    assert user.editor.stack == steps("sepia")


def test_an_edit_is_pasted_onto_a_selection_as_one_step_and_shows_in_small(user, shoot):
    user.editor.set_stack(steps("invert", "median", "crop:x=8"), "Test")
    save_edits(shoot[2], Edit(steps("sobel")))
    user.press("Ctrl+Alt+C")
    click_cell(user, 2)
    click_cell(user, 1, CTRL)
    thumbnails = user.window.library.thumbnails
    user.press("Ctrl+Alt+V")
    user.settle()
    assert (
        load_edits(shoot[1]).steps
        == load_edits(shoot[2]).steps
        == user.editor.stack
        == steps("invert", "median")
    )
    assert user.banner == "Pasted the edit onto 2 pictures."
    wanted = tuple(culens.apply(culens.read(shoot[2]).pixels, "invert", "median")[7, 5])
    wait(
        lambda: (
            (it := thumbnails.get(shoot[2]))
            and it.toImage().pixelColor(5, 7).getRgb()[:3] == wanted
        )
    )
    user.press("Ctrl+Z")
    user.settle()
    assert (load_edits(shoot[1]).steps, load_edits(shoot[2]).steps, user.editor.stack) == (
        (),
        steps("sobel"),
        (),
    )

    user.press("Ctrl+Shift+V")
    for row, state in enumerate(
        (Qt.CheckState.Unchecked, Qt.CheckState.Checked, Qt.CheckState.Checked)
    ):
        user.dialog().steps.item(row).setCheckState(state)
    user.answer("Paste")
    user.settle()
    assert load_edits(shoot[2]).steps == steps("sobel", "median", "crop:x=8")


def test_a_broken_sidecar_is_named_and_its_rating_not_shown(user, shoot):
    shoot[0].with_suffix(".xmp").write_text("<")
    user.press("4")
    user.settle()
    assert "IMG_0.xmp is not valid XMP" in user.banner
    assert wait(lambda: user.session.shoot.facts(shoot[0])).marks.rating == 0


def test_a_recipe_is_saved_and_a_bad_name_keeps_the_dialog_open(user, shoot):
    user.press("Ctrl+Shift+E")
    dialog = user.dialog()
    dialog.names.setText("{day}")
    user.answer("Export")
    assert "no field {day}" in dialog.note.text()
    dialog.names.setText("n{number}")
    dialog.long_edge.setValue(24)
    user.answer("Save…")
    user.dialog(QInputDialog)
    user.type("Tiny")
    user.press("Return")
    user.answer("Cancel")
    user.press("Ctrl+Shift+E")
    pick(user, user.dialog().recipes.box, "Tiny")
    user.answer("Export")
    user.settle()
    assert culens.read(shoot[0].parent / "edited" / "n6.jpg").pixels.shape == (16, 24, 3)


def test_a_recipe_holds_the_finish_and_a_missing_watermark_is_named(user, shoot):
    user.press("Ctrl+Shift+E")
    form = (dialog := user.dialog()).delivery
    user.enter(form.texts["watermark"], "gone.png")
    user.answer("Export")
    assert "gone.png" in dialog.note.text()
    assert not (shoot[0].parent / "edited").exists()
    user.screenshot("finish")
    recipe = replace(dialog.recipe(), watermark=str(shoot[1]), border=0.25, creator="<Me>")
    dialog.show_recipe(recipe)
    assert dialog.recipe() == recipe
    user.answer("Export")
    user.settle()
    (tags,) = exiftool(shoot[0].parent / "edited" / shoot[0].name)
    assert (tags["File:ImageWidth"], tags["IFD0:Artist"]) == (72, "<Me>")


@pytest.mark.parametrize("count", [26, *long(200)])
def test_photographs_are_culled_edited_and_delivered(start, tmp_path, count):
    (folder := tmp_path / "shoot").mkdir()
    sample, paths = culens.read(SAMPLE).pixels, [folder / f"IMG_{n:03}.jpg" for n in range(count)]
    keepers, rejects = paths[::25], paths[3::10]
    for number, path in enumerate(paths):
        part = sample[number * 3 : number * 3 + 1000, number * 4 : number * 4 + 1500]
        photograph(path, cv2.resize(part, (2400, 1600) if path in keepers else (150, 100)))
    user = start(paths[0], size=(800, 600))
    user.choose("Filters", "Colour", "Sepia")
    user.press("Ctrl+Alt+C", "E")
    for path in paths:
        user.press("4" if path in keepers else "X" if path in rejects else "1", "Right")
    arrange(user, "ratings", "★★★ or more")
    user.press("Ctrl+A", "Ctrl+Alt+V", "Ctrl+Shift+E")
    pick(user, user.dialog().recipes.box, "Web, 2048 pixels")
    user.screenshot("delivering")
    user.answer("Export")
    user.settle()
    arrange(user, "ratings", "Any rating")
    user.press("Home")
    user.screenshot("grid")

    sidecars = exiftool(*(f"{path}.xmp" for path in paths))
    wanted = [4 if path in keepers else -1 if path in rejects else 1 for path in paths]
    assert [each["XMP-xmp:Rating"] for each in sidecars] == wanted
    delivered = sorted((folder / "web").iterdir())
    assert [path.name for path in delivered] == [path.name for path in keepers]
    for tags in exiftool(*delivered):
        assert (tags["File:ImageWidth"], tags["XMP-xmp:Rating"], tags["IFD0:Model"]) == (
            2048,
            4,
            "Test camera",
        )
        assert not any("GPS" in name for name in tags)
    red, green, blue = culens.read(delivered[-1]).pixels[:99].mean(axis=(0, 1))
    assert red > green > blue


def test_labels_and_keywords_filter_the_grid_and_are_undone(user, shoot):
    user.press("8", "Right", "6")  # it is red already
    user.settle()
    arrange(user, "label", "Green")
    assert shown(user) == [0]
    arrange(user, "label", "No label")
    assert shown(user) == [1]
    arrange(user, "label", "Any label")
    for rows, text in ((1, 3), "<b>Sea</b>, sun"), ((3, 4), "rain"):
        click_cell(user, rows[0])
        click_cell(user, rows[1], SHIFT)
        user.press("Ctrl+Alt+K")
        known = user.dialog().known
        user.settle()
        if known.count():
            known.item(1).setCheckState(Qt.CheckState.Unchecked)
        user.type(text)
        user.press("Return")
        user.settle()
    sea = "<b>Sea</b>"
    assert [marks_of(each).keywords for each in shoot[2:5]] == [
        (sea, "sun"),
        (sea, "rain"),
        ("rain",),
    ]
    user.enter(grid(user).keywords, "sea, SUN")
    assert shown(user) == [1, 2]
    user.press("Ctrl+Z")
    assert shown(user) == [1, 2, 3]
    user.press(*["Ctrl+Z"] * 3)
    assert (shown(user), {*map(marks_of, shoot)}) == ([], {Marks(labels=("Red",))})


def test_the_context_menu_is_about_the_picture_under_the_pointer(user, shoot):
    for view, row in (user.window.filmstrip, 2), (None, 4):
        view = view or grid(user).view
        place = view.visualRect(view.model().index(row)).center()
        user.point_at(view.viewport(), place)
        xdotool("click", 3)
        user.choose("3 Stars", within=wait(QApplication.activePopupWidget))
        user.settle()
    assert [*map(rating_of, shoot)] == [0, 0, 3, 0, 3, 0]


def test_the_grid_has_the_whole_window_and_the_panels_come_back(user, start, shoot):
    stack = user.window.docks.stack
    width = stack.width()
    assert wait(lambda: grid(user).width() == user.window.width())
    user.press("F", "E")
    assert (stack.isVisible(), user.window.filmstrip.isVisible()) == (False, False)
    user.press("F")
    wait(lambda: stack.isVisible() and stack.width() == width and user.window.filmstrip.isVisible())
    user.press("E")
    user.leave()
    assert start(shoot[0]).window.docks.stack.isVisible()


def test_a_survey_shows_each_edit_at_one_zoom_and_culls_the_framed_picture(user, shoot):
    save_edits(shoot[2], Edit(steps("invert")))
    click_cell(user, 1)
    click_cell(user, 3, SHIFT)
    user.press("Shift+E")
    survey = user.window.library.survey
    first, second, third = canvases = [each.canvas for each in survey.places]
    wait(lambda: all(each.report and each.is_idle for each in canvases))
    assert (second.texture_pixels()[..., :3] == 255 - culens.read(shoot[2]).pixels).all()
    user.press("+", "+", "+")
    before = first.view.area()
    user.drag(second, QPoint(50, 50), QPoint(70, 60))
    assert first.view.area().x > before.x
    assert first.view.to_image((0, 0)) == pytest.approx(third.view.to_image((0, 0)), abs=0.1)
    user.press("4", "Right")
    user.settle()
    user.press("Del")
    user.settle()
    assert (rating_of(shoot[2]), [each.path for each in survey.places]) == (4, shoot[1:3])
    user.press("Ctrl+0")
    assert (first.is_fitted, second.is_fitted) == (True, True)
    user.press("Esc")
    assert (user.canvas.isVisible(), survey.places) == (True, [])
