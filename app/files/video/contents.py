"""Names what a video's file holds besides its pictures."""

from collections.abc import Iterator
from typing import Any

import av

from culens.files.video import side_data, tags
from culens.files.video.opening import is_cover
from culens.files.video.record import Sound


def sounds_in(container: Any) -> tuple[Sound, ...]:
    return tuple(
        Sound(own.codec.canonical_name, own.layout.nb_channels, own.sample_rate)
        if (own := stream.codec_context)
        else Sound("unknown", 0, 0)
        for stream in container.streams.audio
    )


def carried_in(container: Any) -> Iterator[str]:
    """What an export as a video keeps."""
    found = {
        "the sound": container.streams.audio,
        "the subtitles": container.streams.subtitles,
        "the chapters": container.chapters(),
        "the timecode": tags.timecode_in(container),
    }
    return (name for name, each in found.items() if each)


def uncarried_in(frame: Any, picture: Any) -> tuple[str, ...]:
    """What no export keeps."""
    container, names = picture.container, [*side_data.uncarried_in(frame, picture)]
    if picture.disposition & av.stream.Disposition.multilayer:
        names.append("the second view")
    if any(each is not picture and not is_cover(each) for each in container.streams.video):
        names.append("the other picture tracks")
    chapters = len(container.chapters())
    for stream in container.streams.data:
        # QuickTime keeps the timecode and the chapters in tracks.
        is_timecode = "timecode" in stream.metadata and stream.frames <= 1
        is_chapters = chapters and stream.name == "bin_data" and stream.frames == chapters
        if not (is_timecode or is_chapters):
            label = tags.name_of(stream.metadata)
            names.append(f"the data track {label!r:.60}" if label else "a data track")
    return tuple(dict.fromkeys(names))
