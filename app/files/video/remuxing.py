"""Copies all but the pictures from a video into its export: cut, and converted where it must be."""

import contextlib
import heapq
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.subtitles.subtitle import SubtitleSet

from culens.files.formats import MinorLoss
from culens.files.options import ExportOptions
from culens.files.video import tags
from culens.files.video.container import is_cover, open_container, picture_stream
from culens.files.video.sound import LEAD_SECONDS, Track
from culens.files.video_kinds import Container

_SLACK_SECONDS, _LATE_SECONDS = 1e-3, 0.1
_FONTS = b"\0\1\0\0", b"OTTO", b"true", b"ttcf", b"wOFF", b"wOF2"
_COVERS = {"mjpeg": ("cover.jpg", "image/jpeg"), "png": ("cover.png", "image/png")}
# FFmpeg gives an MP4 either these and a cover, or tags of any name.
_ITUNES_TAGS = (
    "title artist album_artist composer album date comment genre copyright grouping lyrics "
    "description synopsis show episode_id network keywords track disc creation_time timecode"
)
_MILLISECOND = Fraction(1, 1000)
_FIELDS_BEFORE_TEXT = 8  # in a line of ASS, which FFmpeg decodes all text to


class Span(NamedTuple):
    """The part of a video that is exported."""

    path: Path
    start: float  # of the file's own clock, in seconds
    end: float
    skipped: float  # seconds from the first frame to the start
    is_changed: bool  # by steps or by a cut
    speed: float = 1.0

    def moment(self, seconds: float) -> float:
        """On the export's clock."""
        return (seconds - self.start) / self.speed


class Remuxer:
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
        self._input = source = opened.enter_context(open_container(span.path, skips_pictures=True))
        self._tag_filter = tag_filter = tags.TagFilter(source, options, span.is_changed)
        output.metadata.update(tag_filter.of(source.metadata))
        tag_filter.describe(output.streams[0], picture_stream(source))
        self._tracks: dict[Any, Track] = {}
        for stream in source.streams.audio:
            if stream.codec_context and stream.codec_context.layout.nb_channels:
                self._tracks[stream] = Track(stream, output, kind, span[1:3], span.speed, losses)
                tag_filter.describe(self._tracks[stream].own, stream)
            else:
                losses.append("A sound track that is empty or in an unknown codec is left out.")
        cues = self._add_subtitles(opened)
        if tag_filter.tags:
            self._add_timecode()
            self._add_chapters()
        covers = [*self._add_attachments()]
        self._times = heapq.merge(self._sounded(), self._muxed([*covers, *cues]))

    def mux_until(self, seconds: float) -> None:
        """Of the export's clock. All tracks must reach the muxer side by side."""
        for time in self._times:
            if time >= seconds:
                return

    def _sounded(self) -> Iterator[float]:
        for packet in _readable(self._input, [*self._tracks]):
            if (time := float(packet.pts * packet.time_base)) >= self._span.end + LEAD_SECONDS:
                break
            self._tracks[packet.stream].add(packet)
            yield self._span.moment(time)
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
        cues = [cue for track in found.items() for cue in self._add_subtitle_track(*track)]
        return sorted(cues, key=lambda each: each.pts)

    def _add_subtitle_track(self, stream: Any, packets: list[Any]) -> list[Any]:
        """Adds a track for the stream if it can, and returns the packets for that track."""
        decoder, kind, losses = stream.codec_context, self._kind, self._losses
        name = decoder.codec.canonical_name if decoder else ""
        is_text = decoder and decoder.codec.text_sub
        if not (name in kind.subtitles or is_text):
            codec = name or "such codec"
            losses.append(f"The subtitles are left out, since {kind.muxer} takes no {codec}.")
            return []
        allowed = [p for p in packets if not is_text or self._tag_filter.allows("", bytes(p))]
        if len(allowed) < len(packets):
            losses.append(MinorLoss("The subtitles that tell the location are left out."))
            packets = allowed if 2 * len(allowed) > len(packets) else []  # a drone's log goes
        if not (cues := [*_cut(packets, self._span)]):
            return []
        if name in kind.subtitles:
            own = self._output.add_stream_from_template(stream, opaque=True)
        else:
            own = self._output.add_stream(kind.subtitles[0])
            cues = [*_converted(cues, decoder, own.codec_context)]
            if name == "ass":
                losses.append(MinorLoss(f"The subtitles lose the layout that {kind.muxer} lacks."))
        self._tag_filter.describe(own, stream)
        for start, end, packet in cues:
            packet.stream, packet.time_base = own, _MILLISECOND
            packet.pts = packet.dts = start
            packet.duration = end - start
        return [cue.content for cue in cues]

    def _add_timecode(self) -> None:
        if timecode := tags.timecode_in(self._input):
            new_rate = float(self._output.streams[0].codec_context.framerate)
            rate = float(picture_stream(self._input).guessed_rate or new_rate)
            moved = tags.timecode_after(timecode, self._span.skipped, rate, new_rate)
            self._output.metadata["timecode"] = moved

    def _add_chapters(self) -> None:
        _, start, end, *_ = span = self._span
        kept = []
        for number, chapter in enumerate(self._input.chapters(), 1):
            first, last = (float(chapter[at] * chapter["time_base"]) for at in ("start", "end"))
            if first < end - _SLACK_SECONDS and (first >= start or last > start + _SLACK_SECONDS):
                # MP4 leaves out a chapter without a title.
                own = {"title": f"Chapter {number}"} | self._tag_filter.of(chapter["metadata"])
                kept.append((max(first, start), min(last, end), own))
        # There the first also starts with the film, whatever it says.
        if kept and kept[0][0] > start + _LATE_SECONDS and self._kind.muxer in ("mp4", "mov"):
            kept.insert(0, (start, kept[0][0], {"title": "Start"}))
        self._output.set_chapters(
            [
                {"id": number, "metadata": own, "time_base": Fraction(1, 1000)}
                | {
                    "start": round(1000 * span.moment(first)),
                    "end": round(1000 * span.moment(last)),
                }
                for number, (first, last, own) in enumerate(kept, 1)
            ]
        )

    def _add_attachments(self) -> Iterator[Any]:
        """Yields the packets that they need."""
        tag_filter, is_matroska = self._tag_filter, self._kind.muxer == "matroska"
        for stream in self._input.streams.attachments:
            name = stream.metadata.get("filename", "").encode(errors="replace").decode()
            if is_matroska and (tag_filter.embedded or stream.data.startswith(_FONTS)):
                mimetype = stream.mimetype or "application/octet-stream"
                self._output.add_attachment(name or "attachment", mimetype, stream.data)
            elif tag_filter.tags:
                self._losses.append(f"The attachment {name!r:.60} is left out.")
        if not (tag_filter.tags and any(map(is_cover, self._input.streams.video))):
            return
        is_plain = {name.lower() for name in self._output.metadata} <= {*_ITUNES_TAGS.split()}
        with open_container(self._span.path) as source:
            covers = [*filter(is_cover, source.streams.video)]
            for packet in islice(source.demux(*covers), len(covers)):
                stream = packet.stream
                usual = _COVERS.get(stream.codec_context and stream.codec_context.name)
                if usual and tag_filter.embedded and is_matroska:
                    name = tag_filter.of(stream.metadata).get("filename", usual[0])
                    self._output.add_attachment(name, usual[1], bytes(packet))
                elif usual and tag_filter.embedded and is_plain and self._kind.muxer == "mp4":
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


class _Cue(NamedTuple):
    start: int  # in milliseconds of the export
    end: int
    content: Any  # a packet, or a line of ASS


def _cut(packets: list[Any], span: Span) -> Iterator[_Cue]:
    _, start, end, *_ = span
    for packet in sorted(packets, key=lambda each: each.pts):
        first = float(packet.pts * packet.time_base)
        last = float((packet.pts + (packet.duration or 0)) * packet.time_base)
        if first < end and (first >= start or last > start + _MILLISECOND):
            times = (
                round(1000 * span.moment(each)) for each in (max(first, start), min(last, end))
            )
            yield _Cue(next(times), next(times), packet)


def _converted(cues: list[_Cue], decoder: Any, encoder: Any) -> Iterator[_Cue]:
    lines: list[_Cue] = []
    for cue in cues:
        with contextlib.suppress(av.InvalidDataError):
            lines += (cue._replace(content=each.ass) for each in decoder.decode(cue.content))
    encoder.subtitle_header, encoder.time_base = decoder.subtitle_header, _MILLISECOND
    for cue in _one_at_a_time(lines) if encoder.name == "mov_text" else lines:
        subtitle = SubtitleSet.create(cue.content, 0, cue.end - cue.start)
        if (packet := encoder.encode_subtitle(subtitle)).size:
            yield cue._replace(content=packet)


def _one_at_a_time(lines: list[_Cue]) -> Iterator[_Cue]:
    """In MP4 a cue ends the one before, so those that overlap are joined."""
    waiting, shown = lines[::-1], list[_Cue]()
    for start, end in pairwise(sorted({time for cue in lines for time in cue[:2]})):
        while waiting and waiting[-1].start <= start:
            shown.append(waiting.pop())
        if shown := [cue for cue in shown if cue.end > start]:
            others = (cue.content.split(b",", _FIELDS_BEFORE_TEXT)[-1] for cue in shown[1:])
            yield _Cue(start, end, rb"\N".join([shown[0].content, *others]))
