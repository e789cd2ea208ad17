"""`culens apply` as other programs call it."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import culens
from tests.files.pictures import noise
from tests.support.command import COMMAND


@pytest.fixture
def apply(command):
    for name in "a.png", "x/a.png", "x/y/b.png", ".hidden/c.png", "x/.culens/d.png":
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        culens.write(Path("in", name), noise())

    def apply(*arguments):
        status, output, _ = command(
            "apply", "--engine", "cpu", "-f", "invert", "--json", *arguments
        )
        return status, {line.pop("input"): line for line in map(json.loads, output.splitlines())}

    return apply


def test_the_tree_is_mirrored_and_a_run_is_resumed(apply):
    Path("in/x/bad.png").touch()
    Path("in/x/circle").symlink_to("..")
    status, lines = apply("in", "-o", "in/out", "--recursive")
    assert status == 1
    assert lines.pop("in/x/bad.png") == {
        "output": "in/out/x/bad.png",
        "status": "failed",
        "messages": ["cannot read in/x/bad.png: the file is empty"],
    }
    names = "a.png", "x/a.png", "x/y/b.png"
    assert lines == {
        f"in/{n}": {"output": f"in/out/{n}", "status": "written", "messages": []} for n in names
    }
    for name in "in/x/bad.png", "in/out/x/a.png":
        Path(name).unlink()
    status, lines = apply("in", "-o", "in/out", "--recursive", "--skip-existing")
    assert (status, [lines.pop(f"in/{name}")["status"] for name in names], lines) == (
        0,
        ["skipped", "written", "skipped"],
        {},
    )
    assert np.array_equal(culens.read("in/out/x/a.png"), 255 - noise())


def test_without_recursive_a_folder_means_its_own_files(apply):
    assert [*apply("in", "-o", "out")[1]] == ["in/a.png"]
    status, lines = apply("in/x/y", "missing.png", ".", "-o", "out")
    assert (status, [lines[name]["status"] for name in ("in/x/y/b.png", "missing.png", ".")]) == (
        1,
        ["written", "failed", "failed"],
    )


def test_numbers_count_on_through_the_tree_and_a_blocked_folder_stops_no_other(apply):
    Path("out/x").mkdir(parents=True)
    Path("out/x/y").touch()
    status, lines = apply("in", "-o", "out", "--recursive", "--name", "{number}")
    assert (
        status,
        sorted(line["output"] for line in lines.values() if line["status"] == "written"),
    ) == (1, ["out/1.png", "out/x/2.png"])


def test_no_result_replaces_another_input(apply):
    culens.write("in/x/y/a.png", noise())
    Path("in/x/y").rename("in/x/x")
    assert apply("in/x", "-o", "in", "--recursive", "--overwrite") == (2, {})


@pytest.mark.parametrize(
    "words", [("in", "-o", "-"), ("in/a.png", "-o", "-", "--json"), ("-", "-", "-o", "out")]
)
def test_what_a_stream_cannot_hold_is_refused(apply, command, words):
    culens.write("in/b.png", noise())
    assert command("apply", *words)[:2] == (2, "")


def test_standard_input_to_standard_output(tmp_path):
    culens.write(tmp_path / "a.tif", noise())

    def piped(content, *words):
        return subprocess.run(
            [*COMMAND, "-", "-o", "-", "-f", "invert", *words],
            input=content,
            capture_output=True,
            cwd=tmp_path,
        )

    for words, kind in ((), "TIFF"), (("--format", "png"), "PNG"):
        result = PIL.Image.open(io.BytesIO(piped((tmp_path / "a.tif").read_bytes(), *words).stdout))
        assert (result.format, np.array_equal(result, 255 - noise())) == (kind, True)
    done = piped(b"")
    assert (done.returncode, done.stdout, done.stderr) == (
        1,
        b"",
        b"culens: cannot read standard input: the file is empty" + os.linesep.encode(),
    )


@pytest.fixture
def piping(command, tmp_path, monkeypatch):
    """Runs a command with this file as its standard input."""
    monkeypatch.chdir(tmp_path)
    culens.write("a.png", noise())
    culens.write("b.png", noise() // 2)

    def run(name, *words):
        with Path(name).open() as file:
            monkeypatch.setattr(sys, "stdin", file)
            return command(*words)

    return run


def test_compare_and_info_read_standard_input(piping, command):
    for before, after in (["compare", "a.png"], []), (["compare"], ["a.png"]), (["info"], []):
        wanted = command(*before, "b.png", *after, "--json")[1]
        assert piping("b.png", *before, "-", *after, "--json")[:2] == (0, wanted)


@pytest.mark.parametrize(
    ("name", "words", "status", "message"),
    [
        ("b.png", ["compare", "a.png", "-", "--require", "psnr>99"], 1, "standard input: psnr is"),
        ("b.png", ["compare", "-", "-"], 2, "give - once"),
        ("b.png", ["compare", ".", "-"], 2, "a folder and standard input is not"),
        ("b.png", ["compare", "a.png", "-", "--show"], 2, "not standard input"),
        ("b.png", ["info", "./-"], 1, "cannot read -: No such file"),
        (__file__, ["info", "-"], 1, "cannot read standard input"),
    ],
    ids=["failed", "twice", "folder", "show", "file", "text"],
)
def test_messages_name_standard_input(piping, name, words, status, message):
    ended, _, errors = piping(name, *words)
    assert (ended, message in errors) == (status, True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("$culens info a.png --json >/dev/full", "write to standard output: No space left"),
        ("$culens apply a.png -o - >&-", "write to standard output: it is closed"),
        ("$culens filters >&$broken", "write to standard output: Broken pipe"),
        ("$culens info - <&-", "read standard input: it is closed"),
        ("ulimit -f 1; $culens info - <a.png", "keep standard input in the temporary folder"),
    ],
)
@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_stream_that_fails_gets_one_sentence(tmp_path, line, message):
    culens.write(tmp_path / "a.png", noise(size=(200, 200)))
    reader, writer = os.pipe()
    os.close(reader)
    names = {"culens": f"{sys.executable} -m culens", "broken": str(writer)}
    done = subprocess.run(
        ["bash", "-c", line],
        env=os.environ | names,
        cwd=tmp_path,
        pass_fds=[writer],
        capture_output=True,
        text=True,
    )
    os.close(writer)
    (said,) = done.stderr.splitlines()
    assert (done.returncode, said.startswith(f"culens: cannot {message}")) == (1, True), said


def test_without_standard_error_no_message_goes_into_the_output(piping, monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    assert piping("a.png", "info", "absent.png")[:2] == (1, "")
    sys.stderr.close()
