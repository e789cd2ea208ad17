"""Random editing, pinning, exporting and interrupting in two windows, against a plain model.

Every step adds its own amount to all pixels, so a file's level tells which steps are in it.
"""

import random
import threading
from pathlib import Path

import numpy as np
import pytest

import culens
from culens.document.batch import run_batch
from culens.document.batch_items import items_for
from culens.document.session import Session
from culens.document.storage import edits
from culens.engine.cpu import CpuEngine
from culens.files.options import ExportOptions
from culens.filters import BrightnessContrast
from culens.stack import Step
from tests.support.platforms import long

REPLACE = ExportOptions(overwrite=True)
UNIT = 1 / 65535


def amounts(stack):
    return [round(step.filter.brightness / UNIT) for step in stack]


class Killed(BaseException):
    pass


class Window:
    """A session, with what the model knows of it."""

    def __init__(self, paths):
        self.session = Session("cpu")
        self.document, self.browser = self.session.document, self.session.browser
        self.seen = {}  # by path, the saved amounts when the window last took them up
        self.is_lent = self.is_stale = False  # stale: its picture has been replaced since
        self.browser.open(paths)
        self.settle()

    @property
    def path(self):
        return self.document.path

    @property
    def shown(self):
        return amounts(self.document.editor.stack)

    def settle(self):
        posted = threading.Event()
        self.document.tasks.wake = posted.set
        while self.document.tasks.deliver() or not self.document.tasks.is_idle:
            assert posted.wait(60)
            posted.clear()


class World:
    def __init__(self, folder, seed, monkeypatch):
        self.random, self.monkeypatch, self.folder = random.Random(seed), monkeypatch, folder
        self.paths = [folder / f"{name}.png" for name in "abc"]
        for path in self.paths:
            culens.write(path, np.zeros((2, 2), np.uint16))
        self.levels = dict.fromkeys(self.paths, 0)
        self.saved = {path: set() for path in self.paths}
        self.fresh = iter(range(1, 1000))
        self.windows = [self.opened(), self.opened()]

    def opened(self):
        window = Window(self.paths)
        window.seen[window.path] = set(self.saved[window.path])
        return window

    def check(self):
        for path in self.paths:
            assert culens.read(path).pixels.tolist() == [[self.levels[path]] * 2] * 2
            assert sorted(amounts(edits.load_edits(path))) == sorted(self.saved[path])

    def took_up(self, window):
        window.settle()
        window.seen[window.path] = set(self.saved[window.path])
        assert window.is_lent or set(window.shown) == self.saved[window.path]

    def changed(self, window, shown):
        """The user has made this of the stack."""
        before, saved = window.seen[window.path], self.saved[window.path]
        window.is_lent = False
        if shown != before:
            self.saved[window.path] = (saved - (before - shown)) | (shown - before)
            self.took_up(window)

    def replaced(self, path, applied):
        self.levels[path] += sum(applied)
        if applied[: len(order := self.order[path])] == order:
            self.saved[path] = set()
        for window in self.windows:
            window.is_stale |= window.path == path

    def add(self, window):
        shown = {*window.shown, amount := next(self.fresh)}
        if window.is_lent and window.seen[window.path]:
            return  # it would take the place of the picture's own steps, which has its own test
        window.document.editor.add(BrightnessContrast(brightness=amount * UNIT))
        self.changed(window, shown)

    def remove(self, window):
        if window.shown and not window.is_lent:
            index = self.random.randrange(len(window.shown))
            shown = set(window.shown) - {window.shown[index]}
            window.document.editor.remove(index)
            self.changed(window, shown)

    def browse(self, window):
        carried = window.shown if window.document.pin.is_on else []
        window.browser.step(self.random.choice((-1, 1)))
        window.settle()
        assert not carried or window.shown == carried
        window.is_lent = bool(carried) and carried != self.order[window.path]
        window.is_stale = False
        self.took_up(window)

    def pin(self, window):
        window.document.pin.set(not window.document.pin.is_on)
        window.is_lent &= window.document.pin.is_on
        assert window.is_lent or set(window.shown) == window.seen[window.path]

    def notice(self, window):
        window.document.edits.reload()
        window.browser.refresh()
        window.settle()
        window.is_stale = False
        window.is_lent &= window.shown != self.order[window.path]
        self.took_up(window)

    def save_over(self, window):
        applied = window.shown
        is_current = not window.is_stale and window.seen[window.path] == self.saved[window.path]
        window.session.exporter.export(window.path, REPLACE)
        window.settle()
        if is_current:
            self.replaced(window.path, applied)
            window.is_lent = False
        self.notice(window)

    def export_folder(self, window):
        own_edits, applied = self.random.random() < 0.5, window.shown
        is_elsewhere = self.random.random() < 0.3
        jobs = items_for(
            window.browser.playlist.paths, self.folder / "out" if is_elsewhere else self.folder
        )
        window.session.exporter.export_all(jobs, REPLACE, own_edits=own_edits)
        window.settle()
        for job in jobs:
            steps = self.order[job.source] if own_edits else applied
            if is_elsewhere:
                assert culens.read(job.target).pixels[0, 0] == self.levels[job.source] + sum(steps)
            elif steps or not own_edits:
                self.replaced(job.source, steps)
                window.is_lent &= job.source != window.path
        self.notice(window)

    def killed_command(self, window):
        """It stops before or after some file is renamed, and does no tidying. Then it is rerun."""
        amount = self.random.choice([0, next(self.fresh)])
        shared = (Step(BrightnessContrast(brightness=amount * UNIT)),) * bool(amount)
        jobs, left = items_for(self.paths, self.folder), [self.random.randrange(7)]

        counting = threading.Lock()

        def mortal(call):
            def counted(path, *arguments, **details):
                with counting:
                    left[0] -= path.exists()
                if left[0] < 0:
                    raise Killed
                return call(path, *arguments, **details)

            return counted

        with self.monkeypatch.context() as patch, pytest.raises(Killed):  # noqa: PT012
            patch.setattr(Path, "replace", mortal(Path.replace))
            patch.setattr(Path, "unlink", mortal(Path.unlink))
            run_batch(CpuEngine(), jobs, edits.load_edits, REPLACE, shared=shared)
            raise Killed
        if left[0] < 0:
            outcomes = run_batch(CpuEngine(), jobs, edits.load_edits, REPLACE, shared=shared)
            assert not any(outcome.error for outcome in outcomes)
        for path in self.paths:
            if steps := self.order[path] + amounts(shared):
                self.replaced(path, steps)

    def restart(self, window):
        window.session.close()
        self.windows[self.windows.index(window)] = self.opened()

    def act(self):
        weights = {self.add: 8, self.remove: 2, self.browse: 5, self.pin: 2, self.notice: 2}
        weights |= {
            self.save_over: 2,
            self.export_folder: 1,
            self.killed_command: 1,
            self.restart: 1,
        }
        (action,) = self.random.choices(list(weights), list(weights.values()))
        self.order = {path: amounts(edits.load_edits(path)) for path in self.paths}
        window = self.random.choice(self.windows)
        print(action.__name__, self.windows.index(window), window.path.name, window.shown)
        action(window)
        window.settle()
        self.check()


@pytest.mark.parametrize("seed", [*range(3, 6), *long(0, 1, 2, *range(6, 12))])
def test_the_disk_holds_what_the_model_says(tmp_path, monkeypatch, seed):
    world = World(tmp_path, seed, monkeypatch)
    try:
        for _ in range(80):
            world.act()
    finally:
        for window in world.windows:
            window.session.close()
    assert any(world.levels.values())
