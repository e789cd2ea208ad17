"""Reading an image file of any supported format."""

import functools
import logging
import re
import struct
import weakref
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import fields, replace
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from culens.edit.source import NO_SETTINGS, SourceSettings
from culens.files.channels import upright
from culens.files.codecs.decoding import Decoded, SensorPixels, check_frame
from culens.files.display_range import common_range, find_display_range, kind_of, valid_sample
from culens.files.metadata.record import ARRAY_FORMATS, RAW, FileMetadata, Raw
from culens.files.metadata.shot import shot_of
from culens.files.stamps import stamp_of
from culens.files.video_kinds import BUFFER_SUFFIXES, is_video
from culens.model.colour import SRGB
from culens.model.display import is_tone_mapped
from culens.model.errors import CulensError, FileError
from culens.model.image import DevicePixels, Image, Origin, believable_aspect, encoding_of
from culens.model.lens import Shot
from culens.model.missing import last_is_data
from culens.model.placement import Size
from culens.model.samples import Array, DType, ValueRange
from culens.model.sensor import Sensor

_RAW_NAMES = "3fr arw cr2 cr3 crw dng erf iiq mrw nef nrw orf pef raf rw2 rwl sr2 srw"
_OTHER_NAMES = (
    "jpg jpeg jpe jfif mpo png apng tif tiff webp gif bmp dib avif jxl jp2 j2k jpf jpx exr hdr "
    "pbm pgm ppm pnm pfm tga ico dds psd qoi npy npz safetensors heic heif hif"
)
MERGE_SUFFIX = ".merge"  # see merge_recipes.py
RAW_SUFFIXES = frozenset(f".{name}" for name in _RAW_NAMES.split())
SUFFIXES = RAW_SUFFIXES | {f".{name}" for name in _OTHER_NAMES.split()} | {MERGE_SUFFIX}

RAW_START = rb"II\*\0....(CR|IIII)|IIR[OS]|MMOR|IIU\0|FUJIFILM|\0MRM|II....HEAPCCDR|....ftypcrx"
# How files begin, by module, or by the function for a single picture. The first match counts.
_SIGNATURES = {
    "arrays": rb'PK\x03\x04|....\0\0\0\0\{\s*"',
    "jpeg": rb"\xff\xd8\xff",
    "png": rb"\x89PNG",
    "raw.decode_still": RAW_START,
    "tiff": rb"II[*+]\0|MM\0[*+]",
    "avif": rb"....ftyp(....){0,8}avi[fs]",
    "heif": rb"....ftyp(hei[cmsx]|hev[cmsx]|m[is]f1)",
    "jpeg_xl": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "stills.decode_jpeg_2000": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ",
    "exr": rb"v/1\x01",
    "stills.decode_radiance": rb"#\?(RADIANCE|RGBE)",
    "stills.decode_pnm": rb"P[1-6]\s",
    "bmp.decode_still": rb"BM.{12}[\x0c-\x7c]\0\0\0|\x0c\0\0\0....\x01\0|[(48@l|]\0\0\0.{8}\x01\0",
    "npy": rb"\x93NUMPY",
    "gif": rb"GIF8",
    "webp": rb"RIFF....WEBP",
    "stills.decode_ico": rb"\0\0\x01\0",
    "stills.decode_dds": rb"DDS ",
    "psd.decode_still": rb"8BPS",
    "stills.decode_qoi": rb"qoif",
    "stills.decode_pfm": rb"P[Ff]\s",
    "stills.decode_tga": rb"",
}
_FINEST_PRINTING = 10_000  # dots per inch
_EXTRAS = {
    "pillow_heif": ("HEIC", "heif"),
    "rawpy": ("camera raw", "raw"),
    "av": ("video", "video"),
}
_AS_READ: weakref.WeakValueDictionary[int, Array] = weakref.WeakValueDictionary()  # by id


class MergedPixels(DevicePixels):
    """Stands in for a merge's picture, until render/developing.py has had it made."""

    def __getitem__(self, window: tuple[slice, slice]) -> Array:
        raise TypeError("a merge has no pixels before it is made")

    @abstractmethod
    def made(
        self, image: Image, engine: Any, size: Size | None, stays: bool, dtype: DType | None
    ) -> Image:
        """As `developed`, of the image that holds it."""

    @abstractmethod
    def with_settings(self, image: Image, settings: SourceSettings) -> Image: ...


def warn_of(path: object, image: Image) -> None:
    if image._metadata.warning:
        logging.getLogger("culens").warning("%s: %s", path, image._metadata.warning)


def is_as_read(image: Image) -> bool:
    """Whether it has the very array that was decoded. A step's result has only the metadata."""
    return _AS_READ.get(id(image.pixels)) is image.pixels


def sensor_of(image: Image | None) -> Sensor | None:
    """Of a raw file that is yet to be developed."""
    pixels: object = image and image.pixels
    return pixels.sensor if isinstance(pixels, SensorPixels) else None


def merge_of(image: Image | None) -> MergedPixels | None:
    pixels: object = image and image.pixels
    return pixels if isinstance(pixels, MergedPixels) else None


def is_undeveloped(image: Image | None) -> bool:
    """Whether an engine has yet to make its pixels, of a sensor's samples or of other pictures."""
    return isinstance(image and image.pixels, SensorPixels | MergedPixels)


def read_as(image: Image, settings: SourceSettings) -> Image:
    """The image itself, unless it is a raw file or a merge that was read with other settings."""
    metadata = FileMetadata.of(image._metadata)
    if (merge := merge_of(image)) and metadata.raw != settings:
        return merge.with_settings(image, settings)
    if metadata.file_format != RAW or metadata.raw == settings or not metadata.origin:
        return image
    if settings.developer or not (sensor := sensor_of(image)):
        return next(read_frames(metadata.origin.path, raw=settings))
    pixels: Any = SensorPixels(sensor, is_linear := bool(settings.raw))
    metadata = replace(metadata, raw=settings)
    return Image(
        pixels, linear=is_linear, _metadata=replace(metadata, shot=_shot(pixels, metadata))
    )


def _shot(pixels: object, metadata: FileMetadata) -> Shot | None:
    """As the steps see it, which must not correct a raw file's lens a second time."""
    if isinstance(pixels, SensorPixels) and isinstance(metadata.raw, SourceSettings):
        own = pixels.sensor.shot
        return own if metadata.raw.lens == "none" else own._replace(is_corrected=True)
    return shot_of(metadata.exif) if metadata.exif else None


def without_stale_range(image: Image) -> Image:
    """A program may have put values that are visible as they are under a file's description."""
    metadata, pixels = image._metadata, image.pixels
    if not metadata.display_range or is_as_read(image) or is_tone_mapped(encoding_of(image)):
        return image
    is_blank = pixels.dtype != np.uint8 and pixels.min() == pixels.max()
    if is_blank or find_display_range(valid_sample(image), linear=image.linear):
        return image
    return replace(image, _metadata=replace(metadata, display_range=None))


def is_named_raw(path: Path) -> bool:
    return path.suffix.lower() in RAW_SUFFIXES


def is_named_merge(path: Path) -> bool:
    return path.suffix.lower() == MERGE_SUFFIX


def is_jpeg(path: Path) -> bool:
    """By its content. Raises FileError."""
    with reading(path), opened(path) as file:
        return bool(re.match(_SIGNATURES["jpeg"], file.read(3)))


def read_frames(
    path: Path,
    first: int = 0,
    enough_side: int | None = None,
    raw: Raw = NO_SETTINGS,
    layer: str | None = None,
) -> Iterator[Image]:
    """The frames from `first` on, each at the cost of that frame alone. Raises `FileError`.

    They are reduced to no less than `enough_side` where this makes decoding faster.
    A raw file is not developed; see `sensor_of`.
    """
    with reading(path):
        if layer is None and is_video(path):
            clip = import_module("culens.files.video.clip").Clip(path, stays_open=True)
            with closing(clip):
                # A thumbnail does not wait for the index, which means reading the whole file.
                yield from [clip.image(None, clip.first)] if enough_side else clip.images(first)
            return
        with opened(path) as file:
            origin = Origin(path.absolute(), stamp_of(file.fileno()))
            for frame, decoded in enumerate(_decode(file, first, enough_side, raw, layer), first):
                if decoded.frame_seconds:
                    file.close()  # an animation plays for long, and Windows locks an open file
                image = _image(decoded, frame, origin)
                yield _with_range(image, raw, layer) if may_be_measurement(image) else image


def may_be_measurement(image: Image) -> bool:
    """Whether its display range depends on its values."""
    metadata = image._metadata
    is_photograph = (metadata.profile and not image.linear) or metadata.file_format == RAW
    return not (is_photograph or metadata.encoding.signal or image.pixels.dtype == np.uint8)


@functools.lru_cache(maxsize=16)
def _ranges_in(origin: Origin, layer: str | None) -> dict[object, ValueRange | None]:
    """Those found so far, for each kind of frame that the file has."""
    return {}


def _with_range(image: Image, raw: Raw, layer: str | None) -> Image:
    """With the display range of its whole file."""
    metadata = image._metadata
    origin = metadata.origin
    assert origin

    def read(frame: int) -> Image:
        with reading(origin.path), opened(origin.path) as file:
            return _image(next(_decode(file, frame, None, raw, layer)), frame, origin)

    if metadata.frame_count == 1:
        shown = find_display_range(valid_sample(image), linear=image.linear)
    elif (kind := kind_of(image)) in (known := _ranges_in(origin, layer)):
        shown = known[kind]
    else:
        shown = known[kind] = common_range(image, metadata.frame_count, read)
    return replace(image, _metadata=replace(metadata, display_range=shown))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns any error into a FileError that names the file and the cause."""
    try:
        yield
    except Exception as error:  # each library has its own errors for a damaged file
        raise FileError(f"cannot read {path}: {_reason(error)}") from error


@contextmanager
def needing_extras() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise FileError(_reason(error)) from error


def opened(path: Path) -> BinaryIO:
    if "\0" in str(path):
        raise FileError("a file's name cannot hold a null character")
    if path.is_symlink() and not path.exists():
        raise FileError(f"it is a link to {path.readlink()}, which leads nowhere")
    if path.exists() and not path.is_file():
        raise FileError("it is a folder" if path.is_dir() else "it is not a file")
    return path.open("rb")


def _decode(
    file: BinaryIO, first: int, enough_side: int | None, raw: Raw, layer: str | None
) -> Iterator[Decoded]:
    start = file.read(64)
    if not start:
        raise FileError("the file is empty")
    found = next(name for name, mark in _SIGNATURES.items() if re.match(mark, start, re.DOTALL))
    shape = _buffer_shape(Path(file.name), raw, is_known=bool(_SIGNATURES[found]))
    name, _, still = ("headerless" if shape else found).partition(".")
    file.seek(0)
    decoder = import_module(f"culens.files.codecs.{name}")
    settings: dict[str, Any] = {"raw": raw} if name in ("raw", "tiff") else {}
    if shape:
        settings = {"raw": raw, "shape": shape}
    if name in ("jpeg", "raw", "tiff"):
        settings["enough_side"] = enough_side
    if layer is not None:
        if name not in ("exr", "arrays"):
            raise FileError(
                f"it has no layer {layer!r:.80}; only EXR, .npz and .safetensors files have layers"
            )
        settings["layer"] = layer
    if still:
        decoded = getattr(decoder, still)(file, **settings)
        check_frame(first, 1)
        yield decoded
    else:
        yield from decoder.decode(file, first, **settings)


def _buffer_shape(path: Path, raw: Raw, is_known: bool) -> object:
    """Of a file without a header, whose first pixels may happen to look like a signature."""
    given, suffix = raw != "preview" and raw.buffer, path.suffix.lower()
    if suffix not in BUFFER_SUFFIXES and (is_known or not given or suffix in SUFFIXES):
        return None
    from culens.files.codecs import headerless

    if not (shape := headerless.shape_in(given or path.name)) and (given or not is_known):
        raise FileError(f"it has no header, so {headerless.HOW}")
    return shape


def _reason(error: Exception) -> str:
    detail = " ".join(str(error).split())
    match error:
        case CulensError():
            return str(error)
        case MemoryError():
            return "there is not enough memory"
        case ImportError(name=name) if name in _EXTRAS:
            kind, extra = _EXTRAS[name]
            return f'{kind} needs an extra; install it with: pip install "culens[{extra}]"'
        case ImportError():
            return f"a library that it needs is missing ({error})"
        case OSError(strerror=str(reason)):
            return reason
        case _ if type(error).__name__ == "DecompressionBombError":
            return f"it is past this program's PIL.Image.MAX_IMAGE_PIXELS ({detail})"
        case _ if isinstance(error, NotImplementedError) or detail.startswith("Unsupported"):
            return f"it is of a kind that is not supported ({detail})"
    # These errors' texts describe Python's internals, and would tell a user nothing of the file.
    is_noise = isinstance(error, struct.error | LookupError) or "cannot identify" in detail
    is_noise |= detail.startswith("b'")  # LibRaw's
    return "the file is damaged or cut off" + (f" ({detail})" if detail and not is_noise else "")


def _image(decoded: Decoded, frame: int, origin: Origin) -> Image:
    turn = 1 if decoded.is_upright else decoded.orientation
    pixels = upright(decoded.pixels, turn)
    if isinstance(pixels, np.ndarray):
        pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
        pixels = np.require(pixels, pixels.dtype.newbyteorder("="), ["C", "W"])
    profile, encoding = None, SRGB
    if decoded.profile:
        from culens.files import profiles

        # CMYK has become sRGB by now.
        if (mode := profiles.mode_of(decoded.profile)) in ("L", "RGB"):
            profile, encoding = decoded.profile, profiles.encoding_for(decoded.profile)
        elif mode is None and decoded.profile[16:20] != b"Lab ":
            warning = "its colour profile is damaged, so it is taken for sRGB"
            decoded = decoded.warned(warning, is_whole=True)
    linear = decoded.linear or encoding.is_linear
    resolution, aspect = decoded.resolution, decoded.pixel_aspect
    if resolution and not all(1e-9 < dots < 1e12 for dots in resolution):
        resolution = None
    aspect = believable_aspect(resolution[1] / resolution[0] if resolution else aspect)
    size = decoded.upright_size or (decoded.pixels.shape[1], decoded.pixels.shape[0])
    if turn in (5, 6, 7, 8):
        size = size[::-1]
        resolution, aspect = resolution and resolution[::-1], 1 / aspect
    stored = {field.name: getattr(decoded, field.name) for field in fields(FileMetadata)}
    metadata = replace(
        FileMetadata(**stored),
        origin=origin,
        encoding=replace(encoding, signal=decoded.encoding.signal),
        profile=profile,
        exif=decoded.exif or None,
        shot=_shot(decoded.pixels, decoded),
        xmp=decoded.xmp or None,
        iptc=decoded.iptc or None,
        resolution=resolution,
        is_measured=decoded.is_measured or min(resolution or [0]) > _FINEST_PRINTING,
        pixel_aspect=aspect,
        frame=frame,
        orientation=decoded.orientation if decoded.is_upright or turn in range(1, 9) else 1,
        upright_size=size,
    )
    _AS_READ[id(pixels)] = pixels
    alpha = decoded.alpha and not last_is_data(pixels, decoded.file_format not in ARRAY_FORMATS)
    return Image(pixels, linear=linear, alpha=alpha, _metadata=metadata)
