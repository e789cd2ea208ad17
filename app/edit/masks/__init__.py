"""Masks as values: frozen, hashable and checked. docs/masks.md has their meaning."""

from culens.edit.masks.brush import Brush, Stroke, thinned
from culens.edit.masks.mask import ABOVE, Above, Mask, Refine
from culens.edit.masks.parts import ArrayPart, FilePart, Linear, Part, Point, Radial, Range
from culens.edit.masks.records import as_mask, mask_record
from culens.filters.framework.blend import BLEND_MODES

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
