"""Masks as values, in Python and in step text, and what is refused."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import culens
from culens import Step
from culens.edit import masks
from culens.edit.masks import Brush, FilePart, Mask, Stroke, thinned
from culens.edit.step import parse_step, step_from_record, step_record, step_text
from culens.filters import Exposure
from culens.model.errors import UsageError
from tests.edit.masks import reference
from tests.edit.masks.examples import BRUSH, LINEAR, RADIAL, RANGE, colours, mask
from tests.support.custom import SHIFT, save_filter

FILE = {"kind": "file", "file": "a,b=c.png", "op": "subtract", "invert": True}
WHOLE = mask(LINEAR, RADIAL, BRUSH, RANGE, FILE, refine={"contrast": 3}, feather=0.01, invert=True)


@pytest.mark.parametrize("given", [None, "above", "above.png", Path("above"), WHOLE, mask()])
@pytest.mark.parametrize("blend", ["normal", "soft_light"])
def test_a_step_reads_back_from_its_text_its_record_and_a_pickle(given, blend):
    step = Step("exposure:stops=1", blend=blend, mask=given)
    record = json.loads(json.dumps(step_record(step)))
    for again in (
        parse_step(step_text(step)),
        step_from_record(record),
        pickle.loads(pickle.dumps(step)),
    ):
        assert (again, hash(again)) == (step, hash(step))
    assert ("mask" in record, "blend" in record) == (given is not None, blend != "normal")


@pytest.mark.parametrize("parsers", [{"parse_float": str}, {"parse_float": str, "parse_int": str}])
def test_numbers_may_be_in_quotes(parsers):
    step = Step("exposure", mask=WHOLE)
    assert Step("exposure", mask=json.loads(json.dumps(WHOLE), **parsers)) == step
    assert parse_step(json.dumps(json.loads(step_text(step), **parsers))) == step


def test_text_and_keywords():
    wanted = Step(
        Exposure(stops=1), opacity=0.5, blend="soft_light", mask=Mask((FilePart("a,1.png"),))
    )
    assert parse_step("exposure:stops=1, @Blend=Soft Light,@mask=a,1.png,opacity=0.5") == wanted
    assert (
        Step("exposure:stops=1,@blend=hue,opacity=0.5", blend="soft_light", mask="a,1.png")
        == wanted
    )
    assert replace(wanted, mask=None, blend="normal", opacity=1) == Step(Exposure(stops=1))


def test_a_custom_filter_may_call_its_parameters_mask_and_blend():
    save_filter("own", SHIFT.replace("gain", "blend").replace("dark", "mask"))
    step = parse_step("own:blend=2,mask=true,@blend=hue,@mask=above")
    assert (step.filter.blend, step.filter.mask, step.blend, step.mask) == (2, True, "hue", "above")
    assert parse_step(step_text(step)) == step


def stroke(**values):
    return mask({"kind": "brush", "strokes": [{"points": [[0, 0]], "radius": 0.1} | values]})


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (7, "a mask is"),
        ("", "file must be a file name"),
        ({}, '"parts" must be a list'),
        (mask(feathr=1), "no key 'feathr'.*did you mean feather"),
        (mask(feather=-1), "feather must be a number from 0 to 1"),
        (mask(refine=True), "refine: it looks like"),
        (mask(refine={"epsilon": 0}), "refine: epsilon must be"),
        (mask("linear"), "part 1: it looks like"),
        (mask(LINEAR, {"kind": "radiall"}), "part 2: kind must be.*did you mean radial"),
        (mask({"kind": "array"}), "an array cannot be stored"),
        (mask(RADIAL | {"center": [0, 0]}), "no key 'center'.*did you mean centre"),
        (mask({"kind": "linear", "from": [0, 0]}), '"to" is missing'),
        (mask(LINEAR | {"to": LINEAR["from"]}), "from and to must differ"),
        (mask(LINEAR | {"to": [0, float("nan")]}), "to must be 2 numbers"),
        (mask(LINEAR | {"op": "or"}), "op must be one of add, subtract, intersect"),
        (mask(RADIAL | {"radii": [0, 1]}), "radii must be 2 numbers"),
        (mask(RADIAL | {"radii": "12"}), "radii must be 2 numbers"),
        (mask(RADIAL | {"radii": ["1", "wide"]}), "radii must be 2 numbers"),
        (stroke(points=[["0", "nan"]]), "points must be"),
        (stroke(points=["01"]), "points must be"),
        (mask(RADIAL | {"radii": 1}), "radii must be 2 numbers"),
        (mask(RANGE | {"stops": [0, 0.6, 0.5, 1]}), "stops must be in rising order"),
        (mask(RANGE | {"channel": "red"}), "channel must be one of"),
        (mask({"kind": "brush", "strokes": {"points": 1}}), '"strokes" must be a list'),
        (stroke(points=[]), "stroke 1: points must be"),
        (stroke(points=3), "points must be"),
        (stroke(points=[[0, 1], [2]]), "points must be"),
        (stroke(points=[[0, None]]), "points must be"),
        (stroke(points=[[0, 10**400]]), "points must be"),
        (stroke(radius=0), "radius must be a number"),
        (stroke(flow=2), "flow must be a number from 0 to 1"),
        # What these hold is wrong too, so the limit is met before any of it is read.
        (mask(*[None] * 101), "at most 100 parts"),
        (mask({"kind": "brush", "strokes": [None] * 50_001}), "at most 50000 strokes"),
        (mask(*stroke(points=[None] * 250_001)["parts"] * 2), "500000 points"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_mask_names_its_step_and_the_cause(given, cause):
    with pytest.raises(UsageError, match=f"^exposure: .*{cause}"):
        Step("exposure", mask=given)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("invert:@blend=colour", "blend must be one of.*did you mean color"),
        ("invert:opacity=1,@time=3", "no key '@time'"),
        ("invert:mask=a.png", "did you mean @mask"),
        ("invert:@mask=a,@mask=b", "given twice"),
        ("flip:@mask=above", "Geometry step takes neither"),
        ("crop:@blend=screen", "Geometry step takes neither"),
    ],
)
def test_wrong_text(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_step(text)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("above", "no step above has one"),
        ("absent.png", "mask: .*absent.png"),
        (np.ones((93, 61)), r"height and width, \(61, 93\), not \(93, 61\)"),
        (np.ones((61, 93, 3)), "height and width"),
        (np.ones(61), "height and width"),
        (np.ones((61, 93), np.int64), "bool, uint8, uint16 or floats, not int64"),
    ],
    ids=range(6),
)
def test_a_mask_that_cannot_be_used_names_its_step_unless_that_is_off(engine, given, cause):
    with pytest.raises(culens.CulensError, match=f"^step 2: sepia: .*{cause}"):
        culens.apply(colours(), "invert", Step("sepia", mask=given), engine=engine.name)
    off = Step("sepia", enabled=False, mask=given)
    assert np.array_equal(culens.apply(colours(), off, engine=engine.name), colours())


def test_a_brush_that_grew_equals_one_that_was_made_whole(monkeypatch):
    first, second = Stroke([[0, 0], [1, 0]], 0.1), Stroke([[0.5, 0.5], [0.25, 1]], 0.2, erase=True)
    grown = Brush([first], op="subtract").with_stroke(replace(second, points=[[0.5, 0.5]]))
    assert grown.strokes[1].record["points"] == [[0.5, 0.5]]
    grown, whole = grown.with_point((0.25, 1)), Brush((first, second), op="subtract")
    assert (grown, hash(grown), grown.point_count) == (whole, hash(whole), 4)
    assert (grown.strokes[1].packed, grown.strokes[1].record) == (second.packed, second.record)
    monkeypatch.setattr(masks, "MOST_POINTS", 4)
    with pytest.raises(UsageError, match="4 points"):
        grown.with_point((0, 0))


def test_thinning_keeps_a_line_within_a_hundredth_of_its_radius():
    angles = np.linspace(0, 2 * np.pi, 2000)
    loop = np.transpose([0.5 + 0.3 * np.cos(angles), 0.3 + 0.1 * np.sin(2 * angles)])
    kept = thinned(loop.tolist(), 0.02)
    assert len(kept) < 150
    assert reference.distance_to_line(loop @ (1, 1j), kept).max() <= 0.0002 + 1e-6
    assert thinned([(0, 0), (0.5, 0), (1, 0), (0.25, 0)], 0.1) == ((0, 0), (1, 0), (0.25, 0))
    assert thinned([(1 / 3, 0)], 0.1) == ((0.333333, 0),)
