"""A video's sound: as samples to play, and as streams to carry into an export."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from culens.files.formats import MinorLoss
from culens.files.video.opening import open_container
from culens.files.video_kinds import Container
from culens.samples import Array

RATE = 48_000
_LEAD_SECONDS = 0.5  # a seek can land late, and a decoder needs some packets to settle
_PRIMING_SECONDS = 0.1


class Span(NamedTuple):
    """Of a file's own clock, in seconds."""

    path: Path
    start: float
    end: float


class Samples:
    """Stereo floats of the first sound stream, with silence where it has none."""

    def __init__(self, path: Path) -> None:
        self._container = open_container(path)
        self.seek(0)

    def seek(self, seconds: float) -> None:
        self.position, self._blocks = seconds, self._decoded(seconds)
        self._rest: Array = np.zeros((0, 2), np.float32)

    def read(self, count: int) -> Array:
        while len(self._rest) < count:
            self._rest = np.vstack(
                [self._rest, next(self._blocks, np.zeros((count, 2), np.float32))]
            )
        block, self._rest = self._rest[:count], self._rest[count:]
        self.position += count / RATE
        return block

    def close(self) -> None:
        self._container.close()

    def _decoded(self, seconds: float) -> Iterator[Array]:
        resampler, lead = av.AudioResampler("flt", "stereo", RATE), None
        with contextlib.suppress(av.FFmpegError, ValueError):
            self._container.seek(round(max(seconds - _LEAD_SECONDS, 0) * av.time_base))
            for frame in self._container.decode(audio=0):
                if lead is None:
                    lead = round((seconds - (frame.time or 0)) * RATE)
                    yield np.zeros((min(max(-lead, 0), 3600 * RATE), 2), np.float32)
                for each in resampler.resample(frame):
                    yield each.to_ndarray().reshape(-1, 2)[max(lead, 0) :]
                    lead -= each.samples


class Carrier:
    """Copies each sound stream where the container takes it, and else encodes it."""

    def __init__(self, span: Span, output: Any, kind: Container, losses: list[str]) -> None:
        self._span, self._output, self._input = span, output, open_container(span.path)
        self._streams: dict[Any, tuple[Any, bool]] = {}  # with whether it is copied
        for stream in self._input.streams.audio:
            if not stream.codec_context:
                losses.append("A sound stream in an unknown codec is left out.")
                continue
            name = stream.codec_context.codec.canonical_name
            known = {*output.supported_codecs, "mp3", "opus", "vorbis"}  # it lists decoders' names
            if is_copied := name in known.intersection(kind.sounds or known):
                own = output.add_stream_from_template(stream, opaque=True)
            else:
                layout = {1: "mono", 6: "5.1"}.get(
                    stream.codec_context.layout.nb_channels, "stereo"
                )
                own = output.add_stream(kind.sound_encoder, RATE, layout=layout)
                own.codec_context.bit_rate = 96_000 * own.codec_context.layout.nb_channels
                new = kind.sound_encoder.removeprefix("lib")
                losses.append(
                    MinorLoss(f"The sound is encoded as {new}, since {kind.muxer} takes no {name}.")
                )
            own.metadata.update({k: v for k, v in stream.metadata.items() if k == "language"})
            self._streams[stream] = own, is_copied
        if self._input.streams.subtitles:
            losses.append("The subtitles are left out.")
        if self._input.chapters():
            losses.append(MinorLoss("The chapters are left out."))
        self.tags: dict[str, str] = dict(self._input.metadata)
        self._packets = self._demuxed()

    def carry_until(self, seconds: float) -> None:
        """Of the export's clock. Frames and sound must reach the muxer side by side."""
        for time in self._packets:
            if time >= seconds:
                return

    def close(self) -> None:
        self._input.close()

    def _demuxed(self) -> Iterator[float]:
        _, start, end = self._span
        last: dict[Any, int] = {}
        for packet in self._readable():
            (own, is_copied), base = self._streams[packet.stream], packet.time_base
            time = float(packet.pts * base)
            # A packet before 0 is the codec's own delay, which players skip.
            is_priming = -_PRIMING_SECONDS < time - start < 0 and time < 0
            if time >= end + _LEAD_SECONDS:
                break
            if not (start - 1e-3 <= time < end or is_priming) or packet.pts <= last.get(
                own, -(2**63)
            ):
                continue
            last[own], shift = packet.pts, round(start / base)
            if is_copied:
                packet.pts = packet.dts = packet.pts - shift
                packet.stream = own
                self._output.mux(packet)
            else:
                for frame in self._frames_in(packet):
                    frame.pts = max((frame.pts or 0) - shift, 0)
                    self._output.mux(own.encode(frame))
            yield time - start
        for own, is_copied in self._streams.values():
            self._output.mux([] if is_copied else own.encode(None))

    def _readable(self) -> Iterator[Any]:
        with contextlib.suppress(av.FFmpegError):  # a file that is cut off
            packets = self._input.demux(*self._streams) if self._streams else ()
            yield from (
                each
                for each in packets
                if each.size and each.pts is not None and not each.is_corrupt
            )

    @staticmethod
    def _frames_in(packet: Any) -> list[Any]:
        with contextlib.suppress(av.InvalidDataError):
            return list(packet.decode())
        return []
