"""Works the mask and heal tools as a person does. Places are pixels of the shown result."""

from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest

from tests.support.window import LEFT, NO_KEYS

ALT, SHIFT = Qt.KeyboardModifier.AltModifier, Qt.KeyboardModifier.ShiftModifier


def masking(user, card=0):
    """The card's mask section, opened."""
    if not user.cards[card].mask_button.isChecked():
        user.click(user.cards[card].mask_button)
    return user.cards[card].masking


def add_part(user, kind, card=0):
    user.click(masking(user, card).add[kind])
    user.settle()


def stroke(user, *places, keys=NO_KEYS, button=LEFT):
    user.settle()
    points = [user.canvas.to_widget(place) for place in places]
    user.mouse(QTest.mousePress, user.canvas, points[0], button, keys)
    for point in points[1:]:
        user.mouse(QTest.mouseMove, user.canvas, point)
    user.mouse(QTest.mouseRelease, user.canvas, points[-1], button, keys)
    user.settle()


def parts(user, card=0):
    return user.editor.stack[card].mask.parts


def place_of(user, point):
    """Of a point of the active tool, which is a complex number in mask coordinates."""
    tool = user.canvas.tool
    return tool.image_point(QPointF(tool.position_of(point)))
