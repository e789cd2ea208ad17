"""Zoomed out, CUDA halves the frame and the whole of it waits in its buffer."""

import numpy as np
import pytest

from culens.engine.sinks import levels_of
from culens.render.sources import Still
from culens.ui.canvas.graphics import Texture
from tests.support.canvas import as_rgba, noise, steps


@pytest.fixture
def uploads(monkeypatch):
    sizes, fill = [], Texture.fill

    def noting(texture, *arguments):
        sizes.append(texture.size)
        fill(texture, *arguments)

    monkeypatch.setattr(Texture, "fill", noting)
    return sizes


@pytest.fixture
def zoomed_out(sharing_device, open_canvas):
    """A driver, and the image that it shows at a quarter of its size."""
    driver, image = open_canvas("cuda", (80, 64)), noise(320, 200)
    driver.show(image)
    return driver, image


def test_levels_are_aligned_and_do_not_overlap():
    assert levels_of((5, 3)) == (((5, 3), 0), ((3, 2), 64), ((2, 1), 96), ((1, 1), 112))


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("size", [(301, 203), (641, 77), (999, 1)])
def test_the_screen_is_the_same_whoever_halves(sharing_device, open_canvas, size, channels):
    image, pictures = noise(*size, channels), []
    for engine in "cuda", "cpu":
        driver = open_canvas(engine, (80, 64))
        driver.show(image)
        driver.show(image, steps("invert"))
        pictures.append(driver.picture().astype(int))
    # Each halving rounds to bytes, and OpenGL also rounds the weighted colours.
    assert np.abs(pictures[0] - pictures[1]).max() <= 2


def test_a_drag_uploads_only_the_level_that_is_shown(sharing_device, zoomed_out, uploads):
    driver, image = zoomed_out
    driver.canvas.actual_size()
    driver.show(image, steps("exposure"))
    driver.canvas.pipeline.wait_until_prepared()
    driver.show(image, steps("exposure:stops=0.1"))
    driver.canvas.fit()
    uploads.clear()
    before = dict(sharing_device.counts)
    for stops in 0.2, 0.3, 0.4:
        driver.show(image, stack := steps(f"exposure:stops={stops}"), dragging=True)
    assert uploads == [(160, 100)] * 3
    assert dict(sharing_device.counts) == before
    assert np.array_equal(driver.canvas.texture_pixels(), driver.export(image, stack))


def test_a_closer_look_gets_the_last_whole_frame_while_the_next_is_under_way(zoomed_out):
    driver, image = zoomed_out
    driver.show(image, steps("invert"))
    driver.canvas.set_content(Still(image), steps("grayscale"))
    assert np.array_equal(driver.canvas.texture_pixels(), as_rgba(255 - image.pixels))


def test_a_closer_look_gets_the_last_whole_frame_after_one_has_failed(zoomed_out):
    driver, image = zoomed_out
    driver.show(image, steps("invert"))
    driver.show(noise(9, 9), steps("lut:file=/missing.cube"))
    assert driver.failures
    driver.canvas.actual_size()
    left, top, *_ = driver.canvas.view.area()
    assert np.array_equal(driver.picture(), 255 - image.pixels[-top : 64 - top, -left : 80 - left])


def test_equal_pictures_have_no_difference_at_any_zoom(sharing_device, open_canvas):
    driver, image = open_canvas("cuda", (320, 240)), noise(1280, 400, 4)
    driver.show(image)
    driver.show(image, steps("invert", "invert"))
    driver.canvas.set_look(map="absolute", colours="grey", gain=8)
    for zoom in 0.25, 0.1, 0.2:
        driver.canvas.zoom_to(zoom)
        assert not driver.picture()[:20].any(), "above the legend"
        driver.canvas.pipeline.refresh()
        assert not driver.picture()[:20].any()


def test_both_buffers_are_given_back(interop, open_canvas):
    driver, image = open_canvas("cuda", (80, 64)), noise(320, 200)
    for stops in range(5):
        driver.show(image, steps(f"exposure:stops={stops}"))
    assert interop.calls["cuGraphicsGLRegisterBuffer"] == len(interop.resources) == 2
    driver.show(noise(9, 9))
    assert len(interop.resources) == 1
    for stops in range(3):
        driver.show(image, steps(f"exposure:stops={stops}"))
    driver.canvas.shutdown()
    assert not interop.resources


def test_a_lost_context_leaves_the_last_frame_and_then_the_cpu_s(interop, open_canvas):
    driver, image = open_canvas("auto", (80, 64)), noise(320, 200)
    driver.show(image)
    driver.show(image, steps("invert"))
    interop.device.lost = "CUDA has stopped"
    driver.canvas.set_content(Still(image), steps("flip"))
    assert np.array_equal(driver.canvas.texture_pixels(), as_rgba(255 - image.pixels))
    driver.wait()
    assert driver.canvas.engine.name == "cpu"
    assert np.array_equal(driver.canvas.texture_pixels(), as_rgba(image.pixels[:, ::-1]))
