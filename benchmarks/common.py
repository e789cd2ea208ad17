"""The options, the image and the tables that the benchmarks share."""

import argparse
import json
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import culens
from culens.assets import SAMPLE
from culens.model.samples import Array

SIZE = 3840, 2160
Row = dict[str, Any]


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--photo", type=Path, default=SAMPLE, help="an 8-bit RGB photograph")
    parser.add_argument("--output", type=Path, default=Path("benchmark-results"))
    return parser


def noisy_photograph(path: Path, size: tuple[int, int] = SIZE) -> Array:
    """With noise, because flat areas flatter histograms and caches."""
    pixels = cv2.resize(culens.read(path).pixels[..., :3], size, interpolation=cv2.INTER_AREA)
    noise = np.random.default_rng(0).integers(-8, 9, pixels.shape, np.int8)
    return cv2.add(pixels, noise, dtype=cv2.CV_8U)


def wall_milliseconds(call: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


def print_table(rows: Sequence[Row]) -> None:
    """As Markdown."""
    if not rows:
        return
    columns = list(dict.fromkeys(column for row in rows for column in row))
    print("|", " | ".join(columns), "|\n|" + " --- |" * len(columns))
    for row in rows:
        print("|", " | ".join(_text(row.get(column, "")) for column in columns), "|")


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3g}" if value < 999 else f"{value:.0f}"
    return str(value)


def save(folder: Path, name: str, results: object) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.json").write_text(json.dumps(results, indent=1))
