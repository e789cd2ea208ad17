"""An XMP packet as a tree. A property or a field is an element or an attribute, as writers like."""

import codecs
from collections.abc import Iterator
from xml.dom import minidom
from xml.parsers.expat import ExpatError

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


def drop_unused_namespaces(document: minidom.Document) -> None:
    """Some programs take the mere mention of a namespace for its properties."""
    elements = document.getElementsByTagName("*")
    attributes = [each for element in elements for each in element.attributes.values()]
    names = [each.tagName for each in elements] + [each.name for each in attributes]
    used = {name.partition(":")[0] for name in names}
    for attribute in attributes:
        if attribute.name.startswith("xmlns:") and attribute.name[6:] not in used:
            remove(attribute)
