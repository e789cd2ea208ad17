"""What Windows does differently. `./dev windows` runs these under Wine."""

import json
import mmap
import os
import subprocess
import sys
import sysconfig
import threading
import types
from pathlib import Path

import numpy as np
import pytest

import culens
from culens.cli.main import expanded
from culens.edit.edit import Edit
from culens.edit.step import parse_step
from culens.engine.cuda import driver
from culens.exporting.command import apply_command
from culens.files import atomic
from culens.files.codecs.decoding import mapped
from culens.model.errors import FileError, NotEnoughMemoryError
from tests.files.pictures import noise, save, skip_unless_writable

on_windows = pytest.mark.skipif(os.name != "nt", reason="needs Windows")


def test_only_stars_and_question_marks_in_paths_are_wildcards(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OS", "expanded")
    for name in "1.jpg", "[1].jpg", "[1]b.jpg":
        Path(name).touch()
    kept = ["[1].jpg", "*.png", "%OS%", "$OS", "-f", "*", "--name", "?.jpg", "-o", "out/"]
    assert expanded(kept) == kept
    assert expanded(["?.jpg", "[1]*.jpg"]) == ["1.jpg", "[1].jpg", "[1]b.jpg"]
    assert expanded(["~/a"]) == [f"{Path.home()}/a"]


def test_replacing_waits_for_a_scanner_but_not_for_ever(tmp_path, monkeypatch):
    path, refusals, replace = save(tmp_path / "a.png", noise()), [], Path.replace

    def refusing(*paths):
        if refusals:
            raise refusals.pop()
        return replace(*paths)

    monkeypatch.setattr(atomic, "_RETRY_SECONDS", (0, 0))
    monkeypatch.setattr(Path, "replace", refusing)
    refusals += [PermissionError(13, "Access is denied")] * 5
    with pytest.raises(FileError, match="Access is denied"):
        culens.write(path, noise() // 2, overwrite=True)
    assert np.array_equal(culens.read(path), noise())
    culens.write(path, ~noise(), overwrite=True)
    assert np.array_equal(culens.read(path), ~noise())
    assert [*tmp_path.iterdir()] == [path]


@pytest.mark.parametrize("name", ["a.tif", "a.exr"])
def test_mapping_a_file_does_not_disturb_reading_it(tmp_path, monkeypatch, name):
    skip_unless_writable(name[2:])
    culens.write(path := tmp_path / name, noise(size=(300, 400)))
    wanted, real = culens.read(path).pixels, mmap.mmap

    def rewinding(descriptor, *arguments, **settings):
        os.lseek(descriptor, 0, os.SEEK_SET)
        return real(descriptor, *arguments, **settings)

    monkeypatch.setattr(mmap, "mmap", rewinding)
    assert np.array_equal(culens.read(path).pixels, wanted)
    with path.open("rb", buffering=64) as file:
        file.read(1)
        with mapped(file) as data:
            assert file.read() == data[1:]


def test_a_stale_cuda_path_is_named(tmp_path, monkeypatch):
    (tmp_path / "pycuda").mkdir()
    (tmp_path / "pycuda/__init__.py").write_text("raise FileNotFoundError('no such folder')")
    for name in "pycuda", "pycuda.driver":
        monkeypatch.delitem(sys.modules, name, raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(driver, "driver_library", str)
    assert driver._open.__wrapped__(0).endswith("(no such folder); correct or unset CUDA_PATH")


def test_a_full_card_does_not_spill_into_the_system_s_memory(monkeypatch):
    card = object.__new__(driver._Card)
    card.name, card._cuda = "card", types.SimpleNamespace(mem_get_info=lambda: (10**6, 10**9))
    monkeypatch.setattr(driver, "os", types.SimpleNamespace(name="nt"))
    with pytest.raises(NotEnoughMemoryError, match="has 1 MB free, and this stack needs another 2"):
        card.allocate(2 * 10**6)


@on_windows
def test_a_file_that_is_open_for_a_moment_is_replaced(tmp_path):
    path = save(tmp_path / "a.png", noise())
    file = path.open("rb")
    with atomic.atomic_write(path) as new:
        new.write(b"new")
        threading.Timer(0.1, file.close).start()
    assert path.read_bytes() == b"new"


@on_windows
@pytest.mark.parametrize("name", ["a&b.png", "[1] (ü) 写真.png", "50%OS%^;=.png"])
def test_a_copied_command_runs_in_the_command_prompt(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    save(Path("1.png"), ~noise())
    culens.write(mask := tmp_path / "this&that.png", np.full((4, 4), 255, np.uint8))
    step = {
        "filter": "invert",
        "mask": {"parts": [{"kind": "file", "file": str(mask)}], "feather": 0.01},
    }
    command = apply_command(Edit((parse_step(json.dumps(step)),)), save(Path(name), noise()))
    assert '{""filter' in command
    scripts = {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    subprocess.run(command, shell=True, check=True, env=os.environ | scripts)
    assert np.array_equal(culens.read(name.replace(".png", "-edited.png")), ~noise())


@on_windows
def test_the_launcher_opens_no_console():
    content = Path(sysconfig.get_path("scripts"), "culensw.exe").read_bytes()
    header = int.from_bytes(content[60:64], "little")
    assert content[header + 92] == 2, "the subsystem of programs with windows"


@on_windows
def test_a_file_goes_to_the_recycle_bin_and_comes_back_or_else_stays(qapp, tmp_path):
    from culens.ui.menus.picture import SystemTrash

    path = save(tmp_path / "写真 ü.png", noise())
    try:
        trashed = SystemTrash().put(path)
    except FileError as error:
        assert path.exists()
        pytest.skip(f"there is no recycle bin ({error})")
    assert not path.exists()
    SystemTrash().take_back(trashed, path)
    assert np.array_equal(culens.read(path), noise())
