"""An export has no sidecar, so it holds what the sidecars of its picture say."""

import contextlib
from dataclasses import replace
from pathlib import Path

from culens.files.metadata import exif, photoshop, xmp
from culens.files.metadata.record import FileMetadata
from culens.files.metadata.removing import DAMAGED_XMP
from culens.files.sidecars import rating_in
from culens.model.errors import FileError
from culens.model.image import Image


def sidecar_packet(sidecars: list[Path]) -> tuple[bytes | None, list[str]]:
    """What they say, where the first wins, and a sentence on an unreadable one."""
    packet, losses = None, []
    for sidecar in reversed(sidecars):
        try:
            packet = xmp.merged(packet, sidecar.read_bytes())
        except (OSError, ValueError):
            losses.append(f"Left out, because it cannot be read: the sidecar {sidecar.name}.")
    with contextlib.suppress(FileError):
        if (rating := rating_in(sidecars)) is not None:
            packet = xmp.with_rating(packet, rating)
    return packet, losses


def with_sidecar(image: Image, packet: bytes) -> Image:
    """Programs differ in which tags they read first, so none may contradict the sidecar."""
    metadata = FileMetadata.of(image._metadata)
    try:
        merged = xmp.merged(metadata.xmp, packet)
    except ValueError:
        merged = packet
        metadata = replace(metadata, unread_tags=(*metadata.unread_tags, DAMAGED_XMP))
    said = xmp.lists_of(packet, photoshop.XMP_NAMES)
    # A language's alternatives begin with the default, and only authors are several.
    texts = {name: "; ".join(v if name == "dc:creator" else v[:1]) for name, v in said.items()}
    metadata = replace(
        metadata,
        xmp=merged,
        exif=exif.with_texts(metadata.exif, texts),
        iptc=photoshop.iptc_without(metadata.iptc, lambda name, _: name in said),
        text=tuple((key, texts.get(xmp.name_for(key), text)) for key, text in metadata.text),
    )
    return replace(image, _metadata=metadata)
