"""Files of named arrays, .npz and .safetensors. Those that can be pictures are the layers."""

import functools
import json
import math
import os
import struct
import zipfile
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.lib import format as npy_format

from culens.files.codecs import npy
from culens.files.codecs.decoding import CUT_OFF, NO_IMAGE, TOO_LARGE, Decoded, size_of
from culens.files.metadata.record import names_where
from culens.files.stamps import stamp_of
from culens.model.errors import FileError
from culens.model.image import MOST_PIXELS
from culens.model.samples import Array, DType

_TYPES = {"BOOL": "?", "BF16": "<u2"} | {
    f"{kind.upper()}{8 * size}": f"<{kind}{size}" for kind in "uif" for size in (1, 2, 4, 8)
}
del _TYPES["F8"]
_LONGEST_HEADER = 10**8  # as the format defines it


class _Stored(NamedTuple):
    shape: tuple[int, ...]
    dtype: DType
    load: Callable[[], Array]
    is_bfloat: bool = False


def decode(file: BinaryIO, first: int, layer: str | None = None) -> Iterator[Decoded]:
    is_zip = file.read(4) == b"PK\3\4"
    arrays = _in_zip(file) if is_zip else _in_safetensors(file)
    layers = tuple(name for name, each in arrays.items() if _is_image(each))
    if not layers:
        raise FileError("none of its arrays has the shape and type of an image")
    if layer is not None and layer not in layers:
        raise FileError(f"it has no layer {layer!r:.80}; its layers are {', '.join(layers):.500}")
    chosen = arrays[layers[0] if layer is None else layer]
    name = npy.ARCHIVE if is_zip else npy.SAFETENSORS
    unread = names_where({"the file's other arrays": layer is None and len(arrays) > 1})
    for decoded in npy.frames_in(chosen.shape, chosen.dtype, chosen.load, first):
        if chosen.is_bfloat:  # the upper half of a float32
            wide = decoded.pixels.astype(np.uint32) << 16
            decoded = replace(decoded, pixels=wide.view(np.float32), depth="16-bit float")
        yield replace(decoded, file_format=name, layers=layers, layer=layer, unread_parts=unread)


def _is_image(array: _Stored) -> bool:
    with suppress(FileError):
        return bool(npy.sizes_of(array.shape, array.dtype))
    return False


def _in_zip(file: BinaryIO) -> dict[str, _Stored]:
    arrays = {}
    with zipfile.ZipFile(file) as archive:
        for member in (each for each in archive.infolist() if each.filename.endswith(".npy")):
            with archive.open(member) as inner:
                (shape, order, dtype), start = npy.read_header(inner), inner.tell()
            load = functools.partial(_unzipped, file.name, stamp_of(file.fileno()), member.filename)
            if member.compress_type == zipfile.ZIP_STORED:
                file.seek(member.header_offset + 26)
                start += sum(struct.unpack("<2H", file.read(4))) + file.tell()
                load = functools.partial(npy.mapped_array, file, start, shape, dtype, order)
            arrays[member.filename.removesuffix(".npy")] = _Stored(shape, dtype, load)
    if not arrays:
        raise FileError(NO_IMAGE)
    return arrays


@functools.lru_cache(maxsize=1)  # or each frame would unpack all of them
def _unzipped(path: str, stamp: Hashable, name: str) -> Array:
    with zipfile.ZipFile(path) as archive, archive.open(name) as inner:
        if math.prod(npy.read_header(inner)[0]) > 4 * MOST_PIXELS:
            raise FileError(f"its compressed array is {TOO_LARGE}")
        inner.seek(0)
        return npy_format.read_array(inner, allow_pickle=False)


def _in_safetensors(file: BinaryIO) -> dict[str, _Stored]:
    file.seek(0, os.SEEK_SET)
    length = int.from_bytes(file.read(8), "little")
    if length > min(size_of(file), _LONGEST_HEADER):
        raise FileError(CUT_OFF)
    arrays = {}
    for name, entry in json.loads(file.read(length)).items():
        if name != "__metadata__":
            shape, dtype = tuple(entry["shape"]), np.dtype(_TYPES.get(entry["dtype"], "V"))
            start, end = entry["data_offsets"]
            if start < 0 or (dtype.itemsize and end - start != math.prod(shape) * dtype.itemsize):
                raise FileError(f"the array {name!r:.80} is damaged")
            load = functools.partial(npy.mapped_array, file, 8 + length + start, shape, dtype)
            arrays[name] = _Stored(shape, dtype, load, entry["dtype"] == "BF16")
    return arrays
