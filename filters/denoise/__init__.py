"""The Denoise menu."""
