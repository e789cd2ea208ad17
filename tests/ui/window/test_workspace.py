"""Panels, keys, the layout and what is remembered."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import PIL.Image
import pytest
from PIL.ExifTags import IFD, Base
from PySide6.QtCore import Qt
from PySide6.QtGui import QAccessible, QAction
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel, QWidget

import culens
from culens.files import profiles
from culens.ui.settings import Settings
from culens.ui.text import duration
from tests.support.canvas import screen_of
from tests.support.interop import EmulatedInterop
from tests.support.window import wait

MANY = ("curves", "convolve", "crop", "white_balance", "lut", "resize")


def centre_of(user):
    user.settle()
    screen = screen_of(user.canvas)
    return screen[screen.shape[0] // 2, screen.shape[1] // 2].tolist()


@pytest.fixture
def flat(tmp_path):
    culens.write(tmp_path / "flat.png", np.full((40, 60, 3), (200, 60, 30), np.uint8))
    return tmp_path / "flat.png"


def test_keys_compare_and_inspect(start, flat):
    user = start(flat, stack=("invert",))
    assert centre_of(user) == [55, 195, 225]
    QTest.keyPress(user.front().windowHandle(), Qt.Key.Key_O)
    assert centre_of(user) == [200, 60, 30]
    QTest.keyRelease(user.window.windowHandle(), Qt.Key.Key_O)
    user.press("G")
    assert centre_of(user) == [195] * 3
    user.press("C", "S")
    user.settle()
    row = screen_of(user.canvas)[user.canvas.height() // 2]
    assert [row[100].tolist(), row[-100].tolist()] == [[200, 60, 30], [55, 195, 225]]

    user.press("S", "P")
    user.settle()
    user.mouse(QTest.mouseMove, user.canvas)
    inspector = user.window.docks.inspector.widget()
    wait(lambda: inspector.values("Result") == ["55", "195", "225"])
    assert user.window.docks.scopes.widget().is_seen


def test_the_information_panel_tells_of_the_file_and_the_camera(start, tmp_path):
    tags = PIL.Image.Exif()
    tags[Base.Model], tags[Base.Artist] = "<b>One</b>", "Zoë".encode()
    tags[IFD.Exif] = {Base.ExposureTime: 0.004, Base.FNumber: 2.8, Base.ISOSpeedRatings: "high"}
    PIL.Image.new("L", (640, 480)).save(tmp_path / "a.jpg", exif=tags, dpi=(300, 300))
    user = start(tmp_path / "a.jpg")
    user.press("I")
    user.settle()
    panel = user.window.docks.information.widget()
    items = map(panel.topLevelItem, range(panel.topLevelItemCount()))
    facts = {item.text(0): item.text(1) for item in items}
    expected = {
        "Name": "a.jpg",
        "Format": "JPEG",
        "Size": "640×480, 0.3 MP",
        "Channels": "Grey",
        "Depth": "8-bit",
        "Resolution": "300 dpi",
        "Camera": "<b>One</b>",
        "Artist": "Zoë",
        "Exposure": "1/250 s",
        "Aperture": "f/2.8",
    }
    assert facts.items() >= expected.items()
    assert "ISO" not in facts


def test_a_monitor_profile_changes_the_screen_alone_and_is_remembered(start, flat, tmp_path):
    wide = profiles.described((0.708, 0.292, 0.17, 0.797, 0.131, 0.046, 0.3127, 0.329), gamma=None)
    (tmp_path / "wide.icc").write_bytes(wide)
    colour = np.array([[[200, 60, 30]]], np.uint8)
    converted = profiles.convert_bytes(colour, profiles.built_in("sRGB"), wide)[0, 0]
    user = start(flat)
    user.choose("View", "Monitor Profile", "From a File")
    user.name_file(flat)
    assert "not an ICC profile" in user.banner
    user.choose("View", "Monitor Profile", "From a File")
    user.name_file(tmp_path / "wide.icc")
    assert centre_of(user) == pytest.approx(converted.tolist(), abs=1)
    assert user.sees()
    user.leave()
    again = start(flat)
    assert centre_of(again) == pytest.approx(converted.tolist(), abs=1)
    again.choose("View", "Monitor Profile", "sRGB")
    assert centre_of(again) == [200, 60, 30]


def test_full_screen_leaves_the_picture_alone_and_the_keys_working(user, photos):
    window = user.window
    user.press("F")
    assert window.isFullScreen()
    wait(lambda: user.canvas.size() == window.size())
    user.press("Right")
    user.settle()
    assert user.document.path == photos[1]
    assert user.canvas.size() == window.size()
    user.press("Esc")
    assert not window.isFullScreen()
    parts = window.menuBar(), window.status, window.stack, window.filmstrip
    assert all(part.isVisible() for part in parts)


def test_the_layout_is_remembered(start, photos):
    first = start(photos[0], size=(1111, 666))
    first.press("I", "Ctrl+L", "T")
    first.leave()
    window = start(photos[0], size=None).window
    assert (window.width(), window.height()) == (1111, 666)
    assert window.docks.information.widget().isVisible()
    assert not window.stack.isVisible()
    assert not window.filmstrip.isVisible()


@pytest.mark.parametrize(
    "content", [b"\0\xff[[[\n===\nnoise", b"[version1]\ndocks=7\ngeometry=@ByteArray(abc)\n"]
)
def test_damaged_settings_start_afresh_and_say_so_once(start, photos, content):
    path = Settings().path
    path.parent.mkdir(parents=True)
    path.write_bytes(content)
    user = start(photos[0])
    assert "were damaged" in user.banner
    assert user.sees()
    user.leave()
    assert start(photos[0]).banner == ""


def test_every_panel_fits_at_1280_by_720_and_every_control_has_a_name(start, photos):
    user = start(photos[0], stack=MANY, size=(1280, 720))
    user.press("I", "P")
    user.settle()
    assert (user.window.width(), user.window.height()) == (1280, 720)
    assert user.canvas.width() > 600
    assert user.window.stack.height() > 340
    for widget in user.window.findChildren(QWidget):
        if widget.isVisible() and widget.focusPolicy() & Qt.FocusPolicy.TabFocus:
            assert QAccessible.queryAccessibleInterface(widget).text(QAccessible.Text.Name), widget


def test_no_key_has_two_meanings_and_the_sheet_lists_each(user):
    actions = [action for action in user.window.findChildren(QAction) if action.shortcuts()]
    keys = Counter(key.toString() for action in actions for key in action.shortcuts())
    assert [key for key, count in keys.items() if count > 1] == []
    user.press("F1")
    sheet = user.dialog()
    listed = {label.text() for label in sheet.findChildren(QLabel)}
    assert {action.shortcut().toString() for action in actions} <= listed
    assert sheet.height() < 680


def test_every_icon_in_the_tool_bar_draws(user):
    for action in user.window.findChildren(QWidget, "tools")[0].actions():
        assert not action.text() or not action.icon().pixmap(20).isNull(), action.text()


def test_a_step_quicker_than_loading_its_kernel_shows_no_time(
    emulated_device, monkeypatch, start, photos
):
    EmulatedInterop(emulated_device).install(monkeypatch)
    # A busy card stamps a step's first event late, after the kernel has loaded.
    late = SimpleNamespace(record=lambda stream: None, time_till=lambda later: 0.0)
    monkeypatch.setattr(emulated_device, "new_event", lambda: late)
    user = start(photos[0], engine="cuda", stack=["invert"])
    user.window.timings.trigger()
    wait(lambda: user.cards[0].title.time == user.window.status.time.text() == "0.00 ms")


@pytest.mark.parametrize(("seconds", "text"), [(0, "0.00 ms"), (0.0042, "4.2 ms"), (2, "2.0 s")])
def test_whole_and_fractional_times_are_written(seconds, text):
    assert duration(seconds) == text
