"""A pixel's values as text."""

from culens.samples import Array

_NAMES = {1: "Y", 2: "YA", 3: "RGB", 4: "RGBA"}


def channel_values(pixel: Array, digits: int) -> dict[str, str]:
    """By the channel's letter. Integers are written in full, and floats to `digits` figures."""
    is_float = pixel.dtype.kind == "f"
    texts = (f"{float(value):.{digits}g}" if is_float else str(int(value)) for value in pixel)
    return dict(zip(_NAMES[len(pixel)], texts, strict=True))
