"""Presets. What version 1 wrote must load for ever."""

import json

import pytest

from culens.edit.edit import Edit
from culens.edit.step import parse_step
from culens.library.presets import load_preset, read_preset, save_preset
from culens.model.errors import UsageError
from culens.session.editor import Editor
from culens.session.events import Notifier
from culens.session.history import MOST_UNDOS
from culens.session.search import search_filters

VERSION_1 = """{
  "version": 1,
  "steps": [
    {"filter": "median", "parameters": {"radius": 3}, "enabled": true, "opacity": 0.5},
    {
      "filter": "curves",
      "parameters": {"points": [[0.0, 0.1], [1.0, 0.9]], "channel": "red"},
      "enabled": false,
      "opacity": 1.0
    }
  ]
}
"""
STACK = (
    parse_step("median:radius=3,opacity=0.5"),
    parse_step("curves:points=0 0.1; 1 0.9,channel=red,enabled=false"),
)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "preset.json"


def test_a_version_1_preset_is_read_and_written_as_version_3(file):
    file.write_text(VERSION_1)
    assert load_preset(file).steps == STACK
    save_preset(file, Edit(STACK))
    first, second = json.loads(VERSION_1)["steps"]
    steps = [first | {"space": "source"}, second | {"space": "display"}]
    assert json.loads(file.read_text()) == {"version": 3, "steps": steps}


@pytest.mark.parametrize(
    "content",
    [
        VERSION_1.replace("\n", "\r\n").encode("utf-8-sig"),
        VERSION_1.encode("utf-16"),
        VERSION_1.replace("0.5}", '"0.5",} /* half */').replace("1,", "1, // mine").encode(),
        VERSION_1.replace('"median"', '"Median "').replace('"steps"', '"Steps"').encode(),
        VERSION_1.replace('"version": 1,', "").replace(": 3", ": 3.0").encode(),
    ],
)
def test_a_preset_edited_by_hand_means_the_same(file, content):
    file.write_bytes(content)
    assert load_preset(file).steps == STACK


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 4', "version 4.*newer culens"),
        ('"median"', '"medain"', "step 1.*did you mean median"),
        (": 3", ": 99", "radius must be a whole number from 0 to 50"),
        ("0.5},", "0.5}", "line 5, column 5"),
        (": 3", ': 3, "Radius": 4', "given twice"),
        ("\n}", " " * 32 * 10**6 + "}", "at most 32 MB"),
    ],
    ids=range(6),
)
def test_a_preset_that_cannot_run_is_refused_with_the_cause(file, old, new, cause):
    file.write_text(VERSION_1.replace(old, new))
    with pytest.raises(UsageError, match=cause):
        load_preset(file)


def test_a_step_that_cannot_run_is_written_back_whole(file):
    content = VERSION_1.replace('"median"', '"from_the_future"')
    file.write_text(content)
    save_preset(file, read_preset(file))
    assert json.loads(file.read_text())["steps"][0] == json.loads(content)["steps"][0]


def test_a_file_in_a_preset_is_found_beside_it(file):
    file.write_text('{"steps": [{"filter": "lut", "parameters": {"file": "look.cube"}}]}')
    assert load_preset(file).steps[0].filter.file == str(file.with_name("look.cube"))


def test_undo_reaches_back_as_far_as_its_limit():
    editor = Editor(Notifier(), Edit())
    for number in range(1, MOST_UNDOS + 11):
        editor.set_stack((parse_step(f"grain:seed={number}"),), "Change")
    while editor.history.undo_label:
        editor.undo()
    assert editor.stack[0].filter.seed == 10


@pytest.mark.parametrize(
    ("typed", "first"),
    [
        ("gau", "gaussian_blur"),
        ("NL-means", "nl_means"),
        ("sharpen", "unsharp_mask"),
        ("temperature", "white_balance"),
        ("lut", "lut"),
        ("vinyette", "vignette"),
    ],
)
def test_filters_are_found_by_what_people_type(typed, first):
    assert search_filters(typed)[0].name == first
