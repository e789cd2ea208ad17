"""A raw file and its JPEG are one picture, unless the user has told them apart."""

import numpy as np
import pytest

from culens.edit.edit import Edit
from culens.library.edits import save_edits, save_marks
from culens.library.pairs import rating_of_pair
from culens.library.pictures import Picture
from culens.library.sidecars import rating_of
from tests.support.canvas import noise, steps
from tests.support.raw_files import write_dng
from tests.support.shoot import exiftool, photograph
from tests.support.window import wait
from tests.ui.window.test_culling import arrange, click_cell, grid

pytest.importorskip("rawpy")
# The ratings of the raw file and of the JPEG. That of the last is also edited.
RATINGS = (0, 0), (0, 4), (3, 0), (2, 5), (-1, 0), (0, -1), (0, 0)
SHOWN = [
    "0.nef",
    "1.nef",
    "2.nef",
    "3.JPG",
    "3.nef",
    "4.JPG",
    "4.nef",
    "5.JPG",
    "5.nef",
    "6.JPG",
    "6.nef",
]


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "shoot").mkdir()
    for number, ratings in enumerate(RATINGS):
        pixels = noise(48, 32, seed=number).pixels
        raw = write_dng(folder / f"{number}.nef", np.asarray(pixels) / 600)
        jpeg = photograph(folder / f"{number}.JPG", pixels)
        for path, rating in zip((raw, jpeg), ratings, strict=True):
            if rating:
                save_marks(Picture(path), rating=rating)
    save_edits(jpeg, Edit(steps("sepia")))
    return folder


def shown(user):
    user.settle()
    return [path.name for path in user.session.browser.playlist.paths]


@pytest.fixture
def user(start, folder):
    user = start(folder)
    assert user.document.path.name == "0.nef"
    grid(user)
    wait(lambda: shown(user) == SHOWN)
    return user


def test_a_pair_is_filtered_and_rated_as_one_and_undo_gives_each_its_own(user, folder):
    assert grid(user).count.text() == "11 pictures"
    user.screenshot("pairs")
    arrange(user, "ratings", "★★★ or more")
    assert shown(user) == ["1.nef", "2.nef", "3.JPG"]
    arrange(user, "ratings", "Any rating")
    pair = folder / "1.nef", folder / "1.JPG"
    click_cell(user, 1)
    user.press("X")
    assert (shown(user), [*map(rating_of, pair)]) == (SHOWN, [-1, -1])
    user.press("Ctrl+Z")
    assert (shown(user), [*map(rating_of, pair)]) == (SHOWN, [0, 4])
    click_cell(user, 4)
    user.press("5")
    wait(lambda: shown(user) == [name for name in SHOWN if name != "3.JPG"])


def test_the_trash_takes_both_files_of_a_pair_and_only_of_a_pair(user, folder):
    before = set(folder.iterdir())
    click_cell(user, 1)
    user.press("Del")
    user.settle()
    assert "Moved 1.nef, raw and JPEG, to the trash" in user.banner
    click_cell(user, shown(user).index("4.nef"))
    user.press("Del")
    user.settle()
    gone = sorted(path.name for path in before - set(folder.iterdir()))
    assert gone == ["1.JPG", "1.JPG.xmp", "1.nef", "4.nef", "4.nef.xmp", "4.xmp"]
    user.press("Ctrl+Z", "Ctrl+Z")
    wait(lambda: shown(user) == SHOWN)
    assert set(folder.iterdir()) == before


def test_a_jpeg_that_was_edited_unseen_stays_out_of_the_trash(user, folder):
    user.session.shoot.forget = lambda paths=None: None
    save_edits(folder / "0.JPG", Edit(steps("invert")))
    user.press("Del")
    user.settle()
    assert [path.name for path in folder.glob("0.*")] == ["0.JPG"]


def test_an_opened_jpeg_stands_for_its_pair_until_it_is_edited(start, folder):
    user = start(folder / "0.JPG")
    assert shown(user)[:2] == ["0.JPG", "1.nef"]
    user.press("2", "Ctrl+J")
    assert (shown(user)[:2], user.document.path.name) == (["0.nef", "1.nef"], "0.nef")
    assert rating_of(folder / "0.nef") == 2
    user.press("Ctrl+J")
    user.settle()
    user.choose("Filters", "Colour", "Sepia")
    wait(lambda: shown(user)[:3] == ["0.JPG", "0.nef", "1.nef"])
    assert user.document.path.name == "0.JPG"


def test_the_window_exports_a_pair_once_with_its_rating(start, folder):
    user = start(folder / "0.JPG")
    user.press("Ctrl+Shift+E")
    dialog = user.dialog()
    wait(lambda: dialog.notes()[0] == "9 images will be exported. 2 rejected stay out.")
    user.answer("Export")
    user.settle()
    names = sorted(path.name for path in (folder / "edited").iterdir())
    assert names == [
        "0.tif",
        "1.tif",
        "2.tif",
        "3.jpg",
        "3.tif",
        "4.jpg",
        "5.tif",
        "6.jpg",
        "6.tif",
    ]
    assert exiftool(folder / "edited" / "1.tif")[0]["XMP-xmp:Rating"] == 4


def test_pictures_that_were_taken_at_different_times_are_no_pair(tmp_path):
    raw, jpeg = photograph(tmp_path / "a.jpeg").rename(tmp_path / "a.cr2"), tmp_path / "a.jpg"
    assert rating_of_pair(raw, photograph(jpeg, rating=2)) == 2
    assert rating_of_pair(raw, photograph(jpeg, taken="2026:05:17 09:31:00")) is None
