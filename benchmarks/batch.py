"""`culens apply` against an OpenCV loop on all cores, on JPEGs of 12 MP with the five steps.

    python -m benchmarks.batch [--engine cuda|cpu] [--count N] [--rounds N] [--photo FILE]

Each side runs as its own process, start-up included, on the same files and at quality 95.
With `--start` it times single commands on a JPEG of 24 MP instead, beside what they must wait for.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import cv2
import numpy as np
import psutil

from benchmarks.cases import FIVE_STEPS

_SIZE = (4000, 3000)
_STEPS = [f"--filter={step}" for step in FIVE_STEPS]
_CUDA = (
    "from ctypes import *; cuda = CDLL('libcuda.so.1'); cuda.cuInit(0); "
    "cuda.cuDevicePrimaryCtxRetain(byref(c_void_p()), 0)"
)
_LOOP = Path(__file__).with_name("opencv_loop.py")


def photograph(seed: int, size: tuple[int, int] = _SIZE) -> bytes:
    """Noise at several scales, which compresses about as a photograph does."""
    random = np.random.default_rng(seed)
    pixels = np.full((3, 4, 3), 128, np.float32)
    for step, strength in ((250, 40), (50, 20), (10, 12), (2, 6), (1, 2)):
        width, height = (side // step for side in size)
        pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_CUBIC)
        pixels += strength * random.standard_normal((height, width, 1 + 2 * (step > 10)), "f4")
    return as_jpeg(pixels.clip(0, 255).astype(np.uint8))


def scaled(photo: Path) -> bytes:
    pixels = cv2.imread(str(photo))
    if pixels is None:
        sys.exit(f"cannot read {photo}")
    return as_jpeg(cv2.resize(pixels, _SIZE, interpolation=cv2.INTER_LANCZOS4))


def as_jpeg(pixels: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()


def measure(name: str, *arguments: str | Path) -> dict[str, float]:
    idle = 1 - psutil.cpu_percent(0.2) / 100
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments]) as process:
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"{name} failed")
    processor, memory = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6
    print(
        f"{name:12} {seconds:6.1f} s {processor:6.1f} s of CPU {memory:6.0f} MB; "
        f"{idle:.0%} idle before"
    )
    return {"seconds": seconds, "cpu_seconds": processor, "megabytes": memory, "idle_before": idle}


def compare(root: Path, engine: str, rounds: int) -> dict[str, Any]:
    sources, theirs, ours = (root / name for name in ("sources", "opencv", "culens"))
    apply = ["-m", "culens", "apply", "--engine", engine, *_STEPS]
    measure("first file", *apply, sources / "0.jpg", "-o", root / "first.jpg")  # compiles
    loops, batches = [], []
    for _ in range(rounds):
        for folder in (theirs, ours):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        loops.append(measure("OpenCV loop", _LOOP, sources, theirs))
        batches.append(measure(f"culens {engine}", *apply, sources, "-o", ours))
    loop, batch = (median(run["seconds"] for run in runs) for runs in (loops, batches))
    error = cv2.absdiff(*(cv2.imread(str(folder / "0.jpg")) for folder in (theirs, ours))).mean()
    print(f"{loop / batch:.2f} times as fast; the results differ by {error:.2f} levels on average")
    return {"opencv": loops, "culens": batches, "ratio": loop / batch, "mean_difference": error}


def starts(root: Path, engine: str, rounds: int) -> dict[str, float]:
    """Median seconds. The commands take turns, after a round that warms the caches."""
    (large := root / "large.jpg").write_bytes(photograph(0, (6000, 4000)))
    (small := root / "small.jpg").write_bytes(photograph(0, (1000, 750)))
    apply = [
        "-m",
        "culens",
        "apply",
        "--engine",
        engine,
        "--overwrite",
        large,
        "-o",
        root / "a.jpg",
    ]
    commands: dict[str, list[Any]] = {
        "importing NumPy and OpenCV": ["-c", "import numpy, cv2"],
        "info, 0.75 MP": ["-m", "culens", "info", small],
        "info, 24 MP": ["-m", "culens", "info", large],
        "apply invert": [*apply, "--filter=invert"],
        "apply five steps": [*apply, *_STEPS],
    } | ({"starting CUDA": ["-c", _CUDA]} if engine == "cuda" else {})
    times = {name: list[float]() for name in commands}
    for _ in range(rounds + 1):
        for name, arguments in commands.items():
            start = time.perf_counter()
            subprocess.run([sys.executable, *arguments], stdout=subprocess.DEVNULL, check=True)
            times[name].append(time.perf_counter() - start)
    return {name: round(median(each[1:]), 3) for name, each in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=1, help="the two sides take turns")
    parser.add_argument("--photo", type=Path, help="scaled to 12 MP; by default generated pictures")
    parser.add_argument("--output", type=Path, help="a folder for batch-ENGINE.json")
    parser.add_argument("--start", action="store_true")
    options = parser.parse_args()
    if options.start:
        with tempfile.TemporaryDirectory() as root:
            print(json.dumps(starts(Path(root), options.engine, options.rounds), indent=2))
        return
    pictures = [scaled(options.photo)] if options.photo else [*map(photograph, range(5))]
    print(
        f"{options.count} JPEGs of {len(pictures[0]) / 1e6:.1f} MB, {cv2.getNumberOfCPUs()} cores"
    )
    with tempfile.TemporaryDirectory() as root:
        (sources := Path(root, "sources")).mkdir()
        for number in range(options.count):
            if number < len(pictures):
                (sources / f"{number}.jpg").write_bytes(pictures[number])
            else:
                (sources / f"{number}.jpg").hardlink_to(sources / f"{number % len(pictures)}.jpg")
        result = compare(Path(root), options.engine, options.rounds)
    if options.output:
        options.output.mkdir(parents=True, exist_ok=True)
        result |= {
            "count": options.count,
            "file_bytes": len(pictures[0]),
            "cores": cv2.getNumberOfCPUs(),
        }
        (options.output / f"batch-{options.engine}.json").write_text(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
