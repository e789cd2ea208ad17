"""Subtitles for an export: cut, and converted where the container needs another codec."""

import contextlib
from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise
from typing import Any, NamedTuple

import av
from av.subtitles.subtitle import SubtitleSet

from culens.files.formats import MinorLoss
from culens.files.video import tags
from culens.files.video_kinds import Container

_MILLISECOND = Fraction(1, 1000)
_FIELDS_BEFORE_TEXT = 8  # in a line of ASS, which FFmpeg decodes all text to


class _Cue(NamedTuple):
    start: int  # in milliseconds of the export
    end: int
    content: Any  # a packet, or a line of ASS


def add_subtitles(
    output: Any,
    kind: Container,
    stream: Any,
    packets: list[Any],
    span: tuple[float, float],
    keeping: tags.Keeping,
    losses: list[str],
) -> list[Any]:
    """Adds a track for the stream if it can, and returns the packets for that track."""
    decoder = stream.codec_context
    name, is_text = (decoder.codec.canonical_name, decoder.codec.text_sub) if decoder else ("", 0)
    if not (name in kind.subtitles or is_text):
        losses.append(
            f"The subtitles are left out, since {kind.muxer} takes no {name or 'such codec'}."
        )
        return []
    allowed = [each for each in packets if not is_text or keeping.allows("", bytes(each))]
    if len(allowed) < len(packets):
        losses.append(MinorLoss("The subtitles that tell the location are left out."))
        packets = allowed if 2 * len(allowed) > len(packets) else []  # the rest of a drone's log
    if not (cues := [*_cut(packets, *span)]):
        return []
    if name in kind.subtitles:
        own = output.add_stream_from_template(stream, opaque=True)
    else:
        own = output.add_stream(kind.subtitles[0])
        cues = [*_converted(cues, decoder, own.codec_context)]
        if name == "ass":
            losses.append(MinorLoss(f"The subtitles lose the layout that {kind.muxer} lacks."))
    keeping.describe(own, stream)
    for start, end, packet in cues:
        packet.stream, packet.time_base = own, _MILLISECOND
        packet.pts = packet.dts = start
        packet.duration = end - start
    return [cue.content for cue in cues]


def _cut(packets: list[Any], start: float, end: float) -> Iterator[_Cue]:
    for packet in sorted(packets, key=lambda each: each.pts):
        first, last = (
            float(each * packet.time_base)
            for each in (packet.pts, packet.pts + (packet.duration or 0))
        )
        if first < end and (first >= start or last > start + _MILLISECOND):
            times = (round(1000 * (each - start)) for each in (max(first, start), min(last, end)))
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
