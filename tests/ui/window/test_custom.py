"""Writing a kernel in the window."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtGui import QColor, QTextCursor
from PySide6.QtWidgets import QColorDialog

from culens.assets import SAMPLE
from culens.filters.custom.folders import own_folder
from culens.library.edits import load_edits
from culens.model.errors import CudaError
from tests.support.canvas import as_rgba
from tests.support.custom import SHIFT, WILD, save_filter, save_functions, shifted
from tests.support.interop import EmulatedInterop
from tests.support.window import wait


def shows_shift(user, shift):
    return np.array_equal(user.pixels(), as_rgba(shifted(user.document.image.pixels, shift)))


def test_a_colour_and_a_choice_have_controls(card, start, photos):
    save_filter("all", (Path(__file__).parents[2] / "promises/version_2.cu").read_text("utf-8"))
    user = start(photos[0], stack=["all"], engine="auto")
    controls = user.cards[0].controls
    for key, wanted in ("Esc", "#ff8800"), ("Return", "#002040"):
        user.click(controls["tint"].button)
        dialog = user.dialog(QColorDialog)
        for name in "#101010", "#002040":
            dialog.setCurrentColor(QColor(name))
        assert user.sees("all:tint=#002040")
        user.screenshot("colour")
        user.press(key)
        assert controls["tint"].button.text() == wanted
    user.press("Ctrl+Z")
    assert user.sees("all")
    assert controls["mode"].box.currentText() == "Add"


def test_a_new_filter_is_edited_broken_mended_and_renamed(card, start, photos):
    user = start(photos[0], engine="auto", size=(1280, 720))
    user.choose("Filters", "New Custom Filter")
    user.settle()
    panel = user.window.custom_filters.dock.widget()
    assert user.stack == ["custom.my_filter:shift=12,amount=0.4"]
    assert panel.code.toPlainText() == (own_folder() / "my_filter.cu").read_text("utf-8")
    user.slide(0, "shift", 80)

    user.click(panel.code.viewport())
    panel.code.selectAll()
    panel.code.insertPlainText(SHIFT)
    user.press("Ctrl+S")
    assert shows_shift(user, 9), "the value is kept as far as the new range allows"
    assert set(user.cards[0].controls) >= {"shift", "gain", "dark"}

    panel.code.moveCursor(QTextCursor.MoveOperation.End)
    user.press("Up", "Up", "Home")
    user.type("oops ")
    user.press("Ctrl+S")
    user.settle()
    assert panel.status.text().startswith("line 9: ")
    assert {mark.cursor.blockNumber() + 1 for mark in panel.code.extraSelections()} == {9}
    user.slide(0, "shift", -5)
    assert shows_shift(user, -5), "the last good version still runs"

    user.click(panel.code.viewport())
    user.press("Ctrl+Z", "Ctrl+S")
    user.settle()
    assert (panel.code.extraSelections(), user.banner) == ([], "")
    user.enter(panel.name, "Nudge")
    user.settle()
    assert [path.name for path in own_folder().iterdir()] == ["Nudge.cu"]
    assert load_edits(photos[0]).steps[0].filter.name == "custom.nudge"
    user.choose("Edit", "Undo Change My Filter")
    assert shows_shift(user, 9), "undo takes back values, not code"


def test_an_outside_editor_works_too(card, start, photos):
    path = save_filter("shift")
    user = start(photos[0], engine="auto", stack=["shift"])
    for shift in 5, -3:
        draft = path.with_suffix(".draft")
        draft.write_text(SHIFT.replace("= 2;", f"= {shift};"))
        draft.replace(path)
        wait(lambda shift=shift: user.editor.stack[0].filter.shift == shift)
        assert shows_shift(user, shift)
    path.write_text(SHIFT.replace("image(", "imag("))
    wait(lambda: "shift.cu: line 8" in user.banner)
    assert shows_shift(user, -3)


def test_unsaved_text_is_saved_on_closing(start, photos):
    user = start(photos[0])
    user.choose("Filters", "New from Example", "Zoom Blur")
    user.click(user.window.custom_filters.dock.widget().code.viewport())
    user.press("Ctrl+End")
    user.type("// mine")
    user.leave()
    assert (own_folder() / "zoom_blur.cu").read_text("utf-8").endswith("// mine")


def test_without_cuda_the_step_says_why_and_stays(start, photos):
    save_filter("shift")
    user = start(photos[0], stack=["shift", "invert"])
    assert "custom.shift needs CUDA" in user.banner
    assert user.sees("invert")
    assert user.editor.stack[0].enabled


def survive_a_wild_pointer(start, photo):
    user = start(photo, engine="auto", stack=["wild", "invert"])
    assert user.canvas.engine.name == "cuda"
    user.slide(0, "shift", 9)
    wait(lambda: user.canvas.engine.name == "cpu")
    assert user.sees("invert")
    assert len(user.banner.splitlines()) == 1
    assert "custom.wild" in user.banner
    user.screenshot("wild-pointer")
    user.leave()


def restart(start, photo):
    user = start(photo, engine="auto")
    assert user.stack == ["custom.wild:shift=9,gain=1,dark=false,enabled=false", "invert"]
    assert user.sees("invert")
    assert user.canvas.engine.name == "cuda"
    user.leave()


def test_a_fatal_kernel_loses_no_work(emulated_device, monkeypatch, start, photos):
    EmulatedInterop(emulated_device).install(monkeypatch)
    save_filter("wild")
    load = emulated_device.load

    def load_with_fault(program):
        launch = load(program)

        def launch_or_fail(grid, block, stream, packed):
            if "run_custom" in program.entry and packed[-40] == 9:
                emulated_device.lost = "CUDA has stopped"
                raise CudaError(emulated_device.lost)
            launch(grid, block, stream, packed)

        return launch_or_fail

    monkeypatch.setattr(emulated_device, "load", load_with_fault)
    survive_a_wild_pointer(start, photos[0])
    emulated_device.lost = None
    restart(start, photos[0])


@pytest.mark.gpu
@pytest.mark.fatal
def test_a_real_wild_pointer_loses_no_work(photos):
    save_filter("wild", WILD)
    for part in "survive_a_wild_pointer", "restart":
        script = (
            "import faulthandler, pathlib, sys\n"
            # Shows where it hangs. After an earlier fault the driver alone can stall.
            "faulthandler.dump_traceback_later(120, exit=True)\n"
            "from culens.ui.application import application\n"
            f"from tests.ui.window.test_custom import {part}\n"
            "from tests.support.window import User\n"
            "running = application()\n"
            f"{part}(User, pathlib.Path(sys.argv[1]))"
        )
        command = [sys.executable, "-c", script, photos[0]]
        ran = subprocess.run(command, capture_output=True, text=True)
        assert (ran.returncode, ran.stderr) == (0, "")


@pytest.mark.gpu
def test_an_example_runs_on_the_sample_by_zero_copy(start):
    user = start(SAMPLE, engine="cuda", size=(1600, 900))
    user.choose("Filters", "New from Example", "Halftone")
    assert np.array_equal(user.pixels(), user.rendered())
    assert not user.sees()
    assert user.frames[-1].route == "zero copy"
    user.screenshot("custom-filter")


def test_a_python_file_is_followed_and_may_come_to_change_the_size(start, photos):
    save_functions("return image * gain")
    user = start(photos[0], stack=["own:gain=0"])
    source = user.document.image.pixels
    assert not user.pixels()[..., :3].any()
    save_functions("return (")
    wait(lambda: "mine.py: line 4" in user.banner)
    assert not user.pixels()[..., :3].any()
    save_functions("return image[::2, ::2] + gain", "gain=(0, 2), result_scale=0.5")
    wait(lambda: np.array_equal(user.pixels(), as_rgba(source[::2, ::2])))
    assert not user.banner
    user.press("S")
    user.settle()
    user.screenshot("python file")
    assert not user.banner
