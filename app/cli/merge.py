"""`culens merge`, which writes a recipe, or hands one to `culens apply`."""

import inspect
from pathlib import Path
from typing import Annotated, Any

import typer

from culens.cli.apply import apply
from culens.cli.options import edit_from, takes
from culens.edit.edit import Edit
from culens.edit.source import as_settings
from culens.edit.step import has_tone_map, typed_values
from culens.engine.choice import open_engine
from culens.files.formats import EXR, find_format
from culens.files.options import ExportOptions, seconds_in
from culens.files.reading import is_named_merge
from culens.files.stamps import is_same_file
from culens.model.errors import UsageError

# These choose among files or among a film's frames, and a merge is one picture.
_LEFT_OUT = {"paths", "edits", "version", "all_versions", "rating", "recursive", "videos"}
_LEFT_OUT |= {"frame", "layer", "codec", "fps"}
_SHARED = [
    each.replace(kind=each.KEYWORD_ONLY)
    for name, each in inspect.signature(apply).parameters.items()
    if name not in _LEFT_OUT
]


def merge(
    mode: Annotated[
        str,
        typer.Argument(
            metavar="MODE",
            help="hdr, focus, burst or panorama, with settings as in burst:method=median.",
        ),
    ],
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="The frames, or one video, folder or sequence."),
    ],
    reference: Annotated[
        int | None, takes("N", "The frame whose position the result has, counted from 0.")
    ] = None,
    **options: Any,
) -> None:
    """Make one picture of a bracket, a focus stack, a burst or a panorama.

    With -o NAME.merge it writes a recipe, which opens as a picture.
    """
    # Loaded here, so that the other commands start without them.
    from culens.files.merge_recipes import Recipe, write_recipe
    from culens.filters.merges.mode import find_mode
    from culens.library.develop import usual_merge_edit
    from culens.library.merges import frames_among
    from culens.render.merges import checked_merge

    name, _, listed = mode.partition(":")
    kind, inputs, output = find_mode(name), frames_among(files), Path(options["output"])
    span = _span(inputs, options.pop("start"), options.pop("end"))
    recipe = Recipe(kind.from_values(typed_values(kind, listed)), inputs, reference, span)
    if any(is_same_file(each, output) for each in inputs):
        raise UsageError(f"{output} is one of the frames; choose another name")
    if is_named_merge(output):
        unused = (each for each in _SHARED if each.name not in ("output", "overwrite", "engine"))
        if any(options.get(each.name, each.default) != each.default for each in unused):
            raise UsageError("a recipe holds no steps or options; give them to culens apply")
        checked_merge(recipe, usual_merge_edit(recipe).source, open_engine(options["engine"]))
        return write_recipe(output, recipe, options["overwrite"])
    edit = edit_from(options["preset"], options["steps"])
    if kind.needs_light and not (has_tone_map(edit.steps) or _holds_light(output, options)):
        edit = usual_merge_edit(recipe).with_added(edit.steps) + Edit(source=edit.source)
    options |= {
        "preset": None,
        "steps": edit.steps,
        "raw": edit.source | as_settings(options["raw"]),
    }
    return apply([recipe], **options)  # type: ignore[list-item]


def _holds_light(output: Path, options: dict[str, Any]) -> bool:
    """Whether the file keeps what is brighter than white. In a folder it is a TIFF."""
    found = find_format(options["format"] or output.suffix)
    return bool(options["hdr"] or found is EXR) or (
        options["depth"] in (None, 32) and (not found or 32 in found.depths)
    )


def _span(inputs: tuple[Path, ...], start: str | None, end: str | None) -> range | None:
    if start is None and end is None:
        return None
    from culens.exporting.films import film_source
    from culens.exporting.timing import frames_between

    if len(inputs) != 1:
        raise UsageError("--start and --end are for one video")
    cut = ExportOptions(start=seconds_in("--start", start), end=seconds_in("--end", end))
    return frames_between(film_source(inputs, "cpu", None), cut)[0]


_OWN = [*inspect.signature(merge).parameters.values()][:-1]
merge.__signature__ = inspect.Signature(_OWN + _SHARED)  # type: ignore[attr-defined]
merge.__annotations__ |= apply.__annotations__
