"""The crop handles and the grey picker."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtCore import QPoint, Qt

from culens.model.image import Image
from culens.model.placement import Region
from culens.render.sources import Still
from culens.ui.canvas.crop import CropTool, resized
from culens.ui.stack.cropping import AspectBox
from culens.ui.stack.tools import PickTool
from tests.support.canvas import as_rgba, drag, noise, steps

# Fitted, it is shown at 200%.
IMAGE = noise(160, 120)


@pytest.fixture
def crops(driver):
    """Every rectangle that the tool gives, which goes back into the stack as in the window."""
    seen = []

    def change(index, rectangle, dragging):
        seen.append((index, rectangle, dragging))
        step = "crop:x={},y={},width={},height={}".format(*rectangle)
        driver.canvas.set_content(Still(IMAGE), steps("invert", step), dragging)

    driver.canvas.crop_changed.connect(change)
    change(1, (20, 30, 60, 40), False)
    driver.canvas.start_tool(CropTool(driver.canvas, 1, Region(*seen.pop()[1])))
    driver.wait()
    return seen


@pytest.mark.parametrize(
    ("start", "end", "rectangle"),
    [
        ((160, 140), (200, 160), (20, 30, 80, 50)),
        ((40, 100), (20, 180), (10, 30, 70, 40)),
        ((100, 100), (319, 110), (100, 35, 60, 40)),
        ((300, 220), (240, 200), (120, 100, 30, 10)),
    ],
    ids=["corner", "edge", "moved to the border", "drawn anew"],
)
def test_handles_change_the_crop(driver, crops, start, end, rectangle):
    assert np.array_equal(driver.canvas.texture_pixels(), as_rgba(255 - IMAGE.pixels))
    drag(driver.qtbot, driver.canvas, start, end)
    assert crops[-1] == (1, rectangle, False)
    assert all(dragging for *_, dragging in crops[:-1])
    with driver.qtbot.waitSignal(driver.canvas.tool_ended):
        driver.qtbot.keyClick(driver.canvas, Qt.Key.Key_Return)
    driver.wait()
    x, y, width, height = rectangle
    part = IMAGE.pixels[y : y + height, x : x + width]
    assert np.array_equal(driver.canvas.texture_pixels(), as_rgba(255 - part))


def test_an_aspect_ratio_is_taken_up_and_kept(driver, crops):
    box = AspectBox(driver.canvas)
    box.setCurrentText("1:1")
    x, y, width, height = crops[-1][1]
    assert width == height == 49
    drag(driver.qtbot, driver.canvas, (2 * (x + width), 2 * (y + height)), (319, 150))
    assert crops[-1][1] == (x, y, 120 - y, 120 - y)


def test_the_tool_ends_when_its_step_goes(driver, crops):
    with driver.qtbot.waitSignal(driver.canvas.tool_ended):
        driver.show(IMAGE, steps("invert"))


@given(
    handle=st.tuples(st.integers(-1, 1), st.integers(-1, 1)).filter(any),
    shift=st.tuples(st.floats(-500, 500), st.floats(-500, 500)),
    aspect=st.sampled_from([None, 1, 16 / 9, 2 / 3]),
)
def test_a_crop_stays_inside_and_in_shape(handle, shift, aspect):
    region = resized(Region(20, 30, 60, 40), handle, shift, aspect, (160, 120))
    assert region.within((160, 120)) == region
    assert not aspect or abs(region.width - aspect * region.height) <= (1 + aspect) / 2


def test_the_picker_gives_the_colour_that_enters_the_step(routed):
    pixels = np.zeros((12, 16, 3), np.uint8)
    pixels[:, 8:] = (51, 102, 204)
    routed.show(Image(pixels), steps("invert", "grayscale"))
    routed.canvas.start_tool(PickTool(routed.canvas, 1))
    with routed.qtbot.waitSignal(routed.canvas.picked, timeout=60_000) as picked:
        routed.qtbot.mouseClick(routed.canvas, Qt.MouseButton.LeftButton, pos=QPoint(315, 100))
    assert picked.args == [1, pytest.approx((0.8, 0.6, 0.2))]
    routed.wait()
    assert np.ptp(routed.canvas.texture_pixels()[0, 15, :3]) == 0
