"""`culens compare`."""

import json
import math
import operator
import os
import re
from collections import Counter
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from culens.api import comparing
from culens.api.writing import write
from culens.cli.options import EngineOption, JsonOption, say, takes
from culens.cli.streams import DASH, streams_for
from culens.cli.viewer import view
from culens.files.atomic import cannot_write, check_target
from culens.files.folders import distinct_names, image_names_in, images_in, natural_order
from culens.files.formats import format_for
from culens.files.stamps import is_same_file
from culens.files.video_kinds import is_video
from culens.model.errors import CulensError, UsageError
from culens.model.image import Image
from culens.model.samples import ValueRange
from culens.render.reading import read
from culens.render.scoring import METRICS, as_csv, map_image, score_text

_Score = Callable[[Path, Path, Path | None, list[str]], dict[str, Any]]
_RELATIONS = {">=": operator.ge, "<=": operator.le, "==": operator.eq, "=": operator.eq}
_RELATIONS |= {">": operator.gt, "<": operator.lt, "≥": operator.ge, "≤": operator.le}
_NUMBER = r"[+-]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[+-]?\d++)?|inf)"
_FORM = re.compile(rf"(\w++)\s*+({'|'.join(_RELATIONS)})\s*+({_NUMBER})\s*+(?:db)?")


class _Pair(NamedTuple):
    name: str
    reference: Path | None
    test: Path | None
    problem: str  # why one of the two is lacking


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
    first: Annotated[str, typer.Argument(metavar="REFERENCE", help="A file or a folder.")],
    others: Annotated[
        list[str],
        typer.Argument(
            metavar="TEST...", help="Files and folders. One may be - for standard input."
        ),
    ],
    as_json: JsonOption = False,
    as_table: Annotated[bool, typer.Option("--csv", help="Print a row for each file.")] = False,
    value_range: Annotated[
        tuple[float, float] | None,
        typer.Option("--range", metavar="LOW HIGH", help="The numbers that mean black and white."),
    ] = None,
    map: Annotated[
        Path | None, takes("FILE", "Write the FLIP map. For many, name a folder.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace existing maps.")] = False,
    require: Annotated[
        list[str] | None, takes("TEXT", 'Exit with 1 unless this holds, as in "psnr>40".')
    ] = None,
    show: Annotated[bool, typer.Option("--show", help="Then open them in the window.")] = False,
    engine: EngineOption = "auto",
) -> None:
    """Score pictures or videos against a reference, or folders file by file."""
    requirements = [each for text in require or () for each in requirements_in(text)]
    if as_json and as_table:
        raise UsageError("give either --json or --csv")
    if value_range and not -math.inf < value_range[0] < value_range[1] < math.inf:
        raise UsageError("--range takes two rising numbers, as in --range 0 4095")
    if show and DASH in (first, *others):
        raise UsageError("--show takes files, not standard input")
    problems = list[str]()
    with streams_for(first, *others) as streams:
        reference, *tests = streams.inputs(first, *others)
        if show and _is_folder(reference):
            raise UsageError("--show takes one file as the reference, not a folder")
        reader = lru_cache(1)(read)
        score = partial(_of_files, requirements, engine, overwrite, value_range, reader)
        if is_many := len(tests) > 1 or any(_is_folder(each) for each in (reference, *tests)):
            if map and any(is_same_file(map, each) for each in (reference, *tests)):
                raise UsageError(f"the maps need a folder of their own, not {map}")
            if not _is_folder(reference):
                reader(reference)  # a broken one is said once
            records = _of_pairs(score, _pairs(reference, tests, problems), map, problems)
        else:
            records = [{"name": tests[0].name, **score(reference, tests[0], map, problems)}]
        if as_table:
            print(as_csv((each["name"], each) for each in records), end="")
        elif as_json:
            scores = {name: records[0][name] for name in METRICS if not is_many}
            print(json.dumps([_held(it) for it in records] if is_many else _held(scores), indent=2))
        elif is_many:
            print("\n".join(_table(records)))
        else:
            print("\n".join(f"{name:<5} {score_text(name, records[0][name])}" for name in METRICS))
    for problem in problems:
        say(streams.plain(problem))
    shown = [each["test"] for each in records if "psnr" in each] if is_many else [str(tests[0])]
    if show and shown:
        view(shown, engine=engine, reference=reference)
    if problems:
        raise typer.Exit(1)


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112, never raises


def _of_files(
    requirements: list[Requirement],
    engine: Any,
    overwrite: bool,
    value_range: ValueRange | None,
    read_reference: Callable[[Path], Image],
    reference: Path,
    test: Path,
    map: Path | None,
    problems: list[str],
) -> dict[str, float]:
    if map:
        format_for(map)
        if is_same_file(map, reference) or is_same_file(map, test):
            raise _replaces_input(map)
        check_target(map, overwrite=overwrite)
    images = read_reference(reference), read(test)
    fewer, more = sorted(each._metadata.frame_count for each in images)
    has_frames = fewer > 1 or all(each._metadata.is_video for each in images)
    if more > 1 and not has_frames:
        say(f"only the first frames of {reference.name} and {test.name} are compared")
    pair = (reference, test) if has_frames else images
    comparison = comparing.compare(*pair, engine=engine, value_range=value_range)
    scores = comparison.scores()
    if math.isnan(scores["mae"]):
        problems.append(f"{reference} or {test} holds NaN or infinity, so there are no scores")
    problems += [
        f"{test}: {each.metric} is {scores[each.metric]:.6g}, which fails {each}"
        for each in requirements
        if not _RELATIONS[each.relation](scores[each.metric], each.bound)  # NaN meets none
    ]
    if map:
        write(map, map_image(comparison.map("flip"), map), overwrite=overwrite)
    return scores


def _held(record: dict[str, Any]) -> dict[str, Any]:
    """As JSON can hold it."""
    odd = {it: str(record[it]) for it in METRICS if not math.isfinite(record.get(it, 0))}
    return record | odd | ({"psnr": None} if record.get("psnr") == math.inf else {})


def _replaces_input(map: Path) -> UsageError:
    return UsageError(f"the map would replace {map}, which is being compared")


def _pairs(reference: Path, tests: list[Path], problems: list[str]) -> list[_Pair]:
    found: list[tuple[Path, Path | None, Path | None, str]] = []
    for test in tests:
        count = len(found)
        if not _is_folder(reference):
            files = images_in(test, is_video(reference)) if _is_folder(test) else [test]
            others = (each for each in files if each == test or not is_same_file(each, reference))
            found += [(each, reference, each, "") for each in others]
        elif not _is_folder(test):
            raise UsageError(f"{reference} is a folder and {test} is not; name the reference first")
        else:
            for first, second in _paired(image_names_in(reference), image_names_in(test)):
                own, other = reference / first if first else None, test / second if second else None
                lone = f"{own or other} has no partner in {test if own else reference}"
                found.append((test / (second or first), own, other, "" if own and other else lone))
        if len(found) == count:
            problems.append(f"the folder {test} holds no images to compare")
    names = distinct_names([each[0] for each in found])
    return [_Pair(name, *each[1:]) for name, each in zip(names, found, strict=True)]


def _of_pairs(
    score: _Score, pairs: list[_Pair], maps: Path | None, problems: list[str]
) -> list[dict[str, Any]]:
    if maps:
        # The inputs may be links into the maps' folder, or the reverse.
        inputs = {
            os.path.realpath(it) for pair in pairs for it in (pair.reference, pair.test) if it
        }
        targets = [maps / f"{pair.name}.png" for pair in pairs if not pair.problem]
        for map in targets:
            if os.path.realpath(map) in inputs:
                raise _replaces_input(map)
        try:
            for folder in {maps, *(each.parent for each in targets)}:
                folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise cannot_write(maps, error) from error
    records = []
    for name, reference, test, problem in pairs:
        own = [problem] if problem else []
        record: dict[str, Any] = {"name": name}
        record |= {"reference": reference and str(reference), "test": test and str(test)}
        if reference and test:
            try:
                record |= score(reference, test, maps and maps / f"{name}.png", own)
            except CulensError as error:
                own.append(f"{name}: {error}")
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
        cells = (f"{score_text(name, record[name]):<12}" for name in METRICS)
        lines.append("".join(cells) + os.fsencode(record["name"]).decode(errors="replace"))
    return lines
