import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

import culens
from culens.assets import SAMPLE
from examples.embedded import Defocus
from tests.support.canvas import as_rgba
from tests.support.window import photograph, shows_newest, wait


@pytest.mark.parametrize("route", ["CPU", pytest.param("zero copy", marks=pytest.mark.gpu)])
def test_the_canvas_in_another_program(qtbot, monkeypatch, route):
    if route == "CPU":
        monkeypatch.setattr("culens.engine.cuda.driver._open", lambda card: "no card in this test")
    image = culens.apply(culens.read(SAMPLE), "resize:width=900", engine="cpu")
    qtbot.addWidget(window := Defocus(image))
    window.show()
    qtbot.waitExposed(window)
    QTest.keyClick(window.slider, Qt.Key.Key_PageUp)
    canvas = window.viewer._canvas
    wait(lambda: canvas.is_idle)
    wanted = culens.apply(image, "lens_blur:radius=10").pixels
    assert np.array_equal(canvas.texture_pixels(), as_rgba(wanted))
    assert canvas.report.route == route
    photograph(window, "embedded")


@pytest.mark.gpu
def test_the_simulation_reaches_the_screen(themed):
    pytest.importorskip("cupy")
    from examples.simulation import STEPS, gray_scott

    fields = gray_scott()
    handle = culens.show(next(fields), *STEPS, block=False)
    window = handle._window
    window.setGeometry(0, 0, 1600, 900)
    for _ in range(100):
        handle.update(field := next(fields))
    wait(lambda: shows_newest(handle))
    wanted = culens.apply(field.get(), *STEPS, engine="cpu").clip(0, 1) * 255
    shown, route = window.canvas.texture_pixels()[..., :3], window.canvas.report.route
    photograph(window, "simulation")
    handle.close()
    assert wanted.std() > 30
    assert np.abs(shown - wanted).max() <= 1
    assert route == "zero copy"
