"""Writing custom filters in the window."""
