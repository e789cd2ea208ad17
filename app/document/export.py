"""Rendering a stack into a file."""

from pathlib import Path

from culens.engine.base import Engine
from culens.files.atomic import check_target
from culens.files.conversion import plan_conversion
from culens.files.exporting import write_rendered
from culens.files.options import ExportOptions
from culens.image import Image
from culens.samples import FLOAT32
from culens.stack import Stack


def export_image(
    engine: Engine, image: Image, stack: Stack, path: Path, options: ExportOptions
) -> tuple[str, ...]:
    """Returns a sentence on each thing that the format lost. Safe to call from any thread."""
    source_type = image.pixels.dtype
    conversion = plan_conversion(image, source_type, options.format_for(path), options)
    check_target(path, overwrite=options.overwrite)
    if any(step.enabled for step in stack):
        # Where the values change once more on their way out, they are rounded only after that.
        image = engine.render(image, stack, None if conversion.keeps_values else FLOAT32)
    return write_rendered(path, image, source_type, options)
