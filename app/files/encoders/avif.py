"""AVIF, at 8 bits or at 12."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import PIL.Image
from PIL.ExifTags import Base

from culens.files import exif
from culens.files.decoders.decoded import codecs
from culens.files.encoders.picture import Picture
from culens.files.tiff_tags import block_of
from culens.samples import from_unit, to_unit

_SPEED = 8


def encode(file: BinaryIO, picture: Picture, later: Iterator[Picture]) -> None:
    frames, metadata = [picture, *later], picture.metadata
    if picture.pixels.dtype == np.uint8:
        tags, fixed = exif.read(metadata.exif)
        # On finding this tag Pillow rewrites the block, and spoils its text and the maker's note.
        tags.entries.pop(Base.Orientation, None)
        first, *others = (PIL.Image.fromarray(frame.pixels) for frame in frames)
        first.save(
            file,
            "AVIF",
            save_all=True,
            append_images=others,
            duration=[max(1, round(1000 * frame.seconds)) for frame in frames],
            quality=picture.quality,
            speed=_SPEED,
            subsampling="4:4:4" if picture.pixels.ndim == 3 else "4:0:0",
            icc_profile=metadata.profile,
            exif=exif.PREFIX + block_of(tags, fixed) if tags else None,
            xmp=metadata.xmp,
        )
        return
    if metadata.profile and not hasattr(codecs(), "avif_info"):
        raise OSError("12-bit AVIF with a profile needs Python 3.12 or newer; choose depth 8")
    settings = {"iccprofile": metadata.profile} if metadata.profile else {}
    stack = [
        from_unit(to_unit(np.atleast_3d(each.pixels)), np.uint16, (0, 4095)) for each in frames
    ]
    samples = np.stack(stack) if len(stack) > 1 else stack[0]
    file.write(
        codecs().avif_encode(samples, picture.quality, speed=_SPEED, bitspersample=12, **settings)
    )
