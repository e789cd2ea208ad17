"""Steps as people type them."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from culens.edit.step import Step, parse_step, step_from_record, step_record, step_text
from culens.engine.native import traits_of
from culens.engine.plan import plan
from culens.filters import GaussianBlur, Lut
from culens.filters.registry import built_in_filters
from culens.model.errors import UsageError
from culens.model.image import Image


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("gausian_blur", ["gausian_blur", "did you mean gaussian_blur"]),
        ("gaussian_blur:sigma=-1", ["gaussian_blur", "sigma", "from 0 to 250", "-1"]),
        ("gaussian_blur:sigma=nan", ["gaussian_blur", "sigma", "from 0 to 250", "nan"]),
        ("gaussian_blur:sigma=1,5", ["sigma", "'1,5'"]),
        ("gaussian_blur:sgima=1", ["gaussian_blur", "did you mean sigma"]),
        ("gaussian_blur:3", ["key=value", "sigma="]),
        ("gaussian_blur:sigma=1,Sigma=2", ["sigma is given twice"]),
        ("median:radius=2.5", ["median", "radius", "whole number from 0 to 50"]),
        ("median:opacity=2", ["median", "opacity", "from 0 to 1"]),
        ("morphology:operation=dilat", ["operation", "did you mean dilate"]),
        ("curves:points=0 0; 0 1", ["curves", "rising inputs"]),
        ("convolve:matrix=1 2; 3", ["convolve", "all of one length"]),
        ("resize:width=9,scale=2", ["only one of them"]),
        ('{"filter": "median", "radius": 2}', ['under "parameters"']),
        ('{"filter": ', ["not valid JSON"]),
    ],
)
def test_a_wrong_step_is_refused_with_its_cause(text, words):
    with pytest.raises(UsageError) as caught:
        parse_step(text)
    assert [word for word in words if word not in str(caught.value)] == []


@pytest.mark.parametrize(
    "text",
    [
        "Gaussian Blur: Sigma = 2.5 , Opacity=.5,",
        " gaussian-blur:sigma=25e-1,opacity=0.5,enabled=YES ",
        "GAUSSIANBLUR:opacity=0.5,sigma=+2.50",
        '{"filter": "Gaussian-Blur", "parameters": {"sigma": 2.5}, "opacity": 0.5}',
    ],
)
def test_case_spaces_and_hyphens_do_not_matter(text):
    assert parse_step(text) == Step(GaussianBlur(sigma=2.5), opacity=0.5)


def test_filter_classes_take_keywords_only_and_check_them():
    with pytest.raises(TypeError):
        GaussianBlur(3)
    with pytest.raises(UsageError, match="from 0 to 250"):
        GaussianBlur(sigma=251)


@given(st.sampled_from(built_in_filters()), st.floats(0, 1), st.booleans(), st.floats(0, 1))
def test_text_and_json_read_back_exactly(kind, position, enabled, opacity):
    filter = kind(**kind.example)
    for parameter in kind.parameters:
        if parameter.is_numeric:
            filter = filter.changed(**{parameter.name: parameter.value_at(position)})
    step = Step(filter, enabled=enabled, opacity=opacity)
    assert parse_step(step_text(step)) == step
    assert step_from_record(json.loads(json.dumps(step_record(step)))) == step


@given(st.text())
def test_any_file_name_reads_back(name):
    assert parse_step(step_text(Step(Lut(file=name)))).filter.file == name


@given(st.sampled_from(["", "median:", "curves:points=", '{"filter":']), st.text())
def test_any_text_is_a_step_or_a_usage_error(start, rest):
    try:
        assert isinstance(parse_step(start + rest), Step)
    except UsageError:
        return


@pytest.mark.parametrize("name", ["Soft sky", "a,sigma=2", "Himmel, größer,", "50% = {half}"])
def test_a_step_s_name_reads_back_and_changes_no_key(name):
    traits = traits_of(Image(np.zeros((4, 4, 3), np.uint8)))
    for text in "invert", "gaussian_blur:opacity=0.5", "colormap:name=magma":
        step = Step(text, name=name)
        assert parse_step(step_text(step)).name == name
        assert step_from_record(step_record(step)) == step != Step(text)
        assert plan((step,), traits)[-1].key is plan((Step(text),), traits)[-1].key
