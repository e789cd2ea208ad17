"""Keys and tracked masks in the window."""

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QApplication

import culens
from culens.ui.export.film import FilmDialog
from tests.render.test_tracking import PATH, SIZE, film_of
from tests.support.films import overlap_of
from tests.support.masking import add_part, masking, parts, stroke
from tests.support.window import wait


def go_to(user, frame):
    wait(lambda: user.session.playback.times)
    strip = user.window.timeline.strip
    user.click(strip, QPointF(strip.x_of(frame) + 8, 30))
    wait(lambda: user.document.time == frame)
    user.settle()


def exported(user, folder):
    user.press("Ctrl+Alt+E")
    user.dialog(FilmDialog).target.setText("out.##.png")
    user.answer("Export")
    wait(lambda: "Exported" in user.banner or "has lost" in user.banner)
    return [culens.read(path).pixels for path in sorted(folder.glob("out.*.png"))]


def test_fading_a_look_in_and_moving_easing_and_deleting_its_keys(start, tmp_path):
    user = start(film_of(tmp_path)[0], stack=["sepia"])
    opacity = user.cards[0].controls["opacity"]
    go_to(user, 10)
    user.click(opacity.key)
    go_to(user, 2)
    wait(lambda: opacity.key.state == "key-between")
    user.enter(opacity.box, "0")
    assert user.editor.stack[0].keys.record() == {"opacity": [[0.08, 0], [0.4, 1]]}
    go_to(user, 6)
    wait(lambda: opacity.box.text().startswith("0.5"))
    assert user.sees("sepia:opacity=0.5")
    user.screenshot("keys")
    np.testing.assert_array_equal(user.pixels()[..., :3], exported(user, tmp_path)[6])

    marks = user.window.timeline.strip.marks
    user.drag(marks, *(QPointF(marks.x_of(time), 7) for time in (0.4, 0.09, 0.57)))
    assert user.editor.stack[0].keys.times() == [0.08, 0.56]
    user.click(marks, QPointF(marks.x_of(0.08), 7), Qt.MouseButton.RightButton)
    user.choose("Ease", within=wait(QApplication.activePopupWidget))
    assert user.editor.stack[0].keys["opacity"][0].easing == "ease"
    for time in 0.56, 0.08:
        user.click(marks, QPointF(marks.x_of(time), 7))
        user.press("Del")
    assert (user.editor.stack[0].keys, user.editor.stack[0].opacity) == ({}, 0)
    user.press(*["Ctrl+Z"] * 4)
    assert user.editor.stack[0].keys.times() == [0.08, 0.4]


def test_keys_of_the_basic_panel_a_crop_and_a_shape(start, tmp_path):
    user = start(film_of(tmp_path)[0], stack=["invert", "crop"])
    add_part(user, "radial")
    stroke(user, (64, 64), (96, 96))
    user.click(masking(user).tool_controls["place"].key)
    user.click(user.cards[1].controls["x"].key)
    go_to(user, 10)
    stroke(user, (70, 70), (134, 70))
    user.press("Esc")
    go_to(user, 5)
    assert abs(parts(user)[0].at(0.2).centre[0] - 96 / 256) < 0.005
    user.screenshot("shape")
    user.enter(user.cards[1].controls["width"].box, "128")
    assert user.editor.stack[1].keys.record()["width"] == [[0, 256], [0.2, 128]]
    assert user.pixels().shape[1::-1] == SIZE
    user.click(user.basic.controls["Exposure"].key)
    go_to(user, 10)
    user.enter(user.basic.controls["Exposure"].box, "1")
    assert user.editor.stack[0].keys.record() == {"stops": [[0.2, 0], [0.4, 1]]}


def test_a_lost_subject_is_shown_and_corrected(start, tmp_path):
    user = start(film_of(tmp_path, hidden=range(10, 16))[0], stack=["pixelate"])
    add_part(user, "radial")
    x, y, radius, _ = PATH[0]
    stroke(user, (x, y), (x + radius, y + 0.8 * radius))
    user.click((following := masking(user).following).follows)
    marks = user.window.timeline.strip.marks
    assert wait(lambda: marks.lost) == [(0.4, 0.6)]
    go_to(user, 7)
    assert abs(user.canvas.tool.part.centre[0] * 256 - PATH[7, 0]) < 2
    user.enter(masking(user).tool_controls["softness"].box, "0")
    assert (parts(user)[0].softness, parts(user)[0].corrections) == (0, ())
    go_to(user, 12)
    wait(following.absent.isVisible)
    user.screenshot("lost")
    assert not exported(user, tmp_path)
    assert "lost its subject from 0.400" in user.banner
    stroke(user, PATH[9, :2], PATH[12, :2])
    wait(lambda: not marks.lost)
    assert marks.corrections == [0.48]
    user.press("Ctrl+Z")
    user.click(wait(lambda: following.absent.isVisible() and following.absent))
    wait(lambda: not marks.lost)
    assert parts(user)[0].absent == ((0.4, 0.6),)


@pytest.mark.parametrize("kind", ["brush", "object"])
def test_a_lost_brush_or_object_is_drawn_anew(start, tmp_path, kind, request):
    if kind == "object":
        request.getfixturevalue("model")
    user = start(film_of(tmp_path, hidden=range(10, 16))[0], stack=["pixelate"])
    add_part(user, kind)
    stroke(user, PATH[0, :2] - 20, PATH[0, :2] + 20)
    if not masking(user).following.follows.isChecked():
        user.click(masking(user).following.follows)
    marks = user.window.timeline.strip.marks
    wait(lambda: marks.lost)
    go_to(user, 12)
    stroke(user, (200, 50))
    (correction,) = parts(user)[0].corrections
    (point,) = correction.points if kind == "object" else correction.strokes[0].points
    assert (correction.track, round(point[0] * SIZE[0])) == (0.48, 200)
    user.click(marks, QPointF(marks.x_of(0.48), 7))
    user.press("Del")
    assert not parts(user)[0].corrections


def test_click_a_face_add_pixelate_export(model, start, tmp_path):
    film, truths = film_of(tmp_path)
    user = start(film)
    go_to(user, 8)
    user.press("Shift+Q")
    x, y, radius, _ = PATH[8]
    stroke(user, (x - radius, y - radius), (x + radius, y + radius))
    user.choose("Filters", "Blur", "Pixelate")
    assert [step.filter.name for step in user.editor.stack] == ["pixelate"]
    go_to(user, 14)
    user.screenshot("hidden")
    made = exported(user, tmp_path)
    np.testing.assert_array_equal(user.pixels()[..., :3], made[14])
    for given, found, true in zip(culens.frames(film), made, truths, strict=True):
        assert overlap_of((given.pixels != found).any(axis=2), true) > 0.75
