"""Both engines against reference.py."""

import cv2
import numpy as np
import pytest

import culens
from culens import Image, Step
from tests.edit.masks import reference
from tests.edit.masks.examples import BRUSH, LINEAR, RADIAL, RANGE, colours, mask, values_of, whiten
from tests.support.custom import save_filter, shifted
from tests.support.device_arrays import OnCard, from_card
from tests.support.rendering import render_still

# A mask is stored in 16 bits, so half of that step is the least error.
EXACT, BLURRED = 2e-5, 5e-5
HUE = {"kind": "range", "channel": "hue"}
MASKS = {
    "no parts": mask(),
    "linear": mask(LINEAR),
    "radial": mask(RADIAL),
    "hard radial": mask(RADIAL | {"softness": 0}),
    "brush": mask(BRUSH),
    "empty brush": mask({"kind": "brush", "strokes": [], "invert": True}),
    "lightness": mask(RANGE),
    "chroma": mask({"kind": "range", "channel": "chroma", "stops": [0.05, 0.15, 0.2, 0.3]}),
    "hue": mask(HUE | {"stops": [60, 120, 150, 240]}),
    "hue below 0": mask(HUE | {"stops": [-70, -20, 10, 60]}),
    "hue above 360": mask(HUE | {"stops": [280, 340, 380, 440]}),
    "all ops": mask(LINEAR, RADIAL | {"op": "subtract"}, BRUSH, RANGE | {"op": "intersect"}),
    "first subtracts": mask(BRUSH | {"op": "subtract"}, LINEAR | {"op": "intersect"}),
    "first intersects": mask(RADIAL | {"op": "intersect", "invert": True}, invert=True),
    "two brushes": mask(BRUSH, BRUSH | {"strokes": BRUSH["strokes"][1:2], "op": "subtract"}),
}


def assert_near(found, wanted, tolerance):
    assert found.shape == wanted.shape
    assert (np.abs(found - wanted) / tolerance).max() <= 1


@pytest.mark.parametrize("size", [(93, 61), (48, 80)], ids=["wide", "tall"])
@pytest.mark.parametrize("name", MASKS)
def test_parts(engine, name, size):
    pixels = colours(*size)
    wanted = reference.mask_values(MASKS[name], pixels.astype(float))
    # The card's powers are approximate, and a faint colour's hue magnifies that.
    tolerance = 4e-5 if name == "chroma" else EXACT
    if "hue" in name:
        tolerance += 2e-6 / reference.oklch(pixels.astype(float))["chroma"]
    assert_near(values_of(engine, MASKS[name], pixels), wanted, tolerance)


def test_many_strokes_and_a_long_one(engine):
    random, pixels = np.random.default_rng(2), colours()
    walk = (0.4 + np.cumsum(random.normal(0, 0.01, (700, 2)), axis=0)).tolist()
    strokes = [{"points": walk, "radius": 0.03, "flow": 0.5}]
    for index in range(300):
        points = (random.uniform(0, 1, 2) + random.normal(0, 0.05, (3, 2))).tolist()
        strokes.append({"points": points, "radius": 0.05, "flow": 0.1, "erase": index % 3 == 0})
    given = mask({"kind": "brush", "strokes": strokes})
    assert_near(values_of(engine, given, pixels), reference.mask_values(given, pixels), EXACT)


@pytest.mark.parametrize("feather", [1e-9, 0.004, 0.04, 0.05, 0.2, 1])
def test_feather(engine, feather):
    pixels, given = colours(), mask(BRUSH, RANGE, feather=feather, invert=feather == 0.05)
    wanted = reference.mask_values(given, pixels.astype(float))
    assert_near(values_of(engine, given, pixels), wanted, BLURRED)


def test_a_hard_edge_counts_as_inside(engine):
    pixels, centre = np.zeros((40, 100, 3), np.float32), [0.305, 0.205]
    disc = {"kind": "radial", "centre": centre, "radii": [0.05, 0.05], "softness": 0}
    dab = {"kind": "brush", "strokes": [{"points": [centre], "radius": 0.05, "softness": 0}]}
    y, x = np.ogrid[-20:20, -30:70]
    for part in disc, dab:
        assert np.array_equal(values_of(engine, mask(part), pixels), x * x + y * y <= 25)


@pytest.mark.parametrize(
    ("channel", "stops", "wanted"),
    [
        ("lightness", [0.9, 0.9, 1, 1], [0, 0, 1, 1, 0]),
        ("lightness", [0, 0, 0, 0], [1, 0, 0, 0, 0]),
        ("chroma", [0, 0, 0, 0], [1, 1, 1, 1, 0]),
        ("hue", [0, 0, 360, 360], [0, 0, 0, 0, 1]),
    ],
)
def test_ranges_at_black_grey_white_and_beyond(engine, channel, stops, wanted):
    pixels = np.array([[[0] * 3, [0.5] * 3, [1] * 3, [900] * 3, [0.5, 0.5, 0.504]]], np.float32)
    given = mask({"kind": "range", "channel": channel, "stops": stops})
    changed = culens.apply(
        pixels, Step("curves:points=0 0.2; 1 0.2", mask=given), engine=engine.name
    )
    assert (changed != pixels).any(axis=2)[0].tolist() == wanted


def test_a_range_reads_its_step_s_input_and_linear_light(engine):
    pixels = colours()
    wanted = reference.mask_values(mask(RANGE), 1 - pixels.astype(float))
    assert_near(values_of(engine, mask(RANGE), pixels, "invert"), wanted, EXACT)
    wanted = reference.mask_values(mask(RANGE), pixels.astype(float), linear=True)
    assert_near(values_of(engine, mask(RANGE), Image(pixels, linear=True)), wanted, EXACT)


@pytest.mark.parametrize(
    "refine", [{"radius": 0.03}, {"radius": 0.08, "epsilon": 0.01, "contrast": 1}]
)
@pytest.mark.parametrize("is_grey", [False, True])
def test_refine_is_a_guided_filter_and_comes_before_feather_and_invert(engine, refine, is_grey):
    pixels = colours(64, 40, 1).repeat(3, axis=2) if is_grey else colours(64, 40)
    pixels, given = pixels * 0.9, mask(RADIAL | {"softness": 0.2})
    radius, epsilon = round(refine["radius"] * 64), refine.get("epsilon", 1e-4)
    fitted = reference.guided(
        reference.mask_values(given, pixels), pixels.astype(float), radius, epsilon
    )
    wanted = np.clip(0.5 + (fitted - 0.5) * refine.get("contrast", 2), 0, 1)
    assert_near(values_of(engine, given | {"refine": refine}, pixels), wanted, 4e-5)
    wanted = 1 - reference.ndimage.gaussian_filter(wanted, 2, mode="nearest")
    given |= {"refine": refine, "feather": 2 / 64, "invert": True}
    assert_near(values_of(engine, given, pixels), wanted, BLURRED)


def test_refine_at_a_reduced_size_snaps_to_an_edge_at_full_size(engine):
    pixels = np.full((21, 3001, 3), 0.2, np.float32)
    pixels[:, 1501:] = 0.3, 0.5, 0.8
    rough = mask({"kind": "linear", "from": [0.51, 0], "to": [0.49, 0]})
    snapped = values_of(engine, rough | {"refine": {"radius": 0.02}}, pixels)
    assert snapped[:, :1501].max() < 0.01
    assert snapped[:, 1501:].min() > 0.99


@pytest.mark.parametrize("mode", [*reference.SEPARABLE, *reference.NON_SEPARABLE])
def test_blend_modes(engine, mode):
    pixels = (colours(48, 30) * 1.4 - 0.2).clip(0, 1)
    pixels[:4] = pixels[:4, :, :1]
    pixels[4, :4] = [[0, 0, 0], [1, 1, 1], [1, 0, 0], [0.5, 0.25, 0.5]]
    other, given = "convolve:matrix=0 0 0; 0 0 0; 0 0 1", mask(LINEAR)
    filtered = culens.apply(pixels, other, engine=engine.name).astype(float)
    found = culens.apply(pixels, f"{other},@blend={mode}", engine=engine.name)
    assert_near(found, reference.mixed(pixels.astype(float), filtered, 1, mode), 2e-6)
    if mode in ("overlay", "hue"):
        found = culens.apply(
            pixels, Step(other, opacity=0.7, blend=mode, mask=given), engine=engine.name
        )
        amount = 0.7 * reference.mask_values(given, pixels)
        assert_near(found, reference.mixed(pixels.astype(float), filtered, amount, mode), EXACT)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize(
    ("text", "channels", "mode"),
    [
        ("exposure:stops=-1", 3, "normal"),
        ("vignette", 4, "normal"),
        ("sepia", 1, "color"),
        ("invert", 2, "luminosity"),
        ("gaussian_blur:sigma=1.5,@bleed=true", 4, "multiply"),
        ("sobel", 3, "screen"),
    ],
)
def test_a_step_follows_its_formula(engine, dtype, text, channels, mode):
    def unit(values):
        values = values / (1 if dtype == "float32" else np.iinfo(dtype).max)
        return values[..., [0, 0, 0, 1][: values.shape[2] + 2]] if values.shape[2] < 3 else values

    pixels, given = colours(92, 61, channels, dtype), mask(RADIAL, LINEAR)
    floats = unit(pixels).astype(float)
    filtered = culens.apply(floats.astype(np.float32), text, engine=engine.name).astype(float)
    wanted = reference.mixed(floats, filtered, 0.8 * reference.mask_values(given, floats), mode)
    step = Step(text, opacity=0.8, blend=mode, mask=given)
    found = unit(culens.apply(pixels, step, engine=engine.name))
    assert_near(found, wanted, {"uint8": 0.51 / 255, "uint16": 6e-5, "float32": 6e-5}[dtype])


@pytest.mark.parametrize("text", ["exposure:stops=2", "box_blur:radius=2", "swirl"])
def test_the_input_comes_through_bit_for_bit_where_the_mask_is_0(engine, text):
    given = mask(RADIAL, feather=0.01)
    outside = reference.mask_values(given, colours()) < 1e-7
    floats = colours(channels=4) * 3 - 1
    floats[0, :5, 0] = np.nan, np.inf, -np.inf, -0.0, 1e-42
    floats[1, :5, 3] = 0
    for pixels in floats, colours(dtype=np.uint8):
        found = culens.apply(pixels, Step(text, mask=given), engine=engine.name)
        assert found[outside].tobytes() == pixels[outside].tobytes()
        assert not np.array_equal(found[~outside], pixels[~outside])


def test_a_custom_filter_takes_a_mask(device):
    save_filter("shift")
    pixels = colours()
    found = culens.apply(pixels, Step("shift", blend="darken", mask=mask(BRUSH)), engine="cuda")
    amount = reference.mask_values(mask(BRUSH), pixels)
    assert_near(found, reference.mixed(pixels, shifted(pixels, 2), amount, "darken"), EXACT)


def moved_positions(*steps):
    """Where each pixel of the result lies in the source, by moving a picture of the positions."""
    p = reference.positions(93, 61)
    moved = culens.apply(np.dstack([p.real, p.imag, p.real]).astype("f4"), *steps, engine="cpu")
    return moved[..., 0].astype(float) + 1j * moved[..., 1]


CROP = "crop:x=11,y=7,width=70,height=45"


@pytest.mark.parametrize("steps", [[CROP], ["flip"], [CROP, "rotate:degrees=90", "flip:axis=both"]])
def test_a_mask_sticks_through_steps_that_move_pixels(engine, steps):
    pixels, given = colours(), MASKS["all ops"]
    wanted = culens.apply(pixels, whiten(given), *steps, engine=engine.name)
    assert_near(culens.apply(pixels, *steps, whiten(given), engine=engine.name), wanted, EXACT)
    owner = whiten(given, enabled=False)
    shared = culens.apply(pixels, owner, *steps, whiten("above"), engine=engine.name)
    assert np.array_equal(shared, wanted)


def turned(degrees, size):
    y, x = np.mgrid[: size[1], : size[0]]
    offsets = x + 0.5 - size[0] / 2 + 1j * (y + 0.5 - size[1] / 2)
    return (offsets * np.exp(-1j * np.radians(degrees)) + 93 / 2 + 61j / 2) / 93


def resized(size):
    y, x = np.mgrid[: size[1], : size[0]]
    return ((x + 0.5) * 93 / size[0] + 1j * (y + 0.5) * 61 / size[1]) / 93


@pytest.mark.parametrize(
    "step", ["rotate:degrees=17,fit=crop", "resize:width=200,height=50", "resize:scale=0.4"]
)
def test_a_mask_sticks_through_steps_that_resample(engine, step):
    pixels, given = colours() / 2, mask(LINEAR, BRUSH | {"op": "subtract"}, RADIAL)
    moved = culens.apply(pixels, step, engine=engine.name)
    p = turned(17, moved.shape[1::-1]) if "rotate" in step else resized(moved.shape[1::-1])
    for each, tolerance in (given, EXACT), (given | {"feather": 0.03}, BLURRED):
        wanted = reference.mask_values(each, moved, p)
        assert_near(values_of(engine, each, pixels, step), wanted, tolerance)
    wanted = reference.stretched(reference.mask_values(given, pixels), p, (93, 61))
    shared = values_of(engine, "above", pixels, whiten(given, enabled=False), step)
    assert_near(shared, wanted, 3e-5)


def test_above_is_the_nearest_own_mask_as_it_was_computed_there(engine):
    pixels = colours()
    before = whiten(mask(LINEAR), opacity=0), Step("invert", mask=mask(RANGE)), "sepia"
    found = values_of(engine, "above", pixels, *before, "exposure:stops=-1,@mask=above")
    assert_near(found, reference.mask_values(mask(RANGE), pixels.astype(float)), EXACT)


def test_a_shared_mask_is_0_in_the_corners_that_a_rotation_adds(engine):
    owner = whiten(mask(invert=True), enabled=False)
    found = values_of(engine, "above", colours() / 2, owner, "rotate:degrees=30")
    assert found[0, 0] == found[-1, -1] == 0
    assert found[len(found) // 2, 30:-30].min() > 0.9999


def test_a_file_gives_its_luminance_times_its_alpha_stretched_over_the_source(engine, tmp_path):
    culens.write(path := tmp_path / "sky.png", Image(stored := colours(20, 33, 4, np.uint8, 5)))
    plane = (stored[..., :3] / 255) @ (0.2126, 0.7152, 0.0722) * stored[..., 3] / 255
    for steps in [], [CROP, "flip"]:
        wanted = reference.stretched(plane, moved_positions(*steps), (93, 61))
        assert_near(values_of(engine, path, colours(), *steps), wanted, 3e-5)
    culens.write(path, Image(np.full((2, 2), 51, np.uint8)), overwrite=True)
    assert_near(values_of(engine, str(path), colours()), np.full((61, 93), 0.2), EXACT)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "uint16", "float16", "float32", "float64"])
def test_an_array_is_read_afresh_by_each_call(engine, dtype):
    largest = np.iinfo(dtype).max if "int" in dtype else 1
    array = (colours(channels=1)[..., 0].round(2 * (dtype != "bool")) * largest).astype(dtype)
    step, black = whiten(array), np.zeros((61, 93), np.float32)
    for _ in range(2):
        found = culens.apply(black, CROP, step, engine=engine.name)
        assert_near(found, array[7:52, 11:81].astype(float) / largest, EXACT)
        array[:] = array[::-1].copy()


def test_floats_in_an_array_are_clipped(engine):
    array = np.array([[-1, 0.5, 3, np.nan, np.inf]], np.float32)
    found = culens.apply(np.zeros((1, 5), np.float32), whiten(array), engine=engine.name)
    assert_near(found, np.array([[0, 0.5, 1, 0, 1]]), EXACT)


@pytest.mark.parametrize("is_boolean", [False, True])
def test_a_device_array_is_a_mask_for_an_image_on_either_side(device, is_boolean):
    pixels, planes = colours(dtype=np.uint8), colours() > 0.5 if is_boolean else colours()
    wanted = culens.apply(pixels, whiten(planes[..., 1]), engine="cuda")
    step = whiten(OnCard(device, planes, np.s_[..., 1]))
    assert np.array_equal(culens.apply(pixels, step, engine="cuda"), wanted)
    on_card = OnCard(device, pixels)
    before = device.counts["downloaded"]
    result = culens.apply(on_card, step)
    assert device.counts["downloaded"] == before
    assert np.array_equal(from_card(device, result), wanted)
    with pytest.raises(culens.CulensError, match=r"step 1: curves: .*device array.*CPU engine"):
        culens.apply(pixels, step, engine="cpu")


@pytest.mark.parametrize(
    "size", [(1, 1), (1, 9), pytest.param((40_000, 1), marks=pytest.mark.long_when_emulated)]
)
def test_the_thinnest_pictures(engine, size):
    given = mask({"kind": "brush", "strokes": [{"points": [[0, 0]], "radius": 9}]}, feather=0.001)
    pixels, owner = colours(*size) / 2, whiten(given | {"refine": {}}, enabled=False)
    assert values_of(engine, "above", pixels, owner, "flip").min() > 0.9999


@pytest.mark.parametrize("part", [LINEAR, RADIAL, BRUSH], ids=lambda part: part["kind"])
def test_a_mask_is_traced_back_through_a_perspective_and_a_lens(engine, part):
    moves = (
        "crop:x=3,y=2,width=88,height=57",
        "perspective:corners=0.2 0.1; 0.9 0.05; 0.95 0.9; 0.1 0.85",
    )
    moves += "flip", "lens_correction:distortion=0.8", "resize:scale=2,method=nearest"
    corners = Step(moves[1]).filter.corners
    y, x = (np.indices((114, 176)) + 0.5) / 2
    z, corner = x + 1j * y - complex(44, 28.5), complex(44, 28.5)
    z = z * (1 - 0.2 * abs(z / corner) ** 2) / (1 - 0.2 * abs(28.5 / corner) ** 2) + corner
    shares = np.dstack([1 - z.real / 88, z.imag / 57])
    matrix = cv2.getPerspectiveTransform(
        np.float32([(0, 0), (1, 0), (1, 1), (0, 1)]), np.float32(corners)
    )
    places = (cv2.perspectiveTransform(shares, matrix) * (88, 57) + (3, 2)) @ (1, 1j) / 93
    steps = (*map(Step, moves), Step("invert", mask=mask(part)))
    result = render_still(engine, Image(np.zeros((61, 93), np.float32)), steps).pixels
    assert (
        np.abs(
            result - reference.mask_values(mask(part), np.zeros((*places.shape, 3)), places)
        ).max()
        < 1e-4
    )
