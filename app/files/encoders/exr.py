"""OpenEXR. Frames become parts."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import OpenEXR

from culens.files.channels import colour_count, has_alpha
from culens.files.encoders.raster import Raster
from culens.files.metadata.exr_extras import DATA_CHANNEL, ExrExtras
from culens.model.missing import last_is_data
from culens.model.samples import Array

_SHARED = ("displayWindow", "pixelAspectRatio")  # all parts of a file must agree on these


def encode(file: BinaryIO, raster: Raster, later: Iterator[Raster]) -> None:
    first, parts = _header(raster), []
    for number, frame in enumerate([raster, *later]):
        header = _header(frame) | {key: first[key] for key in _SHARED}
        if raster.count > 1:
            header.setdefault("name", f"part{number}")
        parts.append(OpenEXR.Part(header, _channels(frame), header.get("name", "")))
    OpenEXR.File(parts).write(file)


def _header(raster: Raster) -> dict[str, Any]:
    metadata, (height, width) = raster.metadata, raster.pixels.shape[:2]
    extras = metadata.extras if isinstance(metadata.extras, ExrExtras) else None
    corner = np.array(extras.display_start if extras else (0, 0))
    window = np.rint(metadata.display_window or (0, 0, width, height)).reshape(2, 2)
    header: dict[str, Any] = {}
    for key, text in metadata.text:
        header[key] = f"{header[key]}\n{text}" if key in header else text
    header |= extras.attributes if extras else {}
    shown, own = np.maximum(window[1] - window[0], 1), np.array([width, height])
    origin = corner - window[0]
    for key, start, size in ("displayWindow", corner, shown), ("dataWindow", origin, own):
        header[key] = start.astype(np.int32), (start + size - 1).astype(np.int32)
    header |= {"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}
    header |= {"pixelAspectRatio": float(metadata.pixel_aspect)}
    header |= {"xDensity": float(metadata.resolution[0])} if metadata.resolution else {}
    header |= {"chromaticities": metadata.chromaticities} if metadata.chromaticities else {}
    return header


def _channels(raster: Raster) -> dict[str, Array]:
    metadata = raster.metadata
    planes = np.moveaxis(np.atleast_3d(raster.pixels), 2, 0).copy()
    if has_alpha(raster.pixels) and raster.alpha:
        # EXR's colours are premultiplied.
        colours, alpha = planes[:-1], planes[-1]
        with np.errstate(all="ignore"):
            np.multiply(
                colours, alpha, out=colours, where=(alpha != 0) | (not metadata.emits_light)
            )
            if metadata.file_format == "EXR":
                _restore_halves(colours)
    names: Any = [*("Y" if colour_count(raster.pixels) == 1 else "RGB")]
    names.append("A" if raster.alpha else DATA_CHANNEL)
    others = {}
    if isinstance(extras := metadata.extras, ExrExtras):
        # A channel keeps its name only if it will be read as what it is.
        is_data = extras.shown[-1].endswith(DATA_CHANNEL) or last_is_data(raster.pixels, True)
        fits = len(extras.shown) == len(planes) and (raster.alpha or is_data)
        names = extras.shown if fits else names
        picks = metadata.placement and metadata.placement.picks(raster.pixels.shape[1::-1])
        others = {name: picks.of(each) if picks else each for name, each in extras.others.items()}
    return others | dict(zip(names, planes, strict=False))


def _restore_halves(colours: Array) -> None:
    """Dividing by alpha and multiplying again can change the last bit of a half-float file."""
    halves = colours.astype(np.float16)
    if np.allclose(colours, halves.astype(np.float32), rtol=2**-22, atol=0, equal_nan=True):
        colours[:] = halves
