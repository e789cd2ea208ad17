"""What a TIFF page holds that no other format can: a stack's description, and private tags."""

import contextlib
import html
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from culens.files.tiff_tags import Directory
from culens.metadata import Extras
from culens.placement import Placement
from culens.samples import Array

GEO_TAGS = frozenset({33550, 33922, 34264, 34735, 34736, 34737, 50844})
IMAGEJ_TAGS = frozenset({50838, 50839})  # look-up tables, labels and selections
GEO_NAME = "the georeferencing"
_MICRONS = dict.fromkeys(["um", "µm", "μm", r"\u00B5m", "micron", "microns"], 1.0)
_MICRONS |= {"Å": 1e-4, "pm": 1e-6, "nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6, "meter": 1e6}
_MICRONS |= {"km": 1e9, "inch": 25400.0, "in": 25400.0}
_IMAGEJ_LAYOUT = ("images", "channels", "slices", "frames", "hyperstack", "mode", "loop")
_OME_TYPES = {"f4": "float", "f8": "double"}


def dots_per_inch(dots: float, unit: str) -> float | None:
    return dots * 25400 / _MICRONS[unit] if unit in _MICRONS else None


@dataclass(frozen=True, eq=False)
class TiffExtras(Extras):
    """ImageJ, OME and tifffile each describe the axes of a stack in its first page."""

    description: str = ""
    tags: Directory = field(default_factory=Directory)
    bands: int = 1  # so many frames were the samples of one page
    is_planar: bool = False
    page_samples: int = 1
    frame_count: int = 1
    scale: tuple[float, float] | None = None  # pixels to ImageJ's unit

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
            across = dots_per_inch(self.scale[0], unit)
            down = dots_per_inch(self.scale[1], self.imagej.get("yunit", unit))
        else:
            across, down = (self._ome_dots(axis) for axis in "XY")
        return (across, down) if across and down else None

    def describes(self, count: int) -> bool:
        """Whether the description is of a file with so many frames."""
        return count == (self.frame_count if self.is_ome else self.declared_pages * self.bands)

    def stripped(self) -> "TiffExtras":
        return TiffExtras(bands=self.bands, is_planar=self.is_planar)

    def names(self) -> Iterator[str]:
        plain = {"ImageJ", "images", "min", "max", "shape", "truncated"}
        plain |= {"unit"} if self.resolution else set()
        has_one = self.declared_pages == 1
        plain |= set(_IMAGEJ_LAYOUT) if has_one else set()
        if self.is_ome or (self.imagej.keys() | self.shaped.keys()) - plain:
            yield "the stack's description"
        if self.tags.entries.keys() & GEO_TAGS:
            yield GEO_NAME
        if others := sorted(self.tags.entries.keys() - GEO_TAGS):
            yield f"the TIFF tags {', '.join(map(str, others))}"

    def description_of(self, page: Array, placement: Placement | None, is_whole: bool) -> str:
        """For pages like this one. `is_whole` says that all of the stack's are written."""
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

    def _ome_value(self, name: str) -> str | None:
        found = re.search(rf'<(?:\w+:)?Pixels\b[^>]*?\s{name}="([^"]*)"', self.description)
        return found[1] if found else None

    def _ome_dots(self, axis: str) -> float | None:
        with contextlib.suppress(ValueError, ZeroDivisionError):
            size = float(self._ome_value(f"PhysicalSize{axis}") or "")
            unit = html.unescape(self._ome_value(f"PhysicalSize{axis}Unit") or "µm")
            return dots_per_inch(1 / size, unit)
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
            sides = (float(self._ome_value(f"PhysicalSize{axis}") or "") for axis in "XY")
            facts["PhysicalSizeX"], facts["PhysicalSizeY"] = placement.pixel_sides(*sides)
        # A plane that names no file is in this one, whatever that is called.
        text = re.sub(r"<((?:\w+:)?UUID)\b[^>]*?(/>|>.*?</\1>)", "", self.description, flags=re.S)
        for name, value in facts.items():
            text = re.sub(rf'(<(?:\w+:)?Pixels\b[^>]*?\s{name}=")[^"]*', rf"\g<1>{value}", text)
        return text
