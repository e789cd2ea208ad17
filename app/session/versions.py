"""A picture's named versions: turning to one, and making, renaming, rating and removing it.

Each change is one step of undo. The main edit is the version without a name.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from culens.library.develop import with_default_edit
from culens.library.edits import (
    Saved,
    change_versions,
    read_saved,
    saved_form,
    version_among,
    version_name,
)
from culens.library.pictures import Picture
from culens.library.records import Version, Versions
from culens.model.errors import FileError, UsageError
from culens.session.browser import Browser
from culens.session.document import Document
from culens.session.events import Event
from culens.session.file_change import Done, FileChange
from culens.session.shoot import Shoot

_TOPIC = "versions"


class VersionKeeper:
    def __init__(self, document: Document, browser: Browser, shoot: Shoot) -> None:
        self.turning: Event[[]] = Event()  # another version is about to be shown
        self.changed: Event[[]] = Event()  # `shown` has changed, while the picture stays
        self._document, self._browser, self._shoot = document, browser, shoot
        self._wanted: tuple[Path, str] | None = None  # once its picture has opened
        self._opened_count = document.opened_count
        document.editor.changed.connect(self._on_opened)

    @property
    def shown(self) -> str:
        return holder.version if (holder := self._document.edits.shown) else ""

    def ratings(self) -> dict[str, int]:
        """Of the open picture's versions, the main one first, as far as they are known."""
        facts = self._shoot.facts(path) if (path := self._document.path) else None
        return {"": facts.marks.rating, **facts.versions} if facts else {}

    def turn_to(self, path: Path, name: str) -> None:
        if path == self._document.path == self._browser.playlist.current:
            self.show(name)
        else:
            self._wanted = path, name
            self._browser.turn_to(path)

    def show(self, name: str) -> None:
        """Of the open picture."""
        document = self._document
        if not (holder := document.edits.shown):
            return
        opened_count = document.opened_count

        def read() -> Saved:
            holder.follow(is_shown=True)
            return with_default_edit(read_saved(holder.picture, name), holder.path)

        def turn(saved: Saved) -> None:
            if opened_count == document.opened_count and name != self.shown:
                self.turning.emit()
                document.show_version(saved, name)
                self.changed.emit()

        document.tasks.run("store", read, turn, partial(document.complain, topic=_TOPIC))

    def add(self, name: str) -> None:
        """It starts as the edit that is on the screen, and is then shown."""
        if self._is_valid(name):
            self._document.editor.end_drag()
            version = Version(saved_form(self._document.editor.edit))
            self._exchange(f"Make the Version {name}", name, version)

    def remove(self, name: str) -> None:
        self._exchange(f"Remove the Version {name}", name, None)

    def rename(self, name: str, new: str) -> None:
        def move(picture: Picture, old: str, new: str) -> None:
            def renamed(versions: Versions) -> Versions:
                version_among(versions, old, picture.path)
                _check_free(versions, new, picture)
                return {new if key == old else key: each for key, each in versions.items()}

            change_versions(picture, renamed)
            self._document.edits.rename_version(picture, old, new)

        if new != name and self._is_valid(new):
            self._start(
                f"Rename the Version {name}",
                lambda picture: move(picture, name, new),
                lambda find, _: move(find(), new, name),
            )

    def rate(self, name: str, rating: int) -> None:
        def put(picture: Picture, rating: int) -> int:
            def rated(versions: Versions) -> Versions:
                record = version_among(versions, name, picture.path).record
                return versions | {name: Version(record, rating)}

            return change_versions(picture, rated)[name].rating

        label = f"{'Reject' if rating < 0 else 'Rate'} the Version {name}"
        self._start(label, partial(put, rating=rating), lambda find, old: put(find(), old))

    def _exchange(self, label: str, name: str, new: Version | None) -> None:
        """Puts the version in, or takes it out. What is taken out waits for undo or redo."""
        waiting: list[tuple[int | None, Version]] = [(None, new)] if new else []
        back: list[tuple[Picture, Saved]] = []

        def exchange(picture: Picture) -> None:
            def exchanged(versions: Versions) -> Versions:
                if not waiting:
                    version_among(versions, name, picture.path)
                    return {key: each for key, each in versions.items() if key != name}
                _check_free(versions, name, picture)
                (at, version), items = waiting[0], [*versions.items()]
                items.insert(len(items) if at is None else at, (name, version))
                return dict(items)

            before = change_versions(picture, exchanged)
            if waiting:
                waiting.clear()
                back.append((picture, with_default_edit(read_saved(picture, name), picture.path)))
            else:
                waiting.append(([*before].index(name), before[name]))

        def ended(path: Path) -> None:
            if back:
                self._document.edits.keep(*back.pop(), name)
                self.turn_to(path, name)
            elif (path, name) == (self._document.path, self.shown):
                self.show("")

        self._start(label, exchange, lambda find, _: exchange(find()), ended)

    def _start(
        self,
        label: str,
        make: Callable[[Picture], Any],
        revert: Callable[[Callable[[], Picture], Any], object],
        then: Callable[[Path], object] = lambda path: None,
    ) -> None:
        def ended(done: Done, is_forward: bool) -> None:
            self._shoot.forget(done)
            for path in done:
                then(path)
            self.changed.emit()

        paths = [path] if (path := self._document.path) else []
        FileChange(self._document, label, paths, make, revert, ended).start({})

    def _is_valid(self, name: str) -> bool:
        try:
            version_name(name)
        except UsageError as error:
            self._document.complain(str(error), _TOPIC)
            return False
        self._document.settled.emit(_TOPIC)
        return True

    def _on_opened(self) -> None:
        if self._opened_count != self._document.opened_count:
            self._opened_count = self._document.opened_count
            wanted, self._wanted = self._wanted, None
            if wanted and wanted[1] and wanted[0] == self._document.path:
                self.show(wanted[1])


def _check_free(versions: Versions, name: str, picture: Picture) -> None:
    if name in versions:
        raise FileError(f"{picture.path.name} already has a version {name!r}")
