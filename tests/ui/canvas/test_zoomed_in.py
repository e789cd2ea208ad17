"""Zoomed in, the visible region is drawn first, and the rest when the hand stops."""

import numpy as np
import pytest

from culens import Step
from culens.engine.scopes import Scope
from culens.model.placement import Region
from culens.render import worker
from culens.render.probes import ScopeVertices, Scoring, Values
from culens.render.sources import Still
from culens.ui.canvas.graphics import Texture
from culens.ui.canvas.view import Comparison, MaskView
from tests.support.canvas import gate, noise, screen_of, steps
from tests.ui.canvas.test_previews import Slow

SIZE = 96, 64
RAMP = {"parts": [{"kind": "linear", "from": [0.3, 0.2], "to": [0.7, 0.5]}]}


@pytest.fixture(autouse=True)
def never_slow(monkeypatch):
    """So that a busy machine takes the same way as any other."""
    monkeypatch.setattr(worker, "REGION_SECONDS", 100)
    monkeypatch.setattr("culens.ui.canvas.pipeline.REGION_SECONDS", 100)
    monkeypatch.setattr(worker, "_QUICK_SECONDS", 0)


def zoom_in(driver, image, stack, zoom=1):
    driver.canvas.resize(*SIZE)
    driver.canvas.pipeline._pause.setInterval(10**6)
    driver.show(image, stack)
    driver.canvas.zoom_to(zoom)
    driver.wait(lambda: driver.canvas.view.pane[1] == SIZE[1])


def next_screen(driver, change):
    count = len(driver.frames)
    change()
    driver.wait(lambda: len(driver.frames) > count)
    return screen_of(driver.canvas)


def dragged(driver, image, stack):
    return next_screen(driver, lambda: driver.canvas.set_content(Still(image), stack, True))


def released(driver, image, stack):
    assert not driver.canvas.is_idle
    driver.show(image, stack)
    assert np.array_equal(driver.canvas.texture_pixels(), driver.export(image, stack))
    return screen_of(driver.canvas)


def pan(driver, across, down):
    driver.canvas.view.pan(across, down)
    driver.canvas.view_changed()


def test_a_drag_and_a_pan_upload_only_what_is_visible(routed, monkeypatch):
    image, places, fill = noise(640, 400), [], Texture.fill
    zoom_in(routed, image, steps("exposure", "sobel"))
    routed.show(image, steps("exposure:stops=0.1", "sobel"))
    monkeypatch.setattr(Texture, "fill", lambda *all: (places.append(all[3:4]), fill(*all)))
    stack = steps("exposure:stops=-1", "sobel")
    wanted = routed.export(image, stack)[..., :3]
    assert np.array_equal(dragged(routed, image, stack), wanted[168:232, 272:368])
    panned = next_screen(routed, lambda: pan(routed, -200, 100))
    assert np.array_equal(panned, wanted[68:132, 472:568])
    assert [place[2:] for (place,) in places] == [(128, 112), (192, 96)]
    assert not routed.frames[-1].is_preview
    assert np.array_equal(released(routed, image, stack), panned)


def test_a_whole_frame_waits_on_the_card_until_a_pan_needs_it(
    sharing_device, open_canvas, monkeypatch
):
    driver, image, places, fill = open_canvas("cuda"), noise(640, 400), [], Texture.fill
    zoom_in(driver, image, steps("swirl"))
    driver.show(image, steps("swirl:angle=10"))
    monkeypatch.setattr(Texture, "fill", lambda *all: (places.append(all[3:4]), fill(*all)))
    wanted = driver.export(image, stack := steps("swirl:angle=20"))[..., :3]
    assert np.array_equal(dragged(driver, image, stack), wanted[168:232, 272:368])
    assert places == [(Region(263, 159, 114, 82),)]
    pan(driver, -200, 100)
    assert np.array_equal(screen_of(driver.canvas), wanted[68:132, 472:568])


@pytest.mark.parametrize(
    ("zoom", "channels", "look"),
    [
        (0.23, 4, {}),
        (0.6, 1, {"comparison": Comparison.SPLIT}),
        (7.3, 4, {"comparison": Comparison.SIDE_BY_SIDE, "mask": MaskView.OVERLAY}),
    ],
)
def test_the_screen_does_not_change_when_the_rest_arrives(driver, zoom, channels, look):
    image = noise(900, 600, channels)
    driver.canvas.set_look(**look)
    zoom_in(driver, image, (Step("invert", mask=RAMP), *steps("crop:x=1")), zoom)
    screen_of(driver.canvas)
    for x, opacity in (1, 0.5), (40, 0.2):  # the second changes the size
        stack = Step("invert", mask=RAMP, opacity=opacity), *steps(f"crop:x={x}")
        assert np.array_equal(dragged(driver, image, stack), released(driver, image, stack))


def test_a_kept_analysis_is_labelled_until_the_exact_result_comes(driver):
    image, readings = noise(640, 400), []
    zoom_in(driver, image, steps("exposure", "equalize"))
    driver.canvas.pipeline.watch(readings.append, Values(Region(320, 200, 1, 1)))
    driver.wait()
    dragged(driver, image, stack := steps("exposure:stops=-1", "equalize"))
    assert (driver.frames[-1].label, readings[-1]) == ("Preview", None)
    released(driver, image, stack)
    assert driver.frames[-1].label == ""
    assert readings[-1].result[0, 0].tolist() == driver.export(image, stack)[200, 320, :3].tolist()


def test_the_inspector_and_a_scope_follow_a_drag_and_scores_need_whole_frames(driver):
    image, pipeline = noise(1000, 800), driver.canvas.pipeline
    answers = {Values(Region(500, 400, 1, 1)): [], Values(Region(3, 4, 1, 1)): []}
    answers[ScopeVertices(Scope.HISTOGRAM)] = scopes = []
    zoom_in(driver, image, steps("exposure"))
    for probe, got in answers.items():
        pipeline.watch(lambda answer, got=got: got.append(answer), probe)
    driver.wait()
    scopes.clear()
    dragged(driver, image, stack := steps("exposure:stops=-1"))
    assert pipeline.graphics.result.region
    for probe, got in [*answers.items()][:2]:
        assert np.array_equal(
            got[-1].result, driver.export(image, stack)[probe.region.slices][..., :3]
        )
        assert np.array_equal(got[-1].source, image.pixels[probe.region.slices])
    assert scopes == [Scope.HISTOGRAM]
    released(driver, image, stack)
    assert len(scopes) == 2
    pipeline.watch(lambda _: None, Scoring())
    dragged(driver, image, steps("exposure:stops=1"))
    assert not pipeline.graphics.result.region


def test_on_the_cpu_any_change_shows_the_region_first_and_a_pan_does_not_wait_for_the_rest(driver):
    held, image = gate(), noise(800, 600)

    class HeldWhole(type(held)):
        def _input_region(self, region, traits):
            return steps("invert")[0].filter._input_region(region, traits)

        def on_cpu(self, pixels, traits, rounded):
            return pixels if traits.window else super().on_cpu(pixels, traits, rounded)

    zoom_in(driver, image, ())
    stack = steps("invert", HeldWhole())
    first = next_screen(driver, lambda: driver.canvas.set_content(Still(image), stack))
    assert np.array_equal(first, 255 - image.pixels[268:332, 352:448])
    driver.wait(held.entered.is_set)
    panned = next_screen(driver, lambda: pan(driver, 300, 0))
    assert np.array_equal(panned, 255 - image.pixels[268:332, 52:148])
    driver.canvas.pipeline._schedule.previews.note_cancelled(image, 1)
    held.is_open.set()
    driver.canvas.fit()
    driver.wait()
    assert [frame.is_preview for frame in driver.frames[-2:]] == [True, False], "the rest is slow"
    assert np.array_equal(driver.canvas.texture_pixels()[..., :3], 255 - image.pixels)


def test_a_region_that_proves_slow_gives_way_to_previews(driver, monkeypatch):
    image = noise(800, 600)
    zoom_in(driver, image, steps("exposure", Slow(), "invert"))
    monkeypatch.setattr(worker, "REGION_SECONDS", 0.05)
    monkeypatch.setattr("culens.ui.canvas.pipeline.REGION_SECONDS", 0.05)
    dragged(driver, image, stack := steps("exposure:stops=1", Slow(), "invert"))
    assert driver.frames[-1].label.startswith("Preview at")
    released(driver, image, stack)


def test_a_step_that_fails_in_a_region_is_reported_once(driver):
    zoom_in(driver, image := noise(640, 400), ())
    driver.canvas.set_content(Still(image), steps("lut:file=/missing.cube"), True)
    driver.wait()
    assert len(driver.failures) == 1
