"""A module for each family of formats, imported when a file needs it.

`decode(file, first)` yields a `Decoded` for each frame from `first` on. A format of one picture has
a function that returns it instead. An animation's decoder reads all of the file before its first
frame. A `FileError` gives the reason alone, and `reading` adds the file's name.

`encode(file, raster, later)` writes the raster, and the later frames if the format holds any. It
may return sentences on what it lost. `file` is on the disk, so a library that could hide a failed
write gets a buffer instead.
"""
