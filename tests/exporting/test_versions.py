"""Each version of a picture goes out as a file of its own, with its own rating."""

import pytest

import culens
from culens.library.edits import change_versions
from culens.library.pictures import Picture
from culens.library.sidecars import rating_of
from culens.model.errors import FileError
from tests.exporting.test_delivering import run
from tests.support.canvas import noise
from tests.support.shoot import photograph


@pytest.fixture
def shoot(tmp_path):
    (folder := tmp_path / "shoot").mkdir()
    names = "a.png", "a-neg.png"
    paths = [photograph(folder / name, noise(48, 32, seed=len(name)).pixels) for name in names]
    culens.write_edit(paths[0], "invert", version="neg")
    culens.write_edit(paths[0], "sepia", version="../%d")
    change_versions(Picture(paths[0]), lambda now: now | {"neg": now["neg"]._replace(rating=4)})
    return paths


def test_all_versions_get_names_that_are_free_and_stay_in_the_folder(shoot, tmp_path):
    assert run(shoot, "--all-versions")[1] == ["a-..__d.png", "a-neg-2.png", "a-neg.png", "a.png"]
    inverted = tmp_path / "out" / "a-neg-2.png"
    assert (culens.read(inverted).pixels == 255 - culens.read(shoot[0]).pixels).all()
    assert (rating_of(inverted), rating_of(inverted.with_name("a.png"))) == (4, 0)


@pytest.mark.parametrize("words", [("--all-versions", "--rating", 3), ("--version", "neg")])
def test_a_version_is_chosen_by_its_rating_or_its_name(shoot, words):
    assert run(shoot, *words, "--name", "n{number}")[1] == ["n1-neg.png"]


def test_a_missing_version_is_said(shoot, tmp_path):
    assert "no file has a version 'x'" in run(shoot, "--version", "x")[0]
    with pytest.raises(FileError, match="has no version 'x'; it has 'neg'"):
        culens.export(shoot[0], tmp_path / "b.png", version="x")
    culens.export(shoot[0], tmp_path / "b.png", "invert", version="neg", engine="cpu")
    assert (culens.read(tmp_path / "b.png").pixels == culens.read(shoot[0]).pixels).all()
