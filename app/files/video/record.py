"""What is known of a video's frame besides its pixels. This module needs no PyAV."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import cv2
import numpy as np

from culens.files.channels import upright
from culens.files.formats import MinorLoss
from culens.files.metadata.record import FileMetadata
from culens.model.image import Image
from culens.model.placement import Size
from culens.model.samples import Array, full_range
from culens.model.yuv import Yuv

RESIZED = MinorLoss("The size changes midway, so frames are scaled to that of the first.")


class Levels(NamedTuple):
    """HDR10's. Each is empty where the video does not say."""

    primaries: tuple[float, ...] = ()  # of the mastering display: red, green, blue, white as xy
    luminance: tuple[float, ...] = ()  # its most and its least, in nits
    light: tuple[int, ...] = ()  # MaxCLL and MaxFALL

    @property
    def peak_nits(self) -> float:
        """Of the content, or else of the display that it was made on. 0 if neither is known."""
        return next(filter(None, (*self.light[:1], *self.luminance[:1])), 0)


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
    planes: Yuv
    restore: Callable[[Any, Yuv], Any]  # makes unclipped floats of those two


@dataclass(frozen=True, kw_only=True)
class VideoMetadata(FileMetadata):
    is_video = True

    decoder: str = ""  # NVDEC or software, in words
    codec: str = ""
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


def superwhites_of(image: Image) -> Superwhites | None:
    found: Superwhites | None = getattr(image._metadata, "superwhites", None)
    return found if found and found.pixels is image.pixels else None


def unclipped(image: Image) -> Image:
    """What steps start from: floats, if the image has values above white."""
    found = superwhites_of(image)
    return replace(image, pixels=found.restore(found.pixels, found.planes)) if found else image


def restored(pixels: Array, planes: Yuv) -> Array:
    """On the host. Only pixels that are still white gain, since a program may have drawn there."""
    white = full_range(pixels.dtype)[1]
    excess = upright(planes.excess(), planes.orientation) * (pixels == white)
    floats: Array = cv2.add(pixels, excess, dtype=cv2.CV_32F)
    return np.divide(floats, np.float32(white), out=floats)


def bytes_held(image: Image) -> int:
    planes = found.planes.planes if (found := superwhites_of(image)) else ()
    if found and (fields := found.planes.fields):
        planes += fields.before + fields.after
    samples = sum(plane.width * plane.height for plane in planes)
    return image.pixels.nbytes + samples * image.pixels.dtype.itemsize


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

    pixels, metadata = fit(image.pixels), image._metadata
    if isinstance(metadata, VideoMetadata) and (found := superwhites_of(image)):
        own = Superwhites(pixels, found.planes, lambda *_: fit(unclipped(image).pixels))
        metadata = replace(metadata, superwhites=own)
    return replace(image, pixels=pixels, _metadata=metadata)
