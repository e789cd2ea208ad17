"""The scopes' vertex buffers against NumPy, and what they draw."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDockWidget, QLabel, QMainWindow

from culens.engine.scopes import Scope, histogram_heights
from culens.model.image import Image, Metadata
from culens.render.probes import ScopeVertices, StepHistogram
from culens.ui.canvas.route import Route
from culens.ui.scopes import ScopesPanel, projection_for
from tests.support.canvas import drag, noise, screen_of, steps


def vertices(driver):
    driver.wait()
    driver.canvas.makeCurrent()
    probe, buffer = driver.canvas.pipeline.graphics.buffers[ScopeVertices].ready
    found = np.empty((probe.scope.vertex_count, 4), np.float32)
    buffer.read_into(found)
    return found


def levels_of(rgba):
    return np.stack([np.bincount(rgba[rgba[..., 3] > 0, i], minlength=256) for i in range(3)])


def expected_shares(scope, rgba):
    """Shaped (layers, rows, columns)."""
    height, width = rgba.shape[:2]
    if scope is Scope.HISTOGRAM:
        return levels_of(rgba)[:, None] / (width * height)
    centres = (np.arange(512) + 0.5) / 512
    lattice = rgba[(centres * height).astype(int)][:, (centres * width).astype(int)]
    seen = lattice[..., 3] > 0
    colours, across = (lattice[seen, :3] + 0.5) / 256, np.broadcast_to(centres, seen.shape)[seen]
    if scope is Scope.WAVEFORM:
        points = np.concatenate(
            [np.column_stack([across, colours[:, i], across * 0 + (i + 0.5) / 3]) for i in range(3)]
        )
    elif scope is Scope.VECTORSCOPE:
        points = colours @ np.array([[-29, 128, 0], [-99, -116, 0], [128, -12, 0]]) / 256 + 0.5
    else:
        points = colours
    return np.histogramdd(points, scope.value, [(0, 1)] * 3)[0].T / 512**2


@pytest.mark.parametrize("scope", Scope)
def test_the_vertices_match_numpy_and_follow_a_drag(routed, show_panel, scope):
    panel, image = show_panel(ScopesPanel(routed.canvas)), noise(301, 67, 4)
    image.pixels[:20, :, 3] = 0
    panel.choose(scope)
    for stops in (-1, 0.5, -0.3):
        routed.show(image, steps(f"exposure:stops={stops}"), dragging=True)
        rgba, found = routed.canvas.texture_pixels(), vertices(routed)
        shares = expected_shares(scope, rgba)
        if scope is Scope.HISTOGRAM:
            assert (found[::2, 1] == 0).all()
            assert np.allclose(
                found[1::2, 1], histogram_heights(levels_of(rgba)).ravel(), atol=1e-5
            )
            found = found[::2]
        assert np.allclose(found[:, 3], shares.ravel(), rtol=1e-5, atol=0)
        bins = (found[:, :3] * scope.value).astype(int)[:, ::-1]
        assert np.array_equal(bins, list(np.ndindex(shares.shape)))
    buffer = routed.canvas.pipeline.graphics.buffers[ScopeVertices].ready[1]
    assert buffer.on_device == (routed.route is Route.ZERO_COPY)
    assert not routed.failures
    drawn = screen_of(panel.plot).astype(int)
    assert (np.ptp(drawn, axis=2) > 20).sum() > 300


def test_scopes_count_what_the_display_range_shows(routed, show_panel):
    pixels = np.arange(0, 1024, 4, dtype=np.uint16)[None].repeat(3, axis=0)
    show_panel(ScopesPanel(routed.canvas))
    routed.show(Image(pixels, _metadata=Metadata(display_range=(0, 1020 / 65535))))
    assert np.allclose(vertices(routed)[:, 3], 1 / 256)


def test_a_scope_moves_nothing_through_the_host(sharing_device, open_canvas, show_panel):
    driver, image = open_canvas("cuda"), noise(96, 64)
    show_panel(ScopesPanel(driver.canvas))
    for stops in (0.1, 0.2, 0.3, 0.4, 0.5):
        if stops == 0.3:
            driver.canvas.pipeline.wait_until_prepared()
            before = dict(sharing_device.counts)
        driver.show(image, steps(f"exposure:stops={stops}"), dragging=stops > 0.2)
    assert dict(sharing_device.counts) == before


def test_the_histogram_is_smooth_and_clipping_does_not_flatten_it():
    counts = np.zeros((3, 256))
    counts[:, 1:-1], counts[:, 5:250:5], counts[:, 255] = 100, 0, 10**6
    heights = histogram_heights(counts)
    assert np.ptp(heights[:, 10:240]) < 1e-9
    assert heights[0, 100] == pytest.approx(0.8)
    assert heights[:, [0, 255]].tolist() == [[0, 1]] * 3


@pytest.mark.parametrize(
    ("scope", "point"),
    [
        (Scope.HISTOGRAM, (200 / 256, 0.6, 0)),
        (Scope.WAVEFORM, (0.6, 201 / 256, 0)),
        (Scope.VECTORSCOPE, (109.5 / 256, 208.5 / 256, 0)),
        (Scope.CLOUD, (204 / 256, 44 / 256, 44 / 256)),
    ],
)
def test_red_is_drawn_in_its_place(driver, show_panel, scope, point):
    panel = show_panel(ScopesPanel(driver.canvas), (400, 400))
    panel.choose(scope)
    driver.show(Image(np.full((8, 8, 3), (200, 40, 40), np.uint8)))

    def reddish():
        drawn = screen_of(panel.plot).astype(int)
        return drawn[..., 0] - drawn[..., 1:].max(axis=2) > 30

    x, y = map(int, projection_for(scope, panel.plot.size().toTuple(), panel.plot.orbit).of(*point))
    assert reddish()[y, x]
    assert reddish().mean() < 0.03
    drag(driver.qtbot, panel.plot, (50, 50), (150, 60))
    assert reddish()[y, x] == (scope is not Scope.CLOUD)


def test_the_waveform_draws_each_channel_at_its_level(driver, show_panel):
    panel, levels = show_panel(ScopesPanel(driver.canvas), (400, 400)), (40, 220, 100)
    panel.choose(Scope.WAVEFORM)
    driver.show(Image(np.full((8, 8, 3), levels, np.uint8)))
    drawn = screen_of(panel.plot).astype(int)
    placement = projection_for(Scope.WAVEFORM, panel.plot.size().toTuple(), panel.plot.orbit)
    for channel, level in enumerate(levels):
        x, y = map(int, placement.of(0.6, (level + 1) / 256))
        assert drawn[y, x, channel] - np.delete(drawn[y, x], channel).max() > 30


def test_a_scope_behind_another_tab_costs_nothing(interop, open_canvas):
    driver, window, image = open_canvas("cuda"), QMainWindow(), noise(40, 30)
    driver.qtbot.addWidget(window)
    docks = [QDockWidget("Scopes"), QDockWidget("Other")]
    for dock, panel in zip(docks, [ScopesPanel(driver.canvas), QLabel()], strict=True):
        dock.setWidget(panel)
        window.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, dock)
    window.tabifyDockWidget(*docks)
    window.show()

    def maps_for_a_frame(stops):
        driver.qtbot.wait(20)
        driver.wait()
        before = interop.calls["cuGraphicsMapResources"]
        driver.show(image, steps(f"exposure:stops={stops}"))
        return interop.calls["cuGraphicsMapResources"] - before

    for stops, (change, maps) in enumerate(
        [(docks[1].raise_, 1), (docks[0].raise_, 2), (docks[0].close, 1)]
    ):
        change()
        assert maps_for_a_frame(stops) == maps


def test_the_curve_gets_the_histogram_of_its_input(routed):
    image, counts = noise(40, 30), []
    routed.canvas.pipeline.watch(counts.append, StepHistogram(1))
    for stops in (-1, 1):
        stack = steps(f"exposure:stops={stops}", "invert")
        routed.show(image, stack)
        assert np.array_equal(counts[-1], levels_of(routed.export(image, stack[:1])))
    routed.show(image, stack[:1])
    assert len(counts) == 2


def test_a_large_linear_image_is_sampled_as_the_curve_sees_it(driver):
    pixels, answers = np.full((900, 1200), 0.2, np.float32), []
    pixels[:, 600:] = 0.6
    driver.canvas.pipeline.watch(answers.append, StepHistogram(0))
    driver.show(Image(pixels, linear=True), steps("curves"))
    (counts,) = answers
    assert np.flatnonzero(counts[0]).tolist() == [51, 153]
    assert counts[0, 51] == counts[0, 153] < pixels.size / 4
