"""Zoomed in, a renderer draws a region from what it has cached and measured before."""

import numpy as np
import pytest

from culens import Image, Step
from culens.engine.cuda.engine import CudaEngine
from culens.engine.cuda.layout import CardPixels
from culens.engine.native import traits_of
from culens.engine.plan import plan, result_traits
from culens.engine.sinks import HostArray, Screen, Strided
from culens.engine.tiles import tile_of
from culens.model.placement import Region
from culens.render.probes import Values
from culens.render.renderer import Pane, Renderer, Request, Result, Sinks
from culens.render.sources import Still
from tests.engine.test_regions import KINDS, PARTS
from tests.filters.pictures import picture
from tests.support.canvas import as_rgba, noise, steps
from tests.support.device_arrays import OnCard
from tests.support.rendering import render_still

SIZE, INNER = (523, 301), Region(301, 170, 90, 50)
ANALYSED = [
    "tone:shadows=0.8,highlights=-0.5",
    "local_contrast:detail=1,shadows=0.4",
    "dehaze:amount=0.6",
    "clahe:tiles=2",
    "equalize",
    "auto_levels:clip=4",
    "auto_levels:clip=0",
    "otsu",
]


class Zoomed:
    def __init__(self, engine):
        self.engine, self.renderer = engine, Renderer(engine)

    def draw(self, image, stack, region=None, probes=(), must_be_exact=False):
        """The pixels of the region, or of all."""
        width, height = size = result_traits(stack, traits_of(image)).size
        pixels = np.zeros((height, width, 4), np.uint8)
        self.result = Result(
            Request((Pane(Still(image), stack),), 0, probes, region, must_be_exact)
        )
        self.renderer.render(self.result, Sinks({0: Screen(pixels.ctypes.data, size, False)}))
        output = self.result.outputs[0]
        self.tile, self.ran = output.tile, [i for each in output.timings for i in each.indices]
        if not self.tile:
            return pixels[region.slices] if region else pixels
        width, height = self.tile.plan[-1].traits.size
        rows = pixels.reshape(-1, 4)[: width * height].reshape(height, width, 4)
        return rows[self.tile.kept.slices]

    def export(self, image, stack, dtype=np.uint8):
        return render_still(self.engine, image, stack, dtype).pixels

    def whole_steps(self):
        """Of those that ran."""
        whole = [i for node in self.tile.plan if not node.traits.window for i in node.indices]
        return sorted(set(whole) & set(self.ran))


@pytest.fixture
def zoomed(engine):
    made = Zoomed(engine)
    yield made
    made.renderer.close()


def photo(dtype=np.uint8, channels=3, size=SIZE):
    return Image(picture(np.dtype(dtype).name, channels, size=size))


@pytest.mark.parametrize("text", [*ANALYSED, "denoise"])
def test_a_step_gives_a_region_the_bits_of_the_whole_from_its_analysis(zoomed, text):
    is_emulated = zoomed.engine.description.startswith("Emulated")
    size = (1100, 40) if text == "denoise" else SIZE
    for kind in [KINDS[len(text) % 3]] if is_emulated else KINDS:
        image, stack = photo(*kind, size), steps(text)
        if kind[0] == np.float32:
            image.pixels[20:39, 280:330, :3] = -9999
        whole, values = zoomed.draw(image, stack), zoomed.export(image, stack, None)
        zoomed.draw(image, ())  # which drops the result, and not the analysis
        for region in (
            INNER._replace(y=size[1] // 2 + 1, height=9),
            Region(0, 0, 9, 5),
            Region(size[0] - 9, size[1] - 5, 9, 5),
        ):
            pixels = zoomed.draw(image, stack, region, (probe := Values(region),))
            assert zoomed.tile.is_exact
            assert zoomed.tile.plan[-1].traits.size != size
            assert np.array_equal(pixels, whole[region.slices]), (kind, region)
            read = zoomed.result.answers[probe].result
            assert read.tobytes() == values[region.slices].tobytes(), (kind, region)


def test_denoise_needs_little_of_its_margin_in_rows_too(zoomed):
    image, stack = photo(channels=1, size=(40, 900)), steps("denoise:strength=0.1")
    region, values = Region(0, 448, 40, 32), zoomed.export(image, stack, np.float32)
    tile = tile_of(plan(stack, traits_of(image), image), region)
    part = zoomed.engine.evaluate(tile.plan, HostArray(np.float32)).image.pixels
    assert part[tile.kept.slices].tobytes() == values[region.slices].tobytes()
    assert len(part) == 32 + 2 * 288


def test_a_drag_above_keeps_the_analyses_and_says_so(zoomed):
    image, below = photo(), steps(*ANALYSED[:3])
    before = zoomed.draw(image, (*steps("exposure:stops=0.01"), *below))[INNER.slices]
    stack = *steps("exposure:stops=-0.3"), *below
    wanted = as_rgba(zoomed.export(image, stack))[INNER.slices].astype(int)
    pixels = zoomed.draw(image, stack, INNER, (probe := Values(INNER),))
    assert (zoomed.tile.is_exact, zoomed.whole_steps()) == (False, [])
    assert zoomed.result.answers[probe] is None
    assert np.abs(pixels - wanted).mean() < np.abs(before - wanted).mean() / 3
    assert np.array_equal(zoomed.draw(image, stack, INNER, must_be_exact=True), wanted)


def test_local_contrast_follows_its_own_sliders_in_a_region(zoomed):
    image = photo()
    before = zoomed.draw(image, steps("local_contrast"))[INNER.slices]
    stack = steps("local_contrast:shadows=1,highlights=-1")
    wanted = as_rgba(zoomed.export(image, stack))[INNER.slices].astype(int)
    pixels = zoomed.draw(image, stack, INNER)
    assert not zoomed.tile.is_exact
    assert np.abs(pixels - wanted).mean() < np.abs(before - wanted).mean() / 3


@pytest.mark.parametrize(
    ("before", "after", "whole"),
    [
        (["tone:shadows=0.1"], ["tone:shadows=0.9"], []),
        (["auto_levels:clip=1"], ["auto_levels:clip=9"], []),
        (["clahe"], ["clahe:clip_limit=9"], []),
        (["clahe"], ["clahe:tiles=3"], [0]),
        (["invert", "rotate:degrees=3"], ["invert:opacity=0.9", "rotate:degrees=4"], []),
        (["flip:enabled=no", "equalize"], ["flip", "equalize"], [0, 1]),
        (["canny"], ["canny"], []),
        (["invert", "canny"], ["invert:opacity=0.9", "canny"], [0, 1]),
    ],
)
def test_only_what_cannot_run_in_the_region_runs_whole(zoomed, before, after, whole):
    image, stack = photo(), steps(*after, "box_blur:radius=1")
    zoomed.draw(image, steps(*before, "box_blur:radius=2"))
    pixels = zoomed.draw(image, stack, INNER)
    assert (zoomed.tile.is_exact, zoomed.whole_steps()) == (True, whole)
    assert np.array_equal(pixels, as_rgba(zoomed.export(image, stack))[INNER.slices])


def test_a_drag_in_a_region_reruns_only_its_own_step_and_those_after_it(zoomed):
    image, masked = photo(), Step("sobel", mask={"parts": PARTS, "feather": 0.004})
    for stops, ran in (1, [0, 1, 2, 3]), (2, [3]):
        stack = masked, *steps("crop:x=11,y=3", "box_blur:radius=1", f"exposure:stops={stops}")
        pixels = zoomed.draw(image, stack, INNER)
        assert (zoomed.ran, zoomed.whole_steps()) == (ran, [])
        assert np.array_equal(pixels, as_rgba(zoomed.export(image, stack))[INNER.slices])


def test_regions_take_no_more_of_the_card_than_whole_frames(device, monkeypatch):
    held, peaks, image, allocate, free = {}, [], photo(), device.allocate, device.free

    def counted(byte_count):
        held[address := allocate(byte_count)] = byte_count
        peaks[-1] = max(peaks[-1], sum(held.values()))
        return address

    monkeypatch.setattr(device, "allocate", counted)
    monkeypatch.setattr(device, "free", lambda address: (held.pop(address, 0), free(address)))
    for region in None, INNER:
        peaks.append(0)
        zoomed = Zoomed(CudaEngine(device))
        for at in range(7):
            stack = steps(f"exposure:stops=0.{at + 1}", *ANALYSED[:3])
            zoomed.draw(image, stack, region if at % 3 else None)
        zoomed.renderer.close()
        assert not held
    assert peaks[1] <= peaks[0]


def test_a_frame_on_the_card_is_cut_where_it_lies(device):
    zoomed, pixels, stack = Zoomed(CudaEngine(device)), photo().pixels, steps("box_blur:radius=1")
    array = OnCard(device, pixels, np.s_[:])
    strided = Strided(
        array.__cuda_array_interface__["data"][0], pixels.shape, pixels.strides, pixels.dtype
    )
    drawn = zoomed.draw(Image(CardPixels(device, strided, array)), stack, INNER)
    zoomed.renderer.close()
    assert zoomed.tile.plan[0].traits.size != SIZE
    assert np.array_equal(drawn, as_rgba(zoomed.export(Image(pixels), stack))[INNER.slices])


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["gpu"], indirect=True)
def test_a_screen_of_a_large_photograph_has_the_bits_of_the_whole(device):
    """Kernels choose their shapes by the size of the picture."""
    zoomed, image = Zoomed(CudaEngine(device)), noise(6000, 4000)
    stack = steps("denoise", "deconvolve", *ANALYSED[:4], "rotate:degrees=2", "resize:scale=0.9")
    whole = zoomed.draw(image, stack)
    zoomed.draw(image, ())
    for region in Region(2048, 1504, 1664, 1024), Region(0, 0, 1664, 1024):
        assert np.array_equal(zoomed.draw(image, stack, region), whole[region.slices])
        assert (zoomed.tile.is_exact, zoomed.whole_steps()) == (True, [])
    zoomed.renderer.close()
