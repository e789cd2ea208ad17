"""The Edges menu."""
