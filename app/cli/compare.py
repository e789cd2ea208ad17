"""`culens compare`."""

import json
import math
import operator
import os
import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import typer

from culens.api import comparing
from culens.api.comparing import METRICS
from culens.api.writing import write
from culens.cli.options import EngineOption, JsonOption, say, takes
from culens.cli.streams import DASH, streams_for
from culens.cli.viewer import view
from culens.engine.measuring.questions import NAN_COLOUR
from culens.files.atomic import cannot_write, check_target
from culens.files.folders import image_names_in, natural_order
from culens.files.formats import EXR, format_for
from culens.files.stamps import is_same_file
from culens.filters.algorithms.colour_maps import colours_at
from culens.model.errors import CulensError, UsageError
from culens.model.image import Image
from culens.model.samples import UINT8, from_unit
from culens.render.reading import read

_Score = Callable[[Path, Path, Path | None, list[str]], dict[str, Any]]
_RELATIONS = {">=": operator.ge, "<=": operator.le, "==": operator.eq, "=": operator.eq}
_RELATIONS |= {">": operator.gt, "<": operator.lt, "≥": operator.ge, "≤": operator.le}
_NUMBER = r"[+-]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[+-]?\d++)?|inf)"
_FORM = re.compile(rf"(\w++)\s*+({'|'.join(_RELATIONS)})\s*+({_NUMBER})\s*+(?:db)?")


class Requirement(NamedTuple):
    metric: str
    relation: str
    bound: float

    def __str__(self) -> str:
        return f"{self.metric}{self.relation}{self.bound:.10g}"


def requirements_in(text: str) -> list[Requirement]:
    """Several are parted by commas or by `and`."""
    requirements = []
    for part in re.split(r",|\band\b", text.lower()):
        if not (found := _FORM.fullmatch(part.strip())):
            raise UsageError(
                f'a requirement looks like "psnr>40" or "ssim>=0.98", not {text!r:.80}; '
                f"the metrics are {', '.join(METRICS)}"
            )
        if found[1] not in METRICS:
            raise UsageError(
                f"there is no metric {found[1]!r:.80}; the metrics are {', '.join(METRICS)}"
            )
        requirements.append(Requirement(found[1], found[2], float(found[3])))
    return requirements


def compare(
    first: Annotated[str, typer.Argument(metavar="A", help="The reference: a file or a folder.")],
    second: Annotated[
        str, typer.Argument(metavar="B", help="What is judged. One may be - for standard input.")
    ],
    as_json: JsonOption = False,
    map: Annotated[
        Path | None, takes("FILE", "Write the FLIP map. For folders, name a folder.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace existing maps.")] = False,
    require: Annotated[
        list[str] | None, takes("TEXT", 'Exit with 1 unless this holds, as in "psnr>40".')
    ] = None,
    show: Annotated[bool, typer.Option("--show", help="Then open both in the window.")] = False,
    engine: EngineOption = "auto",
) -> None:
    """Score a picture against a reference, or two folders file by file."""
    requirements = [each for text in require or () for each in requirements_in(text)]
    score, problems = partial(_of_files, requirements, engine, overwrite), list[str]()
    with streams_for(first, second) as streams:
        reference, test = streams.inputs(first, second)
        folders = [path for path in (reference, test) if os.path.isdir(path)]  # noqa: PTH112, never raises
        if len(folders) == 1:
            other = test if folders == [reference] else reference
            raise UsageError(f"{folders[0]} is a folder and {other} is not; give two of one kind")
        if folders:
            if show:
                raise UsageError("--show takes two files, not folders")
            if map and any(is_same_file(map, folder) for folder in folders):
                raise UsageError(f"the maps need a folder of their own, not {map}")
            records = _of_folders(score, reference, test, map, problems)
            print(json.dumps(records, indent=2) if as_json else "\n".join(_table(records)))
        else:
            if show and DASH in (first, second):
                raise UsageError("--show takes two files, not standard input")
            scores = score(reference, test, map, problems)
            lines = (f"{name:<6}{_text(name, value)}" for name, value in scores.items())
            print(json.dumps(scores, indent=2) if as_json else "\n".join(lines))
    for problem in problems:
        say(streams.plain(problem))
    if show:
        view([str(test)], engine=engine, reference=reference)
    if problems:
        raise typer.Exit(1)


def _of_files(
    requirements: list[Requirement],
    engine: Any,
    overwrite: bool,
    reference: Path,
    test: Path,
    map: Path | None,
    problems: list[str],
) -> dict[str, Any]:
    """Scores as JSON can hold them."""
    if map:
        format_for(map)
        if is_same_file(map, reference) or is_same_file(map, test):
            raise _replaces_input(map)
        check_target(map, overwrite=overwrite)
    pair = read(reference), read(test)
    if any(each._metadata.frame_count > 1 for each in pair):
        say(f"only the first frames of {reference.name} and {test.name} are compared")
    comparison = comparing.compare(*pair, engine=engine)
    scores = {name: getattr(comparison, name) for name in METRICS}
    if math.isnan(scores["mae"]):
        problems.append(f"{reference} or {test} holds NaN or infinity, so there are no scores")
    problems += [
        f"{test}: {each.metric} is {scores[each.metric]:.6g}, which fails {each}"
        for each in requirements
        if not _RELATIONS[each.relation](scores[each.metric], each.bound)  # NaN meets none
    ]
    if map:
        write(map, _map_image(comparison.map("flip"), map), overwrite=overwrite)
    held = {name: score if math.isfinite(score) else str(score) for name, score in scores.items()}
    return held | {"psnr": None} if scores["psnr"] == math.inf else held


def _replaces_input(map: Path) -> UsageError:
    return UsageError(f"the map would replace {map}, which is being compared")


def _map_image(errors: Any, path: Path) -> Image:
    """The values themselves where the format holds floats by default, and else colours."""
    if (kind := format_for(path)) is EXR or kind.name == "TIFF":
        return Image(errors, linear=kind is EXR)
    pixels = from_unit(colours_at("magma", errors), UINT8)
    pixels[np.isnan(errors)] = NAN_COLOUR
    return Image(pixels)


def _of_folders(
    score: _Score, references: Path, tests: Path, maps: Path | None, problems: list[str]
) -> list[dict[str, Any]]:
    pairs = _paired(image_names_in(references), image_names_in(tests))
    if not pairs:
        problems.append(f"the folders {references} and {tests} hold no images")
    if maps:
        # The inputs may be links into the maps' folder, or the reverse.
        inputs = {os.path.realpath(references / first) for first, _ in pairs}
        inputs |= {os.path.realpath(tests / second) for _, second in pairs}
        for map in (maps / f"{second}.png" for first, second in pairs if first and second):
            if os.path.realpath(map) in inputs:
                raise _replaces_input(map)
        try:
            maps.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise cannot_write(maps, error) from error
    records = []
    for first, second in pairs:
        reference, test, own = references / first, tests / second, list[str]()
        record: dict[str, Any] = {"name": second or first}
        record |= {"reference": str(reference) if first else None}
        record |= {"test": str(test) if second else None}
        if first and second:
            try:
                record |= score(reference, test, maps and maps / f"{second}.png", own)
            except CulensError as error:
                own.append(f"{second}: {error}")
        else:
            lone, folder = (reference, tests) if first else (test, references)
            own.append(f"{lone} has no partner in {folder}")
        records.append(record | {"messages": own})
        problems += own
    return records


def _paired(references: list[str], tests: list[str]) -> list[tuple[str, str]]:
    """By whole name, and then by a stem that only one of each has. No partner is an empty name."""
    both = {*references} & {*tests}
    rests = [[name for name in names if name not in both] for names in (references, tests)]
    stems = [Counter(Path(name).stem for name in rest) for rest in rests]
    by_stem = {Path(name).stem: name for name in rests[1] if stems[1][Path(name).stem] == 1}
    pairs = [(name, name) for name in both]
    for name in rests[0]:
        stem = Path(name).stem
        pairs.append((name, by_stem.get(stem, "") if stems[0][stem] == 1 else ""))
    taken = {second for _, second in pairs}
    pairs += [("", name) for name in rests[1] if name not in taken]
    return sorted(pairs, key=lambda pair: natural_order(pair[1] or pair[0]))


def _table(records: list[dict[str, Any]]) -> list[str]:
    lines = ["".join(f"{name:<12}" for name in METRICS) + "name"]
    for record in (each for each in records if "psnr" in each):
        cells = (f"{_text(name, record[name]):<12}" for name in METRICS)
        lines.append("".join(cells) + os.fsencode(record["name"]).decode(errors="replace"))
    return lines


def _text(name: str, score: float | str | None) -> str:
    if not isinstance(score, float):
        return score or "inf"
    return f"{score:.3f} dB" if name == "psnr" else f"{score:.5g}"
