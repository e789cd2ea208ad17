"""Generated pictures, profiles and metadata."""

import importlib.util
import struct
import subprocess
import sys
import zlib

import numpy as np
import PIL.Image
import pytest
import tifffile
from PIL.ExifTags import GPS, IFD, Base

import culens
from culens.edit.step import parse_step
from culens.engine.cpu import CpuEngine
from culens.exporting.stills import export_image
from culens.files.metadata.xmp import RDF
from culens.files.options import ExportOptions
from culens.files.profiles import SRGB_CHROMATICITIES, to_xyz
from culens.files.reading import read_frames
from culens.model.samples import from_unit
from tests.support.shoot import exiftool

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


def exported(source, name, *steps, **options):
    """As the command does it. Returns the new file and the losses."""
    path, stack = source.with_name(name), tuple(map(parse_step, steps))
    image = culens.read(source, frame=options.get("frame") or 0)
    return path, export_image(CpuEngine(), image, stack, path, ExportOptions(**options))


def png_chunk(name, content, wrong_checksum=False):
    checksum = zlib.crc32(name + content) ^ wrong_checksum
    return struct.pack(">I4s", len(content), name) + content + struct.pack(">I", checksum)


def with_chunks(path, *chunks):
    """Puts them right after a PNG's header."""
    data = path.read_bytes()
    path.write_bytes(data[:33] + b"".join(chunks) + data[33:])
    return path


def with_segment(path, marker, content):
    data = path.read_bytes()
    path.write_bytes(
        data[:20] + struct.pack(">BBH", 255, marker, len(content) + 2) + content + data[20:]
    )
    return path


def moving_frames(count=4, channels=3, dtype=np.uint8):
    """Of few enough colours for a GIF."""
    first = noise(1, size=(24, 30)) // 64 * 80
    colours = np.dstack([first, 240 - first, first[::-1], np.where(first > 0, 255, 0)])
    pixels = from_unit(np.float32(colours[..., :channels] / 255), dtype).squeeze()
    return [np.roll(pixels, 3 * number, axis=1) for number in range(count)]


def save_frames(path, frames, **settings):
    first, *others = map(PIL.Image.fromarray, frames)
    first.save(path, save_all=True, append_images=others, **settings)
    return path


def frames_of(path):
    return list(read_frames(path))


def difference(first, second):
    assert np.shape(first) == np.shape(second)
    return np.abs(np.asarray(first, float) - second).max()


def tagged(path, *settings):
    """Writes tags with ExifTool."""
    subprocess.run(["exiftool", "-q", "-overwrite_original", *settings, path], check=True)
    return path


def tags_of(path):
    """As ExifTool reads them, without their groups."""
    return {name.rpartition(":")[2]: value for name, value in exiftool(path)[0].items()}


def xmp_packet(attributes="", elements="", **namespaces):
    declared = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in namespaces.items())
    return (
        f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{RDF}" {declared}>'
        f"<rdf:Description {attributes}>{elements}</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()


def save_dng(path, levels, *tags):
    """A sensor that is full at 1000: one colour, or three with the primaries of sRGB."""
    tags = [(50706, "B", 4, (1, 4, 0, 0)), (50708, "s", 0, "Box"), (50717, "H", 1, 1000), *tags]
    if levels.ndim == 3:
        to_camera = np.rint(1e4 * np.linalg.inv(to_xyz(SRGB_CHROMATICITIES))).astype(int).ravel()
        tags += [(50721, "2i", 9, [n for each in to_camera.tolist() for n in (each, 10_000)])]
    kind = "rgb" if levels.ndim == 3 else "minisblack"
    tifffile.imwrite(path, levels.astype("u2"), photometric=kind, extratags=tags, metadata=None)
    with tifffile.TiffFile(path, mode="r+") as file:
        file.pages[0].tags["PhotometricInterpretation"].overwrite(tifffile.PHOTOMETRIC.LINEAR_RAW)
    return path
