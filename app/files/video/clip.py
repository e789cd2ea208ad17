"""Decodes a video's frames by number, on NVDEC or in software."""

import bisect
import contextlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import av
from av.codec.hwaccel import HWAccel

from culens.files.codecs.decoding import CUT_OFF, check_frame, check_size
from culens.files.metadata.record import names_where
from culens.files.stamps import stamp_of
from culens.files.video import pictures, side_data, tags
from culens.files.video.container import Index, index_of, is_cover, open_container, picture_stream
from culens.files.video.pictures import DecodedFrame, Frame, deinterlaced
from culens.files.video.record import Sound, Superwhites, VideoMetadata
from culens.model.errors import FileError
from culens.model.image import Image, Origin

_NVDEC_CODECS = ("h264", "hevc", "vp9", "vp8", "mpeg2video", "mpeg4", "vc1")
_ALPHA_DECODERS = {"vp9": "libvpx-vp9", "vp8": "libvpx"}  # FFmpeg's own drop the alpha
_IDENTITY_MATRIX = 0


class Clip:
    """Use it on one thread at a time. It decodes its first frame at once, and its index later."""

    _container: Any = None
    _stream: Any = None
    _decoder: Any = None
    _begun: Iterator[Frame] | None = None  # from the first frame on, as decoded for describing it

    def __init__(
        self,
        path: Path,
        card: Callable[[], AbstractContextManager[None]] | None = None,
        stays_open: bool = False,
    ) -> None:
        """`card` makes the context current in which NVDEC is to decode."""
        self.origin, self._card = Origin(path.absolute(), stamp_of(path)), card
        self._opened = contextlib.ExitStack()
        with contextlib.ExitStack() as ending:
            ending.callback(self.close)  # Windows locks an open file, and most are never played
            self._describe()
            if stays_open:
                ending.pop_all()

    def _describe(self) -> None:
        try:
            first = next(later := self._start(), None)
        except (av.FFmpegError, RuntimeError):
            if not self._card:
                raise
            first = None
        if self._card and (first is None or first.colorspace == _IDENTITY_MATRIX):
            self._card = None
            first = next(later := self._start(), None)
        if first is None:
            raise FileError("the video is damaged or cut off before its first frame")
        self._begun = chain([first], later)
        self.first, self.orientation = DecodedFrame(first), side_data.orientation_of(first)
        self.crop = side_data.crop_of(self._stream)
        self.has_sound = bool(self._container.streams.audio)
        rate = float(self._stream.guessed_rate or 25)
        seconds = (self._container.duration or 0) / av.time_base
        self._metadata = replace(
            pictures.described(first, self._stream, self.orientation, self.crop),
            sounds=_sounds_in(self._container),
            tracks=_carried_in(self._container),
            uncarried=_uncarried_in(first, self._stream),
            origin=self.origin,
            decoder="NVDEC" if self._card else "software decoding",
            frame_count=max(self._stream.frames or round(seconds * rate), 2),
            frame_seconds=1 / rate,
            rate=rate,
            seconds=seconds,
        )

    @property
    def index(self) -> Index:
        return index_of(*self.origin)

    def __len__(self) -> int:
        return len(self.index.times) - 1

    def key_before(self, number: int) -> int:
        """The number of the frame that decoding this one must start from."""
        index = self.index
        return bisect.bisect_left(index.stamps, index.keys[max(index.key_place(number), 0)].stamp)

    def frames(self, first: int, lead: int = 0) -> Iterator[tuple[int, DecodedFrame]]:
        """Numbered, from `first` or earlier to the end. Decoding starts `lead` frames earlier."""
        check_frame(first, len(self))
        decoded, before, after = self._decoded(first - lead), None, None
        while own := after or next(decoded, None):
            number, stored, after = own[0], DecodedFrame(own[1]), None
            if not stored.is_interlaced:
                yield number, stored
            elif before or not number:
                after = next(decoded, None)
                yield number, stored.between(before, after and after[1])
            elif number == first:  # a keyframe, whose neighbour lies in the group before
                yield from self.frames(first, lead=1)
                return
            before = stored.frame

    def _decoded(self, first: int) -> Iterator[tuple[int, Frame]]:
        """A damaged frame is a neighbour's copy."""
        keys, place, back = self.index.keys, self.index.key_place(first), 1
        while True:
            begun, self._begun = self._begun, None
            decoded = self._start(keys[place].seek) if place > 0 else begun or self._start()
            frame = next(decoded, None)
            due = self._number_of(frame, self.key_before(first)) if frame else len(self)
            if due <= first or place <= 0:
                break
            place, back = place - back, 2 * back  # the container's seek went too far
        due, last = min(due, first), frame or self.first.frame
        while frame:
            for number in range(due, min(self._number_of(frame, due) + 1, len(self))):
                yield number, frame
                due = number + 1
            last, frame = frame, next(decoded, None)
        yield from ((number, last) for number in range(due, len(self)))

    def image(
        self,
        number: int | None,
        stored: DecodedFrame,
        on_card: tuple[Any, Superwhites | None] | None = None,
    ) -> Image:
        """Without a number it is the first frame, described by the header's guesses."""
        pixels, superwhites = on_card or pictures.pixels_of(
            deinterlaced(stored), self.orientation, self.crop
        )
        metadata = replace(self.metadata_of(number), superwhites=superwhites)
        return Image(pixels, linear=pixels.dtype.kind == "f", _metadata=metadata)

    def images(self, first: int) -> Iterator[Image]:
        return (self.image(at, frame) for at, frame in self.frames(first) if at >= first)

    def close(self) -> None:
        """It may still be read afterwards."""
        self._container = self._stream = self._decoder = self._begun = None
        self._opened.close()

    def metadata_of(self, number: int | None) -> VideoMetadata:
        if number is None:
            return self._metadata
        times, count = self.index.times, len(self)
        cut_off = f"{CUT_OFF}, and only its first {count} frames are whole"
        is_steady = abs(times[-1] * self._metadata.rate - count) < 0.5
        return replace(
            self._metadata,
            frame=number,
            frame_count=count,
            rate=self._metadata.rate if is_steady else count / times[-1],
            seconds=times[-1],
            time=times[number],
            frame_seconds=times[number + 1] - times[number],
            warning=cut_off if self.index.is_cut else "",
        )

    def _number_of(self, frame: Frame, due: int) -> int:
        return due if frame.pts is None else bisect.bisect_left(self.index.stamps, frame.pts)

    def _open(self) -> None:
        self.close()
        path, stamp = self.origin
        if stamp_of(path) != stamp:
            raise FileError("it has changed since it was read")
        if self._card:
            with open_container(path, skips_pictures=True) as container:
                stream = picture_stream(container)
                is_known = stream.codec_context.codec.canonical_name in _NVDEC_CODECS
                self._card = self._card if is_known and not _alpha_decoder(stream) else None
        options = {"primary_ctx": "0", "current_ctx": "1"}
        nvdec = self._card and HWAccel(
            "cuda", allow_software_fallback=False, is_hw_owned=True, options=options
        )
        with (self._card or contextlib.nullcontext)():
            self._container = self._opened.enter_context(open_container(path, nvdec))
        self._stream = picture_stream(self._container)
        self._decoder = self._stream.codec_context
        check_size(self._decoder.width, self._decoder.height)
        if name := _alpha_decoder(self._stream):
            self._decoder = av.CodecContext.create(name, "r")
        if not self._card:
            self._decoder.thread_type = "AUTO"

    def _start(self, seek: int | None = None) -> Iterator[Frame]:
        """From the first keyframe at or after there. Only opening anew surely finds the start."""
        if seek is None or self._container is None:
            self._open()
        if seek is not None:
            self._container.seek(seek, stream=self._stream)
            self._decoder.flush_buffers()
        key, has_decoded = None, False
        # AVI holds no times to show at, and FFmpeg guesses them wrong where H.264 reorders.
        is_counted = self._container.format.name == "avi" and self._decoder.name == "h264"
        for packet in self._packets():
            if key is None and packet and packet.is_keyframe:
                key = packet.pts or 0 if seek is not None else -(2**63)
            try:
                frames = () if key is None else self._decoder.decode(packet)
            except av.FFmpegError as error:
                is_damage = isinstance(error, av.InvalidDataError)
                if self._card and not (is_damage and (has_decoded or seek is not None)):
                    raise
                continue
            # Those that show before the keyframe lack their references.
            for frame in (each for each in frames if each.pts is None or each.pts >= key):
                if has_decoded and is_counted:
                    frame.pts = None
                has_decoded = True
                yield frame

    def _packets(self) -> Iterator[Any]:
        """None ends them, which drains the decoder."""
        with contextlib.suppress(av.FFmpegError):  # a file that is cut off
            yield from (packet for packet in self._container.demux(self._stream) if packet.size)
        yield None


def _alpha_decoder(stream: Any) -> str | None:
    has_alpha = {k.lower(): v for k, v in stream.metadata.items()}.get("alpha_mode") == "1"
    return _ALPHA_DECODERS.get(stream.codec_context.codec.canonical_name) if has_alpha else None


def _sounds_in(container: Any) -> tuple[Sound, ...]:
    return tuple(
        Sound(own.codec.canonical_name, own.layout.nb_channels, own.sample_rate)
        if (own := stream.codec_context)
        else Sound("unknown", 0, 0)
        for stream in container.streams.audio
    )


def _carried_in(container: Any) -> tuple[str, ...]:
    """What an export as a video keeps."""
    found = {
        "the sound": container.streams.audio,
        "the subtitles": container.streams.subtitles,
        "the chapters": container.chapters(),
        "the timecode": tags.timecode_in(container),
    }
    return names_where(found)


def _uncarried_in(frame: Any, picture: Any) -> tuple[str, ...]:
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
