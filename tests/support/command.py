"""Runs `culens` in this process."""

import sys

import pytest

from culens.cli.main import main
from tests.files.pictures import noise, save

COMMAND = [sys.executable, "-m", "culens", "apply", "--engine", "cpu"]


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    """Runs `culens` in an empty folder, and gives its status, its output and its messages."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["culens", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capfd.readouterr()

    return command


@pytest.fixture
def run(tmp_path, command):
    """Runs `culens apply` in a folder that holds in/a.png, and gives its status and its lines."""
    (tmp_path / "in").mkdir()
    save(tmp_path / "in/a.png", noise())

    def run(*arguments):
        status, _, messages = command("apply", "--engine", "cpu", *arguments)
        return status, messages.splitlines()

    return run
