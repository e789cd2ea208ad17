"""JPEG."""

import struct
from collections.abc import Iterator
from fractions import Fraction
from typing import BinaryIO

import cv2

from culens.files import jpeg_segments as jpeg
from culens.files import photoshop
from culens.files.encoders.picture import Picture
from culens.files.jpeg_segments import JpegExtras, Kind, Segment
from culens.metadata import Metadata

# Up to this quality colour is stored at half size, as cameras and most programs do.
_MOST_SUBSAMPLED_QUALITY = 95
_SAMPLINGS = {
    (1, 1): cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,
    (2, 1): cv2.IMWRITE_JPEG_SAMPLING_FACTOR_422,
    (1, 2): cv2.IMWRITE_JPEG_SAMPLING_FACTOR_440,
}
_PART_BYTES = 65_500
_LARGEST = 2**16 - 1


def encode(file: BinaryIO, picture: Picture, later: Iterator[Picture]) -> None:
    pixels, quality = picture.pixels, picture.quality
    usual = (1, 1) if quality > _MOST_SUBSAMPLED_QUALITY else (2, 2)
    sampling = _SAMPLINGS.get(picture.metadata.subsampling or usual)
    settings = [cv2.IMWRITE_JPEG_QUALITY, quality]
    settings += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling] if sampling else []
    # OpenCV encodes twice as fast as imageio.
    ordered = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    done, encoded = cv2.imencode(".jpg", ordered, settings)
    if not done:
        raise OSError("the JPEG encoder failed")
    header = jpeg.segments_of(encoded[:1024].tobytes())
    start = next(segment.offset for segment in header if segment.marker == jpeg.QUANTISATION)
    file.writelines([b"\xff\xd8", *_segments(picture.metadata), encoded[start:].data])


def _segments(metadata: Metadata) -> Iterator[bytes]:
    yield jpeg.JFIF.packed(struct.pack(">BBBHH2x", 1, 1, *_density(metadata)))
    if metadata.exif:
        yield jpeg.EXIF.packed(metadata.exif.removeprefix(jpeg.EXIF.name))
    if metadata.xmp:
        yield jpeg.XMP.packed(metadata.xmp)
    for number, part in enumerate(parts := _parts(metadata.profile or b""), 1):
        yield jpeg.PROFILE.packed(bytes([number, len(parts)]) + part)
    resources = photoshop.joined(metadata.iptc, metadata.photoshop)
    yield from map(jpeg.PHOTOSHOP.packed, _parts(resources))
    if isinstance(metadata.extras, JpegExtras):
        yield from map(Segment.packed, metadata.extras.segments)
    for _, comment in metadata.text:
        yield from map(Kind(jpeg.COMMENT).packed, _parts(comment.encode()))


def _density(metadata: Metadata) -> tuple[int, ...]:
    """JFIF's unit and whole numbers. The EXIF has the exact ones."""
    dots = [round(each) for each in metadata.resolution or (0, 0)]
    if all(1 <= each <= _LARGEST for each in dots):
        return 1, *dots
    down, across = Fraction(metadata.pixel_aspect).limit_denominator(500).as_integer_ratio()
    return 0, across, down


def _parts(content: bytes) -> list[bytes]:
    return [content[start : start + _PART_BYTES] for start in range(0, len(content), _PART_BYTES)]
