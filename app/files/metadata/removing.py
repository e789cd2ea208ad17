"""Takes out of a file's metadata what would give away that which its user has removed."""

from dataclasses import replace

from culens.files.metadata import exif, maker_notes, photoshop, privacy, regions, xmp
from culens.files.metadata.privacy import Unwanted, holds_picture
from culens.files.metadata.record import FileMetadata, names_where
from culens.model.placement import Size

DEPTH_MAP = "the pictures in the XMP, such as a depth map"
DAMAGED_XMP = "the damaged XMP data"


def without_pictures(metadata: FileMetadata) -> tuple[FileMetadata, list[str]]:
    """Without embedded pictures and bytes of unknown meaning, and the names of what went.

    Previews are not named, since they hold nothing that the picture lacks.
    """
    block, names = exif.without_opaque(metadata.exif)
    resources, unknown = photoshop.without_opaque(metadata.photoshop)
    extras, others = metadata.extras.without_opaque() if metadata.extras else (None, [])
    names += unknown + others
    packet = metadata.xmp and xmp.without_side_pictures(metadata.xmp)
    names += names_where({DEPTH_MAP: packet != metadata.xmp})

    def is_picture(field: str, value: bytes) -> bool:
        # ImageMagick copies whole blocks and the maker's note into a PNG's text.
        is_block = field.startswith("Raw profile") or field.endswith("MakerNote")
        if (found := is_block or holds_picture(value)) and field:
            names.append(f"the encoded data in {field:.40}")
        return found

    metadata = replace(metadata, exif=block, xmp=packet, photoshop=resources, extras=extras)
    result = _without(replace(metadata, iptc=photoshop.text_only(metadata.iptc)), is_picture)
    return result, [*names, *names_where({DAMAGED_XMP: packet and not result.xmp})]


def without_location(metadata: FileMetadata) -> tuple[FileMetadata, list[str]]:
    """Also gives the names of what went only because it might tell the location.

    A place that one field names is also looked for in keywords and other text.
    """
    places, names = set(), []

    def collect(field: str, value: bytes) -> bool:
        if privacy.is_for_place_name(field):
            places.add(privacy.decoded_text(value).strip())
        return False

    _without(metadata, collect)
    tells = privacy.tells_location(places)

    def is_location(field: str, value: bytes) -> bool:
        if (found := tells(field, value)) and field and not privacy.is_for_location(field):
            names.append(f"text in {field:.40}")
        return found

    block, others = exif.without_location(metadata.exif)
    extras = metadata.extras and metadata.extras.without_location()
    result = _without(replace(metadata, exif=block, extras=extras), is_location)
    return result, [*names, *others, *names_where({DAMAGED_XMP: metadata.xmp and not result.xmp})]


def with_regions_moved(metadata: FileMetadata, size: Size) -> FileMetadata:
    """Faces and other regions follow the pixels, or go."""
    is_edited = metadata.placement is not None or metadata.upright_size not in (None, size)
    if not is_edited and metadata.orientation == 1:
        return metadata
    packet, unread = metadata.xmp, metadata.unread_tags
    if packet and regions.MENTION.search(packet.replace(b"\0", b"").decode("latin-1")):
        try:
            packet = regions.moved(packet, metadata, size)
        except ValueError:
            packet, unread = None, (*unread, DAMAGED_XMP)

    def is_region(field: str, value: bytes = b"") -> bool:
        return field.rpartition(":")[2] in ("SubjectArea", "SubjectLocation", maker_notes.FACES)

    return replace(
        metadata,
        exif=exif.without(metadata.exif, is_region, in_note=is_edited),
        xmp=packet,
        text=tuple(pair for pair in metadata.text if not is_region(pair[0])),
        unread_tags=unread,
    )


def _without(metadata: FileMetadata, is_unwanted: Unwanted) -> FileMetadata:
    text = ((k, v) for k, v in metadata.text if not is_unwanted(k, v.encode(errors="replace")))
    return replace(
        metadata,
        exif=exif.without(metadata.exif, is_unwanted),
        xmp=metadata.xmp and xmp.without(metadata.xmp, is_unwanted),
        iptc=photoshop.iptc_without(metadata.iptc, is_unwanted),
        photoshop=photoshop.without(metadata.photoshop, is_unwanted),
        text=tuple(text),
        extras=metadata.extras and metadata.extras.without(is_unwanted),
    )
