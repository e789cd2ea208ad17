"""Whole jobs on a photograph, done with the X server's pointer."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QObject, QPointF
from PySide6.QtGui import QCursor
from PySide6.QtWidgets import QApplication

import culens
from culens.assets import SAMPLE
from culens.ui.widgets import menu_of, plain_name
from tests.support.display import xdotool
from tests.support.wayland import needs_x11
from tests.support.window import wait
from tests.ui.window.test_exporting import pick

pytestmark = needs_x11


def pick_with_pointer(user, *names):
    menu = user.window.menuBar()
    for name in names:
        wait(menu.isVisible)
        (action,) = (each for each in menu.actions() if plain_name(each) == name)
        centre = menu.actionGeometry(action).center()
        for nudge in (4, 2, 0):
            user.point_at(menu, QPointF(centre.x() + nudge, centre.y()))
        wait(lambda: menu.activeAction() is action or menu.underMouse())  # noqa: B023
        xdotool("click", 1)
        menu = menu_of(action)
    wait(lambda: QApplication.activePopupWidget() is None)


class Moves(QObject):
    """Qt merges the moves that it has not yet handled, which would cut a stroke's corners."""

    last = QPointF()

    def eventFilter(self, watched, event):
        if event.type() == QEvent.Type.MouseMove:
            self.last = event.globalPosition()
        return False


def drag_pointer(user, widget, *points):
    user.settle()
    user.reach(widget)
    widget.window().windowHandle().installEventFilter(moves := Moves())
    for number, point in enumerate(points):
        user.point_at(widget, point)
        place = widget.mapToGlobal(QPointF(point))
        if number:
            wait(lambda: (place - moves.last).manhattanLength() < 3)  # noqa: B023
        else:
            wait(lambda: (place - QPointF(QCursor.pos())).manhattanLength() < 3)  # noqa: B023
            xdotool("mousedown", 1)
            wait(QApplication.mouseButtons)
    xdotool("mouseup", 1)
    wait(lambda: not QApplication.mouseButtons())
    user.settle()


on_both_engines = pytest.mark.parametrize(
    ("engine", "route"), [("cpu", "CPU"), pytest.param("cuda", "zero copy", marks=pytest.mark.gpu)]
)


@on_both_engines
def test_a_dragged_slider_filters_the_photograph(start, engine, route):
    photo = Path(os.environ.get("CULENS_PHOTO", SAMPLE) if engine == "cuda" else SAMPLE)
    user = start(photo, engine=engine, size=(1920, 1080) if engine == "cuda" else (1280, 720))
    assert photo.name in user.window.windowTitle()
    original = user.pixels()
    assert np.array_equal(original[..., :3], user.document.image.pixels)

    pick_with_pointer(user, "Filters", "Blur", "Gaussian Blur")
    wait(lambda: user.stack == ["gaussian_blur:sigma=3"])
    user.settle()
    control = user.cards[0].controls["sigma"]
    user.point_at(control.slider, QPointF(control.slider.x_of(3), 8))
    xdotool("mousedown", 1)
    try:
        wait(lambda: user.editor.dragging)
        for sigma in (4, 6, 8, 12):
            drawn = len(user.frames)
            user.point_at(control.slider, QPointF(control.slider.x_of(sigma), 8))
            wait(lambda: len(user.frames) > drawn and user.editor.stack[0].filter.sigma > sigma - 1)  # noqa: B023
    finally:
        xdotool("mouseup", 1)
    wait(lambda: not user.editor.dragging)

    sigma = user.editor.stack[0].filter.sigma
    assert sigma == pytest.approx(12, abs=0.5)
    assert control.box.text() == f"{sigma:g} px"
    assert user.sees(f"gaussian_blur:sigma={sigma}")
    assert not np.array_equal(user.pixels(), original)
    assert user.window.status.route.text() == route
    assert {frame.route for frame in user.frames} == {route}
    user.window.timings.trigger()
    wait(lambda: user.cards[0].title.time.endswith("s"))
    user.screenshot(f"window-{engine}")

    user.press("Ctrl+Z")
    assert user.stack == ["gaussian_blur:sigma=3"]


@on_both_engines
def test_local_edits_last_through_a_restart_and_export_as_shown(start, tmp_path, engine, route):
    """The photograph has sky at the top, and something dark in the middle third."""
    if engine == "cuda":
        photo = shutil.copy(os.environ.get("CULENS_PHOTO", SAMPLE), tmp_path / "view.jpg")
    else:
        culens.write(photo := tmp_path / "view.jpg", culens.read(SAMPLE).pixels[::4, ::4])
    user = start(photo, engine=engine, size=(1920, 1080) if engine == "cuda" else (1280, 900))
    original = user.pixels()[..., :3].astype(int)
    height, width, _ = original.shape

    def draw(*shares):
        places = [user.canvas.to_widget((x * width, y * height)) for x, y in shares]
        drag_pointer(user, user.canvas, *places)

    def click(widget):
        user.reach(widget)
        drag_pointer(user, widget, widget.rect().center())

    def add_exposure(stops, kind):
        pick_with_pointer(user, "Filters", "Tone", "Exposure")
        user.enter(user.cards[-1].controls["stops"].box, stops)
        click(user.cards[-1].mask_button)
        click(user.cards[-1].masking.add[kind])

    def change(x, y):
        return (user.pixels()[..., :3] - original)[int(y * height), int(x * width)].mean()

    add_exposure(-1, "linear")
    draw((0.5, 0.2), (0.5, 0.4), (0.5, 0.7))
    band = original[: int(0.55 * height)].sum(axis=2)
    dark = np.divide(np.unravel_index(band.argmin(), band.shape), (height, width))[::-1]
    click(user.cards[0].masking.add["range"])
    draw((0.05, 0.03), (0.5, 0.1), (0.3, 0.36))
    assert max(change(0.3, 0.1), change(0.1, 0.25)) < -15
    assert change(*dark) == change(0.5, 0.8) == 0
    user.press("M")
    user.screenshot(f"masking-{engine}")
    user.press("M", "Esc")
    click(user.cards[0].mask_button)

    add_exposure(1, "brush")
    draw((0.48, 0.72), (0.42, 0.85), (0.38, 0.95), (0.62, 0.95), (0.58, 0.85), (0.51, 0.72))
    assert (change(0.5, 0.95) > 5, change(0.1, 0.8)) == (True, 0)
    user.screenshot(f"brushing-{engine}")
    click(user.cards[1].mask_button)

    before = user.pixels()
    pick_with_pointer(user, "Filters", "Detail", "Heal")
    for spot in (0.2, 0.16), (0.5, 0.14), (0.75, 0.7):
        draw(spot)
    wait(lambda: len(user.editor.stack[2].filter.spots) == 3)
    assert 0 < (user.pixels() != before).any(axis=2).mean() < 0.01
    user.screenshot(f"healing-{engine}")

    whole = user.pixels()
    pick_with_pointer(user, "Filters", "Geometry", "Crop")
    wait(lambda: len(user.cards) == 4)
    user.settle()
    draw((0.1, 0.05), (0.5, 0.5), (0.9, 0.97))
    user.press("Return")
    crop, shown, stack = user.editor.stack[3].filter, user.pixels(), user.editor.stack
    assert np.array_equal(shown, whole[crop.y :, crop.x :][: crop.height, : crop.width])
    assert crop.width == pytest.approx(0.8 * width, rel=0.02)

    user.leave()
    user = start(photo, engine=engine, size=(1280, 900))
    assert user.editor.stack == stack
    user.press("Ctrl+S")
    pick(user, user.dialog().format, "PNG")
    user.press("Return")
    assert np.array_equal(user.pixels(), shown)
    assert np.array_equal(culens.read(tmp_path / "view-edited.png").pixels, shown[..., :3])
    assert {frame.route for frame in user.frames} == {route}
    user.screenshot(f"finished-{engine}")
