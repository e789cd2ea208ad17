"""Brings a file's metadata up to date for an export, and says what has to be left out.

That includes whatever would give away what its user has removed.
"""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

from culens.files import profiles
from culens.files.formats import BMP, EXR, JPEG, PNG, Format, MinorLoss
from culens.files.metadata import exif, jpeg_segments, maker_notes, photoshop, privacy, regions, xmp
from culens.files.metadata.privacy import Unwanted, holds_picture
from culens.files.metadata.record import RAW, FileMetadata, names_where
from culens.files.metadata.xmp import EMPTY
from culens.files.options import ExportOptions
from culens.model.image import Image
from culens.model.placement import Size

_FINEST_BMP = 5e7  # dots per inch
_IN_EXR = {"dc:rights": "owner", "dc:description": "comments", "exif:DateTimeOriginal": "capDate"}
_IN_EXR |= {"tiff:Make": "cameraMake", "tiff:Model": "cameraModel"}
# What says the same in IPTC, in a PNG's text and in EXR.
_SAME_CREDIT = {"dc:rights": ("Copyright", "owner"), "dc:creator": ("Author",)}
_COLOUR_SPACE = "/exif/1.0/ColorSpace", "/photoshop/1.0/ICCProfile"
_GIVES_AWAY = "it may show what an edit removes"
_DEPTH_MAP = "the pictures in the XMP, such as a depth map"


def updated(
    image: Image,
    file_format: Format,
    options: ExportOptions,
    profile: bytes | None,
    *,
    is_linear: bool,
    is_whole: bool,
) -> tuple[FileMetadata, list[str]]:
    """Metadata that is true of the exported pixels and that the format holds, and the losses.

    `profile` and `is_linear` describe the pixels as they are written. `is_whole` says that they
    show all that the file did, so that a picture in the metadata gives nothing away.
    """
    metadata, size = FileMetadata.of(image._metadata), image.pixels.shape[1::-1]
    is_srgb = not is_linear and profiles.is_srgb(profile)
    update = _Update(stripped(metadata) if options.strip else metadata, file_format)
    update.gather_xmp()
    # A preview has tags of its own, and unknown bytes can be a position too.
    if options.strip_location or not is_whole:
        update.drop_pictures("it may tell the location" if is_whole else _GIVES_AWAY)
    if options.strip_location:
        update.drop_location()
    update.metadata = _with_regions_moved(update.metadata, size)
    update.add_credits({"dc:rights": options.copyright, "dc:creator": options.creator})
    if options.profile and not is_srgb:
        update.drop_colour_space()
    update.move_credits()
    update.fit_scale(is_stripped=options.strip)
    update.fit_exif(size, is_srgb, is_stripped=options.strip)
    update.fit_descriptions(size, is_srgb)
    update.fit_extras()
    keeps_quality = options.quality is None and metadata.file_format == file_format.name
    result = replace(
        update.metadata,
        profile=profile,
        chromaticities=None if options.srgb or options.profile else metadata.chromaticities,
        quality=metadata.quality if keeps_quality else None,
        subsampling=metadata.subsampling if keeps_quality else None,
    )
    return result, [
        *update.losses,
        *_left_out(f"{file_format.name} cannot hold it", update.unheld),
        *_left_out("culens does not read it", result.unread_parts + result.unread_tags),
    ]


def stripped(metadata: FileMetadata) -> FileMetadata:
    extras = metadata.extras and metadata.extras.stripped()
    blocks = dict.fromkeys(("exif", "xmp", "iptc", "photoshop", "resolution"))
    return replace(metadata, text=(), extended_xmp=(), extras=extras, unread_tags=(), **blocks)  # type: ignore[arg-type]


def _left_out(reason: str, names: Iterable[str]) -> Iterator[str]:
    if listed := list(dict.fromkeys(names)):
        yield f"Left out, because {reason}: {'; '.join(listed)}."


class _Update:
    def __init__(self, metadata: FileMetadata, file_format: Format) -> None:
        self.metadata, self._format = metadata, file_format
        self.losses: list[str] = []
        self._from_exif: list[xmp.Property] = []
        self.unheld: list[str] = []  # names of what the format has no place for

    def gather_xmp(self) -> None:
        """Into one packet, without what is true of no export."""
        metadata, packet = self.metadata, self.metadata.xmp
        for extension in metadata.extended_xmp:
            try:
                packet = xmp.merged(extension, packet or EMPTY)
            except ValueError:
                self.losses += _left_out("it is damaged", ["the extended XMP"])
        if packet and metadata.file_format != RAW and xmp.has_pending_settings(packet):
            self._note("they would be applied to the export", ["Lightroom's settings"])
        packet = packet and xmp.without_properties(packet, xmp.STALE.match)
        self.metadata = replace(metadata, xmp=packet, extended_xmp=())

    def drop_pictures(self, reason: str) -> None:
        """Embedded pictures and bytes of unknown meaning.

        Previews are not named, since they hold nothing that the picture lacks.
        """
        metadata = self.metadata
        block, names = exif.without_opaque(metadata.exif)
        resources, unknown = photoshop.without_opaque(metadata.photoshop)
        extras, others = metadata.extras.without_opaque() if metadata.extras else (None, [])
        names += unknown + others
        packet = metadata.xmp and xmp.without_properties(metadata.xmp, xmp.SIDE_PICTURES.match)
        if packet != metadata.xmp:
            # A depth map is part of the photograph, so the original is not replaced without it.
            self.losses += _left_out(reason, [_DEPTH_MAP])

        def is_picture(field: str, value: bytes) -> bool:
            # ImageMagick copies whole blocks and the maker's note into a PNG's text.
            is_block = field.startswith("Raw profile") or field.endswith("MakerNote")
            if (found := is_block or holds_picture(value)) and field:
                names.append(f"the encoded data in {field:.40}")
            return found

        metadata = replace(metadata, exif=block, xmp=packet, photoshop=resources, extras=extras)
        metadata = replace(metadata, iptc=photoshop.text_only(metadata.iptc))
        self.metadata = _without(metadata, is_picture)
        self._note(reason, [*names, *names_where({xmp.DAMAGED: packet and not self.metadata.xmp})])

    def drop_location(self) -> None:
        """A place that one field names is also looked for in keywords and other text."""
        metadata, places = self.metadata, set()
        names = []  # of what goes only because it might tell the location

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
        self.metadata = _without(replace(metadata, exif=block, extras=extras), is_location)
        damaged = names_where({xmp.DAMAGED: metadata.xmp and not self.metadata.xmp})
        self._note("it may tell the location", [*names, *others, *damaged])

    def _note(self, reason: str, names: Iterable[str]) -> None:
        self.losses += map(MinorLoss, _left_out(reason, names))

    def add_credits(self, given: dict[str, str | None]) -> None:
        """By their names in XMP. They replace the file's own, wherever it has them."""
        if not (texts := {name: text for name, text in given.items() if text}):
            return
        metadata, added = self.metadata, [xmp.property_of(*pair) for pair in texts.items()]
        try:
            packet = xmp.with_properties(metadata.xmp or None, added)
        except ValueError:
            packet = xmp.with_properties(None, added)
            self.losses += _left_out("it is damaged", ["the XMP data"])
        stale = {*texts, *(other for name in texts for other in _SAME_CREDIT[name])}
        holds_exif = "exif" in self._format.tags
        self.metadata = replace(
            metadata,
            exif=exif.with_credits(metadata.exif, texts) if holds_exif else metadata.exif,
            xmp=packet,
            iptc=photoshop.iptc_without(metadata.iptc, lambda field, value: field in stale),
            text=tuple(pair for pair in metadata.text if pair[0] not in stale),
        )

    def drop_colour_space(self) -> None:
        block, packet = self.metadata.exif, self.metadata.xmp
        packet = packet and xmp.without_properties(packet, lambda it: it.endswith(_COLOUR_SPACE))
        self.metadata = replace(self.metadata, exif=exif.as_uncalibrated(block), xmp=packet)

    def move_credits(self) -> None:
        """GIF and EXR hold no EXIF, but have other places for the owner, caption and date."""
        metadata, held = self.metadata, self._format
        if "exif" in held.tags:
            return
        texts = exif.texts_of(metadata.exif)
        self._from_exif = [xmp.property_of(*pair) for pair in texts.items()]
        if held is EXR:
            from_iptc = photoshop.iptc_as_xmp(metadata.iptc or b"")[0]
            texts |= {each.name: each.values[0] for each in from_iptc}
            with contextlib.suppress(ValueError):
                texts |= xmp.values_of(metadata.xmp or EMPTY, ["dc:rights", "dc:description"])
            own = dict(metadata.text)
            added = ((key, texts[name]) for name, key in _IN_EXR.items() if texts.get(name))
            text = (*metadata.text, *(pair for pair in added if pair[0] not in own))
            self.metadata = replace(metadata, text=text)

    def fit_scale(self, *, is_stripped: bool) -> None:
        metadata, held = self.metadata, self._format
        dots = metadata.resolution
        holds_dots = held.scale in ("resolution", "both") or "exif" in held.tags
        if dots and (not holds_dots or (held is BMP and max(dots) > _FINEST_BMP)):
            self.unheld.append("the scale" if metadata.is_measured else "the resolution")
            self.metadata, dots = replace(metadata, resolution=None), None
        holds_aspect = dots or held.scale in ("aspect", "both")
        if metadata.pixel_aspect != 1 and not holds_aspect and not is_stripped:
            self.unheld.append("the pixel aspect")
        if metadata.display_window and held is not EXR:
            self.unheld.append("the display window")

    def fit_exif(self, size: tuple[int, int], is_srgb: bool, *, is_stripped: bool) -> None:
        metadata, held, block = self.metadata, self._format, None
        dots = metadata.resolution or ()
        # JFIF holds whole dots per inch. The margin allows for PNG's rounding to dots per metre.
        is_whole = all(each < 2**16 and abs(each - round(each)) < 0.02 for each in dots)
        needs_exif = dots and (not held.scale or (held is JPEG and not is_whole))
        if "exif" not in held.tags:
            self.unheld += names_where({"the EXIF data": metadata.exif})
        elif metadata.exif or needs_exif or (metadata.file_format == RAW and not is_stripped):
            most = jpeg_segments.EXIF.capacity if held is JPEG else None
            block, loss = exif.for_export(metadata, size, is_srgb=is_srgb, most_bytes=most)
            self.losses += [loss] if loss else []
        self.metadata = replace(metadata, exif=block)

    def fit_descriptions(self, size: tuple[int, int], is_srgb: bool) -> None:
        """XMP, IPTC and text. What has no place of its own in the format goes into the XMP."""
        metadata, held = self.metadata, self._format
        kept = tuple(
            (key, text)
            for key, text in metadata.text
            if held.text == "any" or (held.text, key) == ("comments", "Comment")
        )
        text = tuple(pair for pair in metadata.text if pair not in kept)
        holds_iptc = "iptc" in held.tags
        # Few programs look for IPTC in a PNG, so there it also goes into the XMP.
        moves_iptc = not holds_iptc or (held is PNG and metadata.file_format != PNG.name)
        added, is_all = photoshop.iptc_as_xmp((moves_iptc and metadata.iptc) or b"")
        packet, took = None, False
        if "xmp" in held.tags:
            added += self._from_exif
            packet, took = xmp.for_export(metadata, size, added, text, is_srgb=is_srgb)
        extended: tuple[bytes, ...] = ()
        most = jpeg_segments.XMP.capacity
        if packet and held is JPEG and len(packet) > most:
            packet = xmp.without_padding(packet)
            if len(packet) > most:
                try:
                    packet, extension = xmp.split(packet, most)
                    extended = (extension,)
                except ValueError:
                    packet, took = None, False
        unheld = {
            "the XMP data": metadata.xmp and not packet,
            "the IPTC data": metadata.iptc and not holds_iptc and not took,
            "some IPTC fields": not holds_iptc and took and not is_all,
            "the text": text and not took,
            "Photoshop's paths": not holds_iptc and photoshop.has_paths(metadata.photoshop),
        }
        self.unheld += names_where(unheld)
        self.metadata = replace(metadata, xmp=packet, extended_xmp=extended, text=kept)

    def fit_extras(self) -> None:
        metadata, extras = self.metadata, self.metadata.extras
        if extras and metadata.file_format != self._format.name:
            self.unheld += extras.names()
            extras = None
        elif extras and metadata.placement:
            extras, stale = extras.moved(metadata.placement)
            self.losses += _left_out("it no longer fits the picture", stale)
        self.metadata = replace(metadata, extras=extras)


def _with_regions_moved(metadata: FileMetadata, size: Size) -> FileMetadata:
    """Faces and other regions follow the pixels, or go."""
    is_edited = metadata.placement is not None or metadata.upright_size not in (None, size)
    if not is_edited and metadata.orientation == 1:
        return metadata
    packet, unread = metadata.xmp, metadata.unread_tags
    if packet and regions.MENTION.search(packet.replace(b"\0", b"").decode("latin-1")):
        try:
            packet = regions.moved(packet, metadata, size)
        except ValueError:
            packet, unread = None, (*unread, xmp.DAMAGED)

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
