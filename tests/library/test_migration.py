"""Presets and edits as earlier releases wrote them."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import culens
from culens import Step, read_edit, write_edit
from culens.library.edits import edits_file, former_edit, migrate
from culens.library.pictures import Picture
from culens.library.user_data import data_folder
from culens.session.presets import built_in_presets
from tests.support.canvas import noise, steps
from tests.support.custom import save_filter
from tests.support.platforms import DATA_HOME

# Pictures, their edits in version 2, and every other pixel that those gave in the release.
RELEASED = Path(__file__).with_name("edits_2")
MEDIAN = {"filter": "median", "parameters": {"radius": 3}, "enabled": True, "opacity": 0.5}
SEPIA = {"filter": "sepia", "parameters": {}, "enabled": False, "opacity": 1.0}
STACK = steps("median:radius=3,opacity=0.5", "sepia:enabled=false")


@pytest.fixture
def photo(tmp_path):
    (folder := tmp_path.resolve() / "shoot").mkdir()
    culens.write(path := folder / "Zoë.png", noise(48, 32))
    return path


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def saved_by_a_release(path, records=(MEDIAN, SEPIA), has_identity=True):
    name = hashlib.sha256(os.fsencode(os.path.normcase(path))).hexdigest()[:32]
    preset = {"version": 1, "image": str(path), "steps": records}
    if has_identity:
        data, folder = path.read_bytes(), data_folder() / "identities"
        sampled = data[: 2**16] + data[len(data) // 2 :][: 2**16] + data[-(2**16) :]
        content = f"{len(data)}-{hashlib.sha256(sampled).hexdigest()[:32]}"
        put(folder / "paths" / name, content.encode())
        put(folder / "contents" / content / name, b"%d " % path.stat().st_ino + os.fsencode(path))
    return put(data_folder() / "edits" / f"{name}.json", json.dumps(preset).encode())


@pytest.mark.parametrize("has_identity", [False, True])
def test_it_moves_in_with_its_picture_once(photo, has_identity, monkeypatch, tmp_path):
    before = (old := saved_by_a_release(photo, has_identity=has_identity)).read_bytes()
    migrate([photo])
    assert old.with_suffix(".migrated").read_bytes() == before
    copy = shutil.copytree(photo.parent, tmp_path / "copy") / photo.name
    write_edit(photo, ())
    assert read_edit(photo) == ()
    monkeypatch.setenv(DATA_HOME, str(tmp_path / "another home"))
    assert read_edit(copy) == STACK


def test_it_is_found_after_a_renaming_and_a_backup_takes_nothing_away(photo, tmp_path):
    culens.write(sky := photo.with_name("sky.png"), noise(48, 32, 1))
    masked = {"filter": "invert", "mask": {"parts": [{"kind": "file", "file": str(sky)}]}}
    saved_by_a_release(photo, [masked])
    saved_by_a_release(shutil.copy(photo, photo.with_name("twin.png")))
    backup = shutil.copytree(photo.parent, tmp_path.resolve() / "backup")
    for folder in backup, photo.parent.rename(photo.parent.with_name("trip")):
        assert read_edit(folder / photo.name) == (Step("invert", mask=folder / "sky.png"),)
        assert read_edit(folder / "twin.png") == STACK
        write_edit(folder / "twin.png", ())
        assert read_edit(folder / "twin.png") == ()


def test_one_that_was_set_aside_for_a_picture_which_had_left_its_name(photo):
    edit = saved_by_a_release(photo)
    (record,) = (data_folder() / "identities" / "contents").glob("*/*")
    edit.rename(record.with_suffix(".json"))
    away = photo.rename(photo.with_name("away.png"))
    culens.write(photo, noise(48, 32, seed=1))
    saved_by_a_release(photo, [SEPIA])
    assert (read_edit(away), read_edit(photo)) == (STACK, STACK[1:])


def test_other_pixels_under_its_name_are_only_offered_it(photo):
    saved_by_a_release(photo)
    culens.write(photo, noise(48, 32, seed=1), overwrite=True)
    assert (read_edit(photo), former_edit(Picture(photo)).steps) == ((), STACK)


def test_one_that_went_into_its_file_just_before_a_kill_is_not_applied_again(photo):
    edit = saved_by_a_release(photo)
    culens.write(photo, noise(48, 32, seed=1), overwrite=True)
    note = [hashlib.sha256(photo.read_bytes()).hexdigest(), [MEDIAN, SEPIA], [SEPIA]]
    edit.with_suffix(".retiring").write_text(json.dumps(note))
    assert read_edit(photo) == STACK[1:]


def test_a_damaged_one_is_named_and_kept(photo):
    (edit := saved_by_a_release(photo)).write_text("{")
    with pytest.raises(culens.CulensError, match="is not valid JSON"):
        read_edit(photo)
    write_edit(photo, STACK)
    assert (read_edit(photo), edit.read_text()) == (STACK, "{")


@pytest.mark.parametrize("is_in_data_folder", [False, True])
@pytest.mark.parametrize("name", ["linear.dng", "light.exr", "wide.png", "srgb.png"])
def test_a_saved_edit_keeps_its_look(tmp_path, name, is_in_data_folder):
    if name.endswith(".dng"):
        pytest.importorskip("rawpy")
    path = Path(shutil.copy(RELEASED / name, tmp_path.resolve()))
    if is_in_data_folder:
        file = saved_by_a_release(path)
    else:
        write_edit(path, "invert")
        file = edits_file(path)
    old = json.loads((RELEASED / f"{name}.json").read_bytes())
    file.write_text(json.dumps(json.loads(file.read_bytes()) | old))
    with np.load(RELEASED / "pixels.npz") as stored:
        wanted = stored[name]

    def error_of(edit):
        pixels = culens.apply(path, edit, engine="cpu").pixels[::2, ::2]
        return np.abs(pixels.astype(float) - wanted).max()

    most = 1 if wanted.dtype == np.uint8 else 2e-4
    assert error_of(read_edit(path)) <= most
    write_edit(path, [*read_edit(path), "flip", "flip"])
    assert json.loads(edits_file(path).read_bytes())["version"] == 3
    assert error_of(read_edit(path)) <= most
    assert error_of(culens.read_preset(RELEASED / f"{name}.json")) > most, "it has the defaults"


def test_on_an_ordinary_picture_only_a_step_that_clipped_keeps_the_source_space(photo):
    names = "levels", "exposure", "sepia", "curves"
    saved_by_a_release(photo, [{"filter": name} for name in names])
    assert read_edit(photo) == steps(*names[:3], "curves:@space=source")


@pytest.mark.parametrize(
    ("version", "values", "meant"),
    [
        (1, {}, "custom.dehaze"),
        (2, {"shift": 3}, "custom.dehaze"),
        (2, Step("dehaze").filter.values(), "dehaze"),
        (3, {}, "dehaze"),
    ],
)
def test_a_bare_name_means_the_filter_that_it_meant_then(tmp_path, version, values, meant):
    save_filter("dehaze")
    content = {"version": version, "steps": [{"filter": "dehaze", "parameters": values}]}
    (preset := tmp_path / "p.json").write_text(json.dumps(content))
    assert culens.read_preset(preset)[0].filter.name == meant


def test_a_user_s_filter_changes_no_built_in_preset():
    before = [*map(culens.read_preset, built_in_presets().values())]
    save_filter("tone")
    assert [*map(culens.read_preset, built_in_presets().values())] == before
