"""Comparing with a reference and measuring, in the whole window."""

import csv
import os

import cv2
import matplotlib
import numpy as np
import pytest
import tifffile
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import culens
from culens.assets import SAMPLE
from culens.render.probes import Profile, Scoring, Statistics
from tests.files.pictures import P3_PRIMARIES, icc_profile, p3_as_srgb, save, srgb_light
from tests.support.canvas import noise, shown_at, steps
from tests.support.hdr import save_hdr
from tests.support.layered import VALUES, save_layered
from tests.support.window import wait


def measuring(user):
    user.press("W")
    user.settle()
    return user.window.docks.measure.widget()


def seen_at(user, x, y):
    user.settle()
    return shown_at(user.canvas, x, y)


def colour(name, share):
    return pytest.approx(np.multiply(matplotlib.colormaps[name](float(share))[:3], 255), abs=4)


def choose_file(user, path):
    user.press("Ctrl+R")
    user.name_file(path)


def tune_a_denoiser(start, tmp_path, engine, size):
    photo = culens.read(os.environ.get("CULENS_PHOTO", SAMPLE)).pixels
    clean = cv2.resize(photo, size, interpolation=cv2.INTER_AREA)
    noisy = (clean + np.random.default_rng(0).normal(0, 15, clean.shape)).round().clip(0, 255)
    culens.write(tmp_path / "clean.tif", clean)
    culens.write(tmp_path / "noisy.tif", noisy.astype(np.uint8))
    user = start(
        tmp_path / "noisy.tif", stack=["denoise:strength=0.01"], engine=engine, size=(1500, 900)
    )
    panel = measuring(user)
    choose_file(user, tmp_path / "clean.tif")
    user.press("S", "D", "Shift+D", "Shift+D", "Shift+D", "Shift+D", "Shift+D")
    assert user.canvas.look.map == "flip"
    watched, control = {}, user.cards[0].controls["strength"]
    user.slide(0, "strength", 0.02, release=False)
    for strength in 0.03, 0.045, 0.06, 0.09, 0.15:
        user.mouse(QTest.mouseMove, control.slider, QPoint(round(control.slider.x_of(strength)), 8))
        user.settle()
        assert user.editor.dragging
        wanted = culens.compare(clean, user.rendered()[..., :3], engine=engine)
        shown = [readout.text() for readout in panel.scores.values()]
        assert shown == [f"{wanted.psnr:.2f} dB", f"{wanted.ssim:.4f}", f"{wanted.flip:.4f}"]
        x, y = size[0] * 3 // 4, size[1] // 2
        user.canvas.makeCurrent()
        assert user.canvas.pipeline.graphics.painted.pixels()[y, x, :3] == colour(
            "magma", wanted.map("flip")[y, x]
        )
        watched[strength] = wanted.psnr
        if strength == 0.06:
            user.screenshot(f"tuning-{engine}")
    user.mouse(QTest.mouseRelease, control.slider)
    print(watched)
    assert max(watched, key=watched.get) in (0.045, 0.06, 0.09), "the noise's σ is 0.059"


def test_the_scores_and_the_map_follow_a_slider(start, tmp_path):
    tune_a_denoiser(start, tmp_path, "cpu", (240, 160))


@pytest.mark.gpu
def test_a_denoiser_is_tuned_on_the_card(start, tmp_path):
    tune_a_denoiser(start, tmp_path, "cuda", (3840, 2160))


def test_a_reference_is_flipped_to_follows_a_crop_and_must_fit(start, photos, tmp_path):
    user, other = start(photos[0]), culens.read(photos[1]).pixels
    panel = measuring(user)
    culens.write(tmp_path / "small.png", noise(40, 30))
    choose_file(user, tmp_path / "small.png")
    assert "small.png is 40×30 and the result is 96×64" in user.banner
    assert panel.against.text() == "Against the original"
    choose_file(user, photos[1])
    assert (user.banner, panel.against.text()) == ("", "Against shot 2.png")
    user.canvas.set_look(original=True)
    assert seen_at(user, 30, 30).tolist() == other[30, 30].tolist()
    user.editor.set_stack(steps("crop:x=10,y=5,width=40,height=30"), "Crop")
    assert seen_at(user, 20, 25).tolist() == other[30, 30].tolist()
    choose_file(user, tmp_path / "small.png")
    assert seen_at(user, 20, 25).tolist() == noise(40, 30).pixels[25, 20].tolist()
    user.press("Ctrl+Z")
    user.settle()
    assert "so the original is compared instead" in user.banner
    assert panel.scores["PSNR"].text() == "∞ dB"


def test_a_snapshot_keeps_the_edit_as_it_was(start, photos):
    user = start(photos[0], stack=["flip", "exposure:stops=1"])
    panel, before = measuring(user), user.pixels()
    user.click(panel.snapshot)
    user.settle()
    assert panel.scores["PSNR"].text() == "∞ dB"
    user.editor.set_values(1, stops=0.5)
    wanted = culens.compare(before[..., :3], user.pixels()[..., :3]).psnr
    assert panel.scores["PSNR"].text() == f"{wanted:.2f} dB"
    user.click(panel.original)
    user.settle()
    assert panel.against.text() == "Against the original"
    for entry, name in ("With a Snapshot of This Edit", "Snapshot"), ("With the Original", "the"):
        user.choose("Compare", entry)
        user.settle()
        assert panel.against.text().startswith(f"Against {name}")


def test_a_rectangle_and_a_line_are_measured_in_the_files_units(start, tmp_path):
    counts = noise(40, 30, 1, np.uint16).pixels[..., 0] // 16
    culens.write(tmp_path / "counts.png", counts)
    user = start(tmp_path / "counts.png")
    region = measuring(user).region

    def copied(kind, *pixels):
        user.click(region.buttons[kind])
        user.drag(user.canvas, *(user.canvas.to_widget((x + 0.5, y + 0.5)) for x, y in pixels))
        user.settle()
        user.click(region.copy)
        user.screenshot(kind.__name__)
        return list(csv.reader(QApplication.clipboard().text().splitlines()))

    headings, (name, *numbers) = copied(Statistics, (20, 25), (5, 10))
    part = counts[10:26, 5:21]
    assert (headings, name) == (
        ["channel", "count", "mean", "deviation", "minimum", "maximum"],
        "Y",
    )
    assert [*map(float, numbers)] == pytest.approx(
        [256, part.mean(), part.std(), part.min(), part.max()]
    )
    headings, *rows = copied(Profile, (12, 14), (2, 4))
    assert headings == ["distance", "x", "y", "Y"]
    assert [int(row[3]) for row in rows] == [counts[14 - i, 12 - i] for i in range(11)]
    assert rows[-1][:3] == ["14.142", "2", "4"]
    user.press("Esc")
    assert region.copy.isHidden()


@pytest.mark.parametrize(
    "engine", ["cpu", "emulated", pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True
)
def test_data_gets_marks_and_a_colour_map_that_can_be_exported(start, tmp_path, engine):
    depths = np.tile(np.linspace(100, 500, 41, dtype=np.float32), (30, 1))
    depths[5, 5:8], depths[8, 9] = (np.nan, np.nan, -np.inf), -9999
    tifffile.imwrite(tmp_path / "depths.tif", depths)
    user = start(tmp_path / "depths.tif", engine=engine.name)
    maps = measuring(user).maps
    assert (seen_at(user, 5, 5).tolist(), seen_at(user, 7, 5).tolist()) == (
        [255, 0, 255],
        [0, 255, 255],
    )
    assert "2 NaN in magenta · 1 infinite in cyan" in str(user.canvas._overlay.labels(None))
    user.press("N")
    assert seen_at(user, 5, 5).tolist() == [0, 0, 0]
    user.press("U")
    assert seen_at(user, 10, 12) == colour("viridis", 0.25)
    assert [box.text() for box in maps.ends] == ["100", "500"]
    user.enter(maps.ends[1], 300)
    assert seen_at(user, 10, 12) == colour("viridis", 0.5)
    user.screenshot(f"colour-map-{engine.name}")
    user.click(maps.add)
    assert user.stack == ["colormap:name=viridis,low=100,high=300,@space=source"]
    assert seen_at(user, 10, 12) == colour("viridis", 0.5)
    user.press("Ctrl+S")
    user.enter(user.dialog().target, tmp_path / "out.png")
    user.settle()
    assert culens.read(tmp_path / "out.png").pixels[12, 10] / 257 == colour("viridis", 0.5)


def test_a_layer_is_chosen(start, tmp_path):
    user = start(save_layered(tmp_path / "a.exr"))
    box = user.window.stage.frame_bar.layers
    box.setFocus()
    user.press("Down", "Down")
    wait(lambda: user.document.image.pixels.ndim == 2)
    user.settle()
    assert (box.currentText(), user.document.image.pixels[0, 0]) == ("depth", VALUES["depth.Z"])


def test_a_stack_has_a_slider_for_each_axis_and_its_reference_follows(start, tmp_path):
    stack = np.arange(24, dtype=np.uint8).reshape(2, 3, 4, 1, 1) * np.ones((16, 16), np.uint8)
    for name, pixels in ("a.tif", stack), ("b.tif", stack + 1):
        tifffile.imwrite(tmp_path / name, pixels, imagej=True, metadata={"axes": "TZCYX"})
    user = start(tmp_path / "a.tif")
    panel, axes = measuring(user), user.window.stage.frame_bar.axes
    choose_file(user, tmp_path / "b.tif")
    for axis in axes["Z"], axes["Z"], axes["T"]:
        user.click(
            axis.slider, axis.slider.rect().topRight() + QPoint(-3, axis.slider.height() // 2)
        )
        user.settle()
    assert user.pixels()[0, 0, 0] == stack[1, 2, 0, 0, 0]
    assert [axis.position.text() for axis in axes.values() if axis.isVisible()] == [
        "3 of 3",
        "2 of 2",
        "1 of 4",
    ]
    assert panel.scores["PSNR"].text() == "48.13 dB"
    user.screenshot("stack")


def test_the_command_s_show_opens_on_a_split(start, photos):
    user = start(photos[0])
    user.window.compare_with(photos[1])
    user.settle()
    assert seen_at(user, 10, 30).tolist() == culens.read(photos[1]).pixels[30, 10].tolist()


def test_labels_of_another_type_are_compared_and_shown_as_the_same_numbers(start, tmp_path):
    labels = np.random.default_rng(0).integers(0, 200, (40, 60))
    tifffile.imwrite(tmp_path / "a.tif", labels.astype(np.int32))
    tifffile.imwrite(tmp_path / "b.tif", (labels + np.eye(40, 60)).astype(np.uint8))
    user, scores = start(tmp_path / "a.tif"), []
    own = seen_at(user, 9, 3)
    choose_file(user, tmp_path / "b.tif")
    user.canvas.pipeline.watch(lambda found: scores.append(found), Scoring())
    user.canvas.set_look(original=True)
    assert np.abs(seen_at(user, 9, 3) - own).max() <= 1
    assert scores[-1].psnr == pytest.approx(10 * np.log10(65536**2 * 60))


def test_a_reference_is_shown_in_its_own_colours(start, tmp_path):
    colour = np.full((24, 64, 3), (200, 70, 40), np.uint8)
    wide = save(tmp_path / "b.png", colour, icc_profile=icc_profile(srgb_light, P3_PRIMARIES))
    user = start(save_hdr(tmp_path / "a.png"))
    own = seen_at(user, 50, 12)
    choose_file(user, wide)
    user.press("S")
    assert seen_at(user, 5, 12) == pytest.approx(p3_as_srgb(colour[0, 0] / 255) * 255, abs=1.5)
    assert seen_at(user, 50, 12).tolist() == own.tolist()


def test_a_named_array_stays_chosen_while_its_frames_are_stepped(start, tmp_path):
    stack = np.arange(5 * 6 * 8, dtype=np.uint8).reshape(5, 6, 8)
    np.savez(tmp_path / "a.npz", first=stack[0], stack=stack)
    user = start(tmp_path / "a.npz")
    user.session.loader.go_to_frame(0, "stack")
    user.settle()
    user.press(".", ".")
    user.settle()
    assert np.array_equal(user.document.image.pixels, stack[2])
