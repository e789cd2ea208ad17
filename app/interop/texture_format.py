"""How a texture's texels appear in linear memory."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np
from OpenGL import GL
from OpenGL.error import GLError

from culens.model.errors import UsageError
from culens.model.samples import DType

_SIZES = tuple(getattr(GL, f"GL_TEXTURE_{name}_SIZE") for name in ("RED", "GREEN", "BLUE", "ALPHA"))
_LAYOUTS = (GL.GL_RED, GL.GL_RG, GL.GL_RGB, GL.GL_RGBA)
_INTEGER_LAYOUTS = (GL.GL_RED_INTEGER, GL.GL_RG_INTEGER, GL.GL_RGB_INTEGER, GL.GL_RGBA_INTEGER)
_KINDS = {GL.GL_UNSIGNED_NORMALIZED: "u", GL.GL_UNSIGNED_INT: "u", GL.GL_FLOAT: "f"}
_ELEMENTS = {
    "u1": GL.GL_UNSIGNED_BYTE,
    "u2": GL.GL_UNSIGNED_SHORT,
    "u4": GL.GL_UNSIGNED_INT,
    "i1": GL.GL_BYTE,
    "i2": GL.GL_SHORT,
    "i4": GL.GL_INT,
    "f2": GL.GL_HALF_FLOAT,
    "f4": GL.GL_FLOAT,
}
_PACKED = {"ALIGNMENT": 1, "ROW_LENGTH": 0, "SKIP_ROWS": 0, "SKIP_PIXELS": 0}


class TextureFormat(NamedTuple):
    shape: tuple[int, int, int]
    dtype: DType
    layout: int
    element: int
    obstacle: str | None  # why CUDA cannot register it


def format_of(texture: int) -> TextureFormat:
    def ask(name: int) -> int:
        return int(GL.glGetTexLevelParameteriv(GL.GL_TEXTURE_2D, 0, name))

    with bound(texture):
        height, width = ask(GL.GL_TEXTURE_HEIGHT), ask(GL.GL_TEXTURE_WIDTH)
        bits, kind = [size for size in map(ask, _SIZES) if size], ask(GL.GL_TEXTURE_RED_TYPE)
        is_compressed, is_depth = ask(GL.GL_TEXTURE_COMPRESSED), ask(GL.GL_TEXTURE_DEPTH_SIZE)
    if not (width and height):
        raise UsageError(f"texture {texture} has no image yet; call glTexImage2D first")
    if is_depth:
        shape, obstacle = (height, width, 1), "CUDA registers no depth texture"
        return TextureFormat(shape, np.dtype("f4"), GL.GL_DEPTH_COMPONENT, GL.GL_FLOAT, obstacle)
    if not kind:
        raise UsageError(f"texture {texture} has no red channel; use a format such as GL_R8")
    size = next(size for size in (1, 2, 4) if max(bits) <= 8 * size)
    code = f"{_KINDS.get(kind, 'i')}{size}"
    layouts = _INTEGER_LAYOUTS if kind in (GL.GL_INT, GL.GL_UNSIGNED_INT) else _LAYOUTS
    is_plain = len(bits) != 3 and set(bits) == {8 * size} and not is_compressed
    return TextureFormat(
        (height, width, len(bits)),
        np.dtype(code),
        layouts[len(bits) - 1],
        _ELEMENTS[code],
        None if is_plain else "CUDA registers only 1, 2 or 4 channels of 8, 16 or 32 bits",
    )


@contextmanager
def bound(texture: int) -> Iterator[None]:
    """The program's own binding comes back afterwards."""
    if not GL.glIsTexture(texture):
        raise UsageError(f"{texture} names no texture in the current OpenGL context")
    before = int(GL.glGetIntegerv(GL.GL_TEXTURE_BINDING_2D))
    with suppress(GLError):
        GL.glBindTexture(GL.GL_TEXTURE_2D, texture)
    if GL.glGetIntegerv(GL.GL_TEXTURE_BINDING_2D) != texture:
        raise UsageError(f"texture {texture} is not a GL_TEXTURE_2D")
    try:
        yield
    finally:
        GL.glBindTexture(GL.GL_TEXTURE_2D, before)


@contextmanager
def transferring(direction: str, buffer: int) -> Iterator[None]:
    """PACK writes into the buffer and UNPACK reads from it, both without gaps between rows."""
    target = getattr(GL, f"GL_PIXEL_{direction}_BUFFER")
    binding = int(GL.glGetIntegerv(getattr(GL, f"GL_PIXEL_{direction}_BUFFER_BINDING")))
    wanted = {getattr(GL, f"GL_{direction}_{name}"): value for name, value in _PACKED.items()}
    before = {name: int(GL.glGetIntegerv(name)) for name in wanted}

    def use(buffer: int, settings: dict[int, int]) -> None:
        GL.glBindBuffer(target, buffer)
        for name, value in settings.items():
            GL.glPixelStorei(name, value)

    use(buffer, wanted)
    try:
        yield
    finally:
        use(binding, before)
