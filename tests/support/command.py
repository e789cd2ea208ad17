"""Runs `culens apply` in this process."""

import sys

import pytest

from culens.cli.main import main
from tests.files.pictures import noise, save

COMMAND = [sys.executable, "-m", "culens", "apply", "--engine", "cpu"]


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Runs the command in a folder that holds in/a.png, and gives its status and its lines."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    save(tmp_path / "in/a.png", noise())

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["culens", "apply", "--engine", "cpu", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, capfd.readouterr().err.splitlines()

    return run
