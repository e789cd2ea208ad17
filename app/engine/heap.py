"""What glibc does with freed memory. Other allocators are left alone."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4  # from malloc.h
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_freed(byte_count: int) -> None:
    """It hands large freed blocks back at once, and the next image would page them in anew."""
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_MAX, 0)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, byte_count)


def keep_little() -> None:
    """Each thread would keep up to 64 MB, out of the reach of `give_back_freed`."""
    if _GLIBC:
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 2**20)
        # Setting one threshold stops the other from rising to this by itself.
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)


def give_back_freed() -> None:
    """It keeps small freed blocks for good, such as the 100 MB that compiling leaves behind."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
