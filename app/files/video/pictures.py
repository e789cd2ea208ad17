"""From PyAV's frames to pixels and their description."""

import contextlib
import functools
import re
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import av
import av.filter
import numpy as np

from culens.files import profiles
from culens.files.channels import upright
from culens.files.codecs import cicp
from culens.files.codecs.decoding import Decoded
from culens.files.metadata.record import depth_name
from culens.files.video import side_data
from culens.files.video.record import Superwhites, VideoMetadata, restored
from culens.model import yuv
from culens.model.image import believable_aspect
from culens.model.samples import UINT8, UINT16, Array

Frame = Any  # PyAV's
_LEAST_SIDE = 16  # bwdif refuses a plane of fewer than 4 rows
_SEMI_PLANAR = re.compile(r"nv(12|16|24)|p[024]1[026]le")  # as NVDEC gives them
_PLANAR = re.compile(rf"yuv[aj]?4\d\dp(\d+(msb)?le)?|{_SEMI_PLANAR.pattern}")
_FULL_RANGE = 2
# In levels of 8 bits, where white is 235. In 8-bit video plain white is that noisy.
_BRIGHTEST, _BRIGHTEST_DEEP = 241, 236
_HLG_REACH = 1.125  # cameras record its signal up to 1.09
_WIDE_PRIMARIES = (cicp.BT_2020, cicp.DCI_P3, cicp.DISPLAY_P3)


class DecodedFrame(NamedTuple):
    """A frame as it is decoded. An interlaced one has its neighbours, where the film has them."""

    frame: Frame
    before: Frame | None = None
    after: Frame | None = None

    @property
    def is_interlaced(self) -> bool:
        frame = self.frame
        return bool(frame.interlaced_frame and min(frame.width, frame.height) >= _LEAST_SIDE)

    def between(self, before: Frame | None, after: Frame | None) -> "DecodedFrame":
        """A neighbour of another size or depth counts as none."""
        own = _layout_of(self.frame)
        fitting = (each if each and _layout_of(each) == own else None for each in (before, after))
        return DecodedFrame(self.frame, *fitting)


def deinterlaced(stored: DecodedFrame) -> Frame:
    """A whole picture of its first field, by FFmpeg's bwdif on the host.

    Each has a graph of its own, so it does not matter which frame came before.
    """
    if not stored.is_interlaced:
        return stored.frame
    frame, before, after = stored
    # The first frame of a graph is interpolated from its own field alone, as a film's is.
    frames = [before, frame, after or frame] if before else [frame, frame]
    layout = frame.width, frame.height, frame.format.name
    return _filtered(frames, layout, "bwdif", "mode=send_frame")[-1]


def is_top_first(frame: Frame) -> bool:
    """PyAV does not tell, but a filter does. It reads no pixels, so they may lie on the card."""
    test = "eq(interlace_type,TOPFIRST)"
    return bool(_filtered([frame], (_LEAST_SIDE, _LEAST_SIDE, "gray"), "select", test))


def _layout_of(frame: Frame) -> tuple[int, int, str]:
    return frame.width, frame.height, _format_of(frame).name


def _filtered(
    frames: list[Frame], layout: tuple[int, int, str], name: str, options: str
) -> list[Frame]:
    graph, (width, height, format) = av.filter.Graph(), layout
    graph.threads = 1  # starting more for each frame takes longer than they save
    source = graph.add_buffer(None, width, height, av.VideoFormat(format), None, Fraction(1))
    graph.link_nodes(source, graph.add(name, options), graph.add("buffersink")).configure()
    results = []
    for frame in frames:
        graph.vpush(frame)
        with contextlib.suppress(BlockingIOError):  # it has dropped the frame, or awaits the next
            results.append(graph.vpull())
    return results


def described(frame: Any, stream: Any, orientation: int, crop: yuv.Crop) -> VideoMetadata:
    aspect = believable_aspect(float(stream.sample_aspect_ratio or 1))
    # Players show the primaries of standard definition as sRGB's.
    primaries = frame.color_primaries if frame.color_primaries in _WIDE_PRIMARIES else None
    transfer = frame.color_trc if frame.color_trc in (cicp.PQ, cicp.HLG) else None
    levels, black = side_data.levels_of(frame), Decoded(np.zeros((1, 1, 3), UINT8))
    named = cicp.interpret(black, primaries, transfer, peak_nits=levels.peak_nits)
    codec = stream.codec_context.codec.canonical_name
    return VideoMetadata(
        file_format=f"{codec.upper()} video",
        codec=codec,
        depth=depth_name(_format_of(frame).components[0].bits),
        profile=named.profile,
        encoding=replace(profiles.encoding_for(named.profile), signal=named.encoding.signal),
        pixel_aspect=1 / aspect if orientation > 4 else aspect,
        display_range=named.display_range,
        colour_codes=named.colour_codes or (frame.color_primaries, frame.color_trc),
        levels=levels,
        view=side_data.view_of(frame, crop.region_in(frame.width, frame.height)[2:]),
    )


def as_yuv(frame: Any, orientation: int, crop: yuv.Crop = yuv.NO_CROP) -> yuv.Yuv | None:
    """None for a frame of RGB, grey or a palette."""
    format = _format_of(frame)
    is_full = frame.color_range == _FULL_RANGE or format.name.startswith("yuvj")
    bits, code = format.components[0].bits, yuv.matrix_code(frame.colorspace, frame.height)
    transfer = frame.color_trc
    if not _PLANAR.fullmatch(format.name):
        if format.is_rgb or format.has_palette or len(format.components) < 3:
            return None
        bits = 8 if bits == 8 else 16
        # This also takes a frame off the card.
        frame = frame.reformat(format="yuv444p" if bits == 8 else "yuv444p16le")
        format = frame.format
    dtype = UINT8 if bits == 8 else UINT16
    shift = 16 - bits if format.name.startswith("p") or "msb" in format.name else 0
    planes = [_plane(each, dtype, frame.format.name == "cuda") for each in frame.planes]
    if len(planes) == 2:
        both = planes.pop()._replace(step=2)
        later = None if both.array is None else both.array[:, 1:]
        planes += both, both._replace(address=both.address + dtype.itemsize, array=later)
    matrix, light = _matrix(code, bits, is_full, shift), cicp.light_table(transfer)
    if transfer == cicp.HLG:
        matrix, light = matrix / _HLG_REACH, _hlg_table()
    found = yuv.Yuv(tuple(planes), dtype, 2**bits - 1, matrix, light, orientation, frame, crop)
    has_headroom = not is_full and light is None
    brightest = _BRIGHTEST if bits == 8 else _BRIGHTEST_DEEP << bits - 8 + shift
    return found._replace(brightest=brightest if has_headroom else found.brightest, shift=shift)


def for_card(stored: DecodedFrame, orientation: int, crop: yuv.Crop) -> yuv.Yuv | None:
    """As `as_yuv`, with what a kernel needs to deinterlace it."""
    own = as_yuv(stored.frame, orientation, crop)
    if not (own and stored.is_interlaced):
        return own
    others = [each and as_yuv(each, orientation) for each in (stored.before, stored.after)]
    before, after = (each.planes if each else () for each in others)
    fields = yuv.Fields(before, after, is_top_first(stored.frame))
    return own._replace(fields=fields, owner=(own, others))


def pixels_of(
    frame: Any, orientation: int, crop: yuv.Crop = yuv.NO_CROP
) -> tuple[Array, Superwhites | None]:
    """Upright, on the host, and any super-whites."""
    if planes := as_yuv(frame, orientation, crop):
        rgb = np.ascontiguousarray(upright(planes.rgb(), orientation))
        # Its arrays keep the frame alive, and unlike the frame they can be pickled.
        superwhites = Superwhites(rgb, planes._replace(owner=None), restored)
        return rgb, superwhites if planes.has_superwhites() else None
    format, light = _format_of(frame), cicp.light_table(frame.color_trc)
    is_deep = format.components[0].bits > 8 or light is not None
    names = [("gray", "gray16le"), *[("rgb24", "rgb48le")] * 2, ("rgba", "rgba64le")]
    count = 4 if any(each.is_alpha for each in format.components) else len(format.components)
    count = 3 if format.has_palette else count
    pixels: Array = np.array(frame.to_ndarray(format=names[count - 1][is_deep]))
    if light is not None:
        colour = pixels if count < 4 else pixels[..., :3]
        colour = light[colour]
        pixels = colour if count < 4 else np.dstack([colour, pixels[..., 3] / np.float32(65535)])
    return np.ascontiguousarray(upright(crop.of(pixels), orientation)), None


def _format_of(frame: Any) -> Any:
    return frame.sw_format if frame.format.name == "cuda" else frame.format


def _plane(plane: Any, dtype: Any, is_on_card: bool) -> yuv.Plane:
    pitch = plane.line_size // dtype.itemsize
    count = pitch * plane.height
    rows = None if is_on_card else np.frombuffer(plane, dtype, count).reshape(-1, pitch)
    return yuv.Plane(plane.buffer_ptr, pitch, plane.width, plane.height, 1, rows)


@functools.cache
def _hlg_table() -> Array:
    """By 16-bit level of the signal over `_HLG_REACH`."""
    light = np.linspace(0, 3, 2**16) ** 2
    signal = np.linspace(0, _HLG_REACH, 2**16)
    return np.asarray(np.interp(signal, cicp.signal_of(light, cicp.HLG), light), np.float32)


@functools.cache
def _matrix(code: int, bits: int, is_full: bool, shift: int) -> Array:
    return np.asarray(yuv.to_rgb(code, bits, is_full) / ((2**shift,) * 3 + (1,)))
