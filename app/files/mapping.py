"""A file's bytes, without reading them."""

import mmap
import os
from typing import BinaryIO


def mapped(file: BinaryIO) -> mmap.mmap:
    """On Windows mapping rewinds the descriptor, behind the back of the file's buffer."""
    position = os.lseek(file.fileno(), 0, os.SEEK_CUR)
    data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    os.lseek(file.fileno(), position, os.SEEK_SET)
    return data
