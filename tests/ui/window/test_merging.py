import numpy as np
import pytest
from PySide6.QtCore import QPoint

import culens
from culens.files.options import ExportOptions
from culens.library.edits import load_edits
from tests.support.merging import as_bytes, exposed, light, scene
from tests.support.window import wait


@pytest.fixture
def bracket(tmp_path):
    for at, stops in enumerate((-2, 0, 2)):
        lit = light().copy()
        lit[90:130, 60 + 45 * at : 100 + 45 * at] = 0.2, 0.03, 0.02
        culens.write(tmp_path / f"{at}.png", exposed(lit, stops))
    return tmp_path


def merge_all(user):
    user.press("E", "Ctrl+A", "Ctrl+M")
    user.answer("Merge")
    user.settle()


def test_a_merge_from_the_grid_is_a_picture_with_live_settings(start, bracket, card):
    user, recipe = start(bracket / "0.png", engine="cuda"), bracket / "0-hdr.merge"
    merge_all(user)
    assert user.document.path == recipe
    assert user.canvas.isVisible()
    assert user.banner == ""
    assert "tone_map" in "".join(user.stack)
    before, slider = user.pixels(), user.window.stack.column.merge_card.controls["deghost"].slider
    user.screenshot("merge")
    user.drag(slider, *(QPoint(round(slider.x_of(each)), 8) for each in (0.5, 0.2, -1)))
    assert user.editor.edit.source.merge == "hdr deghost=0"
    assert np.abs(user.pixels().astype(int) - before).max() > 30

    ghostly = user.pixels()
    user.session.exporter.export(bracket / "out.png", ExportOptions(depth=8))
    user.settle()
    assert np.abs(culens.read(bracket / "out.png").pixels - ghostly[..., :3].astype(int)).max() <= 1
    user.click(user.canvas)
    user.press("3", "Right")
    user.settle()
    assert not user.window.stack.column.merge_card
    assert load_edits(recipe).source.merge == "hdr deghost=0"
    assert wait(lambda: user.window.library.thumbnails.get(recipe))
    user.press("Left")
    assert np.array_equal(user.pixels(), ghostly)
    user.press("Ctrl+Z")  # the rating
    user.settle()
    user.press("Ctrl+Z")
    assert np.array_equal(user.pixels(), before)


def test_a_frame_that_does_not_belong_is_named_and_nothing_is_left(start, bracket):
    culens.write(bracket / "stray.png", as_bytes(scene(seed=1)))
    user = start(bracket / "0.png")
    merge_all(user)
    assert "stray.png" in user.banner
    assert not [*bracket.glob("*.merge")]
