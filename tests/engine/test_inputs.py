"""Filters that declare inputs besides their picture."""

import numpy as np
import pytest

import culens
from culens import Step
from culens.edit.step import parse_step
from culens.engine import native
from culens.engine.plan import plan
from culens.filters.framework.inputs import Input, MultiInputFilter
from culens.filters.framework.parameters import integer, path
from culens.render.step_inputs import StepInputs
from tests.support.films import make_video, number_in


class Other(MultiInputFilter):
    """Gives its other input."""

    file: str = path("")
    offset: int = integer(0, -9, 9, "")

    def _inputs(self, traits):
        return {"other": Input(self.file, self.offset)}

    def _cpu(self, pixels, traits, inputs, context):
        return inputs["other"]


@pytest.mark.parametrize(("offset", "wanted"), [(-2, [0, 0, 0, 1, 2]), (1, [1, 2, 3, 4, 4])])
def test_a_neighbouring_frame_has_been_through_the_steps_above(tmp_path, offset, wanted):
    frames = culens.frames(make_video(tmp_path / "a.mp4", 5))
    results = (culens.apply(each, "invert", Other(offset=offset), engine="cpu") for each in frames)
    assert [255 - number_in(each) for each in results] == wanted


def test_an_input_keeps_its_node_until_its_file_changes(tmp_path):
    image, file = culens.Image(np.zeros((4, 4, 3), np.uint8)), tmp_path / "other.png"

    def read(part, at):
        return StepInputs().read(part, at, image, on_card=False)

    def other(above):
        stack = parse_step(above), Step(Other(file=file))
        return plan(stack, native.traits_of(image), image, read)[-1].inputs[1]

    culens.write(file, image)
    first = other("invert")
    assert first.is_load
    assert other("sepia").key is first.key
    culens.write(file, np.ones((5, 4, 3), np.uint8), overwrite=True)
    assert other("invert").key is not first.key
