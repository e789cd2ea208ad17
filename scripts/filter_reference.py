"""Writes docs/filters.md from the declarations, and its gallery from the sample image."""

import argparse
import inspect
import itertools
from pathlib import Path

import cv2
import numpy as np

import culens
from culens.assets import SAMPLE
from culens.filters.framework.filter import Filter
from culens.filters.registry import built_in_filters, find_filter
from culens.model.samples import Array

DOCS = Path(__file__).parent.parent / "docs"
_TILE = 360, 240
_DETAIL = np.s_[370:610, 1380:1740]
# Their work shows only pixel for pixel.
_SHOWN_IN_DETAIL = (
    "Denoise",
    "Edges",
    "unsharp_mask",
    "convolve",
    "deconvolve",
    "grain",
    "kuwahara",
)
_TREES = {"kind": "radial", "centre": [0.9, 0.4], "radii": [0.18, 0.2], "softness": 0.02}
_MASKS = {"fill": {"parts": [_TREES]}, "cutout": {"parts": [_TREES | {"centre": [0.6, 0.33]}]}}
_RULES = """\
# Filters

<!-- Written by scripts/filter_reference.py from the filters' declarations. -->

A step is `name` or `name:key=value,key=value`. Every step also takes `opacity` (0 to 1), which
blends it with its input, and `enabled`. In Python each filter is a class of `culens.filters`, such
as `GaussianBlur(sigma=3)`.

- Each filter gets the values of its [space](spaces.md), with black at 0 and white at 1. Between
  steps they are float32 and unclipped, and they are rounded once, at the end. Median, morphology
  and histogram filters first round to the source's levels.
- Borders repeat the edge pixel.
- [Missing values](python.md#missing-values) stay missing, and never reach valid ones.
- A no-data value that no file declares (±1e30 and beyond, 1e20, −999, −9999, −32767, −32768 or
  −99999) changes nothing outside a filter's reach. Filters whose reach is the whole picture leave
  it out, and in place.
- An EXR's light where alpha is 0 goes through the filters as light.
- Filters that average or resample weight colour by alpha and filter alpha too. The others leave it.
- A filter that adds colour turns grey into RGB. A step that changes the size needs opacity 1.
- Both engines are tested against SciPy, Pillow or each filter's definition in float64. Most filters
  are within 1e-5 of the range before rounding; `tests/filters/tolerances.py` has every bound.

Each picture shows the sample image before and after, whole or a part of it at 100%.
"""


def page() -> str:
    parts = [_RULES]
    for menu, kinds in itertools.groupby(built_in_filters(), lambda kind: kind.menu):
        parts += [f"## {menu}\n", *map(_section, kinds)]
    return "\n".join(parts)


def _section(kind: type[Filter]) -> str:
    lines = [f"### `{kind.name}`", "", inspect.cleandoc(kind.__doc__ or ""), ""]
    lines += [f"Space: `{kind._space}`.", ""]
    if kind.parameters:
        lines += ["| Parameter | Default | Legal values | Meaning |", "| --- | --- | --- | --- |"]
        for each in kind.parameters:
            default = (
                f"`{text}` {each.unit}".strip() if (text := each.text(each.default)) else "none"
            )
            lines.append(f"| `{each.name}` | {default} | {each.legal} | {each.help} |")
        lines.append("")
    shown = kind(**kind.example)
    values = [
        f"{p.name}={p.text(getattr(shown, p.name))}"
        for p in kind.parameters
        if p.name in kind.example
    ]
    step = f"{kind.name}:{','.join(values)}".rstrip(":")
    shown = "See [Video](video.md)." if kind._needs_film else f"![{step}](gallery/{kind.name}.jpg)"
    return "\n".join([*lines, shown, "", f"`{step}`", ""])


def before_and_after(kind: type[Filter], photo: Array) -> Array:
    if kind.menu in _SHOWN_IN_DETAIL or kind.name in _SHOWN_IN_DETAIL:
        before = photo[_DETAIL]
    else:
        before = cv2.resize(photo, (_TILE[0] * 3, _TILE[1] * 3), interpolation=cv2.INTER_AREA)
    if kind.menu == "Denoise":
        noise = np.random.default_rng(0).normal(0, 8, before.shape)
        before = cv2.add(before, noise, dtype=cv2.CV_8U)
    step = culens.Step(kind(**kind.example), mask=_MASKS.get(kind.name))
    after = culens.apply(before, step, engine="cpu")
    if after.shape[2] == 4:
        after = (36 + (after[..., :3] - 36.0) * after[..., 3:] / 255).round().astype(np.uint8)
    pair = before, after
    return np.hstack([_fitted(pair[0]), np.full((_TILE[1], 8, 3), 36, np.uint8), _fitted(pair[1])])


def _fitted(pixels: Array) -> Array:
    scale = min(_TILE[0] / pixels.shape[1], _TILE[1] / pixels.shape[0], 1)
    small = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    tile = np.full((*_TILE[::-1], 3), 36, np.uint8)
    top, left = (np.subtract(tile.shape, small.shape) // 2)[:2]
    tile[top : top + small.shape[0], left : left + small.shape[1]] = small
    return tile


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filters", nargs="*", help="whose pictures to write; by default all")
    names = parser.parse_args().filters
    (DOCS / "gallery").mkdir(exist_ok=True)
    (DOCS / "filters.md").write_text(page(), "utf-8")
    photo = culens.read(SAMPLE).pixels
    for kind in map(find_filter, names) if names else built_in_filters():
        if kind._needs_film:
            continue
        path = DOCS / "gallery" / f"{kind.name}.jpg"
        culens.write(path, before_and_after(kind, photo), quality=82, overwrite=True)


if __name__ == "__main__":
    main()
