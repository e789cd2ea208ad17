"""A kernel that a frame waits for gets a quick build, which draws the same bits."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from culens import Image
from culens.edit.step import Step, parse_step
from culens.engine.cuda.engine import CudaEngine, shared_queue
from culens.engine.cuda.library import Library
from tests.filters.grid import by_name, settings, typical
from tests.filters.pictures import picture
from tests.filters.test_compiling import variants_of
from tests.support.rendering import render_still

FILTERS = by_name()


def assert_builds_agree(device, monkeypatch, filters, pixels, dtype):
    def rendered():
        engine, image = CudaEngine(device), Image(pixels)
        return [render_still(engine, image, (Step(filter),), dtype).pixels for filter in filters]

    def get_fastest(variant):
        fastest.load_fastest_build([variant])
        assert fastest.has(variant, optimised=True) == variant.kernel.heavy
        return fastest.get(variant)

    optimised, fastest = rendered(), Library(device)
    monkeypatch.setattr(device, "is_cached", lambda program: False)
    with shared_queue(device) as queue:
        monkeypatch.setattr(queue, "library", SimpleNamespace(get=get_fastest, find=fastest.find))
    for filter, quick, wanted in zip(filters, rendered(), optimised, strict=True):
        differing = np.count_nonzero(quick.view(np.uint8) != wanted.view(np.uint8))
        assert not differing, f"{filter}: by up to {np.abs(quick.astype(float) - wanted).max()}"


@pytest.mark.gpu
@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("device", ["gpu"], indirect=True)
@pytest.mark.parametrize(
    ("depth", "count", "dtype"),
    [
        ("uint8", 3, "uint8"),
        ("uint8", 4, "float32"),
        ("uint16", 3, "uint16"),
        ("float32", 4, "float32"),
    ],
)
def test_both_builds_give_the_same_bits(name, device, depth, count, dtype, monkeypatch):
    kind, is_thorough = FILTERS[name], depth == dtype != "uint16"
    filters = settings(kind) if is_thorough else [typical(kind), kind()]
    assert_builds_agree(device, monkeypatch, filters, picture(depth, count, (332, 141)), dtype)


@pytest.mark.parametrize("depth", ["uint8", "float32"])
def test_kernels_with_other_code_for_a_quick_build_agree(depth, emulated_device, monkeypatch):
    texts = "median:radius=1", "median:radius=3", "gaussian_blur"
    filters = [parse_step(text).filter for text in texts]
    assert_builds_agree(emulated_device, monkeypatch, filters, picture(depth, 3), depth)


@pytest.fixture
def library(emulated_device, monkeypatch):
    """With nothing on disk. In place of a launcher it gives the program."""
    emulated_device.caches_everything = False
    monkeypatch.setattr(emulated_device, "load", lambda program: program)
    return Library(emulated_device)


@pytest.fixture
def variant():
    return variants_of(FILTERS["sobel"])["map_stencil"]


def test_a_quick_build_serves_until_the_optimised_one_is_asked_for(library, variant):
    library.load_fastest_build([variant])
    assert library.has(variant)
    assert library.get(variant).quick
    library.get_all([variant])
    library.load_fastest_build([variant])
    assert not library.get(variant).quick


def test_the_variant_longest_unwanted_gives_way(library, variant, monkeypatch):
    monkeypatch.setattr("culens.engine.cuda.library._MOST_LOADED", 2)
    first, second, third = (variant._replace(byte_count=count) for count in (8, 16, 24))
    for each in first, second, first, third:
        library.get(each)
    assert [library.has(each) for each in (first, second, third)] == [True, False, True]


def test_kernels_that_give_way_are_unloaded_and_come_back(device, monkeypatch):
    def rendered():
        stack = tuple(map(parse_step, ("sobel", "gaussian_blur:sigma=9", "median:radius=1")))
        return render_still(CudaEngine(device), Image(picture()), stack, "uint8").pixels

    wanted = rendered()
    monkeypatch.setattr("culens.engine.cuda.library._MOST_LOADED", 1)
    with shared_queue(device) as queue:
        monkeypatch.setattr(queue, "library", Library(device))
    loads, held = [], []
    for _ in range(3):
        assert np.array_equal(rendered(), wanted)
        loads.append(device.counts["kernels"])
        held.append(len(getattr(device, "_functions", ())))
    assert loads[0] < loads[1] < loads[2]
    assert held[2] <= held[0]


def test_outside_a_frame_the_build_is_optimised(library, variant):
    assert not library.get(variant).quick


def test_the_fastest_build_is_the_one_on_disk(library, variant, emulated_device):
    emulated_device.caches_everything = True
    library.load_fastest_build([variant])
    assert library.has(variant, optimised=True)


@pytest.mark.parametrize(
    ("name", "kernel"), [("nl_means", "nl_means"), ("lens_blur", "disc_by_chords")]
)
def test_a_kernel_that_can_run_for_long_gets_no_quick_build(library, name, kernel):
    library.load_fastest_build([heavy := variants_of(FILTERS[name])[kernel]])
    assert not library.get(heavy).quick


def test_the_fastest_build_does_not_wait_for_the_optimised_build(library, variant, emulated_device):
    started, drawn = threading.Event(), threading.Event()

    def load(program):
        if not program.quick:
            started.set()
            assert drawn.wait(60)
        return program

    emulated_device.load = load
    with ThreadPoolExecutor(1) as background:
        upgrade = background.submit(library.get_all, [variant])
        assert started.wait(60)
        library.load_fastest_build([variant])
        assert library.get(variant).quick
        drawn.set()
        upgrade.result()
    assert not library.get(variant).quick
