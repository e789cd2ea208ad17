"""Counts and labels in the window."""

import csv

import numpy as np
import pytest
import tifffile
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import culens
from culens.render.probes import Statistics
from tests.support.device_arrays import OnCard, from_card
from tests.support.window import shows_newest, wait
from tests.ui.window.test_measuring import measuring

STRIPES = np.tile(np.arange(6).repeat(8), (30, 1))


@pytest.mark.parametrize(("dtype", "least"), [("int32", -2), ("uint64", 2**24 - 6)])
def test_a_file_is_visible_and_every_number_is_exact(start, tmp_path, engine, dtype, least):
    counts = (STRIPES + least).astype(dtype)
    counts[10, 20] = 1_234_567 if least < 0 else least
    counts[0, 0] = np.iinfo(dtype).max
    tifffile.imwrite(tmp_path / "a.tif", counts)
    user = start(tmp_path / "a.tif", stack=["median:radius=1"], engine=engine.name)
    assert np.array_equal(user.pixels()[5:, :, 0], STRIPES[5:] * 51)

    user.press("P")
    inspector = user.window.docks.inspector.widget()
    for point in (2.5, 2.5), (20.5, 10.5):
        user.mouse(QTest.mouseMove, user.canvas, user.canvas.to_widget(point))
    wait(lambda: inspector.values("Result")[0] == str(least + 2))
    assert inspector.values("Source")[0] == str(counts[10, 20])
    assert inspector.values("Difference")[0] == str(least + 2 - int(counts[10, 20]))
    assert inspector.range.white.placeholderText() == str(least + 5)
    user.screenshot(f"counts-{dtype}")

    region = measuring(user).region
    user.click(region.buttons[Statistics])
    user.drag(user.canvas, *map(user.canvas.to_widget, [(8.5, 5.5), (39.5, 14.5)]))
    user.settle()
    user.click(region.copy)
    _, (_, *numbers) = csv.reader(QApplication.clipboard().text().splitlines())
    assert [*map(float, numbers)] == [320, least + 2.5, 1.25**0.5, least + 1, least + 4]
    user.screenshot(f"counts-measured-{dtype}")


@pytest.mark.parametrize("dtype", ["int16", "int64", "uint32"])
def test_an_array_is_visible_and_its_range_only_widens(themed, qtbot, device, dtype):
    labels = (STRIPES + 100).astype(dtype)
    for place in np.asarray, lambda pixels: OnCard(device, pixels):
        handle = culens.show(place(labels), "median:radius=1", block=False)
        try:
            for shown in labels, labels.clip(101, 103):
                handle.update(place(shown))
                wait(lambda: shows_newest(handle))  # noqa: B023
                levels = handle._window.canvas.texture_pixels()[..., 0]
                assert np.abs(levels - (shown - 100.0) * 51).max() <= 1
            result = handle.result()
            result = result if place is np.asarray else from_card(device, result)
            assert np.array_equal(result.reshape(shown.shape), shown)
        finally:
            handle.close()
