"""TIFF's image file directories (IFDs) of tags, of which EXIF is made too.

Values stay the bytes that they were, so a tag that nobody knows comes through unchanged.
"""

import contextlib
import io
import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from mmap import mmap
from typing import BinaryIO, NamedTuple

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, UTF8 = 1, 2, 3, 4, 5, 7, 129
EXIF, GPS, INTEROP, MAKER_NOTE = 0x8769, 0x8825, 0xA005, 0x927C
_CODES = dict(enumerate(["B", "B", "H", "I", "II", "b", "B", "h", "i", "ii", "f", "d", "I"], 1))
_CODES |= {16: "Q", 17: "q", 18: "Q", 129: "B"}
_INNER = {0: (EXIF, GPS), EXIF: (INTEROP,)}


def size_of(kind: int) -> int:
    """Of one value. Raises ValueError for an unknown kind."""
    if kind not in _CODES:
        raise ValueError("an unknown kind of value")
    return struct.calcsize("<" + _CODES[kind])


class Entry(NamedTuple):
    kind: int
    value: bytes
    offset: int = 0  # set for a maker's note, which must stay there

    @property
    def length(self) -> int:
        return len(self.value) // size_of(self.kind)

    @property
    def is_legible(self) -> bool:
        """Whether it is text or a few numbers, which cannot be a picture whatever the tag means."""
        if self.kind in (ASCII, UTF8):
            return not re.search(rb"[\x01-\x08\x0e-\x1a]", self.value)
        return self.length <= (4 if self.kind in (BYTE, UNDEFINED) else 16)


def text(value: str) -> Entry:
    return Entry(ASCII, value.encode() + b"\0")


@dataclass
class Directory:
    order: str = "<"
    entries: dict[int, Entry] = field(default_factory=dict)
    inner: dict[int, "Directory"] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.entries or self.inner)

    def __getitem__(self, tag: int) -> "Directory":
        """An inner directory. Changes to one that is absent go nowhere."""
        return self.inner.get(tag, Directory(self.order))

    def nested(self) -> Iterator["Directory"]:
        """Itself and all that are in it."""
        yield self
        for each in self.inner.values():
            yield from each.nested()

    def value(self, tag: int) -> bytes:
        return self.entries[tag].value if tag in self.entries else b""

    def number(self, tag: int) -> float | None:
        if not (entry := self.entries.get(tag)) or not entry.length:
            return None
        first, *rest = struct.unpack_from(self.order + _CODES[entry.kind], entry.value)
        return float(first) if not rest else first / rest[0] if rest[0] else 0.0

    def numbers(self, tag: int) -> list[float]:
        """Of a tag that holds no fractions."""
        entry = self.entries.get(tag, Entry(BYTE, b""))
        return [
            each[0] for each in struct.iter_unpack(self.order + _CODES[entry.kind], entry.value)
        ]

    def put(self, tag: int, kind: int, *numbers: float) -> None:
        if kind == RATIONAL:
            ratios = (
                Fraction(n).limit_denominator(max(1, int(2**31 / max(n, 1)))) for n in numbers
            )
            pairs = ((min(ratio.numerator, 2**32 - 1), ratio.denominator) for ratio in ratios)
            value = b"".join(struct.pack(self.order + "II", *pair) for pair in pairs)
        else:
            value = struct.pack(self.order + _CODES[kind] * len(numbers), *numbers)
        self.entries[tag] = Entry(kind, value)


class Reader:
    """Raises ValueError or struct.error where there is no directory. Skips a damaged tag."""

    def __init__(self, data: bytes | mmap) -> None:
        if data[:2] not in (b"II", b"MM"):
            raise ValueError("no byte order")
        self._data, self.order = data, "<" if data[:2] == b"II" else ">"
        self._count, self._word = _layouts(self.order, is_big=data[2:4] in (b"+\0", b"\0+"))
        self.first: int = self._word.unpack_from(data, self._word.size)[0]
        self.spans: list[slice] = []  # the bytes of every directory and value read so far
        self.following = 0  # the directory after the outermost one that was read last

    def directory(
        self, start: int, is_wanted: Callable[[int], bool] = lambda tag: True, parent: int = 0
    ) -> Directory:
        data, word, found = self._data, self._word, Directory(self.order)
        row = struct.Struct(f"{self.order}HH{word.format[1]}{word.size}s")
        first = start + self._count.size
        end = first + self._count.unpack_from(data, start)[0] * row.size
        if end > len(data):
            raise ValueError("a directory is cut off")
        for tag, kind, count, value in row.iter_unpack(data[first:end]):
            if kind not in _CODES or not is_wanted(tag):
                continue
            size, (offset,) = count * size_of(kind), word.unpack(value)
            if size <= word.size:
                found.entries[tag] = Entry(kind, value[:size])
            elif offset + size <= len(data):
                self.spans.append(slice(offset, offset + size))
                found.entries[tag] = Entry(kind, data[self.spans[-1]], offset * (tag == MAKER_NOTE))
        for tag in found.entries.keys() & {EXIF, GPS, INTEROP}:
            place = found.number(tag)
            del found.entries[tag]
            if place and tag in _INNER.get(parent, ()) and 0 < place < len(data) - 8:
                with contextlib.suppress(ValueError):
                    found.inner[tag] = self.directory(int(place), parent=tag)
        self.spans.append(slice(start, end + word.size))
        self.following = word.unpack(data[end : end + word.size].ljust(word.size, b"\0"))[0]
        return found


def block_of(main: Directory, fixed: bytes = b"") -> bytes:
    """A header and the directories, laid around `fixed`: the bytes that keep their offsets."""
    header = (b"II*\0" if main.order == "<" else b"MM\0*") + struct.pack(main.order + "I", 8)
    file, cursor = io.BytesIO(header + fixed[8:]), 8
    note = main[EXIF].entries.get(MAKER_NOTE)
    # A note may begin with zeros of its own.
    taken_from = min(len(fixed) - len(fixed.lstrip(b"\0")), note.offset if note else 0)

    def place(size: int) -> int:
        nonlocal cursor
        start = max(cursor, len(fixed)) if cursor + size > taken_from else cursor
        start += start % 2
        cursor = start + size
        return start

    first = write_directory(file, main, place)
    file.seek(4)
    file.write(struct.pack(main.order + "I", first))
    return file.getvalue()


def write_directory(
    file: BinaryIO, directory: Directory, place: Callable[[int], int], is_big: bool = False
) -> int:
    """Returns the directory's offset. `place(size)` reserves bytes and gives their even offset."""
    count, word = _layouts(directory.order, is_big)
    tags = sorted({*directory.entries, *directory.inner})
    start = place(count.size + len(tags) * (4 + 2 * word.size) + word.size)
    rows = count.pack(len(tags))
    for tag in tags:
        if tag in directory.inner:
            offset = write_directory(file, directory.inner[tag], place, is_big)
            entry = Entry(16 if is_big else LONG, word.pack(offset))
        else:
            entry = directory.entries[tag]
        value = entry.value.ljust(word.size, b"\0")
        if len(value) > word.size:
            value = word.pack(file.seek(entry.offset or place(len(value))))
            file.write(entry.value)
        rows += struct.pack(directory.order + "HH", tag, entry.kind)
        rows += word.pack(entry.length) + value
    file.seek(start)
    file.write(rows + word.pack(0))
    return start


def _layouts(order: str, is_big: bool) -> tuple[struct.Struct, struct.Struct]:
    """The formats of a directory's count of entries, and of an offset."""
    count, word = ("Q", "Q") if is_big else ("H", "I")
    return struct.Struct(order + count), struct.Struct(order + word)
