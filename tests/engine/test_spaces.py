"""A step gets the numbers of its space, and clips none of them."""

from dataclasses import replace

import numpy as np
import pytest

from culens import Image, Step, python_filter
from culens.edit.step import as_step, parse_step, step_from_record, step_record, step_text
from culens.engine.cpu import CpuEngine
from culens.engine.cuda.launching import rehearse
from culens.engine.native import traits_of
from culens.engine.node import pending
from culens.engine.plan import plan
from culens.engine.spaces import Convert
from culens.files import profiles
from culens.filters.colour.white_balance import WhiteBalance
from culens.filters.framework.blend import BLEND_MODES
from culens.model.colour import SRGB, Signal, converted
from culens.model.errors import UsageError
from culens.model.image import Metadata
from tests.filters.grid import by_name, typical
from tests.filters.pictures import picture
from tests.support.rendering import render_still

FILTERS = by_name()
_2020 = 0.708, 0.292, 0.170, 0.797, 0.131, 0.046, 0.3127, 0.3290
WIDE = profiles.encoding_for(profiles.described(_2020, 1.8))
LINEAR, PQ = SRGB.linearised(), replace(WIDE.linearised(), signal="pq")
PHOTOGRAPH = picture("float32", size=(48, 32)) * np.float32(0.9) + np.float32(0.05)
# Greys from below black to far above white, and colours that are too bright or too strong.
BEYOND = np.float32(
    [[v] * 3 for v in (-0.2, 0, 0.3, 1, 1.5, 6)] + [[3, 1.2, 0.4], [0.9, -0.2, 0.1]]
)
BEYOND = BEYOND[None].repeat(16, axis=0).repeat(16, axis=1)
MIDDLES = np.s_[8, 8::16]
HALF = {"parts": [{"kind": "linear", "from": [0.3, 0], "to": [0.6, 0]}]}
REDS = {"parts": [{"kind": "range", "channel": "hue", "stops": [0, 30, 70, 110]}]}
_NEUTRAL = """
brightness_contrast exposure levels white_balance hue_saturation color_mixer color_grade
tone dehaze sepia:amount=0 grain:amount=0 vignette:amount=0 lut:amount=0 unsharp_mask:amount=0
local_contrast:detail=0 median:radius=0 morphology:radius=0 gaussian_blur:sigma=0 box_blur:radius=0
lens_blur:radius=0 rotate:degrees=0 crop resize perspective lens_correction
swirl:angle=0 heal
"""
NEUTRAL = [
    *_NEUTRAL.split(),
    "curves:points=0 0; 1 1",
    "curves:points=0 0; 0.4 0.4; 1 1,channel=luminance",
]
# Their purpose is a result within 0…1, or one that is no picture of the same light.
BOUNDED = "tone_map auto_levels posterize threshold otsu colormap canny sobel laplacian emboss"


def encoded(pixels, encoding):
    return Image(pixels, _metadata=Metadata(encoding=encoding))


def run(engine, image, *steps):
    image = image if isinstance(image, Image) else Image(image)
    return render_still(engine, image, tuple(map(as_step, steps))).pixels


def look(engine, encoding, *steps):
    """What the steps make of a copy of the photograph in that encoding, as sRGB."""
    copy = encoded(converted(PHOTOGRAPH, SRGB, encoding), encoding)
    return converted(run(engine, copy, *steps), encoding, SRGB)


def cube(path, function, size=5):
    nodes = np.indices((size,) * 3)[::-1].reshape(3, -1).T / (size - 1)
    np.savetxt(path, function(nodes), "%.6f", header=f"LUT_3D_SIZE {size}", comments="")
    return f"lut:file={path}"


def conversions(image, *steps):
    """How many run in each node."""
    order = pending(plan(tuple(map(as_step, steps)), traits_of(image)))
    runs = [getattr(node.operation, "steps", ()) for node in order]
    return [sum(each.runs for each in own if isinstance(each.filter, Convert)) for own in runs]


def test_a_space_is_written_and_read():
    step = parse_step("gaussian_blur:@space=light")
    assert step == Step("gaussian_blur", space="light") == parse_step(step_text(step))
    assert step_from_record(step_record(step)) == step != Step("gaussian_blur")
    assert [Step(name).space for name in ("tone", "lut", "crop")] == ["light", "display", "source"]
    with pytest.raises(UsageError, match="space"):
        Step("invert", space="lab")


def test_a_profile_gives_the_matrix_of_its_standard():
    bt_2087 = [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
    np.testing.assert_allclose(WIDE.to_srgb(), bt_2087, atol=1e-3)


@pytest.mark.parametrize("name", [name for name in FILTERS if FILTERS[name]._space != "source"])
def test_a_filter_looks_alike_in_every_encoding(name):
    step, engine = Step(typical(FILTERS[name])), CpuEngine()
    for encoding in LINEAR, WIDE:
        errors = np.abs(look(engine, encoding, step) - run(engine, PHOTOGRAPH, step))
        assert np.percentile(errors, 99.5) < 1e-3  # a pixel at a threshold may fall either way


@pytest.mark.parametrize("encoding", [LINEAR, WIDE], ids=["linear", "wide"])
def test_a_stack_with_masks_and_blend_modes_looks_alike(engine, encoding):
    steps = (
        "exposure:stops=-1,opacity=0.5",
        Step("white_balance:temperature=4000", mask=REDS),
        Step("tone:shadows=0.5", mask=HALF),
        "gaussian_blur:sigma=1,@space=light",
        Step("unsharp_mask", blend="soft_light", opacity=0.7),
        Step("curves", blend="luminosity"),
        "levels:gamma=1.2,enabled=false",
        "sepia:amount=0.3",
    )
    wanted = run(CpuEngine(), PHOTOGRAPH, *steps)
    np.testing.assert_allclose(look(engine, encoding, *steps), wanted, atol=1e-3)


def test_a_function_gets_the_space_that_its_step_names():
    seen = []
    spy = python_filter(lambda colour: seen.append(colour.copy()) or colour)
    for space in "light", "display", "source":
        np.testing.assert_allclose(
            look(CpuEngine(), WIDE, Step(spy(), space=space)), PHOTOGRAPH, atol=1e-5
        )
    wanted = [converted(PHOTOGRAPH, SRGB, each) for each in (LINEAR, SRGB, WIDE)]
    np.testing.assert_allclose(seen, wanted, atol=1e-5)


def test_source_and_data_get_the_numbers_as_they_are(engine):
    light = np.full((4, 4, 3), 0.25, "f4")
    measured = Image(light, linear=True, _metadata=Metadata(display_range=(0, 0.3)))
    assert run(engine, measured, "invert") == pytest.approx(0.75)
    assert run(engine, encoded(light, PQ), "invert:@space=source") == pytest.approx(0.75)
    assert run(engine, light * 8, "levels:gamma=2,@space=source") == pytest.approx(1)
    hue = run(
        engine,
        encoded(PHOTOGRAPH, replace(SRGB, primaries=WIDE.primaries)),
        bare := Step("invert", space="source", mask=REDS),
    )
    np.testing.assert_array_equal(hue, run(engine, PHOTOGRAPH, bare))


@pytest.mark.parametrize("name", ["clahe", "equalize"])
def test_histogram_steps_in_source_count_what_is_past_white_as_white(engine, name):
    greys, bare = PHOTOGRAPH[..., 1:2].repeat(3, axis=2) * 2, Step(name, space="source")
    wanted = run(engine, greys.clip(0, 1), name)
    np.testing.assert_allclose(run(engine, greys, bare), wanted, atol=1e-6)
    half = run(engine, greys, Step(bare.filter, space="source", opacity=0.5))
    np.testing.assert_allclose(half, (greys + wanted) / 2, atol=1e-6)
    assert run(engine, greys, name).max() > 1.2


def test_conversions_are_fused_and_only_where_needed():
    steps = "exposure:stops=1", "curves", "dehaze:amount=1", "local_contrast", "sepia", "flip"
    assert conversions(Image(PHOTOGRAPH), *steps) == [0] * 5
    assert conversions(encoded(PHOTOGRAPH, WIDE), *steps) == [1, 0, 0, 1, 0]
    assert conversions(encoded(PHOTOGRAPH, WIDE), "exposure:stops=1", "tone:shadows=1") == [0, 0]


def test_the_first_move_of_a_slider_needs_no_other_kernel():
    traits = traits_of(encoded(PHOTOGRAPH, WIDE))
    steps = "levels", "levels:gamma=2", "levels:gamma=2,enabled=false"
    nodes = [plan((Step("exposure"), Step(step)), traits)[-1] for step in steps]
    assert len({tuple(rehearse(node).variants) for node in nodes}) == 1


def test_a_long_run_of_conversions_fits_a_kernel(engine):
    steps = ["lut:amount=0.1", "white_balance:tint=0.01"] * 8
    np.testing.assert_allclose(
        look(engine, WIDE, *steps), run(CpuEngine(), PHOTOGRAPH, *steps), atol=1e-3
    )


def test_what_a_mask_leaves_out_keeps_every_bit(engine):
    steps = Step("curves", mask=HALF), Step("unsharp_mask", mask="above")
    result = run(engine, encoded(PHOTOGRAPH, WIDE), *steps)
    assert (result[:, 30:] == PHOTOGRAPH[:, 30:]).all()
    assert (result[:, :10] != PHOTOGRAPH[:, :10]).mean() > 0.9


@pytest.mark.parametrize("step", NEUTRAL)
def test_a_neutral_step_changes_nothing(step):
    counts = np.rint(BEYOND * 999_983).astype("i4")
    for image in Image(BEYOND), encoded(BEYOND, WIDE), encoded(BEYOND, PQ), Image(counts):
        np.testing.assert_allclose(run(CpuEngine(), image, step), image.pixels, 0, 1e-12)


@pytest.mark.parametrize("name", [name for name in FILTERS if name not in BOUNDED.split()])
def test_no_filter_clips(name):
    """Greys beyond white and black stay apart, and a colour outside sRGB stays finite."""
    step = Step(typical(FILTERS[name]))
    for low, high in (1.5, 3), (-0.5, -0.2):
        low, high = (run(CpuEngine(), np.full((32, 48, 3), v, "f4"), step) for v in (low, high))
        assert np.median(np.abs(high - low)) > 0.05
    assert np.isfinite(run(CpuEngine(), encoded(BEYOND.clip(0), WIDE), step)).all()


@pytest.mark.parametrize(
    "step",
    ["levels:gamma=1.3", "curves", "curves:channel=luminance", "lut", "equalize", "clahe"],
)
def test_what_lies_beyond_white_is_alike_on_every_engine(engine, step):
    result = run(engine, BEYOND, step)
    np.testing.assert_allclose(result, run(CpuEngine(), BEYOND, step), atol=1e-4)
    assert result[MIDDLES][5].min() > 5


@pytest.mark.parametrize(
    "step", ["median:radius=1", "median:radius=5", "morphology:operation=open"]
)
@pytest.mark.parametrize("depth", ["uint8", "uint16"])
def test_a_rank_filter_keeps_what_a_step_took_beyond_the_type(engine, step, depth):
    pixels = picture(depth, size=(48, 32))
    there, back = "brightness_contrast:contrast=0.5", "brightness_contrast:contrast=-0.5"
    found = run(engine, pixels, there, step, back).astype(int)
    assert np.abs(found - run(CpuEngine(), pixels, step)).max() <= 1


@pytest.mark.parametrize("mode", BLEND_MODES)
def test_a_blend_mode_keeps_what_lies_beyond_white(engine, mode):
    step = Step("exposure:stops=0.5", blend=mode)
    result = run(engine, BEYOND, step)
    np.testing.assert_allclose(result, run(CpuEngine(), BEYOND, step), atol=1e-4)
    assert (result[MIDDLES][5] - result[MIDDLES][4]).min() > 0.5
    if mode in BLEND_MODES[-4:]:
        np.testing.assert_allclose(
            run(engine, BEYOND, Step("exposure", blend=mode)), BEYOND, atol=1e-4
        )


def test_a_table_goes_on_past_its_edge(engine, tmp_path):
    grey = cube(tmp_path / "grey.cube", lambda nodes: nodes.mean(1, keepdims=True).repeat(3, 1))
    np.testing.assert_allclose(run(engine, BEYOND, grey)[..., 1], BEYOND.mean(2), atol=1e-4)
    same = cube(tmp_path / "same.cube", lambda nodes: nodes, 4)
    np.testing.assert_array_equal(run(engine, encoded(BEYOND, PQ), same), BEYOND)


@pytest.mark.parametrize(("kind", "white"), [("pq", 0.5807), ("hlg", 0.75)])
def test_a_table_gets_the_signal_of_hdr(engine, tmp_path, kind, white):
    halving, signal = cube(tmp_path / "a.cube", lambda nodes: nodes / 2), Signal(signal=kind)
    assert signal.encode(np.ones(1)) == pytest.approx(white, abs=1e-4)
    image = encoded(signal.decode(PHOTOGRAPH), replace(PQ, signal=kind))
    np.testing.assert_allclose(
        signal.encode(run(engine, image, halving)), PHOTOGRAPH / 2, atol=1e-4
    )
    mapped = [run(engine, image, "tone_map", *more) for more in ([], [halving])]
    plain, halved = (converted(each, PQ, SRGB) for each in mapped)
    np.testing.assert_allclose(halved, plain / 2, atol=1e-3)


@pytest.mark.parametrize("operator", ["reinhard", "sigmoid"])
def test_the_tone_map_keeps_a_colour_outside_srgb(engine, operator):
    green = encoded(np.full((4, 4, 3), (0.01, 0.2, 0.01), "f4"), PQ)
    result = run(engine, green, f"tone_map:operator={operator}")[0, 0]
    assert result[0] / result[1] < 0.2  # sRGB's own green has 0.36


def test_a_picked_grey_becomes_grey_in_wide_primaries():
    colour = np.full((1, 1, 3), (0.5, 0.47, 0.42), "f4")
    result = run(CpuEngine(), encoded(colour, WIDE), WhiteBalance.neutralising(colour[0, 0], WIDE))
    assert np.ptp(result) < 1e-3
