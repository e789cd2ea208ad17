"""The Stylize menu."""
