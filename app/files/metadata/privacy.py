"""How to tell that a field of any kind of metadata holds a picture, or gives away a place."""

import re
from collections.abc import Callable, Iterable

# Whether to leave out a field, from its name and its value. Text is UTF-8.
Unwanted = Callable[[str, bytes], bool]
# Binary data up to this size is taken for settings. As bare pixels it would be 26 by 26.
MOST_OPAQUE_BYTES = 2048

# Some cameras overwrite a JPEG's first byte. The last line is the same beginnings in Base64.
_PICTURE = re.compile(
    rb"\xd8\xff(?:[\xc4\xdb]\0|[\xc4\xdb]\x01|[\xe0-\xef\xfe]..[A-Za-z])|\x89PNG|GIF8[79]a"
    rb"|RIFF....WEBP|ftyp(?:hei|avi|mif1|mp4|iso)|II\*\0\x08\0\0\0.\0|MM\0\*\0\0\0\x08\0"
    rb"|/9j/[24]|iVBORw0KGgo|R0lGOD[dl]|data:image/",
    re.DOTALL,
)
# Lines of Base64 or hexadecimal digits, or a list of bytes in decimal.
_ENCODED = re.compile(rb"[\w+/-]{32,}(?:\s+[\w+/-]{32,})*")
_BYTE_LIST = re.compile(rb"(?:\b\d{1,3}, ?){1000}")
_LEAST_ENCODED_BYTES = 256

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_POSITION = re.compile(
    r"gps|latitude|longt?itude|altitude|\b(lat|lon|lng|geo|geotag|coords|utm|mgrs)\b"
    r"|^(elevation|coordinates)$|\btarget alt$"
)
_PLACE = re.compile(
    r"country|\b(sub|geo)?location(?<!subject location)(?<!focus location)|landmark|^state$"
    r"|\b(city|town|village|province|county|district|locality|places?|placename|street|adr|postal|postcode)\b"
    r"|world region|(?<!mail )(?<!mac )(?<!ip )\baddress"
)
_LABEL = re.compile(r"\b([A-Za-z][\w-]{2,40})[\"']?\s?[:=>]")
_COORDINATES = re.compile(
    r"(?<![\w.])[1-9]\d?\.\d{3,}°?\s*[,;/ ]\s*[-+]?\d{1,3}\.\d{3}"  # 48.8584, 2.2945
    r"|(?<![\w.])0\.\d{3,}°?\s*[,;/ ]\s*[-+]?[1-9]\d{0,2}\.\d{3}"  # near the equator
    r"|[-+]\d{2,6}\.\d+[-+]\d{3,7}\.\d"  # ISO 6709
    r"|\d\s?(°|º|deg)\s?\d+(\.\d+)?\s?['\u2032’]"  # degrees and minutes
    r"|\d[.,]\d+\s?°?\s?[NS]\b.{0,24}\d\s?°?\s?[EW]\b"
    r"|\b[NS] ?\d+[.°]\d.{0,24}\b[EW] ?\d"
    r"|\$G[PN](GGA|RMC|GLL)"  # NMEA
    r"|(?i:\b(gps|lat|latitude)\W{1,4}\d)"
)
# A name here is a person's or a firm's, even where a town is called the same.
_CREDITS = re.compile(r"(?i)rights?|creator|artist|author|credit|owner|by-line|make|model")


def holds_picture(value: bytes) -> bool:
    """Also true of other encoded data, since nobody can tell what that shows."""
    runs = (found[0] for found in _ENCODED.finditer(value))
    is_encoded = any(len(run) >= _LEAST_ENCODED_BYTES and len(set(run)) > 3 for run in runs)
    return is_encoded or bool(_PICTURE.search(value) or _BYTE_LIST.search(value))


def decoded_text(content: bytes, encoding: str | None = None) -> str:
    """Comments and IPTC seldom name their encoding: new ones are UTF-8, and old ones Latin-1."""
    try:
        return content.decode("utf-8", "replace" if encoding else "strict").rstrip("\0")
    except UnicodeDecodeError:
        return content.decode("latin-1").rstrip("\0")


def is_for_place_name(field: str) -> bool:
    """Not for the photographer's own address, which says nothing of where the picture was taken."""
    words = _words(field)
    return bool(_PLACE.search(words)) and not (_POSITION.search(words) or "ci adr" in words)


def is_for_location(field: str) -> bool:
    return bool(_PLACE.search(words := _words(field)) or _POSITION.search(words))


def tells_location(places: Iterable[str]) -> Unwanted:
    """True of fields for a location, and of text with coordinates or one of these places."""
    # A country's code is also a word, so it counts only where it stands alone.
    names = [
        rf"\b{re.escape(place)}\b" if len(place) > 3 else rf"^{re.escape(place)}$"
        for place in places
        if re.search(r"[^\W\d_]", place)
    ]
    named = re.compile("|".join([*names, r"^(places?|locations?)[|/]"]), re.IGNORECASE)

    def tells(field: str, value: bytes) -> bool:
        text = decoded_text(value).strip()
        if is_for_location(field) or _COORDINATES.search(text):
            return True
        is_labelled = any(map(is_for_location, set(_LABEL.findall(text))))
        return not _CREDITS.search(field) and (is_labelled or bool(named.search(text)))

    return tells


def _words(field: str) -> str:
    return " ".join(_WORD.findall(field.rpartition(":")[2])).lower()
