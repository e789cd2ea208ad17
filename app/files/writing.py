"""Writing an image file."""

import os
from pathlib import Path

from culens.files.atomic import atomic_write, check_target
from culens.files.options import ExportOptions
from culens.image import Image
from culens.samples import Array


def write(
    path: str | os.PathLike[str],
    image: Image | Array,
    *,
    format: str | None = None,
    depth: int | None = None,
    quality: int | None = None,
    srgb: bool = False,
    strip: bool = False,
    overwrite: bool = False,
) -> tuple[str, ...]:
    """Writes an `Image` or an array, atomically. Returns a sentence on each thing that was lost.

    The suffix decides the format unless `format` names one. `depth` is 8, 16 or 32 (float), by
    default the image's own where the format holds it. `quality` is 1 to 100, for lossy formats.
    `srgb` converts the colours to sRGB, and `strip` drops the metadata.
    """
    # Loaded here, so that `import culens` stays light.
    from culens.files.exporting import Rendered, encode

    options = ExportOptions(
        format=format, depth=depth, quality=quality, srgb=srgb, strip=strip, overwrite=overwrite
    )
    if not isinstance(image, Image):
        image = Image(image)
    options.format_for(target := Path(path))
    check_target(target, overwrite=overwrite)
    content, losses = encode(target, Rendered(image, image.pixels.dtype), options)
    with atomic_write(target, overwrite=overwrite) as file:
        file.write(content)
    return losses
