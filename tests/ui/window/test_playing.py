"""Videos, sequences and animations on the timeline."""

import contextlib
import queue
from functools import partial

import cv2
import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel, QMessageBox
from skimage import data

import culens
from culens.assets import SAMPLE
from culens.engine.cuda.layout import CardPixels
from culens.files.options import ExportOptions
from culens.session import playback
from culens.ui import timeline
from culens.ui.export.film import FilmDialog
from tests.files.pictures import save, save_frames
from tests.support.custom import save_filter
from tests.support.films import (
    beep_in,
    filmed,
    grey_video,
    is_open,
    make_video,
    number_in,
    numbered,
    numbers_in,
)
from tests.support.hdr import save_hdr
from tests.support.window import photograph, wait


class Clock:
    now = 0.0

    def monotonic(self):
        return self.now


@pytest.fixture
def clock(monkeypatch):
    """Time that moves only when the test says so."""
    clock = Clock()
    monkeypatch.setattr(playback, "time", clock)
    return clock


@pytest.fixture
def film(tmp_path):
    return make_video(tmp_path / "film.mp4", 50, sound="aac")


@pytest.fixture(autouse=True)
def _no_loudspeaker(monkeypatch):
    with contextlib.suppress(ImportError):
        import miniaudio

        silent = partial(miniaudio.PlaybackDevice, backends=[miniaudio.Backend.NULL])
        monkeypatch.setattr(miniaudio, "PlaybackDevice", silent)


def seen(user):
    wait(lambda: user.session.playback.position == user.document.time)
    return number_in(user.pixels())


def reaches(user, clock, seconds, number):
    clock.now = seconds
    wait(lambda: user.document.time == number)
    return seen(user)


def status(user, words):
    return wait(lambda: words in user.window.status.image.text())


def test_a_video_opens_like_a_picture_and_steps_both_ways(start, film):
    user = start(film, stack=["invert"])
    assert user.window.timeline.isVisible()
    assert len(user.window.timeline.strip.thumbnails) == 24
    assert status(user, "frame 1 of 50")
    assert status(user, "software decoding")
    for key, number in (".", 1), (".", 2), (",", 1), (",", 0), (",", 49), (",", 48):
        user.press(key)
        assert seen(user) == 255 - number
    strip = user.window.timeline.strip
    user.drag(strip, QPoint(5, 9), QPoint(round(strip.x_of(30)) + 2, 9))
    assert seen(user) == 255 - 30
    wait(lambda: user.window.timeline.time.text() == "0:01.20 / 0:02.00")


def test_frames_are_dropped_and_counted_so_that_time_stays_right(start, film, clock):
    user = start(film)
    user.press("Space")
    assert [reaches(user, clock, *each) for each in [(0.05, 1), (0.09, 2)]] == [1, 2]
    assert user.session.playback.dropped == 0
    assert reaches(user, clock, 0.21, 5) == 5
    assert status(user, "2 dropped")
    assert reaches(user, clock, 1.5, 37) == 37
    assert reaches(user, clock, 2.1, 2) == 2  # it loops


def test_a_quick_film_catches_up_after_a_hiccup_and_ends_after_a_stall(start, tmp_path, clock):
    user, shown = start(make_video(tmp_path / "a.mp4", 50, starts=range(0, 800, 16))), []
    user.document.image_changed.connect(lambda: shown.append(user.document.time))
    user.choose("Go", "Loop")
    user.press("Space")
    assert reaches(user, clock, 0.05, 3) == 3
    assert reaches(user, clock, 5, 49) == 49
    assert shown[:3] == [1, 2, 3]
    wait(lambda: not user.session.playback.is_playing)


def test_a_drag_shows_while_it_plays_and_once_it_pauses(start, tmp_path, clock):
    user = start(make_video(tmp_path / "a.mp4", 50, starts=range(0, 800, 16)), stack=["exposure"])
    user.press("Space")
    user.slide(0, "stops", 0.5, release=False)
    reaches(user, clock, 0.02, 1)
    assert np.array_equal(user.pixels(), user.rendered())
    user.mouse(QTest.mouseMove, user.cards[0].controls["stops"].slider, QPoint(20, 8))
    user.session.playback.play(0)
    assert np.array_equal(user.pixels(), user.rendered())
    user.mouse(QTest.mouseRelease, user.canvas)


def test_j_k_and_l_shuttle_and_go_back_to_their_tools(start, film, photos, clock):
    user, rates = start(film), []
    for key in "LLLJJK":
        user.press(key)
        rates.append(user.session.playback.clock.rate)
    assert rates == [1, 2, 4, -1, -2, 0]
    assert user.canvas.tool is None
    user.session.playback.go_to(20)
    assert seen(user) == 20
    user.press("J")
    assert reaches(user, clock, 0.1, 18) == 18
    user.session.browser.open([photos[0]])
    user.settle()
    assert not user.window.timeline.isVisible()
    user.press("L")
    assert user.canvas.tool


def test_the_in_and_out_points_bound_playing_and_the_export(start, film, clock, tmp_path):
    user = start(film, stack=["invert"])
    for number, key in (10, "["), (19, "]"):
        user.session.playback.go_to(number)
        user.press(key)
    user.choose("Go", "Loop")
    user.window.timeline.speed.setCurrentText("2×")
    user.window.timeline.speed.activated.emit(user.window.timeline.speed.currentIndex())
    user.press("Space")
    assert seen(user) == 255 - 10
    assert reaches(user, clock, 0.11, 15) == 255 - 15
    assert reaches(user, clock, 9, 19) == 255 - 19
    wait(lambda: not user.window.go_menu.player.play.isChecked())
    user.press("Ctrl+Alt+E")
    user.dialog(FilmDialog)
    user.answer("Export")
    wait(lambda: "Exported film-edited.mp4" in user.banner)
    assert numbers_in(tmp_path / "film-edited.mp4") == [255 - at for at in range(10, 20)]
    assert beep_in(tmp_path / "film-edited.mp4")[0] < 0.03
    user.press("Ctrl+Alt+E")
    user.dialog(FilmDialog).target.setText("film.mp4")
    user.answer("Export")
    user.dialog(QMessageBox)
    user.answer("Replace")
    wait(lambda: "is not replaced" in user.banner)
    assert len(numbers_in(film)) == 50


@pytest.mark.parametrize(
    "engine", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True
)
def test_a_steadied_and_cleaned_film_is_exported_as_it_plays(start, tmp_path, clock, engine):
    shake = np.random.default_rng(0).normal(0, (2, 2, 0.3), (8, 3))
    film = make_video(tmp_path / "film.mp4", filmed(data.coffee(), shake, (96, 64)))
    user = start(
        film, engine=engine.name, stack=["temporal_denoise:strength=0.02,frames=1", "stabilize"]
    )
    assert "Analysing the camera's motion: done" in user.banner
    user.slide(1, "smoothness", 1.5)
    user.press("Space")
    shown = {}
    for number in 1, 2, 5:
        reaches(user, clock, 0.04 * number + 0.01, number)
        shown[number] = user.pixels()
    user.press("Space", ",")
    wait(lambda: user.document.time == 4)
    shown[4] = user.pixels()
    user.screenshot("steadied")
    user.press("Ctrl+Alt+E")
    user.dialog(FilmDialog).target.setText("slow.##.png")
    user.click(user.dialog().speed)
    user.press("Ctrl+A")
    user.type("0.5")
    photograph(user.dialog(), "speed")
    user.answer("Export")
    wait(lambda: "Exported slow" in user.banner)
    for number, pixels in shown.items():
        made = culens.read(tmp_path / f"slow.{2 * number + 1:02}.png").pixels
        np.testing.assert_array_equal(made, pixels[..., :3])
    assert not np.array_equal(made, culens.read(tmp_path / "slow.10.png").pixels)


def test_steps_for_films_say_what_they_do_to_a_still_picture(start):
    fade = culens.Step("sepia", keys={"opacity": [(0, 0), (1, 1)]})
    user = start(SAMPLE, stack=["stabilize", fade])
    assert user.sees()
    for card, note in zip(user.cards, ("needs a film", "stays as it starts"), strict=True):
        assert any(note in each.text() for each in card.findChildren(QLabel) if each.isVisible())
    user.screenshot("idle")


def test_export_video_offers_the_sdr_that_the_window_shows(start, tmp_path):
    frames = [culens.read(save_hdr(tmp_path / "a.png"))] * 2
    culens.write_video(tmp_path / "film.mkv", frames, codec="ffv1")
    user = start(tmp_path / "film.mkv")
    user.press("Ctrl+Alt+E")
    QTest.keyClick(user.dialog(FilmDialog).sdr, " ")
    user.answer("Export")
    wait(lambda: "Exported film-edited.mp4" in user.banner)
    greys = culens.read(tmp_path / "film-edited.mp4").pixels[:4] / 257
    assert np.abs(greys - user.pixels()[:4, :, :3]).max() <= 4


def test_export_video_can_leave_out_the_location(start, tmp_path):
    tags = {"title": "Tower", "location": "+48.8577+002.2950/"}
    user = start(make_video(tmp_path / "film.mkv", 3, tags=tags))
    user.press("Ctrl+Alt+E")
    QTest.keyClick(user.dialog(FilmDialog).strip_location, " ")
    user.screenshot("location")
    user.answer("Export")
    wait(lambda: "Exported film-edited.mp4" in user.banner)
    data = (tmp_path / "film-edited.mp4").read_bytes()
    assert (b"Tower" in data, b"48.8577" in data) == (True, False)


def test_a_released_video_is_closed_and_plays_again(start, film):
    user = start(film)
    user.press("Space")
    wait(lambda: user.document.time > 2)
    user.session.playback.release()
    assert not is_open(film)
    user.session.playback.go_to(40)
    assert seen(user) == 40


def test_without_a_sound_server_the_film_plays_and_says_so(start, film, monkeypatch):
    import miniaudio

    def refuse(*arguments):
        raise miniaudio.MiniaudioError("failed to init device", -401)

    monkeypatch.setattr(miniaudio, "PlaybackDevice", refuse)
    user = start(film)
    user.press("Space")
    wait(lambda: "no sound server or output device answers." in user.banner)
    wait(lambda: user.document.time > 2)


@pytest.mark.parametrize("name", ["a.mp4", "a.gif", "a.%d.png"])
def test_show_plays_a_film(themed, qtbot, clock, tmp_path, name):
    frames = [*map(numbered, range(5))]
    make_video(tmp_path / "a.mp4", frames)
    save_frames(tmp_path / "a.gif", frames, duration=40)
    for number, frame in enumerate(frames):
        save(tmp_path / f"a.{number}.png", frame)
    handle = culens.show(tmp_path / name, "invert", engine="cpu", block=False)
    with contextlib.closing(handle):
        clock.now = 0.13
        wait(lambda: number_in(handle._window.canvas.texture_pixels()) == 255 - 3)
        assert number_in(handle.result()) == 255 - 3
        session = handle._window.session
        session.exporter.export_film(tmp_path / "out.mp4", ExportOptions())
        wait(lambda: not session.exporter.is_busy)
        assert numbers_in(tmp_path / "out.mp4") == [255 - number for number in range(5)]
        handle.update(numbered(9))
        wait(lambda: number_in(handle._window.canvas.texture_pixels()) == 255 - 9)
        assert not handle._window.session.playback.is_playing
    assert number_in(handle.result()) == 255 - 9


def test_the_window_recovers_super_whites_as_the_export_does(start, tmp_path):
    path = grey_video(tmp_path / "a.mkv", 10, [1000, 940])
    user = start(path, stack=["exposure:stops=-1"])
    assert user.pixels()[8, 8, 0] == 201
    user.press(".")
    wait(lambda: user.pixels()[8, 8, 0] == 188)


def test_a_cancelled_export_leaves_no_file(start, film, tmp_path):
    user = start(film, stack=["resize:scale=16"])
    user.press("Ctrl+Alt+E")
    user.dialog(FilmDialog).fps.setValue(1000)
    user.screenshot("export")
    user.answer("Export")
    wait(lambda: user.window.status.time_left.text().endswith("left"))
    user.click(user.window.status.cancel)
    wait(lambda: "cancelled" in user.banner)
    assert [*tmp_path.iterdir()] == [film]


def test_save_as_writes_the_frame_on_screen(start, film, tmp_path):
    user = start(film)
    user.press(".", ".")
    seen(user)
    user.press("Ctrl+S")
    user.dialog()
    user.press("Return")
    wait((tmp_path / "film-edited.png").exists)
    assert number_in(culens.read(tmp_path / "film-edited.png")) == 2


def test_the_sound_follows_the_clock(start, film, clock):
    user = start(film)
    user.press("Space")
    assert user.session.speaker._device.running
    next(blocks := user.session.speaker.blocks(user.session.playback.source))

    def loudness(seconds):
        clock.now = seconds
        return np.abs(np.frombuffer(blocks.send(960), np.float32)).max()

    assert [loudness(each) > 0.2 for each in (0.1, 0.45, 1, 2.42, 2.7)] == [0, 1, 0, 1, 0]
    user.choose("Go", "Mute")
    assert user.session.speaker._device is None
    assert not user.banner


def test_a_truncated_video_says_so(start, tmp_path):
    data = (path := make_video(tmp_path / "a.mkv", 200)).read_bytes()
    path.write_bytes(data[: len(data) * 2 // 3])
    user = start(path)
    assert "a.mkv: the file is cut off" in user.banner
    user.press(",")
    assert 50 < seen(user) < 190


def test_numbered_files_play_as_a_sequence(start, tmp_path, clock):
    paths = [tmp_path / f"shot.{number + 998:04}.exr" for number in range(12)]
    for number, path in enumerate(paths):
        culens.write(path, numbered(number))
    save(tmp_path / "shot.0003.png", numbered(99))
    user = start(paths[2])
    assert not user.window.timeline.isVisible()
    user.press("Space")
    wait(user.window.timeline.isVisible)
    assert reaches(user, clock, 3.5 / 24, 5) == 5
    wait(lambda: sorted(user.session.playback.source.at_hand()) == [*range(12)])
    assert status(user, "frame 6 of 12")
    user.screenshot("sequence")


def test_an_animation_is_on_the_same_timeline(start, tmp_path, clock):
    frames = [*map(numbered, range(10))]
    user = start(save_frames(tmp_path / "a.png", frames, duration=[60] * 5 + [30] * 5))
    assert user.window.timeline.isVisible()
    for seconds, number in (0.2, 3), (0.34, 6), (0.58, 2):
        assert reaches(user, clock, seconds, number) == number


def test_a_second_video_is_compared_frame_for_frame(start, film, tmp_path, clock):
    culens.write_video(other := tmp_path / "other.mkv", culens.frames(film), codec="ffv1")
    user = start(film)
    user.session.references.choose(other)
    user.press("W")
    user.settle()
    user.press("Space")
    for seconds, number in (0.05, 1), (0.21, 5):
        assert reaches(user, clock, seconds, number) == number
        assert user.window.docks.measure.widget().scores["PSNR"].text() == "∞ dB"


def test_masks_scopes_comparing_and_kernels_work_while_it_plays(card, start, tmp_path):
    save_filter("shift")
    photo = cv2.resize(culens.read(SAMPLE).pixels, (320, 200), interpolation=cv2.INTER_AREA)
    frames = [np.roll(photo, 3 * number, axis=1) for number in range(50)]
    film, other = (make_video(tmp_path / name, frames) for name in ("a.mp4", "b.mp4"))
    user = start(film, engine="cuda", stack=["shift"], size=(1400, 900))
    parts = [{"kind": "radial", "centre": [0.5, 0.3], "radii": [0.3, 0.2]}]
    masked = culens.Step("invert", mask={"parts": parts})
    user.editor.set_stack((*user.editor.stack, masked), "Add")
    user.session.references.choose(other)
    user.press("S")
    user.settle()
    is_real = card.name != "Emulated card"
    assert status(user, "NVDEC" if is_real else "software decoding")
    assert isinstance(user.document.image.pixels, CardPixels)
    user.press("Space")
    for _ in range(3):
        shown = user.document.time
        wait(lambda: user.document.time > shown + 2 or user.document.time < shown)  # noqa: B023
        user.press("K")
        seen(user)
        assert np.array_equal(user.pixels(), user.rendered())
        user.press("L")
    user.screenshot("playing")
    assert not user.banner


class Device:
    """In place of cv2.VideoCapture."""

    def __init__(self):
        self.frames, self.settings = queue.SimpleQueue(), {}

    def set(self, name, value):
        self.settings[name] = value

    def read(self):
        frame = self.frames.get(timeout=60)
        return frame is not None, frame

    def release(self):
        pass


def test_a_camera_is_filtered_snapped_recorded_and_unplugged(start, tmp_path, monkeypatch):
    device, asked = Device(), []
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: asked.append(number) or device)
    monkeypatch.setattr(timeline, "folder_near", lambda _: tmp_path)
    user = start(stack=["invert"])

    def film(*numbers):
        for number in numbers:
            device.frames.put(numbered(number))
            wait(lambda: user.document.image and number_in(user.pixels()) == 255 - number)  # noqa: B023

    user.session.camera.open(2)
    film(1, 2)
    assert (asked, user.document.title) == ([2], "Camera 2")
    assert device.settings[cv2.CAP_PROP_FRAME_WIDTH] > 7680
    assert device.settings[cv2.CAP_PROP_FRAME_HEIGHT] > 4320
    user.screenshot("camera")
    user.press("Ctrl+T")
    assert number_in(culens.read(wait(lambda: [*tmp_path.glob("camera*.png")])[0])) == 253
    user.press("Ctrl+Shift+T")
    for number in 3, 4, 5:
        device.frames.put(numbered(number))
    device.frames.put(None)
    wait(lambda: "may have been unplugged" in user.banner)
    recording = wait(lambda: [*tmp_path.glob("camera*.mp4")])[0]
    wait(lambda: recording.name in user.banner)  # it is still growing when it appears
    assert numbers_in(recording) == [252, 251, 250]
    assert number_in(user.pixels()) == 250
    assert not user.window.camera_bar.isVisible()


def test_a_camera_that_is_not_there_is_named(start, monkeypatch):
    (device := Device()).frames.put(None)
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: device)
    user = start()
    user.session.camera.open(7)
    wait(lambda: "Camera 7 was not found" in user.banner)
