"""A module for each format, imported when a file needs it.

`encode(file, raster, later)` writes the raster, and the later frames if the format holds any. It
may return sentences on what it lost.
"""
