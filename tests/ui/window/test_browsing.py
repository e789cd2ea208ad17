"""Getting to images: opening, stepping, pasting, reloading and playing."""

import os
import sys

import numpy as np
import PIL.Image
import pytest
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QGuiApplication
from PySide6.QtWidgets import QApplication

import culens
from culens.render.sources import Still
from culens.ui.exchange import as_qimage
from tests.support.canvas import noise, shown_at
from tests.support.window import LEFT, NO_KEYS, wait


def shows(user, path):
    return np.array_equal(user.pixels()[..., :3], culens.read(path).pixels)


def drop(user, *paths):
    offer, copy = QMimeData(), Qt.DropAction.CopyAction
    offer.setUrls([QUrl.fromLocalFile(path) for path in paths])
    entering = QDragEnterEvent(QPoint(200, 200), copy, offer, LEFT, NO_KEYS)
    QApplication.sendEvent(user.window.windowHandle(), entering)
    assert entering.isAccepted()
    dropping = QDropEvent(QPointF(200, 200), copy, offer, LEFT, NO_KEYS)
    QApplication.sendEvent(user.window.windowHandle(), dropping)
    user.settle()


def frames_file(path, **details):
    frames = [PIL.Image.new("RGB", (32, 24), (level,) * 3) for level in (10, 100, 200)]
    frames[0].save(path, save_all=True, append_images=frames[1:], **details)
    return path


def test_keys_step_in_natural_order_and_keep_zoom_and_position(user, photos):
    user.canvas.zoom_to(30, (100, 100))
    area = user.canvas.view.area()
    for key, place in (("Right", 1), ("PgDown", 2), ("Right", 0), ("Left", 2), ("Home", 0)):
        user.press(key)
        assert shows(user, photos[place])
        assert user.canvas.view.area() == area
        assert f"{place + 1} of 3" in user.window.status.image.text()


def test_a_comparison_stays_on_from_image_to_image(start, photos):
    user = start(photos[0], stack=("invert",))
    user.press("S")
    user.settle()
    user.press("Right")
    user.settle()
    assert user.banner == ""
    original = culens.read(photos[1]).pixels[10, 10]
    assert shown_at(user.canvas, 10, 10).tolist() == pytest.approx(original.tolist(), abs=2)


def test_the_next_image_is_read_ahead(user, photos, monkeypatch):
    wait(lambda: user.window.filmstrip.thumbnails.get(photos[0]))
    user.settle()
    monkeypatch.setattr("culens.render.sources.frames_of", lambda *what, **how: 1 / 0)
    user.press("Right")
    assert shows(user, photos[1])


def test_each_image_has_its_own_edits_unless_the_stack_is_pinned(user):
    user.choose("Filters", "Colour", "Invert")
    user.press("Right")
    assert user.sees()
    user.choose("Filters", "Edges", "Sobel")
    user.press("Left")
    assert user.sees("invert")
    user.press("Ctrl+P", "Right")
    assert user.sees("invert")
    user.press("Right")
    assert user.sees("invert")
    user.press("Left")
    user.settle()
    user.press("Ctrl+P")
    assert user.sees("sobel")
    assert "own edits are back" in user.banner


def test_edits_come_back_and_the_original_is_untouched(start, photos):
    before = photos[0].read_bytes()
    first = start(photos[0])
    first.choose("Filters", "Tone", "Exposure")
    first.enter(first.cards[0].controls["stops"].box, "0.7")
    first.leave()
    assert start(photos[0]).sees("exposure:stops=0.7")
    assert photos[0].read_bytes() == before
    assert {*photos[0].parent.iterdir()} == {*photos, photos[0].with_name(".culens")}


@pytest.mark.parametrize("position", [0, 2])
def test_a_thumbnail_follows_its_file(user, photos, position):
    thumbnails, path = user.window.filmstrip.thumbnails, photos[position]
    wait(lambda: thumbnails.get(path))
    old = thumbnails.get(path)
    culens.write(path, np.full((8, 8, 3), 77, np.uint8), overwrite=True)
    wait(lambda: thumbnails.get(path) is not old)
    assert thumbnails.get(path).toImage().pixelColor(3, 3).getRgb()[:3] == (77, 77, 77)


def test_the_filmstrip_shows_the_folder_and_opens_what_is_clicked(user, photos):
    strip = user.window.filmstrip
    wait(lambda: all(strip.thumbnails.get(path) for path in photos))
    assert strip.thumbnails.get(photos[2]).toImage().pixelColor(5, 7).getRgb()[:3] == tuple(
        culens.read(photos[2]).pixels[7, 5]
    )
    user.click(strip.viewport(), strip.visualRect(strip.model().index(2)).center())
    assert shows(user, photos[2])
    user.press("T")
    assert not strip.isVisible()


def test_open_drop_and_recent_files(user, photos, tmp_path):
    odd = tmp_path / "<b>Öl & 水 100%, [*].PNG"
    culens.write(odd, noise(30, 50, seed=7))
    user.press("Z", "Ctrl+O")
    user.name_file(odd)
    assert shows(user, odd)
    assert user.canvas.is_fitted
    assert user.window.status.image.text().startswith(odd.name)
    assert user.window.windowHandle().title().startswith(odd.name)
    drop(user, photos[2], photos[1])
    assert shows(user, photos[2])
    assert user.session.browser.playlist.paths == (photos[2], photos[1])
    user.choose("File", "Open Recent", odd.name)
    assert shows(user, odd)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_unicode_opens_keeps_its_edits_and_is_saved(start, tmp_path, qtlog):
    path = tmp_path / os.fsdecode(b"caf\xe9.png")
    culens.write(path, noise(20, 10))
    user = start(path)
    user.choose("Filters", "Colour", "Invert")
    user.press("I", "Ctrl+S", "Return")
    user.settle()
    (saved,) = tmp_path.glob("*-edited.png")
    assert shows(user, saved)
    user.leave()
    again = start()
    again.choose("File", "Open Recent")
    again.press("Down", "Return")
    again.settle()
    assert (again.document.path, again.stack) == (path, ["invert"])


def test_a_dropped_preset_is_applied(user, tmp_path):
    (tmp_path / "mine.json").write_text('{"steps": [{"filter": "invert"}]}')
    drop(user, tmp_path / "mine.json")
    assert user.sees("invert")


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "No such file"), (b"", "empty"), (b"\x89PNG\r\n", "cannot read")]
)
def test_a_bad_file_is_named_and_the_image_stays(user, photos, tmp_path, content, cause):
    bad = tmp_path / "bad.png"
    if content is not None:
        bad.write_bytes(content)
    drop(user, bad)
    assert str(bad) in user.banner
    assert cause.lower() in user.banner.lower()
    assert shows(user, photos[0])
    user.press("Right")
    assert shows(user, photos[1])
    assert user.banner == ""


def test_copy_gives_the_result_and_paste_opens_pixels(start, photos):
    user, clipboard = start(photos[0], stack=("invert",)), QGuiApplication.clipboard()
    inverted = 255 - user.document.image.pixels
    user.press("Ctrl+C")
    user.settle()
    assert clipboard.image().convertToFormat(as_qimage(inverted).format()) == as_qimage(inverted)
    other = noise(33, 17, channels=4).pixels
    clipboard.setImage(as_qimage(other))
    user.press("Ctrl+V")
    assert np.array_equal(user.document.image.pixels, other)
    assert user.sees("invert")
    clipboard.setText("no picture")
    user.press("Ctrl+V")
    assert "no image or file to paste" in user.banner


def test_a_file_that_changes_is_read_again_and_one_that_vanishes_stays(start, photos):
    user = start(photos[0], stack=("invert",))
    for seed in (8, 9):
        changed = noise(96, 64, seed=seed)
        culens.write(photos[0], changed, overwrite=True)
        wait(lambda: np.array_equal(user.pixels()[..., :3], 255 - changed.pixels))  # noqa: B023
    photos[0].unlink()
    wait(lambda: "no longer on the disk" in user.banner)
    assert np.array_equal(user.pixels()[..., :3], 255 - changed.pixels)
    culens.write(photos[0], changed)
    wait(lambda: not user.banner)
    assert user.stack == ["invert"]


def test_an_animation_plays_through_the_stack(start, tmp_path):
    user, seen = start(frames_file(tmp_path / "a.gif", duration=30), stack=("invert",)), set()
    user.canvas.drawn.connect(lambda: seen.add(user.canvas.texture_pixels()[0, 0, 0]))
    wait(lambda: seen == {245, 155, 55})
    user.press("Space")
    assert not user.window.go_menu.player.play.isChecked()
    user.settle()
    frame = user.document.image._metadata.frame
    user.press(",")
    user.settle()
    assert user.document.image._metadata.frame == (frame - 1) % 3


def test_an_animation_goes_on_after_a_stall_of_a_whole_loop(start, tmp_path):
    user = start(frames_file(tmp_path / "a.gif", duration=30))
    for _ in range(2):
        user.document.seek(user.document.source, shown := user.document.time)
        wait(lambda shown=shown: user.document.time != shown)
        user.settle()


def test_pages_are_stepped_through(start, tmp_path):
    user = start(frames_file(tmp_path / "pages.tif"))
    assert not user.window.go_menu.player.play.isEnabled()
    user.press(".")
    assert user.pixels()[0, 0, 0] == 100
    wait(lambda: "page 2 of 3" in user.window.status.image.text())


def test_an_image_in_memory_is_replaced_and_keeps_stack_zoom_and_position(start):
    user = start(stack=("invert",))
    user.session.browser.show(Still(noise(64, 48)), "Array")
    user.settle()
    user.canvas.zoom_to(40, (50, 50))
    area, cards = user.canvas.view.area(), list(user.cards)
    for seed in range(1, 20):
        user.document.seek(Still(newest := noise(64, 48, seed=seed)), 0)
    assert np.array_equal(user.pixels()[..., :3], 255 - newest.pixels)
    assert (user.canvas.view.area(), user.cards) == (area, cards)


@pytest.mark.parametrize("size", [(1, 1), (1, 3001), (3001, 2)])
def test_tiny_and_thin_images(start, tmp_path, size):
    culens.write(tmp_path / "thin.png", noise(*size))
    user = start(tmp_path / "thin.png", stack=("gaussian_blur", "crop"))
    user.slide(1, "width", 1)
    assert np.array_equal(user.pixels(), user.rendered())
    assert user.banner == ""
