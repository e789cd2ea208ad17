"""Healing beyond the catalogue's tests: other solvers, geometry, order and awkward pixels."""

import cv2
import numpy as np
import pytest

from culens import Image
from culens.assets import SAMPLE
from culens.edit.step import Step, parse_step
from culens.engine.cpu import CpuEngine
from culens.engine.cuda.launching import Rehearsal, rehearse
from culens.engine.native import traits_of
from culens.engine.plan import plan
from culens.filters import Heal
from culens.model.image import Metadata
from tests.filters.grid import settings
from tests.filters.pictures import picture, unit
from tests.filters.references import healing
from tests.filters.tolerances import LEVEL
from tests.support.rendering import render_still

PHOTO = cv2.resize(cv2.imread(str(SAMPLE)), (240, 160), interpolation=cv2.INTER_AREA)
DISC = {"centre": [0.4, 0.3], "radius": 0.1, "from": [0.7, 0.4]}
WIRE = {"points": [[-0.1, 0.1], [0.5, 0.4], [1.1, 0.3]], "radius": 0.02, "from": [0.5, 0.3]}


def run(engine, pixels, *steps, depth="float32"):
    stack = tuple(
        parse_step(each) if isinstance(each, str) else Step(Heal(spots=each)) for each in steps
    )
    return render_still(engine, Image(pixels), stack, depth).pixels


def covered(spot, pixels):
    (spot,) = Heal(spots=[spot]).spots
    return healing.distances(spot, pixels.shape) <= spot.radius * (1 + 1e-9)


def scattered(count, seed=0):
    random = np.random.default_rng(seed)
    return [
        {
            "centre": random.random(2) * (1, 0.66),
            "radius": random.uniform(0.01, 0.06),
            "from": random.random(2) * (1, 0.66),
            "mode": random.choice(["heal", "clone"]),
        }
        for _ in range(count)
    ]


@pytest.mark.parametrize(
    ("spot", "most", "mean"),
    [
        (DISC, 1.5, 0.3),
        (DISC | {"softness": 0}, 5, 0.6),
        (DISC | {"centre": [0.02, 0.3]}, 13, 3.5),
        (WIRE, 6.5, 0.6),
        (WIRE | {"softness": 0}, 11, 0.8),
    ],
)
def test_the_membrane_is_near_a_direct_solution_of_laplace_s_equation(engine, spot, most, mean):
    faint = (0.5 + unit(PHOTO) / 32).astype(np.float32)  # so that no edge is strong
    exact = healing.heal(unit(faint), Heal(spots=[spot]), membrane=healing.laplace)
    errors = np.abs(run(engine, faint, [spot]) - exact)[covered(spot, PHOTO)] * 32 / LEVEL
    assert errors.max() <= most
    assert errors.mean() <= mean


@pytest.mark.parametrize(
    "place",
    [{"centre": [0.4, 0.3]}, {"points": [[0.3, 0.1], [0.3, 0.25], [0.4, 0.3], [0.3, 0.5]]}],
    ids=["disc", "stroke"],
)
def test_a_strong_edge_on_the_rim_does_not_smear(engine, place):
    y, x = np.indices((160, 240))
    pixels = np.where(x < 106, 0.8 - y / 2000, 0.1).astype(np.float32)
    spot = place | {"radius": 0.05, "from": [0.15, 0.33]}
    assert covered(spot, pixels)[:, 106].any()
    assert np.abs(run(engine, pixels, [spot]) - pixels)[:, :105].max() < LEVEL


def test_it_is_near_opencv_s_seamless_clone(engine):
    # OpenCV solves over the mask's box, which comes to the same where all around is smooth.
    y, x = np.indices((160, 240))
    pixels = np.dstack([60 + x / 2, 80 + y / 2, 170 - x / 4 - y / 4])
    pixels[np.hypot(x - 60, y - 80) < 12] = 20
    is_textured = np.hypot(x - 180, y - 70) < 22
    pixels[is_textured] += (PHOTO[is_textured] - PHOTO[is_textured].mean(axis=0)) / 2
    pixels = pixels.round().astype(np.uint8)
    spot = {"centre": [60.5 / 240, 80.5 / 240], "radius": 30 / 240, "softness": 0}
    spot["from"] = [180.5 / 240, 70.5 / 240]
    inside = covered(spot, pixels)
    patch, mask = np.roll(pixels, (10, -120), (0, 1)), inside.astype(np.uint8) * 255
    theirs = cv2.seamlessClone(patch, pixels, mask, (60, 80), cv2.NORMAL_CLONE)
    errors = np.abs(run(engine, pixels, [spot]) * 255 - theirs)[inside]
    assert np.abs(patch.astype(float) - theirs)[inside].mean() > 25
    assert errors.max() <= 3
    assert errors.mean() <= 0.7


def test_a_hard_clone_is_a_copy(engine):
    spot = DISC | {"mode": "clone", "softness": 0}
    moved = np.roll(PHOTO, (-24, -72), (0, 1))
    expected = np.where(covered(spot, PHOTO)[..., None], moved, PHOTO)
    assert np.array_equal(run(engine, PHOTO, [spot], depth="uint8"), expected)


@pytest.mark.parametrize("depth", ["uint8", "uint16", "float32"])
def test_nothing_changes_outside_the_radius(engine, depth):
    pixels = picture(depth, 4)
    if depth == "float32":
        pixels[::3, ::5, :3] = np.nan, -0.0, np.inf
    assert run(engine, pixels, [], depth=depth).tobytes() == pixels.tobytes()
    result = run(engine, pixels, [DISC, WIRE], depth=depth)
    inside = covered(DISC, pixels) | covered(WIRE, pixels)
    assert result[~inside].tobytes() == pixels[~inside].tobytes()
    assert (result[inside] != pixels[inside]).any(axis=1).mean() > 0.5


def test_spots_apply_in_order(engine):
    spots = [*scattered(12), WIRE, *scattered(12, seed=1)]
    together = run(engine, PHOTO, spots)
    assert np.array_equal(together, run(engine, PHOTO, *([spot] for spot in spots)))
    assert np.abs(together - run(engine, PHOTO, spots[::-1])).max() > 20 * LEVEL


@pytest.mark.parametrize(
    "engine", ["emulated", pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True
)
def test_the_engines_agree(engine):
    cases = [(picture("float32", 4), filter.spots) for filter in settings(Heal)]
    cases.append((PHOTO, [*scattered(30), WIRE, DISC | {"radius": 0.3}]))
    for pixels, spots in cases:
        errors = np.abs(run(engine, pixels, spots) - run(CpuEngine(), pixels, spots))
        assert errors.max() <= 6e-5


@pytest.mark.parametrize(
    ("geometry", "most"),
    [
        (["flip"], 0.002),
        (["rotate:degrees=90"], 0.002),
        (["crop:x=31,y=17,width=190,height=130", "rotate:degrees=-90", "flip"], 0.015),
        (["rotate:degrees=25"], 2),
        (["resize:scale=0.5"], 5),
    ],
)
def test_spots_stay_on_their_part_of_the_picture(engine, geometry, most):
    smooth = cv2.GaussianBlur(PHOTO, None, 3)
    stroke = {"points": [[0.3, 0.5], [0.5, 0.45]], "radius": 0.04, "from": [0.5, 0.175]}
    above, below = (
        run(engine, smooth, [DISC, stroke], *geometry),
        run(engine, smooth, *geometry, [DISC, stroke]),
    )
    assert np.abs(above - run(engine, smooth, *geometry)).max() > 40 * LEVEL
    assert np.abs(above - below).max() <= most * LEVEL


def test_a_disc_becomes_an_ellipse_below_an_unequal_resize(engine):
    # Each pixel's colour is its position, so a clone adds its offset to the colour.
    positions = np.dstack([*np.indices((160, 240))[::-1] + 0.5, np.zeros((160, 240))]) / 240
    positions = positions.astype(np.float32)
    geometry = "resize:width=400,height=120", "rotate:degrees=-40,fit=crop"
    spot = {"centre": [0.48, 0.32], "radius": 0.03, "from": [0.55, 0.36], "mode": "clone"}
    before = run(engine, positions, *geometry)[..., :2]
    shifts = run(engine, positions, *geometry, [spot | {"softness": 0}])[..., :2] - before
    away = np.linalg.norm(before - spot["centre"], axis=2)
    assert np.allclose(shifts[away < 0.0297], (0.07, 0.04), rtol=0, atol=1 / 240)
    assert (away < 0.0297).sum() > 150
    assert not shifts[away > 0.0303].any()


def test_spots_fit_the_same_picture_at_another_resolution(engine):
    large = cv2.GaussianBlur(PHOTO, None, 3).astype(np.float32) / 255
    small, healed = (
        cv2.resize(each, (120, 80), interpolation=cv2.INTER_AREA)
        for each in (large, run(engine, large, [DISC, WIRE]))
    )
    assert np.abs(small - healed).max() > 40 * LEVEL
    assert np.abs(run(engine, small, [DISC, WIRE]) - healed).max() <= 5 * LEVEL


def test_floats_are_not_clipped(engine):
    values = unit(PHOTO).astype(np.float32)
    for gain in 64, -8:
        result = run(engine, values * gain, [DISC, WIRE])
        assert np.allclose(result, run(engine, values, [DISC, WIRE]) * gain, rtol=0, atol=1e-4)


def test_missing_data_is_filled_and_never_copied(engine):
    pixels = np.full((160, 240, 1), 0.25, np.float32)
    pixels[:, 130:] = 0.75
    pixels[70:75, 60:100] = -9999  # from outside the spot to its centre
    pixels[100:104, 165:170] = 3e38  # in the patch
    spot = DISC | {"softness": 0.9}
    expected = np.where(covered(spot, pixels)[..., None], 0.25, pixels)
    assert np.allclose(run(engine, pixels, [spot]), expected, rtol=0, atol=1e-5)


def test_light_where_alpha_is_0_is_healed_as_light(engine):
    values = unit(PHOTO).astype(np.float32)
    glow = Image(np.dstack([values, 0 * values[..., 0]]), _metadata=Metadata(emits_light=True))
    result = render_still(engine, glow, (Step(Heal(spots=[DISC])),)).pixels
    assert np.array_equal(result[..., :3], run(engine, values, [DISC]))


def test_the_kernels_for_any_spots_are_prepared_before_the_first():
    def node(spots):
        return plan((Step(Heal(spots=spots)),), traits_of(Image(PHOTO)))[-1]

    empty = node([])
    (swept,) = empty.operation.filter.sweep(empty.traits)
    empty.operation = empty.operation._replace(filter=swept)
    for spots in [DISC], [WIRE], scattered(40):
        assert rehearse(node(spots)).variants.keys() == rehearse(empty).variants.keys()


def test_spots_that_lie_apart_share_their_launches(monkeypatch):
    launches = []
    monkeypatch.setattr(Rehearsal, "_enqueue", lambda _, kernel, *rest: launches.append(kernel))
    traits = traits_of(Image(PHOTO))._replace(width=3840, height=2160)
    centres = [(0.05 + x / 10, 0.05 + y / 10) for x in range(10) for y in range(5)]
    spots = [{"centre": (x, y), "radius": 0.01, "from": (x + 0.03, y)} for x, y in centres]
    rehearse(plan((Step(Heal(spots=spots)),), traits)[-1])
    assert len(launches) == 5
