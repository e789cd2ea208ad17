"""The chunks of a PNG file, and the metadata in them."""

import contextlib
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from zlib_ng.zlib_ng import crc32

from culens.files.metadata import exif, photoshop
from culens.files.metadata.record import Extras, FileMetadata

SIGNATURE = b"\x89PNG\r\n\x1a\n"
METRES_PER_INCH = 0.0254
_TEXT = (b"tEXt", b"zTXt", b"iTXt")
_XMP_KEY = "XML:com.adobe.xmp"
_RAW_PROFILE = "Raw profile type "  # ImageMagick's way, which ExifTool and exiv2 follow
_MOST_TEXT_BYTES = 64 * 2**20

Named = dict[bytes, bytes | memoryview]  # the content of each name's first chunk


class Chunk(NamedTuple):
    name: bytes
    content: bytes | memoryview
    is_sound: bool = True  # its checksum is right

    def parts(self) -> tuple[bytes, bytes | memoryview, bytes]:
        checksum = crc32(self.content, crc32(self.name))
        return struct.pack(">I4s", len(self.content), self.name), self.content, checksum.to_bytes(4)

    def packed(self) -> bytes:
        return b"".join(self.parts())


class _Translated(str):
    """A keyword whose text names its language."""

    language = b""  # the language tag, a null byte, and the keyword in that language


@dataclass(frozen=True)
class PngExtras(Extras):
    chunks: tuple[Chunk, ...]  # unknown ones that are marked as safe to copy

    def names(self) -> Iterator[str]:
        return (f"the PNG chunk {chunk.name.decode('latin-1')}" for chunk in self.chunks)


def chunks_of(data: bytes | memoryview) -> Iterator[Chunk]:
    """Ends with IEND, or before a chunk that is cut off."""
    offset, view = len(SIGNATURE), memoryview(data)
    while offset + 12 <= len(data):
        length, name = struct.unpack_from(">I4s", data, offset)
        end = offset + 8 + length
        if end + 4 > len(data) or not name.isalpha():
            return
        is_sound = crc32(view[offset + 4 : end]) == int.from_bytes(view[end : end + 4])
        yield Chunk(name, view[offset + 8 : end], is_sound)
        if name == b"IEND":
            return
        offset = end + 4


def _inflated(content: bytes) -> bytes:
    """Raises zlib.error, also past a limit that no real text or profile reaches."""
    inflater = zlib.decompressobj()
    result = inflater.decompress(content, _MOST_TEXT_BYTES)
    if not inflater.eof:
        raise zlib.error("cut off or too long")
    return result


def read_metadata(chunks: list[Chunk], named: Named) -> tuple[dict[str, Any], set[bytes]]:
    """Fields for a decoder's result, and the names of the chunks that cannot be parsed."""
    fields: dict[str, Any] = {"text": ()}
    unparsed, unknown = set(), []
    for chunk in chunks:
        name, content, _ = chunk
        try:
            if name in _TEXT:
                found = _read_text(chunk)
                fields |= found | {"text": fields["text"] + found.get("text", ())}
            elif name == b"iCCP":
                fields["profile"] = _inflated(bytes(content).partition(b"\0")[2][1:])
            elif name == b"pHYs":
                across, down, is_metric = struct.unpack(">IIB", content)
                fields["pixel_aspect"] = down / across if across else 1.0
                if is_metric:
                    fields["resolution"] = across * METRES_PER_INCH, down * METRES_PER_INCH
            elif name[:1].islower() and name[3:].islower() and name != b"eXIf":
                unknown.append(Chunk(name, bytes(content)))
        except (ValueError, IndexError, struct.error, zlib.error):
            unparsed.add(name)
    with contextlib.suppress(KeyError, ValueError, ZeroDivisionError):
        if (scale := bytes(named[b"sCAL"])).startswith(b"\1"):
            across, down = (METRES_PER_INCH / float(side) for side in scale[1:].split(b"\0"))
            fields |= {"resolution": (across, down), "is_measured": True}
    block = bytes(named[b"eXIf"]) if b"eXIf" in named else fields.get("exif")
    fields |= {"exif": block, "orientation": exif.orientation(block)}
    fields.setdefault("resolution", exif.resolution(block))
    return fields | {"extras": PngExtras(tuple(unknown))}, unparsed


def _read_text(chunk: Chunk) -> dict[str, Any]:
    """The fields of FileMetadata that a chunk of text gives. Raises ValueError or zlib.error."""
    name, _, content = bytes(chunk.content).partition(b"\0")
    key = name.decode("latin-1")
    if chunk.name == b"zTXt":
        content = _inflated(content[1:])
    elif chunk.name == b"iTXt":
        language, translation, text = content[2:].split(b"\0", 2)
        key = _Translated(key)
        key.language = language + b"\0" + translation
        content = _inflated(text) if content[0] else text
    if key == _XMP_KEY:
        return {"xmp": content}
    kind = key.removeprefix(_RAW_PROFILE).lower()
    if not key.startswith(_RAW_PROFILE) or kind not in ("exif", "app1", "xmp", "iptc", "8bim"):
        text_encoding = "utf-8" if chunk.name == b"iTXt" else "latin-1"
        return {"text": ((key, content.decode(text_encoding, "replace")),)}
    block = bytes.fromhex(content[1:].split(b"\n", 2)[2].decode())
    if block.startswith(b"8BIM"):
        known, rest = photoshop.split(block)
        return {"iptc": known.get(photoshop.IPTC), "photoshop": rest}
    if kind == "app1":
        kind = "xmp" if block.startswith(b"http:") else "exif"
        block = block.partition(b"\0")[2] if kind == "xmp" else block
    return {"iptc" if kind == "8bim" else kind: block}


def metadata_chunks(metadata: FileMetadata) -> Iterator[Chunk]:
    if metadata.profile:
        yield Chunk(b"iCCP", b"ICC Profile\0\0" + zlib.compress(metadata.profile))
    yield from _scale_chunks(metadata)
    if metadata.exif:
        yield Chunk(b"eXIf", metadata.exif)
    if metadata.xmp:
        yield Chunk(b"iTXt", _XMP_KEY.encode() + bytes(5) + metadata.xmp)
    if block := photoshop.joined(metadata.iptc, metadata.photoshop):
        lines = f"\nIPTC profile\n{len(block):8}\n{block.hex(chr(10), -36)}\n"
        yield Chunk(b"zTXt", f"{_RAW_PROFILE}iptc\0\0".encode() + zlib.compress(lines.encode()))
    for key, text in metadata.text:
        name = key.encode("latin-1", "replace")[:79]
        language = key.language if isinstance(key, _Translated) else b"\0"
        if max(text, default="") <= "\xff" and language == b"\0":
            yield Chunk(b"tEXt", name + b"\0" + text.encode("latin-1"))
        else:
            yield Chunk(b"iTXt", name + bytes(3) + language + b"\0" + text.encode(errors="replace"))
    if isinstance(metadata.extras, PngExtras):
        yield from metadata.extras.chunks


def _scale_chunks(metadata: FileMetadata) -> Iterator[Chunk]:
    per_metre = [dots / METRES_PER_INCH for dots in metadata.resolution or ()]
    if per_metre and all(500 <= dots < 2**31 for dots in per_metre):
        yield Chunk(b"pHYs", struct.pack(">IIB", *map(round, per_metre), 1))
        return
    if metadata.pixel_aspect != 1:
        yield Chunk(b"pHYs", struct.pack(">IIB", 10**6, round(10**6 * metadata.pixel_aspect), 0))
    if per_metre:  # whole pixels to the metre would not be exact
        yield Chunk(b"sCAL", b"\1%.9g\0%.9g" % (1 / per_metre[0], 1 / per_metre[1]))
