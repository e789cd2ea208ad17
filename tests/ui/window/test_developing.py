"""A photograph is developed in the window."""

import os
import shutil
import threading

import cv2
import numpy as np
import pytest
from PySide6.QtCore import QPointF
from PySide6.QtTest import QTest

import culens
from culens.assets import SAMPLE
from culens.edit.edit import Edit
from culens.edit.step import Step
from culens.files.codecs import raw as raw_decoder
from culens.filters import Denoise, Exposure, Tone
from culens.library.develop import index_of, usual_steps
from culens.library.edits import load_edits, save_edits
from culens.ui.widgets import plain_name
from tests.support.canvas import steps
from tests.support.masking import add_part, stroke
from tests.support.raw_files import backlit, write_dng
from tests.support.window import wait
from tests.ui.window.test_exporting import pick
from tests.ui.window.test_main_job import on_both_engines


def photograph(engine="cpu"):
    if engine == "cuda":
        return culens.read(os.environ.get("CULENS_PHOTO", SAMPLE)).pixels
    return cv2.resize(culens.read(SAMPLE).pixels, (300, 200), interpolation=cv2.INTER_AREA)


@pytest.fixture
def raw(tmp_path):
    return write_dng(tmp_path / "shot.dng", backlit(photograph()))


def exported(user):
    user.press("Ctrl+S")
    pick(user, user.dialog().format, "PNG")
    user.press("Return")
    user.settle()
    path = user.document.path
    return culens.read(path.with_name(f"{path.stem}-edited.png")).pixels


def card_of(user, kind):
    return user.cards[index_of(user.editor.stack, kind)]


def test_a_raw_file_shows_its_preview_and_then_opens_developed(start, raw, monkeypatch):
    may_go_on, develop = threading.Event(), raw_decoder.unpack
    monkeypatch.setattr(
        raw_decoder, "unpack", lambda *given: may_go_on.wait(60) and develop(*given)
    )
    user = start()
    user.session.browser.open([raw])
    wait(lambda: user.frames)
    assert (user.frames[-1].size, user.canvas.pane.stack) == ((150, 100), ())
    assert "The camera's preview" in user.canvas._overlay.labels(None).values()
    assert not user.window.stack.isEnabled()
    may_go_on.set()
    assert user.pixels().shape == (200, 300, 4)
    assert (user.document.image.linear, user.window.stack.isEnabled()) == (True, True)
    assert (user.editor.stack, load_edits(raw).steps) == (usual_steps(is_raw=True), ())


def test_an_earlier_edit_keeps_its_look_until_develop_and_undo_brings_it_back(start, raw):
    save_edits(raw, Edit(steps("flip")))
    user = start(raw)
    before = user.pixels()
    assert np.abs(before[:, ::-1, :3] - culens.read(raw).pixels / 257).max() < 0.51
    user.click(user.window.stack.buttons["Develop"])
    user.settle()
    assert user.document.image.linear
    assert load_edits(raw).steps == (*usual_steps(is_raw=True), *steps("flip"))
    user.press("Ctrl+Z")
    assert np.array_equal(user.pixels(), before)


def test_linear_light_is_switched_undone_pinned_and_pasted(start, raw, photos):
    shutil.copy(raw, other := raw.with_name("z.dng"))
    save_edits(other, Edit(steps("flip")))
    user = start(raw, other)
    box, linear = user.window.stack.linear, user.pixels()
    user.screenshot("raw-linear")
    user.click(box)
    user.settle()
    assert (user.document.image.linear, load_edits(raw)) == (False, Edit(usual_steps(True)))
    user.press("Ctrl+Z")
    assert np.array_equal(user.pixels(), linear)
    user.session.culling.copy(raw)
    for key, is_linear in (
        ("Ctrl+P", True),
        ("Right", True),
        ("Ctrl+P", False),
        ("Ctrl+Alt+V", True),
    ):
        user.press(key)
        user.settle()
        assert box.isChecked() == user.document.image.linear == is_linear
    assert load_edits(other).source.raw == "linear"
    user.session.browser.open(photos[:1])
    user.settle()
    assert not box.isVisible()


def test_show_hands_the_linear_light_on_with_its_steps(raw):
    handle = culens.show(raw, culens.SourceSettings(raw="linear"), "exposure", block=False)
    handle.steps = [*handle.steps, "flip"]
    handle.close()
    assert handle.result().linear
    assert np.array_equal(culens.apply(raw, *handle.steps).pixels, handle.result().pixels)


def test_develop_adds_only_what_is_missing_in_the_usual_order(user):
    user.editor.set_stack(steps("exposure:stops=1", "sepia"), "Test")
    for _ in range(2):
        user.press("Ctrl+D")
        assert [step.filter.name for step in user.editor.stack] == [
            *("denoise", "deconvolve", "white_balance", "exposure", "tone"),
            *("color_mixer", "color_grade", "sepia"),
        ]
    assert user.sees("exposure:stops=1", "sepia")


def test_a_preset_shows_in_small_and_builds_on_a_raw_file_s_development(start, raw):
    user = start(raw)
    menu = user.window.presets_menu
    user.choose("Presets")
    user.settle()
    icons = {plain_name(each): each.icon().pixmap(54, 36).toImage() for each in menu.actions()}
    grey, coloured = (icons[name].pixelColor(8, 4).saturation() for name in ("Silver", "Landscape"))
    assert grey < 3 < 40 < coloured
    user.choose("Silver", within=menu)
    user.settle()
    assert user.editor.stack[:6] == usual_steps(is_raw=True)[:6]
    assert np.ptp(user.pixels()[..., :3], axis=2).max() <= 1


@pytest.mark.parametrize(("end", "degrees"), [((180, 60 + 160 * 0.1), -5.71), ((10, 160), -5.71)])
def test_a_line_straightens_the_picture(start, tmp_path, end, degrees):
    culens.write(tmp_path / "a.png", photograph())
    user = start(tmp_path / "a.png", stack=("sepia",))
    user.press("L")
    stroke(user, (20, 60), (50, 70), end)
    rotate = user.editor.stack[1].filter
    assert (rotate.degrees, rotate.fit) == (pytest.approx(degrees, abs=0.3), "crop")
    assert user.canvas.tool is None


def test_corners_are_dragged_never_cross_and_a_mask_lands_below_them(start, tmp_path):
    culens.write(tmp_path / "a.png", np.full((200, 300, 3), 60, np.uint8))
    user = start(tmp_path / "a.png", size=(1100, 800))
    user.choose("Filters", "Geometry", "Perspective")
    stroke(user, (10, 10), (100, 30))
    stroke(user, (290, 10), (230, 10), (20, 10))
    corners = np.array(user.editor.stack[0].filter.corners)
    assert corners[:2] == pytest.approx(np.array([(0.3, 0.1), (0.8, 0)]), abs=0.005)
    user.press("Return")
    user.editor.set_stack(
        (*user.editor.stack, *steps("lens_correction:distortion=1", "invert")), "Test"
    )
    add_part(user, "brush", 2)
    user.press(*"[" * 9)
    stroke(user, (40, 30))
    user.mouse(QTest.mouseMove, user.canvas, QPointF(200, 200))
    user.canvas.grab()
    lit = np.argwhere(user.pixels()[..., 0] > 150)
    assert lit.mean(axis=0) == pytest.approx((30, 40), abs=1)


def test_the_mixer_s_picker_finds_a_band_and_drags_its_slider(start, tmp_path):
    culens.write(
        tmp_path / "a.png", np.uint8([[(30, 60, 220), (60, 200, 50)]]).repeat(60, 0).repeat(60, 1)
    )
    user = start(tmp_path / "a.png", stack=("color_mixer",), size=(1100, 800))
    mixer = user.cards[0].controls["tool"]
    user.click(mixer.tabs, mixer.tabs.tabRect(1).center())
    assert [name for name, each in mixer.sliders.items() if each.isVisible()][::7] == [
        "red_saturation",
        "magenta_saturation",
    ]
    user.click(mixer.button)
    for x, band in (90, "Green"), (30, "Blue"):
        user.mouse(QTest.mouseMove, user.canvas, point := user.canvas.to_widget((x, 20)))
        wait(lambda: user.canvas.tool.hint.startswith(band))  # noqa: B023
    user.drag(user.canvas, point, point + QPointF(0, 50), point + QPointF(0, 100))
    assert {k: v for k, v in user.editor.stack[0].filter.values().items() if v} == {
        "blue_saturation": -0.5
    }


def test_the_temperature_slider_runs_from_blue_to_amber(start, photos):
    user = start(photos[0], stack=("white_balance",))
    image = user.cards[0].controls["temperature"].slider.grab().toImage()
    cool, warm = (image.pixelColor(x, image.height() // 2) for x in (10, image.width() - 10))
    assert cool.blue() - cool.red() > 100 < warm.red() - warm.blue()


@on_both_engines
def test_a_backlit_raw_file_is_developed_and_exported_as_shown(start, tmp_path, engine, route):
    raw = write_dng(tmp_path / "backlit.dng", backlit(photograph(engine)), electrons=30_000)
    user = start(raw, engine=engine, size=(1920, 1080) if engine == "cuda" else (1280, 900))
    before = user.pixels()[..., :3].max(axis=2)
    user.screenshot(f"raw-opened-{engine}")
    user.click(user.window.stack.buttons["Auto"])
    wait(lambda: card_of(user, Tone).step.filter.shadows)
    user.click(card_of(user, Denoise).enabled)
    assert card_of(user, Exposure).step != Step(Exposure(stops=0.5))
    user.slide(index_of(user.editor.stack, Tone), "shadows", 0.7, 0.9)
    shown = user.pixels()[..., :3]
    assert np.percentile(shown.max(axis=2), 15) > 1.5 * np.percentile(before, 15)
    assert (shown.min(axis=2) > 250).mean() < 0.001
    user.screenshot(f"raw-developed-{engine}")
    assert np.abs(exported(user) / 257 - shown).max() < 0.51
    assert load_edits(raw).source.raw == "linear"
    assert {frame.route for frame in user.frames} == {route}


@on_both_engines
def test_a_noisy_jpeg_is_cleaned(start, tmp_path, engine, route):
    clean = photograph(engine)
    noisy = (clean + np.random.default_rng(0).normal(0, 14, clean.shape)).clip(0, 255)
    culens.write(path := tmp_path / "noisy.jpg", noisy.astype(np.uint8), quality=92)
    user = start(path, engine=engine, size=(1920, 1080) if engine == "cuda" else (1280, 900))
    before = np.std(user.pixels()[..., :3] - clean.astype(float))
    user.press("Ctrl+D")
    user.click(card_of(user, Denoise).enabled)
    assert np.std(user.pixels()[..., :3] - clean.astype(float)) < 0.7 * before
    user.press("Z", "S")
    user.screenshot(f"denoised-{engine}")
    assert np.array_equal(exported(user), user.pixels()[..., :3])
