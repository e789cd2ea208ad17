"""XMP packets. One that cannot be parsed is handed on as it is."""

import codecs
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.dom import minidom
from xml.parsers.expat import ExpatError

from culens.files.metadata.record import FileMetadata, Text

RATING = "xmp:Rating"
_LOCATION = r"(?i)\bgps|latitude|longt?itude|altitude"
LOCATION_IN_BYTES = re.compile(_LOCATION.encode())
_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_NAMESPACES = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "culens": "urn:culens:xmp:1.0/",
}
# These show the unfiltered picture, or point to parts of the file that an export does not have.
_STALE = re.compile(
    r"http://ns\.adobe\.com/(xap/1\.0/Thumbnails|hdr-gain-map/)"
    r"|http://ns\.google\.com/photos/1\.0/(container/|camera/(MotionPhoto|MicroVideo))"
)
_EMPTY = (
    '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
    f'<rdf:RDF xmlns:rdf="{_RDF}"/></x:xmpmeta><?xpacket end="w"?>'
).encode()
_NOT_XML = re.compile(r"[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
# PNG's keywords that have an equal in XMP.
_KEYWORDS = {
    "Title": ("dc:title", "Alt"),
    "Author": ("dc:creator", "Seq"),
    "Description": ("dc:description", "Alt"),
    "Copyright": ("dc:rights", "Alt"),
    "Comment": ("exif:UserComment", "Alt"),
    "Software": ("xmp:CreatorTool", ""),
}


class Property(NamedTuple):
    name: str  # with the usual prefix
    container: str  # Alt, Bag or Seq, or empty for plain text
    values: Sequence[str]


def for_export(
    metadata: FileMetadata,
    size: tuple[int, int],
    *,
    is_srgb: bool,
    added: Sequence[Property] = (),
    text: Text = (),
) -> tuple[bytes | None, bool]:
    """A packet that is true of the exported pixels, and whether it took `added` and `text`.

    What the packet says itself wins over an added property.
    """
    if not (metadata.xmp or added or text):
        return None, True
    try:
        document, root = _parsed(metadata.xmp or _EMPTY)
        before, nodes = document.toxml(), dict(_properties(root))
    except (ValueError, RecursionError):
        return metadata.xmp, not (added or text)
    for name, value in _facts(metadata, size, is_srgb).items():
        if (node := nodes.get(_expanded(name))) is not None:
            _set(node, value)
    for name, node in nodes.items():
        if _STALE.match(name):
            _remove(node)
    new = {each.name: each for each in added if _expanded(each.name) not in nodes}
    others = []
    for key, value in text:
        name, container = _KEYWORDS.get(key, ("", ""))
        if name and name not in new and _expanded(name) not in nodes:
            new[name] = Property(name, container, [value])
        else:
            others.append(f"{key}: {value}")
    if (earlier := nodes.get(_expanded("culens:Text"))) and others:
        assert isinstance(earlier, minidom.Element)
        others[:0] = map(_text_of, earlier.getElementsByTagNameNS(_RDF, "li"))
        _remove(earlier)
    _add(document, root, [*new.values(), *[Property("culens:Text", "Bag", others)] * bool(others)])
    if document.toxml() == before:
        return metadata.xmp, True
    return _packet_of(document), True


def values_of(packet: bytes, names: Sequence[str]) -> dict[str, str]:
    """Those of the plain properties that it has. Raises ValueError."""
    nodes = dict(_properties(_parsed(packet)[1]))
    found = {name: nodes[_expanded(name)] for name in names if _expanded(name) in nodes}
    return {
        name: node.value if isinstance(node, minidom.Attr) else _text_of(node)
        for name, node in found.items()
    }


def as_rating(value: str | float | None) -> int | None:
    try:
        return None if value is None else min(max(round(float(value)), -1), 5)
    except (ValueError, OverflowError):
        return None


def with_rating(packet: bytes | None, rating: int) -> bytes:
    """With all else as it was. Raises ValueError."""
    document, root = _parsed(_EMPTY if packet is None else packet)
    nodes = [node for name, node in _properties(root) if name == _expanded(RATING)]
    for node in nodes:
        _set(node, str(rating))
    _add(document, root, [] if nodes else [Property(RATING, "", [str(rating)])])
    return _packet_of(document)


def without_location(packet: bytes) -> bytes:
    """Drops coordinates at any depth and of any maker. Raises ValueError."""
    document, _ = _parsed(packet)
    for element in document.getElementsByTagName("*"):
        for node in (element, *element.attributes.values()):
            is_place = node.prefix != "xmlns" and re.search(_LOCATION, node.localName or "")
            if is_place and isinstance(node, minidom.Element | minidom.Attr):
                _remove(node)
    return _packet_of(document)


def _parsed(packet: bytes) -> tuple[minidom.Document, minidom.Element]:
    is_wide = packet.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        document = minidom.parseString(packet if is_wide else packet.strip(b"\0 \t\r\n"))
        return document, document.getElementsByTagNameNS(_RDF, "RDF")[0]
    except (ExpatError, LookupError, RecursionError) as error:
        raise ValueError(error) from None


def _packet_of(document: minidom.Document) -> bytes:
    return "".join(node.toxml() for node in document.childNodes).encode()


def without_padding(packet: bytes) -> bytes:
    return re.sub(rb"\s+(?=<\?xpacket end)", b"", packet)


def _facts(metadata: FileMetadata, size: tuple[int, int], is_srgb: bool) -> dict[str, str]:
    width, height = map(str, size)
    facts = {"tiff:Orientation": "1", "tiff:ImageWidth": width, "tiff:ImageLength": height}
    facts |= {"exif:PixelXDimension": width, "exif:PixelYDimension": height}
    if metadata.resolution:
        across, down = (f"{round(dots * 1000)}/1000" for dots in metadata.resolution)
        facts |= {"tiff:XResolution": across, "tiff:YResolution": down, "tiff:ResolutionUnit": "2"}
    if is_srgb:
        facts |= {"exif:ColorSpace": "1", "photoshop:ICCProfile": "sRGB IEC61966-2.1"}
    return facts


def _expanded(name: str) -> str:
    prefix, _, local = name.partition(":")
    return _NAMESPACES[prefix] + local


def _properties(root: minidom.Element) -> Iterator[tuple[str, minidom.Element | minidom.Attr]]:
    """By namespace and name, since the prefixes are the writer's choice."""
    for description in root.childNodes:
        if isinstance(description, minidom.Element):
            for node in (*description.attributes.values(), *description.childNodes):
                if isinstance(node, minidom.Element | minidom.Attr):
                    yield f"{node.namespaceURI}{node.localName}", node


def _text_of(element: minidom.Element) -> str:
    return "".join(node.data for node in element.childNodes if isinstance(node, minidom.Text))


def _set(node: minidom.Element | minidom.Attr, value: str) -> None:
    if isinstance(node, minidom.Attr):
        node.value = value
    elif isinstance(node.firstChild, minidom.Text):
        node.firstChild.data = value
    elif node.ownerDocument and not node.childNodes:
        node.appendChild(node.ownerDocument.createTextNode(value))


def _remove(node: minidom.Element | minidom.Attr) -> None:
    if isinstance(node, minidom.Attr):
        assert node.ownerElement
        node.ownerElement.removeAttribute(node.name)
    elif isinstance(node.parentNode, minidom.Element):
        node.parentNode.removeChild(node)


def _add(document: minidom.Document, root: minidom.Element, properties: list[Property]) -> None:
    def child(parent: minidom.Element, name: str) -> minidom.Element:
        return parent.appendChild(document.createElement(name))

    if not properties:
        return
    # All descriptions of a packet must be about the same thing.
    known = root.getElementsByTagNameNS(_RDF, "Description")
    description = child(root, "rdf:Description")
    description.setAttribute("xmlns:rdf", _RDF)
    description.setAttribute("rdf:about", known[0].getAttributeNS(_RDF, "about") if known else "")
    for name, container, values in properties:
        prefix = name.partition(":")[0]
        description.setAttribute(f"xmlns:{prefix}", _NAMESPACES[prefix])
        element = child(description, name)
        listing = child(element, f"rdf:{container}") if container else None
        for value in values:
            item = child(listing, "rdf:li") if listing else element
            item.appendChild(document.createTextNode(_NOT_XML.sub("", value)))
            if container == "Alt":
                item.setAttribute("xml:lang", "x-default")
