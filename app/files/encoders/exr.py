"""OpenEXR."""

from typing import BinaryIO

import numpy as np
import OpenEXR

from culens.files.channels import colour_count, has_alpha
from culens.files.encoders.picture import Picture
from culens.samples import Array


def encode(file: BinaryIO, picture: Picture) -> None:
    planes = np.moveaxis(np.atleast_3d(picture.pixels), 2, 0).copy()
    if has_alpha(picture.pixels):
        # EXR's colours are premultiplied.
        colours, alpha = planes[:-1], planes[-1]
        with np.errstate(all="ignore"):
            np.multiply(colours, alpha, out=colours, where=(alpha > 0) | (not picture.emits_light))
            if picture.emits_light:
                _restore_halves(colours)
    header = {"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}
    if picture.chromaticities:
        header["chromaticities"] = picture.chromaticities
    names = "YA" if colour_count(picture.pixels) == 1 else "RGBA"
    OpenEXR.File(header, dict(zip(names, planes, strict=False))).write(file)


def _restore_halves(colours: Array) -> None:
    """Dividing by alpha and multiplying again can change the last bit of a half-float file."""
    halves = colours.astype(np.float16)
    if np.allclose(colours, halves.astype(np.float32), rtol=2**-22, atol=0, equal_nan=True):
        colours[:] = halves
