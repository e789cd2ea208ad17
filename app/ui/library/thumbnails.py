"""The thumbnails that the filmstrip and the grid share."""

from collections import OrderedDict
from collections.abc import Collection, Hashable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage, QPixmap

from culens.edit.edit import NO_EDIT
from culens.files.stamps import stamp_of
from culens.library.edits import edits_file, read_saved
from culens.model.errors import FileError
from culens.session.session import Session
from culens.session.tasks import THUMBNAILS_AT_ONCE
from culens.ui.exchange import as_qimage

_SIDES = 192, 256, 384, 768
_MOST_PIXELS = 25_000_000


class _Entry(NamedTuple):
    picture: QPixmap | None  # None for a file that cannot be read
    side: int  # 0 once it is out of date
    stamps: Hashable


class Thumbnails(QObject):
    """Reads only what is being painted, and queues nothing, so scrolling leaves no work behind."""

    changed = Signal()

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._tasks = session.document.tasks
        self._entries: OrderedDict[Path, _Entry] = OrderedDict()
        self._reading: dict[Path, bool] = {}  # whether it has changed meanwhile
        self._pixels, self._has_started = 0, False
        session.culling.edited.connect(self._outdate)

    def start(self) -> None:
        """Once the main image is shown, with which they must not compete."""
        self._has_started = True
        self.changed.emit()

    def get(self, path: Path, side: float = 1) -> QPixmap | None:
        """The best that there is now. `changed` follows when there is a better one."""
        wanted = next((each for each in _SIDES if each >= side), _SIDES[-1])
        if entry := self._entries.get(path):
            self._entries.move_to_end(path)
        is_free = self._has_started and len(self._reading) < THUMBNAILS_AT_ONCE
        if is_free and path not in self._reading and (not entry or entry.side < wanted):
            self._reading[path] = False
            self._tasks.run(
                "thumbnails", partial(_read, path, wanted), partial(self._keep, path, wanted)
            )
        return entry.picture if entry else None

    def refresh(self) -> None:
        """Reads again the files and edits that have changed."""
        entries = [(path, entry.stamps) for path, entry in self._entries.items()]
        self._tasks.run(
            "thumbnails",
            lambda: [path for path, stamps in entries if stamps != _stamps(path)],
            self._outdate,
        )

    def _keep(self, path: Path, side: int, found: tuple[QImage | None, Hashable]) -> None:
        picture = None if found[0] is None else QPixmap.fromImage(found[0])
        self._pixels -= _cost(self._entries.pop(path, None))
        self._entries[path] = entry = _Entry(
            picture, 0 if self._reading.pop(path) else side, found[1]
        )
        self._pixels += _cost(entry)
        while self._pixels > _MOST_PIXELS:
            self._pixels -= _cost(self._entries.popitem(last=False)[1])
        self.changed.emit()

    def _outdate(self, paths: Collection[Path]) -> None:
        for path in paths:
            if path in self._entries:
                self._entries[path] = self._entries[path]._replace(side=0)
            if path in self._reading:
                self._reading[path] = True
        self.changed.emit()


def _cost(entry: _Entry | None) -> int:
    picture = entry and entry.picture
    return max(picture.width() * picture.height() if picture else 0, 10_000) if entry else 0


def _stamps(path: Path) -> Hashable:
    return stamp_of(path), (file := edits_file(path)) and stamp_of(file)


def _read(path: Path, side: int) -> tuple[QImage | None, Hashable]:
    from culens.render.thumbnails import file_thumbnail  # not before the first picture

    stamps = _stamps(path)
    edit = NO_EDIT
    with suppress(FileError):
        edit = read_saved(path).edit
    with suppress(Exception):  # opening the picture says what is wrong
        pixels = file_thumbnail(path, side, edit.steps, edit.source.raw if edit else "preview")
        return as_qimage(pixels), stamps
    return None, stamps
