"""Save As, Export Folder and presets."""

import json
import shlex
import threading

import numpy as np
import pytest
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QMessageBox
from typer.testing import CliRunner

import culens
from culens.cli.commands import commands
from culens.exporting import batch
from culens.files import profiles
from culens.files.options import ExportOptions
from culens.library.edits import load_edits
from culens.session.presets import built_in_presets, user_folder
from tests.support.canvas import noise
from tests.support.window import wait


def pixels_of(path):
    return culens.read(path).pixels


def pick(user, box, text):
    box.setFocus()
    user.press("Home")
    user.press(*["Down"] * box.findText(text))
    assert box.currentText() == text


def test_save_as_writes_what_is_shown_under_a_name_beside_the_original(start, photos):
    user = start(photos[0], stack=("sobel",))
    user.press("Ctrl+S", "Return")
    shown = user.pixels()[..., :3]
    assert np.array_equal(pixels_of(photos[0].with_name("shot 1-edited.png")), shown)
    assert user.banner == "Exported shot 1-edited.png."


def test_save_as_delivers_too(user, photos):
    user.press("Ctrl+S")
    dialog, target = user.dialog(), photos[0].with_name("shot 1-edited.png")
    pick(user, dialog.profile, "Adobe RGB")
    user.click(dialog.more)
    user.enter(dialog.delivery.texts["watermark"], "gone.png")
    assert "gone.png" in dialog.note.text()
    dialog.delivery.texts["watermark"].clear()
    user.enter(dialog.delivery.texts["pad_to"], "1:1")
    user.settle()
    assert pixels_of(target).shape == (96, 96, 3)
    assert culens.read(target)._metadata.profile == profiles.named("adobe-rgb")


def test_the_dialog_offers_format_depth_and_quality_and_says_what_is_lost(start, tmp_path):
    culens.write(tmp_path / "deep.png", noise(40, 30, 4, np.uint16))
    user, sizes = start(tmp_path / "deep.png"), []
    for quality in (20, 90):
        user.press("Ctrl+S")
        dialog = user.dialog()
        assert dialog.note.text() == ""
        user.type(f"at {quality}")
        pick(user, dialog.format, "JPEG")
        assert "alpha" in dialog.note.text()
        assert "16 bits to 8 bits" in dialog.note.text()
        user.enter(dialog.quality, quality)
        user.settle()
        sizes.append((tmp_path / f"at {quality}.jpg").stat().st_size)
    assert sizes[0] < sizes[1]

    user.press("Ctrl+S")
    dialog = user.dialog()
    dialog.target.setText("v1.2")
    pick(user, dialog.format, "TIFF")
    pick(user, dialog.bits, "32-bit float")
    user.answer("Save")
    user.settle()
    assert np.allclose(pixels_of(tmp_path / "v1.2.tif") * 65535, user.document.image.pixels)


def test_a_file_is_replaced_only_on_a_yes_and_the_open_one_loses_its_stack(user, photos):
    before = pixels_of(photos[0])
    user.choose("Filters", "Colour", "Invert")
    user.press("Ctrl+S")
    user.enter(user.dialog().target, photos[0].name)
    assert "Replace the original" in user.dialog(QMessageBox).text()
    user.press("Return")
    user.settle()
    assert np.array_equal(pixels_of(photos[0]), before)

    user.answer("Save")
    user.answer("Replace")
    assert np.array_equal(user.pixels()[..., :3], 255 - before)
    assert np.array_equal(pixels_of(photos[0]), 255 - before)
    assert user.stack == []
    assert load_edits(photos[0]).steps == ()
    assert "its stack was cleared" in user.banner


def test_quitting_while_the_original_is_replaced_does_not_apply_the_edits_twice(user, photos):
    before = pixels_of(photos[0])
    user.choose("Filters", "Colour", "Invert")
    user.settle()
    user.session.exporter.export(photos[0], ExportOptions(overwrite=True))
    user.leave()
    assert np.array_equal(pixels_of(photos[0]), 255 - before)
    assert load_edits(photos[0]).steps == ()


@pytest.mark.parametrize(
    ("name", "cause"),
    [("nowhere/a.png", "does not exist"), ("a.tga", "names no format"), (".", "it is a folder")],
)
def test_a_name_that_cannot_be_written_keeps_the_dialog_open(user, name, cause):
    user.press("Ctrl+S")
    dialog = user.dialog()
    user.enter(dialog.target, name)
    assert cause in dialog.note.text()
    assert dialog.isVisible()


def test_a_folder_is_exported_with_the_stack_or_with_each_images_own_edits(user, photos):
    folder = photos[0].parent / "edited"
    (photos[0].parent / "torn.png").write_bytes(b"\x89PNG")
    wait(lambda: len(user.session.browser.playlist.paths) == 4)
    user.choose("Filters", "Colour", "Invert")
    user.press("Ctrl+Shift+E")
    pick(user, user.dialog().edits, "The current stack, on all of them")
    user.answer("Export")
    user.settle()
    assert all(np.array_equal(pixels_of(folder / at.name), 255 - pixels_of(at)) for at in photos)
    assert "Exported 3 of 4" in user.banner
    assert "torn.png" in user.banner

    user.press("Ctrl+Shift+E")
    user.answer("Export")
    assert "3 of the 4 files already exist" in user.dialog(QMessageBox).text()
    user.answer("Replace")
    user.settle()
    assert np.array_equal(pixels_of(folder / photos[0].name), 255 - pixels_of(photos[0]))
    assert np.array_equal(pixels_of(folder / photos[1].name), pixels_of(photos[1]))


def test_a_folder_export_shows_progress_and_can_be_cancelled(user, photos, monkeypatch):
    for number in range(100):
        photos[0].with_name(f"z{number}.png").write_bytes(photos[0].read_bytes())
    wait(lambda: len(user.session.browser.playlist.paths) == 103)
    may_go_on, read = threading.Event(), batch.read_undeveloped

    def held_read(path, **_):
        assert path in photos or may_go_on.wait(60)
        return read(path)

    monkeypatch.setattr(batch, "read_undeveloped", held_read)
    status = user.window.status
    try:
        user.press("Ctrl+Shift+E", "Return")
        wait(lambda: status.progress.value() > 0)
        assert status.progress.maximum() == 103
        user.press("Ctrl+Q")
        user.answer("Cancel")
        user.click(status.cancel)
    finally:
        may_go_on.set()
    user.settle()
    written = list((photos[0].parent / "edited").iterdir())
    assert 0 < len(written) < 103
    assert f"Exported {len(written)} of 103" in user.banner
    assert "cancelled" in user.banner
    assert not status.progress.isVisible()


def test_a_saved_preset_appears_in_the_menu(start, photos):
    stack = ["median:radius=1", "exposure:stops=0.5,opacity=0.5"]
    user = start(photos[0], stack=stack)
    user.choose("Presets", "Save Preset")
    user.name_file("Night & day")
    assert json.loads((user_folder() / "Night & day.json").read_text())["version"] == 3
    user.press("Ctrl+Backspace")
    user.choose("Presets", "Night & day")
    assert user.sees(*stack)


def test_each_built_in_preset_runs_and_changes_the_picture(user):
    assert len(built_in_presets()) >= 6
    original = user.pixels()
    for name in built_in_presets():
        user.choose("Presets", name)
        user.settle()
        assert user.banner == ""
        assert not np.array_equal(user.pixels(), original)


def test_an_unknown_filter_is_named_and_kept(user, tmp_path):
    unknown = {"filter": "gausian_blur", "parameters": {"sigma": 2}}
    (tmp_path / "old.json").write_text(json.dumps({"steps": [unknown, {"filter": "invert"}]}))
    user.choose("Presets", "Load Preset")
    user.name_file(tmp_path / "old.json")
    assert "did you mean gaussian_blur?" in user.banner
    assert [card.title.text() for card in user.cards] == ["gausian_blur", "Invert"]
    assert user.sees("invert")
    user.choose("Presets", "Save Preset")
    user.name_file(tmp_path / "new.json")
    assert json.loads((tmp_path / "new.json").read_text())["steps"][0] == unknown
    user.click(user.cards[0].remove)
    assert "gausian" not in user.banner


def test_the_copied_command_gives_the_same_pixels(start, photos):
    user = start(photos[0], stack=("curves", "convolve:opacity=0.3", "lut", "sobel:enabled=false"))
    user.slide(2, "amount", 0.6)
    user.press("Ctrl+Shift+C")
    words = shlex.split(QGuiApplication.clipboard().text())
    assert CliRunner().invoke(commands, [*words[1:], "--engine", "cpu"]).exit_code == 0
    assert np.array_equal(pixels_of(words[words.index("-o") + 1]), user.pixels()[..., :3])


def test_an_export_gives_the_card_s_memory_back(emulated_device, start, photos, tmp_path):
    user = start(photos[0], engine="auto", stack=["flip", "invert"])
    user.canvas.pipeline.wait_until_prepared()
    held = set(emulated_device.blocks)
    user.session.exporter.export(tmp_path / "out.png", ExportOptions())
    user.settle()
    assert (tmp_path / "out.png").exists()
    assert set(emulated_device.blocks) == held
