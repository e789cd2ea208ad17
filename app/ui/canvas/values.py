"""A pixel's values as text."""

from culens.render.measuring import CHANNEL_NAMES
from culens.samples import Array


def channel_values(pixel: Array, digits: int) -> dict[str, str]:
    """By the channel's letter. Integers are written in full, and floats to `digits` figures."""
    is_float = pixel.dtype.kind == "f"
    texts = (f"{float(value):.{digits}g}" if is_float else str(int(value)) for value in pixel)
    return dict(zip(CHANNEL_NAMES[len(pixel)], texts, strict=True))
