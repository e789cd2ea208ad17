"""No way through the window loses an edit or a part of a file."""

import os
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from PySide6.QtCore import QMimeData, QPoint, Qt, QUrl
from PySide6.QtGui import QGuiApplication
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMessageBox

import culens
from culens.edit.edit import Edit
from culens.edit.step import step_text
from culens.files.options import ExportOptions
from culens.library.edits import edits_file, load_edits, save_edits
from culens.ui import exchange
from tests.files.pictures import frames_of, gradient, moving_frames, noise, save, save_frames
from tests.support.canvas import steps
from tests.support.custom import SHIFT, save_filter
from tests.support.window import wait


def saved(path):
    return [step_text(step) for step in load_edits(path).steps]


def test_a_folder_exported_in_place_keeps_the_edits_that_were_not_applied(start, photos):
    before = [culens.read(path).pixels for path in photos]
    save_edits(photos[1], Edit(steps("sobel")))
    user = start(photos[0])
    user.choose("Filters", "Colour", "Invert")
    user.press("Ctrl+P", "Ctrl+Shift+E")
    user.enter(user.dialog().target, photos[0].parent)
    assert "include the originals" in user.dialog(QMessageBox).text()
    user.answer("Replace")
    user.settle()
    assert np.array_equal([culens.read(path).pixels for path in photos], ~np.stack(before))
    assert [saved(path) for path in photos] == [[], ["sobel:gain=1"], []]
    assert (user.stack, user.document.pin.is_on, user.editor.history.undo_label) == (
        [],
        False,
        None,
    )
    assert np.array_equal(user.pixels()[..., :3], ~before[0])


def test_two_windows_on_one_picture_both_notice_and_lose_nothing(start, photos):
    first, second = start(photos[0]), start(photos[0])
    first.choose("Filters", "Tone", "Exposure")
    wait(lambda: second.stack == ["exposure:stops=0"])
    assert "another window" in second.banner
    # Each before it has heard of the other.
    first.editor.set_values(0, stops=1)
    second.editor.set_values(0, stops=2)
    second.editor.add(steps("invert")[0].filter)
    wait(lambda: len(first.stack) == 3 and first.stack == second.stack == saved(photos[0]))
    kept = {(step.filter.stops, step.enabled) for step in first.editor.stack[:2]}
    assert kept in ({(1, True), (2, False)}, {(1, False), (2, True)})


def test_a_window_does_not_apply_what_another_has_just_written_into_the_file(start, photos):
    before = culens.read(photos[0]).pixels
    save_edits(photos[0], Edit(steps("invert")))
    first, second = start(photos[0]), start(photos[0])
    for user in first, second:
        user.session.exporter.export(photos[0], ExportOptions(overwrite=True))
    wait(lambda: first.stack == second.stack == [])
    for user in first, second:
        wait(lambda: np.array_equal(user.pixels()[..., :3], ~before))  # noqa: B023
    assert np.array_equal(culens.read(photos[0]).pixels, ~before)
    assert sum("is not replaced" in user.banner for user in (first, second)) == 1


def test_browsing_pinning_and_saving_a_kernel_write_no_edit(start, photos):
    save_filter("shift")
    save_edits(photos[1], Edit(steps("sobel")))
    before = edits_file(photos[1]).read_bytes()
    user = start(photos[0], stack=["shift", "invert"])
    user.press("Right")
    user.settle()
    old = type(user.editor.stack[0].filter)
    save_filter("shift", SHIFT + "\n// changed\n")
    wait(lambda: type(user.editor.stack[0].filter) is not old)
    for keys in ["Ctrl+P"], ["Ctrl+P", "Right"], ["Ctrl+P"]:
        user.press(*keys)
        user.settle()
    assert (user.document.path, user.stack) == (photos[2], [])
    user.leave()
    assert list(edits_file(photos[1]).parent.iterdir()) == [edits_file(photos[1])]
    assert edits_file(photos[1]).read_bytes() == before


def test_changing_a_pinned_stack_says_that_it_replaces_the_images_own(start, photos):
    save_edits(photos[0], Edit(steps("sobel")))
    user = start(photos[0], stack=["exposure"])
    user.slide(0, "stops", 1)
    assert "replaced the image's own edits" in user.banner
    user.press("Ctrl+Z", "Ctrl+Z")
    user.settle()
    assert saved(photos[0]) == ["sobel:gain=1"]


@pytest.mark.parametrize("by", ["mouse", "key", "curve", "crop"])
def test_a_drag_that_loses_the_focus_ends_and_saving_goes_on(start, photos, by):
    save_edits(photos[0], Edit(before := steps("exposure", "curves", "crop")))
    user = start(photos[0])
    slider, curve = user.cards[0].controls["stops"].slider, user.cards[1].controls["points"]
    if by == "mouse":
        user.slide(0, "stops", 1, release=False)
    elif by == "key":
        user.reach(slider)
        slider.setFocus()
        QTest.keyPress(user.front().windowHandle(), Qt.Key.Key_Right)
    elif by == "curve":
        user.drag(curve, curve.place_of(0.5, 0.5), curve.place_of(0.5, 0.7), release=False)
    else:
        user.click(user.cards[2].controls["tool"].button)
        user.drag(user.canvas, *map(user.canvas.to_widget, [(20, 20), (50, 40)]), release=False)
    assert user.editor.dragging
    user.window.stack.search.box.setFocus()
    user.settle()
    assert not user.editor.dragging
    assert load_edits(photos[0]).steps == user.editor.stack != before
    user.mouse(QTest.mouseRelease, user.canvas)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_unicode_work_like_any_other(start, tmp_path):
    (folder := tmp_path / os.fsdecode(b"\xe9t\xe9")).mkdir()
    path, user = save(folder / os.fsdecode(b"caf\xe9's.png"), noise()), start()
    offer = QMimeData()
    offer.setUrls([QUrl(f"file://{tmp_path}/%E9t%E9/caf%E9's.png")])
    exchange.take(offer, user.session)
    user.settle()
    user.choose("Filters", "Colour", "Invert")
    user.press("Ctrl+S", "Return")
    user.settle()
    result = folder / os.fsdecode(b"caf\xe9's-edited.png")
    assert np.array_equal(culens.read(result).pixels, ~noise())
    assert (saved(path), "caf\ufffd's" in user.window.windowTitle()) == (["invert"], True)

    result.unlink()
    user.press("Ctrl+Shift+C")
    command = QGuiApplication.clipboard().text()
    subprocess.run(["bash", "-c", f"{sys.executable} -m {command} --engine cpu"], check=True)
    assert np.array_equal(culens.read(result).pixels, ~noise())
    save(path, noise(1))
    wait(lambda: user.document.image.pixels.ndim == 2)


def test_pages_are_saved_whole_or_alone_and_the_command_names_the_page(start, tmp_path):
    pages = moving_frames()
    user = start(save_frames(tmp_path / "a.tif", pages), stack=["invert"])
    for _ in range(2):
        user.press(".")
        user.settle()
    user.press("Ctrl+Shift+C")
    assert " --frame 2 " in QGuiApplication.clipboard().text()
    user.press("Ctrl+S", "Return")
    user.settle()
    assert np.array_equal(
        [each.pixels for each in frames_of(tmp_path / "a-edited.tif")], ~np.stack(pages)
    )
    for name in "one.tif", "a.tif":
        user.press("Ctrl+S")
        user.click(user.dialog().one_frame, user.dialog().one_frame.rect().topLeft() + QPoint(6, 8))
        user.enter(user.dialog().target, name)
    user.answer("Replace")
    user.settle()
    assert np.array_equal([each.pixels for each in frames_of(tmp_path / "one.tif")], [~pages[2]])
    assert ("is not replaced" in user.banner, len(frames_of(tmp_path / "a.tif"))) == (True, 4)


def test_a_chosen_display_range_is_exported(start, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", gradient(1, np.uint16) // 16)
    user = start(tmp_path / "a.tif")
    user.canvas.set_display_range((0, 1 / 32))
    user.press("Ctrl+S")
    dialog = user.dialog()
    dialog.target.setText("b.bmp")
    assert "0 becomes black and 2047.97 white" in dialog.note.text()
    user.screenshot("display-range")
    user.answer("Save")
    assert (
        np.abs(user.pixels()[..., 0].astype(int) - culens.read(tmp_path / "b.bmp").pixels).max()
        <= 1
    )


def test_the_dialog_keeps_a_jpegs_quality_unless_told(start, tmp_path):
    user = start(save(tmp_path / "a.jpg", gradient(), quality=62))
    user.press("Ctrl+S")
    assert user.dialog().quality.text() == "As the original"
    user.press("Return")
    user.settle()
    assert culens.read(tmp_path / "a-edited.jpg")._metadata.quality == 62
