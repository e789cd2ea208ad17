"""Which tags of a video, its tracks and its chapters go into an export."""

import re
from typing import Any, NamedTuple

# These describe the old file or its coding.
_OUTDATED = re.compile(
    r"(encoder|(major|compatible)_brands?|minor_version|duration|vendor_id|handler_name|name|bps"
    r"|number_of_\w+|_statistics_\w+|timecode|alpha_mode|stereo_mode|rotate|itunsmpb)(-\w+)?",
    re.IGNORECASE,
)
_USUAL_HANDLER = re.compile(r"handler|^core media|^iso media|^gopro (av|h\.|aac)", re.IGNORECASE)
_PLACE_NAME = re.compile(
    r"location|gps|gnss|latitude|longt?itude|altitude|coordinate|6709|geo(?!m)|address|landmark|"
    r"\b(lat|lon|lng|xyz|loci|place|venue|street|city|town|state|province|region|country|position)"
    r"(s|name|code)?\b",
    re.IGNORECASE,
)
_POSITION = re.compile(
    r"""[+-]\d+\.\d+[+-]\d+\.\d | [+-]\d{2,6}[+-]\d{3,7}\S*/  # ISO 6709
    | (?<![\d.])(?<!\d:)\d{1,3}\.\d{3,} [°\sNSEW]* [,;/\s] [\sNSEW+-]* \d{1,3}\.\d{3}
    | \d[°\s]*[NS] [,;/\s]+ \d[\d.]*[°\s]*[EW]\b
    | \d\s*(°|deg)\s*\d[\d.]*\s*['\u2032]
    | \b(gps|lat|latitude|lon|lng|longt?itude) \W{0,4} [NSEW]?\d+[.,]\d
    | gps_?(lat|lon) | \w:(city|location\w*)\b  # in XMP
    | \$G[A-Z](RMC|GGA|GLL)  # NMEA""",
    re.IGNORECASE | re.VERBOSE,
)
_PICTURE_NAME = re.compile(r"picture|cover_?art|artwork|thumbnail|preview", re.IGNORECASE)
_PICTURE = re.compile(r"/9j/|iVBORw0KGgo|[A-Za-z0-9+/]{200}")  # JPEG, PNG or anything in Base64
# ISO 639 has two codes for these, and FFmpeg writes only one of them into a MOV.
_SYNONYMS = (
    "deu:ger fre:fra nld:dut swe:sve ell:gre isl:ice zho:chi fas:per cze:ces slo:slk rum:ron "
    "sqi:alb mkd:mac cym:wel eus:baq hye:arm kat:geo msa:may mya:bur bod:tib"
)
_QUICKTIME_LANGUAGES = dict(each.split(":") for each in _SYNONYMS.split())
_TIMECODE = re.compile(r"(\d+):(\d\d):(\d\d)([:;.,])(\d+)")


class Keeping(NamedTuple):
    """What may travel from a video into its export."""

    tags: bool
    location: bool
    pictures: bool  # of the original, which would show what an edit has removed

    def of(self, tags: dict[str, str]) -> dict[str, str]:
        return {
            _valid(name): _valid(text)
            for name, text in tags.items()
            if (self.tags or name == "language")
            and not _OUTDATED.fullmatch(name)
            and (self.location or not _is_place(name, text))
            and ((self.pictures and self.location) or not _is_picture(name, text))
        }

    def describe(self, own: Any, stream: Any) -> None:
        """Gives a track of the export its source's name, language, tags and disposition."""
        tags = {name: text for name, text in stream.metadata.items() if name.lower() != "title"}
        title = name_of(stream.metadata)
        own.metadata.update(self.of(tags | ({"title": title} if title else {})))
        if "title" in own.metadata and own.container.format.name in ("mp4", "mov"):
            own.metadata["handler_name"] = own.metadata["title"]  # which most players show
        if own.container.format.name == "mov" and (language := own.metadata.get("language")):
            own.metadata["language"] = _QUICKTIME_LANGUAGES.get(language, language)
        own.disposition = stream.disposition & ~type(stream.disposition).multilayer


def name_of(tags: dict[str, str]) -> str:
    """A track's, which each container calls something else."""
    found = {name.lower(): text.strip() for name, text in tags.items()}
    handler = found.get("handler_name", "")
    return found.get("title") or found.get("name") or handler * (not _USUAL_HANDLER.search(handler))


def has_position(text: str) -> bool:
    return bool(_POSITION.search(text))


def timecode_in(container: Any) -> str:
    every = [each.metadata for each in (*container.streams.video, container, *container.streams)]
    found = (text for tags in every for name, text in tags.items() if name.lower() == "timecode")
    return next(filter(_TIMECODE.fullmatch, found), "")


def timecode_after(timecode: str, seconds: float, rate: float, new_rate: float) -> str:
    """Of the frame so many seconds later, counted at the new rate."""
    parts = _TIMECODE.fullmatch(timecode)
    assert parts
    hours, minutes, second, frame = map(int, parts.group(1, 2, 3, 5))
    (old, dropped), (new, skipped) = (
        (whole := max(round(each), 1), whole // 15 * (parts[4] != ":" and whole % 30 == 0))
        for each in (rate, new_rate)
    )
    # Drop-frame timecode skips the first numbers of every minute but each tenth.
    minutes += 60 * hours
    count = (60 * minutes + second) * old + frame - dropped * (minutes - minutes // 10)
    count += round(seconds * rate)
    tens, rest = divmod(count, 600 * old - 9 * dropped)
    count += dropped * (9 * tens + max(rest - dropped, 0) // (60 * old - dropped))
    second, frame = divmod(count, old)
    frame = max(frame * new // old, skipped * (second % 60 == 0 and second % 600 != 0))
    clock = f"{second // 3600 % 24:02}:{second // 60 % 60:02}:{second % 60:02}"
    return f"{clock}{';' if skipped else ':'}{frame:02}"


def _is_place(name: str, text: str) -> bool:
    words = re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", name)
    return bool(_PLACE_NAME.search(words)) or has_position(text)


def _is_picture(name: str, text: str) -> bool:
    return bool(_PICTURE_NAME.search(name) or _PICTURE.search(text))


def _valid(text: str) -> str:
    return text.encode(errors="replace").decode()
