"""JPEG."""

from collections.abc import Iterator
from typing import BinaryIO

import cv2

from culens.files.encoders.raster import Raster
from culens.files.metadata import jpeg_segments as jpeg

# Up to this quality colour is stored at half size, as cameras and most programs do.
_MOST_SUBSAMPLED_QUALITY = 95
_SAMPLINGS = {
    (1, 1): cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,
    (2, 1): cv2.IMWRITE_JPEG_SAMPLING_FACTOR_422,
    (1, 2): cv2.IMWRITE_JPEG_SAMPLING_FACTOR_440,
}


def encode(file: BinaryIO, raster: Raster, later: Iterator[Raster]) -> None:
    pixels, quality = raster.pixels, raster.quality
    usual = (1, 1) if quality > _MOST_SUBSAMPLED_QUALITY else (2, 2)
    sampling = _SAMPLINGS.get(raster.metadata.subsampling or usual)
    settings = [cv2.IMWRITE_JPEG_QUALITY, quality]
    settings += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling] if sampling else []
    # OpenCV encodes twice as fast as imageio.
    ordered = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    done, encoded = cv2.imencode(".jpg", ordered, settings)
    if not done:
        raise OSError("the JPEG encoder failed")
    header = jpeg.segments_of(encoded[:1024].tobytes())
    start = next(segment.offset for segment in header if segment.marker == jpeg.QUANTISATION)
    file.writelines([b"\xff\xd8", *jpeg.metadata_segments(raster.metadata), encoded[start:].data])
