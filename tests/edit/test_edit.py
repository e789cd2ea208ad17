"""Where a new step goes."""

import pytest

from culens.edit.edit import as_edit

MASK = "@mask=sky.png"


@pytest.mark.parametrize(
    ("stack", "added", "wanted"),
    [
        ("curves", "exposure", "curves exposure"),
        ("tone tone_map sepia", "exposure color_grade", "tone exposure tone_map sepia color_grade"),
        ("tone_map", "lens_blur:@space=light tone_map", "lens_blur tone_map tone_map"),
        ("tone_map", "curves exposure", "tone_map curves exposure"),
        ("", "tone_map exposure", "tone_map exposure"),
        # Every step keeps the mask that it shares.
        (f"tone_map sepia:{MASK}", "exposure:@mask=above", "tone_map sepia exposure"),
        (
            f"tone:{MASK} tone_map sepia:@mask=above",
            "exposure:@mask=b.png",
            "exposure tone tone_map sepia",
        ),
    ],
)
def test_a_step_on_light_goes_above_the_tone_map(stack, added, wanted):
    edit = as_edit(stack.split()).with_added(as_edit(added.split()).steps)
    assert [step.filter.name for step in edit.steps] == wanted.split()
