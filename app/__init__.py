"""An image viewer whose CUDA filters follow the slider at full resolution."""

from culens.api import apply
from culens.comparing import compare
from culens.errors import CulensError
from culens.exporting import export, write
from culens.files.reading import read
from culens.filters.custom.functions import python_filter
from culens.image import Image
from culens.presets import read_edit, read_preset, write_edit, write_preset
from culens.showing import show
from culens.stack import Step
from culens.videos import frames, write_video

__all__ = [
    "CulensError",
    "Image",
    "Step",
    "apply",
    "compare",
    "export",
    "frames",
    "python_filter",
    "read",
    "read_edit",
    "read_preset",
    "show",
    "write",
    "write_edit",
    "write_preset",
    "write_video",
]
