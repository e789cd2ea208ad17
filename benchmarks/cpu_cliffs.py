"""Each filter's slowest setting on the CPU engine, and how time and memory grow with the image."""

import multiprocessing
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import psutil
from scipy import ndimage

import culens
from benchmarks import common
from benchmarks.cases import FIVE_STEPS
from benchmarks.sliders import sweeps
from culens.edit.step import Step, step_text
from culens.engine.native import traits_of
from culens.filters.framework.filter import Filter
from culens.filters.registry import built_in_filters
from culens.model.samples import Array

_SEARCHED, _TIMED = (480, 270), (1920, 1080)
_FINALISTS = 2
_EDGE = {"borderType": cv2.BORDER_REPLICATE}
_GROWING = (
    FIVE_STEPS,
    ("median:radius=25",),
    ("resize:scale=0.1",),
    ("guided",),
    ("local_contrast",),
)


def _gaussian(pixels: Array, filter: Filter) -> Array:
    return cv2.GaussianBlur(pixels, (0, 0), filter.sigma, **_EDGE)


def _disc(pixels: Array, filter: Filter) -> Array:
    reach = int(filter.radius)
    disc = np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) <= reach
    return cv2.filter2D(pixels, -1, disc / disc.sum(), **_EDGE)


def _morphology(pixels: Array, filter: Filter) -> Array:
    operation = getattr(cv2, f"MORPH_{filter.operation.replace('_', '').upper()}")
    return cv2.morphologyEx(pixels, operation, np.ones((2 * filter.radius + 1,) * 2, np.uint8))


# The nearest call of OpenCV's. Some take bytes only.
_PEERS: dict[str, Callable[[Array, Filter], Array]] = {
    "gaussian_blur": _gaussian,
    "unsharp_mask": lambda p, f: cv2.addWeighted(p, 2, _gaussian(p, f), -1, 0),
    "box_blur": lambda p, f: cv2.blur(p, (2 * f.radius + 1,) * 2, **_EDGE),
    "lens_blur": _disc,
    "morphology": _morphology,
    "median": lambda p, f: cv2.medianBlur(p, 2 * f.radius + 1),
    "bilateral": lambda p, f: cv2.bilateralFilter(
        p, 2 * f.radius + 1, float(p.max()) / 10, f.radius
    ),
    "nl_means": lambda p, f: cv2.fastNlMeansDenoising(
        p, None, 10, 2 * f.patch_radius + 1, 2 * f.search_radius + 1
    ),
    "convolve": lambda p, f: cv2.filter2D(p, -1, np.float32(f.matrix), **_EDGE),
}


def milliseconds(pixels: Array, filter: Filter) -> float:
    call = partial(culens.apply, pixels, filter, engine="cpu")
    first = common.wall_milliseconds(call, 1)
    return first if first > 500 else min(first, common.wall_milliseconds(call, 1))


def in_depths(photo: Path, size: tuple[int, int]) -> dict[str, Array]:
    pixels = common.noisy_photograph(photo, size)
    fine = (pixels + np.random.default_rng(1).random(pixels.shape, np.float32)) / 256
    return {"8-bit": pixels, "float": fine}


def slowest(kind: type[Filter], small: dict[str, Array], large: dict[str, Array]) -> common.Row:
    """Settings race on a small image, and the slowest few again on a large one."""
    lists = sweeps(kind, traits_of(culens.Image(small["float"])), positions=3)
    settings, row = {filter for filters in lists for filter in filters}, {"filter": kind.name}
    for depth, pixels in large.items():
        finalists = sorted(settings, key=partial(milliseconds, small[depth]))[-_FINALISTS:]
        times = {filter: milliseconds(pixels, filter) for filter in finalists}
        row[depth] = times[filter := max(times, key=times.__getitem__)]
        if peer := _PEERS.get(kind.name):
            try:
                row[f"OpenCV, {depth}"] = common.wall_milliseconds(partial(peer, pixels, filter), 1)
            except cv2.error:
                row[f"OpenCV, {depth}"] = "none"
        row[f"at, {depth}"] = step_text(Step(filter)).partition(":")[2][:44]
    return row


def beside_scipy(pixels: Array) -> list[common.Row]:
    """The float median, which OpenCV lacks. SciPy's cost grows with the window's area."""
    return [
        {
            "float median, radius": radius,
            "culens": milliseconds(pixels, culens.filters.Median(radius=radius)),
            "SciPy": common.wall_milliseconds(
                partial(ndimage.median_filter, pixels, 2 * radius + 1, axes=(0, 1)), 1
            ),
        }
        for radius in (3, 10, 25)
    ]


def cost(photo: Path, stack: tuple[str, ...], megapixels: int) -> common.Row:
    """Memory is the peak of the resident size, beyond that with the image loaded."""
    height = round((megapixels * 1e6 / 1.5) ** 0.5)
    pixels, process = common.noisy_photograph(photo, (height * 3 // 2, height)), psutil.Process()
    culens.apply(pixels[:64, :64], *stack, engine="cpu")
    # A virtual machine is slow to hand out memory that nothing has touched yet.
    np.ones(pixels.size * 32, np.uint8)
    sizes, is_done = [process.memory_info().rss], threading.Event()

    def watch() -> None:
        while not is_done.wait(0.005):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch).start()
    time = common.wall_milliseconds(partial(culens.apply, pixels, *stack, engine="cpu"), 1)
    is_done.set()
    return {
        "steps": " ".join(stack),
        "MP": megapixels,
        "ms a MP": time / megapixels,
        "bytes a pixel": (max(sizes) - sizes[0]) / megapixels / 1e6,
    }


def growth(photo: Path) -> list[common.Row]:
    """Each in a fresh process, so that none uses memory that another has freed."""
    spawning = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawning, max_tasks_per_child=1) as pool:
        return [pool.submit(cost, photo, each, n).result() for each in _GROWING for n in (10, 100)]


def main() -> None:
    parser = common.parser_for(__doc__)
    parser.add_argument("parts", nargs="*", help="filters, scipy or growth; by default all")
    options = parser.parse_args()
    small, large = (in_depths(options.photo, size) for size in (_SEARCHED, _TIMED))

    def is_wanted(name: str) -> bool:
        return name in (options.parts or [name])

    results = {
        "slowest": [slowest(k, small, large) for k in built_in_filters() if is_wanted(k.name)],
        "scipy": beside_scipy(small["float"]) if is_wanted("scipy") else [],
        "growth": growth(options.photo) if is_wanted("growth") else [],
    }
    print(f"{cv2.getNumberOfCPUs()} cores, OpenCV {cv2.__version__}, in ms")
    for rows in results.values():
        common.print_table(rows)
    common.save(options.output, "cpu_cliffs", results)


if __name__ == "__main__":
    main()
