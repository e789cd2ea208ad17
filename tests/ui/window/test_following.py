"""The window follows a picture that other programs rename, and has one history for everything."""

import shutil

import numpy as np
import pytest
from PySide6.QtCore import QPoint

import culens
from culens import Step, read_edit, write_edit
from culens.library.sidecars import rating_of
from culens.library.user_data import data_folder
from tests.library.test_saved_edits import swap, tree
from tests.support.canvas import noise, steps
from tests.support.platforms import needs_posix
from tests.support.window import wait
from tests.ui.window.test_culling import SHIFT, click_cell


def add(user, name):
    user.editor.add(steps(name)[0].filter)


def press(user, *keys):
    for key in keys:
        user.press(key)
        user.settle()


def errors(user):
    return [notice.text for notice in user.notices if notice.is_error]


@needs_posix
@pytest.mark.parametrize("is_noticed", [True, False])
@pytest.mark.parametrize("what", ["file", "folder", "into a subfolder", "swapped"])
def test_editing_and_rating_go_on_where_the_picture_is_now(user, photos, what, is_noticed):
    folder, path = photos[0].parent, photos[0]
    culens.write(sky := folder / "z sky.png", noise(96, 64, 1))
    user.editor.set_stack((Step("sepia", mask=sky),), "Test")
    press(user, "2")
    if what == "folder":
        path = folder.rename(folder.with_name("trip")) / path.name
        sky = path.with_name(sky.name)
    elif what == "swapped":
        swap(photos[0], path := photos[1])
    else:
        (folder / "best").mkdir()
        path = path.rename(folder / ("best/" * (what != "file") + path.name.title()))
        path = path.rename(path.with_name(photos[0].name)) if what != "file" else path
    if is_noticed:
        wait(lambda: user.document.path == path)
    add(user, "invert")
    press(user, "4")
    wait(lambda: user.window.windowTitle().startswith(path.name))
    wanted = Step("sepia", mask=sky), Step("invert")
    assert np.array_equal(user.pixels()[..., :3], culens.apply(path, wanted, engine="cpu").pixels)
    assert (user.document.path, user.editor.stack, user.banner) == (path, wanted, "")
    assert user.session.browser.playlist.current == path
    press(user, "Ctrl+Z", "Ctrl+Z", "Ctrl+Shift+Z", "Ctrl+Shift+Z")
    user.leave()
    assert (read_edit(path), rating_of(path)) == (wanted, 4)
    assert [*path.parents[1].rglob("*.xmp")] == [path.with_name(f"{path.name}.xmp")]


def test_a_rewritten_file_keeps_the_stack_and_leaves_no_trail(user, photos):
    add(user, "invert")
    user.settle()
    first = photos[0].read_bytes()
    for seed in 7, 8, 9:
        culens.write(photos[0], frame := noise(96, 64, seed=seed), overwrite=True)
        wait(lambda: np.array_equal(user.pixels()[..., :3], ~frame.pixels))
    assert (read_edit(photos[0]), user.banner) == (steps("invert"), "")
    assert len([*photos[0].with_name(".culens").iterdir()]) == 2
    (back := photos[0].with_name("back.png")).write_bytes(first)
    assert read_edit(back) == steps("invert")


def test_the_edit_of_a_picture_that_had_the_name_is_offered(start, photos):
    write_edit(photos[1], "invert")
    culens.write(photos[1], noise(96, 64, seed=9), overwrite=True)
    user = start(photos[1])
    assert (user.stack, "Another picture had the name shot 2.png" in user.banner) == ([], True)
    user.screenshot("offer")
    press(user, "Right")
    assert user.banner == ""
    press(user, "Left")
    user.click(user.window.stage.banner.messages[0].button)
    user.settle()
    assert (user.stack, read_edit(photos[1]), user.banner) == (["invert"], steps("invert"), "")


def test_browsing_writes_nothing(start, photos, tmp_path):
    write_edit(photos[0], "invert")
    photos[0].rename(photos[0].with_name("a.png"))
    before = tree(tmp_path, data_folder())
    user = start(photos[1])
    press(user, "Right", "Right", "E")
    assert user.stack == ["invert"]
    user.leave()
    assert tree(tmp_path, data_folder()) == before


def test_edits_ratings_pastes_and_deletions_are_undone_and_redone_in_their_order(user, photos):
    def state():
        user.settle()
        return [(read_edit(each), rating_of(each)) if each.exists() else None for each in photos]

    states = [state()]
    for act in (
        lambda: add(user, "sepia"),
        lambda: user.press("3"),
        lambda: add(user, "invert"),
        lambda: press(user, "Ctrl+Alt+C", "Right") or add(user, "sobel"),
        lambda: user.press("Ctrl+Alt+V"),
        lambda: user.press("Del"),
        lambda: user.press("5"),
    ):
        act()
        states.append(state())
        assert states[-1] != states[-2]
    for key, wanted in ("Ctrl+Z", states[-2::-1]), ("Ctrl+Shift+Z", states[1:]):
        for each in wanted:
            user.press(key)
            assert state() == each
            assert user.editor.stack == read_edit(user.document.path)
    user.press(*["Ctrl+Z"] * 8)
    assert (state(), user.document.path, errors(user)) == (states[0], photos[0], [])


def test_undo_finds_a_picture_that_was_renamed_since(user, photos):
    write_edit(photos[2], "sobel")
    add(user, "invert")
    user.press("Ctrl+Alt+C")
    click_cell(user, 0)
    click_cell(user, 2, SHIFT)
    press(user, "Ctrl+Alt+V", "4")
    renamed = photos[2].rename(photos[2].with_name("renamed.png"))
    assert (read_edit(renamed), rating_of(renamed)) == (steps("invert"), 4)
    press(user, "Ctrl+Z", "Ctrl+Z")
    assert (read_edit(renamed), rating_of(renamed), errors(user)) == (steps("sobel"), 0, [])


def test_a_paste_that_is_undone_before_it_is_written_leaves_nothing(user, photos):
    add(user, "invert")
    user.session.culling.copy(photos[0])
    user.session.culling.paste(photos[1:])
    user.editor.undo()
    user.settle()
    assert [*map(read_edit, photos)] == [steps("invert"), (), ()]


def test_a_folder_goes_out_with_each_pictures_own_edit_and_without_the_rejected(user, photos):
    write_edit(photos[1], "invert")
    add(user, "crop:x=8")
    press(user, "End", "X", "Home", "Ctrl+Shift+E")
    wait(lambda: "2 images will be exported. 1 rejected stays out." in user.dialog().note.text())
    user.screenshot("export-folder")
    press(user, "Return")
    folder = photos[0].with_name("edited")
    assert sorted(folder.iterdir()) == [folder / each.name for each in photos[:2]]
    assert culens.read(folder / photos[0].name).pixels.shape == (64, 88, 3)
    assert np.array_equal(
        culens.read(folder / photos[1].name).pixels, ~culens.read(photos[1]).pixels
    )
    shutil.rmtree(folder)
    press(user, "Ctrl+Shift+E")
    user.click(user.dialog().with_rejected, QPoint(6, 8))
    press(user, "Return")
    assert len([*folder.iterdir()]) == 3
