"""Icons, the sample image and the built-in presets."""
