"""A module for each family of formats, each with `decode(file, first) -> Iterator[Decoded]`.

It yields the frames from `first` on. An animation's decoder reads all of the file before its first
frame. The modules are imported when a file needs them. A `FileError` from one gives the reason
alone, and `reading` adds the file's name.
"""
