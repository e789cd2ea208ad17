"""A private display for each test process, so that real pointer events never cross."""

import os
import select
import subprocess
import tempfile
from pathlib import Path

from tests.support.polling import poll


def xdotool(*words):
    subprocess.run(["xdotool", *map(str, words)], check=True)


def wait_for_window(title):
    """Not by `--sync`, which gives up if any window goes away during a search, as Qt's do."""
    search = ["xdotool", "search", "--onlyvisible", "--name", title]
    failure = f"no window is named {title}"
    poll(lambda: subprocess.run(search, capture_output=True).returncode == 0, failure, seconds=60)


def _start_for_life(command, **settings):
    # It must outlast Qt's last call, which comes after atexit, so it ends when this pipe does.
    lifeline, _held_until_exit = os.pipe()
    watched = ["sh", "-c", '"$@" & read _; kill $!', "sh", *command]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.Popen(watched, stdin=lifeline, **quiet, **settings)
    os.close(lifeline)


def start_xvfb():
    """Starts Xvfb for the life of this process, and points DISPLAY at it."""
    readable, writable = os.pipe()
    command = ["Xvfb", "-displayfd", str(writable), "-screen", "0", "3840x2160x24"]
    _start_for_life([*command, "-nolisten", "tcp", "-noreset"], pass_fds=[writable])
    os.close(writable)
    assert select.select([readable], [], [], 30)[0], "Xvfb did not start"
    with os.fdopen(readable) as answer:
        os.environ["DISPLAY"] = f":{answer.readline().strip()}"
    os.environ["QT_QPA_PLATFORM"] = "xcb"


def start_weston():
    """On Xvfb, because Weston's headless back end has no keyboard, so no window gets the focus."""
    folder = Path(tempfile.mkdtemp(prefix="weston"))
    (folder / "weston.ini").write_text("[shell]\npanel-position=none\nstartup-animation=none\n")
    os.environ.update(XDG_RUNTIME_DIR=str(folder))
    options = ["--use-pixman", "--width=2560", "--height=1440", "--idle-time=0"]
    options += ["--socket=wayland", f"--config={folder}/weston.ini"]
    _start_for_life(["weston", "--backend=x11-backend.so", *options])
    poll((folder / "wayland").exists, "Weston did not start", seconds=20, pause=0.05)
    os.environ.update(WAYLAND_DISPLAY="wayland", QT_QPA_PLATFORM="wayland")
