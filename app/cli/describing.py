"""`culens info`, `filters` and `doctor`, which describe a file, the filters and the machine."""

import dataclasses
import json
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from culens.cli.options import JsonOption
from culens.cli.streams import DASH, streams_for
from culens.engine.native import traits_of
from culens.files.metadata.record import FileMetadata
from culens.files.video.record import VideoMetadata
from culens.filters.framework.filter import Filter
from culens.filters.registry import all_filters
from culens.render.reading import read_undeveloped

_TITLES = {"gpu": "GPU", "nvrtc": "NVRTC", "gl_renderer": "GL renderer", "gl_version": "GL version"}
_NAMES = {"cuda": "cuda12 or cuda13"}


def info(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A file, or - for standard input.")],
    as_json: JsonOption = False,
) -> None:
    """Describe a file: its size, channels, depth, frames, layers, length and sound."""
    from culens.session.facts import facts_of, timing_of

    with streams_for(file) as streams:
        image = read_undeveloped(*streams.inputs(file))
        facts = facts_of(image, None if file == DASH else Path(file))
    traits, metadata = traits_of(image), FileMetadata.of(image._metadata)
    if as_json:
        described = {
            "format": metadata.file_format,
            "width": traits.width,
            "height": traits.height,
            "channels": traits.channels,
            "dtype": image.pixels.dtype.name,
            "depth": facts["Depth"],
            "linear": traits.encoding.is_linear,
            "frames": metadata.frame_count,
            "axes": dict(metadata.axes),
            "layers": metadata.layers,
        }
        if timing := timing_of(image):
            described |= {"fps": timing[0], "duration": timing[1]}
        if isinstance(metadata, VideoMetadata):
            sounds = [each._asdict() for each in metadata.sounds]
            described |= {"codec": metadata.codec, "sound": sounds}
        print(json.dumps(described, indent=2))
        return
    facts["Layers"] = ", ".join(metadata.layers)
    for name, text in facts.items():
        if text:  # a file's own text must not steer the terminal
            print(f"{name:<16}{''.join(c if c.isprintable() else ascii(c)[1:-1] for c in text)}")


def filters(as_json: JsonOption = False) -> None:
    """List the filters and their parameters."""
    if as_json:
        print(json.dumps([_described(kind) for kind in all_filters()], indent=2))
        return
    table = Table("Filter", "Space", "Parameter", "Default", "Legal values", box=None)
    for column in table.columns[:3]:
        column.no_wrap = True
    menu = ""
    for kind in all_filters():
        if kind.menu != menu:
            table.add_row(Text((menu := kind.menu).upper(), "bold"))
        start = [kind.name, kind._space]
        rows = [
            [each.name, f"{each.text(each.default)} {each.unit}", each.legal]
            for each in kind.parameters
        ]
        for row in rows or [[]]:
            table.add_row(*map(Text, start + row))
            start = ["", ""]
    Console().print(table)


def _described(kind: type[Filter]) -> dict[str, Any]:
    parameters = [
        {
            "name": parameter.name,
            "type": parameter.kind,
            "default": parameter.default,
            "min": parameter.minimum,
            "max": parameter.maximum,
            "choices": parameter.choices or None,
            "unit": parameter.unit or None,
        }
        for parameter in kind.parameters
    ]
    return {"name": kind.name, "menu": kind.menu, "space": kind._space, "parameters": parameters}


def doctor(as_json: JsonOption = False) -> None:
    """Try a kernel and OpenGL, list the extras, and name the remedy for each failure."""
    from culens.ui.canvas.diagnosis import diagnose

    findings = dataclasses.asdict(diagnose())
    if as_json:
        print(json.dumps(findings, indent=2))
        return
    extras = findings["extras"]
    findings["extras"] = ", ".join(name for name in extras if extras[name])
    if missing := [_NAMES.get(name, name) for name in extras if not extras[name]]:
        findings["missing"] = (
            f'{", ".join(missing)}; add one as in: pip install ".[{missing[-1].split()[0]}]"'
        )
    for key, value in findings.items():
        if value or key not in ("reason", "remedy"):
            print(f"{_TITLES.get(key, key.title()):<13}{value or 'none'}")
