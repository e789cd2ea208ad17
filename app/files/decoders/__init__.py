"""A module for each family of formats, imported when a file needs it.

Each has `decode(file, first)`, which yields a `Decoded` for each frame from `first` on, or
`decode_still(file)`, which returns the only one. An animation's decoder reads all of the file
before its first frame. A `FileError` gives the reason alone, and `reading` adds the file's name.
"""
