"""The gain map of a HEIC or AVIF file, which is a further item: Apple's, or that of ISO 21496-1."""

import contextlib
import io
import math
import re
import struct
from typing import Any

import numpy as np

from culens.files.channels import fill_range
from culens.files.codecs import ultra_hdr
from culens.files.codecs.boxes import inner, item_content, main_properties, meta_of
from culens.files.codecs.raster import Gain
from culens.files.libraries import imagecodecs
from culens.files.metadata import exif
from culens.files.metadata.ifd import EXIF, MAKER_NOTE, Reader
from culens.model.samples import Array, to_unit

_APPLE = "urn:com:apple:photo:2020:aux:hdrgainmap"
_FRAMING = b"irot", b"imir"


def gain_of(data: bytes, is_avif: bool) -> Gain:
    """A HEIC file's is upright, and an AVIF file's as it is stored. Raises ValueError."""
    try:
        if _APPLE.encode() in meta_of(io.BytesIO(data)) and not is_avif:
            with contextlib.suppress(ValueError, KeyError):  # newer ones have ISO's too
                return _of_apple(data)
        return _of_iso(data, is_avif)
    except (LookupError, RuntimeError, EOFError, SyntaxError, struct.error) as error:
        raise ValueError(error) from None


def _of_apple(data: bytes) -> Gain:
    import pillow_heif

    container: Any = pillow_heif.open_heif(data)
    levels = np.array(container.get_aux_image(container.info["aux"][_APPLE][0]).to_pillow())
    # Apple documents this: the levels have the curve of BT.709, and scale the light linearly.
    signal, most = np.atleast_3d(to_unit(levels))[..., :1], _headroom(data, container.info["exif"])
    shares = np.where(signal < 0.081, signal / 4.5, ((signal + 0.099) / 1.099) ** (1 / 0.45))
    return Gain(np.log2(1 + (2**most - 1) * shares), (0, 0), (0, most))


def _headroom(data: bytes, tags: bytes | None) -> float:
    """In stops. Older phones give two numbers in their maker's note, for Apple's formula."""
    if named := re.search(rb'HDRGainMapHeadroom(?:>|=")([\d.]+)', data):
        return math.log2(min(max(float(named[1]), 1), 100))
    note = exif.read(tags)[0][EXIF].value(MAKER_NOTE)
    found = Reader(note[12:14] + note[2:]).directory(14)
    kind, gain = found.number(33), found.number(48)
    if kind is None or gain is None or gain < 0:
        raise ValueError("it does not say its headroom")
    if kind < 1:
        return max(1.8 - 20 * gain if gain <= 0.01 else 1.601 - 0.101 * gain, 0)
    return max(3 - 70 * gain if gain <= 0.01 else 2.303 - 0.303 * gain, 0)


def _of_iso(data: bytes, is_avif: bool) -> Gain:
    """A `tmap` item has the numbers, and derives from the picture and from the map."""
    meta = meta_of(io.BytesIO(data))
    boxes = dict(inner(meta[4:]))
    (number,) = re.findall(rb"infe\x02...(..)\0\0tmap", boxes[b"iinf"], re.DOTALL)
    links = (link for name, link in inner(boxes[b"iref"][4:]) if name == b"dimg")
    ((base, item),) = (struct.unpack("4x2s2s", link) for link in links if link[:2] == number)
    if base != boxes[b"pitm"][4:]:
        raise ValueError("it belongs to another picture")
    # The libraries decode only the primary item, and no hidden one.
    own = meta.replace(b"pitm\0\0\0\0" + base, b"pitm\0\0\0\0" + item)
    own = own.replace(b"infe\x02\0\0\x01" + item, b"infe\x02\0\0\0" + item)
    own = own.replace(number + b"\0\0tmap", number + b"\0\0none")
    brands = data[: int.from_bytes(data[:4])]
    alone = data.replace(meta, own, 1).replace(brands, brands.replace(b"tmap", b"mif1"), 1)
    ours, theirs = (main_properties(io.BytesIO(each)) for each in (alone, data))
    if any(ours.get(name, b"\0") != theirs.get(name, b"\0") for name in _FRAMING):
        raise ValueError("it is turned another way than its picture")
    record = item_content(data, int.from_bytes(number))[1:]
    levels = fill_range(_pixels(alone, is_avif), ours.get(b"pixi", bytes([8]))[-1])
    return ultra_hdr.gain_from(
        ultra_hdr.numbers_in(record), to_unit(np.atleast_3d(levels)[..., :3])
    )


def _pixels(data: bytes, is_avif: bool) -> Array:
    if is_avif:
        return np.asarray(imagecodecs().avif_decode(data))
    import pillow_heif

    container = pillow_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    return np.array(container)[:, : container.size[0]]
