"""A picture's lens is found, named and changed."""

import pytest
import skimage.data
from PySide6.QtCore import QPoint

from tests.support.lenses import with_lens

pytest.importorskip("lensfunpy")


def choose(user, chooser, words):
    user.click(chooser.button)
    user.dialog()
    user.type(words)
    user.screenshot("choosing-a-lens")
    user.press("Down", "Up", "Return")
    user.settle()


def test_one_click_corrects_a_jpeg_and_its_card_offers_other_lenses(start, tmp_path):
    user = start(with_lens(tmp_path / "a.jpg", skimage.data.coffee()), size=(1200, 800))
    user.click(user.window.stack.buttons["Lens"])
    assert user.sees("lens_correction:lens=auto")
    assert not user.sees()
    chooser = user.cards[0].controls["lens"].chooser
    wanted = "Canon EF 24-105mm f/4L IS USM\nCorrects distortion, fringes, vignetting."
    assert chooser.found.text() == wanted
    user.screenshot("lens")
    choose(user, chooser, "tamron 24-70 vc")
    name = user.editor.stack[0].filter.lens
    assert name.startswith("Tamron SP 24-70mm")
    assert chooser.found.text().startswith(name)
    user.click(chooser.box, QPoint(8, 8))
    assert user.sees()
    user.click(chooser.box, QPoint(8, 8))
    user.click(user.window.stack.buttons["Lens"])
    assert [step.filter.lens for step in user.editor.stack] == [name]
