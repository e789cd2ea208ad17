"""XMP sidecars. Marks are kept there, and an image's own file is never written.

darktable and digiKam name a sidecar IMG_1.CR2.xmp, and Lightroom IMG_1.xmp. An export has none, so
it holds what the sidecars of its picture say.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from culens.files.atomic import atomic_write, check_target
from culens.files.folders import is_writable_folder
from culens.files.marks import Marks, SomeMarks, marks_in, with_marks
from culens.files.metadata import exif, photoshop, xmp
from culens.files.metadata.record import FileMetadata
from culens.files.reading import RAW_SUFFIXES, SUFFIXES, is_named_raw
from culens.files.stamps import stamp_of
from culens.model.errors import FileError
from culens.model.image import Image

REJECTED = -1
_MOST_BYTES = 16_000_000
_ITS_SUFFIX = "photoshop:SidecarForExtension"  # as Lightroom writes it


def sidecars_read(path: Path) -> list[Path]:
    """Those that are named after the picture. The one that counts most comes first."""
    own = own_sidecars(path)
    shared = [each for each in _existing(path.with_suffix("")) if each not in own]
    return newest_first(own) + (shared if shared and not _is_a_raw_files(path) else [])


def own_sidecars(path: Path) -> list[Path]:
    """Those that exist and belong to no other image."""
    short = _existing(path.with_suffix("")) if path.suffix else []
    return _existing(path) + (short if short and not _is_shared(path) else [])


def newest_first(sidecars: list[Path]) -> list[Path]:
    """Programs differ in which they keep up."""
    return sorted(sidecars, key=lambda each: -(stamp_of(each) or (0,))[0])


def marks_of_sidecars(sidecars: list[Path]) -> SomeMarks:
    """Each from the first that holds it. Raises FileError for one that cannot be read."""
    found: dict[str, Any] = {}
    for sidecar in sidecars:
        try:
            found = {**marks_in(_content(sidecar)), **found}
        except (ValueError, FileError) as error:
            if "rating" not in found:
                raise error if isinstance(error, FileError) else _unparsed(sidecar) from None
        if len(found) == len(Marks._fields):
            break
    return found


def check_folder(path: Path) -> None:
    if not stamp_of(path.parent):
        raise FileError(f"cannot mark {path.name}: its folder is gone")
    if not is_writable_folder(path.parent):
        raise FileError(
            f"cannot mark {path.name}: the folder {path.parent} is read-only, "
            "and ratings, labels and keywords are kept beside the pictures"
        )


def set_marks(path: Path, **marks: Any) -> None:
    """Writes each of its sidecars, or else none. Raises FileError."""

    def marked(sidecar: Path, packet: bytes | None) -> bytes:
        return with_marks(packet, marks, for_darktable=sidecar.stem == path.name)

    contents: dict[Path, bytes] = {}
    for sidecar in own_sidecars(path):
        check_target(sidecar, overwrite=True)
        try:
            contents[sidecar] = marked(sidecar, _content(sidecar))
        except ValueError:
            raise _unparsed(sidecar) from None
    if not contents:
        # Lightroom reads sidecars only of raw files, and only under the short name.
        has_short_name = is_named_raw(path) and not _is_shared(path)
        stems = [path, path.with_suffix("")] if has_short_name else [path]
        contents = {each: marked(each, None) for each in (Path(f"{stem}.xmp") for stem in stems)}
    for sidecar, content in contents.items():
        with atomic_write(sidecar) as file:
            file.write(content)


def _existing(stem: Path) -> list[Path]:
    names = f"{stem}.xmp", f"{stem}.XMP"
    return next(([Path(name)] for name in names if os.path.isfile(name)), [])  # noqa: PTH113, never raises


def _is_shared(path: Path) -> bool:
    """Whether the short name is not this file's alone. Beside a JPEG it is the raw file's."""
    return _is_a_raw_files(path) or (not is_named_raw(path) and _has_sibling(path, SUFFIXES))


def _is_a_raw_files(path: Path) -> bool:
    """Whether the short name is another raw file's, which may have been deleted since."""
    if is_named_raw(path):
        return _has_sibling(path, RAW_SUFFIXES)
    if _has_sibling(path, RAW_SUFFIXES) or _has_sibling(path, RAW_SUFFIXES, ".xmp"):
        return True
    for sidecar in _existing(path.with_suffix("")):
        with suppress(FileError, ValueError):
            suffix = xmp.values_of(_content(sidecar), [_ITS_SUFFIX]).get(_ITS_SUFFIX, "")
            return f".{suffix.lower()}" in RAW_SUFFIXES
    return False


def _has_sibling(path: Path, suffixes: Iterable[str], end: str = "") -> bool:
    stem, others = path.with_suffix(""), (each for each in suffixes if each != path.suffix.lower())
    names = (f"{stem}{form}{end}" for each in others for form in (each, each.upper()))
    return any(map(os.path.exists, names))


def _content(sidecar: Path) -> bytes:
    try:
        with sidecar.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise FileError(f"cannot read {sidecar}: {error.strerror}") from None
    if len(content) > _MOST_BYTES:
        raise FileError(f"{sidecar} is past the limit of {_MOST_BYTES // 10**6} MB for a sidecar")
    return content


def _unparsed(sidecar: Path) -> FileError:
    return FileError(f"{sidecar} is not valid XMP, so it is left as it is; repair or remove it")


def sidecar_packet(
    sidecars: list[Path], rating: int | None = None
) -> tuple[bytes | None, list[str]]:
    """What they say, where the first wins, and a sentence on an unreadable one."""
    packet, losses = None, []
    for sidecar in reversed(sidecars):
        try:
            packet = xmp.merged(packet, sidecar.read_bytes())
        except (OSError, ValueError):
            losses.append(f"Left out, because it cannot be read: the sidecar {sidecar.name}.")
    with suppress(FileError):
        # Merging may have set one sidecar's form of a mark beside another's.
        if marks := marks_of_sidecars(sidecars):
            packet = with_marks(packet, marks)
    return packet if rating is None else with_marks(packet, {"rating": rating}), losses


def with_sidecar(image: Image, packet: bytes) -> Image:
    """Programs differ in which tags they read first, so none may contradict the sidecar."""
    metadata = FileMetadata.of(image._metadata)
    try:
        merged = xmp.merged(metadata.xmp, packet)
    except ValueError:
        merged = packet
        metadata = replace(metadata, unread_tags=(*metadata.unread_tags, xmp.DAMAGED))
    said = xmp.lists_of(packet, photoshop.XMP_NAMES)
    # A language's alternatives begin with the default, and only authors are several.
    texts = {name: "; ".join(v if name == "dc:creator" else v[:1]) for name, v in said.items()}
    metadata = replace(
        metadata,
        xmp=merged,
        exif=exif.with_texts(metadata.exif, texts),
        iptc=photoshop.iptc_without(metadata.iptc, lambda name, _: name in said),
        text=tuple((key, texts.get(xmp.name_for(key), text)) for key, text in metadata.text),
    )
    return replace(image, _metadata=metadata)
