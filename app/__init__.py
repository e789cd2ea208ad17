"""An image viewer whose CUDA filters follow the slider at full resolution."""

from culens.api import apply
from culens.errors import CulensError
from culens.image import Image

__all__ = ["CulensError", "Image", "apply"]
