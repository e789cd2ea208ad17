"""Masks as values: frozen, hashable and checked. docs/masks.md has their meaning."""

from culens.filters.framework.blend import BLEND_MODES
from culens.masks.brush import Brush, Stroke, thinned
from culens.masks.mask import ABOVE, Above, Mask, Refine
from culens.masks.parts import ArrayPart, FilePart, Linear, Part, Point, Radial, Range
from culens.masks.records import as_mask, mask_record

__all__ = [
    "ABOVE",
    "BLEND_MODES",
    "Above",
    "ArrayPart",
    "Brush",
    "FilePart",
    "Linear",
    "Mask",
    "Part",
    "Point",
    "Radial",
    "Range",
    "Refine",
    "Stroke",
    "as_mask",
    "mask_record",
    "thinned",
]
