"""Icons, the sample image and the built-in presets."""

from pathlib import Path

FOLDER = Path(__file__).parent
SAMPLE = FOLDER / "sample.jpg"
