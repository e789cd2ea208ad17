"""A photograph, a filter from the menu, and its slider dragged with the X server's pointer."""

import os
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import QPointF
from PySide6.QtWidgets import QApplication

from culens.assets import SAMPLE
from culens.ui.actions import menu_of, plain_name
from tests.support.window import wait, xdotool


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


@pytest.mark.parametrize(
    ("engine", "route"), [("cpu", "CPU"), pytest.param("cuda", "zero copy", marks=pytest.mark.gpu)]
)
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
    wait(lambda: user.cards[0].time.text().endswith("s"))
    user.screenshot(f"window-{engine}")

    user.press("Ctrl+Z")
    assert user.stack == ["gaussian_blur:sigma=3"]
