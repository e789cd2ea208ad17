"""Masks that steps share by their names."""

import json

import numpy as np
import pytest

import culens
from culens import Step
from culens.edit.edit import Edit, as_edit
from culens.edit.masks import NamedMask
from culens.edit.sharing import mask_names, mask_owner
from culens.edit.step import parse_step, step_text
from culens.library.develop import development_of
from culens.library.presets import edit_record, problems_of, read_preset, save_preset
from culens.session.editor import Editor
from culens.session.events import Notifier
from culens.session.presets import Choice, pasted
from tests.edit.masks import reference
from tests.edit.masks.examples import LINEAR, RADIAL, RANGE, colours, mask, whiten

SKY = Step("exposure:stops=-1", mask=mask(LINEAR, name="Sky"))
FACE = Step("tone:shadows=0.2", mask=mask(RADIAL, name="Face"))
GROUND = Step("sepia:@mask_name=Sky,@invert_mask=true")
STACK = SKY, FACE, GROUND, Step("invert:@mask=above"), Step("vignette:@mask_name=Face")


def areas(stack):
    """Where each filter works."""
    return {
        step.filter.name: (stack[mask_owner(stack, at)].mask.parts, step.invert_mask)
        for at, step in enumerate(stack)
    }


@pytest.mark.parametrize("is_held_later", [False, True])
def test_a_step_uses_a_mask_or_its_inverse_by_name(engine, is_held_later):
    pixels = colours()
    holder = whiten(mask(RANGE), mask_name="Bright parts", enabled=False)
    user = whiten(None, mask_name="bright_parts", invert_mask=True)
    steps = [holder, whiten(mask(RADIAL), opacity=0), user][:: -1 if is_held_later else 1]
    amount = 1 - reference.mask_values(mask(RANGE), pixels.astype(float))[..., None]
    found = culens.apply(pixels, *steps, engine=engine.name)
    assert np.allclose(found, pixels + amount * (1 - pixels), atol=3e-5)


def test_the_command_names_a_mask_and_refuses_an_unknown_name(command):
    culens.write("a.png", pixels := colours(dtype=np.uint8))
    culens.write("sky.png", sky := np.uint8(pixels[..., 0] > 128) * 255)
    holder = "-f", "invert:@mask=sky.png,@mask_name=sky"
    user = "curves:points=0 0; 1 0,@invert_mask=true,@mask_name="
    status, _, said = command("apply", "a.png", "-o", "b.png", *holder, "-f", user + "skye")
    assert status == 2
    assert "step 2: curves: there is no mask named 'skye' (there are: sky)" in said
    assert command("apply", "a.png", "-o", "b.png", *holder, "-f", user + "sky")[0] == 0
    assert np.array_equal(culens.read("b.png").pixels, (255 - pixels) * (sky[..., None] > 0))
    with pytest.raises(culens.CulensError, match=r"no mask named 'sky' \(no mask has a name"):
        culens.apply(pixels, user + "sky")
    with pytest.raises(culens.CulensError, match="give mask_name=sky"):
        culens.apply(pixels, holder[1], "sepia:@mask=sky")


def test_names_read_back_from_text_and_presets(tmp_path):
    stack = *STACK, Step("box_blur", bleed=True, mask=mask(RANGE, name="a,b=c"))
    stack += (Step("median", mask_name="a,b=c"),)
    assert tuple(parse_step(step_text(step)) for step in stack) == stack
    save_preset(tmp_path / "a.json", Edit(stack))
    assert read_preset(tmp_path / "a.json").steps == stack


def test_a_stored_step_whose_mask_is_unknown_is_kept_and_left_out(tmp_path):
    records = edit_record(Edit(STACK)).steps[1:]
    (path := tmp_path / "a.json").write_text(json.dumps({"steps": records}))
    edit = read_preset(path)
    assert [problem[:6] for problem in problems_of(edit.steps)] == ["step 2", "step 3"]
    assert edit_record(edit).steps == records


def test_a_step_whose_mask_s_file_is_missing_takes_no_other_of_that_name(tmp_path):
    lost = {"filter": "invert", "mask": "gone.png", "mask_name": "sky"}
    records = [lost, *edit_record(Edit((SKY, GROUND))).steps[::-1]]
    (path := tmp_path / "a.json").write_text(json.dumps({"steps": records}))
    edit = read_preset(path)
    assert (len(problems_of(edit.steps)), edit.steps[2]) == (2, SKY)


def test_a_raw_file_s_development_has_no_half_of_a_local_edit():
    edit = Edit((SKY, Step("tone_map"), GROUND), culens.SourceSettings(raw="linear"))
    assert development_of(edit).steps == (Step("tone_map"),)


@pytest.mark.parametrize(
    "change", [("remove", 0), ("remove", 1), ("move", 0, 4), ("move", 4, 0), ("reset", 0)], ids=str
)
def test_each_step_keeps_its_area_when_the_holder_goes(change):
    editor = Editor(Notifier(), Edit(STACK))
    getattr(editor, change[0])(*change[1:])
    masked = tuple(step for step in editor.stack if step.mask)
    assert areas(masked).items() <= areas(STACK).items()
    assert len(masked) == 5 - (change[0] == "remove")
    assert sorted(mask_names(masked)) == ["Face", "Sky"]


def test_pasted_steps_bring_their_mask_and_leave_another_of_its_name_alone():
    own = Step("grain", mask=mask(RANGE, name="sky")), Step("median:@mask_name=sky")
    stack = pasted(Edit(own), Edit(STACK), Choice([2, 3]), None).steps
    assert areas(stack) == areas(own) | {name: areas(STACK)[name] for name in ("sepia", "invert")}
    assert mask_names(stack) == ["sky", "Sky 2"]
    overall = Step("exposure:stops=2")
    assert pasted(Edit((SKY,)), Edit((overall,)), Choice([0]), None).steps == (overall, SKY)
    assert pasted(Edit((overall,)), Edit((SKY,)), Choice([0]), None).steps == (overall, SKY)
    assert as_edit([SKY, SKY]).steps[1].mask == NamedMask("Sky")
