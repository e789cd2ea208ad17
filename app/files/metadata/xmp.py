"""XMP packets. One that cannot be parsed is handed on as it is, or left out as a whole."""

import codecs
import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple
from xml.dom import minidom
from xml.parsers.expat import ExpatError

from culens.files.metadata.privacy import Unwanted
from culens.files.metadata.record import FileMetadata, Text
from culens.model.placement import Size

RATING = "xmp:Rating"
DAMAGED = "the damaged XMP data"  # as the name of a loss
_NAMESPACES = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "xmpNote": "http://ns.adobe.com/xmp/note/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "darktable": "http://darktable.sf.net/",
    "culens": "urn:culens:xmp:1.0/",
}
# These show the unfiltered picture, point to parts of the file that an export does not have, or
# are settings that a raw developer would apply to the export a second time.
STALE = re.compile(
    r"http://ns\.adobe\.com/(xap/1\.0/(Thumbnails|PageInfo)|hdr-gain-map/|xmp/note/HasExtendedXMP"
    r"|camera-raw-|photoshop/1\.0/(SidecarForExtension|EmbeddedXMPDigest))"
    r"|http://ns\.google\.com/photos/1\.0/(container/|camera/(MotionPhoto|MicroVideo))"
    r"|http://darktable\.sf\.net/(?!colorlabels)"
)
# Phones keep a depth map there, and the picture as it was before they blurred it.
SIDE_PICTURES = re.compile(r"http://ns\.google\.com/photos/(1\.0/(image|depthmap|focus)|dd)/")
_NOT_XML = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# PNG's keywords that have an equal in XMP.
_KEYWORDS = {
    "Title": ("dc:title", "Alt"),
    "Author": ("dc:creator", "Seq"),
    "Description": ("dc:description", "Alt"),
    "Copyright": ("dc:rights", "Alt"),
    "Comment": ("exif:UserComment", "Alt"),
    "Software": ("xmp:CreatorTool", ""),
}
# A property or a field is an element or an attribute, as writers like.
Node = minidom.Element | minidom.Attr
RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
EMPTY = (
    '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
    f'<rdf:RDF xmlns:rdf="{RDF}"/></x:xmpmeta><?xpacket end="w"?>'
).encode()
# A reader takes a bare line break or tab in an attribute for a space, and minidom writes them so.
_IN_TEXT = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#xD;"})
_IN_ATTRIBUTE = _IN_TEXT | str.maketrans({'"': "&quot;", "\n": "&#xA;", "\t": "&#x9;"})
_DEEPEST = 100


class Property(NamedTuple):
    name: str  # with the usual prefix
    container: str  # Alt, Bag or Seq, or empty for plain text
    values: Sequence[str]


def for_export(
    metadata: FileMetadata, size: Size, added: Sequence[Property], text: Text, *, is_srgb: bool
) -> tuple[bytes | None, bool]:
    """A packet that is true of the exported pixels, and whether it took `added` and `text`.

    What the packet says itself wins over an added property.
    """
    if not (metadata.xmp or added or text):
        return None, True
    try:
        document, root = parsed(metadata.xmp or EMPTY)
    except ValueError:
        return metadata.xmp, not (added or text)
    before, known = packet_of(document), dict(properties(root))
    for name, value in _facts(metadata, size, is_srgb).items():
        if (node := known.get(_expanded(name))) is not None:
            put(node, value)
    # Of two with one name the first counts.
    new = {each.name: each for each in reversed(added) if _expanded(each.name) not in known}
    others = []
    for key, value in text:
        name, container = _KEYWORDS.get(key, ("", ""))
        if name and name not in new and _expanded(name) not in known:
            new[name] = Property(name, container, [value])
        else:
            others.append(f"{key}: {value}")
    if (earlier := known.get(_expanded("culens:Text"))) and others:
        others[:0] = texts_of(earlier)
        remove(earlier)
    if others:
        new["culens:Text"] = Property("culens:Text", "Bag", others)
    _add(document, root, [*new.values()])
    after = packet_of(document)
    return metadata.xmp if after == before else after, True


def values_of(packet: bytes, names: Sequence[str]) -> dict[str, str]:
    """Those of the plain properties that it has. Raises ValueError."""
    return {name: "".join(texts[:1]) for name, texts in lists_of(packet, names).items()}


def lists_of(packet: bytes, names: Sequence[str]) -> dict[str, list[str]]:
    """The items of those of the properties that it has. Raises ValueError."""
    known = dict(properties(parsed(packet)[1]))
    return {name: texts_of(known[_expanded(name)]) for name in names if _expanded(name) in known}


def name_for(keyword: str) -> str:
    """Of the property that equals a keyword of PNG's, else empty."""
    return _KEYWORDS.get(keyword, ("", ""))[0]


def property_of(name: str, text: str) -> Property:
    """From an EXIF tag's text."""
    container = next((kind for each, kind in _KEYWORDS.values() if each == name), "")
    if name == "exif:DateTimeOriginal":
        text = text.replace(":", "-", 2).replace(" ", "T")
    return Property(name, container, [text])


def as_rating(value: str | float | None) -> int | None:
    try:
        return None if value is None else min(max(round(float(value)), -1), 5)
    except (ValueError, OverflowError):
        return None


def with_properties(packet: bytes | None, given: Sequence[Property]) -> bytes:
    """With these in place of its own, and all else as it was. Raises ValueError."""
    document, root = parsed(EMPTY if packet is None else packet)
    added = []
    for each in given:
        found = [node for name, node in properties(root) if name == _expanded(each.name)]
        for node in found:
            remove(node) if each.container else put(node, _NOT_XML.sub("", each.values[0]))
        added += [each] if each.container or not found else []
    for description in children(root)[1:]:
        if not members(description):
            remove(description)
    _add(document, root, added)
    return packet_of(document)


def merged(packet: bytes | None, over: bytes) -> bytes:
    """With the properties of `over` in place of its own. Raises ValueError."""
    (document, root), other = parsed(packet or EMPTY), parsed(over)[1]
    replaced, about = dict(properties(other)), _about(root)
    for name, node in list(properties(root)):
        if name in replaced:
            remove(node)
    around = [each for each in (other, other.parentNode) if isinstance(each, minidom.Element)]
    for description in children(other):
        copy = root.appendChild(document.importNode(description, True))
        for name, value in (pair for each in around for pair in each.attributes.items()):
            if name.startswith("xmlns") and not copy.hasAttribute(name):
                copy.setAttribute(name, value)
        if subject := copy.getAttributeNodeNS(RDF, "about"):
            subject.value = about
    return packet_of(document)


def split(packet: bytes, most_bytes: int) -> tuple[bytes, bytes]:
    """A packet of no more than that size, and its largest properties as an extension to it.

    Raises ValueError.
    """
    document, root = parsed(packet)
    sizes = {name: len(written(node).encode()) for name, node in properties(root)}
    excess, moved = len(packet_of(document)) + 512 - most_bytes, set()
    for name in sorted(sizes, key=sizes.__getitem__, reverse=True):
        if excess > 0:
            excess -= sizes[name]
            moved.add(name)
    if excess > 0:
        raise ValueError("too large without any property")
    rest = without_properties(packet, lambda name: name not in moved)
    rest = re.sub(rb"<\?xpacket.*?\?>", b"", rest)
    document, root = parsed(without_properties(packet, moved.__contains__))
    _add(document, root, [Property("xmpNote:HasExtendedXMP", "", [digest_of(rest)])])
    return packet_of(document), rest


def digest_of(extension: bytes) -> str:
    return hashlib.md5(extension, usedforsecurity=False).hexdigest().upper()


def has_pending_settings(packet: bytes) -> bool:
    """Whether it holds an edit of Lightroom's that is not in the pixels yet."""
    has_settings = re.search(rb":HasSettings\W+True|:AlreadyApplied", packet)
    return bool(has_settings and not re.search(rb":AlreadyApplied\W+True", packet))


def without(packet: bytes, is_unwanted: Unwanted) -> bytes | None:
    """Without those properties, fields and items, at any depth, and without comments."""

    def is_emptied(node: Node, field: str) -> bool:
        field = field if node.namespaceURI == RDF else node.nodeName
        if is_unwanted(field, text_of(node).strip().encode()):
            return True
        inner = members(node) if isinstance(node, minidom.Element) else []
        gone = [each for each in inner if is_emptied(each, field)]
        for each in gone:
            remove(each)
        return bool(inner) and len(gone) == len(inner)

    try:
        document, root = parsed(packet)
    except ValueError:
        text = packet.replace(b"\0", b"")
        is_suspect = re.search(rb"[\x01-\x08]", text) or is_unwanted("", text)
        return None if is_suspect else packet
    before = packet_of(document)
    wrapper = root.parentNode
    beside = children(wrapper) if isinstance(wrapper, minidom.Element) else []
    for node in [*(node for _, node in properties(root)), *(n for n in beside if n is not root)]:
        if is_emptied(node, ""):
            remove(node)
    parents: list[Any] = [document, *document.getElementsByTagName("*")]
    for parent in parents:
        for comment in [each for each in parent.childNodes if isinstance(each, minidom.Comment)]:
            parent.removeChild(comment)
    return packet if packet_of(document) == before else _without_unused_namespaces(document)


def without_properties(packet: bytes, is_unwanted: Callable[[str], object]) -> bytes:
    try:
        document, root = parsed(packet)
    except ValueError:
        return packet
    unwanted = [node for name, node in properties(root) if is_unwanted(name)]
    for node in unwanted:
        remove(node)
    return _without_unused_namespaces(document) if unwanted else packet


def _without_unused_namespaces(document: minidom.Document) -> bytes:
    """Some programs take the mere mention of a namespace for its properties."""
    elements = document.getElementsByTagName("*")
    attributes = [each for element in elements for each in element.attributes.values()]
    names = [each.tagName for each in elements] + [each.name for each in attributes]
    used = {name.partition(":")[0] for name in names}
    for attribute in attributes:
        if attribute.name.startswith("xmlns:") and attribute.name[6:] not in used:
            remove(attribute)
    return packet_of(document)


def without_padding(packet: bytes) -> bytes:
    return re.sub(rb"\s+(?=<\?xpacket end)", b"", packet)


def _facts(metadata: FileMetadata, size: Size, is_srgb: bool) -> dict[str, str]:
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


def texts_of(node: Node) -> list[str]:
    items = items_of(node) if isinstance(node, minidom.Element) else []
    return [text_of(each) for each in items] or [text_of(node)]


def _about(root: minidom.Element) -> str:
    """All descriptions of a packet must be about the same thing."""
    return next((each.getAttributeNS(RDF, "about") for each in children(root)), "")


def _add(document: minidom.Document, root: minidom.Element, added: list[Property]) -> None:
    def child(parent: minidom.Element, name: str) -> minidom.Element:
        return parent.appendChild(document.createElement(name))

    if not added:
        return
    about, description = _about(root), child(root, "rdf:Description")
    description.setAttribute("xmlns:rdf", RDF)
    description.setAttribute("rdf:about", about)
    for name, container, values in added:
        prefix = name.partition(":")[0]
        description.setAttribute(f"xmlns:{prefix}", _NAMESPACES[prefix])
        element = child(description, name)
        listing = child(element, f"rdf:{container}") if container else None
        for value in values:
            item = child(listing, "rdf:li") if listing else element
            item.appendChild(document.createTextNode(_NOT_XML.sub("", value)))
            if container == "Alt":
                item.setAttribute("xml:lang", "x-default")


def parsed(packet: bytes) -> tuple[minidom.Document, minidom.Element]:
    """The document and its `rdf:RDF`. Raises ValueError."""
    is_wide = packet.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, b"<\0", b"\0<\0"))
    try:
        document = minidom.parseString(packet if is_wide else packet.strip(b"\0 \t\r\n"))
        root = document.getElementsByTagNameNS(RDF, "RDF")[0]
    except (ExpatError, LookupError, RecursionError) as error:
        raise ValueError(error) from None
    level = [root]
    for _ in range(_DEEPEST):
        if not (level := [child for each in level for child in children(each)]):
            return document, root
    raise ValueError("nested too deeply")


def packet_of(document: minidom.Document) -> bytes:
    return "".join(map(written, document.childNodes)).encode()


def written(node: minidom.Node | minidom.Attr) -> str:
    if isinstance(node, minidom.Attr):
        return f' {node.name}="{node.value.translate(_IN_ATTRIBUTE)}"'
    if isinstance(node, minidom.Text):
        return node.data.translate(_IN_TEXT)
    if not isinstance(node, minidom.Element):
        return node.toxml()
    start = node.tagName + "".join(map(written, node.attributes.values()))
    content = "".join(map(written, node.childNodes))
    return f"<{start}>{content}</{node.tagName}>" if content else f"<{start}/>"


def children(element: minidom.Element) -> list[minidom.Element]:
    return [node for node in element.childNodes if isinstance(node, minidom.Element)]


def members(element: minidom.Element) -> list[Node]:
    """Its attributes and children, without those that are only syntax."""
    attributes = [
        each
        for each in element.attributes.values()
        if each.prefix not in ("xmlns", "xml", None)
        and (each.namespaceURI != RDF or each.localName in ("resource", "value"))
    ]
    return [*attributes, *children(element)]


def name_of(node: Node) -> str:
    """Its namespace and name, since the prefixes are the writer's choice."""
    return f"{node.namespaceURI}{node.localName}"


def properties(root: minidom.Element) -> Iterator[tuple[str, Node]]:
    return ((name_of(node), node) for each in children(root) for node in members(each))


def fields_of(structure: Node) -> dict[str, Node]:
    """By their names without a prefix."""
    fields: dict[str, Node] = {}
    for node in members(structure) if isinstance(structure, minidom.Element) else ():
        is_wrapper = name_of(node) == RDF + "Description"
        fields |= fields_of(node) if is_wrapper else {node.localName or "": node}
    return fields


def items_of(element: minidom.Element) -> list[minidom.Element]:
    """Of the lists in it, without the items of their own lists."""
    return [
        item
        for child in children(element)
        for item in ([child] if name_of(child) == RDF + "li" else items_of(child))
    ]


def text_of(node: Node) -> str:
    if isinstance(node, minidom.Attr):
        return node.value
    return "".join(each.data for each in node.childNodes if isinstance(each, minidom.Text))


def put(node: Node, value: str) -> None:
    if isinstance(node, minidom.Attr):
        node.value = value
    elif isinstance(node.firstChild, minidom.Text):
        node.firstChild.data = value
    elif node.ownerDocument and not node.childNodes:
        node.appendChild(node.ownerDocument.createTextNode(value))


def remove(node: Node) -> None:
    if isinstance(node, minidom.Attr):
        assert node.ownerElement
        node.ownerElement.removeAttribute(node.name)
    elif isinstance(node.parentNode, minidom.Element):
        node.parentNode.removeChild(node)
