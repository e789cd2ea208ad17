"""Camera raw files of known light."""

import numpy as np
import tifffile

from culens import Image
from culens.files.codecs.decoding import SensorPixels
from culens.files.metadata.record import RAW, FileMetadata
from culens.model.sensor import Sensor
from tests.filters.references.maths import decode, encode, smoothstep

NEUTRAL = np.array([0.5, 1, 0.625])  # what the sensor makes of white
_XYZ_TO_SRGB = [[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.204, 1.057]]
_WHITE = 16383
PATTERNS = (0, 1, 1, 2), (1, 0, 2, 1), (1, 2, 0, 1), (2, 1, 1, 0)


def sensor_seeing(light, pattern=PATTERNS[0], electrons=None):
    """An empty pattern gives three colours at each place, and None a grey sensor."""
    sensed, blacks = light * NEUTRAL, np.array([512, 500, 520, 530])
    if pattern:
        rows, columns = np.indices(light.shape[:2])
        places = rows % 2 * 2 + columns % 2
        sensed, black = sensed[rows, columns, np.take(pattern, places)], blacks[places]
    else:
        sensed, blacks = (sensed[..., 1], blacks[:1]) if pattern is None else (sensed, blacks[:3])
        black = blacks
    if electrons:
        sensed = np.random.default_rng(0).poisson(sensed * electrons) / electrons
    samples = np.rint(black + sensed.clip(0, 1) * (_WHITE - black)).astype(np.uint16)
    levels = {"black": tuple(blacks), "white": (_WHITE,) * len(blacks)}
    return Sensor(samples, pattern=pattern or (), neutral=tuple(NEUTRAL), **levels)


def undeveloped(sensor, settings):
    metadata, is_linear = FileMetadata(file_format=RAW, raw=settings), bool(settings.raw)
    return Image(SensorPixels(sensor, is_linear), linear=is_linear, _metadata=metadata)


def _rationals(values):
    return [part for value in np.ravel(values) for part in (round(value * 10000), 10000)]


def write_dng(
    path, light, electrons=None, preview="none", orientation=1, balance=1, crop=None, repeats=1
):
    """A Bayer sensor whose green is full at a light of 1. With `electrons` there, it has noise.

    `preview` is the compression of the embedded picture, if there is one. `balance` is the colour
    that the camera took for white.
    """
    sensed = light * NEUTRAL
    mosaic = sensed[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = sensed[::2, ::2, 0], sensed[1::2, 1::2, 2]
    if electrons:
        mosaic = np.random.default_rng(0).poisson(mosaic * electrons) / electrons
    about = [
        (50706, "B", 4, (1, 4, 0, 0)),
        (50708, "s", 0, "Test camera"),
        (271, "s", 0, "Test"),
        (272, "s", 0, "Camera"),
        (274, "H", 1, orientation),
        (50721, "2i", 9, _rationals(NEUTRAL[:, None] * _XYZ_TO_SRGB)),
        (50778, "H", 1, 21),
        (50728, "2I", 3, _rationals(NEUTRAL * balance)),
    ]
    sensor = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50717, "I", 1, _WHITE)]
    sensor += [(50719, "I", 2, crop[:2]), (50720, "I", 2, crop[2:])] if crop else []
    with tifffile.TiffWriter(path) as file:
        if preview:
            small = np.rint(255 * encode(2 * light[::2, ::2]).clip(0, 1)).astype(np.uint8)
            file.write(
                small,
                compression=preview,
                rowsperstrip=len(small),
                subfiletype=1,
                subifds=1,
                extratags=about,
                metadata=None,
            )
        levels = np.rint(mosaic.clip(0, 1) * _WHITE).astype(np.uint16)
        levels = np.tile(levels, (repeats, repeats))
        tags = sensor if preview else about + sensor
        file.write(levels, photometric="cfa", subfiletype=0, extratags=tags, metadata=None)
    return path


def backlit(pixels, stops=3):
    """The light of a photograph whose bright parts are raised, exposed so that they just fit."""
    values = pixels[: len(pixels) // 2 * 2, : pixels.shape[1] // 2 * 2, :3] / 255
    light = decode(values) * 2 ** (
        stops * smoothstep(values.max(axis=2, keepdims=True), 0.25, 0.75)
    )
    return light / np.percentile(light.max(axis=2), 99.5)
