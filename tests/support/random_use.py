"""A seeded person who does anything at all in the window, and seldom waits for the picture."""

import random

import numpy as np
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from shiboken6 import isValid

import culens
from culens.model.errors import CulensError
from culens.ui.stack.controls import ChoiceControl, NumberControl
from tests.support.canvas import noise
from tests.support.films import make_video
from tests.support.window import spin, wait

_MOST_STEPS = 5
_LOOKING_KEYS = (*"SYDJRCZE+-HPITMWUN", "Shift+D", "Ctrl+P")
_INTERRUPTING_KEYS = ("Ctrl+Z", "Ctrl+Shift+Z", "Esc", "Ctrl+Backspace", "Ctrl+P", "3")
_PLAYING_KEYS = ("Space", "Space", *"JKL,.[]")


def mixed_folder(folder, width, height):
    """Images that differ in size, depth and channels, and a video."""
    kinds = [(3, np.uint8), (4, np.uint8), (1, np.uint16), (3, np.float32), (3, np.uint8)]
    paths = [folder / f"{number}.tif" for number in range(len(kinds))]
    for number, (path, kind) in enumerate(zip(paths, kinds, strict=True)):
        culens.write(path, noise(width - 7 * number, height + 3 * number, *kind, seed=number))
    frames = [noise(width, height, 3, np.uint8, seed=number).pixels for number in range(12)]
    return [*paths, make_video(folder / "film.mp4", frames)]


class RandomUse:
    def __init__(self, user, kinds, seed):
        self.user, self.kinds = user, kinds
        self.random = random.Random(seed)
        self.switches = 0
        self._weights = {
            self.nudge: 46,
            self.interrupt: 5,
            self.drag: 14,
            self.undo: 10,
            self.add: 5,
            self.rearrange: 6,
            self.choose: 3,
            self.look: 8,
            self.pan: 6,
            self.mask: 3,
            self.edit_locally: 4,
            self.compare: 3,
            self.play: 5,
            self.resize: 1,
            self.float_dock: 0.3,
            self.search: 0.7,
        }

    def act(self, count, switch_every):
        for number in range(1, count + 1):
            if number % switch_every == 0:
                self.switch()
            self.random.choices(list(self._weights), list(self._weights.values()))[0]()
            # Input comes in bursts, with no repaint between.
            if self.random.random() < 0.3:
                spin()

    def check(self):
        """Asserts that the picture is a fresh render of the stack, or that both fail."""
        user = self.user
        user.editor.end_drag()
        user.canvas.end_tool()
        # A film that is still being opened may yet start to play.
        wait(self._has_come_to_rest)
        assert [card.step for card in user.cards] == list(user.editor.stack)
        # A crop may miss the image, and a reference differ in size. Nothing else may go wrong.
        errors = [notice.text for notice in user.notices if notice.is_error]
        errors = [text for text in errors if " and the result is " not in text]
        assert all(text.startswith(("crop:", "resize:")) for text in errors), errors
        try:
            expected = user.rendered()
        except CulensError as error:
            assert errors[-1] == str(error)  # noqa: PT017
        else:
            assert np.array_equal(user.pixels(), expected), user.stack

    def switch(self):
        self.switches += 1
        self.user.session.browser.step(self.random.choice((-1, 1, 2)))

    def nudge(self):
        if control := self._control(NumberControl):
            key = self.random.choice((Qt.Key.Key_Left, Qt.Key.Key_Right, Qt.Key.Key_Backspace))
            QTest.keyClick(control.slider, key)

    def drag(self):
        if control := self._control(NumberControl):
            slider = control.slider
            # Resizing to the slider's far end, step upon step, would only test the memory limit.
            reach = slider.width() * (0.5 if control.parameter.name == "scale" else 1)
            points = [QPoint(self.random.randrange(int(reach)), 8) for _ in range(3)]
            QTest.mousePress(slider, Qt.MouseButton.LeftButton, pos=points[0])
            QTest.mouseMove(slider, points[1])
            QApplication.processEvents()
            if not isValid(slider):  # another image has arrived, with its own stack
                return
            QTest.mouseMove(slider, points[2])
            QTest.mouseRelease(slider, Qt.MouseButton.LeftButton, pos=points[-1])

    def interrupt(self):
        """Presses a key in the middle of a drag, on a slider or with a tool."""
        user, key = self.user, self.random.choice(_INTERRUPTING_KEYS)
        user.front()
        control = None if user.canvas.tool else self._control(NumberControl)
        is_usable = control and control.parameter.name != "scale"
        is_usable = is_usable and not control.slider.visibleRegion().isEmpty()
        widget = control.slider if is_usable else user.canvas
        start, middle, end = (
            QPoint(self.random.randrange(widget.width()), self.random.randrange(widget.height()))
            for _ in range(3)
        )
        if not (widget.isVisible() and widget.window() is user.window):
            return
        widget.setFocus()
        QTest.mousePress(widget, Qt.MouseButton.LeftButton, pos=start)
        QTest.mouseMove(widget, middle)
        user.press(key)
        assert not user.editor.dragging
        if isValid(widget) and widget.isVisible():
            QTest.mouseMove(widget, end)
            assert not user.editor.dragging
            QTest.mouseRelease(widget, Qt.MouseButton.LeftButton, pos=end)

    def undo(self):
        menu = self.user.window.edit_menu
        self.random.choice((menu.undo, menu.undo, menu.redo)).trigger()

    def add(self):
        if len(self.user.editor.stack) >= _MOST_STEPS:
            self.random.choice(self.user.cards).remove.click()
        self.user.editor.add(self.random.choice(self.kinds)())

    def rearrange(self):
        if cards := self.user.cards:
            card, other = self.random.choice(cards), self.random.randrange(len(cards))
            self.random.choice(
                (
                    card.enabled.click,
                    card.enabled.click,
                    card.toggle_fold,
                    lambda: self.user.editor.move(card.link.index, other),
                    lambda: self.user.editor.reset(other),
                )
            )()

    def choose(self):
        if control := self._control(ChoiceControl):
            QTest.keyClick(control.box, self.random.choice((Qt.Key.Key_Up, Qt.Key.Key_Down)))

    def look(self):
        self._trigger(self.random.choice(_LOOKING_KEYS))

    def compare(self):
        """Changes the reference, or measures a part of the picture."""
        session, dock = self.user.session, self.user.window.docks.measure
        dock.show()
        if self.random.random() < 0.3:
            session.references.choose(self.random.choice([*session.browser.playlist.listed]))
        elif panel := dock.widget():
            buttons = panel.snapshot, panel.original, *panel.region.buttons.values()
            self.random.choice(buttons).click()
            self.pan()

    def play(self):
        playback = self.user.session.playback
        if playback.times and self.random.random() < 0.2:
            playback.go_to(self.random.randrange(len(playback.times)))
        elif playback.times:
            self._trigger(self.random.choice(_PLAYING_KEYS))

    def pan(self):
        canvas = self.user.canvas
        start, end = (
            QPoint(self.random.randrange(canvas.width()), self.random.randrange(canvas.height()))
            for _ in range(2)
        )
        QTest.mousePress(canvas, Qt.MouseButton.LeftButton, pos=start)
        QTest.mouseMove(canvas, end)
        QTest.mouseRelease(canvas, Qt.MouseButton.LeftButton, pos=end)

    def mask(self):
        """Starts a tool and draws with it, or presses any other button of a mask."""
        if cards := [card for card in self.user.cards if card.mask_button.isVisible()]:
            card = self.random.choice(cards)
            if not card.mask_button.isChecked():
                card.mask_button.click()
            section = card.masking
            buttons = [
                button for kind, button in section.add.items() if kind not in ("file", "object")
            ]
            for row in section.rows:
                buttons += [row.name, row.invert, row.remove, row.remove]
            self.random.choice([*buttons, section.above, section.refine, card.mask_button]).click()
            self.pan()

    def edit_locally(self):
        """Starts a named mask, or works any control of one."""
        if not (cards := self.user.window.stack.column.masks.cards):
            self.user.press("Q")
        else:
            card = self.random.choice(cards)
            card.sides.setCurrentIndex(self.random.randrange(2))
            self.random.choice([*card.controls.values()]).slider.step(self.random.choice((-9, 9)))
            buttons = card.enabled, card.remove, card.fold, card.masking.add["radial"]
            self.random.choice(buttons).click()
        self.pan()

    def resize(self):
        self.user.window.resize(self.random.randrange(700, 900), self.random.randrange(450, 600))

    def float_dock(self):
        docks = self.user.window.docks
        dock = self.random.choice((docks.stack, docks.scopes, docks.inspector))
        dock.setFloating(not dock.isFloating())

    def search(self):
        search = self.user.window.stack.search
        QTest.keyClicks(search.box, self.random.choice(self.kinds).label)
        spin()
        QTest.keyClick(search.box, Qt.Key.Key_Escape)

    def _has_come_to_rest(self):
        playback = self.user.session.playback
        if playback.is_playing:
            playback.play(0)
        return self.user.window.is_idle and playback.position == self.user.document.time

    def _trigger(self, key):
        for action in self.user.window.actions():
            if key in (each.toString() for each in action.shortcuts()):
                action.trigger()

    def _control(self, kind):
        cards = self.user.basic, *self.user.cards
        controls = (control for card in cards for control in card.controls.values())
        found = [control for control in controls if isinstance(control, kind)]
        return self.random.choice(found) if found else None
