"""A module for each format, imported when a file needs it.

`encode(file, picture, later)` writes the picture, and the later frames if the format holds any. It
may return sentences on what it lost.
"""
