"""The frame protocol, on every route."""

import dataclasses

import numpy as np
import pytest

import culens
from culens.model.image import Image, Metadata
from culens.render.sources import Still
from culens.ui.canvas import graphics
from culens.ui.canvas.route import Route
from tests.files.pictures import difference, exported
from tests.support.canvas import as_rgba, gate, noise, shown_at, steps
from tests.support.hdr import save_hdr

STACK = steps("exposure:stops=0.5", "gaussian_blur:sigma=1", "invert")


def test_the_texture_equals_the_export(routed):
    for size in [(1, 1), (37, 23), (301, 1), (1, 301), (23, 37), (64, 48)]:
        image = noise(*size)
        routed.show(image, STACK)
        assert np.array_equal(routed.canvas.texture_pixels(), routed.export(image, STACK))
        assert routed.frames[-1].size == size
    assert not routed.failures
    assert [timing.indices for timing in routed.frames[-1].timings] == [(0,), (1,), (2,)]


@pytest.mark.parametrize("channels", [1, 2, 4])
def test_grey_and_alpha_reach_the_texture_unchanged(routed, channels):
    image = noise(33, 21, channels)
    routed.show(image)
    assert np.array_equal(routed.canvas.texture_pixels(), as_rgba(image.pixels))


def test_the_display_range_applies_before_rounding(routed):
    pixels = np.linspace(0, 1020, 256).round().astype(np.uint16)[None].repeat(3, axis=0)
    routed.show(Image(pixels, _metadata=Metadata(display_range=(0, 1020 / 65535))))
    assert routed.canvas.texture_pixels()[1, :, 0].tolist() == list(range(256))
    routed.canvas.set_display_range((0, 1))
    routed.wait()
    assert routed.canvas.texture_pixels()[1, -1, 0] == 4


def test_the_texture_of_hdr_equals_its_8_bit_export(routed, tmp_path):
    source = save_hdr(tmp_path / "a.png")
    for stack in [], ["exposure:stops=1", "gaussian_blur:sigma=1"]:
        routed.show(culens.read(source), steps(*stack))
        path, _ = exported(source, "b.png", *stack, depth=8, overwrite=True)
        wanted = as_rgba(culens.read(path).pixels)
        assert difference(routed.canvas.texture_pixels(), wanted) <= 1
        assert np.abs(shown_at(routed.canvas, 50, 12) - wanted[12, 50, :3]).max() <= 1


def test_a_result_past_the_texture_limit_is_reduced_and_labelled(routed):
    routed.canvas.pipeline.graphics.largest_side = 32
    image = noise(64, 20)
    routed.show(image)
    means = image.pixels.reshape(10, 2, 32, 2, 3).mean((1, 3))
    assert np.abs(routed.canvas.texture_pixels()[..., :3] - means).max() <= 0.51
    assert routed.frames[-1].label == "Display reduced to 32×10"
    assert routed.frames[-1].size == (64, 20)


def test_a_row_longer_than_the_real_limit_is_shown(driver):
    driver.canvas.makeCurrent()
    limit = graphics.largest_texture_side()
    driver.show(Image(np.full((1, limit + 7), 200, np.uint8)))
    assert driver.canvas.texture_pixels().shape == (1, limit, 4)
    assert (driver.picture() == 200).all()


def test_a_drag_moves_no_image_and_makes_nothing_on_the_card(sharing_device, open_canvas):
    driver, image = open_canvas("cuda"), noise(96, 64)

    def stack(stops):
        return steps(f"exposure:stops={stops}", "bilateral:radius=2", "invert")

    driver.show(image, stack(0.1))
    driver.canvas.pipeline.wait_until_prepared()
    driver.show(image, stack(0.2))
    buffer = driver.canvas.pipeline.graphics.result.buffer
    before = dict(sharing_device.counts)
    for stops in (0.3, 0.4, 0.5):
        driver.show(image, stack(stops), dragging=True)
    assert dict(sharing_device.counts) == before
    assert driver.canvas.pipeline.graphics.result.buffer is buffer
    assert [frame.route for frame in driver.frames] == [Route.ZERO_COPY] * 5
    assert np.array_equal(driver.canvas.texture_pixels(), driver.export(image, stack(0.5)))


def test_buffers_are_registered_once_a_size_and_all_given_back(interop, open_canvas):
    driver, image = open_canvas("auto"), noise(16, 8)
    for stops in (1, 2, 3):
        driver.show(image, steps(f"exposure:stops={stops}"))
    assert interop.calls["cuGraphicsGLRegisterBuffer"] == 1
    driver.show(noise(9, 9))
    assert interop.calls["cuGraphicsGLRegisterBuffer"] == 2
    assert len(interop.resources) == 1
    driver.canvas.shutdown()
    driver.canvas.shutdown()
    assert not interop.resources
    assert not interop.device.blocks


def test_the_card_that_draws_opengl_is_chosen(interop, open_canvas, monkeypatch):
    asked = []
    interop.card = 1
    monkeypatch.setattr(
        "culens.engine.cuda.driver.open_device", lambda card: asked.append(card) or interop.device
    )
    open_canvas("auto").show(noise(4, 4))
    assert asked == [None, 1]


def test_the_newest_request_wins_and_a_drag_cancels_nothing(driver):
    image, held = noise(20, 10), gate()

    def stack(stops):
        return steps(f"exposure:stops={stops}", held)

    driver.canvas.set_content(Still(image), stack(1), dragging=True)
    driver.wait(held.entered.is_set)
    for stops in (2, 3, 4):
        driver.canvas.set_content(Still(image), stack(stops), dragging=True)
        driver.qtbot.wait(30)
    held.is_open.set()
    driver.wait()
    assert len(driver.frames) == 2
    assert np.array_equal(driver.canvas.texture_pixels(), driver.export(image, stack(4)))


def test_another_image_cancels_a_slow_frame_and_looking_never_waits(driver):
    first, second, held = noise(20, 10), noise(7, 9), gate()
    driver.show(first)
    driver.canvas.set_content(Still(first), steps(held))
    driver.wait(held.entered.is_set)
    driver.canvas.actual_size()
    assert not driver.canvas.is_idle
    left, top, *_ = driver.canvas.view.area()
    assert driver.canvas.grabFramebuffer().pixelColor(left, top).red() == first.pixels[0, 0, 0]
    driver.show(second)
    assert np.array_equal(driver.canvas.texture_pixels(), as_rgba(second.pixels))
    assert not driver.failures


def test_an_equal_request_draws_nothing_until_refreshed(driver):
    image = noise(8, 8)
    driver.show(image, STACK, dragging=True)
    driver.show(image, tuple(dataclasses.replace(step) for step in STACK))
    assert len(driver.frames) == 1
    driver.canvas.pipeline.refresh()
    driver.wait()
    assert len(driver.frames) == 2
