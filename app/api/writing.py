"""`culens.export` and `culens.write`."""

import logging
import os
import time
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Literal, NoReturn

from culens.api.applying import EngineChoice, tell_notice
from culens.api.presets import read_preset
from culens.edit.edit import AnyStep, Edit, as_edit
from culens.edit.source import SourceSettings, as_settings
from culens.engine.choice import ENGINES, open_engine
from culens.files.atomic import atomic_write, check_target
from culens.files.options import ExportOptions, rate_in, seconds_in
from culens.files.reading import without_stale_range
from culens.model.errors import FileError, UsageError
from culens.model.image import Image
from culens.model.samples import Array
from culens.render.arrays import check_choice


def export(
    source: str | os.PathLike[str],
    target: str | os.PathLike[str],
    *steps: AnyStep | Sequence[AnyStep],
    preset: str | os.PathLike[str] | None = None,
    edits: bool = False,
    version: str | None = None,
    raw: Literal["linear"] | SourceSettings | None = None,
    engine: EngineChoice = "auto",
    format: str | None = None,
    depth: int | None = None,
    quality: int | None = None,
    frame: int | None = None,
    layer: str | None = None,
    srgb: bool = False,
    strip: bool = False,
    strip_location: bool = False,
    rating: int | None = None,
    long_edge: int | None = None,
    name: str | None = None,
    overwrite: bool = False,
    skip_existing: bool = False,
    codec: str | None = None,
    start: float | str | None = None,
    end: float | str | None = None,
    fps: float | Fraction | str | None = None,
) -> tuple[str, ...]:
    """`culens apply` for one file or film, sound included. Returns a sentence on each loss.

    The keywords are the command's options. `target` is a file, a folder, or a name such as
    ``shot.%04d.png``. Why a file was skipped is a warning of the logger `culens`.
    """
    started = time.time()
    # Loaded here, so that `import culens` stays light.
    from culens.exporting import batch_plan
    from culens.exporting.batch import UNEDITED, run_batch
    from culens.exporting.versions import chosen_versions, version_items
    from culens.library.edits import load_edits, version_name

    paths, output = [Path(_text("source", source))], _text("target", target)
    check_choice("engine", engine, ENGINES)
    settings = as_settings(raw)
    if rating not in (None, *range(-1, 6)):
        raise UsageError(f"the rating must be a whole number, -1 to 5, not {rating!r:.40}")
    options = ExportOptions(
        format=format,
        depth=depth,
        quality=quality,
        frame=frame,
        layer=layer,
        srgb=srgb,
        strip=strip,
        strip_location=strip_location,
        long_edge=long_edge,
        overwrite=overwrite,
        skip_existing=skip_existing,
        codec=codec,
        start=seconds_in("start", start),
        end=seconds_in("end", end),
        fps=rate_in(fps),
    )
    edit, added = as_edit([() if preset is None else read_preset(preset)]), as_edit(steps)
    edit += Edit(source=added.source | settings)
    batch_plan.check_files(edit.steps + added.steps)
    template = None if name is None else batch_plan.Template(_text("name", name))
    found = batch_plan.find_sources(paths, Path(output), _fail)
    sources, wanted = chosen_versions(paths, found, rating, _fail, _warn, version_name(version))
    if not (items := batch_plan.items_of(paths, sources, output, options, template)):
        return ()
    if not items[0].frames and items[0].source != paths[0]:
        raise UsageError(f"export takes one file or film; call it for each file of {paths[0]}")
    items = version_items(items, wanted, is_one=True)
    chosen, edit_for = open_engine(engine), load_edits if edits or wanted else None
    (report,) = run_batch(
        chosen, items, edit_for, options, shared=edit, added=added.steps, started=started
    )
    if report.error:
        raise FileError(report.error)
    tell_notice(chosen)
    unedited = UNEDITED if report.is_unedited else ""
    for message in filter(None, (report.warning, report.left_alone, unedited)):
        _warn(paths[0], message)
    return report.losses


def write(
    path: str | os.PathLike[str],
    image: Image | Array,
    *,
    format: str | None = None,
    depth: int | None = None,
    quality: int | None = None,
    srgb: bool = False,
    strip: bool = False,
    overwrite: bool = False,
) -> tuple[str, ...]:
    """Writes an `Image` or an array, atomically. Returns a sentence on each thing that was lost.

    The suffix decides the format unless `format` names one. `depth` is 8, 16 or 32 (float), by
    default the image's own where the format holds it. `quality` is 1 to 100, for lossy formats.
    `srgb` converts the colours to sRGB and tone maps HDR, and `strip` drops the metadata.
    """
    # Loaded here, so that `import culens` stays light.
    from culens.exporting.stills import Rendered, encode

    options = ExportOptions(
        format=format, depth=depth, quality=quality, srgb=srgb, strip=strip, overwrite=overwrite
    )
    if not isinstance(image, Image):
        image = Image(image)
    options.format_for(target := Path(path))
    check_target(target, overwrite=overwrite)
    image = without_stale_range(image)
    with atomic_write(target, overwrite=overwrite) as file:
        return encode(file, target, Rendered(image, image.pixels.dtype), options)


def _text(name: str, value: object) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or not text or "\0" in text:
        raise UsageError(f"{name} must name a file, which {value!r:.40} does not")
    return text


def _fail(path: Path, message: str) -> NoReturn:
    raise FileError(message)


def _warn(path: Path, message: str) -> None:
    logging.getLogger("culens").warning("%s: %s", path, message)
