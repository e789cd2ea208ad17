"""All that a file says besides its pixels, kept so that an export can say it again."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from culens.edit.source import NO_SETTINGS, SourceSettings
from culens.files.metadata.privacy import Unwanted
from culens.model.image import Image, Metadata
from culens.model.placement import Placement, Size

RAW = "Camera raw"  # as a file's format
MERGE = "Merge"  # likewise
DAMAGE = "the damaged part of the file"
CMYK = "the CMYK inks, which become sRGB"  # these three are among `unread_parts`
ARRAY_FORMATS = "NumPy", "NumPy archive", "safetensors"  # they name no channel alpha
GAIN_MAP = "the HDR gain map"
Text = tuple[tuple[str, str], ...]  # keys may repeat
# How a camera's raw file is read. `preview` is its embedded picture.
Raw = SourceSettings | Literal["preview"]


class Extras(ABC):
    """Parts of a file that only its own format can hold."""

    @abstractmethod
    def names(self) -> Iterator[str]:
        """Names the parts, for telling the user that another format leaves them out."""

    def stripped(self) -> "Extras | None":
        """What an export with `--strip` still needs."""
        return None

    def of_later_frame(self) -> "Extras":
        """Without what a file holds only once."""
        return self

    def without_opaque(self) -> "tuple[Extras | None, list[str]]":
        """The parts that are known to hold no picture, and the names of the others."""
        return None, list(self.names())

    def without(self, is_unwanted: Unwanted) -> "Extras":
        return self

    def without_location(self) -> "Extras":
        """Without the parts that are a position though their names do not say so."""
        return self

    def moved(self, placement: Placement) -> "tuple[Extras, list[str]]":
        """What still fits once steps have moved the pixels, and the names of what does not."""
        return self, []


@dataclass(frozen=True, kw_only=True)
class FileMetadata(Metadata):
    exif: bytes | None = None
    xmp: bytes | None = None
    extended_xmp: tuple[bytes, ...] = ()  # what a JPEG's one segment had no room for
    iptc: bytes | None = None
    photoshop: bytes | None = None  # its image resources, other than the three above
    text: Text = ()
    extras: Extras | None = None
    # Names of what the file holds and culens does not read: parts of the picture, and tags.
    unread_parts: tuple[str, ...] = ()
    unread_tags: tuple[str, ...] = ()

    # How the stored pixels were turned upright, as in EXIF or 0 if unknown, and their size then.
    orientation: int = 1
    upright_size: Size | None = None  # in full; a decoder gives it as stored, if at all

    depth: str = ""  # as `depth_name` gives it, where samples may be decoded to a wider type
    raw: Raw = NO_SETTINGS
    layers: tuple[str, ...] = ()  # starting with the one that is read by default
    layer: str | None = None  # where one was asked for, and read without the others
    axes: tuple[tuple[str, int], ...] = ()  # of a stack's frames, as Z, T and C, slowest first
    reduction: float = 1  # below 1 where only a thumbnail was asked for
    chromaticities: tuple[float, ...] | None = None  # red, green, blue and white as xy
    subsampling: tuple[int, int] | None = None  # a JPEG's pixels to a sample of colour
    stored_seconds: float | None = None  # `frame_seconds` before browsers' rule for short delays
    starts: tuple[float, ...] = ()  # of an animation's frames, in seconds, and then its end
    colour_codes: tuple[int, int] | None = None  # a video's primaries and curve, as in H.273
    plays: int = 0  # how often an animation runs; 0 is for ever

    @property
    def has_gain_map(self) -> bool:
        """One that an export can carry. It is read only then."""
        is_readable = self.file_format in ("JPEG", "HEIF", "AVIF") and not self.encoding.signal
        return GAIN_MAP in self.unread_parts and is_readable and not self.frame

    def without_gain_map(self) -> "FileMetadata":
        return replace(self, unread_parts=tuple(it for it in self.unread_parts if it != GAIN_MAP))

    @classmethod
    def of(cls, metadata: Metadata) -> "FileMetadata":
        """An image that came from no file has no tags."""
        return metadata if isinstance(metadata, cls) else cls(**vars(metadata))


def depth_name(bits: int, kind: str = "u") -> str:
    """Such as "16-bit float". `kind` is NumPy's."""
    return f"{bits}-bit" + {"f": " float", "i": " signed"}.get(kind, "")


def stored_depth(image: Image) -> str:
    dtype = image.pixels.dtype
    bits = 1 if dtype.kind == "b" else 8 * dtype.itemsize
    return FileMetadata.of(image._metadata).depth or depth_name(bits, dtype.kind)


def names_where(conditions: Mapping[str, object]) -> tuple[str, ...]:
    """The names whose condition holds."""
    return tuple(name for name, holds in conditions.items() if holds)
