"""The saved edits of earlier releases, which lie in the data folder.

`edits/NAME.json` is a preset, where NAME is a checksum of the picture's real path. Beside it,
`NAME.retiring` tells of an export that was about to replace the picture. In `identities/`,
`paths/NAME` holds a checksum of the picture's whole file, and `contents/CHECKSUM/NAME` its inode
and path. `contents/CHECKSUM/NAME.json` is its edit, once another picture has taken that path.
"""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from culens.library.merging import Records, merged
from culens.library.pictures import Picture, moved_along
from culens.library.presets import read_records, with_record_files
from culens.library.user_data import data_folder, file_digest

_SAMPLE_BYTES = 2**16


class EarlierEdit(NamedTuple):
    file: Path
    path: Path  # of the picture, when it was saved
    is_only_heir: bool  # whether no other file can be that picture

    def records(self, picture: Picture) -> Records:
        """Raises UsageError."""
        records = read_records(self.file)
        if note := _note_for(self.file, picture.path):
            records = merged(note[0], records, note[1])
        found = moved_along(self.path.parent, picture.place.parent)
        return [with_record_files(record, found) for record in records]

    def retire(self) -> None:
        """It is kept under another name, so that nothing is lost if the new one is."""
        if self.is_only_heir:
            with suppress(OSError):
                self.file.replace(self.file.with_suffix(".migrated"))


def has_earlier_edits() -> bool:
    return (data_folder() / "edits").is_dir()


def earlier_edit(picture: Picture) -> EarlierEdit | None:
    """The one that is this picture's, as far as those releases recorded."""
    if not (picture.stamp and has_earlier_edits()):
        return None
    own, content = _edit_named(_name(picture.place)), _content(picture.path)
    found = []
    if own.exists() and (_recorded(own) in ("", content) or _note_for(own, picture.path)):
        found.append(((False, True, True, 0), EarlierEdit(own, picture.place, True)))
    for record in (data_folder() / "identities" / "contents" / content).glob("[0-9a-f]" * 32):
        with suppress(OSError, ValueError):
            inode, name = record.read_bytes().split(b" ", 1)
            path, parked = Path(os.fsdecode(name)), record.with_suffix(".json")
            edit = parked if parked.exists() else _edit_named(record.name)
            has_left = _recorded(edit) == content != _content(path) and not _note_for(edit, path)
            if edit == parked or has_left:
                is_same = int(inode) == picture.stamp[2]
                rank = is_same, False, path.name == picture.place.name, edit.stat().st_mtime_ns
                found.append((rank, EarlierEdit(edit, path, is_same or path == picture.place)))
    return max(found)[1] if found else None


def earlier_edit_at(place: Path) -> EarlierEdit | None:
    """The one that was saved under this name, whatever the file held then."""
    own = _edit_named(_name(place))
    is_due = own.exists() and not _recorded(own).endswith(" passed on")
    return EarlierEdit(own, place, False) if is_due else None


def _name(place: Path) -> str:
    return hashlib.sha256(os.fsencode(os.path.normcase(place))).hexdigest()[:32]


def _edit_named(name: str) -> Path:
    return data_folder() / "edits" / f"{name}.json"


def _recorded(edit: Path) -> str:
    with suppress(OSError, ValueError):
        return (data_folder() / "identities" / "paths" / edit.stem).read_text("ascii")
    return ""


def _note_for(edit: Path, path: Path) -> tuple[Records, Records] | None:
    """The steps that went into the file at that path, and those of them that were switched off."""
    with suppress(OSError, ValueError):
        digest, applied, unused = json.loads(edit.with_suffix(".retiring").read_bytes())
        return (applied, unused) if digest == file_digest(path) else None
    return None


def _content(path: Path) -> str:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                size, digest = os.fstat(file.fileno()).st_size, hashlib.sha256()
                for start in 0, size // 2, max(size - _SAMPLE_BYTES, 0):
                    file.seek(start)
                    digest.update(file.read(_SAMPLE_BYTES))
                return f"{size}-{digest.hexdigest()[:32]}"
    return "none"
