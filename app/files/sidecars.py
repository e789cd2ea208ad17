"""Ratings in XMP sidecars. An image's own file is never written.

darktable and digiKam name a sidecar IMG_1.CR2.xmp, and Lightroom IMG_1.xmp.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from culens.errors import FileError
from culens.files.atomic import atomic_write, check_target
from culens.files.metadata import xmp
from culens.files.reading import RAW_SUFFIXES, SUFFIXES, is_named_raw
from culens.files.stamps import stamp_of
from culens.files.summary import summary_of

REJECTED = -1
_MOST_BYTES = 16_000_000


def rating_of(path: Path) -> int:
    """−1 to 5. A sidecar wins over the file. Raises FileError for a sidecar that cannot be read."""
    rating = sidecar_rating(path)
    return summary_of(path).rating if rating is None else rating


def sidecar_rating(path: Path) -> int | None:
    """Of two sidecars the newer counts, since programs differ in which they keep up."""
    found, short = _existing(path), _existing(path.with_suffix(""))
    if short and path.suffix:
        if not _is_shared(path):
            found = sorted(found + short, key=lambda each: -(stamp_of(each) or (0,))[0])
        elif not _has_sibling(path, RAW_SUFFIXES):
            found += short
    for sidecar in found:
        try:
            text = xmp.values_of(_content(sidecar), [xmp.RATING]).get(xmp.RATING)
        except ValueError:
            raise _unparsed(sidecar) from None
        if (rating := xmp.as_rating(text)) is not None:
            return rating
    return None


def own_sidecars(path: Path) -> list[Path]:
    """Those that exist and belong to no other image."""
    short = _existing(path.with_suffix("")) if path.suffix else []
    return _existing(path) + (short if short and not _is_shared(path) else [])


def set_rating(path: Path, rating: int) -> None:
    """Writes each of its sidecars, or else none. Raises FileError."""
    if not (folder := stamp_of(path.parent) and path.parent):
        raise FileError(f"cannot rate {path.name}: its folder is gone")
    if not (folder.stat().st_mode & 0o222 and os.access(folder, os.W_OK)):
        raise FileError(
            f"cannot rate {path.name}: the folder {folder} is read-only, "
            "and ratings are kept beside the pictures"
        )
    contents: dict[Path, bytes] = {}
    for sidecar in own_sidecars(path):
        check_target(sidecar, overwrite=True)
        try:
            contents[sidecar] = xmp.with_rating(_content(sidecar), rating)
        except ValueError:
            raise _unparsed(sidecar) from None
    if not contents:
        # Lightroom reads sidecars only of raw files, and only under the short name.
        stems = [path, path.with_suffix("")][: 1 + (is_named_raw(path) and not _is_shared(path))]
        contents = {Path(f"{stem}.xmp"): xmp.with_rating(None, rating) for stem in stems}
    for sidecar, content in contents.items():
        with atomic_write(sidecar) as file:
            file.write(content)


def _existing(stem: Path) -> list[Path]:
    names = f"{stem}.xmp", f"{stem}.XMP"
    return next(([Path(name)] for name in names if os.path.isfile(name)), [])  # noqa: PTH113, never raises


def _is_shared(path: Path) -> bool:
    """Whether the short name is not this file's alone. Beside a JPEG it is the raw file's."""
    return _has_sibling(path, RAW_SUFFIXES if is_named_raw(path) else SUFFIXES)


def _has_sibling(path: Path, suffixes: Iterable[str]) -> bool:
    stem, others = path.with_suffix(""), (each for each in suffixes if each != path.suffix.lower())
    return any(os.path.exists(f"{stem}{form}") for each in others for form in (each, each.upper()))  # noqa: PTH110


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
