"""Encodes frames as the picture track of a video."""

import contextlib
import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from culens.files import video_kinds
from culens.files.channels import has_alpha
from culens.files.conversion import convert, is_hdr, plan_conversion
from culens.files.decoders import cicp
from culens.files.formats import Format, MinorLoss
from culens.files.losses import CLIPPED, range_losses
from culens.files.metadata.record import FileMetadata
from culens.files.options import ExportOptions
from culens.files.reading import without_stale_range
from culens.files.video import side_data
from culens.files.video.record import Levels, VideoMetadata, View, left_out
from culens.filters.framework.channels import as_rgb
from culens.filters.framework.strips import in_parallel
from culens.model import yuv
from culens.model.errors import UsageError
from culens.model.image import Image
from culens.model.placement import Placement
from culens.model.samples import Array, full_range

os.environ.setdefault("SVT_LOG", "1")  # the AV1 encoder prints its settings otherwise

_BT_709, _UNSPECIFIED, _LIMITED_RANGE = 1, 2, 1
_FINE_BASE = Fraction(1, 120_000)  # it divides the frames of every usual rate
_STRIP_ROWS = 64  # even, so that no row of chroma lies in two strips
# A GeForce allows the whole machine 2 to 8. Further films are encoded in software.
_nvenc_sessions = threading.BoundedSemaphore(2)
_MAIN_TIER_CEILING, _NVENC_CEILING = 40_000_000, 160_000_000  # bits a second, at level 5.1
_LEVEL_PARAMETERS = {
    video_kinds.H264: ("mastering-display", "cll"),
    video_kinds.HEVC: ("master-display", "max-cll"),
    video_kinds.AV1: ("mastering-display", "content-light"),
}
_PRORES_PROFILES = {25: "proxy", 50: "lt", 75: "standard", 100: "hq"}  # up to each quality


class Shown(NamedTuple):
    image: Image
    start: float  # in seconds
    end: float


class Pace(NamedTuple):
    rate: Fraction  # frames a second, on the whole
    base: Fraction  # every frame starts at a multiple of this

    @classmethod
    def of(cls, rate: float, is_constant: bool) -> "Pace":
        """29.97 and its like stand for television's exact rates."""
        near = Fraction(round(rate * 1.001) * 1000, 1001)
        exact = (
            near
            if rate % 1 and abs(near - rate) < 0.005
            else Fraction(rate).limit_denominator(1001)
        )
        return cls(exact, 1 / exact if is_constant else _FINE_BASE)


class Encoder:
    def __init__(
        self,
        path: Path,
        image: Image,
        kind: video_kinds.Container,
        pace: Pace,
        options: ExportOptions,
        losses: list[str],
    ) -> None:
        """For frames like that image."""
        self._kind, self._pace, self._losses = kind, pace, losses
        self._durations: dict[int, int] = {}
        self._last, self._count = -1, 0
        height, width = image.pixels.shape[:2]
        stays_hdr = is_hdr(image) and options.allows_hdr
        self._codec = codec = video_kinds.codec_for(path, options.codec, stays_hdr, (width, height))
        stays_hdr &= codec.holds_hdr
        codes = None if options.srgb else FileMetadata.of(image._metadata).colour_codes
        if image._metadata.encoding.signal and not stays_hdr:
            codes = None
        primaries, transfer = (
            _BT_709 if each == _UNSPECIFIED else each for each in codes or (_BT_709,) * 2
        )
        self._shown = without_stale_range(image)._metadata.display_range  # for all frames
        self._keeps_colours = codes is not None and not stays_hdr
        # All players of H.264 take 8 bits, and PyAV's VP9 encoder has no more.
        is_deep = image.pixels.dtype.itemsize > 1 and codec is not video_kinds.H264
        is_deep = codec is not video_kinds.VP9 and (
            stays_hdr
            or codec is video_kinds.PRORES
            or (options.depth > 8 if options.depth else is_deep)
        )
        if image.pixels.dtype.itemsize > 1 and not is_deep and options.depth != 8:
            losses.append(f"The depth is reduced to 8 bits in {codec.label}; HEVC and AV1 hold 10.")
        has_matte = image.alpha and has_alpha(image.pixels)
        self._alpha = has_matte and codec.holds_alpha and kind.muxer != "mp4"
        self._held = Format(
            codec.label,
            (),
            (8, 16),
            default_quality=None if codec is video_kinds.FFV1 else video_kinds.DEFAULT_QUALITY,
            holds_alpha=self._alpha,
            holds_profile=False,
            holds_hdr=stays_hdr,
        )
        self._options = replace(options, depth=16 if is_deep else 8)
        self._is_rgb, self._bits = codec is video_kinds.FFV1, 10 if is_deep else 8
        self._matrix = yuv.BT_2020 if primaries == cicp.BT_2020 else yuv.BT_709
        self._subsampling = (
            (2, 2) if codec.worst else (1, 1) if self._alpha or self._is_rgb else (2, 1)
        )
        sampling = {(2, 2): "420", (2, 1): "422", (1, 1): "444"}[self._subsampling]
        self._format = f"yuv{'a' * self._alpha}{sampling}p{'10le' * is_deep}"
        if self._is_rgb:
            self._format = (
                f"gbr{'a' * self._alpha}p16le" if is_deep else "bgra" if self._alpha else "bgr0"
            )
        size = width + width % self._subsampling[0], height + height % self._subsampling[1]
        if size != (width, height):
            losses.append(
                MinorLoss(
                    "{} needs even sides, so the edge is repeated to {}×{}.".format(
                        codec.label, *size
                    )
                )
            )
        self._size, self._codes = size, (primaries, transfer)
        self._quality = options.quality or video_kinds.DEFAULT_QUALITY
        self._aspect = Fraction(image._metadata.pixel_aspect).limit_denominator(1000)
        video = image._metadata if isinstance(image._metadata, VideoMetadata) else VideoMetadata()
        self._levels = video.levels if stays_hdr else Levels()
        self._view = video.view and _view_kept(video.view, image, kind, losses)
        losses += left_out(video.uncarried, "")

    @contextlib.contextmanager
    def opened(
        self, open_output: Callable[[], Any], has_card: bool, is_live: bool
    ) -> Iterator[Any]:
        """The output, with this as its first track. It is on NVENC if that opens."""
        with contextlib.ExitStack() as held:
            self._stream: Any = None
            if has_card and self._codec.nvenc and _nvenc_sessions.acquire(blocking=False):
                held.callback(_nvenc_sessions.release)
                # Cards differ in what NVENC takes, some have none, and other programs share it.
                try:
                    self._open(output := open_output(), self._codec.nvenc, is_live)
                except (av.FFmpegError, ValueError):
                    held.close()
            if self._stream is None:
                self._open(output := open_output(), self._codec.encoder, is_live)
            try:
                with output:
                    yield output
            finally:
                self._stream = None  # which ends its session

    def _open(self, output: Any, name: str, is_live: bool) -> None:
        """Nothing is written yet, so an output whose encoder fails can be dropped."""
        codec, pace = self._codec, self._pace
        stream = output.add_stream(name, pace.rate, self._settings(name, is_live))
        side_data.put_into(stream, codec, self._levels, self._view)
        context = stream.codec_context
        (context.width, context.height), context.framerate = self._size, pace.rate
        context.pix_fmt = "p010le" if name == codec.nvenc and self._bits > 8 else self._format
        context.time_base = stream.time_base = pace.base
        context.thread_type = "AUTO"
        context.sample_aspect_ratio = self._aspect
        context.color_primaries, context.color_trc = self._codes
        if not self._is_rgb:
            context.colorspace, context.color_range = self._matrix, _LIMITED_RANGE
        if codec is video_kinds.HEVC and self._kind.muxer != "matroska":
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
            if most > _MAIN_TIER_CEILING and codec is not video_kinds.H264:
                own["tier"] = "1"
            return own | ({"delay": "0", "bf": "0"} if is_live else {})
        profile = next(each for most, each in _PRORES_PROFILES.items() if quality <= most)
        own = {
            video_kinds.H264: {"crf": str(crf), "preset": "veryfast"},
            video_kinds.HEVC: {"crf": str(crf), "preset": "veryfast"},
            video_kinds.AV1: {"crf": str(max(crf, 1))},
            video_kinds.VP9: {"crf": str(crf), "b": "0", "row-mt": "1", "cpu-used": "4"},
            video_kinds.PRORES: {"profile": "4444" if self._alpha else profile},
            video_kinds.FFV1: {"level": "3"},
        }[codec]
        if parameters := ["log-level=none"] * (codec is video_kinds.HEVC) + [
            *_levels_for(codec, self._levels)
        ]:
            own[f"{name.removeprefix('lib')}-params"] = ":".join(parameters)
        return own | ({"tune": "zerolatency"} if is_live else {})

    def add(self, shown: Shown | None) -> None:
        """None drains the encoder."""
        frame = None
        if shown:
            frame, base = self._frame_of(self._samples_of(shown.image)), self._pace.base
            self._last = frame.pts = max(round(shown.start / base), self._last + 1)
            frame.time_base, self._count = base, self._count + 1
            self._durations[frame.pts] = max(round(shown.end / base) - frame.pts, 1)
        for packet in self._stream.encode(frame):
            packet.duration = self._durations.pop(packet.pts, packet.duration)
            if not shown and self._count <= 2:  # x265 leaves this unset in so short a film
                packet.dts = packet.pts
            self._stream.container.mux(packet)

    def _samples_of(self, image: Image) -> Array:
        """RGB, with alpha if the stream has it."""
        pixels = as_rgb(np.atleast_3d(image.pixels))
        if self._keeps_colours:
            image = Image(pixels, alpha=image.alpha)
        elif self._held.holds_hdr and not is_hdr(image):
            raise UsageError("the first frame is HDR and a later one is not")
        metadata = replace(image._metadata, display_range=self._shown)
        image = replace(image, _metadata=metadata)
        conversion = plan_conversion(image, image.pixels.dtype, self._held, self._options)
        samples, is_clipped = convert(image, conversion)
        if conversion.flatten and pixels[..., 3].min() < full_range(pixels.dtype)[1]:
            self._losses.append(f"{self._held.name} holds no alpha here, so it is laid over white.")
        if conversion.convert_from:
            self._losses.append(MinorLoss("The colours are converted to BT.709."))
        self._losses += range_losses(image, conversion)
        self._losses += [CLIPPED] * (is_clipped and not (conversion.shown or conversion.codes))
        self._losses[:] = dict.fromkeys(self._losses)
        samples = as_rgb(samples)
        if self._alpha and samples.shape[2] == 3:
            samples = np.dstack(
                [samples, np.full_like(samples[..., 0], np.iinfo(samples.dtype).max)]
            )
        return samples

    def _frame_of(self, samples: Array) -> Any:
        context, (height, width, count) = self._stream.codec_context, samples.shape
        if self._is_rgb:
            names = ("rgb24", "rgba") if samples.itemsize == 1 else ("rgb48le", "rgba64le")
            return av.VideoFrame.from_ndarray(np.ascontiguousarray(samples), names[count - 3])
        if (width, height) != (context.width, context.height):
            samples = np.pad(
                samples, ((0, context.height - height), (0, context.width - width), (0, 0)), "edge"
            )
        frame = av.VideoFrame(context.width, context.height, self._format)

        def fill(top: int) -> None:
            strip = samples[top : top + _STRIP_ROWS]
            planes = yuv.planes_of(strip, self._matrix, self._bits, self._subsampling)
            for own, values in zip(frame.planes, planes, strict=True):
                rows = np.frombuffer(own, values.dtype).reshape(own.height, -1)
                rows[top * own.height // frame.height :][: len(values), : own.width] = values

        in_parallel(fill, range(0, frame.height, _STRIP_ROWS))
        for name in "colorspace", "color_range", "color_primaries", "color_trc":
            setattr(frame, name, getattr(context, name))
        return frame


def _levels_for(codec: video_kinds.Codec, levels: Levels) -> Iterator[str]:
    """The encoder's parameters that put them into the stream too, where televisions look."""
    if not (names := _LEVEL_PARAMETERS.get(codec)):
        return
    if levels.primaries and levels.luminance:
        values: Sequence[float] = levels.primaries + levels.luminance
        if codec is not video_kinds.AV1:
            units = (50_000,) * 8 + (10_000,) * 2
            values = [round(each * unit) for each, unit in zip(values, units, strict=True)]
        yield names[0] + "=G({2},{3})B({4},{5})R({0},{1})WP({6},{7})L({8},{9})".format(*values)
    if levels.light:
        yield names[1] + "={},{}".format(*levels.light)


def _view_kept(view: View, image: Image, kind: video_kinds.Container, losses: list[str]) -> View:
    height, width = image.pixels.shape[:2]
    placement = image._metadata.placement or Placement()
    corners = [placement.in_source(x, y) for x, y in ((0, 0), (width, 0), (0, height))]
    whole = [(0, 0), (view.size[0], 0), (0, view.size[1])]
    is_whole = not placement.warps and np.allclose(corners, whole, atol=0.5)
    kept = side_data.held_in(kind.muxer, view) if is_whole else View(view.size)
    names = ["the spherical projection"] * (kept.sphere != view.sphere)
    names += ["the stereo layout"] * (kept.stereo != view.stereo)
    reason = f" of {kind.muxer}" if is_whole else ", since the picture is cropped or turned"
    losses += left_out(names, reason)
    return kept
