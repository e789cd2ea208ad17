"""An original is replaced only on request, only once, and only by a file that holds all of it."""

import os
import subprocess
import sys

import numpy as np
import PIL.Image
import pytest

import culens
from culens.edit.edit import Edit
from culens.edit.step import parse_step, step_text
from culens.exporting import originals
from culens.files import atomic
from culens.library.edits import load_edits, replacing_picture, save_edits
from culens.library.user_data import file_digest
from tests.files.pictures import frames_of, moving_frames, noise, save, save_frames
from tests.support.platforms import DATA_HOME, long, needs_posix

IN_PLACE = ("in", "-o", "in", "--overwrite")
# For each number read, a process ends as a kill would end it, at that change to a name on the disk.
KILLED = """
import os, sys
import culens.cli.commands
from culens.cli.main import main
def count(event, arguments):
    global left
    if event in ("os.rename", "os.remove") and os.path.lexists(arguments[0]):
        if (left := left - 1) < 0:
            os._exit(9)
for left in map(int, sys.stdin):
    if not os.fork():
        sys.addaudithook(count)
        main()
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


@pytest.fixture
def killed(run, words):
    """Forks, which spares each run the imports."""
    if not hasattr(os, "fork"):
        pytest.skip("needs fork")
    command = [sys.executable, "-c", KILLED, "apply", "--engine", "cpu", *IN_PLACE, *words]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as parent:

        def killed(moment):
            print(moment, file=parent.stdin, flush=True)
            return int(parent.stdout.readline())

        yield killed


def edit(path, *texts):
    save_edits(path, Edit(tuple(map(parse_step, texts))))


def saved(path):
    return [step_text(step) for step in load_edits(path).steps]


def pixels_of(path):
    return culens.read(path).pixels


@pytest.mark.parametrize(
    "words", [*long(["--edits"], ["-f", "invert"]), ["--edits", "-f", "invert"]]
)
def test_a_kill_at_any_moment_and_a_rerun_apply_each_step_once(run, killed, tmp_path, words):
    expected = noise()[:, ::-1] if "--edits" in words else noise()
    expected = ~expected if "invert" in words else expected
    paths, moment = [tmp_path / "in/a.png", tmp_path / "in/b.png"], 0
    while True:
        for path in paths:
            edit(save(path, noise()), "flip")
        status = killed(moment)
        atomic._clear_temporaries_once.cache_clear()  # as in the new process that a rerun is
        assert (status, run(*IN_PLACE, *words)[0] if status else 0) in ((9, 0), (0, 0))
        for path in paths:
            assert np.array_equal(pixels_of(path), expected), moment
            assert saved(path) == ([] if "--edits" in words else ["flip:axis=horizontal"])
        assert not [*(tmp_path / "in").rglob("*.part")], "no draft is left"
        if not status:
            break
        moment += 1
    assert moment > len(paths)


def test_only_a_run_that_ended_well_may_be_repeated(run, tmp_path):
    (bad := tmp_path / "in/b.png").touch()
    assert run(*IN_PLACE, "-f", "invert")[0] == 1
    save(bad, noise())
    status, lines = run(*IN_PLACE, "-f", "invert")
    assert (status, "a.png: Left alone" in lines[0]) == (0, True)
    assert np.array_equal(pixels_of("in/a.png"), ~noise())
    assert run(*IN_PLACE, "-f", "invert") == (0, ["culens: wrote 2 of 2 files to in"])
    assert np.array_equal(pixels_of("in/a.png"), noise())


def test_an_image_without_edits_is_not_encoded_again(run, tmp_path):
    before = save(tmp_path / "in/b.jpg", noise()).read_bytes()
    assert "no saved edits" in run(*IN_PLACE, "--edits")[1][0]
    assert (tmp_path / "in/b.jpg").read_bytes() == before


@pytest.mark.parametrize("name", ["0.png", "z.png", "z.jpg"])
@needs_posix
def test_a_file_and_a_link_to_it_are_filtered_once(run, tmp_path, name):
    (link := tmp_path / "in" / name).symlink_to("a.png")
    assert run(*IN_PLACE, "-f", "invert")[0] == 0
    assert (np.array_equal(pixels_of("in/a.png"), ~noise()), link.is_symlink()) == (True, True)


@needs_posix
def test_a_link_from_outside_is_read_before_its_file_is_replaced(run, tmp_path):
    (tmp_path / "z.png").symlink_to("in/a.png")
    assert run("in", "z.png", *IN_PLACE[1:], "-f", "invert")[0] == 0
    assert np.array_equal([pixels_of("in/a.png"), pixels_of("in/z.png")], [~noise()] * 2)


def test_no_output_lands_on_another_input_through_a_link(run, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/b.png").symlink_to("../in/a.png")
    save(tmp_path / "in/b.png", ~noise())
    assert run("in", "-o", "out", "--overwrite")[0] == 0
    assert np.array_equal(pixels_of("in/a.png"), noise())


@pytest.mark.parametrize("suffix", ["tif", "gif", "webp", "png"])
def test_every_frame_is_filtered_in_place(run, tmp_path, suffix):
    path = save_frames(tmp_path / f"b.{suffix}", moving_frames(), lossless=True)
    assert run(path.name, "-o", path.name, "--overwrite", "-f", "invert") == (0, [])
    assert np.array_equal(
        [each.pixels[..., :3] for each in frames_of(path)], ~np.stack(moving_frames())
    )


def cut(path):
    path.write_bytes(path.read_bytes()[:-300])


@pytest.mark.parametrize(
    ("name", "make", "words", "cause"),
    [
        ("b.tif", lambda path: save_frames(path, moving_frames()), ["--frame", "0"], "1 of its 4"),
        ("b.jpg", lambda path: save_frames(path, moving_frames(2), format="MPO"), [], "1 of its 2"),
        ("b.jpg", lambda path: save(path, noise(4), format="PNG"), [], "no alpha"),
        ("b.jpg", lambda path: PIL.Image.new("CMYK", (8, 8)).save(path), ["--strip"], "CMYK"),
        ("b.gif", lambda path: cut(save_frames(path, moving_frames())), [], "damaged part"),
    ],
)
def test_a_file_that_would_hold_less_replaces_nothing(run, tmp_path, name, make, words, cause):
    make(path := tmp_path / name)
    edit(path, "invert")
    before = path.read_bytes()
    status, (line,) = run(name, "-o", name, "--overwrite", "--edits", *words)
    assert (status, "is not replaced" in line, cause in line) == (1, True, True)
    assert (path.read_bytes(), saved(path)) == (before, ["invert"])


def test_a_loss_that_is_asked_for_is_no_bar(run, tmp_path):
    save(tmp_path / "in/a.png", noise(1, np.uint16), dpi=(300, 300))
    assert run(*IN_PLACE, "--depth", "8", "--strip") == (0, [])
    assert pixels_of("in/a.png").dtype == np.uint8


@pytest.mark.parametrize(
    ("words", "left"),
    [
        (["-f", "sobel"], ["invert", "sobel:gain=1,enabled=false"]),
        (["-f", "invert", "-f", "sobel:enabled=false"], ["sobel:gain=1,enabled=false"]),
        (["--edits", "-f", "flip"], ["sobel:gain=1,enabled=false"]),
    ],
)
def test_only_steps_that_went_into_the_file_are_retired(run, tmp_path, words, left):
    edit(tmp_path / "in/a.png", "invert", "sobel:enabled=false")
    assert run(*IN_PLACE, *words) == (0, [])
    assert saved(tmp_path / "in/a.png") == left


def test_an_original_that_changes_during_the_work_stays(run, tmp_path, monkeypatch):
    store = originals.store

    def overtaken(*arguments, **details):
        save(tmp_path / "in/a.png", noise(1))
        store(*arguments, **details)

    monkeypatch.setattr(originals, "store", overtaken)
    status, (line,) = run(*IN_PLACE, "-f", "invert")
    assert (status, "has changed since it was read" in line) == (1, True)
    assert np.array_equal(pixels_of("in/a.png"), noise(1))


def test_replacing_needs_no_data_folder(run, tmp_path, monkeypatch):
    monkeypatch.setenv(DATA_HOME, str(tmp_path / "in/a.png/data"))
    assert run(*IN_PLACE, "-f", "invert") == (0, [])
    edit(tmp_path / "in/a.png", "flip")
    assert saved(tmp_path / "in/a.png") == ["flip:axis=horizontal"]


def test_the_next_run_clears_drafts_that_no_one_is_writing(run, tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / ".culens-0123456789ab.part").touch()
    (stale := out / ".culens-00000000-1-ab.part").touch()
    os.utime(stale, (0, 0))
    kept = [out / ".culens-00000000-1-cd.part", out / "notes.part"]
    for path in kept:
        path.touch()
    with atomic.atomic_write(out / "live.txt") as file:
        assert run("in", "-o", "out")[0] == 0
        file.write(b"whole")
    assert set(out.iterdir()) == {*kept, out / "a.png", out / "live.txt"}


def test_a_twin_does_not_take_the_edit_of_a_file_that_was_replaced_just_before_a_kill(tmp_path):
    edited, twin = (save(tmp_path / name, noise()) for name in ("a.png", "b.png"))
    save_edits(edited, Edit(stack := (parse_step("invert"),)))
    result = save(tmp_path / "result.png", ~noise())
    (unfinished := replacing_picture(edited, stack, file_digest(result))).__enter__()
    result.replace(edited)
    assert (load_edits(twin).steps, load_edits(edited).steps) == ((), ())
    unfinished.__exit__(None, None, None)
