"""Scores by name, and their table."""

import csv
import io
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import TypeVar, cast

import numpy as np

from culens.engine.base import FullResult
from culens.engine.measuring import on_cpu
from culens.engine.measuring.questions import Differences, Map, Painting
from culens.engine.sinks import Memory
from culens.files.formats import EXR, format_for
from culens.filters.framework.missing import nearest_valid
from culens.model.image import Image
from culens.model.missing import declared_missing, declares_missing
from culens.model.samples import FLOAT32, UINT8, Array
from culens.render.renderer import Pane, Probe, Renderer, Request, Result, Sinks

Value = TypeVar("Value")
METRICS = ("psnr", "ssim", "flip", "mae", "rmse", "max", "relmse")
LABELS = dict(zip(METRICS, ("PSNR", "SSIM", "FLIP", "MAE", "RMSE", "Max", "relMSE"), strict=True))
HIGHER_IS_BETTER = ("psnr", "ssim")
_MEANS: tuple[Map, ...] = ("ssim", "flip", "relmse")  # of their maps
_FLIP_COLOURS = Painting("flip", "magma")
_FORMULA_STARTS = tuple("=+-@\t\r\n")


@dataclass(frozen=True, eq=False)
class _Asking(Probe):
    question: Callable[[FullResult, FullResult], object]

    def inputs(self, panes: Sequence[Pane], time: int) -> tuple[Pane, ...]:
        return panes[0].compared(), panes[0]

    def answer(self, results: Sequence[FullResult], *_: object) -> object:
        return self.question(*results)


def ask(
    renderer: Renderer, pane: Pane, time: int, question: Callable[[FullResult, FullResult], Value]
) -> Value:
    """The question gets what the pane is compared with, and its result."""
    result = Result(Request((pane,), time, (probe := _Asking(question),)))
    renderer.render(result, Sinks({}))
    while job := renderer.awaited:  # the plan has left out an analysis of the film
        renderer.awaited = None
        job.result(waits=True)
        renderer.render(result, Sinks({}))
    return cast(Value, result.answers[probe])


def scores_of(
    names: Sequence[str], reference: FullResult, test: FullResult, valid: Array | None = None
) -> dict[str, float]:
    """Those, and any that come with them. Only the `valid` pixels count."""
    scores: dict[str, float] = {}
    if {*names} - {*_MEANS}:
        scores |= _named(_differences(valid, reference, test))
    for name in _MEANS:
        if name in names:
            score = _score(name, valid, reference, test)
            scores[name] = score if math.isfinite(score) else math.nan
    return scores


def pooled(frames: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Over all frames. PSNR is of the mean squared error, so one equal frame leaves it finite."""
    scores = {name: fmean(each[name] for each in frames) for name in frames[0]}
    if "mae" in scores:
        mse = fmean(each["rmse"] ** 2 for each in frames)
        largest = float(np.max([each["max"] for each in frames]))
        scores |= _named(Differences(scores["mae"], mse, largest))
    return scores


def loss_of(name: str, score: float) -> float:
    """Lower is better, and NaN is the worst."""
    return math.inf if math.isnan(score) else -score if name in HIGHER_IS_BETTER else score


def score_text(name: str, score: float) -> str:
    return f"{score:.3f} dB" if name == "psnr" and math.isfinite(score) else f"{score:.5g}"


def as_csv(rows: Iterable[tuple[str, Mapping[str, float]]]) -> str:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    table = csv.writer(text := io.StringIO(), lineterminator="\n")
    table.writerow(["name", *METRICS])
    for name, scores in rows:
        cell = os.fsencode(name).decode(errors="replace").replace("\r", "\n")
        is_formula = cell.lstrip(" ").startswith(_FORMULA_STARTS)
        table.writerow(["'" * is_formula + cell, *(scores.get(each, "") for each in METRICS)])
    return text.getvalue()


def errors_of(name: Map, reference: FullResult, test: FullResult, channel: int = -1) -> Array:
    errors = np.empty(test.traits.size[::-1], FLOAT32)
    test.write_map(reference, name, Memory(errors.ctypes.data, errors.nbytes, False), channel)
    return errors


def map_image(errors: Array, path: Path, painting: Painting = _FLIP_COLOURS) -> Image:
    """The values themselves where the format holds floats by default, and else colours."""
    if (kind := format_for(path)) is EXR or kind.name == "TIFF":
        return Image(errors, linear=kind is EXR)
    on_cpu.paint(errors, painting, pixels := np.empty((*errors.shape, 4), UINT8))
    return Image(pixels[..., :3])


def _named(found: Differences) -> dict[str, float]:
    return {
        "psnr": found.psnr,
        "mae": found.mae,
        "rmse": math.sqrt(found.mse),
        "max": found.largest,
    }


def without_missing(reference: Image, test: Image) -> tuple[Array | None, tuple[Image, Image]]:
    """Where both declare the same pixels missing: the others, and the two with those filled in."""
    if not (declares_missing(reference) and declares_missing(test)):
        return None, (reference, test)
    valid, other = (
        ~declared_missing(np.atleast_3d(each.pixels), each).any(axis=2)
        for each in (reference, test)
    )
    if not (valid.any() and np.array_equal(valid, other)):
        return None, (reference, test)
    indices = np.arange(valid.size).reshape(valid.shape)
    places = np.divmod(nearest_valid(indices, valid), valid.shape[1])
    first, second = (replace(each, pixels=each.pixels[places]) for each in (reference, test))
    return valid, (first, second)


def _score(name: Map, valid: Array | None, reference: FullResult, test: FullResult) -> float:
    if valid is None:
        return test.score(reference, name)
    return float(errors_of(name, reference, test)[valid].mean(dtype=float))


def _differences(valid: Array | None, reference: FullResult, test: FullResult) -> Differences:
    found = test.differences(reference)
    if valid is None:
        return found
    mae, mse = _score("absolute", valid, reference, test), _score("squared", valid, reference, test)
    return Differences(mae, mse, found.largest)
