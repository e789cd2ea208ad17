"""What is known of a video's frame besides its pixels. This module needs no PyAV."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import cv2
import numpy as np

from culens.files.formats import MinorLoss
from culens.files.metadata.record import FileMetadata
from culens.image import Image
from culens.placement import Size
from culens.samples import Array, full_range, to_unit

RESIZED = MinorLoss("The size changes midway, so frames are scaled to that of the first.")


class Levels(NamedTuple):
    """HDR10's. Each is empty where the video does not say."""

    primaries: tuple[float, ...] = ()  # of the mastering display: red, green, blue, white as xy
    luminance: tuple[float, ...] = ()  # its most and its least, in nits
    light: tuple[int, ...] = ()  # MaxCLL and MaxFALL


class View(NamedTuple):
    """How a player unfolds a spherical or stereo picture."""

    size: Size  # of the picture that this holds for
    sphere: bytes = b""  # FFmpeg's AVSphericalMapping
    stereo: tuple[int, ...] = ()  # FFmpeg's AVStereo3DType, and 1 if the right eye comes first


class Sound(NamedTuple):
    codec: str
    channels: int
    rate: int


class Superwhites(NamedTuple):
    """What a frame has above white. Its own pixels are clipped there, as in any player."""

    pixels: Any  # that these belong to
    values: Any  # integers to add to the pixels, or else the whole frame as floats


@dataclass(frozen=True, kw_only=True)
class VideoMetadata(FileMetadata):
    codec: str = ""
    bits: int = 8
    rate: float = 0.0  # frames a second, on the whole
    seconds: float = 0.0
    sounds: tuple[Sound, ...] = ()
    levels: Levels = field(default_factory=Levels)
    view: View | None = None
    # Names of what only an export of the whole file carries along, and of what none does.
    tracks: tuple[str, ...] = ()
    uncarried: tuple[str, ...] = ()
    superwhites: Superwhites | None = field(default=None, compare=False)


def left_out(names: Iterable[str], reason: str) -> Iterator[str]:
    if names := [*names]:
        listed = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
        verb = "are" if names[1:] or listed.endswith("s") else "is"
        yield MinorLoss(f"{listed[0].upper()}{listed[1:]} {verb} left out{reason}.")


def superwhites_of(image: Image) -> Any:
    found = getattr(image._metadata, "superwhites", None)
    return found.values if found and found.pixels is image.pixels else None


def with_superwhites(image: Image, values: Any) -> Image:
    metadata = image._metadata
    if values is None or not isinstance(metadata, VideoMetadata):
        return image
    superwhites = Superwhites(image.pixels, values)
    return replace(image, _metadata=replace(metadata, superwhites=superwhites))


def unclipped(image: Image) -> Image:
    """What steps start from: floats, if the image has values above white."""
    if (values := superwhites_of(image)) is None:
        return image
    if values.dtype.kind != "f":
        # Only where the pixels are still white, since a program may have drawn on them.
        excess = values * (image.pixels == full_range(values.dtype)[1])
        values = to_unit(image.pixels) + to_unit(excess)
    return replace(image, pixels=values)


def bytes_held(image: Image) -> int:
    return image.pixels.nbytes + getattr(superwhites_of(image), "nbytes", 0)


def fitted(image: Image, size: Size) -> Image:
    """Scaled to that size, between black bars if its shape differs."""
    height, width = image.pixels.shape[:2]
    if (width, height) == size:
        return image
    scale = min(size[0] / width, size[1] / height)
    # Encoders round sides to even numbers, which is no reason for a bar.
    inner = [
        whole if whole - side * scale < 2 * max(scale, 1) else max(round(side * scale), 1)
        for side, whole in zip((width, height), size, strict=True)
    ]
    left, top = ((whole - side) // 2 for side, whole in zip(inner, size, strict=True))

    def fit(given: Any) -> Array:
        pixels = np.atleast_3d(np.asarray(given))
        is_plain = pixels.dtype in (np.uint8, np.uint16, np.float32)
        method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        scaled = cv2.resize(pixels if is_plain else pixels.astype(float), inner, None, 0, 0, method)
        result = np.zeros((size[1], size[0], pixels.shape[2]), pixels.dtype)
        result[top : top + inner[1], left : left + inner[0]] = np.atleast_3d(scaled)
        return result

    values = superwhites_of(image)
    result = replace(image, pixels=fit(image.pixels))
    return with_superwhites(result, None if values is None else fit(values))
