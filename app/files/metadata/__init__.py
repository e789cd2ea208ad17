"""Reads, updates and writes a file's tags: EXIF, XMP, IPTC, text and each format's own."""
