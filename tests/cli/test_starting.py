"""What a command loads and starts decides how soon it ends."""

import subprocess
import sys
import threading

import numpy as np
import pytest
from PIL import ExifTags, Image

import culens
from culens.cli import main
from culens.engine import choice
from culens.engine.cpu import CpuEngine
from culens.exporting import batch
from culens.model.errors import CudaError
from culens.render import reading
from tests.files.pictures import noise, save

_LISTING = """
import atexit, sys
from culens.cli.main import main
atexit.register(lambda: print(*sys.modules))
main()
"""
_NEVER = "rich scipy PySide6 av imageio imagecodecs tifffile pycuda culens.filters.denoise.denoise"


@pytest.mark.parametrize(
    ("words", "unused"),
    [
        ("info a.jpg", "typer pydantic numpy.ma culens.edit.step culens.engine.base"),
        ("apply a.jpg -o b.jpg -f invert --engine cpu", "pydantic culens.session culens.ui"),
    ],
)
def test_a_command_loads_only_what_it_needs(tmp_path, words, unused):
    save(tmp_path / "a.jpg", noise())
    command = [sys.executable, "-c", _LISTING, *words.split()]
    loaded = subprocess.check_output(command, cwd=tmp_path, text=True).split()
    assert "culens.files.codecs.jpeg" in loaded
    assert not {*_NEVER.split(), *unused.split()} & {*loaded}


@pytest.mark.parametrize(
    ("words", "starts"),
    [("apply", True), ("apply --engine cpu", False), ("info a.png", False), ("--help", False)],
)
def test_only_a_command_that_may_use_the_card_starts_it(command, monkeypatch, words, starts):
    started = []
    monkeypatch.setattr(main, "start_in_background", lambda: started.append(True))
    command(*words.split())
    assert bool(started) == starts


def test_a_file_is_read_while_the_engine_starts(run, monkeypatch):
    is_read, read = threading.Event(), batch.read_undeveloped
    monkeypatch.setattr(
        batch, "read_undeveloped", lambda *a, **k: (read(*a, **k), is_read.set())[0]
    )
    monkeypatch.setattr(choice, "open_engine", lambda _: is_read.wait(20) and CpuEngine())
    assert run("in/a.png", "-o", "b.png", "-f", "invert") == (0, [])


def test_an_engine_that_fails_ends_a_batch_with_one_sentence(run, monkeypatch, tmp_path):
    def refuse(_):
        raise CudaError("no card")

    save(tmp_path / "in/b.png", noise())
    monkeypatch.setattr(choice, "open_engine", refuse)
    (tmp_path / "old").mkdir()
    for folder in "old", "new":
        assert run("in", "-o", folder, "--engine", "cuda") == (1, ["culens: no card"])
    assert {each.name for each in tmp_path.rglob("*")} == {"in", "a.png", "b.png", "old"}
    assert not [*tmp_path.glob("old/*")]


def test_a_lone_input_is_decoded_once_and_ahead(run, monkeypatch):
    threads, read = [], reading.read_frames

    def noted(*arguments, **options):
        threads.append(threading.current_thread().name)
        return read(*arguments, **options)

    monkeypatch.setattr(reading, "read_frames", noted)
    assert run("-o", "b.png", "-f", "invert", "in/a.png") == (0, [])
    assert threads == ["culens-read_0"]


def test_what_was_read_ahead_serves_no_changed_file_and_no_other_frame(tmp_path):
    save(path := tmp_path / "a.png", noise())
    reading.read_ahead(path)
    with pytest.raises(culens.CulensError, match="no frame 1"):
        culens.read(path, frame=1)
    reading.read_ahead(path)
    reading.ahead._coming[str(path)][1].result()
    save(path, other := noise(size=(5, 7)))
    assert np.array_equal(culens.read(path), other)


@pytest.mark.parametrize(("orientation", "size"), [(1, "101×67"), (6, "67×101")])
def test_a_jpeg_that_is_checked_small_is_described_in_full(command, tmp_path, orientation, size):
    (tags := Image.Exif())[ExifTags.Base.Orientation] = orientation
    Image.new("RGB", (101, 67)).save(path := tmp_path / "a.jpg", exif=tags)
    assert size in command("info", path)[1]
