"""The names that `import culens` offers."""

from culens.api.applying import apply
from culens.api.comparing import compare, fit
from culens.api.merging import merge
from culens.api.presets import read_edit, read_preset, read_versions, write_edit, write_preset
from culens.api.showing import show
from culens.api.videos import frames, write_video
from culens.api.writing import export, write
from culens.edit.source import SourceSettings
from culens.edit.step import Step
from culens.filters.custom.functions import python_filter
from culens.model.errors import CulensError
from culens.model.image import Image
from culens.render.reading import read

__all__ = [
    "CulensError",
    "Image",
    "SourceSettings",
    "Step",
    "apply",
    "compare",
    "export",
    "fit",
    "frames",
    "merge",
    "python_filter",
    "read",
    "read_edit",
    "read_preset",
    "read_versions",
    "show",
    "write",
    "write_edit",
    "write_preset",
    "write_video",
]
