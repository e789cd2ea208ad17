"""Which files a merge takes, and its recipe among them."""

import os
from collections.abc import Sequence
from pathlib import Path

from culens.files.folders import images_in, sequence_named
from culens.files.reading import is_named_merge
from culens.library.pairs import pairs_among


def frames_among(paths: Sequence[Path]) -> tuple[Path, ...]:
    """A folder or a sequence stands for its pictures, and there a raw file for its JPEG."""
    found: list[Path] = []
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112, never raises
            jpegs = {*pairs_among(listed := images_in(path)).values()}
            found += (each for each in listed if not (each in jpegs or is_named_merge(each)))
        else:
            found += sequence_named(path) or [path]
    return tuple(found)
