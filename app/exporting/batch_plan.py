"""Which files a batch reads, and which file each of them is written to."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count
from pathlib import Path
from string import Formatter

from culens.edit.step import Stack
from culens.files import sequences
from culens.files.folders import images_in, sequence_named, subfolders_of
from culens.files.formats import AVIF, GIF, WEBP, find_format, format_for
from culens.files.options import ExportOptions
from culens.files.reading import MERGE_SUFFIX, RAW_SUFFIXES, SUFFIXES
from culens.files.sidecars import REJECTED
from culens.files.stamps import is_same_file, stamp_of
from culens.files.summary import summary_of
from culens.files.video_kinds import (
    CONTAINERS,
    VIDEO_SUFFIXES,
    container_for,
    is_named_video,
    is_video,
)
from culens.library.pairs import pairs_among, rating_of_pair
from culens.library.sidecars import rating_of
from culens.model.errors import FileError, UsageError
from culens.model.image import Metadata
from culens.render.step_inputs import check_inputs

PAIRED = "Left out for the raw file of the same name. To export a JPEG, name it."
_EXAMPLES = {"stem": "a", "number": 1, "date": datetime(2000, 1, 1)}
# Inputs in any other format that is only read become PNG.
_SUBSTITUTES = {".hdr": ".exr", MERGE_SUFFIX: ".tif"}
_SUBSTITUTES |= dict.fromkeys(
    [".npy", ".npz", ".safetensors", ".pfm", ".psd", *RAW_SUFFIXES], ".tif"
)
_LONGEST_NAME = 255  # bytes, on most file systems
Sources = list[tuple[Path, Path]]  # each file, and its subfolder of the output
Tell = Callable[[Path, str], object]  # of an input that gets no item, and why


class Template:
    """Such as trip_{number:03}_{stem}. Fields are looked up by name, and reach nothing else."""

    def __init__(self, text: str, noun: str = "name", more_fields: Sequence[str] = ()) -> None:
        self.text, self._noun = text, noun
        *others, last = fields = [*_EXAMPLES, *more_fields]
        choices = f"choose from {', '.join(f'{{{each}}}' for each in others)} and {{{last}}}"
        try:
            self._parts = list(Formatter().parse(text))
        except ValueError as error:
            raise UsageError(
                f"the {noun} {text!r:.80} has a stray brace ({error}); {choices}"
            ) from None
        for _, field, specification, conversion in self._parts:
            if field is not None and (field not in fields or conversion):
                written = field + (f"!{conversion}" if conversion else "")
                raise UsageError(f"the {noun} has no field {{{written:.80}}}; {choices}")
            if re.search(r"[{}]|[1-9]\d{3}", specification or ""):
                raise UsageError(f"the {noun} cannot format {{{field}}} as {specification!r:.80}")
        self.filled({})

    def name_for(self, source: Path, number: int) -> str:
        has_date = any(field == "date" for _, field, _, _ in self._parts)
        date = summary_of(source).taken if has_date else None
        return self.filled({"stem": source.stem, "number": number, "date": date})

    def filled(self, values: dict[str, object]) -> str:
        text, values = "", _EXAMPLES | values
        for literal, field, specification, _ in self._parts:
            how = specification or ("%Y-%m-%d" if field == "date" else "")
            try:
                text += literal + (format(values.get(field, ""), how) if field else "")
            except (ValueError, OverflowError) as error:
                raise UsageError(
                    f"the {self._noun} cannot format {{{field}}} as {specification!r:.80}: {error}"
                ) from None
        return text


@dataclass(frozen=True)
class BatchItem:
    source: Path
    target: Path
    frames: tuple[Path, ...] = ()  # of a sequence, which begins with the source
    is_typed: bool = False  # the user gave the target's own name
    version: str = ""  # of the source's saved edits
    rating: int | None = None  # that version's

    @property
    def is_in_place(self) -> bool:
        return is_same_file(self.source, self.target)


def items_for(sources: Sequence[Path], folder: Path, format: str | None = None) -> list[BatchItem]:
    """Names each output after its input's stem, in the given format or else the input's own.

    Where that name belongs to another input or to its output, a number is added to it.
    """
    if format:
        _check_format(Path(), format)
    # An input that is named twice is done once.
    by_place = {(os.path.realpath(source.parent), source.name): source for source in sources}
    here = os.path.realpath(folder)
    inputs_here = {
        name_key(name): path for (parent, name), path in by_place.items() if parent == here
    }
    wanted = {source: source.stem + _suffix(source, format) for source in by_place.values()}
    owners = {name_key(name): source for source, name in reversed(wanted.items())} | inputs_here
    real = {source: os.path.realpath(source) for source in wanted}
    real_inputs, items = set(real.values()), {}

    def is_free(name: str, source: Path) -> bool:
        # Through a link a name can lead to another input, too.
        is_input = (target := os.path.realpath(folder / name)) in real_inputs
        is_own = owners.setdefault(name_key(name), source) == source
        return is_own and (not is_input or target == real[source])

    for source, name in wanted.items():
        numbered = (f"{source.stem}-{number}{Path(name).suffix}" for number in count(2))
        while not is_free(name, source):
            name = next(numbered)
        # A file and a link to it are written once, under the file's own name.
        key = real[source], os.path.realpath(folder / name)
        if key not in items or not os.path.islink(folder / name):  # noqa: PTH114, never raises
            items[key] = BatchItem(source, folder / name)
    return list(items.values())


def named_items(
    sources: Sequence[Path], folder: Path, format: str | None, template: Template, first: int = 1
) -> list[BatchItem]:
    """Raises UsageError for a name that leaves the folder, or that is another file's."""
    typed = Path(template.text).suffix if find_format(Path(template.text).suffix) else ""
    if format or typed:
        _check_format(Path(f"name{typed}"), format)
    unique = {(os.path.realpath(source.parent), source.name): source for source in sources}
    owners = {name_key(os.path.realpath(source)): source for source in unique.values()}
    inside, items = Path(os.path.realpath(folder)), []
    for number, source in enumerate(unique.values(), first):
        stem = template.name_for(source, number).removesuffix(typed)
        name = stem + (typed or _suffix(source, format))
        is_too_long = len(os.fsencode(Path(name).name)) > _LONGEST_NAME
        if "\0" in name or not stem.rpartition("/")[2] or is_too_long:
            raise UsageError(f"the name {stem!r:.80} for {source.name} is no name of a file")
        place = Path(os.path.realpath(folder / name))
        if not place.is_relative_to(inside) or Path(name).anchor or ".." in Path(name).parts:
            raise UsageError(
                f"the name {name!r:.80} leaves the folder {folder}; it may only name subfolders"
            )
        if (other := owners.setdefault(name_key(str(place)), source)) != source:
            raise UsageError(
                f"{other.name} and {source.name} would share the name {name}; "
                "put {number} or {stem} in the name, or choose another folder"
            )
        items.append(BatchItem(source, folder / name))
    return items


def _check_format(path: Path, format: str | None) -> None:
    if not is_video_format(format):
        format_for(path, format)


def is_video_format(format: str | None) -> bool:
    return f".{(format or '').lower().removeprefix('.')}" in CONTAINERS


def _suffix(source: Path, format: str | None) -> str:
    suffix = "." + (format or source.suffix).lower().removeprefix(".")
    if suffix in VIDEO_SUFFIXES:
        return suffix if suffix in CONTAINERS else ".mp4"
    is_kept = find_format(suffix) and (format or suffix not in _SUBSTITUTES)
    return suffix if is_kept else _SUBSTITUTES.get(suffix, ".png")


def name_key(name: str) -> str:
    """Equal for names that some file systems take for the same."""
    return unicodedata.normalize("NFC", name).casefold()


def check_files(stack: Stack) -> None:
    """A missing or broken LUT or mask is said once, before any work."""
    for step in stack:
        if step.enabled:
            step.filter.revision()
    check_inputs(stack, Metadata())


def find_sources(
    paths: list[Path], output: Path, fail: Tell, *, recursive: bool = False, videos: bool = False
) -> Sources:
    sources: Sources = []
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112, never raises
            try:
                sources += [(file, Path()) for file in sequence_named(path) or [path]]
            except FileError as error:
                fail(path, str(error))
            continue
        folders, before, has_failed = [path], len(sources), False
        while folders:
            folder = folders.pop()
            try:
                sources += [(file, folder.relative_to(path)) for file in images_in(folder, videos)]
                # An output folder inside the input would feed each run the last one's results.
                inner = subfolders_of(folder) if recursive else []
                folders += [each for each in reversed(inner) if not is_same_file(each, output)]
            except FileError as error:
                has_failed = True
                fail(folder, str(error))
        if len(sources) == before and not has_failed:
            fail(path, f"the folder {path} holds no images")
    return sources


def chosen(
    paths: list[Path], sources: Sources, least: int | None, fail: Tell, skip: Tell
) -> Sources:
    """Those rated `least` or more. In a folder a raw file also stands for its JPEG.

    A missing file stays, so that it is reported.
    """
    named = set(paths)
    pairs = pairs_among(source for source, _ in sources if source not in named)
    joint = {raw: rating_of_pair(raw, jpeg) for raw, jpeg in pairs.items()}
    jpegs = {jpeg for raw, jpeg in pairs.items() if joint[raw] is not None}
    kept = []
    for source, subfolder in sources:
        try:
            if source in jpegs:
                skip(source, PAIRED)
            elif (
                least is None
                or not stamp_of(source)
                or max(rating_of(source), joint.get(source) or REJECTED) >= least
            ):
                kept.append((source, subfolder))
            else:
                skip(source, f"It is rated below {least}.")
        except FileError as error:
            fail(source, f"{source} is left out: {error}")
    return kept


def items_of(
    paths: list[Path],
    sources: Sources,
    output: str,
    options: ExportOptions,
    template: Template | None,
) -> list[BatchItem]:
    files, target = [source for source, _ in sources], Path(output)
    if not output.endswith(("/", os.sep)) and not os.path.isdir(target):  # noqa: PTH112
        if template and target.suffix.lower() in SUFFIXES:
            raise UsageError(f"--name needs a folder after -o, not {output}")
        if files and not template and _is_one_film(paths, files, target, options):
            return [BatchItem(files[0], target, tuple(files), is_typed=True)]
        if len(paths) == 1 and files == paths and target.suffix and not template:
            options.format_for(target)
            return [BatchItem(files[0], target, is_typed=True)]
        if target.suffix.lower() in SUFFIXES and files:
            raise UsageError(f"a folder or several files need a folder after -o, not {output}")
    if options.format and not is_video_format(options.format):
        options.format_for(Path())  # reports a wrong depth once, not for every file
    items = _mirrored(sources, target, options.format, template)
    return [for_video(item, options) for item in items]


def _is_one_film(
    paths: list[Path], files: list[Path], target: Path, options: ExportOptions
) -> bool:
    if is_named_video(target):
        container_for(target, options.codec)
        if options.frame is not None:
            raise UsageError("--frame picks a still picture; --start and --end cut a video")
        if len(files) > 1 and any(map(is_named_video, files)):
            raise UsageError(f"several videos need a folder after -o, not {target}")
        return True
    is_one_video = len(files) == 1 and is_video(files[0])
    is_pattern = len(paths) == 1 and sequences.is_pattern(paths[0])
    if not target.suffix or options.frame is not None or not (is_one_video or is_pattern):
        return False
    is_numbered = sequences.is_pattern(target, files[0])
    if not is_numbered and options.format_for(target) not in (GIF, WEBP, AVIF):
        raise UsageError(
            f"{target} holds one picture; name the frames as in {target.stem}.%04d{target.suffix}, "
            "or pick one with --frame"
        )
    return True


def for_video(item: BatchItem, options: ExportOptions) -> BatchItem:
    """In a folder, a video keeps its kind, or else becomes numbered files."""
    target = item.target
    if not is_named_video(item.source):
        # A video's format is not meant for the pictures beside it.
        suffix = _suffix(item.source, None) if is_named_video(target) else target.suffix
    elif options.frame is not None:
        suffix = ".png" if is_named_video(target) else target.suffix
    elif is_named_video(target) or options.format_for(target) in (GIF, WEBP, AVIF):
        return item
    else:
        suffix = f".%04d{target.suffix}"
    return replace(item, target=target.with_name(target.stem + suffix))


def _mirrored(
    sources: Sources, target: Path, format: str | None, template: Template | None
) -> list[BatchItem]:
    groups, items = defaultdict(list), list[BatchItem]()
    for source, subfolder in sources:
        groups[target / subfolder].append(source)
    for folder, files in groups.items():
        if template:
            items += named_items(files, folder, format, template, len(items) + 1)
        else:
            items += items_for(files, folder, format)
    if len(groups) > 1:
        owners = {os.path.realpath(item.source): item.source for item in items}
        for item in items:
            other = owners.setdefault(os.path.realpath(item.target), item.source)
            if other != item.source and not is_same_file(other, item.source):
                raise UsageError(
                    f"{item.source} would be written to {item.target}, which belongs to {other}; "
                    "choose another folder"
                )
    return items
