"""The tags of a TIFF page, among them the private ones and the description of a stack."""

import contextlib
import html
import io
import json
import math
import re
import struct
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from mmap import mmap
from typing import Any, BinaryIO

import tifffile
from PIL.ExifTags import Base

from culens.files.metadata import exif, ifd, photoshop
from culens.files.metadata.ifd import EXIF, GPS, Directory, Entry, Reader
from culens.files.metadata.privacy import Unwanted
from culens.files.metadata.record import Extras, FileMetadata, names_where
from culens.model.placement import Placement
from culens.model.samples import Array

_GEO_TAGS = frozenset({33550, 33920, 33922, 34264, 34735, 34736, 34737, 50844})
_IMAGEJ_TAGS = frozenset({50838, 50839})  # look-up tables, labels and selections
_GEO_NAME = "the georeferencing"
_XMP, _IPTC, _PHOTOSHOP, _LAYERS = 700, 33723, 34377, 37724
NO_DATA = 42113  # GDAL's, as text
_FIRST_PRIVATE_TAG = 32768
# Private tags that are read in another way, or that describe how the pixels are stored.
_HANDLED = {_XMP, _IPTC, _PHOTOSHOP, _LAYERS, EXIF, GPS, 34675, *range(32995, 32999), 50674}
_HANDLED |= exif.DESCRIPTIVE_TAGS
_STACK_TAGS = exif.DESCRIPTIVE_TAGS - {Base.ImageDescription}  # that one holds its axes
# These point to other places in the file, so a copy would lead nowhere.
_POINTING = {33628, 33629, 33630, 33631, 34412}
_POINTER_KINDS = (13, 18)
_MICRONS = dict.fromkeys(["um", "µm", "μm", r"\u00B5m", "micron", "microns"], 1.0)
_MICRONS |= {"Å": 1e-4, "pm": 1e-6, "nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6, "meter": 1e6}
_MICRONS |= {"km": 1e9, "inch": 25400.0, "in": 25400.0}
_IMAGEJ_LAYOUT = ("images", "channels", "slices", "frames", "hyperstack", "mode", "loop")
# An element with nothing but text in it: its name, its key if it is a pair, and that text.
_OME_TEXT = re.compile(r'<([\w:]+)(?: K="([^"]*)")?[^<>]*>([^<]+)</\1>')
_OME_TYPES = {"f4": "float", "f8": "double"}


def _dots_per_inch(dots: float, unit: str) -> float | None:
    return dots * 25400 / _MICRONS[unit] if unit in _MICRONS else None


@dataclass(frozen=True, eq=False)
class TiffExtras(Extras):
    """ImageJ, OME and tifffile each describe the axes of a stack in its first page."""

    description: str = ""
    tags: Directory = field(default_factory=Directory)
    bands: int = 1  # samples of one page, each of which became a frame
    is_planar: bool = False
    page_samples: int = 1
    frame_count: int = 1
    scale: tuple[float, float] | None = None  # pixels to ImageJ's unit

    @classmethod
    def of(cls, metadata: FileMetadata) -> "TiffExtras":
        return metadata.extras if isinstance(metadata.extras, cls) else cls()

    @staticmethod
    def is_of_a_stack(description: str) -> bool:
        is_ome = "<OME" in description and description.lstrip().startswith("<")
        return is_ome or description.startswith(("ImageJ=", '{"shape":'))

    @property
    def imagej(self) -> dict[str, str]:
        lines = self.description.splitlines() if self.description.startswith("ImageJ=") else ()
        return dict(line.partition("=")[::2] for line in lines if line)

    @property
    def shaped(self) -> dict[str, object]:
        with contextlib.suppress(ValueError):
            if self.description.startswith("{"):
                return dict(json.loads(self.description))
        return {}

    @property
    def is_ome(self) -> bool:
        return self.description.lstrip().startswith("<")

    @property
    def declared_pages(self) -> int:
        shape = self.shaped.get("shape")
        if isinstance(shape, list):
            return max(int(math.prod(shape)) // self.page_samples, 1)
        count = self.imagej.get("images", "")
        return int(count) if count.isdecimal() else 1

    @property
    def resolution(self) -> tuple[float, float] | None:
        """In dots per inch, where the description gives a scale in a known unit."""
        if self.scale:
            unit = self.imagej.get("unit", "")
            across = _dots_per_inch(self.scale[0], unit)
            down = _dots_per_inch(self.scale[1], self.imagej.get("yunit", unit))
        else:
            across, down = (self._ome_dots(axis) for axis in "XY")
        return (across, down) if across and down else None

    @property
    def axes(self) -> tuple[tuple[str, int], ...]:
        """Slowest first. Empty where they do not account for every frame."""
        if self.is_ome:
            order = self._ome_value("DimensionOrder")[:1:-1]
            texts = {axis: self._ome_value(f"Size{axis}") for axis in order if axis in "ZTC"}
        else:
            keys = {"T": "frames", "Z": "slices", "C": "channels"}
            texts = {axis: self.imagej.get(key, "") for axis, key in keys.items()}
            texts["Z"] = texts["Z"] if any(texts.values()) else self.imagej.get("images", "")
        sizes = {axis: int(text) for axis, text in texts.items() if text.isdecimal()}
        samples = re.search(r'SamplesPerPixel="([1-9]\d*)"', self.description)
        if self.is_ome and samples:
            sizes["C"] = sizes.get("C", 1) // int(samples[1])
        if self.bands > 1 and sizes.pop("C", 1) == 1:
            sizes["C"] = self.bands
        if math.prod(sizes.values()) != self.frame_count:
            return ()
        return tuple((axis, size) for axis, size in sizes.items() if size > 1)

    def describes(self, count: int) -> bool:
        """Whether the description is of a file with so many frames."""
        return count == (self.frame_count if self.is_ome else self.declared_pages * self.bands)

    def stripped(self) -> "TiffExtras":
        return TiffExtras(bands=self.bands, is_planar=self.is_planar)

    def moved(self, placement: Placement) -> "tuple[TiffExtras, list[str]]":
        if placement == Placement() or not self.tags.entries.keys() & _GEO_TAGS:
            return self, []
        return self.without_location(), [_GEO_NAME]

    def of_later_frame(self) -> "TiffExtras":
        return replace(self, description="")

    def without_opaque(self) -> "tuple[TiffExtras, list[str]]":
        known = _GEO_TAGS | _IMAGEJ_TAGS
        opaque = [t for t, each in self.tags.entries.items() if not (t in known or each.is_legible)]
        return self._without_tags(opaque), [f"the TIFF tag {tag}" for tag in opaque]

    def without(self, is_unwanted: Unwanted) -> "TiffExtras":
        entries = self.tags.entries.items()
        gone = {tag for tag, each in entries if is_unwanted(f"the TIFF tag {tag}", each.value)}
        # One of ImageJ's tags has the lengths of the parts in the other.
        kept = self._without_tags(gone | _IMAGEJ_TAGS if gone & _IMAGEJ_TAGS else gone)
        text = self.description
        if self.imagej:
            pairs = self.imagej.items()
            text = "".join(f"{k}={v}\n" for k, v in pairs if not is_unwanted(k, v.encode()))
        elif self.shaped:
            items = self.shaped.items()
            text = json.dumps({k: v for k, v in items if not is_unwanted(k, str(v).encode())})
        elif self.is_ome:
            for found in _OME_TEXT.finditer(self.description):
                if is_unwanted(found[2] or found[1], found[3].encode()):
                    text = text.replace(found[0], "")
        return replace(kept, description=text)

    def without_location(self) -> "TiffExtras":
        return self._without_tags(_GEO_TAGS)

    def _without_tags(self, unwanted: Collection[int]) -> "TiffExtras":
        entries = {tag: each for tag, each in self.tags.entries.items() if tag not in unwanted}
        return replace(self, tags=replace(self.tags, entries=entries))

    def names(self) -> Iterator[str]:
        plain = {"ImageJ", "images", "min", "max", "shape", "truncated"}
        plain |= {"unit"} if self.resolution else set()
        has_one = self.declared_pages == 1
        plain |= set(_IMAGEJ_LAYOUT) if has_one else set()
        if self.is_ome or (self.imagej.keys() | self.shaped.keys()) - plain:
            yield "the stack's description"
        if self.tags.entries.keys() & _GEO_TAGS:
            yield _GEO_NAME
        if others := sorted(self.tags.entries.keys() - _GEO_TAGS):
            yield f"the TIFF tags {', '.join(map(str, others))}"

    def description_of(self, page: Array, placement: Placement | None, is_whole: bool) -> str:
        """The description for exported pages like this one. `is_whole`: all pages are written."""
        if self.imagej:
            kept = self.imagej.items()
            return "".join(f"{k}={v}\n" for k, v in kept if is_whole or k not in _IMAGEJ_LAYOUT)
        if not (is_whole and self.description):
            return ""
        if self.is_ome:
            return self._ome_of(page, placement or Placement())
        shaped = {key: value for key, value in self.shaped.items() if key != "truncated"}
        if not isinstance(shape := shaped.get("shape"), list):
            return ""
        lengths = range(len(shape))
        outer = next((n for n in lengths if math.prod(shape[:n]) == self.declared_pages), None)
        if outer is None:
            return ""
        axes = str(shaped.pop("axes", ""))
        inner = "SYX" if self.is_planar and self.bands > 1 else "YXS"[: page.ndim]
        shaped |= {"axes": axes[:outer] + inner} if axes else {}
        return json.dumps(shaped | {"shape": [*shape[:outer], *page.shape]})

    @property
    def white(self) -> int | None:
        bits = self._ome_value("SignificantBits")
        return (1 << int(bits)) - 1 if re.fullmatch(r"[0-9]{1,2}", bits) else None

    def _ome_value(self, name: str) -> str:
        found = re.search(rf'<(?:\w+:)?Pixels\b[^>]*?\s{name}="([^"]*)"', self.description)
        return found[1] if found else ""

    def _ome_dots(self, axis: str) -> float | None:
        with contextlib.suppress(ValueError, ZeroDivisionError):
            size = float(self._ome_value(f"PhysicalSize{axis}"))
            unit = html.unescape(self._ome_value(f"PhysicalSize{axis}Unit") or "µm")
            return _dots_per_inch(1 / size, unit)
        return None

    def _ome_of(self, page: Array, placement: Placement) -> str:
        """Empty for what cannot be brought up to date: several images or files, or new channels."""
        samples = re.search(r'SamplesPerPixel="(\d+)"', self.description)
        has_one = len(re.findall(r"<(?:\w+:)?Pixels\b", self.description)) == 1
        files = set(re.findall(r'FileName="([^"]*)"', self.description))
        if not has_one or len(files) > 1 or int(samples[1] if samples else 1) != page[0, 0].size:
            return ""
        kind = _OME_TYPES.get(page.dtype.str[1:], page.dtype.name)
        facts: dict[str, object] = {"SizeX": page.shape[1], "SizeY": page.shape[0], "Type": kind}
        with contextlib.suppress(ValueError):
            sides = (float(self._ome_value(f"PhysicalSize{axis}")) for axis in "XY")
            facts["PhysicalSizeX"], facts["PhysicalSizeY"] = placement.pixel_sides(*sides)
        # A plane that names no file is in this one, whatever that is called.
        text = re.sub(r"<((?:\w+:)?UUID)\b[^>]*?(/>|>.*?</\1>)", "", self.description, flags=re.S)
        for name, value in facts.items():
            text = re.sub(rf'(<(?:\w+:)?Pixels\b[^>]*?\s{name}=")[^"]*', rf"\g<1>{value}", text)
        return text


def stack_of(page: Any) -> TiffExtras:
    description = page.description if TiffExtras.is_of_a_stack(page.description) else ""
    has_unit = description.startswith("ImageJ=") and "\nunit=" in description
    scale = page.resolution if has_unit and all(page.resolution) else None
    return TiffExtras(description, page_samples=max(page.size // page.imagedepth, 1), scale=scale)


def read_metadata(listed: Any, page: Any, stack: TiffExtras, data: mmap) -> dict[str, Any]:
    """Fields for a decoder's result, from tifffile's pages.

    `listed` has the tags. It is `page` itself, or a thumbnail that has `page` as a subdirectory.
    """
    wanted = _STACK_TAGS if TiffExtras.is_of_a_stack(listed.description) else exif.DESCRIPTIVE_TAGS
    block, unread_tags = exif.from_tiff(data, listed.offset, wanted)
    tags = Reader(data).directory(
        listed.offset, lambda tag: tag >= _FIRST_PRIVATE_TAG or tag == _XMP
    )
    resources, rest = photoshop.split(tags.value(_PHOTOSHOP))
    private = {tag: entry for tag, entry in tags.entries.items() if tag not in _HANDLED}
    pointing = [tag for tag in private if tag in _POINTING or private[tag].kind in _POINTER_KINDS]
    kept = {tag: entry for tag, entry in private.items() if tag not in pointing}
    across, down = page.resolution
    unit = exif.UNITS_PER_INCH.get(page.resolutionunit) if "XResolution" in page.tags else None
    return {
        "orientation": page.tags.valueof("Orientation", listed.tags.valueof("Orientation", 1)),
        "profile": page.iccprofile or listed.iccprofile,
        "exif": block,
        "xmp": tags.value(_XMP),
        "iptc": resources.get(photoshop.IPTC) or tags.value(_IPTC),
        "photoshop": rest,
        "extras": replace(stack, tags=Directory(tags.order, kept)),
        "unread_parts": names_where({"the layers": _LAYERS in tags.entries}),
        "unread_tags": unread_tags + tuple(f"the TIFF tag {tag}" for tag in pointing),
        "resolution": stack.resolution or ((across * unit, down * unit) if unit else None),
        "is_measured": bool(stack.scale or stack.resolution),
        "pixel_aspect": down / across if across else 1.0,
    }


def extra_tags(
    metadata: FileMetadata, tags: Directory, has_description: bool, is_whole: bool
) -> list[Any]:
    """For tifffile to write with a page. `tags` is the page's EXIF."""
    wanted = _STACK_TAGS if has_description else exif.DESCRIPTIVE_TAGS
    entries = {tag: entry for tag, entry in tags.entries.items() if tag in wanted}
    private = TiffExtras.of(metadata).tags.entries.items()
    entries |= {tag: entry for tag, entry in private if is_whole or tag not in _IMAGEJ_TAGS}
    if metadata.no_data is not None:
        entries[NO_DATA] = ifd.text(f"{metadata.no_data:.17g}")
    entries[_XMP] = Entry(ifd.BYTE, metadata.xmp or b"")
    entries[_IPTC] = Entry(ifd.UNDEFINED, metadata.iptc or b"")
    entries[_PHOTOSHOP] = Entry(ifd.BYTE, metadata.photoshop or b"")
    listed = [(tag, each.kind, each.length, each.value, True) for tag, each in entries.items()]
    # tifffile refuses to write pointers to EXIF, so a neighbouring code holds each one's place.
    return [each for each in listed if each[2]] + [(tag - 1, "I", 1, 0, True) for tag in tags.inner]


def append_directories(
    file: BinaryIO, pages: list[dict[int, Directory]], order: str, is_big: bool
) -> None:
    """Writes each page's EXIF and GPS directories, and points `extra_tags`' stand-ins at them."""

    def place(size: int) -> int:
        end = file.seek(0, io.SEEK_END)
        file.write(bytes(size + end % 2))
        return end + end % 2

    file.seek(0)
    with tifffile.TiffFile(file) as tiff:
        pointers = [
            (tiff.pages[number].aspage().tags[tag - 1].offset, tag, directory)
            for number, inner in enumerate(pages)
            for tag, directory in inner.items()
        ]
    layout, kind = ("HHQQ", 16) if is_big else ("HHII", 4)
    for offset, tag, directory in pointers:
        start = ifd.write_directory(file, directory, place, is_big)
        file.seek(offset)
        file.write(struct.pack(order + layout, tag, kind, 1, start))
