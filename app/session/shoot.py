"""The marks, dates and edits of the open pictures, and the order and choice that they give."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import filterfalse
from pathlib import Path
from typing import Literal

from culens.files.marks import SomeMarks
from culens.files.summary import summary_of
from culens.library.pairs import Facts, Pairs, facts_of, joint_rating, pairs_among
from culens.session.browser import Browser
from culens.session.document import Document
from culens.session.events import Event

_AT_ONCE = 200


@dataclass(frozen=True)
class Arrangement:
    order: Literal["name", "date", "rating"] = "name"
    ratings: tuple[int, int] = (-1, 5)  # the lowest and the highest that are shown
    edited: bool | None = None
    label: str | None = None  # a colour, or empty for pictures without any
    keywords: str = ""  # a part of each that is wanted, with commas between them

    def of(self, paths: Iterable[Path], facts: dict[Path, Facts]) -> tuple[Path, ...]:
        low, high = self.ratings
        wanted = [each.strip() for each in self.keywords.casefold().split(",") if each.strip()]

        def is_shown(each: Facts) -> bool:
            rating, labels, keywords = each.marks
            return (
                (low <= rating <= high or any(low <= own <= high for own in each.versions.values()))
                and self.edited in (None, each.is_edited)
                and (self.label is None or self.label in (labels or [""]))
                and (not wanted or all(part in ",".join(keywords).casefold() for part in wanted))
            )

        shown = [path for path in paths if is_shown(facts[path])]
        if self.order == "date":
            shown.sort(key=lambda path: facts[path].taken)
        elif self.order == "rating":
            shown.sort(key=lambda path: -facts[path].marks.rating)
        return tuple(shown)


class Shoot:
    """Nothing is read until it is looked at, or until an arrangement needs all of it.

    A raw file and its JPEG share a place in the playlist, until their facts tell them apart.
    """

    def __init__(self, document: Document, browser: Browser) -> None:
        self.changed: Event[[]] = Event()  # facts have come or changed
        self.arranged: Event[[]] = Event()  # `arrangement` has changed
        self.arrangement = Arrangement()
        self._document, self._browser = document, browser
        self._facts: dict[Path, Facts] = {}
        self._fresh: set[Path] = set()  # read or being read since the last change
        self._wanted: dict[Path, None] = {}
        self._unsaved: dict[Path, SomeMarks] = {}  # those that are on their way to the disk
        self._listed: tuple[Path, ...] = ()
        self._pairs: Pairs = {}  # by name alone
        self._chosen_jpegs: set[Path] = set()  # which have their pair's place
        # For each file that stands for a pair, the other, which is not in the playlist.
        self.companions: dict[Path, Path] = {}
        # All that an order by date needs, and quicker to read than ratings and edits.
        self._dates: dict[Path, datetime] = {}
        self._is_reading = self._is_reading_dates = False
        browser.changed.connect(self._on_browsed)
        browser.opened.connect(self._on_opened)

    @property
    def count(self) -> int:
        """Of pictures, whatever the arrangement shows."""
        return len(self._browser.playlist.listed) - len(self.companions)

    def facts(self, path: Path) -> Facts | None:
        """The last that are known. `changed` follows when newer ones have been read."""
        if stale := {path, self.companions.get(path, path)} - self._fresh:
            self._want(stale)
        known = self._joint_facts(path)
        return known and known.marked(self._unsaved.get(path, {}))

    def switch_file(self) -> None:
        """From the open raw file to its JPEG, or back."""
        if (path := self._browser.playlist.current) and (other := self.companions.get(path)):
            self._chosen_jpegs.discard(path)
            self._browser.exchange(other)
            self._rearrange()

    def arrange(self, arrangement: Arrangement) -> None:
        self.arrangement = arrangement
        self.arranged.emit()
        self._rearrange()

    def forget(self, paths: Iterable[Path] | None = None) -> None:
        """These may have changed on the disk, or by default any."""
        changed = {*self._fresh, *self._dates} if paths is None else set(paths)
        changed |= {self.companions[path] for path in changed & self.companions.keys()}
        self._fresh -= changed
        self._dates = {path: date for path, date in self._dates.items() if path not in changed}
        self._rearrange()
        self.changed.emit()

    def show_unsaved(self, paths: Iterable[Path], marks: SomeMarks) -> None:
        """Shows marks at once, until `confirm`."""
        self._unsaved |= {path: {**self._unsaved.get(path, {}), **marks} for path in paths}
        self.changed.emit()

    def confirm(self, marks: dict[Path, SomeMarks], written: Iterable[Path]) -> None:
        for path in set(written) & self._facts.keys():
            self._facts[path] = self._facts[path].marked(marks[path])
        for path in marks.keys() & self._unsaved.keys():
            if later := dict(self._unsaved.pop(path).items() - marks[path].items()):
                self._unsaved[path] = later
        self.forget(marks)

    def _on_opened(self, path: Path) -> None:
        self._chosen_jpegs.clear()
        self.arrange(Arrangement(self.arrangement.order))

    def _joint_facts(self, path: Path) -> Facts | None:
        own, other = self._facts.get(path), self._facts.get(self.companions.get(path, path))
        return own.joined(other) if own and other and own is not other else own

    def _pictures(self) -> tuple[Path, ...]:
        """Renews `companions`, and leaves those out."""
        self.companions, current = {}, self._browser.playlist.current
        for raw, jpeg in self._pairs.items():
            own, other = self._facts.get(raw), self._facts.get(jpeg)
            if own and other and joint_rating(own, other) is None:
                self._chosen_jpegs.discard(jpeg)
            elif jpeg == current or (jpeg in self._chosen_jpegs and raw != current):
                self._chosen_jpegs.add(jpeg)
                self.companions[jpeg] = raw
            else:
                self.companions[raw] = jpeg
        hidden = set(self.companions.values())
        return tuple(filterfalse(hidden.__contains__, self._listed)) if hidden else self._listed

    def _on_browsed(self) -> None:
        if self._browser.playlist.listed is not self._listed:
            self._rearrange()

    def _rearrange(self) -> None:
        if (listed := self._browser.playlist.listed) is not self._listed:
            self._listed, present = listed, set(listed) if self._facts or self._dates else ()
            for path in self._dates.keys() - present:
                del self._dates[path]
            self._facts = {path: each for path, each in self._facts.items() if path in present}
            self._fresh.intersection_update(present)
            self._wanted, self._pairs = {}, pairs_among(listed)
        pictures = self._pictures()
        if self.arrangement == Arrangement():
            self._browser.rearrange(pictures)
        elif self.arrangement == Arrangement("date"):
            self._sort_by_date(pictures)
        elif unknown := [path for path in self._listed if path not in self._fresh]:
            self._want(unknown)
        elif not self._is_reading:
            facts = {path: self._joint_facts(path) or self._facts[path] for path in pictures}
            self._browser.rearrange(self.arrangement.of(pictures, facts))

    def _sort_by_date(self, pictures: tuple[Path, ...]) -> None:
        dates = self._dates  # `forget` replaces it, and so drops what is being read

        def take(found: dict[Path, datetime]) -> None:
            self._is_reading_dates = False
            dates.update(found)
            self._rearrange()

        if not (unknown := [path for path in pictures if path not in dates]):
            self._browser.rearrange(tuple(sorted(pictures, key=dates.__getitem__)))
        elif not self._is_reading_dates:
            self._is_reading_dates, batch = True, unknown[: 5 * _AT_ONCE]
            self._document.tasks.run("facts", lambda: {p: summary_of(p).taken for p in batch}, take)

    def _want(self, paths: Iterable[Path]) -> None:
        self._wanted |= dict.fromkeys(paths)
        if self._is_reading or not self._wanted:
            return
        # The last first, since those are what a scrolling grid shows now.
        batch = [self._wanted.popitem()[0] for _ in range(min(_AT_ONCE, len(self._wanted)))]
        self._is_reading = True
        self._fresh.update(batch)
        self._document.tasks.run(
            "facts", lambda: {path: facts_of(path) for path in batch}, self._take
        )

    def _take(self, facts: dict[Path, Facts]) -> None:
        self._is_reading = False
        # A pair that is being rated may be read between its two files.
        unsaved = {*self._unsaved, *map(self.companions.get, self._unsaved)} & self._facts.keys()
        self._facts |= {path: each for path, each in facts.items() if path not in unsaved}
        if self._wanted:
            self._want(())
        elif self.arrangement != Arrangement() or self._pairs:
            self._rearrange()
        self.changed.emit()
