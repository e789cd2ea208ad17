"""How spots are written and refused, and the search for their patches."""

import json

import numpy as np
import pytest

import culens
from culens.edit.step import Step, parse_step, step_from_record, step_record, step_text
from culens.filters import Heal
from culens.filters.algorithms.healing.search import find_offset, search_margin
from culens.filters.framework.spots import MOST_POINTS, MOST_SPOTS, Spot
from culens.model.errors import UsageError

DISC = {"centre": [0.1 + 0.2, 1 / 3], "radius": 0.01, "from": [0.5, -0.25]}
STROKE = {"points": [[0, 0], [0.1, 0.3], [0.4, 0.1]], "radius": 1e-5, "from": [1, 1]}


def test_dicts_values_and_text_give_the_same_filter():
    filter = Heal(spots=[Spot([(0.1 + 0.2, 1 / 3)], 0.01, (0.5, -0.25), "heal", 0.5)])
    assert {Heal(spots=[DISC]), Heal(spots=json.dumps([DISC])), filter.scaled(0.5)} == {filter}
    assert filter.changed(spots=[*filter.spots, STROKE]) == Heal(spots=[DISC, STROKE])
    assert Heal(spots=[STROKE]).spots[0].centre == (0.2, 0.15)


def test_presets_and_step_text_read_back_exactly():
    rest = {"mode": "clone", "softness": 0.25}
    step = Step(Heal(spots=[DISC | rest, STROKE | rest]), opacity=0.5)
    record = json.loads(json.dumps(step_record(step)))
    assert record["parameters"] == {"spots": [DISC | rest, STROKE | rest]}
    assert step_from_record(record) == parse_step(step_text(step)) == step
    assert parse_step(step_text(Step(Heal()))) == parse_step("heal")


@pytest.mark.parametrize(
    ("spot", "cause"),
    [
        (3, "a spot looks like"),
        (DISC | {"center": [0, 0]}, "no key 'center'; did you mean centre"),
        (DISC | STROKE, "either centre or points"),
        ({"radius": 1, "from": [0, 0]}, "either centre or points"),
        ({"centre": [0, 0], "radius": 1}, "from is missing"),
        (DISC | {"centre": [1, 2, 3]}, "centre must be two numbers"),
        (DISC | {"centre": "12"}, "centre must be two numbers"),
        (DISC | {"from": [float("nan"), 0]}, "from must be two numbers"),
        (DISC | {"from": None}, "from must be two numbers"),
        (DISC | {"radius": -1}, "radius must be a number from 0"),
        (DISC | {"softness": 2}, "softness must be a number from 0 to 1"),
        (DISC | {"mode": "clon"}, "did you mean clone"),
        (STROKE | {"points": []}, "points must be a list"),
        (STROKE | {"points": [0, 0]}, "a point must be two numbers"),
        (STROKE | {"points": [None] * (MOST_POINTS + 1)}, "points must be a list of 1 to 100000"),
        (STROKE | {"points": [[0, 0]] * MOST_POINTS}, "limit of 100000 points in all"),
    ],
)
def test_a_bad_spot_is_named_with_the_cause(spot, cause):
    with pytest.raises(UsageError, match=f"^heal: spot 2: .*{cause}"):
        Heal(spots=[DISC, spot])


@pytest.mark.parametrize(
    ("spots", "cause"),
    [
        ("[{", "not valid JSON"),
        (DISC, "must be a JSON list"),
        (None, "must be a JSON list"),
        ([None] * (MOST_SPOTS + 1), "10001 spots are past the limit"),
    ],
)
def test_a_bad_list_is_refused(spots, cause):
    with pytest.raises(UsageError, match=f"^heal: .*{cause}"):
        Heal(spots=spots)


Y, X = np.indices((200, 200)) + 0.5
SPOT = Spot([(100, 100)], 10, (0, 0))


def field():
    return 0.5 + np.random.default_rng(0).normal(0, 0.01, X.shape)


def around(x, y, radius):
    return np.hypot(X - x, Y - y) < radius


@pytest.mark.parametrize("depth", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_the_patch_continues_an_edge(depth, count):
    values = field() + 0.3 * (2 * (Y - 100) > X - 100)
    values[around(100, 100, 6)] = 0
    pixels = np.dstack([values] * (3 if count > 2 else 1) + [np.ones_like(X)] * (1 - count % 2))
    pixels = (pixels * {"uint8": 255, "uint16": 65535, "float32": 1}[depth]).astype(depth)
    across, down = find_offset(pixels, SPOT)
    assert abs(down - across / 2) <= 0.5
    assert np.hypot(across, down) >= 20
    assert find_offset(pixels, SPOT) == (across, down)


@pytest.mark.parametrize("flaw", [0.3, np.nan, -9999, "transparent"])
def test_the_patch_is_free_of_flaws(flaw):
    pixels = np.dstack([field(), np.ones_like(X)]).astype(np.float32)
    for _ in range(8):
        across, down = find_offset(pixels, SPOT)
        patch = pixels[around(100 + across, 100 + down, 9)]
        assert np.allclose(patch, (0.5, 1), rtol=0, atol=0.06)
        spoilt = around(102 + across, 97 + down, 2)
        pixels[spoilt] = (0.5, 0) if flaw == "transparent" else (flaw, 1)


def test_a_found_patch_removes_a_wire_across_the_picture():
    clean = (field() * 0.5 + X / 500 + Y / 900).astype(np.float32)
    pixels = np.where(np.abs(Y - 60 - X * 0.4) < 1.5, 0, clean)
    wire = Spot([(x, 60 + x * 0.4) for x in range(0, 201, 5)], 5, (0, 0))
    source = np.add(wire.centre, find_offset(pixels, wire))
    filter = Heal(spots=[Spot(np.divide(wire.points, 200), 5 / 200, source / 200)])
    assert np.abs(culens.apply(pixels, filter, engine="cpu") - clean).max() < 0.04


def test_the_patch_stays_in_the_picture():
    across, down = find_offset(field().astype(np.float32), Spot([(3, 196)], 10, (0, 0)))
    assert across >= -1
    assert down <= 1
    assert np.hypot(across, down) >= 20


def test_the_margin_is_all_that_the_search_reads():
    pixels, margin = field().astype(np.float32), search_margin(10)
    part = pixels[100 - margin : 100 + margin, 100 - margin : 100 + margin]
    assert find_offset(part, Spot([(margin, margin)], 10, (0, 0))) == find_offset(pixels, SPOT)


@pytest.mark.parametrize(("centre", "radius"), [((0.5, 0.5), 0), ((2, 2), 900), ((-50, 9), 3)])
def test_a_spot_with_no_room_still_gets_a_patch_clear_of_it(centre, radius):
    offset = find_offset(np.zeros((4, 4, 3), np.uint8), Spot([centre], radius, (0, 0)))
    assert np.hypot(*offset) >= 2 * max(radius, 1)
