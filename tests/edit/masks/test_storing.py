"""Masks in presets, saved edits and commands."""

import json
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import culens
from culens import Image, Step
from culens.edit.edit import Edit
from culens.edit.masks import MOST_POINTS, Brush, Mask, Stroke
from culens.exporting.command import apply_command
from culens.library import records
from culens.library.edits import load_edits, read_saved, save_edits
from culens.library.presets import edit_record, load_preset, problems_of, read_preset, save_preset
from culens.model.errors import FileError
from tests.edit.masks.examples import BRUSH, LINEAR, RADIAL, RANGE, colours, mask
from tests.files.pictures import noise, save

STACK = (
    Step("exposure:stops=-1", blend="multiply", mask=mask(LINEAR, BRUSH, RANGE, refine={})),
    Step("sepia", mask="above"),
)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "preset.json"


@pytest.fixture
def sky(tmp_path):
    culens.write(path := tmp_path / "sky.png", Image(colours(channels=1, dtype=np.uint8)))
    return path


def test_masks_and_blend_modes_come_back_from_any_version(file):
    save_preset(file, Edit(STACK))
    content = json.loads(file.read_text())
    assert content == {"version": 3, "steps": edit_record(Edit(STACK)).steps}
    for version in 1, 2, 3:
        file.write_text(json.dumps(content | {"version": version}))
        assert load_preset(file).steps == STACK


def test_the_longest_brush_fits_a_preset_and_none_is_written_that_cannot_be_read(file, monkeypatch):
    points = np.random.default_rng(0).uniform(0, 1, (MOST_POINTS // 100, 100, 2)).round(6)
    stack = (Step("sepia", mask=Mask((Brush([Stroke(each, 0.01) for each in points]),))),)
    save_preset(file, Edit(stack))
    assert file.stat().st_size < 23 * MOST_POINTS
    monkeypatch.setattr(records, "MOST_BYTES", file.stat().st_size)
    with pytest.raises(FileError, match="holds at most"):
        save_preset(file, Edit((*stack, *STACK)))
    assert load_preset(file).steps == stack


def test_a_mask_file_counts_from_the_preset_s_folder(file, sky):
    given = mask({"kind": "file", "file": "sky.png"})
    file.write_text(json.dumps({"steps": [{"filter": "sepia", "mask": given}]}))
    assert load_preset(file).steps == (Step("sepia", mask=sky),)


def test_an_array_is_not_stored(file):
    with pytest.raises(FileError, match="step 1: sepia: mask: an array cannot be stored"):
        save_preset(file, Edit((Step("sepia", mask=np.ones((2, 2))),)))


def test_an_edit_whose_mask_file_is_missing_keeps_its_steps_and_says_so(tmp_path, sky):
    image, own = save(tmp_path / "photo.png", noise()), Step("invert", mask=sky)
    stack = (STACK[0], own, STACK[1], *STACK)
    save_edits(image, Edit(stack))
    sky.rename(away := sky.with_name("away.png"))
    saved = read_saved(image)
    assert problems_of(saved.edit.steps) == [
        f"step 2: invert: the mask file {sky} is missing",
        "step 3: sepia: the step whose mask it shares cannot run",
    ]
    with pytest.raises(FileError, match="step 2: invert: the mask file"):
        load_edits(image)
    save_edits(image, Edit((*saved.edit.steps, Step("flip"))), saved.record)
    away.rename(sky)
    assert load_edits(image).steps == (*stack, Step("flip"))


def test_a_wrong_mask_is_kept_and_written_back_whole(file):
    steps = [{"filter": "sepia", "mask": mask({"kind": "depth", "stops": [1, 2]})}]
    file.write_text(json.dumps({"steps": steps}))
    stack = read_preset(file).steps
    assert problems_of(stack)[0].startswith("step 1: sepia: mask: part 1: kind")
    save_preset(file, Edit(stack))
    assert json.loads(file.read_text()) == {"version": 3, "steps": steps}


def test_two_windows_changes_to_one_mask_are_merged(tmp_path):
    image, (step, shared) = save(tmp_path / "photo.png", noise()), STACK

    def merged(theirs, ours):
        base = save_edits(image, Edit(STACK)).record
        save_edits(image, Edit((theirs, shared)), base)
        return save_edits(image, Edit((ours, shared)), base).edit.steps

    def changed(**values):
        return replace(step, mask=replace(step.mask, **values))

    both = merged(replace(changed(feather=0.1), blend="normal"), changed(parts=()))
    assert both == (replace(changed(feather=0.1, parts=()), blend="normal"), shared)
    theirs, ours = replace(step, mask=mask(RADIAL)), changed(parts=())
    assert merged(theirs, ours) == (replace(theirs, enabled=False), ours, shared)


def test_the_copied_command_and_saved_edits_give_the_pixels_of_python(run, sky):
    stack = (*STACK, Step("invert", mask="sky.png"))
    wanted = culens.apply(culens.read("in/a.png"), *stack, engine="cpu").pixels
    command = apply_command(Edit(stack), Path("in/a.png"))
    assert str(sky) in command
    save_edits(Path("in/a.png"), Edit(STACK))
    assert run(*shlex.split(command)[2:]) == (0, [])
    assert run("in/a.png", "-o", "b.png", "--edits", "-f", "invert:@mask=sky.png") == (0, [])
    for name in "in/a-edited.png", "b.png":
        assert np.array_equal(culens.read(name).pixels, wanted)


def test_the_command_names_a_missing_mask_once_before_any_work(run):
    status, (line,) = run("in", "-o", "out", "-f", "flip", "-f", "sepia:@mask=absent.png")
    assert status == 2
    assert line.startswith("culens: step 2: sepia: mask: cannot read absent.png")
    assert not Path("out").exists()
