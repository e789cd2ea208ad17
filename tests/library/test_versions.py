"""Named versions lie with a picture's edit, and follow its content as that does."""

import json
import shutil

import pytest

import culens
from culens import read_edit, read_versions, write_edit
from culens.edit.edit import Edit
from culens.library.edits import edits_file, read_saved, save_edits, save_marks
from culens.library.pictures import Picture
from culens.model.errors import FileError, UsageError
from tests.support.canvas import noise, steps
from tests.support.shoot import photograph

NAME = "<b>B&W</b> / é"


@pytest.fixture
def photo(tmp_path):
    (tmp_path / "shoot").mkdir()
    write_edit(path := photograph(tmp_path / "shoot" / "a.jpg"), "sepia", version=NAME)
    return path


def test_each_edit_is_written_and_removed_by_itself(photo):
    write_edit(photo, "sobel", version="b")
    write_edit(photo, "invert")
    save_marks(Picture(photo), rating=3)
    assert (read_edit(photo), read_versions(photo)) == (steps("invert"), {NAME: 0, "b": 0})
    write_edit(photo, [])
    write_edit(photo, [], version="b")
    assert (read_edit(photo), read_edit(photo, version=NAME)) == ((), steps("sepia"))
    with pytest.raises(FileError, match="has no version 'b'; it has '<b>B&W"):
        read_edit(photo, version="b")


@pytest.mark.parametrize("name", ["", " ", "x" * 61, 2])
def test_a_name_is_short_text(photo, name):
    with pytest.raises(UsageError, match="a version's name is text"):
        write_edit(photo, "invert", version=name)


def test_versions_and_their_files_follow_the_picture(photo, tmp_path):
    culens.write(logo := photo.with_name("logo.png"), noise(8, 8))
    write_edit(photo, culens.filters.Overlay(file=str(logo)), version="logo")
    shutil.copytree(photo.parent, copy := tmp_path / "copy")
    shutil.rmtree(photo.parent)
    moved = (copy / "a.jpg").rename(copy / "b.jpg")
    write_edit(moved, "invert")
    assert read_edit(moved, version="logo")[0].filter.file == str(copy / "logo.png")
    other = photograph(copy / "a.jpg", noise(48, 32, seed=5).pixels)
    assert (read_versions(moved), read_versions(other)) == ({NAME: 0, "logo": 0}, {})


def test_two_writers_of_one_version_are_merged_and_a_removed_one_comes_back(photo):
    base = read_saved(photo, NAME).record
    write_edit(photo, ["sepia", "sobel"], version=NAME)
    save_edits(photo, Edit(steps("invert", "sepia")), base, NAME)
    assert read_edit(photo, version=NAME) == steps("invert", "sepia", "sobel")
    write_edit(photo, [], version=NAME)
    assert edits_file(photo) is None
    save_edits(photo, Edit(steps("sepia", "invert")), base, NAME)
    assert read_edit(photo, version=NAME) == steps("sepia", "invert")


def test_damaged_versions_are_reported_and_kept(photo):
    file = edits_file(photo)
    file.write_text(text := json.dumps(json.loads(file.read_text()) | {"versions": [{"a": 1}]}))
    with pytest.raises(FileError, match='each of its "versions" needs'):
        read_versions(photo)
    write_edit(photo, "invert")
    assert file.with_suffix(".unreadable-1").read_text() == text


def test_an_original_that_has_versions_is_not_replaced(photo):
    before = photo.read_bytes()
    with pytest.raises(FileError, match="its versions need the original"):
        culens.export(photo, photo, "invert", overwrite=True, engine="cpu")
    assert (photo.read_bytes(), read_versions(photo)) == (before, {NAME: 0})
