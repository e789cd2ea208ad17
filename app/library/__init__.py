"""Edits, ratings and presets on the disk, and the rules by which none is lost."""
