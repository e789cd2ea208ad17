"""Which content each saved edit was made for, so that it can follow a file to a new name.

`paths/NAME` holds the content of the image whose edit is NAME.json. `contents/CONTENT/NAME` holds
that image's inode and path, with `NAME.json` beside it once another picture has taken the path.
All of it is only an index: where it cannot be written, edits stay with their paths.
"""

import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path

from culens.files.atomic import atomic_write
from culens.files.reading import SUFFIXES

RETIRING = ".retiring"  # the suffix of the note beside an edit whose image is being replaced
_END_BYTES = 2**16
_PASSED_ON = " passed on"


class Identity:
    """Of the file that is at a path now. Change things only while the edits are locked."""

    def __init__(self, image: Path, edit: Path) -> None:
        self._image, self._edit = Path(os.path.realpath(image)), edit
        self._index = edit.parent.with_name("identities")
        self._content, self._recorded = content_of(image), ""
        with suppress(OSError, ValueError):
            self._recorded = (self._index / "paths" / edit.stem).read_text("ascii")

    @property
    def is_settled(self) -> bool:
        if self._content in ("", self._recorded):
            return True
        known = self._edit, self._index / "contents" / self._content
        return not (self._recorded or any(map(os.path.exists, known)))

    def follow(self) -> None:
        """Takes up the edit that this content had under a name which it has left."""
        with suppress(OSError):
            before, has_edit = self._recorded.removesuffix(_PASSED_ON), self._edit.exists()
            has_left = before != self._recorded
            # Where a picture was known under this name, only a true renaming replaces its edit.
            donor = self._donor(must_be_renamed=bool(before) and not has_left)
            if has_edit and before and before != self._content:
                if not has_left:
                    _copy(self._edit, self._entry(before).with_suffix(".json"))
                # Otherwise the file was changed in place, and keeps its edit.
                if has_left or donor or self._was_renamed_in_folder(before):
                    self._edit.unlink()
            if donor and (before or not has_edit):
                self._take(donor)
            if donor or before or has_edit:  # a mere copy is not recorded
                self.settle(drops_old=not has_edit)

    def settle(self, drops_old: bool = True) -> None:
        """Records that the edit here, or the lack of one, belongs to this content."""
        with suppress(OSError):
            if drops_old and self._recorded and self._recorded != self._content:
                self._entry(self._recorded).unlink(missing_ok=True)
            if self._content:
                _write(
                    self._entry(self._content),
                    b"%d " % self._image.stat().st_ino + os.fsencode(self._image),
                )
                self._entry(self._content).with_suffix(".json").unlink(missing_ok=True)
                _write(self._index / "paths" / self._edit.stem, self._content.encode())

    def _entry(self, content: str) -> Path:
        return self._index / "contents" / content / self._edit.stem

    def _donor(self, must_be_renamed: bool) -> Path | None:
        """A copy takes nothing from a file that is in its place, or that culens is replacing."""
        left = []
        for entry in self._entry(self._content).parent.glob("*"):
            if not entry.suffix and not self._edit.with_name(entry.name + RETIRING).exists():
                inode, path = _place_in(entry)
                has_left = entry.with_suffix(".json").exists() or content_of(path) != self._content
                if has_left and (inode == self._image.stat().st_ino or not must_be_renamed):
                    left.append(entry)
        return max(left, key=lambda each: each.stat().st_mtime_ns, default=None)

    def _take(self, donor: Path) -> None:
        """The donor's own edit stays, in case its file is in the trash or on an absent disk."""
        parked, record = donor.with_suffix(".json"), self._index / "paths" / donor.name
        edit = parked if parked.exists() else self._edit.with_stem(donor.name)
        if edit.exists():
            _copy(edit, self._edit)
        else:
            self._edit.unlink(missing_ok=True)
        if record.exists() and record.read_bytes() == self._content.encode():
            _write(record, (self._content + _PASSED_ON).encode())
        parked.unlink(missing_ok=True)
        donor.unlink()

    def _was_renamed_in_folder(self, content: str) -> bool:
        """A backup such as a.jpg~ is no image, and does not count."""
        inode, folder = _place_in(self._entry(content))[0], self._image.parent
        with os.scandir(folder) as entries:
            alike = [Path(each) for each in entries if each.inode() == inode]
        return any(
            each.suffix.lower() in SUFFIXES and content_of(each) == content for each in alike
        )


def _place_in(entry: Path) -> tuple[int, Path]:
    with suppress(OSError, ValueError):
        inode, path = entry.read_bytes().split(b" ", 1)
        return int(inode), Path(os.fsdecode(path))
    return -1, Path()


def content_of(path: Path) -> str:
    """Its size and a digest of its start, middle and end. Empty where there is no such file."""
    if not os.path.isfile(path):  # noqa: PTH113, never raises
        return ""
    with suppress(OSError), path.open("rb") as file:
        size, digest = os.fstat(file.fileno()).st_size, hashlib.sha256()
        for start in 0, size // 2, max(size - _END_BYTES, 0):
            file.seek(start)
            digest.update(file.read(_END_BYTES))
        return f"{size}-{digest.hexdigest()[:32]}"
    return ""


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with source.open("rb") as given, atomic_write(target) as file:
        shutil.copyfileobj(given, file)
