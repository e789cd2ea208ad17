"""The Geometry menu."""
