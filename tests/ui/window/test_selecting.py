"""The Select tool, and the download of its model."""

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QProgressBar, QProgressDialog

import culens
from culens.edit.masks import Mask, ObjectPart
from culens.learned.models import SAM, models_folder
from culens.render import objects
from tests.support.masking import ALT, parts, stroke
from tests.support.models import FACE, HAIR, HELMET, SUIT, portrait
from tests.support.window import wait

_PLACES = {"face": FACE, "hair": HAIR, "suit": SUIT, "helmet": HELMET}


BADGE = 0.33, 0.68


def at(point):
    return point[0] * 1024, point[1] * 1024


def outlined(user):
    user.settle()
    outline = user.canvas.tool.answer.outline
    return {name for name, point in _PLACES.items() if outline.contains(QPointF(*point))}


def point_at(user, point):
    user.mouse(QTest.mouseMove, user.canvas, user.canvas.to_widget(at(point)))


def test_pointing_clicking_and_keeping_the_result(model, start, tmp_path, monkeypatch):
    culens.write(path := tmp_path / "portrait.png", portrait())
    user = start(path)
    user.press("Shift+Q")
    point_at(user, FACE)
    assert (outlined(user), parts(user)) == ({"face"}, ())
    user.press("E")
    assert outlined(user) == {"face", "hair"}
    stroke(user, at(FACE))
    assert parts(user)[0].extents == ("larger",)
    user.press("E")
    assert outlined(user) == {"face", "hair", "suit"}
    stroke(user, at(SUIT), keys=ALT)
    assert "suit" not in outlined(user)
    stroke(user, at(SUIT), keys=ALT)  # on its dot
    assert parts(user)[0].exclude == ()
    stroke(user, at((0.54, 0.66)), at((1.02, 1.02)))
    assert parts(user)[0].box[2:] == (1, 1)
    point_at(user, FACE)
    assert outlined(user) == {*_PLACES}
    user.screenshot("selecting")
    user.press("Ctrl+Z", "Esc")
    (part,) = parts(user)
    assert (part.box, part.extents) == (None, ("whole",))

    # A part that comes without its result, as by pasting, has it saved too.
    bare = Mask((ObjectPart([HAIR]),))
    user.editor.set_stack((*user.editor.stack, culens.Step("invert", mask=bare)), "Paste")
    shown = user.pixels()
    user.leave()
    monkeypatch.delenv("CULENS_MODELS")
    monkeypatch.setattr(objects, "_recent", {})
    user = start(path)
    assert np.array_equal(user.pixels(), shown)
    assert not user.banner
    assert (shown[82, 450, :3] == 255 - portrait()[82, 450]).all()


def test_one_key_removes_or_cuts_out(model, start, tmp_path):
    culens.write(path := tmp_path / "portrait.png", portrait())
    user = start(path)
    user.develop("Contrast", 0.1)
    user.press("Shift+Q", "Del")
    user.mouse(QTest.mouseClick, user.canvas, user.canvas.to_widget(at(BADGE)))
    user.press("Del", "Del")  # before the model has answered
    badge = np.s_[690:740, 310:360, 2]
    assert user.pixels()[badge].mean() < portrait()[badge].mean() / 2
    user.press("Del")
    assert [step.filter.name for step in user.editor.stack] == ["fill", "brightness_contrast"]
    assert user.canvas.tool
    assert path.exists()

    user.press("Shift+Q")
    stroke(user, at(FACE))
    user.click(user.window.stack.column.masks.cards[1].masking.tool_controls["uses"].buttons[1])
    assert user.pixels()[[235, 600], 450, 3].tolist() == [255, 0]
    user.screenshot("cut out")
    user.press("Ctrl+Z")
    assert (user.pixels()[..., 3] == 255).all()


def test_the_download_asks_first_and_can_be_cancelled(hub, user):
    user.press("Shift+Q")
    user.answer("Cancel")
    assert (hub.asked, user.stack) == ([], [])

    hub.goes_on.clear()
    user.press("Shift+Q")
    user.answer("Download")
    wait(lambda: user.dialog(QProgressDialog).findChild(QProgressBar).value() > 0)
    user.answer("Cancel")
    hub.goes_on.set()
    user.settle()
    assert ([*models_folder().iterdir()], user.stack, user.banner) == ([], [], "")

    hub.status = 404
    user.press("Shift+Q")
    user.answer("Download")
    user.settle()
    assert "Cannot download" in user.banner

    hub.status = 200
    user.press("Shift+Q")
    user.answer("Download")
    wait(lambda: "is damaged" in user.banner)  # the tool has started, on what is no model
    assert not user.stack
    assert SAM.state() == "ready"
