"""NVRTC compiles every kernel for an old card and a new one. It needs no card for that."""

import functools
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from culens import Image
from culens.edit.step import Step, parse_step
from culens.engine import data_channel, light
from culens.engine.cuda import arrays, compiler, layout
from culens.engine.cuda.compiler import INCLUDE_FOLDER
from culens.engine.cuda.launching import Rehearsal, function_on_cuda, rehearse, stand_in
from culens.engine.cuda.video import convert, convert_to_yuv
from culens.engine.masks import stage
from culens.engine.measuring import on_cuda
from culens.engine.measuring.questions import Counts, Painting, Pair
from culens.engine.node import pending
from culens.engine.plan import plan
from culens.engine.scopes import Scope, vertices_on_cuda
from culens.engine.screen import halve_frame, reduce_to_screen, screen_target
from culens.engine.sinks import Screen
from culens.engine.tiles import tile_of
from culens.filters.algorithms.interpolation import Interpolate
from culens.filters.framework import Traits
from culens.filters.framework.analysis import Analysis, analysing
from culens.filters.framework.blend import BLEND_MODES
from culens.model.colour import SRGB, Signal
from culens.model.placement import Placement, Region
from culens.model.samples import FLOAT32, UINT8
from culens.model.yuv import BT_2020, Sampling
from tests.edit.masks.examples import RADIAL, every_stage, mask
from tests.filters.grid import by_name, settings
from tests.filters.sanitized_run import raw_plans, video_frames
from tests.support.platforms import CACHE_FOLDER

FILTERS = by_name()


def variants_of(kind):
    """One variant of each kernel that the filter launches."""
    found = {}
    for depth, alpha in (UINT8, False), (FLOAT32, True):
        traits = Traits(640, 480, 3, alpha, depth, SRGB, emits_light=alpha)
        for filter in settings(kind):
            step = Step(filter, opacity=0.5 if kind.name == "flip" else 1)
            node = pending(plan((step,), traits))[-1]
            for variant in rehearse(node, stand_in(node.traits, depth)).variants:
                found.setdefault(variant.kernel.name, variant)
    return found


@functools.cache
def assert_compiles(variant):
    architectures = compiler.supported_architectures()
    # The two builds differ only in how hard they optimise, so each card gets one of them.
    builds = {min(architectures): False, max(architectures): not variant.kernel.heavy}
    for architecture, quick in builds.items():
        program = variant.program(quick)
        # Named by the program's text and headers, the card, NVRTC's version and its options.
        passed = CACHE_FOLDER / "compiled" / compiler.cache_path(program, architecture).name
        if not passed.exists():
            assert compiler.compile_cubin(program, architecture).code[:4] == b"\x7fELF"
            passed.parent.mkdir(parents=True, exist_ok=True)
            passed.touch()


@pytest.mark.parametrize("name", FILTERS)
def test_compiles_for_an_old_card_and_a_new_one(name):
    for variant in variants_of(FILTERS[name]).values():
        assert_compiles(variant)


def variants_around_filters():
    """Of each way to treat missing values, with alpha and with data in its place."""
    variants, traits = {}, Traits(640, 480, 3, True, FLOAT32, SRGB, missing="nan")
    for text in "box_blur:opacity=0.5", "sobel", "rotate:degrees=5", "otsu", "sepia":
        own = traits._replace(alpha=False, data_channel=True) if text == "sobel" else traits
        variants |= rehearse(pending(plan((parse_step(text),), own))[-1]).variants
    within = Step("box_blur", mask=mask(RADIAL))
    variants |= rehearse(pending(plan((within,), traits))[-1]).variants
    variants |= rehearse(plan((Step(Interpolate()),), traits)[-1]).variants
    return variants | variants_in_a_tile()


def variants_in_a_tile():
    """Of the filter that needs a kernel of its own to use its analysis."""
    traits, analysis = Traits(640, 480, 3, False, UINT8, SRGB), Analysis()
    nodes = plan((parse_step("local_contrast"),), traits, Image(np.zeros((480, 640, 3), UINT8)))
    with analysing(analysis, in_tile=False):
        rehearse(nodes[-1])
    tile = tile_of(nodes, Region(300, 200, 9, 9), analyses={nodes[-1].key: (analysis, True)})
    with analysing(analysis, in_tile=True):
        return rehearse(tile.plan[-1]).variants


def variants_for_raw_files():
    variants = {}
    for nodes in raw_plans():
        for node in pending(nodes):
            variants |= rehearse(node).variants
    return variants


def test_the_kernels_around_filters_and_for_raw_files_compile():
    for variant in variants_around_filters() | variants_for_raw_files():
        assert_compiles(variant)


def test_the_settings_reach_every_kernel():
    around = (Path(module.__file__).with_suffix(".cu") for module in (light, data_channel))
    # A merge cannot be rehearsed, and has a test of its own.
    own = (path for path in INCLUDE_FOLDER.rglob("*.cu") if path.parent.name != "merges")
    paths = [*own, *around]
    sources = "".join(path.read_text() for path in paths)
    launched = {name for kind in FILTERS.values() for name in variants_of(kind)}
    launched |= {
        variant.kernel.name for variant in variants_around_filters() | variants_for_raw_files()
    }
    assert launched | {"run_custom"} == set(re.findall(r"^KERNEL (\w+)", sources, re.MULTILINE))


def test_the_kernels_of_masks_compile():
    variants, selected = {}, {"kind": "object", "points": [[0.5, 0.5]]}
    for depth, alpha in (UINT8, False), (FLOAT32, True):
        stack = (*every_stage("sky.png"), Step("invert", mask=mask(selected)))
        for node in pending(plan(stack, Traits(640, 480, 3, alpha, depth, SRGB))):
            variants |= rehearse(node).variants
    sources = "".join(path.read_text() for path in Path(stage.__file__).parent.glob("*.cu"))
    launched = {variant.kernel.name for variant in variants}
    assert launched > set(re.findall(r"^KERNEL (\w+)", sources, re.MULTILINE))
    for variant in variants:
        assert_compiles(variant)


@pytest.mark.parametrize("mode", BLEND_MODES)
def test_each_blend_mode_compiles(mode):
    traits = Traits(640, 480, 3, False, UINT8, SRGB)
    node = pending(plan((Step("invert", blend=mode, mask={"parts": []}),), traits))[-1]
    (variant,) = rehearse(node, stand_in(traits, UINT8)).variants
    assert_compiles(variant)


def test_conversions_and_what_lies_beyond_white_compile(tmp_path):
    (cube := tmp_path / "a.cube").write_text("LUT_1D_SIZE 2\n0 0 0\n0.5 0.5 0.5")
    wide = replace(SRGB.linearised(), primaries=((1.2, 0, 0), (-0.2, 1, 0), (0, 0, 1)), signal="pq")
    steps = f"lut:file={cube}", "median:radius=1", "tone_map", "tone:@blend=luminosity"
    stack = tuple(map(parse_step, steps))
    for node in pending(plan(stack, Traits(640, 480, 3, False, UINT8, wide))):
        for variant in rehearse(node).variants:
            assert_compiles(variant)


def test_the_engine_s_own_kernels_compile():
    need, traits = Rehearsal(), Traits(64, 48, 3, True, FLOAT32, SRGB)
    floats, array = stand_in(traits, FLOAT32), layout.contiguous(0, traits, np.dtype("f2"))
    layout.gather(need, array, floats)
    layout.scatter(need, floats, array)
    search = {"array": layout._record(array), "found": need.buffer("unsigned", 1)}
    need.launch(layout._FIND_MISSING, traits.size, width=64, height=48, **search)
    shown = screen_target(stand_in(traits, UINT8), traits, (0, 2), floats)
    reduce_to_screen(need, floats, shown, traits)
    need.launch(arrays._FIND_RANGE, traits.size, source=floats, ends=need.buffer("unsigned", 5))
    need.launch(arrays._STRETCH, traits.size, pixels=floats, low=0.0, scale=1.0, has_alpha=1)
    halve_frame(need, Screen(0, (64, 48), on_device=True, halvings=3))
    layout.copy_picked(need, array, Placement().picks(traits.size), array)
    plane, pair = need.scratch(traits.size, 1), Pair(traits, traits)
    for name in "absolute", "ssim", "flip":
        on_cuda.compare(need, pair, floats, floats, name, plane)
    wide = replace(SRGB.linearised(), primaries=((2, 0, 0), (0, 1, 0), (0, 0, 1)), signal="pq")
    hdr = traits._replace(encoding=wide, missing="nan")
    pair = Pair(traits, hdr, counts=(Counts(0.0, 255.0, True), None), exposures=(1.0, 2.0))
    on_cuda.survey_light(need, pair, floats, floats)
    on_cuda.compare(need, pair, floats, floats, "flip")
    reduce_to_screen(need, floats, screen_target(stand_in(traits, UINT8), hdr, (0, 5), None), hdr)
    on_cuda.survey(need, floats, traits)
    on_cuda.paint(need, plane, Painting("values"), stand_in(traits, UINT8))
    function_on_cuda(None, need, floats, floats, traits)
    convert(need, video_frames()[1], floats)
    planes = [np.empty((9, 9), np.uint16)] * 4
    convert_to_yuv(need, floats, Sampling(BT_2020, 10, (2, 2), Signal(signal="pq")), planes)
    layout.paste(need, floats, Region(0, 0, 9, 9), shown, Region(0, 0, 9, 9))
    for scope in Scope.HISTOGRAM, Scope.CLOUD:
        vertices_on_cuda(need, scope, floats, traits, (0, 1), need.buffer("float4", 1))
    assert len(need.variants) == 28
    for variant in need.variants:
        assert_compiles(variant)
