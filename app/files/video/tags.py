"""Which tags of a video, its tracks and its chapters go into an export."""

import re
from typing import Any

from culens.files.metadata import privacy
from culens.files.options import ExportOptions

# These describe the old file or its coding.
_OUTDATED = re.compile(
    r"(encoder|(major|compatible)_brands?|minor_version|duration|vendor_id|handler_name|name|bps"
    r"|number_of_\w+|_statistics_\w+|timecode|alpha_mode|stereo_mode|rotate|itunsmpb)(-\w+)?",
    re.IGNORECASE,
)
_USUAL_HANDLER = re.compile(r"handler|^core media|^iso media|^gopro (av|h\.|aac)", re.IGNORECASE)
# What videos have besides the names and forms that pictures have too.
_PLACE_NAME = re.compile(r"xyz|6709|gnss|(?<![a-z])(loci|position|region|venue)\b", re.IGNORECASE)
_WHOLE_ISO_6709 = re.compile(r"[+-]\d{2,6}[+-]\d{3,7}\S*/")
# ISO 639 has two codes for these, and FFmpeg writes only one of them into a MOV.
_SYNONYMS = (
    "deu:ger fre:fra nld:dut swe:sve ell:gre isl:ice zho:chi fas:per cze:ces slo:slk rum:ron "
    "sqi:alb mkd:mac cym:wel eus:baq hye:arm kat:geo msa:may mya:bur bod:tib"
)
_QUICKTIME_LANGUAGES = dict(each.split(":") for each in _SYNONYMS.split())
_TIMECODE = re.compile(r"(\d+):(\d\d):(\d\d)([:;.,])(\d+)")


class TagFilter:
    """What may travel from a video into its export."""

    def __init__(self, source: Any, options: ExportOptions, is_changed: bool) -> None:
        self.tags, self.location = not options.strip, not (options.strip or options.strip_location)
        # Pictures and unknown data may show what an edit has removed, or say where it was filmed.
        self.embedded = self.location and not is_changed
        every = [each.metadata for each in (source, *source.streams)]
        self._tells_location = privacy.tells_location(
            place.strip()
            for tags in every + [chapter["metadata"] for chapter in source.chapters()]
            for name, text in tags.items()
            if privacy.is_for_place_name(name)
            for place in re.split("[,;]", text)
        )

    def allows(self, name: str, text: bytes) -> bool:
        """As far as the location goes."""
        return self.location or not (
            self._tells_location(name, text)
            or _PLACE_NAME.search(name)
            or _WHOLE_ISO_6709.search(text.decode(errors="replace"))
        )

    def of(self, tags: dict[str, str]) -> dict[str, str]:
        texts = {name: text.encode(errors="replace") for name, text in tags.items()}
        return {
            name.encode(errors="replace").decode(): text.decode()
            for name, text in texts.items()
            if name == "language"
            or (
                self.tags
                and not _OUTDATED.fullmatch(name)
                and self.allows(name, text)
                and (self.embedded or not privacy.holds_picture(text))
            )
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
    handler = "" if _USUAL_HANDLER.search(handler) else handler
    return found.get("title") or found.get("name") or handler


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
