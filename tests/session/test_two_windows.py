"""Random editing, pinning, exporting and interrupting in two windows, against a plain model.

Meanwhile other programs rename, swap, copy and retag the pictures and their folder.
Every step adds its own amount to all pixels, so a file's level tells which steps are in it.
"""

import random
import shutil
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import culens
from culens.edit.edit import Edit
from culens.edit.step import Step
from culens.engine.cpu import CpuEngine
from culens.exporting.batch import run_batch
from culens.exporting.batch_plan import items_for
from culens.files.options import ExportOptions
from culens.filters import BrightnessContrast
from culens.library import edits
from culens.library.sidecars import rating_of
from culens.session.session import Session
from tests.files.pictures import png_chunk, with_chunks
from tests.support.platforms import long

REPLACE = ExportOptions(overwrite=True)
UNIT = 1 / 65535


def amounts(stack):
    return [round(step.filter.brightness / UNIT) for step in stack]


def retag(path):
    """As ExifTool does: into a new file, which then takes the name."""
    tagged = shutil.copy(path, path.with_suffix(".new"))
    with_chunks(tagged, png_chunk(b"tEXt", b"Author\0Someone"))
    tagged.replace(path)


class Killed(BaseException):
    pass


class Window:
    """A session, with what the model knows of it."""

    def __init__(self, folder):
        self.session = Session("cpu")
        self.document, self.browser = self.session.document, self.session.browser
        self.seen = {}  # by path, the saved amounts when the window last took them up
        self.is_lent = self.is_stale = False  # stale: its picture has been replaced since
        self.browser.open([folder])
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
        self.random, self.monkeypatch = random.Random(seed), monkeypatch
        (folder := folder / "shoot").mkdir()
        self.paths = [folder / f"{name}.png" for name in "abc"]
        # The first two are twins, and the second row tells them from the third.
        self.marks = dict(zip(self.paths, (0, 0, 20_000), strict=True))
        for path, mark in self.marks.items():
            culens.write(path, np.array([[0, 0], [mark, mark]], np.uint16))
        self.levels, self.ratings = dict.fromkeys(self.paths, 0), dict.fromkeys(self.paths, 0)
        self.saved = {path: set() for path in self.paths}
        self.fresh = iter(range(1, 1000))
        self.windows = [self.opened(), self.opened()]

    @property
    def folder(self):
        return self.paths[0].parent

    def opened(self):
        window = Window(self.folder)
        window.seen[window.path] = set(self.saved[window.path])
        return window

    def check(self):
        for path in self.paths:
            level = self.levels[path]
            assert culens.read(path).pixels[:, 0].tolist() == [level, level + self.marks[path]]
            assert sorted(amounts(culens.read_edit(path))) == sorted(self.saved[path])
            assert rating_of(path) == self.ratings[path]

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
            run_batch(CpuEngine(), jobs, edits.load_edits, REPLACE, shared=Edit(shared))
            raise Killed
        if left[0] < 0:
            outcomes = run_batch(CpuEngine(), jobs, edits.load_edits, REPLACE, shared=Edit(shared))
            assert not any(outcome.error for outcome in outcomes)
        for path in self.paths:
            if steps := self.order[path] + amounts(shared):
                self.replaced(path, steps)

    def restart(self, window):
        window.session.close()
        self.windows[self.windows.index(window)] = self.opened()

    def rate(self, window):
        before, self.ratings[window.path] = self.ratings[window.path], self.random.randrange(-1, 6)
        window.session.culling.rate([window.path], self.ratings[window.path])
        if self.random.random() < 0.3:
            window.document.editor.undo()
            self.ratings[window.path] = before

    @contextmanager
    def moved(self, window, names):
        """That window may change its picture's edit before it has noticed."""
        for each in self.windows:
            self.notice(each)
        shown = [names.get(each.path, each.path) for each in self.windows]
        yield
        print("moved", {old.name: new.name for old, new in names.items()})
        self.paths = [names.get(path, path) for path in self.paths]
        known = self.marks, self.levels, self.ratings, self.saved, self.order
        for values in (*known, *(each.seen for each in self.windows)):
            renamed = {names.get(path, path): value for path, value in values.items()}
            values.clear()
            values.update(renamed)
        if self.random.random() < 0.5 and not window.is_lent:
            window.document.editor.add(
                BrightnessContrast(brightness=(amount := next(self.fresh)) * UNIT)
            )
            self.saved[path := shown[self.windows.index(window)]].add(amount)
            self.order[path].append(amount)
            window.settle()
        for each in self.windows:
            self.notice(each)
        assert [each.path for each in self.windows] == shown
        assert all({*each.browser.playlist.paths} == {*self.paths} for each in self.windows)

    def rename(self, window):
        old, new = self.random.choice(self.paths), self.folder / f"{next(self.fresh)}.png"
        with self.moved(window, {old: new}):
            old.rename(new)
            # Only its file tells one twin from the other, and retagging makes a new one.
            if self.marks[old] and self.random.random() < 0.5:
                retag(new)

    def swap(self, window):
        first, second = self.random.sample(self.paths, 2)
        with self.moved(window, {first: second, second: first}):
            waiting = first.rename(first.with_suffix(".old"))
            second.rename(first)
            waiting.rename(second)

    def retag(self, window):
        if self.marks[path := self.random.choice(self.paths)]:
            with self.moved(window, {}):
                retag(path)

    def rename_folder(self, window):
        new = self.folder.with_name(f"shoot {next(self.fresh)}")
        with self.moved(window, {path: new / path.name for path in self.paths}):
            self.folder.rename(new)

    def copy_folder(self, window):
        """The copy has the third's edit and rating even if that was renamed since it was saved."""
        copy = shutil.copytree(self.folder, self.folder.with_name("copy"))
        (path,) = (path for path in self.paths if self.marks[path])
        assert set(amounts(culens.read_edit(copy / path.name))) == self.saved[path]
        assert rating_of(copy / path.name) == self.ratings[path]
        culens.write_edit(copy / path.name, "invert")
        shutil.rmtree(copy)

    def act(self):
        weights = {self.add: 8, self.remove: 2, self.browse: 5, self.pin: 2, self.notice: 2}
        weights |= {
            self.save_over: 2,
            self.export_folder: 1,
            self.killed_command: 1,
            self.restart: 1,
        }
        weights |= {self.rate: 3, self.rename: 3, self.swap: 2, self.retag: 1}
        weights |= {self.rename_folder: 1, self.copy_folder: 1}
        (action,) = self.random.choices(list(weights), list(weights.values()))
        self.order = {path: amounts(edits.load_edits(path).steps) for path in self.paths}
        window = self.random.choice(self.windows)
        print(action.__name__, self.windows.index(window), window.path.name, window.shown)
        action(window)
        window.settle()
        self.check()


@pytest.mark.parametrize("seed", [*range(3, 6), *long(0, 1, 2, *range(6, 12))])
def test_the_disk_holds_what_the_model_says(tmp_path, monkeypatch, seed):
    world = World(tmp_path, seed, monkeypatch)
    try:
        for _ in range(110):
            world.act()
    finally:
        for window in world.windows:
            window.session.close()
    assert any(world.levels.values())
