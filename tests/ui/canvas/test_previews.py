"""Reduced previews of slow frames."""

import time

import numpy as np
import pytest

from culens.engine.base import Output, Timing
from culens.filters.framework.filter import Filter
from culens.model.image import Image
from culens.render.sources import Still
from culens.render.worker import PreviewPolicy
from tests.support.canvas import noise, screen_of, steps


class Slow(Filter):
    def on_cpu(self, pixels, traits, rounded):
        time.sleep(traits.width * traits.height * 2e-7)
        return pixels


@pytest.mark.parametrize("released", [True, False])
def test_a_slow_drag_shows_a_labelled_preview_and_then_the_exact_result(driver, released):
    image = noise(800, 600)
    driver.show(image, steps("exposure", Slow()))
    stack, screens = steps("exposure:stops=-2", Slow()), []
    driver.canvas.drawn.connect(lambda: screens.append(screen_of(driver.canvas)))
    driver.canvas.set_content(Still(image), stack, dragging=True)
    driver.wait(lambda: len(driver.frames) >= 2)
    driver.show(image, stack, dragging=not released)
    preview, exact = driver.frames[1:]
    assert (preview.is_preview, preview.label, preview.size) == (True, "Preview at 50%", (800, 600))
    assert (exact.is_preview, exact.label) == (False, "")
    difference = np.abs(screens[0].astype(int) - screens[1])
    assert difference[:200].mean() < 4
    assert difference[210:, 200:].max() > 100, "the label"
    assert np.array_equal(driver.canvas.texture_pixels(), driver.export(image, stack))


def content(*texts):
    return LARGE, steps(*texts)


LARGE = Image(np.broadcast_to(np.uint8(0), (4000, 6000)))


def took(*seconds, compiled=False):
    timings = tuple(Timing((index,), each) for index, each in enumerate(seconds))
    return Output([], timings, seconds=sum(seconds), has_compiled=compiled)


def test_only_the_steps_that_a_drag_reruns_count():
    policy = PreviewPolicy("cpu")
    policy.note_exact(*content("bilateral", "exposure"), took(2.0, 0.01), 0)
    assert policy.scale(*content("bilateral", "exposure:stops=1"), zoom=1) == 1
    assert policy.scale(*content("bilateral:radius=1", "exposure"), zoom=1) < 1


def test_a_card_gets_previews_only_after_two_slow_frames_that_compiled_nothing():
    policy, factors = PreviewPolicy("cuda"), []
    for compiled in (True, False, False):
        policy.note_exact(*content("bilateral"), took(0.2, compiled=compiled), 0)
        factors.append(policy.scale(*content("bilateral:radius=1"), zoom=1))
    assert factors == [1, 1, 0.25]


@pytest.mark.parametrize(("fixed", "a_pixel", "divisor"), [(0.045, 1e-7, 16), (0, 1e-5, 48)])
def test_a_preview_shrinks_to_a_blur_only_where_that_helps(fixed, a_pixel, divisor):
    policy, dragged = PreviewPolicy("cpu"), content("bilateral:radius=1")
    policy.note_exact(*content("bilateral"), took(24e6 * a_pixel), 0)
    for _ in range(20):
        factor = policy.scale(*dragged, zoom=1)
        policy.note_preview(LARGE, factor, took(fixed + 24e6 * factor**2 * a_pixel))
    assert factor == 1 / divisor
