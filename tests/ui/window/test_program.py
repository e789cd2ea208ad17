"""The `culens` program as a whole: its start, its end and its death."""

import os
import re
import signal
import subprocess
import sys
import textwrap

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

import culens
from culens.assets import SAMPLE
from culens.cli.commands import commands
from culens.cli.main import COMMAND_NAMES
from culens.edit.edit import Edit
from culens.library.edits import edits_file, load_edits, save_edits
from culens.library.user_data import data_folder
from culens.model.errors import CulensError, UsageError
from culens.ui import application
from tests.support.canvas import steps

_PROGRAM = """
import os, signal, sys
from PySide6.QtCore import QTimer
from culens.cli.main import main
from culens.edit.step import parse_step, step_text
from culens.ui.window import Window

def on_first_frame(window, document):
{}

def showEvent(window, event):
    def once():
        window.canvas.drawn.disconnect(once)
        QTimer.singleShot(0, lambda: on_first_frame(window, window.session.document))
    window.canvas.drawn.connect(once)

Window.showEvent = showEvent
main()
"""


def run(script, *words, **environment):
    """Runs the script in the real program, once the first picture is drawn."""
    program = _PROGRAM.format(textwrap.indent(textwrap.dedent(script), "    "))
    return subprocess.run(
        [sys.executable, "-c", program, *map(str, words)],
        capture_output=True,
        text=True,
        timeout=120,
        env=os.environ | environment,
    )


def test_the_sample_opens_and_closing_during_a_render_is_silent():
    ended = run("""
        print(document.path)
        document.editor.set_stack((parse_step("median:radius=9"),) * 40, "Slow")
        QTimer.singleShot(50, lambda: (print(window.canvas.is_idle), window.close()))
    """)
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, f"{SAMPLE}\nFalse\n", "")


def test_a_kill_during_a_save_leaves_the_edits_before_it(photos, tmp_path, start):
    (tmp_path / "preset.json").write_text('{"steps": [{"filter": "invert"}]}')
    script = """
        print(*map(step_text, document.editor.stack), len(window.session.browser.playlist.paths))
        sys.stdout.flush()
        def die_in_the_next(_):
            os.fsync = lambda file: os.kill(os.getpid(), signal.SIGKILL)
            document.editor.remove(0)
        document.editor.set_values(1, stops=2)
        document.tasks.run("store", lambda: None, die_in_the_next)
    """
    words = photos[1], "-f", "exposure:stops=1", photos[0], "--preset", tmp_path / "preset.json"
    ended = run(script, *words, "--engine", "cpu")
    assert (ended.returncode, ended.stdout) == (-signal.SIGKILL, "invert exposure:stops=1 2\n")
    user = start(photos[1])
    assert user.stack == ["invert", "exposure:stops=2"]
    assert user.banner == ""


def test_damaged_edits_are_named_and_set_aside(photos, start):
    save_edits(photos[0], Edit(steps("invert")))
    stored = edits_file(photos[0])
    damaged = stored.read_bytes()[:40]
    stored.write_bytes(damaged)
    user = start(photos[0])
    assert "saved edits" in user.banner
    assert user.sees()
    user.choose("Filters", "Edges", "Sobel")
    user.settle()
    assert load_edits(photos[0]).steps == steps("sobel")
    assert stored.with_suffix(".unreadable-1").read_bytes() == damaged


def test_edits_that_cannot_be_saved_stay_on_screen_with_the_remedy(photos, start):
    data_folder().mkdir(parents=True)
    for folder in photos[0].with_name(".culens"), data_folder() / "folders":
        folder.write_text("a file in the folder's place")
    user = start(photos[0])
    user.choose("Filters", "Colour", "Invert")
    assert np.array_equal(user.pixels()[..., :3], 255 - culens.read(photos[0]).pixels)
    assert "Save them as a preset" in user.banner


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can lack a display")
@pytest.mark.parametrize(
    ("display", "cause"), [("", "DISPLAY is not set"), ("no display", "cannot open the display")]
)
def test_without_a_display_one_line_says_so(display, cause):
    ended = run(
        "pass", "--engine", "cpu", DISPLAY=display, WAYLAND_DISPLAY="", QT_QPA_PLATFORM="xcb"
    )
    assert ended.returncode == 1
    (line,) = ended.stderr.splitlines()
    assert cause in line
    assert "culens apply" in line


def test_the_cuda_engine_without_a_card_fails_with_the_cause():
    ended = run("window.close()", "--engine", "cuda", CUDA_VISIBLE_DEVICES="-1")
    assert ended.returncode == 1
    assert re.fullmatch(r"culens: .*(NVIDIA|CUDA).*\n", ended.stderr)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux needs it")
def test_a_missing_cursor_library_is_named_with_its_package(monkeypatch):
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    monkeypatch.setattr(application, "_CURSOR_LIBRARY", "libxcb-cursor.so.absent")
    with pytest.raises(CulensError, match="install the package libxcb-cursor0"):
        application._check_linux_display()


def test_no_command_is_taken_for_a_path():
    assert set(COMMAND_NAMES) == typer.main.get_command(commands).commands.keys()


def test_a_wrong_step_is_refused_before_any_window():
    with pytest.raises(UsageError, match="did you mean sobel"):
        CliRunner().invoke(commands, ["a.png", "-f", "sobl"], catch_exceptions=False)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ap", "apply"),
        ("-f gau", "gaussian_blur"),
        ("a.jpg --pre", "--preset"),
        ("apply --ov", "--overwrite"),
    ],
)
def test_the_shell_completes_commands_options_and_filters(typed, offered):
    asked = {
        "_CULENS_COMPLETE": "complete_bash",
        "COMP_WORDS": f"culens {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    assert CliRunner().invoke(commands, env=asked, prog_name="culens").output.split() == [offered]
