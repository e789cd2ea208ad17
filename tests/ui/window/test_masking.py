"""Masks, made with the mouse and the keys."""

import numpy as np
import PIL.Image
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import culens
from culens.edit.step import Step
from culens.ui.stack.local.brush import tips
from tests.edit.masks.examples import LINEAR, mask
from tests.support.canvas import screen_of, shown_at
from tests.support.masking import ALT, SHIFT, add_part, masking, parts, place_of, stroke
from tests.support.window import wait

WIDTH, HEIGHT, GREY = 200, 120, 60


@pytest.fixture
def user(start, tmp_path):
    """`invert` turns the picture's 60 into 195, so the result shows the mask."""
    culens.write(tmp_path / "grey.png", np.full((HEIGHT, WIDTH, 3), GREY, np.uint8))
    made = start(tmp_path / "grey.png", size=(1100, 800))
    made.editor.set_stack((Step("invert"),), "Test")
    return made


def mask_at(user, *places):
    pixels = user.pixels()
    return [(int(pixels[y, x, 0]) - GREY) / (255 - 2 * GREY) for x, y in places]


def near(*values):
    return pytest.approx(values, abs=0.04)


def drag_handle(user, name, place, **options):
    stroke(user, place_of(user, user.canvas.tool.handles()[name]), place, **options)


def test_a_gradient_is_drawn_and_then_adjusted_at_any_zoom(user):
    add_part(user, "linear")
    assert user.editor.stack[0].mask is None
    stroke(user, (100, 20), (100, 40), (103, 60), keys=SHIFT)
    assert (*parts(user)[0].start, *parts(user)[0].end) == pytest.approx(
        (0.5, 0.1, 0.5, 0.3), abs=2e-3
    )
    assert mask_at(user, (5, 10), (190, 40), (5, 70)) == near(1, 0.48, 0)
    user.canvas.zoom_to(9)
    drag_handle(user, "middle", (100, 60))
    assert mask_at(user, (5, 35), (190, 60), (5, 85)) == near(1, 0.48, 0)
    drag_handle(user, "end", (100, 50))
    assert mask_at(user, (5, 35), (5, 55)) == near(1, 0)
    user.press("Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    assert user.editor.stack[0].mask is None
    stroke(user, (90, 60), (110, 60))
    assert mask_at(user, (80, 5), (120, 5)) == near(1, 0)


def test_an_ellipse_is_drawn_moved_sized_turned_and_hardened(user):
    add_part(user, "radial")
    stroke(user, (60, 60), (80, 70), (100, 80))
    assert parts(user)[0].radii == pytest.approx((0.2, 0.1), abs=2e-3)
    stroke(user, (70, 66), (110, 66))
    assert mask_at(user, (100, 60), (55, 60), (100, 85)) == near(1, 0, 0)
    drag_handle(user, "right", (150, 60))
    drag_handle(user, "turn", (100, 110))
    drag_handle(user, "softness", (150, 10))
    (part,) = parts(user)
    assert (part.degrees, part.softness) == (pytest.approx(90, abs=1), 0)
    assert mask_at(user, (100, 107), (100, 113), (117, 60), (123, 60)) == near(1, 0, 1, 0)


@pytest.mark.parametrize("kind", ["radial", "brush"])
@pytest.mark.parametrize(
    "later", ["crop:x=70,y=10,width=90,height=100", "rotate:degrees=90", "rotate:degrees=25"]
)
def test_a_mask_lands_under_the_pointer_below_geometry(user, kind, later):
    user.editor.set_stack((Step("invert"), Step("flip"), Step(later)), "Test")
    add_part(user, kind)
    stroke(user, (60, 70), (75, 75))
    assert mask_at(user, (60, 70), (60, 50), (40, 70)) == near(1, 0, 0)


def test_the_brush_paints_erases_and_follows_its_keys(user):
    add_part(user, "brush")
    stroke(user, *[(x, 30) for x in range(20, 181, 8)])
    stroke(user, (100, 10), (100, 60), keys=ALT)
    assert mask_at(user, (40, 30), (100, 30), (40, 42)) == near(1, 0, 0)
    assert [len(each.points) for each in parts(user)[0].strokes] == [2, 2]
    user.press("]", "]", "]", "[", "{", "{", "{", "{", "{")
    controls = masking(user).tool_controls
    assert (controls["size"].box.text(), controls["softness"].box.text()) == ("11.5%", "0")
    user.enter(controls["flow"].box, "0.5")
    stroke(user, (40, 90))
    assert mask_at(user, (49, 90), (54, 90)) == near(0.5, 0)
    stroke(user, (120, 90), keys=SHIFT)
    assert mask_at(user, (40, 90), (80, 90)) == near(0.75, 0.5)
    for count in 3, 2, 1:
        user.press("Ctrl+Z")
        assert len(parts(user)[0].strokes) == count


def test_the_cursor_shows_the_brush_s_size(user):
    add_part(user, "brush")
    plain, middle = screen_of(user.canvas)[100:], user.canvas.to_widget((100, 60))
    for presses in 0, 4:
        user.press(*"]" * presses)
        user.mouse(QTest.mouseMove, user.canvas, middle + QPointF(presses > 0, 0))
        wait(lambda: user.canvas.tool.pointer is not None)
        columns = np.flatnonzero((screen_of(user.canvas)[100:] != plain).any(axis=(0, 2)))
        wanted = 2 * tips["brush"].radius * WIDTH * user.canvas.zoom
        assert np.ptp(columns) == pytest.approx(wanted, abs=6)


def test_undo_in_mid_stroke_takes_only_that_stroke(user):
    add_part(user, "brush")
    stroke(user, (20, 20), (60, 20))
    user.drag(user.canvas, *map(user.canvas.to_widget, [(20, 80), (60, 80)]), release=False)
    user.press("Ctrl+Z")
    user.mouse(QTest.mouseMove, user.canvas, user.canvas.to_widget((150, 80)))
    user.mouse(QTest.mouseRelease, user.canvas, user.canvas.to_widget((150, 80)))
    assert [each.points[-1] for each in parts(user)[0].strokes] == [near(0.3, 0.1)]


@pytest.fixture
def stripes(start, tmp_path):
    pixels = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    for at, colour in enumerate([(30, 30, 30), (220, 220, 220), (200, 60, 110), (60, 90, 200)]):
        pixels[:, 50 * at :] = colour
    culens.write(tmp_path / "stripes.png", pixels)
    made = start(tmp_path / "stripes.png", size=(1100, 800))
    made.editor.set_stack((Step("invert"), Step("flip")), "Test")
    add_part(made, "range")
    return made


def selected(user):
    """Of the four stripes, as the source has them."""
    return (user.pixels()[0, ::-50, :3] != user.document.image.pixels[0, ::50]).any(1).tolist()


def test_a_range_is_picked_and_adjusted_on_its_histogram(stripes):
    stroke(stripes, (125, 60))
    assert selected(stripes) == [False, True, False, False]
    stroke(stripes, (160, 20), (190, 80))
    assert selected(stripes) == [True, False, False, False]
    editor = masking(stripes).tool_controls["stops"]
    assert (
        np.count_nonzero(wait(lambda: editor.histogram is not None and [editor.histogram])[0]) == 4
    )
    corner = editor.corners()[2]
    stripes.drag(editor, corner, QPointF(editor.width() * 0.7, corner.y()))
    assert selected(stripes) == [True, False, True, True]
    stripes.press("Ctrl+Z")
    stroke(stripes, (125, 60), keys=SHIFT)
    assert selected(stripes) == [True] * 4


def test_a_hue_wraps_and_grey_has_none(stripes):
    box = masking(stripes).tool_controls["channel"].box
    box.activated.emit(box.findText("Hue"))
    stroke(stripes, (125, 60))
    assert "has no hue" in stripes.banner
    stroke(stripes, (75, 60))
    a, *_, d = parts(stripes)[0].stops
    assert a < 0 or d > 360
    assert selected(stripes) == [False, False, True, False]


def test_parts_are_joined_inverted_chosen_and_removed(user):
    add_part(user, "linear")
    stroke(user, (99, 60), (101, 60))
    add_part(user, "radial")
    rows = masking(user).rows
    rows[1].operation.activated.emit(rows[1].operation.findText("Subtract"))
    stroke(user, (50, 60), (70, 80))
    assert mask_at(user, (50, 60), (10, 10), (150, 60)) == near(0, 1, 0)
    user.click(rows[0].invert)
    assert mask_at(user, (10, 10), (150, 60)) == near(0, 1)
    user.click(masking(user).controls["invert"].box, QPoint(6, 8))
    assert mask_at(user, (10, 10), (150, 60)) == near(1, 0)
    user.click(rows[0].name)
    assert [row.name.isChecked() for row in rows] == [True, False]
    user.press("Esc")
    assert (user.canvas.tool, len(parts(user))) == (None, 2)
    for _ in range(2):
        user.click(rows[0].remove)
    assert (user.editor.stack[0].mask, rows) == (None, [])


def test_the_thumbnail_the_overlay_and_black_and_white(user):
    user.editor.set_stack((Step("invert", opacity=0), Step("sepia:opacity=0")), "Test")
    user.press("M")
    assert "No step has a mask" in user.canvas._overlay.labels(None).values()
    add_part(user, "linear")
    stroke(user, (99, 60), (101, 60))
    user.press("Esc")
    thumbnail = (
        wait(lambda: user.cards[0].mask_button.thumbnail is not None)
        and user.cards[0].mask_button.thumbnail
    )
    assert (thumbnail[0, 0], thumbnail[0, -1]) == (255, 0)

    def seen():
        user.settle()
        return np.array([shown_at(user.canvas, x, 60) for x in (50, 150)])

    assert np.abs(seen() - [(157, 30, 30), (GREY,) * 3]).max() <= 1
    user.press("Shift+M")
    assert seen().tolist() == [[255] * 3, [0] * 3]
    assert (user.pixels()[..., :3] == GREY).all()
    user.press("Shift+M")
    assert (seen() == GREY).all()


def test_a_mask_is_shared_with_the_step_below_and_a_blend_mode_is_named(user):
    user.editor.set_stack((Step("invert", opacity=0), Step("invert")), "Test")
    assert not masking(user, 1).above.isEnabled()
    add_part(user, "linear")
    stroke(user, (99, 60), (101, 60))
    user.click(masking(user, 1).above)
    assert mask_at(user, (50, 60), (150, 60)) == near(1, 0)
    user.click(user.cards[1].more)
    user.choose("Opacity and Blend Mode", within=QApplication.activePopupWidget())
    box = user.cards[1].controls["@blend"].box
    box.activated.emit(box.findText("Multiply"))
    assert user.cards[1].title.text() == "Invert · Multiply"
    assert user.pixels()[60, [50, 150], 0].tolist() == [round(60 * 195 / 255), 60]


@pytest.mark.parametrize("change", ["remove", "move", "reset"])
def test_a_shared_mask_outlives_its_step(user, change):
    own, shared = Step("sepia:opacity=0", mask=mask(LINEAR)), Step("invert", mask="above")
    user.editor.set_stack((own, shared, Step("median", mask="above")), "Test")
    getattr(user.editor, change)(*((0, 2) if change == "move" else (0,)))
    masks = {step.filter.name: step.mask for step in user.editor.stack}
    assert (masks["invert"], masks["median"]) == (own.mask, "above")


def test_a_file_is_a_mask_that_follows_the_disk(user, tmp_path):
    PIL.Image.fromarray(np.uint8([[255] * 9 + [0] * 9])).save(path := tmp_path / "a & b.png")
    user.click(masking(user).add["file"])
    user.name_file(path)
    assert mask_at(user, (10, 60), (190, 60)) == near(1, 0)
    assert masking(user).rows[0].name.text() == "a && b.png"
    PIL.Image.fromarray(np.uint8([[0] * 8 + [255] * 8])).save(path)
    wait(lambda: mask_at(user, (10, 60), (190, 60)) == near(0, 1))


@pytest.mark.parametrize("kind", ["linear", "radial", "brush", "range"])
def test_every_tool_leaves_panning_and_zooming_alone(user, kind):
    add_part(user, kind)
    user.press("Z", "+", "+")
    handle = user.window.windowHandle()
    for way in "middle", "right", "space":
        before, start = user.canvas.view.area(), user.canvas.rect().center()
        buttons = {"middle": Qt.MouseButton.MiddleButton, "right": Qt.MouseButton.RightButton}
        button = buttons.get(way, Qt.MouseButton.LeftButton)
        if way == "space":
            QTest.keyPress(handle, Qt.Key.Key_Space)
        user.mouse(QTest.mousePress, user.canvas, start, button)
        user.mouse(QTest.mouseMove, user.canvas, start + QPoint(20, 0))
        user.mouse(QTest.mouseRelease, user.canvas, start + QPoint(20, 0), button)
        QTest.keyRelease(handle, Qt.Key.Key_Space)
        assert user.canvas.view.area().x == before.x + 20 * user.canvas.devicePixelRatioF()
    assert (user.canvas.zoom, user.editor.stack[0].mask) == (2, None)
    user.press("Esc")
    assert (user.canvas.tool, masking(user).rows) == (None, [])


@pytest.mark.parametrize("change", ["remove", "move", "close"])
def test_a_tool_ends_when_its_card_goes(user, change):
    user.editor.set_stack((Step("invert"), Step("invert", opacity=0.5)), "Test")
    add_part(user, "brush")
    if change == "move":
        user.editor.move(0, 1)
    else:
        user.click(user.cards[0].remove if change == "remove" else user.cards[0].mask_button)
    wait(lambda: user.canvas.tool is None)


def test_a_geometry_step_has_no_mask_button(user):
    user.editor.set_stack((Step("flip"), Step("median")), "Test")
    assert [card.mask_button.isVisible() for card in user.cards] == [False, True]
