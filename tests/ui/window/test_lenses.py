"""A picture's lens is found, named and changed."""

import numpy as np
import pytest
import skimage.data
from PySide6.QtCore import QPoint

from tests.support.lenses import with_lens
from tests.support.raw_files import backlit, write_dng
from tests.support.window import wait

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
    user.choose("Filters", "Correct the Lens")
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
    user.choose("Filters", "Correct the Lens")
    assert [step.filter.lens for step in user.editor.stack] == [name]


def test_a_raw_files_card_names_its_lens_and_a_cut_one_keeps_its_preview(start, tmp_path):
    pytest.importorskip("rawpy")
    path = write_dng(tmp_path / "a.dng", backlit(skimage.data.coffee(), 1), preview="jpeg")
    user = start(path, size=(1200, 900))
    plain, chooser = user.pixels(), user.window.stack.column.raw_card.lens
    assert chooser.found.text() == "The picture names no known lens."
    choose(user, chooser, "canon 50mm 1.4 usm")
    assert user.editor.edit.source.lens == "Canon EF 50mm f/1.4 USM"
    assert chooser.found.text().startswith("Canon EF 50mm f/1.4 USM\nCorrects distortion")
    assert not np.array_equal(user.pixels(), plain)
    user.screenshot("raw-lens")
    user.click(chooser.box, QPoint(8, 8))
    assert np.array_equal(user.pixels(), plain)
    (cut := tmp_path / "b.dng").write_bytes(path.read_bytes()[:-5000])
    user.session.browser.open([cut])
    wait(lambda: "b.dng: the file is cut off" in user.banner)
    assert (user.document.path, user.pixels().shape[:2]) == (cut, (200, 300))
    user.screenshot("cut-raw")
