"""A module for each family of formats, each with `decode(file, frame) -> Decoded`.

They are imported when a file needs them. A `FileError` from one gives the reason alone, and
`reading` adds the file's name.
"""
