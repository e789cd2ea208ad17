"""`culens apply` against a plain OpenCV loop, on JPEGs of 12 MP with a blur and an unsharp mask.

    python benchmarks/batch.py [--engine cuda|cpu] [--count 100]

Each side runs as its own process, start-up included, on the same files and at quality 95.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

_SIZE = (4000, 3000)
_DISTINCT_PICTURES = 5
_STEPS = ["-f", "gaussian_blur:sigma=2", "-f", "unsharp_mask:sigma=1.5,amount=1"]
_LOOP = """
import pathlib, sys, cv2
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    soft = cv2.GaussianBlur(cv2.imread(str(path)), (0, 0), 2)
    sharp = cv2.addWeighted(soft, 2, cv2.GaussianBlur(soft, (0, 0), 1.5), -1, 0)
    cv2.imwrite(f"{sys.argv[2]}/{path.name}", sharp)
"""


def photograph(seed: int) -> bytes:
    """Noise at several scales, which compresses about as a photograph does."""
    random = np.random.default_rng(seed)
    pixels = np.full((3, 4, 3), 128, np.float32)
    for step, strength in ((250, 40), (50, 20), (10, 12), (2, 6), (1, 2)):
        width, height = (side // step for side in _SIZE)
        pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_CUBIC)
        pixels += strength * random.standard_normal((height, width, 1 + 2 * (step > 10)), "f4")
    settings = [cv2.IMWRITE_JPEG_QUALITY, 92]
    return cv2.imencode(".jpg", pixels.clip(0, 255).astype(np.uint8), settings)[1].tobytes()


def measure(name: str, *arguments: str | Path) -> float:
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments]) as process:
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"{name} failed")
    processor = usage.ru_utime + usage.ru_stime
    print(f"{name:12} {seconds:6.1f} s {processor:6.1f} s of CPU {usage.ru_maxrss / 1024:6.0f} MiB")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--count", type=int, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        sources, theirs, ours = (Path(root, name) for name in ("sources", "opencv", "culens"))
        sources.mkdir()
        theirs.mkdir()
        pictures = [photograph(seed) for seed in range(_DISTINCT_PICTURES)]
        for number in range(options.count):
            (sources / f"{number}.jpg").write_bytes(pictures[number % len(pictures)])
        print(f"{options.count} JPEGs of {len(pictures[0]) / 1e6:.1f} MB, {os.cpu_count()} cores")
        apply = ["-m", "culens", "apply", "--engine", options.engine, *_STEPS]
        measure("first file", *apply, sources / "0.jpg", "-o", Path(root, "first.jpg"))  # compiles
        loop = measure("OpenCV loop", "-c", _LOOP, sources, theirs)
        batch = measure(f"culens {options.engine}", *apply, sources, "-o", ours)
        last = f"{options.count - 1}.jpg"
        error = cv2.absdiff(cv2.imread(str(theirs / last)), cv2.imread(str(ours / last))).mean()
        print(
            f"{loop / batch:.2f} times as fast; the results differ by {error:.2f} levels on average"
        )


if __name__ == "__main__":
    main()
