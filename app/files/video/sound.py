"""A video's sound: as samples to play, and as a track of an export."""

import contextlib
import math
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import av.filter
import numpy as np

from culens.files.formats import MinorLoss
from culens.files.video.container import open_container
from culens.files.video_kinds import Container
from culens.model.errors import UsageError
from culens.model.samples import Array

RATE = 48_000
LEAD_SECONDS = 0.5  # a seek can land late, and a decoder needs some packets to settle
_PRIMING_SECONDS = 0.1
_PLACES = 18  # for loudspeakers, that FFmpeg numbers without a gap
# What each codec can mark. Told a wrong layout, a lossy one cuts the treble off one channel.
_LAYOUTS = {
    "aac": ["mono", "stereo", "3.0", "4.0", "5.0", "5.1", "7.1"],
    "libopus": ["mono", "stereo", "3.0", "quad", "5.0", "5.1", "6.1", "7.1"],
}
_LAYOUTS["flac"] = _LAYOUTS["libopus"]


class Samples:
    """Stereo floats of the first sound stream, with silence where it has none."""

    def __init__(self, path: Path) -> None:
        self._opened = contextlib.ExitStack()
        self._container = self._opened.enter_context(open_container(path))
        self.seek(0)

    def seek(self, seconds: float) -> None:
        self.position, self._blocks = seconds, self._decoded(seconds)
        self._rest: Array = np.zeros((0, 2), np.float32)

    def read(self, count: int) -> Array:
        while len(self._rest) < count:
            block = next(self._blocks, np.zeros((count, 2), np.float32))
            self._rest = np.vstack([self._rest, block])
        block, self._rest = self._rest[:count], self._rest[count:]
        self.position += count / RATE
        return block

    def close(self) -> None:
        self._opened.close()

    def _decoded(self, seconds: float) -> Iterator[Array]:
        resampler, lead = av.AudioResampler("flt", "stereo", RATE), None
        with contextlib.suppress(av.FFmpegError, ValueError):
            self._container.seek(round(max(seconds - LEAD_SECONDS, 0) * av.time_base))
            for frame in self._container.decode(audio=0):
                if lead is None:
                    lead = round((seconds - (frame.time or 0)) * RATE)
                    yield np.zeros((min(max(-lead, 0), 3600 * RATE), 2), np.float32)
                for each in resampler.resample(frame):
                    yield each.to_ndarray().reshape(-1, 2)[max(lead, 0) :]
                    lead -= each.samples


class Track:
    """Copies a sound stream where the container takes it, and else encodes all its channels."""

    def __init__(
        self,
        stream: Any,
        output: Any,
        kind: Container,
        span: tuple[float, float],
        speed: float,
        losses: list[str],
    ) -> None:
        self._output, self._span, self._losses, self._last = output, span, losses, -(2**63)
        self._resampler: tuple[object, Any] = None, None  # with the kind of frame that it takes
        self._tempo = None if speed == 1 else _Tempo(speed)
        decoder = stream.codec_context
        name = decoder.codec.canonical_name
        known = {*output.supported_codecs, "mp3", "opus", "vorbis", "dts"}  # it has decoders' names
        self._is_copied = name in known.intersection(kind.sounds or known) and speed == 1
        if self._is_copied:
            self.own = output.add_stream_from_template(stream, opaque=True)
            return
        count = decoder.layout.nb_channels
        layout = {1: "mono", 2: "stereo"}.get(count) or decoder.layout.name
        layout = layout.removesuffix("(side)")  # most encoders know these as the back channels
        encoder = next(each for each in kind.sound_encoders if _takes(each, layout))
        is_lossy, new = encoder in ("aac", "libopus"), encoder.removeprefix("lib")
        is_odd = layout not in _LAYOUTS.get(encoder, [layout])
        if is_odd and not layout.endswith("channels"):
            losses.append(
                f"The sound keeps its {count} channels, but {new} cannot mark them {layout}."
            )
        settings = {"mapping_family": "255"} if is_odd and encoder == "libopus" else {}
        if encoder.startswith("pcm") and kind.muxer == "mp4" and layout.endswith("channels"):
            layout = _placed(count)
        rate = RATE if is_lossy else decoder.sample_rate
        self.own = output.add_stream(encoder, rate, settings, layout=layout)
        if is_lossy:
            self.own.codec_context.bit_rate = 96_000 * count
        else:
            self.own.codec_context.format = "s32"
        reason = "its speed changes" if self._tempo else f"{kind.muxer} takes no {name}"
        losses.append(MinorLoss(f"The sound is encoded as {new}, since {reason}."))

    def add(self, packet: Any) -> None:
        (start, end), base = self._span, packet.time_base
        time = float(packet.pts * base)
        # A packet before 0 is the codec's own delay, which players skip.
        is_priming = -_PRIMING_SECONDS < time - start < 0 and time < 0
        if not (start - 1e-3 <= time < end or is_priming) or packet.pts <= self._last:
            return
        self._last = packet.pts
        if self._is_copied:
            packet.pts = packet.dts = packet.pts - round(start / base)
            packet.stream = self.own
            self._output.mux(packet)
            return
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            return
        for frame in frames:
            frame.pts = max(round(((frame.time or 0) - start) * frame.sample_rate), 0)
            frame.time_base = Fraction(1, frame.sample_rate)
            self._encode(self._resampled(frame))

    def drain(self) -> None:
        if resampler := self._resampler[1]:
            self._encode([*resampler.resample(None), None])

    def _encode(self, frames: list[Any]) -> None:
        for each in self._tempo.changed(frames) if self._tempo else frames:
            self._output.mux(self.own.encode(each))

    def _resampled(self, frame: Any) -> Any:
        """A broadcast changes its channels from one programme to the next."""
        own = self.own.codec_context
        if frame.layout.name == f"{own.layout.nb_channels} channels" != own.layout.name:
            frame = _relabelled(frame, own.layout)
        kind = frame.format.name, frame.layout.name, frame.sample_rate
        if kind != self._resampler[0]:
            self._resampler = kind, av.AudioResampler(own.format, own.layout, own.sample_rate)
            if frame.layout.nb_channels > own.layout.nb_channels:
                self._losses.append("The sound gains channels midway, which are mixed down.")
        return self._resampler[1].resample(frame)


class _Tempo:
    """Changes the speed of sound and keeps its pitch."""

    def __init__(self, speed: float) -> None:
        self._speed, self._count = speed, 0
        self._graph: Any = None

    def changed(self, frames: list[Any]) -> Iterator[Any]:
        """None ends the sound, and comes out last."""
        for frame in frames:
            self._graph = self._graph or (frame and self._graph_for(frame))
            with contextlib.suppress(BlockingIOError, EOFError):  # it has no more
                if self._graph:
                    self._graph.push(frame)
                while self._graph:
                    made = self._graph.pull()
                    made.pts, made.time_base = self._count, Fraction(1, made.sample_rate)
                    self._count += made.samples
                    yield made
            if frame is None:
                yield None

    def _graph_for(self, frame: Any) -> Any:
        graph, stages = av.filter.Graph(), math.ceil(abs(math.log2(self._speed)))
        graph.link_nodes(
            graph.add_abuffer(
                None,
                frame.sample_rate,
                frame.format.name,
                frame.layout.name,
                None,
                None,
                frame.time_base,
            ),
            graph.add("aresample", "async=1:first_pts=0"),  # gaps become silence
            # Each is good from a half to twice the speed.
            *(graph.add("atempo", str(self._speed ** (1 / stages))) for _ in range(stages)),
            graph.add("aformat", frame.format.name),
            graph.add("abuffersink"),
        ).configure()
        return graph


def _relabelled(frame: Any, layout: Any) -> Any:
    """The resampler cannot give places to channels that have none."""
    own = av.AudioFrame(frame.format.name, layout, frame.samples)
    own.sample_rate, own.pts, own.time_base = frame.sample_rate, frame.pts, frame.time_base
    for plane, given in zip(own.planes, frame.planes, strict=True):
        size = min(plane.buffer_size, given.buffer_size)  # their padding differs
        memoryview(plane)[:size] = memoryview(given)[:size]
    return own


def _placed(count: int) -> str:
    """An MP4 gives each uncompressed channel a place."""
    with contextlib.suppress(ValueError):
        return str(av.AudioLayout(f"{count}c").name)
    if count > _PLACES:
        raise UsageError(f"an MP4 cannot hold these {count} channels of sound; use .mov or .mkv")
    return hex(2**count - 1)


def _takes(encoder: str, layout: str) -> bool:
    if encoder == "aac":
        return layout in _LAYOUTS["aac"]
    return encoder != "flac" or av.AudioLayout(layout).nb_channels <= 8
