"""What every encoder is given."""

from dataclasses import dataclass
from typing import Any

from culens.samples import Array


@dataclass(frozen=True)
class Picture:
    """Contiguous samples of a type that the format holds, and the metadata to go with them."""

    pixels: Array
    quality: int
    linear: bool
    profile: bytes | None
    exif: bytes | None  # begins with exif.PREFIX
    resolution: tuple[float, float] | None
    chromaticities: tuple[float, ...] | None
    emits_light: bool  # whether colour counts even where alpha is 0


def through_imageio(picture: Picture, pixels: Array, suffix: str, **settings: Any) -> bytes:
    """A file of 8-bit pixels that has the picture's metadata."""
    import imageio.v3

    metadata = {"icc_profile": picture.profile, "exif": picture.exif, "dpi": picture.resolution}
    settings |= {name: value for name, value in metadata.items() if value}
    encoded: bytes = imageio.v3.imwrite(
        "<bytes>", pixels, plugin="pillow", extension=suffix, is_batch=False, **settings
    )
    return encoded
