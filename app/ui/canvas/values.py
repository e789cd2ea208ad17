"""Pixel values as text."""

from culens.model.samples import Array
from culens.render.probes import CHANNEL_NAMES

_MOST_WHOLE_DIGITS = 8  # enough for every integer that float32 holds exactly


def figures_for(value: float, digits: int) -> int:
    """So many, or more if that spells out a count."""
    whole = len(f"{abs(value):.0f}")
    return whole if digits < whole <= _MOST_WHOLE_DIGITS else digits


def value_text(value: float, digits: int) -> str:
    return f"{value:.{figures_for(value, digits)}g}"


def channel_values(pixel: Array, digits: int) -> dict[str, str]:
    """By the channel's letter. Integers are written in full, and floats to `digits` figures."""
    is_float = pixel.dtype.kind == "f"
    texts = (value_text(float(value), digits) if is_float else str(int(value)) for value in pixel)
    return dict(zip(CHANNEL_NAMES[len(pixel)], texts, strict=True))
