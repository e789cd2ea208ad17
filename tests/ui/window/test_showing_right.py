"""What the window shows of odd files and in odd moments."""

import ast
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PySide6.QtCore import QPoint, QRect, QSize, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel

import culens
from culens.edit.edit import Edit
from culens.library.edits import load_edits, save_edits
from culens.model.image import Metadata
from culens.render.sources import Still
from culens.ui.theme import ACCENT
from tests.files.pictures import noise, save
from tests.support.canvas import shown_at, steps
from tests.support.wayland import needs_x11
from tests.support.window import wait


def test_a_damaged_file_is_named_until_the_next_one(start, photos):
    path = save(photos[0].with_name("a.jpg"), noise(size=(96, 96)), quality=95)
    path.write_bytes(path.read_bytes()[:4000] + b"\xff\xd9")
    user = start(path)
    assert user.banner.startswith("a.jpg: its data is damaged")
    user.press("Right")
    user.settle()
    assert user.banner == ""


def test_pixels_are_shown_at_their_aspect(start, tmp_path):
    user = start(save(tmp_path / "fax.tif", noise(1, size=(30, 80)), dpi=(200, 100)))
    user.press("Ctrl+1")
    assert user.canvas.view.area()[2:] == (80, 60)
    left, top = user.canvas.view.area()[:2]
    assert user.canvas.view.to_image((left + 10, top + 10)) == (10, 5)
    user.choose("Filters", "Geometry", "Rotate")
    user.settle()
    assert user.canvas.view.area()[2:] == (60, 80)


def test_an_exrs_display_window_is_fitted_and_its_light_is_seen(start):
    pixels = np.tile(np.float32([0.5, 0, 0, 0]), (20, 30, 1))
    metadata = Metadata(display_window=(-30, -20, 30, 20), emits_light=True)
    user = start()
    user.session.browser.show(Still(culens.Image(pixels, linear=True, _metadata=metadata)), "glow")
    assert user.pixels()[0, 0].tolist() == [255, 0, 0, 128]
    area, pane = user.canvas.view.area(), user.canvas.view.pane
    assert area[:2] == pytest.approx((pane[0] / 2, pane[1] / 2), abs=1)


@pytest.mark.parametrize(
    "pixel",
    [np.float32([-3.4028235e38, -1.23456e-20, -0.5]), np.int32([-(2**31) + 1, -7, 2**30 + 1])],
)
def test_the_inspector_has_room_for_every_sign_and_digit(start, tmp_path, pixel):
    tifffile.imwrite(tmp_path / "a.tif", np.tile(pixel, (9, 9, 1)), photometric="rgb")
    user = start(tmp_path / "a.tif", stack=["flip"])
    user.press("P")
    inspector = user.window.docks.inspector.widget()
    for point in (2.5, 2.5), (4.5, 4.5):
        user.mouse(QTest.mouseMove, user.canvas, user.canvas.to_widget(point))
    wait(lambda: inspector.values("Result")[0].startswith("-"))
    user.screenshot("inspector")
    assert np.array(inspector.values("Result"), float) == pytest.approx(
        pixel, rel=1e-5 * (pixel.dtype.kind == "f"), abs=0
    )
    for cell in filter(QLabel.isVisible, inspector.findChildren(QLabel)):
        assert cell.width() >= cell.fontMetrics().horizontalAdvance(cell.text())


def mean_colour(widget, area):
    shot = widget.grab(area).toImage().scaled(1, 1, mode=Qt.TransformationMode.SmoothTransformation)
    return np.array(shot.pixelColor(0, 0).getRgb()[:3])


def test_the_highlighted_row_of_a_list_stands_out(start, photos):
    user = start(photos[0], stack=["flip"])
    box = user.cards[0].controls["axis"].box
    user.click(box)
    view = wait(lambda: box.view().isVisible() and box.view())
    user.screenshot("list")
    rows = [
        mean_colour(view.viewport(), view.visualRect(box.model().index(row, 0))) for row in (0, 2)
    ]
    box.hidePopup()
    assert np.abs(rows[0] - rows[1]).max() > 60


def test_the_filmstrips_current_picture_stands_out_whatever_its_colour(start, photos):
    for path in photos:
        save(path, np.full((60, 90, 3), ACCENT.getRgb()[:3], np.uint8))
    user = start(photos[1])
    strip = user.window.filmstrip
    wait(lambda: all(strip.thumbnails.get(path) for path in photos))
    user.screenshot("filmstrip")
    cells = [strip.visualRect(strip.model().index(row)) for row in range(3)]
    edges = [
        mean_colour(strip.viewport(), QRect(cell.topLeft() + QPoint(1, 10), QSize(3, 40)))
        for cell in cells
    ]
    assert (edges[1] - edges[0]).max() > 100
    assert np.array_equal(edges[0], edges[2])


@pytest.mark.parametrize("keys", [[], ["S"]])
def test_a_picture_that_fails_to_draw_is_not_mistaken_for_the_last(start, photos, keys):
    save_edits(photos[1], Edit(steps("crop:x=500")))
    user = start(photos[0])
    user.press(*keys)
    user.settle()
    user.press("Right")
    wait(lambda: "outside" in user.banner)
    user.canvas.set_look(original=True)
    own = culens.read(photos[1]).pixels
    assert np.array_equal(user.pixels()[..., :3], own)
    assert shown_at(user.canvas, 10, 10).tolist() == pytest.approx(own[10, 10].tolist(), abs=2)
    assert "outside" in user.banner


@pytest.mark.parametrize("release", [True, False])
def test_esc_keeps_a_crop(start, photos, release):
    save_edits(photos[0], Edit(before := steps("crop:x=4,y=4,width=80,height=50")))
    user = start(photos[0])
    user.click(user.cards[0].controls["tool"].button)
    user.settle()
    for points in [(84, 54), (60, 40)], [(30, 20), (35, 25)]:
        user.drag(
            user.canvas,
            *map(user.canvas.to_widget, points),
            release=release or points[0] != (30, 20),
        )
    assert (cropped := user.editor.stack) != before
    user.press("Esc")
    user.mouse(QTest.mouseRelease, user.canvas)
    user.settle()
    assert (user.canvas.tool, user.editor.stack, load_edits(photos[0]).steps) == (
        None,
        cropped,
        cropped,
    )


def test_only_the_curves_in_sight_are_counted(start, photos):
    user = start(photos[0], stack=["curves"] * 30)
    editors = [card.controls["points"] for card in user.cards]
    wait(lambda: editors[0].histogram is not None)
    user.settle()
    assert all(editor.histogram is None for editor in editors[5:])
    user.reach(editors[-1])
    wait(lambda: editors[-1].histogram is not None)
    user.settle()
    assert editors[15].histogram is None


def test_no_code_asks_an_action_for_its_menu():
    """That crashes the older PySide6 releases that the package supports."""
    sources = list((Path(__file__).parents[3] / "app").rglob("*.py"))
    calls = [
        (path.name, node.lineno)
        for path in sources
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "menu"
    ]
    assert sources
    assert calls == []


def test_a_folder_that_is_made_again_is_still_watched(user, photos):
    shutil.rmtree(photos[0].parent)
    wait(lambda: "no longer on the disk" in user.banner)
    photos[0].parent.mkdir()
    for path in photos[0], photos[0].with_name("new.png"):
        save(path, noise())
    wait(lambda: len(user.session.browser.playlist.paths) == 2 and not user.banner)
    wait(lambda: np.array_equal(user.document.image.pixels, noise()))
    save(photos[0].with_name("newer.png"), noise())
    wait(lambda: len(user.session.browser.playlist.paths) == 3)


@needs_x11
def test_the_screen_itself_follows_a_drag(start, tmp_path):
    """A grab of the widget would paint it anew, so this reads the X server's pixels."""
    culens.write(tmp_path / "grey.png", np.full((60, 80, 3), 100, np.uint8))
    user = start(tmp_path / "grey.png", stack=["exposure"])
    middle = user.canvas.mapTo(user.window, user.canvas.rect().center())

    def on_screen():
        shot = user.window.screen().grabWindow(user.window.winId()).toImage()
        return shot.pixelColor(middle * shot.devicePixelRatio()).red()

    for stops in 1, -1, 2:
        user.slide(0, "stops", stops, release=False)
        wanted = user.pixels()[0, 0, 0]
        assert wanted != 100
        wait(lambda wanted=wanted: on_screen() == wanted)
    user.mouse(QTest.mouseRelease, user.cards[0].controls["stops"].slider)
