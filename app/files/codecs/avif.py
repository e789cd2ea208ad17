"""AVIF. It is written at 8 bits or at 12."""

import io
import itertools
import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import BinaryIO, NamedTuple

import numpy as np
import PIL.Image
from PIL.AvifImagePlugin import AvifImageFile

from culens.files.channels import fill_range
from culens.files.codecs import cicp, pillow
from culens.files.codecs.boxes import inner, largest_picture, main_properties, packed, unread_items
from culens.files.codecs.decoding import Decoded, check_frame, check_size, starts_of
from culens.files.codecs.raster import Raster
from culens.files.formats import AVIF
from culens.files.libraries import imagecodecs
from culens.files.metadata import exif
from culens.files.metadata.record import depth_name
from culens.files.threads import thread_count
from culens.model import yuv
from culens.model.errors import FileError
from culens.model.samples import UINT16, Array, from_unit, to_unit

_SPEED = 8
_TICKS = 1000  # a second
_CONTAINERS = (b"moov", b"trak", b"edts", b"mdia", b"minf", b"stbl")


def decode(file: BinaryIO, first: int) -> Iterator[Decoded]:
    width, height = largest_picture(file)
    check_size(width, height)
    if not AVIF.holds_size(width, height):
        raise FileError(
            f"{width}×{height} is past the limit of the AVIF library, {AVIF.size_limit}"
        )
    properties, unread = main_properties(file), unread_items(file)
    file.seek(0)
    data = file.read()
    header = pillow.open_header(io.BytesIO(data), AvifImageFile)
    check_frame(first, count := getattr(header, "n_frames", 1))
    # Pillow tells neither the depth nor the colour codes, and it cuts deep files to 8 bits.
    boxes = data.partition(b"mdat")[0]
    flags = [found[0] for found in re.findall(rb"av1C\x81.(.)", boxes, re.DOTALL)]
    bits = max((8 + 2 * (flag & 0x60).bit_count() for flag in flags), default=8)
    codes = re.search(rb"colrnclx(....)", boxes, re.DOTALL)
    nits = cicp.declared_peak(properties.get(b"clli", b"")[:2], properties.get(b"mdcv", b""))
    wide, tall = struct.unpack(">II", properties.get(b"pasp", bytes(8)))
    # Where the EXIF's orientation is not the file's, Pillow rewrites it and moves the maker's note.
    stored_exif = (decoder := vars(header)["_decoder"]).get_info()[4]
    starts = starts_of(_durations(boxes, count))
    for frame in range(first, count):
        if bits == 8 or count > 1:  # Pillow's own image would copy the samples twice more
            samples, ticks_a_second, _, ticks = decoder.get_frame(frame)
            pixels = np.frombuffer(samples, np.uint8).reshape(header.height, header.width, -1)
        if bits > 8:
            pixels = fill_range(_deep_frame(data, frame, count), bits)
        decoded = replace(
            pillow.describe(header, _clean_aperture(pixels, properties.get(b"clap")), "AVIF"),
            exif=stored_exif,
            depth=depth_name(bits),
            pixel_aspect=wide / tall if tall else 1.0,
            unread_parts=unread,
            frame_count=count,
        )
        if count > 1:
            decoded = decoded.timed(round(ticks / ticks_a_second, 3), starts, frame)
        if codes:
            decoded = cicp.interpret(decoded, *struct.unpack(">HH", codes[1]), peak_nits=nits)
        yield decoded


def _durations(boxes: bytes, count: int) -> list[float | None]:
    """From the first track's table. Pillow tells a frame's duration only by decoding it."""
    scale = re.search(rb"mdhd(?:\0.{11}|\x01.{19})(....)", boxes, re.DOTALL)
    durations: list[float | None] = []
    if scale and (table := re.search(rb"stts\0\0\0\0(....)", boxes, re.DOTALL)):
        entries = boxes[table.end() :][: 8 * int.from_bytes(table[1])]
        for repeats, ticks in struct.iter_unpack(">II", entries[: len(entries) // 8 * 8]):
            seconds = ticks / (int.from_bytes(scale[1]) or 1)
            durations += [seconds] * min(repeats, count - len(durations))
    return durations + [None] * (count - len(durations))


def _deep_frame(data: bytes, frame: int, count: int) -> Array:
    # The imagecodecs of Python 3.11 corrupts memory when it is asked for one frame.
    takes_index = count == 1 or hasattr(imagecodecs(), "avif_info")
    pixels: Array = imagecodecs().avif_decode(
        data, index=frame if takes_index else None, numthreads=thread_count()
    )
    return pixels if takes_index else pixels[frame]


def _clean_aperture(pixels: Array, box: bytes | None) -> Array:
    """Crops to a `clap` box, which gives a size and its centre's offset from the picture's."""
    numbers = struct.unpack(">IIIIiIiI", box) if box else (0, 0)
    if not all(numbers[1::2]):
        return pixels
    width, height, right, down = map(Fraction, numbers[::2], numbers[1::2])
    left, top = (pixels.shape[1] - width) / 2 + right, (pixels.shape[0] - height) / 2 + down
    cropped = pixels[max(int(top), 0) :, max(int(left), 0) :][: int(height), : int(width)]
    return cropped if cropped.size else pixels


def encode(file: BinaryIO, raster: Raster, later: Iterator[Raster]) -> None:
    frames, metadata = [raster, *later], raster.metadata
    if raster.pixels.dtype == np.uint8:
        first, *others = (PIL.Image.fromarray(frame.pixels) for frame in frames)
        first.save(
            file,
            "AVIF",
            save_all=True,
            append_images=others,
            duration=[max(1, round(1000 * frame.seconds)) for frame in frames],
            quality=raster.quality,
            speed=_SPEED,
            subsampling="4:4:4" if raster.pixels.ndim == 3 else "4:0:0",
            icc_profile=metadata.profile,
            # On finding that tag Pillow rewrites the block, and spoils text and the maker's note.
            exif=exif.without_orientation(metadata.exif),
            xmp=metadata.xmp,
        )
        return
    if metadata.profile and not hasattr(imagecodecs(), "avif_info"):
        raise OSError("12-bit AVIF with a profile needs Python 3.12 or newer; choose depth 8")
    settings: dict[str, object] = {"iccprofile": metadata.profile} if metadata.profile else {}
    if raster.codes:
        settings = {"primaries": raster.codes[0], "transfer": raster.codes[1]}
        settings |= {"matrix": yuv.BT_2020} if raster.quality < 100 else {}  # else it stays RGB
    stack = [from_unit(to_unit(np.atleast_3d(each.pixels)), UINT16, (0, 4095)) for each in frames]
    samples = np.stack(stack) if len(stack) > 1 else stack[0]
    data = imagecodecs().avif_encode(
        samples,
        raster.quality,
        speed=_SPEED,
        bitspersample=12,
        numthreads=thread_count(),
        **settings,
    )
    seconds = [each.seconds for each in frames]
    file.write(_with_metadata(data, metadata.exif, metadata.xmp, seconds, raster.peak_nits))


def _with_metadata(
    data: bytes, exif: bytes | None, xmp: bytes | None, seconds: Sequence[float], peak_nits: int
) -> bytes:
    """Adds tags, durations and the peak to a deep AVIF, since its library takes none.

    The layouts are those of libavif: 16-bit numbers of items, 32-bit offsets, 64-bit times.
    """
    *header, (_, samples) = inner(data)
    blocks = {b"ExifExif\0": exif and bytes(4) + exif, b"mimeXMP\0application/rdf+xml\0": xmp}
    items = {kind: content for kind, content in blocks.items() if content}
    tags = b"".join(items.values())
    ends = [round(_TICKS * end) for end in itertools.accumulate(seconds, initial=0.0)]
    ticks = [max(end - start, 1) for start, end in itertools.pairwise(ends)]

    def written(start: int) -> bytes:
        """`start` is where the tags will lie, with the samples after them."""
        shift = start + len(tags) - (len(data) - len(samples))
        writer = _Writer(items, ticks, start, shift, peak_nits)
        return b"".join(itertools.starmap(writer.box, header))

    return written(len(written(len(data))) + 8) + packed(b"mdat", tags + samples)


class _Writer(NamedTuple):
    items: dict[bytes, bytes]  # the tags, by each one's type, name and any media type
    ticks: list[int]
    start: int
    shift: int  # of the samples
    peak_nits: int

    def box(self, name: bytes, content: bytes) -> bytes:
        if name in _CONTAINERS:
            content = b"".join(itertools.starmap(self.box, inner(content)))
        if name == b"trak" and self.items:  # an animation's readers look for its tags here
            handler = packed(b"hdlr", bytes(8) + b"pict" + bytes(13))
            content += packed(b"meta", self._meta(bytes(4) + handler))
        elif name == b"meta":
            content = self._meta(content)
        elif name == b"stco":
            offsets = (each + self.shift for (each,) in struct.iter_unpack(">I", content[8:]))
            content = content[:8] + b"".join(each.to_bytes(4) for each in offsets)
        elif name == b"stts":
            rows = (struct.pack(">II", 1, each) for each in self.ticks)
            content = struct.pack(">4xI", len(self.ticks)) + b"".join(rows)
        elif name == b"mvhd":  # its duration is endless
            content = content[:20] + _TICKS.to_bytes(4) + content[24:]
        elif name == b"mdhd":
            content = content[:20] + struct.pack(">IQ", _TICKS, sum(self.ticks)) + content[32:]
        elif name == b"elst":
            content = content[:8] + sum(self.ticks).to_bytes(8) + content[16:]
        return packed(name, content)

    def _meta(self, content: bytes) -> bytes:
        boxes = dict(inner(content[4:]))
        listed = struct.iter_unpack(">H4xII", boxes.get(b"iloc", b"")[8:])
        places = [(number, offset + self.shift, size) for number, offset, size in listed]
        infos, links = boxes.get(b"iinf", b"")[6:], boxes.get(b"iref", b"")[4:]
        offset = self.start
        for number, (kind, block) in enumerate(self.items.items(), len(places) + 1):
            places.append((number, offset, len(block)))
            offset += len(block)
            infos += packed(b"infe", struct.pack(">B3xH2x", 2, number) + kind)
            if b"pitm" in boxes:
                links += packed(b"cdsc", struct.pack(">HH", number, 1) + boxes[b"pitm"][4:])
        rows = (struct.pack(">H2xHII", number, 1, *extent) for number, *extent in places)
        boxes[b"iloc"] = struct.pack(">4xBxH", 0x44, len(places)) + b"".join(rows)
        boxes[b"iinf"] = struct.pack(">4xH", len(places)) + infos
        boxes |= {b"iref": bytes(4) + links} if links else {}
        if self.peak_nits and b"iprp" in boxes:
            peak = packed(b"clli", struct.pack(">HH", self.peak_nits, 0))
            boxes[b"iprp"] = _with_property(boxes[b"iprp"], peak)
        return content[:4] + b"".join(itertools.starmap(packed, boxes.items()))


def _with_property(content: bytes, box: bytes) -> bytes:
    """Gives it to the first item, which is the picture."""
    (_, properties), (_, links) = inner(content)
    count, number = links[10], len([*inner(properties)]) + 1
    links = links[:10] + bytes([count + 1, *links[11:][:count], number]) + links[11 + count :]
    return packed(b"ipco", properties + box) + packed(b"ipma", links)
