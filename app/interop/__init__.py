"""OpenGL buffers and textures shared with CUDA. Only the names below are public."""

from culens.interop.shared import MappedArray, SharedBuffer, SharedTexture

__all__ = ["MappedArray", "SharedBuffer", "SharedTexture"]
