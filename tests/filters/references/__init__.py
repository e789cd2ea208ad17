"""What each filter must give, from SciPy, Pillow or its definition in float64.

A reference takes values over 0…1, the filter and the source's depth. It shares no code with the
engines, and does without OpenCV because the CPU engine is built on that.
"""

from tests.filters.references import (
    blur,
    colour,
    denoise,
    detail,
    edges,
    geometry,
    healing,
    stylize,
    tone,
)
from tests.filters.references.families import REFERENCES

__all__ = [
    "REFERENCES",
    "blur",
    "colour",
    "denoise",
    "detail",
    "edges",
    "geometry",
    "healing",
    "stylize",
    "tone",
]
