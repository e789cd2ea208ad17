import json
import os

import numpy as np
import pytest

import culens
from culens.edit.edit import Edit
from culens.edit.step import parse_step, step_record
from culens.library.edits import save_edits
from tests.files.pictures import moving_frames, noise, save, save_frames
from tests.support.command import interrupt
from tests.support.films import make_video, numbered, numbers_in
from tests.support.platforms import needs_posix


def test_one_file_with_a_preset_and_a_step(run, tmp_path):
    (tmp_path / "p.json").write_text(json.dumps({"version": 1, "steps": [{"filter": "invert"}]}))
    name = "été 100% [red]写真.PNG" if os.name == "nt" else "été 100% [red]<b>写真.PNG"
    assert run("in/a.png", "-o", name, "--preset", "p.json", "-f", "sobel") == (0, [])
    assert np.array_equal(culens.read(name).pixels, culens.apply(noise(), "invert", "sobel"))


def test_a_folder_lists_losses_once_and_bad_files_last(run, tmp_path):
    (tmp_path / "in/[b]bad.jpg").touch()
    for name in ("c", "d"):
        save(tmp_path / f"in/{name}.png", noise(4))
    assert run("in", "-o", "out", "--format", "jpg") == (
        1,
        [
            "culens: c.jpg, d.jpg: JPEG holds no alpha, so the image is laid over white.",
            "culens: wrote 3 of 4 files to out",
            "culens: cannot read in/[b]bad.jpg: the file is empty",
        ],
    )
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a.jpg", "c.jpg", "d.jpg"]


@pytest.mark.parametrize("output", ["out", "out.v2/"])
def test_one_file_into_a_new_folder(run, tmp_path, output):
    assert run("in/a.png", "-o", output) == (0, [])
    assert (tmp_path / output / "a.png").is_file()


def test_edits_are_each_images_own_and_come_first(run, tmp_path):
    save(tmp_path / "in/b.png", noise())
    save_edits(tmp_path / "in/a.png", Edit((parse_step("sobel"),)))
    status, lines = run("in", "-o", "out", "--edits", "-f", "invert")
    assert (status, lines[0]) == (0, "culens: b.png: There are no saved edits.")
    assert np.array_equal(culens.read("out/a.png").pixels, culens.apply(noise(), "sobel", "invert"))
    assert np.array_equal(culens.read("out/b.png").pixels, ~noise())


def test_overwriting_in_place(run):
    status, (line,) = run("in", "-o", "in", "-f", "invert")
    assert (status, "--overwrite" in line) == (1, True)
    assert run("in", "-o", "in", "-f", "invert", "--overwrite") == (0, [])
    assert np.array_equal(culens.read("in/a.png").pixels, ~noise())


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("absent.png -o out.png", 1, "absent.png: No such file"),
        (". -o out", 1, "holds no images"),
        ("in/a.png -o in/a.png/", 1, "not a folder"),
        ("in -o out.png", 2, "need a folder"),
        ("in/a.png -o out.tga", 2, "choose from"),
        ("in -o out --format tga", 2, "choose from"),
        ("in -o out --format jpg --depth 16", 2, "depth 8, not 16"),
        ("in -o out --quality 101", 2, "1 to 100"),
        ("in -o out -f blurr", 2, "blurr"),
        ("in -o out --frame -1", 2, "numbered from 0"),
        ("in/a.png -o out.png --frame 1", 1, "it has only frame 0"),
        ("in/a.png -o in/a.png/b.png", 1, "in/a.png is not a folder"),
        ("absent.png -o in/a.png", 1, "absent.png: No such file"),
    ],
)
def test_failures_get_one_line(run, tmp_path, arguments, status, words):
    code, (line,) = run(*arguments.split())
    assert (code, words in line) == (status, True), line
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_the_fallback_is_said_once(run, tmp_path, emulated_device):
    emulated_device.lost = "no card"
    save(tmp_path / "in/b.png", noise())
    status, lines = run("in", "-o", "out", "-f", "invert", "--engine", "auto")
    assert (status, sum("CPU" in line for line in lines)) == (0, 1)
    assert run("in", "-o", "other", "--engine", "cuda") == (1, ["culens: no card"])


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@needs_posix
def test_ctrl_c_leaves_no_partial_file(tmp_path):
    source, output = save(tmp_path / "0.png", noise(size=(600, 600))), tmp_path / "out"
    for number in range(1, 2000):
        (tmp_path / f"{number}.png").hardlink_to(source)
    interrupt([tmp_path, "-o", output, "-f", "invert"], lambda: any(output.glob("[0-9]*.png")))
    written = list(output.iterdir())
    assert 0 < len(written) < 2000
    for path in written:
        assert np.array_equal(culens.read(path).pixels, ~noise(size=(600, 600)))


def test_edits_that_replace_their_original_do_not_apply_twice(run, tmp_path):
    (tmp_path / "in").mkdir(exist_ok=True)
    culens.write(path := tmp_path / "in/own.png", np.full((4, 4), 10, np.uint8))
    save_edits(path, Edit((parse_step("invert"),)))
    for _ in range(2):
        assert run("in/own.png", "-o", "in/own.png", "--edits", "--overwrite")[0] == 0
        assert (culens.read(path).pixels == 245).all()


@pytest.mark.parametrize("frame", [0, 2])
def test_one_frame_is_written_on_request_and_without_a_remark(run, tmp_path, frame):
    save_frames(tmp_path / "pages.tif", moving_frames())
    assert run("pages.tif", "-o", "one.tif", "--frame", str(frame), "-f", "invert") == (0, [])
    image = culens.read("one.tif")
    assert np.array_equal(image.pixels, ~moving_frames()[frame])
    assert image._metadata.frame_count == 1


@needs_posix
def test_a_damaged_file_and_a_link_that_leads_nowhere_are_named(run, tmp_path):
    path = save(tmp_path / "in/b.jpg", noise())
    path.write_bytes(path.read_bytes()[:-2])
    (tmp_path / "in/c.png").symlink_to("gone.png")
    assert run("in", "-o", "out") == (
        1,
        [
            "culens: in/b.jpg: its end marker is missing",
            "culens: wrote 2 of 3 files to out",
            "culens: cannot read in/c.png: it is a link to gone.png, which leads nowhere",
        ],
    )


def test_a_film_holds_only_the_pictures_that_are_named(run, tmp_path):
    for number in range(1, 4):
        save(tmp_path / f"in/IMG_{number}.png", numbered(number))
    assert run("in/IMG_2.png", "-o", "a.mp4") == (0, [])
    assert numbers_in("a.mp4") == [2]


@pytest.mark.parametrize("stem", ["take #2", "C#", "50%done", "a.##", "b_%04d"])
def test_a_real_name_is_no_pattern(run, tmp_path, stem):
    (folder := tmp_path / "day ##.%d.x").mkdir()
    make_video(folder / f"{stem}.mp4", 2)
    for kind in "gif", "png":
        assert run(folder, "--videos", "-o", "out ##.d/", "--format", kind) == (0, [])
    assert run(folder / f"{stem}.mp4", "-o", f"out ##.d/{stem}-small.gif") == (0, [])
    assert {each.name for each in (tmp_path / "out ##.d").iterdir()} == {
        stem + end for end in (".gif", "-small.gif", ".0001.png", ".0002.png")
    }
    assert run(f"out ##.d/{stem}.%04d.png", "-o", "take #3.gif") == (0, [])
    assert culens.read("take #3.gif")._metadata.frame_count == 2


@pytest.mark.parametrize("start", [["--edits"], ["--preset", "p.json"]])
def test_an_added_exposure_brings_back_what_the_tone_map_would_lose(run, tmp_path, start):
    stack = parse_step("exposure:stops=3"), parse_step("tone_map")
    save_edits(tmp_path / "in/a.png", Edit(stack))
    (tmp_path / "p.json").write_text(
        json.dumps({"version": 3, "steps": [*map(step_record, stack)]})
    )
    assert run("in/a.png", "-o", "out.png", *start, "-f", "exposure:stops=-3") == (0, [])
    assert (
        np.abs(culens.read("out.png").pixels - culens.apply(noise(), "tone_map").astype(int)).max()
        <= 1
    )
