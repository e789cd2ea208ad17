"""Which frames a TIFF file has, and where each lies."""

import struct
from typing import Any, NamedTuple

from tifffile import FILETYPE, PHOTOMETRIC, TiffFile, TiffFileError

from culens.files.metadata.tiff_tags import TiffExtras

# A longer run of pages is taken to be all alike, since looking at each would take seconds.
_MOST_EXAMINED = 64


class Place(NamedTuple):
    page: int
    shift: int  # pages after this one, where a stack has a single directory
    depth: int
    band: int


def pages_of(tiff: TiffFile, stack: TiffExtras) -> tuple[list[Place], bool, bool]:
    """The frames other than reduced copies, whether it is cut off, and whether it has masks."""
    first: Any = tiff.pages.first
    listed, size = len(tiff.pages), tiff.filehandle.size
    count = next((n for n in range(listed, 0, -1) if _is_whole(tiff, n - 1)), 0)
    is_cut = count < listed or _following(tiff, tiff.pages[count - 1]) != 0
    # ImageJ writes one directory for a stack over 4 GB, and puts the others last in a smaller one.
    if (declared := stack.declared_pages) > count and first.is_contiguous and first.imagedepth == 1:
        end = first.dataoffsets[0] + declared * first.nbytes
        if not 0 < _following(tiff, first) < end:
            whole = min(declared, (size - first.dataoffsets[0]) // first.nbytes)
            places = [place for shift in range(whole) for place in _places(first, 0, shift)]
            return places, whole < declared, False
    if count > _MOST_EXAMINED:
        places = [place for number in range(count) for place in _places(first, number)]
        return places, is_cut, False
    pages = {number: picture_at(tiff, number) for number in range(count)}
    pictures = {at: page for at, page in pages.items() if page.photometric != PHOTOMETRIC.MASK}
    whole_ones = {at: page for at, page in pictures.items() if not _is_reduced(page)}
    places = [
        place
        for at, page in (whole_ones or pictures or pages).items()
        for place in _places(page, at)
    ]
    return places, is_cut, len(pictures) < len(pages)


def picture_at(tiff: TiffFile, number: int) -> Any:
    """The page, or the full picture below it if it is a thumbnail."""
    page: Any = tiff.pages[number].aspage()
    below = [each.aspage() for each in page.pages or ()] if _is_reduced(page) else []
    return max([page, *below], key=lambda each: each.imagewidth * each.imagelength)


def band_count(page: Any) -> int:
    """Instruments store their channels as further grey samples. Each becomes a frame."""
    is_banded = page.photometric == PHOTOMETRIC.MINISBLACK and not any(page.extrasamples)
    return int(page.samplesperpixel) if is_banded else 1


def _places(page: Any, number: int, shift: int = 0) -> list[Place]:
    depths, bands = range(page.imagedepth), range(band_count(page))
    return [Place(number, shift, depth, band) for depth in depths for band in bands]


def _is_reduced(page: Any) -> bool:
    return bool(page.subfiletype & FILETYPE.REDUCEDIMAGE)


def _is_whole(tiff: TiffFile, number: int) -> bool:
    try:
        page = picture_at(tiff, number)
    except (TiffFileError, ValueError, IndexError, struct.error):
        return False
    ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
    return bool(0 < max(ends, default=0) <= tiff.filehandle.size)


def _following(tiff: TiffFile, page: Any) -> int:
    """The offset of the next directory: 0 where there is none, and -1 where that is cut off too."""
    layout, file = tiff.tiff, tiff.filehandle
    try:
        file.seek(page.offset)
        (count,) = struct.unpack(layout.tagnoformat, file.read(layout.tagnosize))
        file.seek(page.offset + layout.tagnosize + count * layout.tagsize)
        return int(struct.unpack(layout.offsetformat, file.read(layout.offsetsize))[0])
    except struct.error:
        return -1
