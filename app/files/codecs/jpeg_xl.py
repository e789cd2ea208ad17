"""JPEG XL. Quality 100 is lossless."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from culens.files.channels import colour_count, fill_range, has_alpha, unpremultiply
from culens.files.codecs import cicp
from culens.files.codecs.boxes import boxes, inner, packed
from culens.files.codecs.decoding import CUT_OFF, Decoded, check_frame, check_size, starts_of
from culens.files.codecs.jpeg_xl_headers import codestream_of, durations, read_header, timed
from culens.files.codecs.raster import Raster
from culens.files.libraries import imagecodecs
from culens.files.metadata import exif
from culens.files.metadata.record import GAIN_MAP, depth_name, names_where
from culens.files.threads import thread_count
from culens.model.errors import FileError

_SRGB_CURVE, _D65 = 13, 1
_METADATA_BOXES = (b"Exif", b"xml ", b"jhgm")


def decode(file: BinaryIO, first: int) -> Iterator[Decoded]:
    own = read_header(file)
    check_size(*own.size)
    if not hasattr(imagecodecs(), "jpegxl_info"):
        raise FileError("JPEG XL needs Python 3.12 or newer, with the latest imagecodecs")
    file.seek(0)
    data = file.read()
    header = imagecodecs().jpegxl_info(data)
    count, is_cut = _whole_frames(data, header["frames"])
    if not count:
        raise FileError(CUT_OFF)
    check_frame(first, count)
    settings = {}
    if header["xyb"] and header["transfer"] == cicp.LINEAR and header["dtype"] == np.uint8:
        # Eight bits of linear light would band, and a lossy file can be had in any curve.
        settings["transfer"] = _SRGB_CURVE
        header = imagecodecs().jpegxl_info(data, **settings)
    named = _metadata_boxes(file) if header["usecontainer"] else {}
    block = named.get(b"Exif")
    block = block and block[4 + int.from_bytes(block[:4]) :]
    # JPEG XL has one code for P3, and names the white apart.
    is_display_p3 = (header["primaries"], header["whitepoint"]) == (cicp.DCI_P3, _D65)
    primaries = cicp.DISPLAY_P3 if is_display_p3 else header["primaries"]
    is_animation = header["animation"] and count > 1
    seconds = durations(codestream_of(data), count) if is_animation and not is_cut else []
    starts = starts_of(seconds or [None] * count)
    for frame in range(first, count):
        pixels = imagecodecs().jpegxl_decode(
            data, index=frame, numthreads=thread_count(), **settings
        )
        if header["planar"]:
            pixels = pixels[0]  # grey, followed by channels that are no colours
        pixels = fill_range(pixels, header["bitspersample"])
        unread = {
            GAIN_MAP: b"jhgm" in named,
            "the further channels": len(header["extrachannels"]) > has_alpha(pixels),
            "the frames' durations": is_animation and not seconds,
        }
        decoded = Decoded(
            unpremultiply(pixels) if own.is_premultiplied and has_alpha(pixels) else pixels,
            file_format="JPEG XL",
            depth=depth_name(header["bitspersample"], header["dtype"].kind),
            orientation=header["orientation"],
            is_upright=True,
            profile=header["iccprofile"],
            exif=block,
            xmp=named.get(b"xml "),
            resolution=exif.resolution(block),
            unread_parts=names_where(unread),
            frame_count=count,
            plays=own.animation.plays if own.animation else 0,
        )
        if is_animation:
            decoded = decoded.timed(seconds[frame] if seconds else None, starts, frame)
        decoded = cicp.interpret(decoded, primaries, header["transfer"], peak_nits=own.peak_nits)
        yield decoded.cut_short() if is_cut else decoded


def _whole_frames(data: bytes, begun: int) -> tuple[int, bool]:
    """The number of whole frames, and whether the file is cut off. `begun` counts partial ones."""

    def runs_out(frame: int) -> bool:
        try:
            imagecodecs().jpegxl_decode(data, index=frame)
        except IndexError:
            return False
        except RuntimeError:
            return True
        return False

    lacks_frames = runs_out(begun)
    # A still picture that is cut off fails when it is decoded, and need not be decoded twice.
    is_last_cut = (begun > 1 or lacks_frames) and runs_out(begun - 1)
    return begun - is_last_cut, lacks_frames or is_last_cut


def _metadata_boxes(file: BinaryIO) -> dict[bytes, bytes]:
    named = {}
    for name, length in boxes(file):
        if name == b"brob" and (inner := file.read(4)) in _METADATA_BOXES:
            named[inner] = imagecodecs().brotli_decode(file.read(length - 4))
        elif name in _METADATA_BOXES:
            named[name] = file.read(length)
    return named


def encode(file: BinaryIO, raster: Raster, later: Iterator[Raster]) -> None:
    if not hasattr(imagecodecs(), "jpegxl_info"):
        raise OSError("JPEG XL needs Python 3.12 or newer, with the latest imagecodecs")
    lossless, metadata, pixels = raster.quality == 100, raster.metadata, raster.pixels
    if len(frames := [raster, *later]) > 1:
        pixels = np.stack([np.atleast_3d(frame.pixels) for frame in frames])
    primaries = cicp.primaries_naming(metadata.profile, linear=raster.linear)
    primaries, transfer = raster.codes or (primaries, "LINEAR" if raster.linear else "SRGB")
    container = imagecodecs().jpegxl_encode(
        pixels,
        None if lossless else raster.quality,
        lossless=lossless,
        photometric="GRAY" if colour_count(raster.pixels) == 1 else "RGB",
        hasalpha=has_alpha(raster.pixels),
        planar=False,
        # JPEG XL has one code for P3, and its white is D65 by default.
        primaries=cicp.DCI_P3 if primaries == cicp.DISPLAY_P3 else primaries,
        transfer=transfer,
        usecontainer=True,
        numthreads=thread_count(),
    )
    codestream = codestream_of(container)
    if len(frames) > 1:
        codestream = timed(codestream, [frame.seconds for frame in frames], metadata.plays)
    boxes = [box for box in inner(container) if box[0] not in (b"jxlc", b"jxlp")]
    boxes += [(b"Exif", bytes(4) + metadata.exif)] if metadata.exif else []
    boxes += [(b"xml ", metadata.xmp)] if metadata.xmp else []
    file.writelines(packed(*box) for box in [*boxes, (b"jxlc", codestream)])
