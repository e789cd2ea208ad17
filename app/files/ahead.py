"""Pictures that decode while a command is still starting."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from culens.files.stamps import Stamp, stamp_of
from culens.model.image import Image

_coming: dict[str, tuple[Stamp, Future[Image]]] = {}


def start(path: Path, read: Callable[[], Image]) -> None:
    pool = ThreadPoolExecutor(1, "culens-read")
    _coming[os.path.abspath(path)] = stamp_of(path), pool.submit(read)  # noqa: PTH100, also removes ..
    pool.shutdown(wait=False)


def taken(path: Path) -> Future[Image] | None:
    """Once, and unless the file has changed since."""
    stamp, image = _coming.pop(os.path.abspath(path), (None, None))  # noqa: PTH100
    return image if image and stamp == stamp_of(path) else None
