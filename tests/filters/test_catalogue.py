"""Every filter in the registry, on every engine."""

import functools

import numpy as np
import pytest

from culens import Image
from culens.edit.step import Step, parse_step
from culens.engine.cpu import CpuEngine
from culens.engine.cuda.engine import CudaEngine
from culens.filters.framework import AveragingFilter, CompositeFilter
from culens.filters.framework.inputs import PlacedFilter
from tests.filters.grid import by_name, settings, typical
from tests.filters.pictures import SIZE, picture, premultiplied, unit
from tests.filters.references import REFERENCES
from tests.filters.references.families import colour_of
from tests.filters.references.maths import luma, white_level
from tests.filters.tolerances import ARITHMETIC, assert_near
from tests.support.rendering import render_still

FILTERS = by_name()
LAYOUTS = [(depth, count) for depth in ("uint8", "uint16", "float32") for count in (1, 2, 3, 4)]
SIZES = [(1, 1), (1, 37), (1103, 1), (3, 2), (33, 19)]
each_filter = pytest.mark.parametrize("name", FILTERS)


def cases(engines):
    """g++ builds each variant, so the test-only device gets one layout of each depth."""
    for engine in engines:
        for depth, count in LAYOUTS:
            if engine != "emulated" or (depth, count) in (
                ("uint8", 3),
                ("uint16", 1),
                ("float32", 4),
            ):
                marks = [pytest.mark.gpu] * (engine == "gpu")
                yield pytest.param(engine, depth, count, marks=marks)


def settings_for(name, engine, depth, count):
    """Every setting in the commonest layouts. On the card, in all of them."""
    kind = FILTERS[name]
    thorough = {"cpu": [("uint8", 1), ("uint8", 3), ("float32", 4)], "emulated": [("uint8", 3)]}
    is_thorough = engine == "gpu" or (depth, count) in thorough[engine]
    return settings(kind) if is_thorough else [typical(kind)]


def run(engine, pixels, *filters, opacity=1, depth=None):
    steps = tuple(Step(filter, opacity=opacity) for filter in filters)
    return render_still(engine, Image(pixels), steps, depth).pixels


def wanted(pixels, filter):
    return _reference(pixels.tobytes(), pixels.shape, pixels.dtype.name, filter)


@functools.cache
def _reference(content, shape, depth, filter):
    """The engines share it, since it takes longer than they do."""
    return REFERENCES[filter.name](
        unit(np.frombuffer(content, depth).reshape(shape)), filter, depth
    )


def picture_for(name, depth, count, size=SIZE):
    """A histogram gets no luminance halfway between two bins, where either bin would be right."""
    pixels = picture(depth, count, size)
    if name in ("clahe", "equalize", "otsu"):
        white, green = white_level(depth), pixels[..., int(count > 2)]
        levels = luma(colour_of(unit(pixels)))[..., 0] * white
        halfway = np.abs(levels % 1 - 0.5) < 3e-7 * white
        step = 0.25 / white if depth == "float32" else 1
        green[halfway] = np.abs(green[halfway].astype(float) - step)
    return pixels


def test_every_filter_has_a_reference_and_a_tolerance():
    assert len(FILTERS) == 58
    assert FILTERS.keys() == REFERENCES.keys() == ARITHMETIC.keys()


@each_filter
@pytest.mark.parametrize(
    ("engine", "depth", "count"), list(cases(["cpu", "emulated", "gpu"])), indirect=["engine"]
)
def test_matches_its_reference(name, engine, depth, count, request):
    pixels = picture_for(name, depth, count)
    before = pixels.copy()
    for filter in settings_for(name, request.node.callspec.params["engine"], depth, count):
        assert_near(run(engine, pixels, filter), wanted(pixels, filter), filter, depth, engine)
    assert np.array_equal(pixels, before)


@each_filter
@pytest.mark.parametrize(("depth", "count"), [("uint8", 3), ("float32", 4)])
def test_tiny_thin_and_odd_sizes(name, engine, depth, count):
    kind = FILTERS[name]
    widest = {p.name: p.maximum for p in kind.parameters if p.name in ("radius", "sigma", "length")}
    filters = [
        {"crop": kind(), "resize": parse_step("resize:scale=0.7").filter}.get(name, typical(kind))
    ]
    if widest and depth == "uint8":
        filters.append(kind(**widest))
    for size in SIZES:
        pixels = picture_for(name, depth, count, size)
        for filter in filters:
            assert_near(run(engine, pixels, filter), wanted(pixels, filter), filter, depth, engine)


@pytest.mark.gpu
@each_filter
@pytest.mark.parametrize("engine", ["gpu"], indirect=True)
def test_the_card_agrees_with_the_cpu_over_many_blocks_and_in_mid_stack(name, engine):
    for depth, count, size in ("uint8", 3, (1100, 141)), ("uint16", 4, (331, 270)):
        pixels = picture_for(name, depth, count, size)
        before, after = parse_step("flip").filter, parse_step("flip:axis=both").filter
        for filter in settings(FILTERS[name]) if depth == "uint8" else [typical(FILTERS[name])]:
            expected = unit(run(CpuEngine(), pixels, filter, depth="float32"))
            assert_near(run(engine, pixels, filter), expected, filter, depth, engine)
            # Spots follow the source through a flip, so theirs must be upright.
            is_placed = isinstance(filter, PlacedFilter)
            source, first = (pixels, [before] * 2) if is_placed else (pixels[:, ::-1], [before])
            result = run(engine, source, *first, filter, after)[::-1, ::-1]
            assert_near(result, expected, filter, depth, engine)


def test_a_deep_median_joins_its_tiles_and_batches(device, monkeypatch):
    monkeypatch.setattr("culens.filters.algorithms.sliding_median._PLANES_AT_ONCE", 3)
    pixels, filter = picture("uint16", 1, (190, 170)), FILTERS["median"](radius=50)
    pixels[:, :90] = 40000  # there a window holds every place of the median's byte
    assert np.array_equal(run(CudaEngine(device), pixels, filter), run(CpuEngine(), pixels, filter))


@each_filter
def test_hidden_colour_stays_hidden_and_alpha_follows_the_family(name, engine):
    filter, pixels = typical(FILTERS[name]), picture("float32", 4)
    result = run(engine, pixels, filter)
    if isinstance(filter, AveragingFilter | CompositeFilter) or name in ("heal", "overlay"):
        other = pixels.copy()
        other[pixels[..., 3] == 0, :3] = 50
        assert np.array_equal(premultiplied(run(engine, other, filter)), premultiplied(result))
    if not isinstance(filter, AveragingFilter) and filter.menu != "Geometry" and name != "overlay":
        assert np.array_equal(result[..., 3], pixels[..., 3])


@pytest.mark.parametrize("text", ["invert", "gaussian_blur", "sepia", "median", "flip"])
def test_opacity_blends_a_step_with_its_input(engine, text):
    pixels, filter = picture("uint8", 3), parse_step(text).filter
    result = run(engine, pixels, filter, opacity=0.3)
    expected = 0.7 * unit(pixels) + 0.3 * wanted(pixels, filter)
    assert np.abs(unit(result) - np.clip(expected, 0, 1)).max() <= 0.6 / 255
