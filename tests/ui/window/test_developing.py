"""A photograph is developed in the window."""

import os
import shutil
import threading
from dataclasses import replace

import cv2
import numpy as np
import pytest
import rawpy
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
from culens.render.developing import USUAL_SETTINGS
from culens.ui.widgets import plain_name
from tests.library.test_migration import saved_by_a_release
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
    may_go_on, develop = threading.Event(), raw_decoder.dng_in
    monkeypatch.setattr(
        raw_decoder, "dng_in", lambda *given: may_go_on.wait(60) and develop(*given)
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
    user.press("Ctrl+D")
    user.settle()
    assert user.document.image.linear
    assert load_edits(raw).steps == (*usual_steps(is_raw=True), *steps("flip"))
    user.press("Ctrl+Z")
    assert np.array_equal(user.pixels(), before)


def test_linear_light_is_switched_undone_pinned_and_pasted(start, raw, photos):
    shutil.copy(raw, other := raw.with_name("z.dng"))
    save_edits(other, Edit(steps("flip")))
    user = start(raw, other)
    box, linear = user.window.stack.column.raw_card.linear, user.pixels()
    user.screenshot("raw-linear")
    user.click(box)
    user.settle()
    assert (user.document.image.linear, load_edits(raw)) == (
        False,
        Edit(usual_steps(True), replace(USUAL_SETTINGS, raw=None)),
    )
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


def test_the_raw_card_shows_the_light_as_shot_and_changes_it(start, tmp_path):
    user = start(path := write_dng(tmp_path / "a.dng", photograph() / 700, balance=(1.1, 1, 0.8)))
    card, before = user.basic.raw_light, user.pixels()
    user.screenshot("raw-card")
    temperature = card.controls["temperature"]
    assert (card.light.currentText(), temperature.box.text()) == ("As shot", "5449 K")
    assert np.abs(before[..., :3] - culens.read(path).pixels / 257).max() < 0.5 + 3 / 257

    def warmth():
        red, _, blue, _ = user.pixels().mean(axis=(0, 1))
        return red - blue

    as_shot = warmth()
    pick(user, card.light, "Shade")
    assert (temperature.box.text(), warmth() > as_shot + 10) == ("7500 K", True)
    points = [QPointF(temperature.slider.x_of(kelvin), 8) for kelvin in (7500, 6000, 5000, 4000)]
    user.drag(temperature.slider, *points)
    assert (card.light.currentText(), warmth() < as_shot - 10) == ("", True)
    culens.export(path, tmp_path / "b.png", edits=True, depth=8)
    assert (
        np.abs(culens.read(tmp_path / "b.png").pixels - user.pixels()[..., :3].astype(int)).max()
        <= 1
    )
    user.press("Ctrl+Z")
    assert card.light.currentText() == "Shade"
    for control in temperature, card.controls["tint"]:
        user.double_click(control.slider)
    assert (user.editor.edit.source, card.light.currentText()) == (USUAL_SETTINGS, "As shot")
    assert np.array_equal(user.pixels(), before)


def test_picking_a_grey_sets_the_raw_file_s_light(start, tmp_path):
    user = start(write_dng(tmp_path / "a.dng", np.full((200, 300, 3), 0.2), balance=(1.3, 1, 0.6)))
    card = user.basic.raw_light
    user.click(card.picker.button)
    user.settle()
    user.click(user.canvas)
    wait(lambda: user.editor.edit.source.temperature)
    assert user.editor.edit.source.temperature == pytest.approx(6504, abs=15)
    assert (np.ptp(user.pixels()[..., :3]) <= 1, user.canvas.tool) == (True, None)


@on_both_engines
def test_the_clipping_warning_shows_what_the_sensor_clipped(start, tmp_path, engine, route):
    light = np.full((200, 300, 3), 0.95)
    light[50:150, 20:100] = 2.5, 0.3, 0.3
    user = start(write_dng(tmp_path / "a.dng", light), engine=engine)
    user.editor.set_stack(steps("exposure:stops=-3", "flip"), "Test")

    def warned():
        user.settle()
        shot = user.canvas.grabFramebuffer()
        places = (user.canvas.view.to_pane((x, 100)) for x in (60, 240))
        return [shot.pixelColor(round(x), round(y)).name() == "#ff0000" for x, y in places]

    user.press("J")
    assert warned() == [False, True]
    user.screenshot(f"raw-clipped-{engine}")
    user.press("J")
    assert warned() == [False, False]


@pytest.mark.parametrize("is_open", [True, False])
def test_pasting_matches_frames_that_the_camera_balanced_differently(start, tmp_path, is_open):
    light = photograph() / 700
    first = write_dng(tmp_path / "a.dng", light, balance=(1.1, 1, 0.8))
    second = write_dng(tmp_path / "b.dng", light, balance=(0.9, 1, 1.2))
    user = start(first, second)
    wanted = user.pixels().astype(int)
    for key in ["Ctrl+Alt+C", "Right"] if is_open else ["Right"]:
        user.press(key)
    assert np.abs(user.pixels() - wanted).max() > 20
    if not is_open:
        user.session.culling.copy(first)
        user.settle()
    user.press("Ctrl+Alt+V")
    assert np.abs(user.pixels() - wanted).max() <= 1


def test_a_release_s_edit_keeps_libraw_s_picture_until_it_is_updated(start, tmp_path):
    path = write_dng(tmp_path / "a.dng", photograph() / 2000, crop=(8, 4, 280, 190))
    saved_by_a_release(path).write_text('{"version": 2, "steps": [{"filter": "flip"}]}')
    with rawpy.imread(str(path)) as opened:
        old = opened.postprocess(gamma=(2.4, 12.92), use_camera_wb=True, output_bps=16)
    user = start(path)
    card = user.window.stack.column.raw_card
    user.screenshot("raw-earlier")
    assert np.abs(user.pixels()[:, ::-1, :3] - old / 257).max() < 0.51
    assert user.basic.picker.isVisible()
    user.click(card.update_button)
    assert (user.pixels().shape, user.basic.raw_light.isVisible()) == ((190, 280, 4), True)
    user.press("Ctrl+Z")
    assert user.pixels().shape == (200, 300, 4)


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
    assert user.editor.stack[:5] == usual_steps(is_raw=True)[:5]
    assert np.ptp(user.pixels()[..., :3], axis=2).max() <= 1


@pytest.mark.parametrize(("end", "degrees"), [((180, 60 + 160 * 0.1), -5.71), ((10, 160), -5.71)])
def test_a_line_straightens_the_picture(start, tmp_path, end, degrees):
    culens.write(tmp_path / "a.png", photograph())
    user = start(tmp_path / "a.png", stack=("sepia",))
    user.press("L")
    stroke(user, (20, 60), (50, 70), end)
    assert [step.filter.name for step in user.editor.stack] == ["sepia", "rotate", "crop"]
    assert user.editor.stack[1].filter.degrees == pytest.approx(degrees, abs=0.3)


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
    image = user.basic.controls["Temperature"].slider.grab().toImage()
    cool, warm = (image.pixelColor(x, image.height() // 2) for x in (10, image.width() - 10))
    assert cool.blue() - cool.red() > 100 < warm.red() - warm.blue()


@on_both_engines
def test_a_backlit_raw_file_is_developed_and_exported_as_shown(start, tmp_path, engine, route):
    raw = write_dng(tmp_path / "backlit.dng", backlit(photograph(engine)), electrons=30_000)
    user = start(raw, engine=engine, size=(1920, 1080) if engine == "cuda" else (1280, 900))
    before = user.pixels()[..., :3].max(axis=2)
    user.screenshot(f"raw-opened-{engine}")
    user.click(user.basic.auto)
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
