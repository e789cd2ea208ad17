"""OpenGL 3.3, with the arguments that it has in C.

PyOpenGL's usual module wraps all of OpenGL 4.6, which would take a tenth of the viewer's start.
"""

import ctypes
from collections.abc import Callable
from importlib import import_module
from types import SimpleNamespace

import numpy as np

GL = SimpleNamespace()
for _version in "1_0", "1_1", "1_2", "1_3", "1_4", "1_5", "2_0", "2_1", "3_0", "3_1", "3_2":
    vars(GL).update(vars(import_module(f"OpenGL.raw.GL.VERSION.GL_{_version}")))


def generated(function: Callable[..., object]) -> int:
    """One new name, from such a function as `glGenTextures`."""
    function(1, ctypes.byref(name := ctypes.c_uint()))
    return name.value


def queried(function: Callable[..., object], *arguments: int) -> int:
    """The one number that such a function as `glGetIntegerv` writes."""
    function(*arguments, value := np.zeros(1, np.int32))
    return int(value[0])


def string(name: int) -> str:
    """Empty without a current context."""
    text = ctypes.cast(GL.glGetString(name), ctypes.c_char_p).value
    return (text or b"").decode(errors="replace")


def log_of(function: Callable[..., object], name: int) -> str:
    """A shader's or a program's, by the function that gets it."""
    function(name, len(text := ctypes.create_string_buffer(4096)), None, text)
    return text.value.decode(errors="replace")
