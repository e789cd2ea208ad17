"""Carries a file's metadata into an export, and says what cannot come along."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from culens.files import exif, jpeg_segments, photoshop, profiles, xmp
from culens.files.conversion import Conversion
from culens.files.exr_extras import ExrExtras
from culens.files.formats import BMP, EXR, JPEG, PNG, Format
from culens.files.options import ExportOptions
from culens.files.remark import Remark
from culens.files.tiff_extras import GEO_NAME, GEO_TAGS, TiffExtras
from culens.metadata import Metadata
from culens.placement import Placement

_MOST_JPEG_XMP_BYTES = jpeg_segments.MOST_BYTES - len(jpeg_segments.XMP.name)
_FINEST_BMP = 5e7  # dots per inch


def carried(
    metadata: Metadata,
    size: tuple[int, int],
    conversion: Conversion,
    file_format: Format,
    options: ExportOptions,
) -> tuple[Metadata, list[str]]:
    """Metadata that is true of the exported pixels and that the format holds, and the losses."""
    is_srgb = not conversion.linear and profiles.is_srgb(conversion.profile)
    carrier = _Carrier(_stripped(metadata) if options.strip else metadata, file_format)
    carrier.carry_scale(is_stripped=options.strip)
    carrier.carry_exif(size, is_srgb)
    carrier.carry_words(size, is_srgb)
    carrier.carry_extras()
    is_followed = options.quality is None and metadata.file_format == file_format.name
    result = replace(
        carrier.metadata,
        profile=conversion.profile,
        chromaticities=None if options.srgb else metadata.chromaticities,
        quality=metadata.quality if is_followed else None,
        subsampling=metadata.subsampling if is_followed else None,
    )
    unread = (*result.unread_parts, *result.unread_tags)
    return result, [
        *carrier.losses,
        *_left_out(f"{file_format.name} cannot hold it", carrier.unheld),
        *_left_out("culens does not read it", unread),
    ]


def _stripped(metadata: Metadata) -> Metadata:
    extras = metadata.extras and metadata.extras.stripped()
    blocks = dict.fromkeys(("exif", "xmp", "iptc", "photoshop", "resolution"))
    return replace(metadata, text=(), extras=extras, unread_tags=(), **blocks)  # type: ignore[arg-type]


def _left_out(reason: str, names: Iterable[str]) -> Iterator[str]:
    if listed := list(dict.fromkeys(names)):
        yield f"Left out, because {reason}: {'; '.join(listed)}."


class _Carrier:
    def __init__(self, metadata: Metadata, file_format: Format) -> None:
        self.metadata, self._format = metadata, file_format
        self.losses: list[str] = []
        self.unheld: list[str] = []

    def carry_scale(self, *, is_stripped: bool) -> None:
        metadata, held = self.metadata, self._format
        dots = metadata.resolution
        holds_dots = held.scale in ("resolution", "both") or held.holds_exif
        if dots and (not holds_dots or (held is BMP and max(dots) > _FINEST_BMP)):
            self.unheld.append("the scale" if metadata.is_measured else "the resolution")
            self.metadata, dots = replace(metadata, resolution=None), None
        holds_aspect = dots or held.scale in ("aspect", "both")
        if metadata.pixel_aspect != 1 and not holds_aspect and not is_stripped:
            self.unheld.append("the pixel aspect")
        if metadata.display_window and held is not EXR:
            self.unheld.append("the display window")

    def carry_exif(self, size: tuple[int, int], is_srgb: bool) -> None:
        metadata, held, block = self.metadata, self._format, None
        dots = metadata.resolution or ()
        # JFIF holds whole dots per inch. PNG's, to the metre, come within this of those.
        is_whole = all(each < 2**16 and abs(each - round(each)) < 0.02 for each in dots)
        needs_exif = dots and (not held.scale or (held is JPEG and not is_whole))
        if metadata.exif and not held.holds_exif:
            self.unheld.append("the EXIF data")
        elif metadata.exif or needs_exif:
            most = jpeg_segments.MOST_BYTES if held is JPEG else None
            block, loss = exif.for_export(metadata, size, is_srgb=is_srgb, most_bytes=most)
            self.losses += [Remark(loss) if loss == exif.DAMAGED else loss] if loss else []
        self.metadata = replace(metadata, exif=block)

    def carry_words(self, size: tuple[int, int], is_srgb: bool) -> None:
        """XMP, IPTC and text. What has no place of its own in the format goes into the XMP."""
        metadata, held = self.metadata, self._format
        kept = tuple(
            (key, text)
            for key, text in metadata.text
            if held.text == "any" or (held.text, key) == ("comments", "Comment")
        )
        text = tuple(pair for pair in metadata.text if pair not in kept)
        # Few programs look for IPTC in a PNG, so there it goes into both.
        moves_iptc = not held.holds_iptc or (held is PNG and metadata.file_format != PNG.name)
        added, is_all = photoshop.iptc_as_xmp((moves_iptc and metadata.iptc) or b"")
        packet, took = None, False
        if held.holds_xmp:
            packet, took = xmp.for_export(metadata, size, is_srgb=is_srgb, added=added, text=text)
        if packet and held is JPEG and len(packet) > _MOST_JPEG_XMP_BYTES:
            packet = xmp.without_padding(packet)
            packet, took = (packet, took) if len(packet) <= _MOST_JPEG_XMP_BYTES else (None, False)
        unheld = {
            "the XMP data": metadata.xmp and not packet,
            "the IPTC data": metadata.iptc and not held.holds_iptc and not took,
            "some IPTC fields": not held.holds_iptc and took and not is_all,
            "the text": text and not took,
            "Photoshop's paths": not held.holds_iptc and photoshop.has_paths(metadata.photoshop),
        }
        self.unheld += [name for name, is_lost in unheld.items() if is_lost]
        self.metadata = replace(metadata, xmp=packet, text=kept)

    def carry_extras(self) -> None:
        metadata, extras = self.metadata, self.metadata.extras
        placement, stale = metadata.placement or Placement(), []
        if extras and metadata.file_format != self._format.name:
            self.unheld += extras.names()
            extras = None
        elif isinstance(extras, ExrExtras) and extras.others and not placement.is_one_to_one:
            stale.append(extras.name_of_others())
            extras = replace(extras, others={})
        elif isinstance(extras, TiffExtras) and placement != Placement():
            entries = {
                tag: each for tag, each in extras.tags.entries.items() if tag not in GEO_TAGS
            }
            stale += [GEO_NAME] * (len(entries) < len(extras.tags.entries))
            extras = replace(extras, tags=replace(extras.tags, entries=entries))
        self.losses += _left_out("it no longer fits the picture", stale)
        self.metadata = replace(metadata, extras=extras)
