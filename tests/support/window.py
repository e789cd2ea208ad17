"""Works the window as a person does, with events that enter through the window system."""

import os
import time
from pathlib import Path

import numpy as np
from PySide6.QtCore import QCoreApplication, QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QLineEdit, QPushButton, QScrollArea

from culens.edit.edit import Edit
from culens.edit.step import step_text
from culens.session.session import Session
from culens.ui.stack.folding import FoldingFrame
from culens.ui.widgets import menu_of, plain_name
from culens.ui.window import Window
from tests.support.canvas import as_rgba, steps
from tests.support.display import xdotool
from tests.support.polling import poll
from tests.support.rendering import render_still
from tests.support.wayland import hold_a_real_key, on_wayland, switch_to

LEFT, NO_KEYS = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
_PATIENCE_SECONDS = int(os.environ.get("PATIENCE", 120))


def spin():
    QApplication.processEvents()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def wait(condition):
    """Returns the condition's first true value."""

    def after_events():
        spin()
        return condition()

    return poll(after_events, "the condition never came true", _PATIENCE_SECONDS, pause=0.001)


def photograph(window, name):
    if folder := os.environ.get("CULENS_SCREENSHOTS"):
        end = time.monotonic() + 0.3
        wait(lambda: time.monotonic() > end)
        shot = window.screen().grabWindow(0, *window.geometry().getRect())
        assert shot.save(str(Path(folder) / f"{name}.png"), None, 80)  # light compression


class User:
    _has_had_a_key = None

    def __init__(self, *paths, stack=(), engine="cpu", size=(1000, 700)):
        self.session = Session(engine, Edit(steps(*stack)))
        self.document, self.editor = self.session.document, self.session.document.editor
        self.notices, self.frames = [], []
        self.document.noticed.connect(self.notices.append)
        if paths:
            self.session.browser.open(paths)
        self.window = Window(self.session)
        self.canvas = self.window.canvas
        self.canvas.drawn.connect(self.frames.append)
        if size:
            self.window.setGeometry(0, 0, *size)
        self.window.show()
        assert QTest.qWaitForWindowExposed(self.window)
        self.settle()

    def leave(self):
        if self.window:
            self.window.close()
            self.window.deleteLater()
            self.window = None
            spin()

    def settle(self):
        wait(lambda: self.window.is_idle)

    @property
    def cards(self):
        return self.window.stack.column.cards

    @property
    def basic(self):
        return self.window.stack.column.basic

    @property
    def stack(self):
        return [step_text(step) for step in self.editor.stack]

    @property
    def banner(self):
        return "\n".join(each.label.text() for each in self.window.stage.banner.messages)

    def pixels(self):
        self.settle()
        return self.canvas.texture_pixels()

    def rendered(self, stack=None):
        """A fresh render of the document's stack, or of another."""
        stack = self.editor.stack if stack is None else steps(*stack)
        return as_rgba(
            render_still(self.canvas.engine, self.document.image, stack, np.uint8).pixels
        )

    def sees(self, *stack):
        return np.array_equal(self.pixels(), self.rendered(stack))

    def front(self):
        """The window that has the keyboard. There is no window manager to give it."""
        spin()
        front = QApplication.activeModalWidget() or self.window
        if not (QApplication.activePopupWidget() or QApplication.activeWindow() is front):
            assert QTest.qWaitForWindowExposed(front)
            switch_to(front) if on_wayland() else front.activateWindow()
            wait(lambda: QApplication.activeWindow() is front)
        if on_wayland() and front is not self._has_had_a_key:
            hold_a_real_key(wait)
            self._has_had_a_key = front
        return front

    def press(self, *keys):
        for key in keys:
            chord = QKeySequence(key)[0]
            QTest.keyClick(self.front().windowHandle(), chord.key(), chord.keyboardModifiers())
        spin()

    def type(self, text):
        handle = self.front().windowHandle()
        for letter in str(text):
            QTest.keyClick(handle, letter)
        spin()

    def enter(self, box, text):
        self.click(box)
        self.press("Ctrl+A")
        self.type(text)
        self.press("Return")

    def mouse(self, act, widget, point=None, button=LEFT, keys=NO_KEYS):
        point = widget.rect().center() if point is None else QPointF(point).toPoint()
        handle, place = widget.window().windowHandle(), widget.mapTo(widget.window(), point)
        if act is QTest.mouseMove:
            act(handle, place)
        else:
            act(handle, button, keys, place)
        spin()

    def reach(self, widget):
        self.front()
        for card in self.cards:
            if card.isHidden() and card.isAncestorOf(widget):
                self.click(self.window.stack.column.more)
                spin()
        for card in widget.window().findChildren(FoldingFrame):
            if card.body.isAncestorOf(widget) and card.body.isHidden():
                self.click(card.fold)
                spin()
        for area in widget.window().findChildren(QScrollArea):
            if area.isAncestorOf(widget):
                area.ensureWidgetVisible(widget)
        assert widget.isVisible()

    def click(self, widget, point=None, button=LEFT):
        self.reach(widget)
        self.mouse(QTest.mouseClick, widget, point, button)

    def double_click(self, widget, point=None):
        self.reach(widget)
        self.mouse(QTest.mouseDClick, widget, point)

    def drag(self, widget, *points, release=True):
        self.reach(widget)
        self.mouse(QTest.mousePress, widget, points[0])
        for point in points[1:]:
            self.mouse(QTest.mouseMove, widget, point)
        if release:
            self.mouse(QTest.mouseRelease, widget, points[-1])

    def slide(self, card, name, *values, release=True):
        """Takes the handle, and moves it through the values."""
        control = self.cards[card].controls[name]
        self.reach(control.slider)
        values = (control.value_in(self.editor.stack[card]), *values)
        points = [QPoint(round(control.slider.x_of(value)), 8) for value in values]
        self.drag(control.slider, *points, release=release)

    def develop(self, label, *values, release=True):
        """Likewise, in the Basic panel."""
        self.reach(slider := self.basic.controls[label].slider)
        start = self.basic.controls[label].parameter.value_at(slider.position)
        points = [QPoint(round(slider.x_of(value)), 8) for value in (start, *values)]
        self.drag(slider, *points, release=release)

    def choose(self, *names, within=None):
        """Clicks through the menu bar, or through an open menu."""
        menu = within or self.window.menuBar()
        self.front()
        for name in names:
            wait(menu.isVisible)
            (action,) = (each for each in menu.actions() if plain_name(each) == name)
            assert action.isEnabled()
            centre = menu.actionGeometry(action).center()
            inner = menu_of(action)
            if menu is not self.window.menuBar():
                self.mouse(QTest.mouseMove, menu, centre - QPoint(2, 0))
                self.mouse(QTest.mouseMove, menu, centre)
            self.mouse(QTest.mouseClick, menu, centre)
            menu = inner

    def dialog(self, kind=QDialog):
        wait(lambda: isinstance(QApplication.activeModalWidget(), kind))
        return self.front()

    def answer(self, text):
        (button,) = (
            each
            for each in self.dialog().findChildren(QPushButton)
            if each.text().replace("&", "") == text and each.window() is self.front()
        )
        self.click(button)

    def name_file(self, path):
        """In Qt's own file dialog."""
        self.dialog().findChild(QLineEdit, "fileNameEdit").setText(str(path))
        self.press("Return")
        self.settle()

    def point_at(self, widget, point):
        """Moves the X server's own pointer."""
        place = widget.mapToGlobal(QPointF(point)) * widget.devicePixelRatioF()
        xdotool("mousemove", round(place.x()), round(place.y()))

    def screenshot(self, name):
        photograph(self.window, name)


def shows_newest(handle):
    window = handle._window
    return window.session.document.time == len(handle._source) - 1 and window.is_idle
