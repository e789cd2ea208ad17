"""AVIF, at 8 bits or at 12."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import PIL.Image

from culens.files.encoders.avif_boxes import completed
from culens.files.encoders.raster import Raster
from culens.files.libraries import codecs
from culens.files.metadata import exif
from culens.model import yuv
from culens.model.samples import from_unit, to_unit

_SPEED = 8


def encode(file: BinaryIO, raster: Raster, later: Iterator[Raster]) -> None:
    frames, metadata = [raster, *later], raster.metadata
    if raster.pixels.dtype == np.uint8:
        first, *others = (PIL.Image.fromarray(frame.pixels) for frame in frames)
        first.save(
            file,
            "AVIF",
            save_all=True,
            append_images=others,
            duration=[max(1, round(1000 * frame.seconds)) for frame in frames],
            quality=raster.quality,
            speed=_SPEED,
            subsampling="4:4:4" if raster.pixels.ndim == 3 else "4:0:0",
            icc_profile=metadata.profile,
            # On finding that tag Pillow rewrites the block, and spoils text and the maker's note.
            exif=exif.without_orientation(metadata.exif),
            xmp=metadata.xmp,
        )
        return
    if metadata.profile and not hasattr(codecs(), "avif_info"):
        raise OSError("12-bit AVIF with a profile needs Python 3.12 or newer; choose depth 8")
    settings: dict[str, object] = {"iccprofile": metadata.profile} if metadata.profile else {}
    if raster.codes:
        settings = {"primaries": raster.codes[0], "transfer": raster.codes[1]}
        settings |= {"matrix": yuv.BT_2020} if raster.quality < 100 else {}  # else it stays RGB
    stack = [
        from_unit(to_unit(np.atleast_3d(each.pixels)), np.uint16, (0, 4095)) for each in frames
    ]
    samples = np.stack(stack) if len(stack) > 1 else stack[0]
    data = codecs().avif_encode(samples, raster.quality, speed=_SPEED, bitspersample=12, **settings)
    seconds = [each.seconds for each in frames]
    file.write(completed(data, metadata.exif, metadata.xmp, seconds, raster.peak_nits))
