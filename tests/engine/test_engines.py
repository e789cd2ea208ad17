"""Caching, fusion and preparation, seen through a renderer."""

import numpy as np
import pytest

from culens import Image
from culens.edit.step import Step
from culens.engine.cuda.engine import CudaEngine
from culens.engine.native import traits_of
from culens.engine.plan import result_traits
from culens.engine.sinks import Screen as ScreenSink
from culens.model.errors import FilterError, NotEnoughMemoryError
from culens.model.placement import Region
from culens.render.probes import Values
from culens.render.renderer import Pane, Renderer, Request, Result, Sinks
from culens.render.sources import Still
from tests.filters.grid import by_name, typical
from tests.filters.pictures import picture
from tests.filters.test_cube_files import SWAP
from tests.support.canvas import as_rgba, noise, steps
from tests.support.rendering import render_still

IMAGE = Image(picture())


class Screen:
    def __init__(self, engine):
        self.engine, self.renderer = engine, Renderer(engine)

    def draw(self, stack, image=IMAGE):
        """Checks the frame against an export, and returns the steps that ran, as they fused."""
        drawn = self.only_draw(stack, image).outputs[0]
        assert np.array_equal(
            self.pixels, as_rgba(render_still(self.engine, image, stack, "uint8").pixels)
        )
        return [timing.indices for timing in drawn.timings]

    def only_draw(self, stack, image=IMAGE, probes=()):
        width, height = result_traits(stack, traits_of(image)).size
        self.pixels = np.zeros((height, width, 4), np.uint8)
        sink = ScreenSink(self.pixels.ctypes.data, (width, height), on_device=False)
        result = Result(Request((Pane(Still(image), stack),), probes=probes))
        self.renderer.render(result, Sinks({0: sink}))
        return result

    def prepare(self, stack):
        self.renderer.evaluator.prepare(stack, traits_of(IMAGE), (0.0, 1.0), False)
        self.renderer.evaluator.wait_until_prepared()


@pytest.fixture
def screen(engine):
    made = Screen(engine)
    yield made
    made.renderer.close()


def test_a_drag_reruns_only_its_own_step_and_those_after_it(screen):
    assert screen.draw(steps("sobel", "box_blur:radius=1", "invert")) == [(0,), (1,), (2,)]
    assert screen.draw(steps("sobel", "box_blur:radius=0", "invert")) == [(1,), (2,)]
    assert screen.draw(steps("sobel:gain=2", "box_blur:radius=0", "invert")) == [(0,), (1,), (2,)]
    other = Image(255 - IMAGE.pixels)
    assert screen.draw(steps("sobel:gain=2", "box_blur:radius=0", "invert"), other)[0] == (0,)


def test_neighbouring_point_filters_fuse_and_give_what_they_would_apart(screen):
    stack = steps("exposure:stops=1", "invert:opacity=0.2", "sepia", "vignette:enabled=no", "flip")
    screen.prepare(stack)
    assert screen.draw(stack) == [(0, 1, 2, 3), (4,)]
    apart = Image(IMAGE.pixels.astype(np.float32) / 255)
    for step in stack:
        apart = render_still(screen.engine, apart, (step,))
    assert np.abs(screen.pixels[..., :3] - apart.pixels.clip(0, 1) * 255).max() <= 0.51


def test_a_changed_lut_is_not_taken_from_the_cache(screen, tmp_path):
    path = tmp_path / "look.cube"
    stack = steps(f"lut:file={path}", "flip")
    for text in SWAP, SWAP.replace("1.0", "0.25"):
        path.write_text(text)
        assert screen.draw(stack) == [(0,), (1,)]
    assert screen.pixels[..., :3].max() == 64


def test_a_step_that_cannot_run_leaves_the_renderer_usable(screen):
    with pytest.raises(FilterError, match="crop is empty"):
        screen.draw(steps("sobel", "crop:x=500"))
    screen.draw(steps("sobel", "crop:x=5"))
    assert screen.pixels.shape == (52, 135, 4)


# An overlay's size is a node of its own, which a drag replaces.
_DRAGGED = [name for name, kind in by_name().items() if kind.parameters and name != "overlay"]


@pytest.mark.parametrize("name", _DRAGGED)
def test_a_prepared_drag_compiles_and_allocates_nothing(device, name, monkeypatch):
    if device.name == "Emulated card":
        device = type(device)()
        monkeypatch.setattr(device, "load", _counting_only(device))
    screen, filter = Screen(CudaEngine(device)), typical(by_name()[name])
    screen.prepare((Step(filter),))
    screen.only_draw((Step(filter),))
    before = device.counts.copy()
    for dragged in filter.sweep(traits_of(IMAGE), 23):
        screen.only_draw((Step(dragged),))
    screen.renderer.close()
    assert device.counts["kernels"] == before["kernels"]
    # A new size needs a new result.
    assert device.counts["allocations"] == before["allocations"] or filter.changes_size


def _counting_only(device):
    def load(program):
        device.counts["kernels"] += 1
        return lambda *launch: None

    return load


def test_the_next_image_gives_back_what_a_longer_stack_held(emulated_device):
    def blocks_after(*stacks):
        screen = Screen(CudaEngine(emulated_device))
        for stack in stacks:
            screen.only_draw(stack, Image(IMAGE.pixels))
        sizes = sorted(size for _, size in emulated_device.blocks.values())
        screen.renderer.close()
        return sizes

    short, long = steps("flip", "flip"), steps(*["flip"] * 6)
    assert blocks_after(long, short) == blocks_after(short)


def test_a_step_that_came_and_went_gives_back_its_working_memory(emulated_device):
    screen, light, heavy = Screen(CudaEngine(emulated_device)), steps("sobel"), steps("clahe")
    deep = Image(IMAGE.pixels.astype(np.uint16) * 257)

    def held_after_light():
        screen.prepare(light)
        screen.only_draw(light, deep)
        return sum(size for _, size in emulated_device.blocks.values())

    before = held_after_light()
    screen.only_draw(heavy, deep)
    screen.prepare(heavy)
    assert held_after_light() < 2 * before
    screen.renderer.close()


def test_a_run_of_images_through_one_stack_allocates_once(emulated_device):
    screen, stack = Screen(CudaEngine(emulated_device)), steps("flip", "invert", "flip")
    screen.only_draw(stack)
    before = emulated_device.counts["allocations"]
    for _ in range(3):
        screen.only_draw(stack, Image(IMAGE.pixels))
    assert emulated_device.counts["allocations"] == before


def test_a_full_card_first_costs_the_cache_and_then_says_so(emulated_device):
    screen, stack = Screen(CudaEngine(emulated_device)), steps(*["flip"] * 9)
    emulated_device.capacity = 5 * IMAGE.pixels.size // 3 * 16
    screen.only_draw(stack)
    assert np.array_equal(screen.pixels, as_rgba(IMAGE.pixels[:, ::-1]))
    screen.renderer.close()
    emulated_device.capacity //= 4
    with pytest.raises(NotEnoughMemoryError):
        screen.only_draw(stack)
    assert not emulated_device.blocks


def test_the_cache_comes_back_after_a_failed_allocation(emulated_device):
    screen, room = Screen(CudaEngine(emulated_device)), emulated_device.capacity
    stack = steps(*["flip"] * 9)
    emulated_device.capacity = 5 * IMAGE.pixels.size // 3 * 16
    screen.only_draw(stack)
    emulated_device.capacity = room
    screen.only_draw(steps("median:radius=1") + stack)
    assert screen.draw(steps("median:radius=1", *["flip"] * 4, "sobel", *["flip"] * 4))[0] == (5,)


@pytest.mark.parametrize("step", ["guided:radius=2", "guided:radius=12,opacity=0.5"])
def test_the_inspector_s_floats_are_the_export_s(screen, step):
    image, probe = noise(37, 29, dtype=np.float32), Values(Region(0, 0, 37, 29))
    reading = screen.only_draw(steps(step), image, (probe,)).answers[probe]
    assert np.array_equal(reading.result, render_still(screen.engine, image, steps(step)).pixels)
    assert np.array_equal(reading.source, image.pixels)


@pytest.mark.parametrize("step", ["median:radius=1", "sobel", "gaussian_blur:sigma=9", "flip"])
@pytest.mark.parametrize("channels", [3, 4])
def test_a_drag_of_opacity_only_mixes(screen, step, channels):
    """Each frame equals the export, in which the Mix is fused into the filter's last kernel."""
    image, filter = noise(37, 29, channels), steps(step)[0].filter
    ran = [screen.draw((Step(filter, opacity=each),), image) for each in (0.9, 0.8, 0.7, 0.2)]
    assert [(0,) in indices for indices in ran] == [True, True, False, False]


def test_two_hundred_mixed_steps_are_no_harder_than_two(screen):
    stack = steps(*["flip:opacity=0.999"] * 200)
    assert len(screen.draw(stack, noise(9, 7))) == 200


def test_a_lut_is_uploaded_once_while_its_amount_is_dragged(emulated_device, monkeypatch):
    screen, uploads, upload = Screen(CudaEngine(emulated_device)), [], emulated_device.upload
    screen.only_draw(steps("lut"))
    monkeypatch.setattr(emulated_device, "upload", lambda *all: uploads.append(upload(*all)))
    for amount in 0.2, 0.4, 0.6:
        screen.only_draw(steps(f"lut:amount={amount}"))
    assert not uploads
    screen.draw(steps("lut:amount=0.8"))


def test_sobel_gives_the_same_bits_wherever_its_arrays_lie(engine):
    """OpenCV's `magnitude` rounds by the alignment of its memory."""
    pixels, results, ballast = picture("float32", 3), set(), []
    for shift in range(24):
        ballast.append(np.empty(pixels.size + 4 * shift, np.float32))
        moved = ballast[-1][-pixels.size :].reshape(pixels.shape)
        moved[:] = pixels
        results.add(render_still(engine, Image(moved), steps("sobel")).pixels.tobytes())
    assert len(results) == 1
