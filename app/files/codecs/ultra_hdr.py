"""A JPEG's gain map, as in ISO 21496-1 and in Ultra HDR's XMP.

libultrahdr only reads the numbers here, because its writer drops the XMP and the IPTC.
"""

import contextlib
import struct
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import simplejpeg

from culens.files.codecs import jpeg_strips
from culens.files.codecs.raster import Gain
from culens.files.libraries import imagecodecs
from culens.files.metadata import jpeg_segments as jpeg
from culens.files.metadata import xmp
from culens.files.metadata.record import FileMetadata
from culens.model.samples import FLOAT32, Array

_HDRGM = "http://ns.adobe.com/hdr-gain-map/1.0/"
_CONTAINER = "http://ns.google.com/photos/1.0/container/"
_ISO = jpeg.Kind(0xE2, b"urn:iso:std:iso:ts:21496:-1\0")
_QUALITY, _MOST_STOPS, _DENOMINATOR = 95, 16, 2**20
_LEAST_STOPS = 0.01  # readers refuse an empty range
_USUAL = {"GainMapMin": 0, "Gamma": 1, "OffsetSDR": 1 / 64, "OffsetHDR": 1 / 64}
_USUAL |= {"HDRCapacityMin": 0}
_IN_STOPS = {"GainMapMin": "boostmin", "GainMapMax": "boostmax"}
_IN_STOPS |= {"HDRCapacityMin": "hdr_capacity_min", "HDRCapacityMax": "hdr_capacity_max"}
_PLAIN = {"Gamma": "gainmap_gamma", "OffsetSDR": "offset_sdr", "OffsetHDR": "offset_hdr"}


def decode(whole: bytes, stream: bytes) -> Gain:
    """`stream` is the map's own JPEG. Raises ValueError."""
    try:
        numbers = _in_xmp(stream) or _by_library(whole)
    except (KeyError, RuntimeError, AttributeError) as error:  # an old library lacks the call
        raise ValueError(error) from None
    space = "GRAY" if simplejpeg.decode_jpeg_header(stream)[2] == "Gray" else "RGB"
    shares = simplejpeg.decode_jpeg(stream, colorspace=space).astype(FLOAT32) / 255
    return gain_from(numbers, shares)


def gain_from(numbers: dict[str, Any], shares: Array) -> Gain:
    """Raises ValueError."""
    numbers = _USUAL | numbers
    if not numbers.keys() >= _IN_STOPS.keys():
        raise ValueError("it lacks a number")
    low, high, gamma = (numbers[name] for name in ("GainMapMin", "GainMapMax", "Gamma"))
    sdr, hdr, least, most = (
        float(np.mean(numbers[name]))
        for name in ("OffsetSDR", "OffsetHDR", "HDRCapacityMin", "HDRCapacityMax")
    )
    with np.errstate(all="ignore"):
        stops = np.asarray(low + np.subtract(high, low) * shares ** np.divide(1, gamma), FLOAT32)
    if not (np.abs([stops.min(), stops.max(), sdr, hdr, least, most]) <= _MOST_STOPS).all():
        raise ValueError("its numbers are out of range")
    return Gain(stops, (sdr, hdr), (max(least, 0), most))


def numbers_in(record: bytes) -> dict[str, Any]:
    """Of ISO's record. Raises ValueError or struct.error."""
    version, flags = struct.unpack_from(">H2xB", record)
    count = 3 if flags & 0x80 else 1
    terms = np.reshape(struct.unpack_from(">4I" + "iIiIIIiIiI" * count, record, 5), (-1, 2))
    least, most, *others = terms[:, 0] / np.maximum(terms[:, 1], 1)
    if version or least > most:
        raise ValueError("it is of a later version, or leads from HDR to SDR")
    channels = zip(
        ("GainMapMin", "GainMapMax", *_PLAIN), np.reshape(others, (-1, 5)).T, strict=True
    )
    return {"HDRCapacityMin": least, "HDRCapacityMax": most, **dict(channels)}


def _in_xmp(stream: bytes) -> dict[str, Any]:
    """The library refuses a number for each channel there, which Adobe's programs write."""
    packet = jpeg.XMP.first(list(jpeg.segments_of(stream)))
    nodes = xmp.properties(xmp.parsed(packet or xmp.EMPTY)[1])
    texts = {name[len(_HDRGM) :]: xmp.texts_of(it) for name, it in nodes if name.startswith(_HDRGM)}
    if texts.get("BaseRenditionIsHDR") == ["True"]:
        raise ValueError("it leads from HDR to SDR")
    return {name: np.array(texts[name], FLOAT32) for name in _IN_STOPS | _PLAIN if name in texts}


def _by_library(whole: bytes) -> dict[str, Any]:
    found = imagecodecs().ultrahdr_decode_jpeg(whole)[2]
    stops = {name: np.log2(found[key]) for name, key in _IN_STOPS.items()}
    return stops | {name: found[key] for name, key in _PLAIN.items()}


def encode(
    file: BinaryIO, metadata: FileMetadata, picture: Iterable[bytes | memoryview], gain: Gain
) -> None:
    """`picture` is the plain picture's stream from its tables on."""
    second, body = _map_stream(gain), b"".join(picture)
    items = "".join(
        f'<rdf:li rdf:parseType="Resource"><Container:Item Item:Mime="image/jpeg" {item}/></rdf:li>'
        for item in (
            'Item:Semantic="Primary"',
            f'Item:Semantic="GainMap" Item:Length="{len(second)}"',
        )
    )
    directory = _packet(
        f'xmlns:Container="{_CONTAINER}" xmlns:Item="{_CONTAINER}item/"',
        f"<Container:Directory><rdf:Seq>{items}</rdf:Seq></Container:Directory>",
    )
    with contextlib.suppress(ValueError):  # beside a damaged or full packet, ISO's segment serves
        packet = xmp.merged(xmp.without_padding(metadata.xmp or xmp.EMPTY), directory)
        metadata = replace(metadata, xmp=packet) if len(packet) <= jpeg.XMP.capacity else metadata
    head = b"".join([jpeg_strips.START, *jpeg.metadata_segments(metadata), _ISO.packed(bytes(4))])
    size = len(head) + len(_listing(0, 0, 0)) + len(body)
    file.writelines([head, _listing(size, len(second), size - len(head) - 8), body, second])


def _listing(first_size: int, second_size: int, second_offset: int) -> bytes:
    """CIPA's Multi-Picture Format: its version, the count, and an entry for each picture."""
    tags = 0xB000, 7, 4, b"0100", 0xB001, 4, 1, 2, 0xB002, 7, 32, 50
    directory = struct.pack(">4sIH HHI4s HHII HHII 4x", b"MM\0*", 8, 3, *tags)
    entries = struct.pack(">III4x III4x", 0x030000, first_size, 0, 0, second_size, second_offset)
    return jpeg.PICTURES.packed(directory + entries)


def _map_stream(gain: Gain) -> bytes:
    low = min(float(gain.stops.min()), 0)
    high = max(float(gain.stops.max()), _LEAST_STOPS)
    least, most = gain.capacity or (0, high)
    most = max(most, least + _LEAST_STOPS)
    numbers = {"HDRCapacityMin": least, "HDRCapacityMax": most, "GainMapMin": low}  # in ISO's order
    numbers |= {"GainMapMax": high, "Gamma": 1}
    numbers |= {"OffsetSDR": gain.offsets[0], "OffsetHDR": gain.offsets[1]}
    packet = _packet(" ".join(f'hdrgm:{name}="{value:.6f}"' for name, value in numbers.items()))
    fractions = [
        struct.pack(">iI", round(n * _DENOMINATOR), _DENOMINATOR) for n in numbers.values()
    ]
    is_coloured = gain.stops.shape[2] == 3
    flags = bytes([0x40 | 0x80 * is_coloured])  # it applies in the picture's own primaries
    record = b"".join([bytes(4), flags, *fractions[:2], *fractions[2:] * gain.stops.shape[2]])
    levels: Array = np.rint((gain.stops - low) * (255 / (high - low))).astype(np.uint8)
    stream = jpeg_strips.encoded(levels if is_coloured else levels[..., 0], _QUALITY, (1, 1))
    return b"".join([jpeg_strips.START, jpeg.XMP.packed(packet), _ISO.packed(record), *stream])


def _packet(attributes: str, content: str = "") -> bytes:
    return (
        f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{xmp.RDF}">'
        f'<rdf:Description rdf:about="" xmlns:hdrgm="{_HDRGM}" hdrgm:Version="1.0" {attributes}>'
        f"{content}</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()
