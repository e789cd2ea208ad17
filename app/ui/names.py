"""File names that are not Unicode, which Qt's strings cannot hold."""

import contextlib
import os
import re
from pathlib import Path
from urllib.parse import unquote_to_bytes

from PySide6.QtCore import QUrl

_UNKNOWN = "\ufffd"


def printable(text: object) -> str:
    """With a mark for each byte that is no character. Qt would drop those."""
    return re.sub("[\ud800-\udfff]", _UNKNOWN, str(text))


def path_shown_as(text: str) -> Path:
    """The inverse of `printable`, as far as the files and folders exist."""
    path = Path()
    for part in Path(text).parts:
        alike = []
        with contextlib.suppress(OSError):
            names = os.listdir(path) if _UNKNOWN in part else ()  # noqa: PTH208
            alike = [name for name in names if printable(name) == part]
        path /= alike[0] if len(alike) == 1 else part
    return path


def path_of(url: QUrl) -> Path:
    if _UNKNOWN not in (name := url.toLocalFile()):
        return Path(name)
    encoded = url.path(QUrl.ComponentFormattingOption.FullyEncoded)
    return Path(os.fsdecode(unquote_to_bytes(encoded)))
