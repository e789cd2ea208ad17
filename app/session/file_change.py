"""A step of undo that changes pictures' files, in the background."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from culens.files.reading import is_named_raw
from culens.library.pairs import rating_of_pair
from culens.library.pictures import Picture
from culens.model.errors import FileError
from culens.session.document import Document
from culens.session.history import Change
from culens.session.tasks import Value

Done = dict[Path, Any]  # for each picture that was changed, what it takes to change it back
TOPIC = "culling"


@dataclass(eq=False)
class FileChange(Change):
    """`make` and `revert` work on one picture, in the background.

    `revert` is given a way to find the picture, and `ended` whether it was made and not reverted.
    """

    document: Document
    label: str
    paths: Sequence[Path]
    make: Callable[[Picture], Any]
    revert: Callable[[Callable[[], Picture], Any], object]
    ended: Callable[[Done, bool], object]

    def __post_init__(self) -> None:
        # The open picture may have left its path unnoticed.
        self.shown = {holder.path: holder} if (holder := self.document.edits.shown) else {}
        self.pictures: dict[Path, Picture] = {}
        self.done: Done = {}

    def start(self, companions: Mapping[Path, Path]) -> None:
        """Takes along the other file of each pair, unless the disk now says that they are two."""
        chosen = self.paths = [*self.paths]

        def take_along() -> None:
            for path in (given := dict.fromkeys(chosen)):
                if (other := companions.get(path)) and other not in given:
                    raw, jpeg = (path, other) if is_named_raw(path) else (other, path)
                    if rating_of_pair(raw, jpeg) is not None:
                        chosen.append(other)

        if chosen:
            self.document.editor.end_drag()
            self.document.editor.history.push(self)
            self.document.tasks.run("store", take_along)
            self.apply(is_forward=True)

    def apply(self, is_forward: bool) -> None:
        def finished(done: list[tuple[Path, Any]]) -> None:
            if is_forward and not done:
                self.document.editor.history.forget(self)
            self.ended(dict(done), is_forward)

        work = partial(self._apply_to, is_forward=is_forward)
        for_each(self.document, self.paths if is_forward else self.done, work, finished)

    def _apply_to(self, path: Path, is_forward: bool) -> tuple[Path, Any]:
        """The picture that had that path at first. Gives its present path."""
        if is_forward:
            outcome = self.done[path] = self.make(self._find(path))
        else:
            self.revert(partial(self._find, path), self.done[path])
            outcome = self.done.pop(path)
        return self.pictures[path].path, outcome

    def _find(self, path: Path) -> Picture:
        if path not in self.pictures:
            if holder := self.shown.get(path):
                holder.follow(is_shown=True)
            self.pictures[path] = holder.picture if holder else Picture(path)
        elif found := self.pictures[path].find():
            self.pictures[path] = found
        else:
            raise FileError(f"{self.pictures[path].path} is no longer there")
        return self.pictures[path]


def for_each(
    document: Document,
    paths: Collection[Path],
    work: Callable[[Path], Value],
    finished: Callable[[list[Value]], object],
) -> None:
    """In the background, where earlier work may still add paths. A failure stops nothing."""
    done, errors = list[Value](), list[str]()

    def work_on_all() -> None:
        for path in [*paths]:
            try:
                done.append(work(path))
            except FileError as error:
                errors.append(str(error))

    def report(messages: list[str]) -> None:
        finished(done)
        if messages:
            more = f"\nand {len(messages) - 1} more" if len(messages) > 1 else ""
            document.complain(messages[0] + more, TOPIC)

    document.settled.emit(TOPIC)
    document.tasks.run("store", work_on_all, lambda _: report(errors), lambda text: report([text]))
