"""Carries all but the pictures from a video into its export."""

import contextlib
import heapq
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import av

from culens.files.formats import MinorLoss
from culens.files.options import ExportOptions
from culens.files.video import tags
from culens.files.video.opening import is_cover, open_container, picture_stream
from culens.files.video.sound import LEAD_SECONDS, Track
from culens.files.video.subtitles import add_subtitles
from culens.files.video_kinds import Container

_SLACK_SECONDS, _LATE_SECONDS = 1e-3, 0.1
_FONTS = b"\0\1\0\0", b"OTTO", b"true", b"ttcf", b"wOFF", b"wOF2"
_COVERS = {"mjpeg": ("cover.jpg", "image/jpeg"), "png": ("cover.png", "image/png")}
# FFmpeg gives an MP4 either these and a cover, or tags of any name.
_ITUNES_TAGS = (
    "title artist album_artist composer album date comment genre copyright grouping lyrics "
    "description synopsis show episode_id network keywords track disc creation_time timecode"
)


class Span(NamedTuple):
    """The part of a video that is exported."""

    path: Path
    start: float  # of the file's own clock, in seconds
    end: float
    skipped: float  # seconds from the first frame to the start
    is_changed: bool  # by steps or by a cut


class Carrier:
    def __init__(
        self,
        span: Span,
        output: Any,
        kind: Container,
        options: ExportOptions,
        opened: contextlib.ExitStack,
        losses: list[str],
    ) -> None:
        """The output has its picture track, and no other yet."""
        self._span, self._output, self._kind, self._losses = span, output, kind, losses
        self._input = source = opened.enter_context(open_container(span.path))
        self._keeping = keeping = tags.Keeping(source, options, span.is_changed)
        output.metadata.update(keeping.of(source.metadata))
        keeping.describe(output.streams[0], picture_stream(source))
        self._tracks: dict[Any, Track] = {}
        for stream in source.streams.audio:
            if stream.codec_context and stream.codec_context.layout.nb_channels:
                self._tracks[stream] = Track(stream, output, kind, span[1:3], losses)
                keeping.describe(self._tracks[stream].own, stream)
            else:
                losses.append("A sound track that is empty or in an unknown codec is left out.")
        cues = self._add_subtitles(opened)
        if keeping.tags:
            self._add_timecode()
            self._add_chapters()
        covers = [*self._add_attachments()]
        self._times = heapq.merge(self._sounded(), self._muxed([*covers, *cues]))

    def carry_until(self, seconds: float) -> None:
        """Of the export's clock. All tracks must reach the muxer side by side."""
        for time in self._times:
            if time >= seconds:
                return

    def _sounded(self) -> Iterator[float]:
        for packet in _readable(self._input, [*self._tracks]):
            if (time := float(packet.pts * packet.time_base)) >= self._span.end + LEAD_SECONDS:
                break
            self._tracks[packet.stream].add(packet)
            yield time - self._span.start
        for track in self._tracks.values():
            track.drain()

    def _muxed(self, packets: list[Any]) -> Iterator[float]:
        for packet in packets:
            yield float(packet.pts * packet.time_base)
            self._output.mux(packet)

    def _add_subtitles(self, opened: contextlib.ExitStack) -> list[Any]:
        """They are read beforehand, since any cue may give a position."""
        if not self._input.streams.subtitles:
            return []
        source = opened.enter_context(open_container(self._span.path))
        found: dict[Any, list[Any]] = {stream: [] for stream in source.streams.subtitles}
        for packet in _readable(source, [*found]):
            found[packet.stream].append(packet)
        span, keeping = self._span[1:3], self._keeping
        cues = []
        for stream, packets in found.items():
            cues += add_subtitles(
                self._output, self._kind, stream, packets, span, keeping, self._losses
            )
        return sorted(cues, key=lambda each: each.pts)

    def _add_timecode(self) -> None:
        if timecode := tags.timecode_in(self._input):
            new_rate = float(self._output.streams[0].codec_context.framerate)
            rate = float(picture_stream(self._input).guessed_rate or new_rate)
            moved = tags.timecode_after(timecode, self._span.skipped, rate, new_rate)
            self._output.metadata["timecode"] = moved

    def _add_chapters(self) -> None:
        _, start, end, *_ = self._span
        kept = []
        for number, chapter in enumerate(self._input.chapters(), 1):
            first, last = (float(chapter[at] * chapter["time_base"]) for at in ("start", "end"))
            if first < end - _SLACK_SECONDS and (first >= start or last > start + _SLACK_SECONDS):
                # MP4 leaves out a chapter without a title.
                own = {"title": f"Chapter {number}"} | self._keeping.of(chapter["metadata"])
                kept.append((max(first, start), min(last, end), own))
        # There the first also starts with the film, whatever it says.
        if kept and kept[0][0] > start + _LATE_SECONDS and self._kind.muxer in ("mp4", "mov"):
            kept.insert(0, (start, kept[0][0], {"title": "Start"}))
        self._output.set_chapters(
            [
                {"id": number, "metadata": own, "time_base": Fraction(1, 1000)}
                | {"start": round(1000 * (first - start)), "end": round(1000 * (last - start))}
                for number, (first, last, own) in enumerate(kept, 1)
            ]
        )

    def _add_attachments(self) -> Iterator[Any]:
        """Yields the packets that they need."""
        keeping, is_matroska = self._keeping, self._kind.muxer == "matroska"
        for stream in self._input.streams.attachments:
            name = stream.metadata.get("filename", "").encode(errors="replace").decode()
            if is_matroska and (keeping.embedded or stream.data.startswith(_FONTS)):
                mimetype = stream.mimetype or "application/octet-stream"
                self._output.add_attachment(name or "attachment", mimetype, stream.data)
            elif keeping.tags:
                self._losses.append(f"The attachment {name!r:.60} is left out.")
        if not (keeping.tags and any(map(is_cover, self._input.streams.video))):
            return
        is_plain = {name.lower() for name in self._output.metadata} <= {*_ITUNES_TAGS.split()}
        with open_container(self._span.path) as source:
            covers = [*filter(is_cover, source.streams.video)]
            for packet in islice(source.demux(*covers), len(covers)):
                stream = packet.stream
                usual = _COVERS.get(stream.codec_context and stream.codec_context.name)
                if usual and keeping.embedded and is_matroska:
                    name = keeping.of(stream.metadata).get("filename", usual[0])
                    self._output.add_attachment(name, usual[1], bytes(packet))
                elif usual and keeping.embedded and is_plain and self._kind.muxer == "mp4":
                    self._output.container_options.pop("movflags", None)
                    own = packet.stream = self._output.add_stream_from_template(stream, opaque=True)
                    own.disposition, packet.pts, packet.dts = stream.disposition, 0, 0
                    yield packet
                else:
                    self._losses.append(MinorLoss("The cover picture is left out."))


def _readable(container: Any, streams: list[Any]) -> Iterator[Any]:
    with contextlib.suppress(av.FFmpegError):  # a file that is cut off
        for packet in container.demux(*streams) if streams else ():
            if packet.size and packet.pts is not None and not packet.is_corrupt:
                yield packet
