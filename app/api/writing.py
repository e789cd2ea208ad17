"""`culens.export` and `culens.write`."""

import logging
import os
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal, NoReturn

from culens.api.applying import EngineChoice, tell_notice
from culens.api.presets import read_preset
from culens.edit.edit import AnyStep, Edit, as_edit
from culens.edit.source import SourceSettings, as_settings
from culens.engine.choice import ENGINES, open_engine
from culens.engine.cuda.arrays import on_host
from culens.files.atomic import atomic_write, check_target
from culens.files.options import ExportOptions, rate_in, seconds_in
from culens.files.reading import without_stale_range
from culens.model.errors import FileError, UsageError
from culens.model.image import Image, Layout, Metadata
from culens.render.arrays import Order, as_images, check_choice, check_layout, take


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
    watermark: str | os.PathLike[str] | None = None,
    caption: str | None = None,
    font: str | os.PathLike[str] | None = None,
    border: float | None = None,
    border_colour: str = "white",
    pad_to: str | None = None,
    copyright: str | None = None,
    creator: str | None = None,
    profile: str | os.PathLike[str] | None = None,
    sharpen: bool = False,
    hdr: bool | None = None,
    name: str | None = None,
    overwrite: bool = False,
    skip_existing: bool = False,
    codec: str | None = None,
    start: float | str | None = None,
    end: float | str | None = None,
    fps: float | Fraction | str | None = None,
    speed: float | None = None,
    interpolate: bool | None = None,
) -> tuple[str, ...]:
    """`culens apply` for one file or film, sound included. Returns a sentence on each loss.

    The keywords are the command's options. `target` is a file, a folder, or a name such as
    ``shot.%04d.png``. Why a file was skipped is a warning of the logger `culens`.
    """
    started = time.time()
    # Loaded here, so that `import culens` stays light.
    from culens.exporting.batch import UNEDITED
    from culens.exporting.request import Request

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
        watermark=None if watermark is None else _text("watermark", watermark),
        caption=caption,
        font=None if font is None else _text("font", font),
        border=border,
        border_colour=border_colour,
        pad_to=pad_to,
        copyright=copyright,
        creator=creator,
        profile=None if profile is None else _text("profile", profile),
        sharpen=sharpen,
        hdr=hdr,
        overwrite=overwrite,
        skip_existing=skip_existing,
        codec=codec,
        start=seconds_in("start", start),
        end=seconds_in("end", end),
        fps=rate_in(fps),
        speed=speed,
        interpolate=interpolate,
    )
    edit, added = as_edit([() if preset is None else read_preset(preset)]), as_edit(steps)
    request = Request(
        options=options,
        shared=edit + Edit(source=added.source | settings),
        added=added.steps,
        started=started,
        name=None if name is None else _text("name", name),
        rating=rating,
        edits=edits,
        version=version,
    )
    if not (items := request.plan(paths, output, _fail, _warn)):
        return ()
    if not items[0].frames and items[0].source != paths[0]:
        raise UsageError(f"export takes one file or film; call it for each file of {paths[0]}")
    (report,) = request.run(chosen := open_engine(engine), items)
    if report.error:
        raise FileError(report.error)
    tell_notice(chosen)
    unedited = UNEDITED if report.is_unedited else ""
    for message in filter(None, (report.warning, report.left_alone, unedited)):
        _warn(paths[0], message)
    return report.losses


def write(
    path: str | os.PathLike[str],
    image: Any,
    *,
    layout: Layout = "hwc",
    order: Order = "rgb",
    format: str | None = None,
    depth: int | None = None,
    quality: int | None = None,
    srgb: bool = False,
    strip: bool = False,
    overwrite: bool = False,
) -> tuple[str, ...]:
    """Writes anything that `apply` takes, atomically. Returns a sentence on each loss.

    A batch becomes pages or frames. A path gives its first picture, where `export` takes all.
    The suffix decides the format unless `format` names one. `depth` is 8, 16 or 32 (float), by
    default the image's own where the format holds it. `quality` is 1 to 100, for lossy formats.
    `srgb` converts the colours to sRGB and tone maps HDR, and `strip` drops the metadata.
    """
    # Loaded here, so that `import culens` stays light.
    from culens.exporting.stills import Rendered, encode, with_hdr

    options = ExportOptions(
        format=format, depth=depth, quality=quality, srgb=srgb, strip=strip, overwrite=overwrite
    )
    check_layout(layout, order)
    file_format = options.format_for(target := Path(path))
    check_target(target, overwrite=overwrite)
    images = _images_in(image, layout, order)
    if len(images) > 1 and not file_format.frames:
        raise UsageError(f"{file_format.name} holds one picture, and the batch has {len(images)}")
    first, *later = (
        with_hdr(Rendered(each, each.pixels.dtype), None, file_format, options) for each in images
    )
    with atomic_write(target, overwrite=overwrite) as file:
        return encode(file, target, first, options, later or None)


def _images_in(image: Any, layout: Layout, order: Order) -> list[Image]:
    if (dask := sys.modules.get("dask.array")) and isinstance(image, dask.Array):
        image = image.compute()
    given = take(image)
    images = as_images(on_host(given.pixels) if given.is_on_device else given.pixels, layout, order)
    if len(images) == 1:
        return [without_stale_range(images[0])]
    return [
        replace(each, _metadata=Metadata(frame=index, frame_count=len(images)))
        for index, each in enumerate(images)
    ]


def _text(name: str, value: object) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or not text or "\0" in text:
        raise UsageError(f"{name} must name a file, which {value!r:.40} does not")
    return text


def _fail(path: Path, message: str) -> NoReturn:
    raise FileError(message)


def _warn(path: Path, message: str) -> None:
    logging.getLogger("culens").warning("%s: %s", path, message)
