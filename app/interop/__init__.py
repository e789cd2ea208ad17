"""OpenGL buffers and textures shared with CUDA. Only the names below are public."""

from culens.interop.buffer import SharedBuffer
from culens.interop.mapping import MappedArray
from culens.interop.texture import SharedTexture

__all__ = ["MappedArray", "SharedBuffer", "SharedTexture"]
