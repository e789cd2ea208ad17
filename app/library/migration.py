"""What earlier releases stored: versions 1 and 2 of presets, and edits in the data folder.

No other module knows those forms.

There, `edits/NAME.json` is a preset, where NAME is a checksum of the picture's real path. Beside
it, `NAME.retiring` tells of an export that was about to replace the picture. In `identities/`,
`paths/NAME` holds a checksum of the picture's whole file, and `contents/CHECKSUM/NAME` its inode
and path. `contents/CHECKSUM/NAME.json` is its edit, once another picture has taken that path.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from culens.edit.source import NO_SETTINGS, SourceSettings
from culens.files.reading import is_named_raw, read_frames
from culens.filters.custom import functions
from culens.filters.custom.family import PREFIX
from culens.filters.custom.folders import custom_files
from culens.filters.framework.area import BlurFilter
from culens.filters.framework.names import canonical
from culens.filters.registry import find_filter
from culens.library.merging import merged
from culens.library.pictures import Picture, cached_until_changed, moved_along
from culens.library.records import VERSION, EditRecord, entries_of, read_content
from culens.library.user_data import data_folder, file_digest, name_digest
from culens.model.colour import SOURCE, SRGB
from culens.model.errors import FileError, UsageError

_SAMPLE_BYTES = 2**16
_BY_LIBRAW = SourceSettings(developer="libraw")
# Built-ins that came after custom filters did. Before version 3, those kept such a name.
_LATER_FILTERS = (
    "color_grade color_mixer colormap cutout deconvolve dehaze denoise fill heal "
    "lens_correction overlay perspective tone"
)
_LATER_NAMES = {*map(canonical, _LATER_FILTERS.split())}
# Like blend modes, these clipped what an earlier step had taken beyond black or white.
_CLIPPING = ("clahe", "curves", "equalize", "levels", "lut")


def upgraded(content: dict[str, Any], picture: Path | None = None) -> EditRecord:
    """What `read_content` gave, in the newest version.

    A preset's steps get their filters' spaces. The saved edit of a `picture` was tuned by eye, so
    its steps keep the picture's own numbers wherever another space would change the look. A raw
    file keeps LibRaw's picture, with its framing, its brightness and its uncorrected lens.
    """
    steps, source = content["steps"], content["source"]
    if content["version"] < VERSION:
        # Steps that were to remain after an export had the source settings among them.
        steps = [_with_prefix(step) for step in steps if step != {"source": {"raw": "linear"}}]
        steps = [*map(_with_bleed, steps)]
        if picture:
            steps = [*map(_with_white_noise, _with_spaces(steps, picture, source))]
            source |= _BY_LIBRAW if (steps or source) and is_named_raw(picture) else NO_SETTINGS
    return EditRecord(steps, source)


def _with_prefix(step: Any) -> Any:
    """A bare name meant the user's filter, unless the step gave all of the built-in's values."""
    entries = entries_of(step)
    if (name := canonical(str(entries.get("filter")))) not in _LATER_NAMES:
        return step
    own = {*map(canonical, custom_files()), *functions.defined}
    names = (prefix + name for prefix in (PREFIX, functions.PREFIX))
    if not (full_name := next((each for each in names if canonical(each) in own), None)):
        return step
    given, built_in = set(entries_of(entries.get("parameters"))), _parameter_names(name)
    built_in -= {"coarse"}  # newer than those versions
    with suppress(UsageError):  # a custom filter whose file is broken is still the one meant
        if built_in <= given or (given <= built_in and not given <= _parameter_names(full_name)):
            return step
    return entries | {"filter": full_name}


def _with_bleed(step: Any) -> Any:
    """A blur under a mask took colours from all around."""
    entries = entries_of(step)
    with suppress(UsageError):
        if entries.get("mask") and issubclass(find_filter(str(entries.get("filter"))), BlurFilter):
            return step if "bleed" in entries else step | {"bleed": True}
    return step


def _with_white_noise(step: Any) -> Any:
    """`denoise` measured only the finest noise."""
    entries = entries_of(step)
    if canonical(str(entries.get("filter"))) != "denoise":
        return step
    return step | {"parameters": {"coarse": False} | entries_of(entries.get("parameters"))}


def _parameter_names(filter_name: str) -> set[str]:
    return {canonical(each.name) for each in find_filter(filter_name).parameters}


def _with_spaces(steps: list[Any], picture: Path, source: SourceSettings) -> Iterator[Any]:
    overshoots = False
    for step in steps:
        entries = entries_of(step)
        try:
            kind = find_filter(str(entries.get("filter")))
        except UsageError:  # a custom filter that is missing now, and has the space source anyway
            overshoots = True
            yield step
            continue
        clipped = overshoots and (kind.name in _CLIPPING or "blend" in entries)
        is_alike = kind._space == SOURCE or (not clipped and _is_ordinary(picture, source))
        overshoots |= not kind._keeps_range or "blend" in entries
        yield {"space": kind._space if is_alike else SOURCE} | step


def _is_ordinary(picture: Path, source: SourceSettings) -> bool:
    """Whether it is sRGB from black to white, as LibRaw's finished picture is."""
    return not source.raw if is_named_raw(picture) else _is_srgb(picture)


@cached_until_changed(2**12)
def _is_srgb(picture: Path) -> bool:
    with suppress(FileError):
        image = next(read_frames(picture, enough_side=1, raw=SourceSettings(raw="linear")))
        is_integer = image.pixels.dtype.kind != "f"  # floats may pass white
        return is_integer and not image.linear and image._metadata.encoding == SRGB
    return False


class EarlierEdit(NamedTuple):
    file: Path
    path: Path  # of the picture, when it was saved
    is_only_match: bool  # whether no other file can be that picture

    def record(self, picture: Picture) -> EditRecord:
        """Raises UsageError."""
        content = read_content(self.file)
        if note := _note_for(self.file, picture.path):
            applied, unused = map(EditRecord, note)
            content["steps"] = merged(applied, EditRecord(content["steps"]), unused).steps
        found = moved_along(self.path.parent, picture.place.parent)
        return upgraded(content, picture.path).with_files(found)

    def mark_migrated(self) -> None:
        """It is kept under another name, so that nothing is lost if the new one is."""
        if self.is_only_match:
            with suppress(OSError):
                self.file.replace(self.file.with_suffix(".migrated"))


def has_earlier_edits() -> bool:
    return (data_folder() / "edits").is_dir()


def earlier_edit(picture: Picture) -> EarlierEdit | None:
    """The one that is this picture's, as far as those releases recorded."""
    if not (picture.stamp and has_earlier_edits()):
        return None
    own = _edit_named(name_digest(os.path.normcase(picture.place)))
    content, found = _content(picture.path), []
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
    own = _edit_named(name_digest(os.path.normcase(place)))
    is_due = own.exists() and not _recorded(own).endswith(" passed on")
    return EarlierEdit(own, place, False) if is_due else None


def _edit_named(name: str) -> Path:
    return data_folder() / "edits" / f"{name}.json"


def _recorded(edit: Path) -> str:
    with suppress(OSError, ValueError):
        return (data_folder() / "identities" / "paths" / edit.stem).read_text("ascii")
    return ""


def _note_for(edit: Path, path: Path) -> tuple[list[Any], list[Any]] | None:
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
