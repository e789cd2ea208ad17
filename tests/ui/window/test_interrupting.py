"""A drag ends before a key acts, and the mouse then moves nothing until it is pressed again."""

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest

from culens import read_edit, write_edit
from tests.files.pictures import moving_frames, save_frames
from tests.support.canvas import steps
from tests.support.masking import add_part
from tests.support.window import wait

_STEPS = {"crop": "crop", "straighten": "crop:y=1", "corners": "perspective"}
_STEPS |= {"heal": "heal", "curve": "curves"}
_ON_CANVAS = "crop", "straighten", "corners", "heal", "range", "brush", "radial"


def begin(user, kind):
    """Gives the widget that has the mouse, and where the drag would go on to."""
    card = user.cards[0]
    if kind in ("range", "brush", "radial"):
        add_part(user, kind)
    elif kind == "straighten":
        user.click(card.controls["tool"].level)
    elif kind in _ON_CANVAS:
        user.click(card.controls["tool"].button)
    user.settle()
    if kind in _ON_CANVAS:
        widget, points = user.canvas, [*map(user.canvas.to_widget, [(9, 9), (50, 20), (70, 50)])]
    elif kind == "curve":
        widget = card.controls["points"]
        points = [widget.place_of(0.5, y) for y in (0.5, 0.7, 0.9)]
    elif kind == "slider":
        widget, points = card.controls["stops"].slider, [QPoint(x, 8) for x in (20, 30, 60)]
    else:
        widget, points = card, [QPoint(card.width() // 2, y) for y in (12, 60, 900)]
    user.drag(widget, *points[:2], release=False)
    return widget, points[2]


@pytest.mark.parametrize("kind", [*_ON_CANVAS, "slider", "curve", "card"])
def test_no_drag_reaches_another_stack(start, photos, kind):
    own = steps(_STEPS.get(kind, "exposure"), "sepia")
    write_edit(photos[1], own)
    user = start(photos[0])
    # Sliders and curves take the arrows, so there the next picture comes as after a slow read.
    for key in "Ctrl+Z", "Esc", "Ctrl+Backspace", "Right" if kind in _ON_CANVAS else None:
        user.canvas.end_tool()
        user.editor.set_stack((), "Clear")
        user.editor.set_stack(own, "Test")
        widget, point = begin(user, kind)
        point, dragged = widget.mapTo(user.window, point), user.editor.stack
        user.press(key) if key else user.session.browser.step(1)
        user.settle()
        after = user.editor.stack
        for act in QTest.mouseMove, QTest.mouseRelease:
            user.mouse(act, user.window, point)
        user.settle()
        assert (user.editor.stack, user.editor.dragging) == (after, False), key
        if key == "Ctrl+Z" and dragged != own:
            assert after == own
    assert (user.document.path, [*map(read_edit, photos[:2])]) == (photos[1], [dragged, own])


def test_each_of_several_quick_keys_turns_a_page(start, tmp_path):
    user = start(save_frames(tmp_path / "a.tif", moving_frames(6)))
    user.press(".", ".", ".", ",", ".")
    user.settle()
    assert user.document.time == 3


def test_panels_that_share_a_side_each_get_room(user, photos):
    user.session.references.choose(photos[1])
    user.press("P", "W", "I")
    user.settle()
    user.screenshot("panels")
    scores = user.window.docks.measure.widget().scores["PSNR"]
    wait(lambda: scores.visibleRegion().boundingRect() == scores.rect())
