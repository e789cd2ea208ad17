"""An image viewer whose CUDA filters follow the slider at full resolution."""

from culens.api import apply
from culens.comparing import compare
from culens.errors import CulensError
from culens.files.reading import read
from culens.files.writing import write
from culens.image import Image
from culens.showing import show
from culens.stack import Step

__all__ = ["CulensError", "Image", "Step", "apply", "compare", "read", "show", "write"]
