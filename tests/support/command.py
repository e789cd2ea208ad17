"""Runs `culens` in this process."""

import signal
import subprocess
import sys
import time

import pytest

from culens.cli.main import main
from tests.files.pictures import noise, save
from tests.support.platforms import with_slashes

COMMAND = [sys.executable, "-m", "culens", "apply", "--engine", "cpu"]


def interrupt(arguments, is_due):
    """Presses Ctrl+C in `culens apply` once `is_due` holds."""
    with subprocess.Popen(
        [*COMMAND, *arguments],
        stderr=subprocess.PIPE,
        text=True,
        # A test run in the background hands on that it ignores the signal.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not is_due():
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().startswith("culens: interrupted")
    assert process.returncode == 130


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    """Runs `culens` in an empty folder, and gives its status, its output and its messages."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["culens", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *map(with_slashes, capfd.readouterr())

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
