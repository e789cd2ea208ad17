"""Which versions of each picture a batch exports, and the names of their files."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from culens.exporting.batch_plan import BatchItem, Sources, Tell, chosen, name_key
from culens.library.edits import read_versions, version_among
from culens.model.errors import FileError, UsageError

# For each file, the name of each version with its rating. The main edit has neither.
Wanted = Mapping[Path, Mapping[str, int | None]]
MAIN = {"": None}


def chosen_versions(
    paths: list[Path],
    found: Sources,
    least: int | None,
    fail: Tell,
    skip: Tell,
    name: str = "",
    takes_all: bool = False,
) -> tuple[Sources, Wanted]:
    """As `chosen`, where each version counts by its own rating."""
    if name and takes_all:
        raise UsageError("choose either --version or --all-versions")
    if not (name or takes_all):
        return chosen(paths, found, least, fail, skip), {}
    mains = dict(chosen(paths, found, least, fail, lambda path, why: None)) if takes_all else {}
    sources, wanted = chosen(paths, found, None, fail, skip), {}
    for source, _ in sources:
        try:
            versions = read_versions(source)
            if name and (name in versions or source in paths):
                versions = {name: version_among(versions, name, source)}
            elif name:
                skip(source, f"It has no version {name!r}.")
                continue
        except FileError as error:
            fail(source, str(error))
            continue
        own = {key: each.rating for key, each in versions.items()}
        own = {key: rating for key, rating in own.items() if least is None or rating >= least}
        if own or source in mains:
            wanted[source] = {**(MAIN if source in mains else {}), **own}
        else:
            skip(source, f"It is rated below {least}.")
    return [each for each in sources if each[0] in wanted], wanted


def version_items(
    items: Sequence[BatchItem], wanted: Wanted, is_one: bool = False
) -> list[BatchItem]:
    """With `is_one`, a target that the user has typed stays as it is."""
    if not wanted:
        return [*items]
    files = (path for item in items for path in (item.source, item.target))
    taken, found = {name_key(os.path.realpath(path)) for path in files}, []
    for item in items:
        for name, rating in wanted.get(item.source, MAIN).items():
            own = replace(item, version=name, rating=rating)
            if name and not (is_one and item.is_typed):
                first = target = with_version(item.target, name)
                others = (first.with_stem(f"{first.stem}-{number}") for number in count(2))
                while (key := name_key(os.path.realpath(target))) in taken:
                    target = next(others)
                taken.add(key)
                own = replace(own, target=target, is_typed=False)
            found.append(own)
    return found


def with_version(path: Path, name: str) -> Path:
    """A version's name is any text, and a file's name is not."""
    return path.with_stem(path.stem + "-" + re.sub(r'[\0-\x1f/\\:*?"<>|%]', "_", name.strip()))
