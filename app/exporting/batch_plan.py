"""What `culens apply` and `culens.export` decide first: the steps, the files and their targets."""

import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from culens.edit.step import Stack
from culens.exporting.batch_items import BatchItem, is_video_format, items_for, named_items
from culens.exporting.naming import Template
from culens.files import sequences, video_kinds
from culens.files.folders import images_in, sequence_named, subfolders_of
from culens.files.formats import AVIF, GIF, WEBP
from culens.files.options import ExportOptions
from culens.files.reading import SUFFIXES
from culens.files.stamps import is_same_file, stamp_of
from culens.library.sidecars import rating_of
from culens.model.errors import FileError, UsageError
from culens.model.image import Metadata
from culens.render.step_inputs import check_inputs

Sources = list[tuple[Path, Path]]  # each file, and its subfolder of the output
Tell = Callable[[Path, str], object]  # of an input that gets no item, and why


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


def rated(sources: Sources, least: int | None, fail: Tell, skip: Tell) -> Sources:
    """A missing file stays, so that it is reported."""
    kept = []
    for source, subfolder in sources:
        try:
            if least is None or not stamp_of(source) or rating_of(source) >= least:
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
    return [
        for_video(item, options) for item in _mirrored(sources, target, options.format, template)
    ]


def check_codec(items: list[BatchItem], options: ExportOptions) -> None:
    if options.codec and items and not any(video_kinds.is_named_video(e.target) for e in items):
        raise UsageError("--codec is for videos, such as -o out.mp4")


def _is_one_film(
    paths: list[Path], files: list[Path], target: Path, options: ExportOptions
) -> bool:
    if video_kinds.is_named_video(target):
        video_kinds.container_for(target, options.codec)
        if options.frame is not None:
            raise UsageError("--frame picks a still picture; --start and --end cut a video")
        if len(files) > 1 and any(map(video_kinds.is_named_video, files)):
            raise UsageError(f"several videos need a folder after -o, not {target}")
        return True
    is_one_video = len(files) == 1 and video_kinds.is_video(files[0])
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
    if not video_kinds.is_named_video(item.source):
        # A video's format is not meant for the pictures beside it.
        own = items_for([item.source], target.parent)[0].target.suffix
        return (
            replace(item, target=target.with_suffix(own))
            if video_kinds.is_named_video(target)
            else item
        )
    if options.frame is not None:
        return (
            replace(item, target=target.with_suffix(".png"))
            if video_kinds.is_named_video(target)
            else item
        )
    if video_kinds.is_named_video(target) or options.format_for(target) in (GIF, WEBP, AVIF):
        return item
    return replace(item, target=target.with_name(f"{target.stem}.%04d{target.suffix}"))


def _mirrored(
    sources: Sources, target: Path, format: str | None, template: Template | None
) -> list[BatchItem]:
    groups, items = defaultdict(list), list[BatchItem]()
    for source, subfolder in sources:
        groups[target / subfolder].append(source)
    for folder, files in groups.items():
        first = len(items) + 1
        items += (
            named_items(files, folder, format, template, first)
            if template
            else items_for(files, folder, format)
        )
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
