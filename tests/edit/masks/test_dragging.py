"""What runs, and what does not, while a mask is edited. Each frame must equal the export."""

from dataclasses import replace

import numpy as np
import pytest

from culens import Image, Step
from culens.edit.masks import Brush, Mask, Stroke
from culens.engine import node
from culens.engine.cpu import CpuEngine
from culens.engine.cuda import engine as cuda_engine
from culens.engine.cuda.engine import CudaEngine
from culens.engine.masks.paint import Paint
from culens.engine.native import traits_of
from culens.engine.plan import plan
from tests.edit.masks import reference
from tests.edit.masks.examples import (
    BRUSH,
    LINEAR,
    RADIAL,
    RANGE,
    SPOT,
    Viewer,
    colours,
    every_stage,
    mask,
)
from tests.filters.grid import by_name
from tests.support.canvas import as_rgba
from tests.support.rendering import render_still

WIDE = colours(450, 260, dtype=np.uint8)
TRAITS = traits_of(Image(WIDE))


@pytest.fixture
def viewer(engine):
    made = Viewer(engine, WIDE)
    yield made
    made.renderer.close()


def draw(viewer, *steps):
    """The indices of the steps of each node that ran, which are none for a mask or a Mix."""
    (frame,) = viewer.draw(viewer.pane(*steps))
    export = render_still(viewer.renderer.engine, viewer.image, steps)
    assert np.array_equal(frame, as_rgba(export.pixels))
    return viewer.ran[0]


def test_every_stage_shows_as_it_exports(viewer):
    assert (5,) in draw(viewer, *every_stage(WIDE[..., 0]))


@pytest.mark.parametrize(
    "text", ["exposure:stops=1", "unsharp_mask:sigma=5", "box_blur:radius=12,@bleed=true"]
)
@pytest.mark.parametrize("part", [RADIAL, SPOT], ids=["large", "small"])
def test_moving_a_mask_only_mixes_once_the_filter_s_whole_result_is_there(viewer, text, part):
    moved = (Step(text, mask=mask(part | {"centre": [x, 0.3]})) for x in (0.5, 0.6, 0.2, 0.9))
    assert [(0,) in draw(viewer, step) for step in moved] == [True, True, False, False]


def test_a_drag_of_a_filter_leaves_masks_alone_unless_they_read_the_picture(viewer):
    def stack(stops, later):
        first = Step(f"exposure:stops={stops}", mask=mask(BRUSH, RANGE, feather=0.01))
        return first, Step("sepia", mask=later)

    for later, wanted in ("above", []), (mask(LINEAR), []), (mask(RANGE), [()]):
        draw(viewer, *stack(1, later))
        assert draw(viewer, *stack(2, later)) == [(0,), *wanted, (1,)]


def test_pictures_that_overflow_the_cache_do_not_push_masks_out(viewer, monkeypatch):
    budget = 3 * WIDE.size // 3 * 16
    monkeypatch.setattr(cuda_engine, "BUDGET_BYTES", budget)
    if viewer.renderer.engine.name == "cpu":
        viewer.renderer.evaluator._cache.budget = budget
    for stops in 1, 2:
        ran = draw(viewer, Step(f"exposure:stops={stops}", mask=mask(BRUSH)), *[Step("flip")] * 7)
    assert ran == [(index,) for index in range(8)]


def test_painting_paints_only_the_last_stroke(viewer, monkeypatch):
    starts = np.random.default_rng(0).uniform(0, 1, (40, 2)).tolist()
    brush = Brush(tuple(Stroke((start, (0.5, 0.3)), 0.01, flow=0.3) for start in starts))
    viewer.draw(viewer.pane(Step("invert", mask=Mask((brush,)))))
    painted, method = [], "on_cpu" if viewer.renderer.engine.name == "cpu" else "on_cuda"

    def counting(self, *given, run=getattr(Paint, method)):  # noqa: B008
        painted.append(len(self.strokes) - self.painted)
        return run(self, *given)

    monkeypatch.setattr(Paint, method, counting)
    for erase in False, True:
        brush = brush.with_stroke(Stroke(((0.2, 0.2),), 0.05, flow=0.5, erase=erase))
        for point in (0.3, 0.25), (0.5, 0.2):
            brush = brush.with_point(point)
            viewer.draw(viewer.pane(Step("invert", mask=Mask((brush,)))))
    assert painted == [1] * 4
    draw(viewer, Step("invert", mask=Mask((brush,))))


def test_a_prepared_mask_is_dragged_without_compiling(device, monkeypatch):
    if device.name == "Emulated card":
        device = type(device)()

        def load(program):
            device.counts["kernels"] += 1
            return lambda *launch: None

        monkeypatch.setattr(device, "load", load)
    viewer = Viewer(CudaEngine(device), WIDE)
    empty = {"kind": "brush", "strokes": []}
    for text in "exposure:stops=1", "gaussian_blur:sigma=2":
        for rest in {}, {"invert": True, "refine": {}}:
            step = Step(text, mask=mask(SPOT, empty, RANGE | {"op": "intersect"}, **rest))
            viewer.renderer.evaluator.prepare((step,), TRAITS, (0.0, 1.0), False)
            viewer.renderer.evaluator.wait_until_prepared()
            viewer.draw(viewer.pane(step))
            before = device.counts["kernels"]
            for size in 0.001, 0.02, 0.5:
                parts = SPOT | {"radii": [size, size]}, BRUSH, LINEAR, RANGE | {"channel": "hue"}
                refined = {"refine": {"radius": size}} if rest else {}
                for given in (
                    mask(parts[0], RANGE | {"op": "intersect"}),
                    mask(*parts, feather=size),
                ):
                    pane = viewer.pane(moved := replace(step, mask=given | rest | refined))
                    viewer.draw(pane, pane.mask_of(0))
                    dragged = moved.filter.changed(**{moved.filter.parameters[0].name: 4 * size})
                    viewer.draw(viewer.pane(replace(moved, filter=dragged)))
            assert device.counts["kernels"] == before
    viewer.renderer.close()


def test_a_small_mask_gives_its_filter_only_its_own_area(engine, monkeypatch):
    kind, seen = by_name()["median"], []
    method = "on_cpu" if engine.name == "cpu" else "on_cuda"

    def noting(self, *given, run=getattr(kind, method)):  # noqa: B008
        seen.append(given[1 if engine.name == "cpu" else -1].size)
        return run(self, *given)

    monkeypatch.setattr(kind, method, noting)
    for given in mask(SPOT), mask(SPOT, invert=True):
        render_still(engine, Image(WIDE), (Step("median:radius=1", mask=given),))
    assert [*dict.fromkeys(seen)] == [(128, 29), (450, 260)]  # a first run is also rehearsed


@pytest.mark.parametrize("text", ["sobel", "box_blur:radius=12", "lens_blur", "pixelate:size=5"])
def test_a_region_gives_the_bits_of_the_whole(engine, text, monkeypatch):
    image = Image(np.tile(WIDE.astype(np.uint16) * 251, (2, 6, 1)))
    spot = SPOT | {"centre": [0.5, 0.1], "radii": [0.01, 0.01], "softness": 0}
    stack = (Step(text, mask=mask(spot)),)
    assert node.pending(plan(stack, traits_of(image)))[-1].operation.region.x
    in_region = render_still(engine, image, stack, "float32").pixels
    monkeypatch.setattr(node, "_LARGEST_REGION", 0)
    assert np.array_equal(in_region, render_still(engine, image, stack, "float32").pixels)


DAB = {"kind": "brush", "strokes": [{"points": [[0.1, 0.1], [0.2, 0.15]], "radius": 0.04}]}
PATCH = np.pad(np.ones((20, 30), bool), [(108, 132), (290, 130)])
SMALL_MASKS = {
    "nothing": mask(),
    "outside": mask(SPOT | {"centre": [3, 3]}),
    "turned": mask(SPOT | {"radii": [0.2, 0.01], "degrees": 40, "softness": 0}),
    "sky": mask({"kind": "linear", "from": [0.5, 0], "to": [0.49, 0.06]}),
    "corner": mask({"kind": "linear", "from": [1, 0.6], "to": [0.9, 0.45]}),
    "brush": mask(DAB, RADIAL | {"op": "subtract"}),
    "intersected": mask(RANGE, SPOT | {"op": "intersect"}),
    "feathered": mask(DAB, feather=0.04),
    "refined": mask(DAB, refine={"radius": 0.07, "contrast": 1}),
    "array": PATCH,
}


@pytest.mark.parametrize("name", SMALL_MASKS)
@pytest.mark.parametrize("between", ["flip", "rotate:degrees=20", "resize:scale=1.5"])
def test_a_region_holds_all_of_its_mask(name, between, monkeypatch):
    monkeypatch.setattr(node, "_VECTOR_PIXELS", 1)
    viewer, moving = Viewer(CpuEngine(), WIDE), Step(between)
    own = Step("sobel", mask=SMALL_MASKS[name])
    for stack in (moving, own), (replace(own, enabled=False), moving, replace(own, mask="above")):
        nodes = viewer.renderer._plan(viewer.pane(*stack), viewer.image)
        x, y, width, height = node.pending(nodes)[-1].operation.region
        (shown,) = viewer.draw(viewer.pane(*stack).mask_of(len(stack) - 1))
        shown[y : y + height, x : x + width] = 0
        assert not shown[..., :3].any()


def test_a_preview_shows_the_same_mask(viewer):
    given = mask(LINEAR, RADIAL | {"op": "subtract"}, feather=0.02)
    pane = viewer.pane(Step("crop:x=40,y=20"), Step("invert", mask=given), scale=0.5)
    (shown,) = viewer.draw(pane.mask_of(1))
    p = reference.positions(225, 130)[10:, 20:]
    assert np.abs(shown[..., 0] - 255 * reference.mask_values(given, None, p)).max() < 0.55


def test_masked_steps_among_those_that_the_cpu_runs_in_tiles():
    viewer, blur = Viewer(CpuEngine(), colours(1300, 700, dtype=np.uint8)), "gaussian_blur:sigma=1"
    off = Step(blur, enabled=False, mask=mask(RANGE, RADIAL))
    masked, blended = Step(blur, mask="above"), Step(blur, blend="darken")
    assert len(draw(viewer, Step(blur), off, blended, blended, masked, blended, blended)) == 7
