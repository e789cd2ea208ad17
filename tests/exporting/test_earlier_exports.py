"""What is replaced, skipped and removed depends on which files are earlier exports, and of what."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import culens
from culens.edit.edit import Edit
from culens.edit.step import parse_step
from culens.engine.cpu import CpuEngine
from culens.exporting import batch, originals
from culens.exporting import films as filming
from culens.exporting.batch import run_batch
from culens.exporting.batch_plan import items_for
from culens.exporting.stills import export_image
from culens.files.options import ExportOptions
from culens.files.sidecars import set_marks
from culens.library.user_data import data_folder
from tests.files.pictures import noise, save
from tests.support.films import make_video, number_in, numbers_in

REPLACE = ExportOptions(overwrite=True)
AS_JPEG = "in", "-o", "in", "--format", "jpg", "--rating", 3, "--overwrite"
FRAMES = "a.mp4", "-o", "out/f.%03d.png"


def grey(name, level):
    return save(Path(name), np.full((8, 8), level, np.uint8))


def names_in(folder):
    return sorted(each.name for each in Path(folder).iterdir())


def is_refused(result, cause):
    status, lines = result
    return status == 1 and cause in lines[-1]


@pytest.fixture
def film(run):
    make_video(Path("a.mp4"), 6)


@pytest.mark.parametrize("words", [AS_JPEG, ("in/a.png", "-o", "in/a.jpg", "--overwrite")])
def test_a_pictures_twin_is_not_replaced(run, words):
    set_marks(Path("in/a.png"), rating=5)
    before = grey("in/a.jpg", 9).read_bytes()
    assert is_refused(run(*words), "in/a.jpg is not replaced")
    assert Path("in/a.jpg").read_bytes() == before


def test_a_folder_whose_files_are_all_left_out_is_still_an_inputs(run):
    Path("more").mkdir()
    set_marks(grey("more/a.png", 9), rating=5)
    assert is_refused(run("more", "in", "-o", "in", "--rating", 3, "--overwrite"), "not replaced")
    assert np.array_equal(culens.read("in/a.png"), noise())


def test_the_windows_batch_has_the_same_guard(run):
    grey("in/a.jpg", 9)
    items = items_for([Path("in/a.png").absolute()], Path("in"), "jpg")
    assert "not replaced" in run_batch(CpuEngine(), items, None, REPLACE)[0].error


def test_a_name_that_is_typed_or_lies_elsewhere_is_replaced_on_request(run):
    Path("out").mkdir()
    for output, name in ("in/b.png", "in/b.png"), ("out", "out/a.png"):
        grey(name, 9)
        assert run("in/a.png", "-o", output, "--overwrite") == (0, [])
        assert np.array_equal(culens.read(name), noise())


def test_an_export_is_replaced_even_if_moved_but_not_once_it_is_changed(run):
    export_image(CpuEngine(), culens.read("in/a.png"), (), Path("a.jpg"), ExportOptions(strip=True))
    shutil.copy("a.jpg", "in")
    set_marks(Path("in/a.png"), rating=5)
    assert run(*AS_JPEG, "--strip", "-f", "invert") == (0, [])
    assert names_in("in") == ["a.jpg", "a.png", "a.png.xmp"]
    content, status = bytearray((path := Path("in/a.jpg")).read_bytes()), path.stat()
    content[-9] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert is_refused(run(*AS_JPEG), "not replaced")


def test_an_original_never_passes_for_an_export_of_equal_content(run):
    assert run("in", "-o", "first", "-f", "invert") == (0, [])
    assert run("in", "-o", "in", "-f", "invert", "--overwrite") == (0, [])
    culens.write("in/b.png", noise(1))
    assert run("in/b.png", "-o", "first") == (0, [])
    for name in "a.png", "b.png":
        export, original = Path("first", name), Path("in", name)
        assert export.read_bytes() == original.read_bytes()
        assert (originals.is_export(export), originals.is_export(original)) == (True, False)


@pytest.mark.parametrize("moment", ["read_undeveloped", "store"])
def test_a_run_beside_an_equal_one_filters_nothing_twice(run, monkeypatch, moment):
    """The other run begins later, and ends just before this one reads or writes."""
    module = batch if moment == "read_undeveloped" else originals
    call, stack = getattr(module, moment), (parse_step("invert"),)

    def overtaken(*arguments, **details):
        monkeypatch.setattr(module, moment, call)
        items = items_for([Path("in/a.png")], Path("in"))
        assert run_batch(CpuEngine(), items, None, REPLACE, shared=Edit(stack))[0].is_written
        return call(*arguments, **details)

    monkeypatch.setattr(module, moment, overtaken)
    status, (line,) = run("in", "-o", "in", "-f", "invert", "--overwrite")
    assert (status, "Left alone" in line) == (0, True)
    assert np.array_equal(culens.read("in/a.png"), ~noise())


@pytest.mark.parametrize(
    ("newcomer", "words"),
    [("0.png", ["--name", "n{number}"]), ("a.bmp", ["--format", "tif"]), ("a.png", [])],
    ids=["shifts the numbers", "takes the stem", "takes the name"],
)
def test_resuming_does_not_skip_a_newcomer_whose_name_is_taken(run, newcomer, words):
    words = "in", "-o", "out", "--skip-existing", *words
    assert run(*words) == (0, [])
    grey(f"in/{newcomer}", 9)
    assert is_refused(run(*words), f"was not written from in/{newcomer}")


def test_resuming_follows_moved_folders_and_keeps_a_retouched_export(run):
    words = "--skip-existing", "--name", "n{number}"
    assert run("in", "-o", "out", *words) == (0, [])
    for folder in "in", "out":
        shutil.copytree(folder, f"{folder}2")
    grey("out/n1.png", 9)
    for source, output in ("in2", "out2"), ("in", "out"):
        assert run(source, "-o", output, *words) == (0, ["culens: n1.png: " + batch.EXISTS])


def test_of_an_unknown_file_only_the_inputs_own_name_is_trusted(run):
    Path("out").mkdir()
    grey("out/a.png", 9)
    grey("out/n1.png", 9)
    assert run("in", "-o", "out", "--skip-existing") == (0, ["culens: a.png: " + batch.EXISTS])
    assert is_refused(run("in", "-o", "out", "--skip-existing", "--name", "n{number}"), "no known")


def test_numbered_output_resumes(run, film, monkeypatch):
    def interrupted(engine, image, stack, path, options):
        if path.name == "f.004.png":
            raise KeyboardInterrupt
        return export_image(engine, image, stack, path, options)

    with monkeypatch.context() as patch:
        patch.setattr(filming, "export_image", interrupted)
        assert run(*FRAMES)[0] == 130
    Path("out/f.002.png").unlink()
    kept = Path("out/f.001.png").stat().st_ino
    assert is_refused(run(*FRAMES, "--skip-existing", "--start", 0.04), "was not written from")
    assert run(*FRAMES, "--skip-existing") == (0, [])
    assert [number_in(culens.read(f"out/{name}")) for name in names_in("out")] == [*range(6)]
    assert Path("out/f.001.png").stat().st_ino == kept
    assert run(*FRAMES, "--skip-existing") == (0, ["culens: f.%03d.png: " + batch.EXISTS])


def test_a_shorter_range_removes_stale_frames_only_if_they_are_exports(run, film):
    shorter = *FRAMES, "--end", 0.08
    assert run(*FRAMES) == (0, [])
    grey("out/f.009.png", 9)
    assert is_refused(run(*shorter, "--overwrite"), "out/f.009.png is no earlier export")
    Path("out/f.009.png").rename("out/f.9.png")
    assert is_refused(run(*shorter, "--skip-existing"), "out/f.003.png is left from")
    assert len(names_in("out")) == 7
    assert run(*shorter, "--overwrite") == (0, [])
    assert names_in("out") == ["f.001.png", "f.002.png", "f.9.png"]
    assert run(FRAMES[-1], "-o", "b.mp4") == (0, [])
    assert numbers_in("b.mp4") == [0, 1]


def test_numbered_output_replaces_no_photograph_beside_the_film(run, film):
    grey("IMG_0002.png", 9)
    assert is_refused(run("a.mp4", "-o", "IMG_%04d.png", "--overwrite"), "not replaced")
    assert not Path("IMG_0001.png").exists()


def test_a_films_export_counts_too(run, film):
    words = "a.mp4", "-o", ".", "--format", "mkv", "--overwrite"
    assert (run(*words), run(*words)) == ((0, []), (0, []))
    shutil.copy("a.mp4", "a.mkv")
    assert is_refused(run(*words), "not replaced")


def test_the_record_is_bounded_holds_no_names_and_recovers_from_damage(run, monkeypatch):
    monkeypatch.setattr(originals, "_MOST_ROWS", 2)
    data_folder().mkdir(parents=True)
    (record := data_folder() / "originals.sqlite").write_bytes(b"rubbish" * 999)
    for level in range(4):
        assert run(grey("secret.png", level), "-o", f"{level}.bmp") == (0, [])
    assert [originals.is_export(Path(f"{n}.bmp")) for n in range(4)] == [False, False, True, True]
    assert b"secret" not in record.read_bytes()
