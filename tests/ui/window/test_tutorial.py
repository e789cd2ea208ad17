"""The manual's tutorial, from a folder of raw files to delivered pictures."""

import cv2
import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QInputDialog, QToolBar

import culens
from culens.assets import SAMPLE
from culens.exporting.recipes import load_recipes
from culens.library.edits import load_edits
from culens.library.sidecars import rating_of
from culens.ui.canvas.view import MaskView
from tests.support.masking import stroke
from tests.support.raw_files import backlit, write_dng
from tests.ui.window.test_culling import click_cell, shown
from tests.ui.window.test_exporting import pick
from tests.ui.window.test_local_edits import masks, slide

SLANT = 3  # of the first frame's horizon, in degrees


def write_shoot(folder, width):
    """Six frames of one view. The second is blurred."""
    folder.mkdir()
    height = width * 2 // 3
    size = width * 5 // 4, height * 5 // 4
    view = cv2.resize(culens.read(SAMPLE).pixels, size, interpolation=cv2.INTER_AREA)
    light = backlit(view, stops=1).astype(np.float32)
    for number, pan in enumerate((0.5, 0.3, 0.1, 0.9, 0, 1), 1):
        place = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), -SLANT * (number == 1), 1)
        place[:, 2] -= pan * width / 4, height / 8
        frame = cv2.warpAffine(light, place, (width, height))
        frame = cv2.GaussianBlur(frame, (0, 0), width / 150) if number == 2 else frame
        write_dng(folder / f"IMG_{number}.dng", 0.4 * frame)
    return sorted(folder.iterdir())


def use_tool(user, action):
    user.click(user.window.findChild(QToolBar).widgetForAction(action))
    user.settle()


def drag_over(user, *shares, **held):
    """Places are shares of the picture's sides."""
    user.settle()
    stroke(user, *(tuple(np.multiply(each, user.canvas.view.size)) for each in shares), **held)


def thirds(pixels):
    """The brightness of the top, the middle and the bottom."""
    return np.array([part[..., :3].mean() for part in np.array_split(pixels, 3)])


@pytest.mark.parametrize(
    ("engine", "size"),
    [
        ("cpu", (1280, 720)),
        pytest.param("cuda", (1280, 720), marks=pytest.mark.gpu),
        pytest.param("cuda", (3840, 2160), marks=pytest.mark.gpu),
    ],
    ids=["cpu-1280", "cuda-1280", "cuda-3840"],
)
def test_raw_files_are_culled_developed_and_delivered(start, tmp_path, engine, size):
    folder, width = tmp_path / "lake", 1800 if size[0] > 1280 else 840
    raws = write_shoot(folder, width)
    keepers = [raws[0], *raws[2:4]]
    user = start(folder, engine=engine, size=size)

    def look(stage):
        user.settle()
        assert user.window.size().toTuple() == size
        user.screenshot(f"tutorial-{stage}-{size[0]}-{engine}")

    look("open")
    user.press("E", "4", "Right", "X", "Right", "3", "Right", "3")
    look("cull")
    assert [*map(rating_of, raws)] == [4, -1, 3, 3, 0, 0]
    pick(user, user.window.library.grid.boxes["ratings"], "★★★ or more")
    assert shown(user) == [1, 3, 4]
    click_cell(user, 0, act=QTest.mouseDClick)

    opened = thirds(user.pixels())
    for label, value in (
        ("Exposure", 1.3),
        ("Highlights", -0.5),
        ("Shadows", 0.4),
        ("Vibrance", 0.3),
    ):
        user.develop(label, value)
    look("develop")
    assert all(
        len(each.box.text().split()[0].partition(".")[2]) < 3
        for each in user.basic.controls.values()
    )
    listed = [card.title.text() for card in user.cards if card.isVisible()]
    assert listed == ["Denoise", "Restore Detail", "Colour Mixer", "Colour Grade"]
    assert (thirds(user.pixels()) > opened + 5).all()

    tools = user.window.stack.tools
    use_tool(user, tools.crop)
    fall = 0.6 * 1.5 * np.tan(np.radians(SLANT))
    drag_over(user, (0.2, 0.59), (0.8, 0.59 + fall), keys=Qt.KeyboardModifier.ControlModifier)
    pick(user, user.cards[-1].controls["tool"].aspect, "16:9")
    look("crop")
    assert user.cards[-1].visibleRegion().boundingRect() == user.cards[-1].rect()
    user.press("Return")
    rows, columns, _ = user.pixels().shape
    assert user.canvas.tool is None
    assert user.editor.stack[-2].filter.degrees == pytest.approx(-SLANT, abs=0.3)
    assert columns / rows == pytest.approx(16 / 9, abs=0.01)
    assert columns > 0.9 * width  # the ratios on the way to this one took nothing away

    cropped = thirds(user.pixels())
    use_tool(user, tools.mask)
    (mask,) = masks(user)
    user.double_click(mask.title)
    user.type("Sky")
    user.press("Return")
    assert user.canvas.tool is mask.masking.tool is not None
    user.click(mask.masking.add["linear"])
    drag_over(user, (0.5, 0.1), (0.5, 0.3), (0.5, 0.5))
    look("mask")
    assert (mask.name, user.canvas.look.mask) == ("Sky", MaskView.OVERLAY)
    slide(user, mask, "Exposure", -0.4, -0.8)
    user.press("Esc")
    look("sky")
    edited = thirds(user.pixels())
    assert user.canvas.tool is None
    assert edited[0] < cropped[0] - 10
    assert edited[2] == pytest.approx(cropped[2], abs=0.5)

    user.press("Ctrl+Alt+C", "E", "Ctrl+A", "Ctrl+Alt+V")
    look("paste")
    *common, _rotate, _crop = user.editor.stack
    assert [[*load_edits(path).steps] for path in raws[1:]] == [[], common, common, [], []]

    use_tool(user, user.window.file_menu.export_folder)
    dialog = user.dialog()
    pick(user, dialog.recipes.box, "Web, 2048 pixels")
    assert dialog.profile.currentText() == "sRGB"
    form = dialog.delivery
    typed = {dialog.target: "web", form.texts["copyright"]: "Your name", form.border: 3}
    for box, text in typed.items():
        user.click(box)
        user.press("Ctrl+A")
        user.type(text)
    user.answer("Save…")
    user.dialog(QInputDialog)
    user.type("Framed")
    user.press("Return")
    look("deliver")
    user.answer("Export")
    look("done")
    assert "reduced" not in user.banner
    assert "clipped" not in user.banner
    assert load_recipes()["Framed"].border == 0.03
    delivered = sorted((folder / "web").iterdir())
    assert [path.name for path in delivered] == [f"{path.stem}.jpg" for path in keepers]
    pixels, border = culens.read(delivered[0]).pixels, round(0.03 * columns)
    assert pixels.shape == (rows + 2 * border, columns + 2 * border, 3)
    assert pixels[: border // 2].min() > 245
    assert thirds(pixels[border:-border, border:-border]) == pytest.approx(edited, abs=1.5)
    assert all(b"Your name" in path.read_bytes() for path in delivered)
