"""Asking for keywords, and for a version's name."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QWidget
from shiboken6 import isValid

from culens.library.edits import LONGEST_NAME, at_a_glance
from culens.session.events import counted
from culens.session.session import Session
from culens.ui.library.pictures import own_keywords
from culens.ui.text import label, printable
from culens.ui.widgets import Dialog, named

_State = Qt.CheckState


class KeywordsDialog(Dialog):
    """A keyword that only some of the pictures have is half ticked, and is then left alone."""

    def __init__(self, parent: QWidget, session: Session, paths: Sequence[Path]) -> None:
        super().__init__(parent, "Keywords")
        self._session, self._paths, companions = session, paths, session.shoot.companions
        self._before: dict[str, _State] = {}
        self.new = named(QLineEdit(placeholderText="beach, sunset, Places|Paris"), "New keywords")
        self.known = named(QListWidget(), "Keywords")
        whose = paths[0].name if len(paths) == 1 else counted(len(paths), "picture")
        self.lay_out(
            label(f"Add to {whose}, with commas between them:", wrap=True),
            self.new,
            label("Untick a keyword to remove it.", dim=True),
            self.known,
            verb="Apply",
            agreed=self.accept,
        )
        self.accepted.connect(self._apply)
        self.setMinimumWidth(380)

        def of(path: Path) -> set[str]:
            files = {path, companions.get(path, path)}
            return {keyword for each in files for keyword in own_keywords(at_a_glance(each)[0])}

        # In the lane that writes them, so that it sees the last.
        session.document.tasks.run(
            "store",
            lambda: Counter(keyword for path in paths for keyword in of(path)),
            lambda counts: self._list(counts) if isValid(self) else None,
        )

    def _list(self, counts: Counter[str]) -> None:
        for keyword in sorted(counts, key=str.casefold):
            is_on_all = counts[keyword] == len(self._paths)
            self._before[keyword] = _State.Checked if is_on_all else _State.PartiallyChecked
            item = QListWidgetItem(printable(keyword), self.known)
            item.setCheckState(self._before[keyword])

    def _apply(self) -> None:
        now = {each: self.known.item(at).checkState() for at, each in enumerate(self._before)}
        changed = [each for each in now if now[each] != self._before[each]]
        added = [each for each in changed if now[each] == _State.Checked]
        removed = {*changed} - {*added}
        added += filter(None, map(str.strip, self.new.text().split(",")))
        if added or removed:
            self._session.culling.change_keywords(self._paths, added, removed)


class NameDialog(Dialog):
    def __init__(self, parent: QWidget, verb: str, name: str, use: Callable[[str], object]) -> None:
        super().__init__(parent, f"{verb} the Version")
        self.name = named(QLineEdit(printable(name), maxLength=LONGEST_NAME), "Name")
        self.name.selectAll()
        self.lay_out(label("Name of the version:"), self.name, verb=verb, agreed=self.accept)
        self.accepted.connect(lambda: use(self.name.text().strip()))
        self.setMinimumWidth(320)


def ask_for_new_version(
    parent: QWidget, session: Session, first: Callable[[], object] = lambda: None
) -> None:
    def make(name: str) -> None:
        first()
        session.versions.add(name)

    names, taken = (f"Version {number}" for number in count(2)), session.versions.ratings()
    NameDialog(parent, "Make", next(each for each in names if each not in taken), make).open()
