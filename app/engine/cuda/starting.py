"""Starts NVIDIA's driver, which takes longer than all of the command's imports."""

import ctypes
import sys
import threading
from contextlib import suppress
from importlib.util import find_spec


def driver_library() -> ctypes.CDLL:
    """Raises OSError."""
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")


def start_card(card: int) -> None:
    """PyCUDA repeats these calls and reports their errors, but it holds the interpreter in them."""
    with suppress(OSError):
        library = driver_library()
        if library.cuInit(0) == 0:
            library.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), card)


def start_in_background() -> None:
    if find_spec("pycuda"):
        threading.Thread(target=start_card, args=(0,), name="culens-driver").start()
