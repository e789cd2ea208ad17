"""Encodes frames and writes them into a video file."""

import contextlib
import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import av
import numpy as np

from culens.files import video_kinds
from culens.files.atomic import atomic_write, cannot_write
from culens.files.channels import has_alpha
from culens.files.codecs import cicp
from culens.files.conversion import Conversion, convert, is_hdr, plan_conversion
from culens.files.formats import Format, MinorLoss
from culens.files.losses import CLIPPED, range_losses
from culens.files.metadata.record import FileMetadata, names_where
from culens.files.options import ExportOptions
from culens.files.reading import without_stale_range
from culens.files.video import side_data
from culens.files.video.record import RESIZED, Levels, VideoMetadata, View, fitted, left_out
from culens.files.video.remuxing import Remuxer, Span
from culens.files.video_kinds import AV1, FFV1, H264, HEVC, PRORES, VP9, Codec, Container
from culens.filters.framework.channels import as_rgb
from culens.filters.framework.strips import in_parallel
from culens.model import yuv
from culens.model.colour import Signal
from culens.model.errors import UsageError
from culens.model.image import DevicePixels, Image, has_data_channel
from culens.model.placement import Placement
from culens.model.samples import FLOAT32, UINT8, UINT16, Array, full_range

os.environ.setdefault("SVT_LOG", "1")  # the AV1 encoder prints its settings otherwise

_BT_709, _UNSPECIFIED, _LIMITED_RANGE = 1, 2, 1
_FINE_BASE = Fraction(1, 120_000)  # it divides the frames of every usual rate
_WAITING_FRAMES = 4
_STRIP_ROWS = 64  # even, so that no row of chroma lies in two strips
# A GeForce allows the whole machine 2 to 8. Further films are encoded in software.
_nvenc_sessions = threading.BoundedSemaphore(2)
_MAIN_TIER_CEILING, _NVENC_CEILING = 40_000_000, 160_000_000  # bits a second, at level 5.1
_LEVEL_PARAMETERS = {
    H264: ("mastering-display", "cll"),
    HEVC: ("master-display", "max-cll"),
    AV1: ("mastering-display", "content-light"),
}
_PRORES_PROFILES = {25: "proxy", 50: "lt", 75: "standard", 100: "hq"}  # up to each quality
# A phone's tags have names of their own, and FFmpeg counts a sphere's boxes as unofficial.
_MUXING = {"mp4": {"movflags": "use_metadata_tags", "strict": "unofficial"}}
_MUXING["mov"] = {"movflags": "use_metadata_tags"}
# Each fifth of a second reaches the file with an index of its own.
_FRAGMENTS = {"movflags": "empty_moov+default_base_moof", "frag_duration": "200000"}
_FRAGMENTS["flush_packets"] = "1"

# Fills a frame's planes from pixels that lie on the card.
PlaneWriter = Callable[[Any, yuv.Sampling, Sequence[Array]], None]


class TimedFrame(NamedTuple):
    image: Image
    start: float  # in seconds
    end: float


class FrameRate(NamedTuple):
    rate: Fraction  # frames a second, on the whole
    base: Fraction  # every frame starts at a multiple of this

    @classmethod
    def of(cls, rate: float, is_constant: bool) -> "FrameRate":
        """29.97 and its like stand for television's exact rates."""
        near = Fraction(round(rate * 1.001) * 1000, 1001)
        is_near = rate % 1 and abs(near - rate) < 0.005
        exact = near if is_near else Fraction(rate).limit_denominator(1001)
        return cls(exact, 1 / exact if is_constant else _FINE_BASE)


class Encoder:
    def __init__(
        self, path: Path, image: Image, pace: FrameRate, options: ExportOptions, losses: list[str]
    ) -> None:
        """For frames like that image."""
        self._kind = kind = video_kinds.container_for(path, options.codec)
        self._pace, self._losses = pace, losses
        self._stream: Any = None
        self._durations: dict[int, int] = {}
        self._last, self._count = -1, 0
        height, width = image.pixels.shape[:2]
        stays_hdr = is_hdr(image) and options.allows_hdr
        self._codec = codec = video_kinds.codec_for(path, options.codec, stays_hdr, (width, height))
        stays_hdr &= codec.holds_hdr
        codes = None if options.srgb else FileMetadata.of(image._metadata).colour_codes
        if image._metadata.encoding.signal and not stays_hdr:
            codes = None
        self._keeps_colours = codes is not None and not stays_hdr
        codes = codes or (_BT_709, _BT_709)
        primaries, transfer = (_BT_709 if each == _UNSPECIFIED else each for each in codes)
        if shown := image._metadata.display_range:
            shown = without_stale_range(_on_host(image))._metadata.display_range
        self._shown = shown  # for all frames
        # All players of H.264 take 8 bits, and PyAV's VP9 encoder has no more.
        is_wide = image.pixels.dtype.itemsize > 1
        is_deep = options.depth > 8 if options.depth else is_wide and codec is not H264
        is_deep = codec is not VP9 and (is_deep or stays_hdr or codec is PRORES)
        if is_wide and not is_deep and options.depth != 8:
            losses.append(f"The depth is reduced to 8 bits in {codec.label}; HEVC and AV1 hold 10.")
        has_matte = image.alpha and has_alpha(image.pixels)
        self._alpha = has_matte and codec.holds_alpha and kind.muxer != "mp4"
        self._held = Format(
            codec.label,
            (),
            (8, 16),
            default_quality=None if codec is FFV1 else video_kinds.DEFAULT_QUALITY,
            holds_alpha=self._alpha,
            holds_profile=False,
            holds_hdr=stays_hdr,
        )
        self._options = replace(options, depth=16 if is_deep else 8)
        self._is_rgb = codec is FFV1
        sampling = "420" if codec.worst else "444" if self._alpha or self._is_rgb else "422"
        subsampling = {"420": (2, 2), "422": (2, 1), "444": (1, 1)}[sampling]
        matrix = yuv.BT_2020 if primaries == cicp.BT_2020 else yuv.BT_709
        signal = Signal(signal=image._metadata.encoding.signal) if stays_hdr else None
        self._sampling = yuv.Sampling(matrix, 10 if is_deep else 8, subsampling, signal)
        alpha = "a" if self._alpha else ""
        self._format = f"yuv{alpha}{sampling}p{'10le' if is_deep else ''}"
        if self._is_rgb:
            self._format = f"gbr{alpha}p16le" if is_deep else f"bgr{alpha or 0}"
        size = width + width % subsampling[0], height + height % subsampling[1]
        if size != (width, height):
            repeated = f"so the edge is repeated to {size[0]}×{size[1]}"
            losses.append(MinorLoss(f"{codec.label} needs even sides, {repeated}."))
        self._size, self._codes = size, (primaries, transfer)
        self._quality = options.quality or video_kinds.DEFAULT_QUALITY
        self._aspect = Fraction(image._metadata.pixel_aspect).limit_denominator(1000)
        video = image._metadata if isinstance(image._metadata, VideoMetadata) else VideoMetadata()
        self._levels = video.levels if stays_hdr else Levels()
        self._view = video.view and _view_kept(video.view, image, kind, losses)
        losses += left_out(video.uncarried, "")

    @contextlib.contextmanager
    def opened(self, sink: "_Sink", has_card: bool, is_live: bool) -> Iterator[Any]:
        """The output, with this as its first track. It is on NVENC if that opens."""
        with contextlib.ExitStack() as held:
            if has_card and self._codec.nvenc and _nvenc_sessions.acquire(blocking=False):
                held.callback(_nvenc_sessions.release)
                # Cards differ in what NVENC takes, some have none, and other programs share it.
                try:
                    self._open(sink, self._codec.nvenc, is_live)
                except (av.FFmpegError, ValueError):
                    held.close()
            if not self._stream:
                self._open(sink, self._codec.encoder, is_live)
            try:
                with self._stream.container as output:
                    yield output
            finally:
                self._stream = None  # which ends its session

    def _open(self, sink: "_Sink", name: str, is_live: bool) -> None:
        """Nothing is written yet, so an output whose encoder fails can be dropped."""
        codec, pace, muxer = self._codec, self._pace, self._kind.muxer
        muxing = _FRAGMENTS if is_live else _MUXING.get(muxer, {})
        output: Any = av.open(sink, "w", muxer, container_options={**muxing})
        stream = output.add_stream(name, pace.rate, self._settings(name, is_live))
        side_data.put_into(stream, codec, self._levels, self._view)
        context = stream.codec_context
        (context.width, context.height), context.framerate = self._size, pace.rate
        is_deep = self._sampling.bits > 8
        context.pix_fmt = "p010le" if name == codec.nvenc and is_deep else self._format
        context.time_base = stream.time_base = pace.base
        context.thread_type = "AUTO"
        context.sample_aspect_ratio = self._aspect
        context.color_primaries, context.color_trc = self._codes
        if not self._is_rgb:
            context.colorspace, context.color_range = self._sampling.matrix, _LIMITED_RANGE
        if codec is HEVC and muxer != "matroska":
            context.codec_tag = "hvc1"  # Apple's players take no other
        context.open()
        self._stream = stream

    def _settings(self, name: str, is_live: bool) -> dict[str, str]:
        """A live encoder holds no frames back."""
        codec, quality = self._codec, self._quality
        crf = round(codec.worst * (1 - quality / 100) ** 0.65)
        if name == codec.nvenc:
            # Without a ceiling NVENC takes that of a low level, whatever the quality.
            most = min(round(math.prod(self._size) * self._pace.rate), _NVENC_CEILING)
            own = {"rc": "vbr", "cq": str(max(crf, 1)), "b": "0", "preset": "p5"}
            own["maxrate"] = str(max(most, _MAIN_TIER_CEILING))
            if most > _MAIN_TIER_CEILING and codec is not H264:
                own["tier"] = "1"
            return own | ({"delay": "0", "bf": "0"} if is_live else {})
        profile = next(each for most, each in _PRORES_PROFILES.items() if quality <= most)
        own = {
            H264: {"crf": str(crf), "preset": "veryfast"},
            HEVC: {"crf": str(crf), "preset": "veryfast"},
            AV1: {"crf": str(max(crf, 1))},
            VP9: {"crf": str(crf), "b": "0", "row-mt": "1", "cpu-used": "4"},
            PRORES: {"profile": "4444" if self._alpha else profile},
            FFV1: {"level": "3"},
        }[codec]
        quiet = ["log-level=none"] if codec is HEVC else []
        if parameters := [*quiet, *_levels_for(codec, self._levels)]:
            own[f"{name.removeprefix('lib')}-params"] = ":".join(parameters)
        return own | ({"tune": "zerolatency"} if is_live else {})

    def frame_of(self, shown: TimedFrame, write_planes: PlaneWriter | None) -> Any:
        """For `encode`, which may be at an earlier frame meanwhile."""
        image, base = shown.image, self._pace.base
        if self._keeps_colours:
            image = Image(image.pixels, alpha=image.alpha)
        elif self._held.holds_hdr and not is_hdr(image):
            raise UsageError("the first frame is HDR and a later one is not")
        image = replace(image, _metadata=replace(image._metadata, display_range=self._shown))
        conversion = plan_conversion(image, image.pixels.dtype, self._held, self._options)
        if self._is_rgb:
            samples = np.ascontiguousarray(self._samples_of(_on_host(image), conversion))
            names = ("rgb24", "rgba") if samples.itemsize == 1 else ("rgb48le", "rgba64le")
            frame = av.VideoFrame.from_ndarray(samples, names[samples.shape[2] - 3])
        else:
            frame, dtype = av.VideoFrame(*self._size, self._format), self._sampling.dtype
            planes = [np.frombuffer(own, dtype).reshape(own.height, -1) for own in frame.planes]
            if write_planes and self._card_converts(image, conversion):
                write_planes(image.pixels, self._sampling, planes)
            else:
                self._fill(planes, self._samples_of(_on_host(image), conversion))
            for name in "colorspace", "color_range", "color_primaries", "color_trc":
                setattr(frame, name, getattr(self._stream.codec_context, name))
        self._last = frame.pts = max(round(shown.start / base), self._last + 1)
        frame.time_base, self._count = base, self._count + 1
        self._durations[frame.pts] = max(round(shown.end / base) - frame.pts, 1)
        return frame

    def encode(self, frame: Any) -> None:
        """None drains the encoder."""
        for packet in self._stream.encode(frame):
            packet.duration = self._durations.pop(packet.pts, packet.duration)
            if frame is None and self._count <= 2:  # x265 leaves this unset in so short a film
                packet.dts = packet.pts
            self._stream.container.mux(packet)

    def _card_converts(self, image: Image, conversion: Conversion) -> bool:
        """It changes the depth and puts on an HDR curve, and neither is a loss to report."""
        pixels: object = image.pixels
        if not isinstance(pixels, DevicePixels) or image.value_range or has_data_channel(image):
            return False
        if signal := self._sampling.signal:
            is_alike = pixels.dtype == FLOAT32 and image._metadata.encoding.signal == signal.signal
            return is_alike and bool(conversion.codes) and not conversion.flatten
        is_plain = replace(conversion, dtype=pixels.dtype).keeps_values
        return is_plain and pixels.dtype in (UINT8, UINT16)

    def _samples_of(self, image: Image, conversion: Conversion) -> Array:
        """RGB, with alpha if the stream has it."""
        samples, is_clipped = convert(image, conversion)
        losses, pixels = list[str](), image.pixels
        if conversion.flatten and pixels[..., -1].min() < full_range(pixels.dtype)[1]:
            losses.append(f"{self._held.name} holds no alpha here, so it is laid over white.")
        if conversion.convert_from:
            losses.append(MinorLoss("The colours are converted to BT.709."))
        losses += range_losses(image, conversion)
        if is_clipped and not (conversion.shown or conversion.codes):
            losses.append(CLIPPED)
        self._losses += [each for each in losses if each not in self._losses]
        samples = as_rgb(samples)
        if self._alpha and samples.shape[2] == 3:
            opaque = np.full_like(samples[..., 0], np.iinfo(samples.dtype).max)
            samples = np.dstack([samples, opaque])
        return samples

    def _fill(self, planes: list[Array], samples: Array) -> None:
        (height, width, _), size = samples.shape, self._size
        if (width, height) != size:
            samples = np.pad(samples, ((0, size[1] - height), (0, size[0] - width), (0, 0)), "edge")

        def fill(top: int) -> None:
            strips = yuv.planes_of(samples[top : top + _STRIP_ROWS], self._sampling)
            for rows, strip in zip(planes, strips, strict=True):
                rows[top * len(rows) // size[1] :][: len(strip), : strip.shape[1]] = strip

        in_parallel(fill, range(0, size[1], _STRIP_ROWS))


def _on_host(image: Image) -> Image:
    pixels: object = image.pixels
    return replace(image, pixels=np.asarray(pixels)) if isinstance(pixels, DevicePixels) else image


def _levels_for(codec: Codec, levels: Levels) -> Iterator[str]:
    """The encoder's parameters that put them into the stream too, where televisions look."""
    if not (names := _LEVEL_PARAMETERS.get(codec)):
        return
    if levels.primaries and levels.luminance:
        values: Sequence[float] = levels.primaries + levels.luminance
        if codec is not AV1:
            units = (50_000,) * 8 + (10_000,) * 2
            values = [round(each * unit) for each, unit in zip(values, units, strict=True)]
        yield names[0] + "=G({2},{3})B({4},{5})R({0},{1})WP({6},{7})L({8},{9})".format(*values)
    if levels.light:
        yield names[1] + "={},{}".format(*levels.light)


def _view_kept(view: View, image: Image, kind: Container, losses: list[str]) -> View:
    height, width = image.pixels.shape[:2]
    placement = image._metadata.placement or Placement()
    corners = [placement.in_source(x, y) for x, y in ((0, 0), (width, 0), (0, height))]
    whole = [(0, 0), (view.size[0], 0), (0, view.size[1])]
    is_whole = not placement.warps and np.allclose(corners, whole, atol=0.5)
    kept = side_data.held_in(kind.muxer, view) if is_whole else View(view.size)
    has_lost = {"the spherical projection": kept.sphere != view.sphere}
    names = names_where(has_lost | {"the stereo layout": kept.stereo != view.stereo})
    reason = f" of {kind.muxer}" if is_whole else ", since the picture is cropped or turned"
    losses += left_out(names, reason)
    return kept


def write_clip(
    path: Path,
    frames: Iterable[TimedFrame],
    pace: FrameRate,
    options: ExportOptions,
    span: Span | None = None,
    has_card: bool = False,
    is_live: bool = False,
    write_planes: PlaneWriter | None = None,
) -> tuple[str, ...]:
    """Returns a sentence on each thing that was lost.

    The file appears when it is complete. A live MP4 grows instead, and plays however it ends.
    """
    kind, frames = video_kinds.container_for(path, options.codec), iter(frames)
    if (first := next(frames, None)) is None:
        raise cannot_write(path, "there are no frames")
    losses: list[str] = []
    encoder = Encoder(path, first.image, pace, options, losses)
    try:
        with (
            _growing(path) if is_live else atomic_write(path, overwrite=options.overwrite) as file,
            _Sink(file) as sink,
            encoder.opened(sink, has_card, is_live) as output,
            contextlib.ExitStack() as opened,
            ThreadPoolExecutor(1, "culens-encoder") as beside,
        ):
            remuxer = span and Remuxer(span, output, kind, options, opened, losses)

            def write(frame: Any, end: float) -> None:
                encoder.encode(frame)
                if remuxer:
                    remuxer.mux_until(end)
                sink.check()

            # A few frames wait, so that the encoder never does. A recording's could be lost.
            waiting = 1 if is_live else _WAITING_FRAMES
            writing = deque(beside.submit(sink.check) for _ in range(waiting))
            for shown in _of_one_size(path, first, frames, losses):
                frame = encoder.frame_of(shown, write_planes)
                writing.popleft().result()
                writing.append(beside.submit(write, frame, shown.end))
            for each in writing:
                each.result()
            write(None, math.inf)
    except av.FFmpegError as error:
        raise cannot_write(path, f"the encoder failed ({error.strerror})") from error
    return tuple(dict.fromkeys(losses))


def _of_one_size(
    path: Path, first: TimedFrame, others: Iterator[TimedFrame], losses: list[str]
) -> Iterator[TimedFrame]:
    """A file's frames may change their size. Among a program's arrays that is a mistake."""
    height, width = first.image.pixels.shape[:2]
    for number, frame in enumerate(chain([first], others)):
        if (shape := frame.image.pixels.shape[:2]) != (height, width):
            if not frame.image._metadata.origin:
                sizes = f"{shape[1]}×{shape[0]}, and the first is {width}×{height}"
                raise cannot_write(path, f"frame {number} is {sizes}")
            losses.append(RESIZED)
        yield frame._replace(image=fitted(frame.image, (width, height)))


@contextlib.contextmanager
def _growing(path: Path) -> Iterator[BinaryIO]:
    kept = ""
    try:
        with path.open("xb", buffering=0) as file:
            try:
                yield file
            finally:
                kept = "; what was recorded until then is kept" if file.tell() else ""
    except OSError as error:
        raise cannot_write(path, f"{error.strerror}{kept}") from error


class _Sink(contextlib.AbstractContextManager["_Sink"]):
    """Holds back a file's first error, since PyAV prints a traceback for each further one."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._error: OSError | None = None

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        try:
            while rest and not self._error:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            self._error = error

    def seek(self, offset: int, whence: int) -> int:
        try:
            return self._file.seek(offset, whence)
        except OSError as error:
            self._error = self._error or error
            return offset

    def tell(self) -> int:
        return self._file.tell()

    def check(self) -> None:
        if self._error:
            raise self._error

    def __exit__(self, *details: object) -> None:
        self.check()
