import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import numpy as np
import pytest

import culens
from tests.files.pictures import noise, save
from tests.support.display import wait_for_window

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
FOLDERS = PROJECT["tool"]["setuptools"]["package-dir"]
UV = shutil.which("uv") or shutil.which("uv", path=ROOT / ".tools/bin")

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses bash and X11")


def output_of(*command, **settings):
    done = subprocess.run(command, capture_output=True, text=True, **settings)
    assert done.returncode == 0, done.stderr
    return done.stdout


def program(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.mark.skipif(UV is None, reason="needs uv")
def test_the_wheel_is_whole_and_works_in_a_fresh_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    # From a copy, because setuptools packs whatever an earlier build has left behind.
    source, expected = tmp_path / "source", set()
    for package, folder in FOLDERS.items():
        copy = shutil.copytree(ROOT / folder, source / folder, ignore=lambda *_: ["__pycache__"])
        files = (path for path in copy.rglob("*") if path.is_file() and path.name[0] != ".")
        expected |= {f"{package.replace('.', '/')}/{path.relative_to(copy)}" for path in files}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    output_of(UV, "build", "--python", sys.executable, "--out-dir", "dist", source)  # by an sdist
    (wheel,) = Path("dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected
    shutil.rmtree(source)

    output_of(UV, "venv", "--no-project", "--python", sys.executable, "fresh")
    output_of(UV, "pip", "install", "--python", "fresh/bin/python", wheel)
    command, photo = "fresh/bin/culens", save(Path("installed.png"), noise())
    assert output_of(command, "--version") == f"culens {PROJECT['project']['version']}\n"
    output_of(command, "apply", photo, "-o", "out.png", "-f", "invert")
    assert np.array_equal(culens.read("out.png").pixels, ~noise())
    with subprocess.Popen([command, photo], stderr=subprocess.PIPE, text=True) as viewer:
        try:
            wait_for_window(photo)
        finally:
            viewer.terminate()
            assert "Traceback" not in viewer.stderr.read()


@pytest.mark.parametrize(
    ("cards", "version"),
    [
        ("580.65.06, 8.6", "13"),
        ("575.57.08, 8.9", "12"),
        ("580.65.06, 6.1", "12"),
        ("590.44, 12.0\n590.44, 7.0", "12"),
        ("NVIDIA-SMI has failed", ""),
    ],
)
def test_dev_chooses_cuda_by_driver_and_card(tmp_path, cards, version):
    program(tmp_path / "nvidia-smi", f"echo '{cards}'")
    script = 'source scripts/environment.sh; has_library() { :; }; PATH="$0:$PATH" cuda_version'
    assert output_of("bash", "-euc", script, tmp_path, cwd=ROOT).strip() == version


def test_the_desktop_entry_names_the_program_and_its_icon_and_can_be_removed(tmp_path):
    output_of(ROOT / "scripts/install_desktop_entry.sh", program(tmp_path / "100% $x/culens", ""))
    data = Path(os.environ["XDG_DATA_HOME"])
    lines = (data / "applications/culens.desktop").read_text().splitlines()
    entry = dict(line.split("=", 1) for line in lines[1:])
    assert entry["Exec"] == rf'"{tmp_path}/100%% \\$x/culens" %F'
    assert (data / f"icons/hicolor/scalable/apps/{entry['Icon']}.svg").is_file()
    assert {"image/jpeg", "video/mp4"} < set(entry["MimeType"].split(";"))

    other = program(data / "applications/other.desktop", "")
    for said in "Removed", "not installed":
        assert said in output_of(ROOT / "scripts/install_desktop_entry.sh", "--remove")
    assert [*data.rglob("*.desktop"), *data.rglob("*.svg")] == [other]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("ap", "apply"), ("-f gau", "gaussian_blur"), ("apply a.png --engine cp", "cpu")],
)
def test_the_shell_completes(typed, offered):
    words = {"COMP_WORDS": f"culens {typed}", "COMP_CWORD": str(len(typed.split()))}
    environment = os.environ | words | {"_CULENS_COMPLETE": "complete_bash"}
    assert output_of(sys.executable, "-m", "culens", env=environment).split() == [offered]
