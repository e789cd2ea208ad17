"""Checksums of a file's picture that leave out its tags, so that retagging keeps them.

Nothing is decoded, so no library's version changes them. Saved edits are named after them: a
change to what a format's function yields needs a migration.
"""

import hashlib
import io
import math
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from culens.files.codecs.boxes import boxes, inner
from culens.files.reading import is_named_raw
from culens.files.video_kinds import is_video

Blocks = Iterator[bytes]

_KEY_BYTES = _BLOCK_BYTES = 2**15
_VIDEO_BYTES = 2**25  # with its length in seconds, since a film may be many gigabytes
_SUBFILE_TYPE, _WIDTH, _SUBDIRECTORIES, _PANASONIC_DATA = 254, 256, 330, 280
_OFFSETS_AND_SIZES = (273, 279), (324, 325)  # of strips, and of tiles
_TIFF_NUMBERS = {3: "H", 4: "I", 13: "I", 16: "Q", 18: "Q"}


def content_key(path: Path) -> str:
    """Of the picture's first bytes, to look it up quickly. Raises OSError."""
    return _checksum(path, _KEY_BYTES)[:12]


def content_digest(path: Path) -> str:
    """Tells any two pictures apart. Raises OSError."""
    return _checksum(path, 2**63)[:24]


def _checksum(path: Path, most: int) -> str:
    with path.open("rb") as file:
        start = file.read(16)
        picture = next((own for mark, own in _FORMATS if re.match(mark, start, re.DOTALL)), None)
        with suppress(Exception):  # a damaged file counts whole
            blocks = _video(path) if is_video(path) else picture and picture(file, path)
            if blocks and (checksum := _hashed(blocks, most)):
                return checksum
        return _hashed(_span(file, 0), most) or hashlib.sha256().hexdigest()


def _hashed(blocks: Blocks, most: int) -> str:
    """Empty without any bytes."""
    digest, left = hashlib.sha256(), most
    for block in blocks:
        digest.update(block[:left])
        if (left := left - len(block)) <= 0:
            break
    return digest.hexdigest() if left < most else ""


def _span(file: BinaryIO, start: int, size: float = math.inf) -> Blocks:
    file.seek(start)
    while block := file.read(int(min(size, _BLOCK_BYTES))):
        size -= len(block)
        yield block


def _unpack(file: BinaryIO, layout: str) -> tuple[int, ...]:
    return struct.unpack(layout, file.read(struct.calcsize(layout)))


def _jpeg(file: BinaryIO, path: Path) -> Blocks:
    """Its tables and scans, without what follows its end."""
    file.seek(2)
    while (marker := _unpack(file, ">H")[0]) != 0xFFDA:
        if marker >> 8 != 0xFF or marker & 0xFF in (0x00, 0xFF):  # a stray byte
            file.seek(-1, io.SEEK_CUR)
            continue
        content = file.read(max(_unpack(file, ">H")[0] - 2, 0))
        if marker < 0xFFE0:
            yield content
    last = b""
    for block in _span(file, file.tell()):
        if (end := (last + block).find(b"\xff\xd9")) >= 0:
            yield block[: end + 2 - len(last)]
            return
        yield block
        last = block[-1:]


def _png(file: BinaryIO, path: Path) -> Blocks:
    start, name = 8, b""
    while name != b"IEND":
        file.seek(start)
        size, name = struct.unpack(">I4s", file.read(8))
        if name in (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"fdAT"):
            yield from _span(file, start + 8, size)
        start += size + 12


def _webp(file: BinaryIO, path: Path) -> Blocks:
    start = file.seek(12)
    while len(header := file.read(8)) == 8:
        name, size = struct.unpack("<4sI", header)
        if name in (b"VP8 ", b"VP8L", b"ALPH", b"ANMF"):
            yield from _span(file, start + 8, size)
        start = file.seek(start + 8 + size + size % 2)


def _gif(file: BinaryIO, path: Path) -> Blocks:
    """Its colour tables and pictures. Tags are extensions."""

    def with_table(descriptor: bytes, flags: int) -> bytes:
        return descriptor + file.read((flags >> 7) * 6 << (flags & 7))

    def data() -> bytes:
        return b"".join(iter(lambda: file.read(file.read(1)[0]), b""))

    file.seek(6)
    yield with_table((screen := file.read(7))[:4], screen[4])
    while (kind := file.read(1)) in (b"!", b","):
        if kind == b",":
            yield with_table(descriptor := file.read(9), descriptor[8]) + file.read(1) + data()
        else:
            file.read(1)
            data()


def _tiff(file: BinaryIO, path: Path) -> Blocks:
    """All pages but previews. Of a raw file only the largest, which is the sensor's."""
    pages = (page for page in _pages(file) if not page.get(_SUBFILE_TYPE, (0,))[0] & 1)

    def spans(page: dict[int, tuple[int, ...]]) -> list[tuple[int, float]]:
        if is_named_raw(path) and _PANASONIC_DATA in page and _WIDTH not in page:
            return [(page[_PANASONIC_DATA][0], math.inf)]
        listed = ([page.get(tag, ()) for tag in tags] for tags in _OFFSETS_AND_SIZES)
        return [span for offsets, sizes in listed for span in zip(offsets, sizes, strict=False)]

    def size(page: dict[int, tuple[int, ...]]) -> float:
        return sum(each for _, each in spans(page))

    for page in [max(pages, key=size)] if is_named_raw(path) else pages:
        yield repr(page.get(_WIDTH)).encode() if size(page) else b""
        for span in spans(page):
            yield from _span(file, *span)


def _pages(file: BinaryIO) -> Iterator[dict[int, tuple[int, ...]]]:
    """The tags that locate each directory's pixels."""
    file.seek(0)
    order = "<" if file.read(2) == b"II" else ">"
    count, word = "QQ" if _unpack(file, order + "H") == (43,) else "HI"
    file.seek(word_size := struct.calcsize(order + word))
    row, wanted = f"{order}HH{word}{word_size}s", {_SUBFILE_TYPE, _WIDTH, _SUBDIRECTORIES}
    wanted.update(*_OFFSETS_AND_SIZES, [_PANASONIC_DATA])
    starts, seen = [*_unpack(file, order + word)], {0}
    while starts:
        if (start := starts.pop()) in seen:
            continue
        seen.add(file.seek(start))
        rows = file.read(_unpack(file, order + count)[0] * struct.calcsize(row))
        starts += _unpack(file, order + word)
        page = {}
        for tag, kind, length, value in struct.iter_unpack(row, rows):
            if tag in wanted and kind in _TIFF_NUMBERS:
                size = struct.calcsize(layout := f"{order}{length}{_TIFF_NUMBERS[kind]}")
                if size > word_size:
                    value = b"".join(_span(file, struct.unpack(order + word, value)[0], size))
                page[tag] = struct.unpack_from(layout, value)
        starts += page.get(_SUBDIRECTORIES, ())
        yield page


def _boxed(file: BinaryIO, path: Path) -> Blocks:
    """JPEG XL's and JPEG 2000's code streams, and a CR3 file's data."""
    for name, size in boxes(file):
        if name in (b"jxlc", b"jxlp", b"jp2c", b"mdat"):
            numbered = 4 * (name == b"jxlp")
            yield from _span(file, file.tell() + numbered, size - numbered)


def _heif(file: BinaryIO, path: Path) -> Blocks:
    """The items that are coded pictures. Tags are items in the same box."""
    size = next(size for name, size in boxes(file) if name == b"meta")
    meta = dict(inner(file.read(size)[4:]))
    coded = re.findall(rb"infe\x02...(..)..(?:av01|hvc1|avc1|jpeg)", meta[b"iinf"], re.DOTALL)
    places, items = io.BytesIO(meta[b"iloc"]), {}

    def number(size: int) -> int:
        return int.from_bytes(places.read(size))

    version, sizes = number(4) >> 24, number(2)
    offset_size, size_size, base_size, index_size = (sizes >> at & 15 for at in (12, 8, 4, 0))
    for _ in range(min(number(wide := 4 if version > 1 else 2), 2**16)):
        item, _, base = number(wide), number(4 if version else 2), number(base_size)
        fields = index_size if version else 0, offset_size, size_size
        extents = [[*map(number, fields)] for _ in range(number(2))]
        items[item] = [(base + offset, size) for _, offset, size in extents]
    for item in sorted(map(int.from_bytes, coded)):
        for span in items[item]:
            yield from _span(file, *span)


def _exr(file: BinaryIO, path: Path) -> Blocks:
    """The table of offsets follows the headers, and the first offset is the table's end."""

    def text() -> bytes:
        return b"".join(iter(lambda: bytes(_unpack(file, "B")), b"\0"))

    file.seek(4)
    has_parts = _unpack(file, "<I")[0] & 0x1000
    while text() or (has_parts and text()):
        text()
        file.seek(_unpack(file, "<I")[0], io.SEEK_CUR)
    yield from _span(file, _unpack(file, "<Q")[0])


def _psd(file: BinaryIO, path: Path) -> Blocks:
    file.seek(26)
    for _ in "colour table", "resources":
        file.seek(_unpack(file, ">I")[0], io.SEEK_CUR)
    return _span(file, file.tell())


def _fuji(file: BinaryIO, path: Path) -> Blocks:
    file.seek(100)
    return _span(file, *_unpack(file, ">II"))


def _minolta(file: BinaryIO, path: Path) -> Blocks:
    file.seek(4)
    return _span(file, 8 + _unpack(file, ">I")[0])


def _crw(file: BinaryIO, path: Path) -> Blocks:
    """The file ends with the offset of its directory."""
    file.seek(2)
    (heap,) = _unpack(file, "<I")
    file.seek(-4, io.SEEK_END)
    file.seek(heap + _unpack(file, "<I")[0])
    records = [_unpack(file, "<HII") for _ in range(_unpack(file, "<H")[0])]
    return next(_span(file, heap + at, size) for tag, size, at in records if tag == 0x2005)


def _commented(file: BinaryIO, path: Path) -> Blocks:
    """PNM's comments follow its first line."""
    file.seek(0)
    header = re.match(rb"P.\s*(#.*\s+)*", file.read(_BLOCK_BYTES))
    return _span(file, header.end() if header else 0)


def _video(path: Path) -> Blocks:
    from culens.files.video.container import open_container, picture_stream

    with open_container(path) as container:
        size = 0
        for packet in container.demux(picture_stream(container)):
            yield bytes(packet)
            if (size := size + packet.size) > _VIDEO_BYTES:
                yield b"%d" % round((container.duration or 0) / 1e6)
                return


_FORMATS: tuple[tuple[bytes, Callable[[BinaryIO, Path], Blocks]], ...] = (
    (rb"\xff\xd8\xff", _jpeg),
    (rb"\x89PNG", _png),
    (rb"RIFF....WEBP", _webp),
    (rb"GIF8", _gif),
    (rb"II....HEAPCCDR", _crw),
    (rb"II[*+RU]|MM(\0[*+]|OR)", _tiff),
    (rb"\0\0\0\x0c(JXL|jP ) |....ftypcrx", _boxed),
    (rb"....ftyp", _heif),
    (rb"v/1\x01", _exr),
    (rb"8BPS", _psd),
    (rb"FUJIFILM", _fuji),
    (rb"\0MRM", _minolta),
    (rb"P[1-6]\s", _commented),
)
