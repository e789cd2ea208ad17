"""Which files are videos, and what culens writes them with."""

import contextlib
import re
from pathlib import Path
from typing import NamedTuple

from culens.files.atomic import cannot_write
from culens.filters.framework.names import canonical
from culens.model.errors import UsageError

_NAMES = "3gp avi flv ivf m2ts m4v mkv mov mp4 mpeg mpg mts mxf ogv ts webm wmv y4m"
VIDEO_SUFFIXES = frozenset(f".{name}" for name in _NAMES.split())
SNIFFED_BYTES = 400
# Sound comes here too, to be refused by name. Still formats in like boxes do not.
SIGNATURE = re.compile(
    rb"(?!....ftyp(crx|hei[cmsx]|hev[cmsx]|m[is]f1|(....){0,8}avi[fs]))"
    rb"....(ftyp|moov|mdat|wide|free)|\x1aE\xdf\xa3|RIFF....(AVI |WAVE)|\0\0\x01\xba"
    rb"|(?!GIF8|BM|II|MM|P.\s|\xff\xd8)(G.{187}G.{187}G|....G.{191}G.{191}G)"
    rb"|OggS|FLV\x01|0&\xb2u|\x06\x0e\+4|YUV4MPEG|DKIF|ID3|fLaC|\xff[\xf1-\xfb]",
    re.DOTALL,
)
# Of files without a header, whose flat grey would pass for MPEG-TS.
BUFFER_SUFFIXES = ".yuv", ".nv12", ".raw", ".bayer"
# None of these follows a name inside a file, as playlists and `concat` do.
DEMUXERS = "mov,matroska,avi,mpegts,mpeg,ogg,flv,asf,mxf,yuv4mpegpipe,ivf,wav,mp3,flac,aac"


class Codec(NamedTuple):
    label: str
    encoder: str
    matroska_id: str
    sides: tuple[int, int, int]  # the least, the most across and the most down
    nvenc: str = ""
    worst: int = 0  # the largest CRF; 0 where there is none
    holds_alpha: bool = False
    holds_hdr: bool = True


H264 = Codec(
    "H.264", "libx264", "V_MPEG4/ISO/AVC", (1, 16384, 16384), "h264_nvenc", 51, holds_hdr=False
)
HEVC = Codec("HEVC", "libx265", "V_MPEGH/ISO/HEVC", (16, 65534, 65534), "hevc_nvenc", 51)
AV1 = Codec("AV1", "libsvtav1", "V_AV1", (4, 16384, 8704), "av1_nvenc", 63)
VP9 = Codec("VP9", "libvpx-vp9", "V_VP9", (1, 65534, 65534), "", 63, True, holds_hdr=False)
PRORES = Codec("ProRes", "prores_ks", "V_PRORES", (1, 65534, 65534), holds_alpha=True)
FFV1 = Codec("FFV1", "ffv1", "V_FFV1", (1, 65534, 65534), holds_alpha=True)
CODECS = {"h264": H264, "hevc": HEVC, "av1": AV1, "vp9": VP9, "prores": PRORES, "ffv1": FFV1}
DEFAULT_QUALITY = 80


class Container(NamedTuple):
    muxer: str
    codecs: tuple[Codec, ...]  # the first is the usual one
    sounds: tuple[str, ...] | None  # what players expect in it; None for anything
    sound_encoders: tuple[str, ...]  # the first that takes the channels is used
    subtitles: tuple[str, ...]  # other text is converted to the first


_PCM = tuple(f"pcm_{kind}{end}" for kind in ("s16", "s24", "s32", "f32") for end in ("le", "be"))
_MP4 = Container(
    "mp4",
    (H264, HEVC, AV1, VP9),
    ("aac", "mp3", "ac3", "eac3", "opus", "alac", "flac"),
    ("aac", "flac", "pcm_s24le"),
    ("mov_text", "dvd_subtitle"),
)
CONTAINERS = {
    ".mp4": _MP4,
    ".m4v": _MP4,
    ".mov": Container(
        "mov",
        (H264, HEVC, PRORES),
        ("aac", "mp3", "ac3", "alac", *_PCM),
        ("aac", "pcm_s24le"),
        ("mov_text",),
    ),
    ".mkv": Container(
        "matroska",
        (H264, HEVC, AV1, VP9, PRORES, FFV1),
        None,
        ("flac", "pcm_s24le"),
        ("subrip", "ass", "webvtt", "hdmv_pgs_subtitle", "dvd_subtitle", "dvb_subtitle"),
    ),
    ".webm": Container("webm", (VP9, AV1), ("opus", "vorbis"), ("libopus",), ("webvtt",)),
}
_MOST_PADDED_PIXELS = 2**28  # of any frame in FFmpeg, with 128 added to each side


def is_named_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def is_video(path: Path) -> bool:
    """By its content. False for what cannot be read, which the reader then reports."""
    with contextlib.suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                start, is_bare = file.read(SNIFFED_BYTES), path.suffix.lower() in BUFFER_SUFFIXES
                return start.startswith(b"YUV4MPEG") if is_bare else bool(SIGNATURE.match(start))
    return False


def find_codec(name: str) -> Codec:
    typed = canonical(str(name)).replace(".", "")
    if found := CODECS.get({"h265": "hevc", "avc": "h264"}.get(typed, typed)):
        return found
    raise UsageError(f"there is no codec {name!r:.80}; choose from {', '.join(CODECS)}")


def container_for(path: Path, codec: str | None) -> Container:
    if not (container := CONTAINERS.get(path.suffix.lower())):
        raise UsageError(
            f"the suffix of {path} names no video that culens writes; "
            f"choose from {', '.join(CONTAINERS)}"
        )
    if codec and (chosen := find_codec(codec)) not in container.codecs:
        others = " or ".join(suffix for suffix, each in CONTAINERS.items() if chosen in each.codecs)
        raise UsageError(f"{path.suffix} cannot hold {chosen.label}; use {others}")
    return container


def codec_for(path: Path, name: str | None, is_hdr: bool, size: tuple[int, int]) -> Codec:
    """Refuses a size that its encoder does not take."""
    codecs = container_for(path, name).codecs
    usual = (HEVC if HEVC in codecs else AV1) if is_hdr else codecs[0]
    codec = find_codec(name) if name else usual
    (least, across, down), (width, height) = codec.sides, size
    if min(side + side % 2 for side in size) < least:
        limit = f"at least {least}×{least} pixels"
    elif width > across or height > down:
        limit = f"at most {across}×{down} pixels"
    elif (width + 128) * (height + 128) >= _MOST_PADDED_PIXELS:
        limit = "at most about 260 MP"
    else:
        return codec
    raise cannot_write(path, f"the {codec.label} encoder takes {limit}, not {width}×{height}")
