"""Settings of the whole process for a batch, which only the command may change."""

import ctypes
import platform

import cv2

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from malloc.h
_KEPT_BYTES = 256 * 2**20


def tune_for_batch(file_count: int) -> None:
    if file_count <= cv2.getNumberOfCPUs():
        return
    # The files keep every core busy, so OpenCV's own threads would only get in their way.
    cv2.setNumThreads(0)
    if platform.libc_ver()[0] == "glibc":
        # It hands large freed blocks back, and each file would page its images in anew.
        library = ctypes.CDLL(None)
        library.mallopt(_M_MMAP_MAX, 0)
        library.mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)
