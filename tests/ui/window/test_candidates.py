"""The table of scores, its figure, the saved error map, Fit and the view."""

import csv

import cv2
import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QApplication, QFileDialog

import culens
from culens.assets import SAMPLE
from culens.model.colour import SRGB
from tests.support.canvas import shown_at
from tests.support.window import wait

CLEAN = cv2.resize(culens.read(SAMPLE).pixels, (96, 64), interpolation=cv2.INTER_AREA) // 2


@pytest.fixture
def files(tmp_path):
    for name, offset in ("a", 8), ("b", 2), ("c", 4), ("truth", 0):
        culens.write(tmp_path / f"{name}.png", CLEAN + offset)
    return tmp_path


def compared(start, files, *names, **options):
    user = start(*(files / name for name in names), size=(1300, 900), **options)
    user.window.compare_with(files / "truth.png")
    user.settle()
    return user, user.window.docks.measure.widget()


def shown(user, table):
    user.settle()
    items = map(table.rows.topLevelItem, range(table.rows.topLevelItemCount()))
    return [(item.text(0), item.text(1)) for item in items]


def psnr(offset):
    return f"{20 * np.log10(255 / offset):.3f} dB"


def test_the_table_sorts_flips_and_follows(start, files):
    culens.write(files / "small.png", CLEAN[1:])
    user, panel = compared(start, files, "a.png")
    user.press("Shift+W")
    table, header = panel.table, panel.table.rows.header()
    rows = [("a.png", psnr(8)), ("b.png", psnr(2)), ("c.png", psnr(4)), ("small.png", "–")]
    assert shown(user, table) == rows
    user.click(header.viewport(), QPoint(header.sectionViewportPosition(1) + 12, 8))
    assert shown(user, table) == [rows[1], rows[2], rows[0], rows[3]]
    seen = []
    for _ in range(3):
        user.press("Shift+W")
        user.settle()
        seen.append(user.document.path.name)
    assert seen == ["small.png", "b.png", "c.png"]
    user.screenshot("table")

    culens.write(files / "a.png", CLEAN + 1, overwrite=True)
    wait(lambda: table.rows.topLevelItem(0).text(1) == psnr(1))
    user.editor.add(culens.filters.Invert())
    inverted = "c.png", f"{culens.compare(CLEAN, 251 - CLEAN, engine='cpu').psnr:.3f} dB"
    assert shown(user, table)[1:3] == [rows[1], inverted]
    user.press("Shift+W", "Shift+W")
    assert shown(user, table)[2] == inverted
    user.click(table.copy)
    copied = [*csv.DictReader(QApplication.clipboard().text().splitlines())]
    assert (copied[0]["name"], float(copied[0]["mae"])) == ("a.png", pytest.approx(1 / 255))


def test_the_figure_and_the_map_are_saved_but_never_over_a_picture(start, files):
    user, panel = compared(start, files, "a.png", "b.png")
    user.click(panel.table.figure)
    user.name_file(files / "figure.png")
    figure, (height, width) = culens.read(files / "figure.png").pixels, (3 * 64, 3 * 96)
    for index, offset in enumerate([0, 8, 2]):
        cell = figure[8:, 8 + index * (width + 8) :][:, :width]
        assert np.array_equal(cell[:height:3, ::3], CLEAN + offset)
        assert cell[height:].min() < 100, "its label"
    user.press("D")
    user.click(panel.maps.save)
    user.name_file(files / "errors.tif")
    assert np.allclose(culens.read(files / "errors.tif").pixels, 8 / 255)
    user.click(panel.maps.save)
    user.dialog().setOption(QFileDialog.Option.DontConfirmOverwrite)
    user.name_file(files / "truth.png")
    wait(lambda: "is not replaced" in user.notices[-1].text)
    assert np.array_equal(culens.read(files / "truth.png").pixels, CLEAN)


def test_fit_sets_the_slider_as_one_change(start, files):
    culens.write(files / "dark.png", culens.apply(CLEAN, "exposure:stops=-1", engine="cpu"))
    user, panel = compared(start, files, "dark.png", stack=["exposure"])
    user.click(panel.fit.button)
    user.answer("Fit")
    wait(panel.fit.isVisible)
    assert user.editor.stack[0].filter.stops == pytest.approx(1, abs=0.03)
    [scores] = panel.fit.plot.lines.values()
    assert panel.fit.found.text().startswith(f"PSNR {scores.max():.3f} dB at")
    user.settle()
    user.screenshot("fit")
    user.press("Ctrl+Z")
    assert user.editor.stack[0].filter.stops == 0


def test_the_view_changes_both_sides_and_no_number(start, tmp_path):
    ocio = pytest.importorskip("PyOpenColorIO")
    colours = {"a": (2, 0.5, 0.1), "b": (0.05, 0.2, 4)}
    for name, colour in colours.items():
        light = culens.Image(np.full((16, 32, 3), colour, np.float32), linear=True)
        culens.write(tmp_path / f"{name}.exr", light)
    user = start(tmp_path / "a.exr", size=(1300, 900))
    user.window.compare_with(tmp_path / "b.exr")
    user.settle()
    panel = user.window.docks.measure.widget()

    def sides():
        user.settle()
        return [[*shown_at(user.canvas, x, 8)[:3]] for x in (28, 4)]

    scores, light = [each.text() for each in panel.scores.values()], np.float32([*colours.values()])
    user.enter(panel.viewing.exposure, "-2")
    assert np.abs(sides() - SRGB.encode(light / 4) * 255).max() <= 1
    config = ocio.Config.CreateFromFile("ocio://default")
    view = config.getDefaultView(display := config.getDefaultDisplay())
    processor = config.getProcessor("lin_rec709", display, view, ocio.TRANSFORM_DIR_FORWARD)
    processor.getDefaultCPUProcessor().applyRGB(wanted := light / 4)
    panel.viewing.transform.setCurrentText(view)
    panel.viewing.transform.activated.emit(panel.viewing.transform.currentIndex())
    assert np.abs(sides() - wanted * 255).max() <= 2
    assert [each.text() for each in panel.scores.values()] == scores
    assert user.stack == []
    user.screenshot("view")
