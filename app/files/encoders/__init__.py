"""A module for each format, with `encode(file, picture)`, imported when a file needs it."""
