"""The Colour menu."""
