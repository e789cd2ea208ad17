"""Generated pictures, profiles and metadata."""

import importlib.util
import struct
import sys

import numpy as np
import PIL.Image
import pytest
from PIL.ExifTags import GPS, IFD, Base

from culens.samples import from_unit

# Colorants under D50, as profiles hold them.
SRGB_PRIMARIES = [
    (0.43607, 0.22249, 0.01392),
    (0.38515, 0.71687, 0.09708),
    (0.14307, 0.06061, 0.7141),
]
P3_PRIMARIES = [
    (0.51512, 0.2412, -0.00105),
    (0.29198, 0.69225, 0.04189),
    (0.1571, 0.06657, 0.78407),
]


def needs(*modules):
    missing = [name for name in modules if importlib.util.find_spec(name) is None]
    return pytest.mark.skipif(bool(missing), reason=f"needs {missing}")


needs_codecs = needs("imagecodecs")


def skip_unless_writable(suffix):
    if suffix == "exr":
        pytest.importorskip("OpenEXR")
    if suffix == "jxl" and sys.version_info < (3, 12):
        pytest.skip("JPEG XL needs Python 3.12")


def noise(channels=3, dtype=np.uint8, size=(13, 17)):
    shape = size if channels == 1 else (*size, channels)
    return from_unit(np.random.default_rng(1).random(shape, np.float32), dtype)


def gradient(channels=3, dtype=np.uint8, size=(48, 64)):
    """Smooth enough to come through a lossy format."""
    down, across = np.meshgrid(*(np.linspace(0.2, 0.8, n) for n in size), indexing="ij")
    planes = [across, down, 1 - across, 1 - down][:channels]
    return from_unit(np.dstack(planes).squeeze().astype(np.float32), dtype)


def srgb_light(values):
    return np.where(values < 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def srgb_values(light):
    light = np.clip(light, 0, 1)
    return np.where(light < 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)


def in_srgb_primaries(p3_light):
    return p3_light @ np.array(P3_PRIMARIES) @ np.linalg.inv(SRGB_PRIMARIES)


def p3_as_srgb(values):
    return srgb_values(in_srgb_primaries(srgb_light(values)))


def icc_profile(curve, primaries=None):
    """A version 2 profile, grey without primaries. The curve is a gamma or a function."""
    if callable(curve):
        points = np.rint(curve(np.linspace(0, 1, 1024)) * 65535)
    else:
        points = np.array([round(curve * 256)])
    table = b"curv" + struct.pack(">II", 0, len(points)) + points.astype(">u2").tobytes() + b"\0\0"

    def xyz(values):
        return b"XYZ \0\0\0\0" + struct.pack(">3i", *(round(value * 65536) for value in values))

    white = xyz((0.9642, 1, 0.8249))
    tags = {b"wtpt": white}
    if primaries is None:
        tags[b"kTRC"] = table
    else:
        for letter, colorant in zip((b"r", b"g", b"b"), primaries, strict=True):
            tags |= {letter + b"XYZ": xyz(colorant), letter + b"TRC": table}
    start, index, body = 132 + 12 * len(tags), b"", b""
    for name, data in tags.items():
        index += struct.pack(">4sII", name, start + len(body), len(data))
        body += data + bytes(-len(data) % 4)
    model = b"GRAY" if primaries is None else b"RGB "
    header = struct.pack(">I4xI", start + len(body), 0x02100000) + b"mntr" + model + b"XYZ "
    header += bytes(12) + b"acsp" + bytes(28) + white[8:]
    return header.ljust(128, b"\0") + struct.pack(">I", len(tags)) + index + body


P3 = icc_profile(srgb_light, P3_PRIMARIES)


def camera_exif(orientation=1):
    tags = PIL.Image.Exif()
    tags[Base.Make], tags[Base.Orientation] = "Pinhole", orientation
    tags[IFD.Exif] = {Base.ISOSpeedRatings: 400, Base.ExifImageWidth: 1, Base.ExifImageHeight: 1}
    tags[IFD.GPSInfo] = {GPS.GPSLatitudeRef: "N"}
    return tags


def save(path, pixels, **settings):
    """Writes with Pillow alone."""
    PIL.Image.fromarray(pixels).save(path, **settings)
    return path


def difference(first, second):
    assert np.shape(first) == np.shape(second)
    return np.abs(np.asarray(first, float) - second).max()
