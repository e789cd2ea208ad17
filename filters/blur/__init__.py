"""The Blur menu."""
