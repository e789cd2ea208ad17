"""Photoshop's image resources, which JPEG, TIFF and PSD files hold, and the IPTC among them."""

import struct
from collections import defaultdict
from collections.abc import Iterator

from culens.files.metadata.privacy import Unwanted, decoded_text
from culens.files.metadata.xmp import Property

RESOLUTION, IPTC, PROFILE, EXIF, XMP = 0x03ED, 0x0404, 0x040F, 0x0422, 0x0424
_THUMBNAILS = (0x0409, 0x040C)
_PATHS = range(2000, 3000)
_OWN = (*range(1000, 1100), 3000, 8000, 10000)  # Photoshop's settings; others are from plug-ins
_WORDS = (0x03F0, 0x040B)  # a caption and a web address
_STALE = (0x0423, 0x0425)  # more EXIF, and a digest of the IPTC
_MOST_SETTING_BYTES = 128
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
XMP_NAMES = tuple(name for name, _ in _FIELDS.values())
_NAMES = {number: name for number, (name, _) in _FIELDS.items()}
_NAMES |= {26: "ContentLocationCode", 27: "ContentLocationName"}
_PREVIEWS = (125, 200, 201, 202)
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


def without_opaque(resources: bytes | None) -> tuple[bytes | None, list[str]]:
    """Only paths, words and small settings, and the names of the unknown resources."""
    kept, names = b"", []
    for number, content, whole in _resources(resources or b""):
        is_setting = number in _OWN and number not in _STALE and len(content) <= _MOST_SETTING_BYTES
        if is_setting or number in _PATHS or number in _WORDS:
            kept += whole
        elif number not in _OWN:
            names.append(f"the Photoshop resource {number}")
    return kept or None, names


def without(resources: bytes | None, is_unwanted: Unwanted) -> bytes | None:
    kept = (
        whole
        for number, content, whole in _resources(resources or b"")
        if not is_unwanted(f"the Photoshop resource {number}", content)
    )
    return b"".join(kept) or None


def iptc_as_xmp(iptc: bytes) -> tuple[list[Property], bool]:
    """The fields that have an equivalent in XMP, and whether every field has one."""
    fields, offset, encoding = defaultdict(list), 0, None
    for record, number, content, whole in _datasets(iptc):
        offset += len(whole)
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


def text_only(iptc: bytes | None) -> bytes | None:
    """Without previews, attached objects and bytes that are no field."""
    kept = (
        whole
        for record, number, _, whole in _datasets(iptc or b"")
        if record == 1 or (record == 2 and number not in _PREVIEWS)
    )
    return b"".join(kept) or None


def iptc_without(iptc: bytes | None, is_unwanted: Unwanted) -> bytes | None:
    """The fields are named as in XMP."""
    datasets = list(_datasets(iptc or b""))
    kept = [
        whole
        for record, number, content, whole in datasets
        if not is_unwanted(_NAMES.get(number * (record == 2), f"IPTC {record}:{number}"), content)
    ]
    return iptc if len(kept) == len(datasets) else b"".join(kept) or None


def _datasets(iptc: bytes) -> Iterator[tuple[int, int, bytes, bytes]]:
    """Each one's record, its number, its content, and the whole of it."""
    offset = 0
    while iptc[offset : offset + 1] == b"\x1c" and offset + 5 <= len(iptc):
        (record, number, size), start = struct.unpack_from(">BBH", iptc, offset + 1), offset + 5
        if size & 0x8000:  # it is the length of the size
            size = int.from_bytes(iptc[start : (start := start + (size & 0x7FFF))])
        yield record, number, iptc[start : start + size], iptc[offset : (offset := start + size)]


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
