"""Regions of a picture in its XMP, such as faces. They count in the stored pixels."""

import re
from collections.abc import Callable
from xml.dom import minidom

from culens.files.metadata import xmp
from culens.files.metadata.record import FileMetadata
from culens.model.placement import Box, Placement, Size

_Move = Callable[[Box], Box | None]  # from edges to a corner and a size, in shares of the sides
_MWG = "http://www.metadataworkinggroup.com/schemas/regions/Regions"
_MICROSOFT = "http://ns.microsoft.com/photo/1.2/RegionInfo"
_IPTC = "http://iptc.org/std/Iptc4xmpExt/2008-02-29/ImageRegion"
_NUMBER = re.compile(r'[>"]\s*[\d.]')
MENTION = re.compile(r"(?<!World)Region|Face|SubjectArea|SubjectLocation")


def moved(packet: bytes, metadata: FileMetadata, size: Size) -> bytes:
    """With each region where its pixels went. One that cannot follow goes. Raises ValueError."""
    document, root = xmp.parsed(packet)
    move, stored = _mover(metadata, size), metadata.upright_size or size
    stored = stored[::-1] if metadata.orientation > 4 else stored
    followers = {_MWG: _move_mwg, _MICROSOFT: _move_microsoft, _IPTC: _move_iptc}
    for name, node in list(xmp.properties(root)):
        if name not in followers or not isinstance(node, minidom.Element):
            if MENTION.search(node.localName or "") and _NUMBER.search(xmp.written(node)):
                xmp.remove(node)
            continue
        is_known = metadata.orientation in range(1, 9) and _resized(node, stored, size)
        items, stays = xmp.items_of(node), False
        for item in items:
            try:
                follows = is_known and followers[name](item, move)
            except (KeyError, ValueError):
                follows = False
            if not follows:
                xmp.remove(item)
            stays |= follows
        if not stays:
            xmp.remove(node)
    return xmp.packet_of(document)


def _mover(metadata: FileMetadata, size: Size) -> _Move:
    turn, (width, height) = metadata.orientation, metadata.upright_size or size

    def move(box: Box) -> Box | None:
        across, down = (box[1::2], box[::2]) if turn > 4 else (box[::2], box[1::2])
        left, right = sorted(width * (1 - x if turn in (2, 3, 6, 7) else x) for x in across)
        top, bottom = sorted(height * (1 - y if turn in (3, 4, 7, 8) else y) for y in down)
        edges = (metadata.placement or Placement()).box_in_result((left, top, right, bottom))
        shares = [edge / side for edge, side in zip(edges, size * 2, strict=True)]
        if not all(0 <= shares[axis] + shares[axis + 2] <= 2 for axis in (0, 1)):
            return None  # its centre is cut away
        left, top, right, bottom = (min(max(share, 0), 1) for share in shares)
        return left, top, right - left, bottom - top

    return move


def _resized(regions: minidom.Element, stored: Size, size: Size) -> bool:
    """Updates the size that MWG's regions name. False if it was of another shape than the file."""
    for listed in regions.getElementsByTagNameNS("*", "AppliedToDimensions"):
        fields = xmp.fields_of(listed)
        try:
            width, height = (float(xmp.text_of(fields[key])) for key in "wh")
        except (KeyError, ValueError):
            return False
        if not abs(width * stored[1] - height * stored[0]) < 0.02 * width * stored[1]:
            return False
        _put(fields, {"w": size[0], "h": size[1]})
    return True


def _move_mwg(region: minidom.Element, move: _Move) -> bool:
    area = xmp.fields_of(xmp.fields_of(region)["Area"])
    if "d" in area or ("unit" in area and xmp.text_of(area["unit"]) != "normalized"):
        return False
    x, y = (float(xmp.text_of(area[key])) for key in "xy")
    width, height = (float(xmp.text_of(area[key])) if key in area else 0 for key in "wh")
    if box := move((x - width / 2, y - height / 2, x + width / 2, y + height / 2)):
        left, top, width, height = box
        _put(area, {"x": left + width / 2, "y": top + height / 2, "w": width, "h": height})
    return bool(box)


def _move_microsoft(region: minidom.Element, move: _Move) -> bool:
    node = xmp.fields_of(region)["Rectangle"]
    left, top, width, height = map(float, xmp.text_of(node).split(","))
    if box := move((left, top, left + width, top + height)):
        xmp.put(node, ", ".join(f"{share:.6f}" for share in box))
    return bool(box)


def _move_iptc(region: minidom.Element, move: _Move) -> bool:
    fields = xmp.fields_of(xmp.fields_of(region)["RegionBoundary"])
    keys = "rbX", "rbY", "rbW", "rbH"
    left, top, width, height = (float(xmp.text_of(fields[key])) for key in keys)
    is_relative = xmp.text_of(fields["rbUnit"]) == "relative"
    if box := is_relative and move((left, top, left + width, top + height)):
        _put(fields, dict(zip(keys, box, strict=True)))
    return bool(box)


def _put(fields: dict[str, xmp.Node], numbers: dict[str, float]) -> None:
    for key in fields.keys() & numbers.keys():
        xmp.put(fields[key], f"{numbers[key]:.6f}".rstrip("0").rstrip("."))
