"""An edit and a rating belong to a picture's content, whatever other programs do to its file."""

import os
import shutil

import numpy as np
import pytest

import culens
from culens import Step, read_edit, write_edit
from culens.assets import SAMPLE
from culens.edit.edit import Edit
from culens.files import folders
from culens.files.content import content_digest, content_key
from culens.library.develop import usual_steps
from culens.library.edits import edits_file, former_edit, save_marks
from culens.library.pictures import Picture
from culens.library.sidecars import rating_of
from culens.library.user_data import data_folder
from culens.session.presets import Choice, pasted
from tests.files.pictures import skip_unless_writable, tagged, tags_of
from tests.support.canvas import noise, steps
from tests.support.films import make_video
from tests.support.platforms import DATA_HOME, needs_posix
from tests.support.raw_files import write_dng
from tests.support.shoot import packet, photograph

SEPIA, INVERT = steps("sepia"), steps("invert")


@pytest.fixture
def shoot(tmp_path):
    (folder := tmp_path / "2026" / "shoot").mkdir(parents=True)
    return folder


def picture(path, seed=0, stack=(), rating=None):
    photograph(path, noise(48, 32, seed=seed).pixels)
    if stack:
        write_edit(path, stack)
    if rating:
        save_marks(Picture(path), rating=rating)
    return path


def work_on(path):
    return read_edit(path), rating_of(path)


def tree(*roots):
    return {each: each.stat().st_mtime_ns for root in roots for each in root.rglob("*")}


def swap(first, second):
    waiting = first.rename(first.with_name("waiting"))
    second.rename(first)
    waiting.rename(second)


def on_another_machine(monkeypatch, tmp_path):
    monkeypatch.setenv(DATA_HOME, str(tmp_path / "another home"))


def test_an_edit_is_a_preset_in_a_hidden_folder_that_goes_when_it_is_empty(shoot):
    path = picture(shoot / "a.jpg", stack=["sepia", Step("invert", enabled=False)])
    (stored,) = (shoot / ".culens").iterdir()
    assert (
        culens.read_preset(stored)
        == read_edit(str(path))
        == (*SEPIA, Step("invert", enabled=False))
    )
    assert not [*data_folder().rglob("*.json")]
    write_edit(path, [])
    assert ([*shoot.iterdir()], read_edit(path)) == ([path], ())


def test_bad_arguments_are_named_and_nothing_is_written(shoot):
    path = picture(shoot / "a.jpg")
    for call, cause in (
        (lambda: read_edit(shoot / "b.jpg"), "b.jpg: No such file"),
        (lambda: write_edit(shoot, "sepia"), "it is a folder"),
        (lambda: write_edit(3, "sepia"), "not int"),
        (lambda: write_edit(path, "sepai"), "did you mean sepia"),
        (lambda: write_edit(path, Step("sepia", mask=np.ones((2, 2)))), "cannot be stored"),
    ):
        with pytest.raises(culens.CulensError, match=cause):
            call()
    assert [*shoot.iterdir()] == [path]


@needs_posix
@pytest.mark.parametrize(
    "suffix", ["jpg", "png", "tif", "webp", "gif", "avif", "jxl", "dng", "mp4"]
)
def test_retagging_keeps_the_checksums_and_other_pixels_change_them(tmp_path, suffix):
    def made(name, seed):
        path, pixels = tmp_path / f"{name}.{suffix}", noise(64, 48, seed=seed).pixels
        if suffix == "dng":
            write_dng(path, pixels / 255)
        elif suffix == "mp4":
            make_video(path, [pixels] * 2)
        else:
            skip_unless_writable(suffix)
            culens.write(path, pixels)
        return path

    path = made("a", 0)
    before, checksums = path.read_bytes(), (content_key(path), content_digest(path))
    tagged(path, "-m", "-XMP:Title=" + "Long " * 500, "-Artist=Someone")
    assert path.read_bytes() != before
    assert (content_key(path), content_digest(path)) == checksums
    assert content_digest(made("b", 1)) != checksums[1]


def test_a_picture_that_differs_in_one_pixel_does_not_get_the_edit(shoot):
    pixels, path = np.zeros((1000, 1000), np.uint8), shoot / "a.npy"
    np.save(path, pixels)
    write_edit(path, SEPIA)
    before, pixels[700, 3] = path.stat(), 1
    np.save(path, pixels)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (read_edit(path), former_edit(Picture(path)).steps) == ((), SEPIA)


def renamed(path):
    return path.rename(path.with_name("renamed.jpg"))


def retagged(path):
    tagged(path, "-Artist=Someone")
    return path


def moved_far(path):
    (folder := path.parents[2] / "far" / "away").mkdir(parents=True)
    return shutil.move(path, folder / path.name, copy_function=shutil.copy)


def moved_to_another_disk(path):
    (folder := path.parents[2] / "disk").mkdir()
    copy = shutil.copy(path, folder / "copied.jpg")
    path.unlink()
    return copy


def folder_renamed(path):
    return path.parent.rename(path.parent.with_name("trip")) / path.name


def year_renamed(path):
    return path.parents[1].rename(path.parents[2] / "old") / "shoot" / path.name


def linked(path):
    moved = folder_renamed(path)
    path.parent.symlink_to(moved.parent)
    assert work_on(moved) == work_on(path)
    return path


@needs_posix
@pytest.mark.parametrize(
    "moves",
    [
        [renamed, retagged],
        [retagged, renamed],
        [moved_far, renamed],
        [moved_to_another_disk],
        [folder_renamed, moved_far],
        [year_renamed, moved_far],
        [linked],
    ],
)
def test_the_edit_and_the_rating_follow_and_reading_them_writes_nothing(shoot, tmp_path, moves):
    path = picture(shoot / "a.jpg", stack=SEPIA, rating=4)
    for move in moves:
        path = move(path)
    before = tree(tmp_path, data_folder())
    assert work_on(path) == (SEPIA, 4)
    assert tree(tmp_path, data_folder()) == before
    write_edit(path, INVERT)
    assert (work_on(path), path.with_name(f"{path.name}.xmp").exists()) == ((INVERT, 4), True)
    write_edit(path, ())
    assert work_on(path.rename(path.with_name("last.jpg"))) == ((), 4)


def test_a_copied_folder_brings_all_its_work_and_takes_none_away(shoot, tmp_path, monkeypatch):
    culens.write(sky := shoot / "sky.png", noise(48, 32, 1))
    (look := tmp_path / "look.cube").write_text("LUT_1D_SIZE 2\n0 0 0\n1 1 1\n")
    picture(shoot / "a.jpg", stack=[Step("sepia", mask=sky), f"lut:file={look}"], rating=2)
    shutil.copy(shoot / "a.jpg", twin := shoot / "a_bw.jpg")
    assert read_edit(twin) == ()
    write_edit(twin, INVERT)
    assert str(shoot) not in edits_file(shoot / "a.jpg").read_text("utf-8")
    backup = shutil.copytree(shoot, tmp_path / "backup", copy_function=shutil.copy)
    moved = shoot.rename(shoot.with_name("moved"))
    for folder in backup, moved, backup:
        wanted = Step("sepia", mask=folder / "sky.png"), Step(f"lut:file={look}")
        assert work_on(folder / "a.jpg") == (wanted, 2)
        assert work_on(folder / "a_bw.jpg") == (INVERT, 0)
        write_edit(folder / "a_bw.jpg", INVERT * 2)
        write_edit(folder / "a_bw.jpg", INVERT)
        if folder == moved:
            on_another_machine(monkeypatch, tmp_path)


def test_a_renamed_picture_keeps_its_edit_from_its_copy(shoot):
    path = picture(shoot / "a.jpg", stack=SEPIA)
    copy = shutil.copy(path, shoot / "copy.jpg")
    assert (read_edit(renamed(path)), read_edit(copy)) == (SEPIA, ())


@pytest.mark.parametrize("with_sidecars", [False, True])
@pytest.mark.parametrize("seed", [0, 1], ids=["twins", "different"])
def test_swapped_pictures_keep_their_own(shoot, seed, with_sidecars):
    first, second = picture(shoot / "a.jpg", 0, SEPIA, 1), picture(shoot / "b.jpg", seed, INVERT, 5)
    swap(first, second)
    if with_sidecars:
        swap(shoot / "a.jpg.xmp", shoot / "b.jpg.xmp")
    assert [work_on(first), work_on(second)] == [(INVERT, 5), (SEPIA, 1)]
    assert former_edit(Picture(first)).steps == ()
    save_marks(Picture(first), rating=3)
    assert [work_on(first), work_on(second)] == [(INVERT, 3), (SEPIA, 1)]


def test_swapped_folders_keep_their_own(shoot):
    (other := shoot.with_name("other")).mkdir()
    first, second = picture(shoot / "a.jpg", 0, SEPIA), picture(other / "a.jpg", 1)
    swap(shoot, other)
    assert (read_edit(first), read_edit(second)) == ((), SEPIA)


@needs_posix
def test_a_new_picture_takes_nothing_of_the_one_that_had_its_name(shoot, tmp_path):
    (shoot / "a.jpg.xmp").write_text(packet('dc:rights="First Owner"'))
    path = picture(shoot / "a.jpg", stack=SEPIA, rating=-1)
    trashed = path.rename(tmp_path / "trashed")
    assert work_on(picture(path, seed=1)) == ((), 0)
    assert former_edit(Picture(path)).steps == SEPIA
    write_edit(path, INVERT)
    save_marks(Picture(path), rating=2)
    culens.export(path, tmp_path / "new.jpg", engine="cpu")
    assert b"First Owner" not in (tmp_path / "new.jpg").read_bytes()
    back = trashed.rename(shoot / "back.jpg")
    assert [work_on(path), work_on(back)] == [(INVERT, 2), (SEPIA, -1)]
    culens.export(back, tmp_path / "old.jpg", engine="cpu")
    assert "First Owner" in tags_of(tmp_path / "old.jpg").values()


@pytest.mark.parametrize("by", ["culens", "Lightroom", "both"])
def test_a_jpeg_does_not_take_the_rating_of_its_deleted_raw_file(shoot, by):
    write_dng(raw := shoot / "a.dng", np.full((32, 32, 3), 0.2))
    own = 'xmlns:photoshop="http://ns.adobe.com/photoshop/1.0/" photoshop:SidecarForExtension="DNG"'
    if by != "culens":
        raw.with_suffix(".xmp").write_text(packet(f'xmp:Rating="-1" {own * (by != "both")}'))
    if by != "Lightroom":
        save_marks(Picture(raw), rating=-1)
    raw.unlink()
    assert rating_of(picture(shoot / "a.jpg")) == 0


@needs_posix
def test_only_a_folder_that_cannot_be_written_uses_the_data_folder(shoot):
    edited, plain = picture(shoot / "a.jpg", stack=SEPIA), picture(shoot / "b.jpg", seed=1)
    shoot.chmod(0o555)
    before = tree(shoot)
    try:
        write_edit(edited, ())
        write_edit(plain, INVERT)
        assert (read_edit(edited), read_edit(plain), tree(shoot)) == ((), INVERT, before)
    finally:
        shoot.chmod(0o755)
    for path in edited, plain:
        write_edit(path, steps("flip"))
        assert (read_edit(path), edits_file(path).parent) == (steps("flip"), shoot / ".culens")
    assert not [*data_folder().rglob("*.json")]


@needs_posix
def test_windows_writes_to_a_folder_that_it_calls_read_only(shoot, monkeypatch):
    monkeypatch.setattr(folders, "_IS_WINDOWS", True)
    path, stat = picture(shoot / "a.jpg"), os.stat

    def customised(name, **keywords):
        status = stat(name, **keywords)
        return (
            os.stat_result((0o40555, *status[1:]), {"st_mtime_ns": 1, "st_ctime_ns": 1})
            if name == shoot
            else status
        )

    monkeypatch.setattr(os, "stat", customised)
    save_marks(Picture(path), rating=3)
    assert (rating_of(path), (shoot / ".culens").is_dir()) == (3, True)


def test_the_sample_and_the_longest_name_keep_their_edits(shoot):
    for path in SAMPLE, picture(shoot / f"{'é' * 124}.jpg"):
        write_edit(path, SEPIA)
        assert read_edit(path) == SEPIA
    assert edits_file(SAMPLE).is_relative_to(data_folder())


def test_a_look_pasted_onto_a_finished_raw_file_leaves_its_settings(shoot):
    own = Edit(source=culens.SourceSettings(temperature=4000))
    assert pasted(own, Edit(tuple(SEPIA)), None, shoot / "a.dng") == own.with_steps(SEPIA)


def test_an_edit_pasted_onto_its_own_picture_keeps_its_order(shoot):
    own = Edit((*SEPIA, culens.Step("heal"), culens.Step("flip")))
    assert pasted(own, own, None, shoot / "a.jpg") == own


def test_a_raw_files_edit_gives_a_jpeg_its_look(shoot):
    raw = [*usual_steps(is_raw=True), *SEPIA]
    raw[2] = Step("exposure:stops=1")
    copied = Edit(tuple(raw), culens.SourceSettings(raw="linear"))
    on_jpeg = pasted(Edit(), copied, None, shoot / "a.jpg")
    wanted = [*usual_steps(is_raw=False), *SEPIA]
    wanted[3] = Step("exposure:stops=0.5")
    del wanted[2]
    assert on_jpeg == Edit(tuple(wanted))
    assert pasted(Edit(), copied, None, shoot / "a.dng") == copied
    for has_source in False, True:
        part = pasted(Edit(), copied, Choice([2], has_source), shoot / "a.dng")
        assert (part.steps, bool(part.source)) == ((raw[2],), has_source)
