"""Encodes frames into a video file."""

import contextlib
import functools
import math
import os
from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from culens import yuv
from culens.files import video_kinds
from culens.files.atomic import atomic_write, cannot_write
from culens.files.channels import has_alpha
from culens.files.conversion import convert, plan_conversion
from culens.files.decoders import cicp
from culens.files.formats import Format, MinorLoss
from culens.files.losses import CLIPPED
from culens.files.metadata.record import FileMetadata
from culens.files.options import ExportOptions
from culens.files.video.sound import Carrier, Span
from culens.filters.framework.channels import as_rgb
from culens.filters.framework.strips import in_parallel, in_strips
from culens.image import Image, encoding_of
from culens.samples import UINT16, Array, from_unit, full_range

os.environ.setdefault("SVT_LOG", "1")  # the AV1 encoder prints its settings otherwise

_BT_709, _UNSPECIFIED, _LIMITED_RANGE = 1, 2, 1
_FINE_BASE = Fraction(1, 120_000)  # it divides the frames of every usual rate
_STRIP_ROWS = 64  # even, so that no row of chroma lies in two strips
# A phone's tags have names of their own.
_MUXING = {muxer: {"movflags": "use_metadata_tags"} for muxer in ("mp4", "mov")}
_FILE_TAGS = "encoder", "major_brand", "minor_version", "compatible_brands", "duration"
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


def write_clip(
    path: Path,
    frames: Iterable[Shown],
    pace: Pace,
    options: ExportOptions,
    sound: Span | None = None,
    has_card: bool = False,
) -> tuple[str, ...]:
    """Writes atomically. Returns a sentence on each thing that was lost."""
    kind, frames = video_kinds.container_for(path, options.codec), iter(frames)
    if (first := next(frames, None)) is None:
        raise cannot_write(path, "there are no frames")
    losses: list[str] = []
    try:
        with (
            atomic_write(path, overwrite=options.overwrite) as file,
            av.open(file, "w", kind.muxer, container_options=_MUXING.get(kind.muxer)) as output,
            contextlib.ExitStack() as held,
        ):
            encoder = _Encoder(output, first.image, kind, pace, options, has_card, losses)
            carrier = sound and held.enter_context(
                contextlib.closing(Carrier(sound, output, kind, losses))
            )
            if carrier and not options.strip:
                output.metadata.update(_kept(carrier.tags, options.strip_location))
            for number, frame in enumerate(chain([first], frames)):
                if frame.image.pixels.shape[:2] != first.image.pixels.shape[:2]:
                    sizes = (each.image.pixels.shape for each in (frame, first))
                    reason = "frame {0} is {1[1]}×{1[0]}, and the first is {2[1]}×{2[0]}"
                    raise cannot_write(path, reason.format(number, *sizes))
                encoder.add(frame)
                if carrier:
                    carrier.carry_until(frame.end)
            encoder.add(None)
            if carrier:
                carrier.carry_until(math.inf)
    except av.FFmpegError as error:
        raise cannot_write(path, f"the encoder failed ({error.strerror})") from error
    return tuple(dict.fromkeys(losses))


def _kept(tags: dict[str, str], without_location: bool) -> dict[str, str]:
    return {
        name: text.encode(errors="replace").decode()
        for name, text in tags.items()
        if name.lower() not in _FILE_TAGS and not (without_location and "location" in name.lower())
    }


class _Encoder:
    def __init__(
        self,
        output: Any,
        image: Image,
        kind: video_kinds.Container,
        pace: Pace,
        options: ExportOptions,
        has_card: bool,
        losses: list[str],
    ) -> None:
        self._output, self._base, self._losses = output, pace.base, losses
        self._durations: dict[int, int] = {}
        self._last, self._count = -1, 0
        codes = None if options.srgb else FileMetadata.of(image._metadata).colour_codes
        primaries, transfer = (
            _BT_709 if each == _UNSPECIFIED else each for each in codes or (_BT_709,) * 2
        )
        is_hdr = transfer in (cicp.PQ, cicp.HLG) and encoding_of(image).is_linear
        if transfer in (cicp.PQ, cicp.HLG) and not is_hdr:
            codes, primaries, transfer = None, _BT_709, _BT_709
        self._curve, self._keeps_colours = transfer if is_hdr else None, codes is not None
        usual = video_kinds.HEVC if is_hdr and video_kinds.HEVC in kind.codecs else kind.codecs[0]
        codec = video_kinds.find_codec(options.codec) if options.codec else usual
        is_deep = image.pixels.dtype.itemsize > 1 and codec is not video_kinds.H264
        is_deep = (
            is_hdr
            or codec is video_kinds.PRORES
            or (options.depth > 8 if options.depth else is_deep)
        )
        if image.pixels.dtype.itemsize > 1 and not (is_deep or options.depth):
            losses.append(
                "The depth is reduced to 8 bits, which all players of H.264 take; HEVC holds 10."
            )
        self._alpha = has_alpha(image.pixels) and codec.holds_alpha and kind.muxer != "mp4"
        is_deep &= not (self._alpha and codec is video_kinds.VP9 and not is_hdr)
        self._alpha &= not (is_deep and codec is video_kinds.VP9)
        self._held = Format(codec.label, (), (8, 16), holds_alpha=self._alpha, holds_profile=False)
        self._options = ExportOptions(depth=16 if is_deep else 8)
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
        height, width = image.pixels.shape[:2]
        size = width + width % self._subsampling[0], height + height % self._subsampling[1]
        if size != (width, height):
            losses.append(
                MinorLoss(
                    "{} needs even sides, so the edge is repeated to {}×{}.".format(
                        codec.label, *size
                    )
                )
            )
        quality = options.quality or video_kinds.DEFAULT_QUALITY
        nvenc_format = "p010le" if is_deep else self._format
        on_card = has_card and codec.nvenc and _opens(codec.nvenc, nvenc_format, size)
        name = codec.nvenc if on_card else codec.encoder
        self._stream = stream = output.add_stream(
            name, pace.rate, _settings(name, codec, quality, self._alpha)
        )
        context = stream.codec_context
        context.width, context.height = size
        context.pix_fmt = nvenc_format if on_card else self._format
        context.time_base = stream.time_base = pace.base
        context.thread_type = "AUTO"
        context.sample_aspect_ratio = Fraction(image._metadata.pixel_aspect).limit_denominator(1000)
        context.color_primaries, context.color_trc = primaries, transfer
        if not self._is_rgb:
            context.colorspace, context.color_range = self._matrix, _LIMITED_RANGE
        if codec is video_kinds.HEVC and kind.muxer != "matroska":
            context.codec_tag = "hvc1"  # Apple's players take no other

    def add(self, shown: Shown | None) -> None:
        """None drains the encoder."""
        frame = None
        if shown:
            frame = self._frame_of(self._samples_of(shown.image))
            self._last = frame.pts = max(round(shown.start / self._base), self._last + 1)
            frame.time_base, self._count = self._base, self._count + 1
            self._durations[frame.pts] = max(round(shown.end / self._base) - frame.pts, 1)
        for packet in self._stream.encode(frame):
            packet.duration = self._durations.pop(packet.pts, packet.duration)
            if not shown and self._count <= 2:  # x265 leaves this unset in so short a film
                packet.dts = packet.pts
            self._output.mux(packet)

    def _samples_of(self, image: Image) -> Array:
        """RGB, with alpha if the stream has it."""
        pixels = as_rgb(np.atleast_3d(image.pixels))
        if curve := self._curve:
            signal = in_strips(
                lambda rows: from_unit(cicp.signal_of(rows, curve), UINT16), pixels[..., :3]
            )
            pixels = (
                np.dstack([signal, from_unit(pixels[..., 3:], UINT16)])
                if pixels.shape[2] == 4
                else signal
            )
            image = Image(pixels)
        elif self._keeps_colours:
            image = Image(pixels)
        conversion = plan_conversion(image, image.pixels.dtype, self._held, self._options)
        samples, is_clipped = convert(image, conversion)
        if conversion.flatten and pixels[..., 3].min() < full_range(pixels.dtype)[1]:
            self._losses.append(f"{self._held.name} holds no alpha here, so it is laid over white.")
        if conversion.convert_from:
            self._losses.append(MinorLoss("The colours are converted to BT.709."))
        self._losses[:] = dict.fromkeys([*self._losses, *[CLIPPED] * is_clipped])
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


def _settings(name: str, codec: video_kinds.Codec, quality: int, alpha: bool) -> dict[str, str]:
    crf = round(codec.worst * (1 - quality / 100) ** 0.65)
    if name == codec.nvenc:
        return {"rc": "vbr", "cq": str(max(crf, 1)), "b": "0", "preset": "p5"}
    profile = next(each for most, each in _PRORES_PROFILES.items() if quality <= most)
    return {
        video_kinds.H264: {"crf": str(crf), "preset": "veryfast"},
        video_kinds.HEVC: {"crf": str(crf), "preset": "veryfast", "x265-params": "log-level=none"},
        video_kinds.AV1: {"crf": str(max(crf, 1))},
        video_kinds.VP9: {"crf": str(crf), "b": "0", "row-mt": "1", "cpu-used": "4"},
        video_kinds.PRORES: {"profile": "4444" if alpha else profile},
        video_kinds.FFV1: {"level": "3"},
    }[codec]


@functools.cache
def _opens(name: str, format: str, size: tuple[int, int]) -> bool:
    """Cards differ in what NVENC takes, and those for data centres have none."""
    with contextlib.suppress(av.FFmpegError, ValueError):
        context: Any = av.CodecContext.create(name, "w")
        context.width, context.height = size
        context.pix_fmt, context.time_base = format, Fraction(1, 30)
        context.open()
        return True
    return False
