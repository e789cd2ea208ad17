"""JPEG."""

from typing import BinaryIO

import cv2

from culens.files.encoders.picture import Picture, through_imageio
from culens.files.jpeg_segments import QUANTISATION_TABLES, find_segment

# Up to this quality colour is stored at half size, as cameras and most programs do.
_MOST_SUBSAMPLED_QUALITY = 95


def encode(file: BinaryIO, picture: Picture) -> None:
    pixels = picture.pixels
    settings = [cv2.IMWRITE_JPEG_QUALITY, picture.quality]
    if picture.quality > _MOST_SUBSAMPLED_QUALITY:
        settings += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    # OpenCV encodes twice as fast as imageio, which supplies the metadata from a one-pixel file.
    ordered = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    done, encoded = cv2.imencode(".jpg", ordered, settings)
    if not done:
        raise OSError("the JPEG encoder failed")
    body, head = encoded.tobytes(), through_imageio(picture, pixels[:1, :1], ".jpg")
    file.write(head[: find_segment(head, QUANTISATION_TABLES)])
    file.write(memoryview(body)[find_segment(body, QUANTISATION_TABLES) :])
