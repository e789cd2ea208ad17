"""Photoshop's image resources, which JPEG, TIFF and PSD files hold, and the IPTC among them."""

import struct
from collections import defaultdict
from collections.abc import Iterator

from culens.files.metadata.xmp import Property

RESOLUTION, IPTC, PROFILE, EXIF, XMP = 0x03ED, 0x0404, 0x040F, 0x0422, 0x0424
_THUMBNAILS = (0x0409, 0x040C)
_PATHS = range(2000, 3000)
# IPTC's fields, and their equals in XMP by the IPTC Photo Metadata Standard.
_FIELDS = {
    5: ("dc:title", "Alt"),
    10: ("photoshop:Urgency", ""),
    15: ("photoshop:Category", ""),
    20: ("photoshop:SupplementalCategories", "Bag"),
    25: ("dc:subject", "Bag"),
    40: ("photoshop:Instructions", ""),
    55: ("photoshop:DateCreated", ""),
    80: ("dc:creator", "Seq"),
    85: ("photoshop:AuthorsPosition", ""),
    90: ("photoshop:City", ""),
    92: ("Iptc4xmpCore:Location", ""),
    95: ("photoshop:State", ""),
    100: ("Iptc4xmpCore:CountryCode", ""),
    101: ("photoshop:Country", ""),
    103: ("photoshop:TransmissionReference", ""),
    105: ("photoshop:Headline", ""),
    110: ("photoshop:Credit", ""),
    115: ("photoshop:Source", ""),
    116: ("dc:rights", "Alt"),
    120: ("dc:description", "Alt"),
    122: ("photoshop:CaptionWriter", ""),
}
_VERSION, _DATE, _TIME = 0, 55, 60


def split(resources: bytes) -> tuple[dict[int, bytes], bytes | None]:
    """The resources that culens reads, by number, and the others joined, without thumbnails."""
    known, rest = {}, b""
    for number, content, whole in _resources(resources):
        if number in (RESOLUTION, IPTC, PROFILE, EXIF, XMP):
            known[number] = content
        elif number not in _THUMBNAILS:
            rest += whole
    return known, rest or None


def joined(iptc: bytes | None, rest: bytes | None) -> bytes:
    if not iptc:
        return rest or b""
    start = struct.pack(">4sH2xI", b"8BIM", IPTC, len(iptc))
    return start + iptc + bytes(len(iptc) % 2) + (rest or b"")


def has_paths(resources: bytes | None) -> bool:
    return any(number in _PATHS for number, _, _ in _resources(resources or b""))


def iptc_as_xmp(iptc: bytes) -> tuple[list[Property], bool]:
    """The fields that have an equivalent in XMP, and whether every field has one."""
    fields, offset, encoding = defaultdict(list), 0, None
    while iptc[offset : offset + 1] == b"\x1c" and offset + 5 <= len(iptc):
        record, number, size = struct.unpack_from(">BBH", iptc, offset + 1)
        content = iptc[offset + 5 : (offset := offset + 5 + size)]
        if (record, number, content) == (1, 90, b"\x1b%G"):
            encoding = "utf-8"
        elif record == 2 and number != _VERSION:
            fields[number].append(decoded_text(content, encoding))
    if dates := fields.get(_DATE):
        date, time = dates[0], fields.pop(_TIME, [""])[0]
        zone = f"{time[6:9]}:{time[9:]}" if time[6:] else ""
        clock = f"T{time[:2]}:{time[2:4]}:{time[4:6]}{zone}" if time else ""
        fields[_DATE] = [f"{date[:4]}-{date[4:6]}-{date[6:]}{clock}"]
    properties = [
        Property(name, container, values if container in ("Bag", "Seq") else [", ".join(values)])
        for number, (name, container) in _FIELDS.items()
        if (values := fields.get(number))
    ]
    return properties, fields.keys() <= _FIELDS.keys() and not iptc[offset:].strip(b"\0")


def decoded_text(content: bytes, encoding: str | None = None) -> str:
    """Comments and IPTC seldom name their encoding: new ones are UTF-8, and old ones Latin-1."""
    try:
        return content.decode("utf-8", "replace" if encoding else "strict").rstrip("\0")
    except UnicodeDecodeError:
        return content.decode("latin-1").rstrip("\0")


def _resources(data: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Each one's number, its content, and the whole of it."""
    offset = 0
    while data[offset : offset + 4] == b"8BIM" and offset + 12 <= len(data):
        start = offset + 10 + (data[offset + 6] + 2) // 2 * 2
        size = int.from_bytes(data[start - 4 : start])
        end = start + size + size % 2
        whole = data[offset:end].ljust(min(end, len(data) + 1) - offset, b"\0")
        yield int.from_bytes(data[offset + 4 : offset + 6]), data[start : start + size], whole
        offset = end
