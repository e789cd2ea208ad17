"""Merges of made frames: their quality and their time beside OpenCV's, and their memory."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import psutil

import culens
from benchmarks import opencv_merge
from benchmarks.common import Row, parser_for, print_table, save, wall_milliseconds
from culens.engine.choice import open_engine
from culens.engine.cuda.arrays import borrowed_image, on_card, view_of
from culens.engine.cuda.engine import shared_queue
from culens.filters.merges import alignment
from culens.filters.merges.mode import MODES, find_mode
from culens.model.colour import SRGB
from culens.model.samples import Array
from culens.render.merge_frames import Inputs, MergeFrames
from culens.render.merges import Merge, frames_for
from tests.support.merging import (
    as_bytes,
    exposed,
    motion,
    photographed,
    psnr,
    scene,
    shaken,
    stops_off,
)

_PARTS = "quality", "card", "commands", "memory"
_SHAKES = [
    (0, 0, 0, 1),
    *np.random.default_rng(0).uniform((-9, -9, -1, 0.99), (9, 9, 1, 1.01), (7, 4)),
]
_INNER = slice(40, -40), slice(40, -40)


def quality(photo: Path) -> Iterator[Row]:
    truth = cv2.resize(
        culens.read(photo).pixels[..., :3], (1800, 1200), interpolation=cv2.INTER_AREA
    ) / np.float32(255)
    frames = [as_bytes(shaken(truth, *each), 0.04, at) for at, each in enumerate(_SHAKES)]
    images = [*map(culens.Image, frames)]
    own = dict(alignment.aligned(MergeFrames(Inputs([""] * 8, images.__getitem__))))
    corners = np.array([[[0, 0], [1800, 0], [0, 1200], [1800, 1200]]], float)

    def worst(matrices: list[Array]) -> float:
        found = [cv2.perspectiveTransform(corners, each) for each in matrices]
        true = [
            cv2.perspectiveTransform(corners, motion((1800, 1200), *each)) for each in _SHAKES[1:]
        ]
        return float(np.linalg.norm(np.subtract(found, true), axis=-1).max())

    theirs = [opencv_merge.motion(frames[0], each) for each in frames[1:]]
    yield {"": "worst corner, px", "culens": worst([*own.values()][1:]), "OpenCV": worst(theirs)}
    results = {"culens": culens.merge(frames, "burst"), "OpenCV": opencv_merge.burst(frames)}
    one = psnr(frames[0], truth, 40)
    yield {"": "burst of 8, dB gained"} | {k: psnr(v, truth, 40) - one for k, v in results.items()}

    light = SRGB.decode(truth) * 2 ** np.linspace(-3, 3, 1800, dtype="f4")[:, None]
    shakes = {-4: _SHAKES[1], -2: _SHAKES[2], 0: _SHAKES[0], 2: _SHAKES[3]}
    frames = [exposed(shaken(light, *each), stops) for stops, each in shakes.items()]
    # OpenCV is given the true motions, times and curve, and then the best scale.
    back = [
        cv2.warpPerspective(
            frame,
            motion((1800, 1200), *each),
            (1800, 1200),
            None,
            cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
        )
        for frame, each in zip(frames, shakes.values(), strict=True)
    ]
    curve = SRGB.decode(np.linspace(0, 1, 256, dtype="f4")).clip(1e-4).repeat(3).reshape(256, 1, 3)
    debevec = cv2.createMergeDebevec().process(back, np.exp2([*shakes], dtype="f4"), curve)
    debevec *= np.median(light[_INNER] / debevec[_INNER])
    results = {"culens": culens.merge(frames, "hdr", reference=2), "OpenCV": debevec}
    yield {"": "hdr, mean error in stops"} | {
        k: float(stops_off(v, light)[_INNER].mean()) for k, v in results.items()
    }


def large_sets(size: tuple[int, int]) -> dict[str, list[Array]]:
    whole = cv2.resize(
        as_bytes(scene(size[0] // 4, size[1] // 4)), size, interpolation=cv2.INTER_CUBIC
    )
    noise = np.random.default_rng(0).integers(0, 9, (size[1] + 5, size[0], 3), np.uint8)
    moved = (
        cv2.warpPerspective(whole, motion(size, *each), size, borderMode=cv2.BORDER_REFLECT)
        for each in _SHAKES[:5]
    )
    burst = [cv2.add(each, noise[at:][: size[1]]) for at, each in enumerate(moved)]
    levels = SRGB.decode(np.linspace(0, 1, 256, dtype="f4"))
    bracket = [cv2.LUT(each, exposed(levels, 1.5 * at - 3, 0)) for at, each in enumerate(burst)]
    return {"hdr": bracket, "burst": burst}


def card(sets: dict[str, list[Array]]) -> Iterator[Row]:
    engine = open_engine("cuda")
    world, size = scene(1800, 500), sets["burst"][0].shape[1::-1]
    views = (photographed(world, (750, 500), 1.9, 35 * at, span=220) for at in range(-2, 3))
    sets = sets | {"panorama": [cv2.resize(as_bytes(each), size) for each in views]}
    for name, options in *((each, {}) for each in MODES), ("burst", {"method": "median"}):
        arrays = [on_card(engine.device, each) for each in sets.get(name, sets["burst"])]
        with shared_queue(engine.device) as queue:
            items = [view_of(each, queue).items("hwc", False)[0] for each in arrays]
        images, mode = (
            [borrowed_image(engine.device, each) for each in items],
            find_mode(name)(**options),
        )
        merge = Merge(
            frames_for(Inputs([""] * 5, images.__getitem__), mode, None), mode, arrays[0].dtype
        )
        calls = {
            "align and merge": partial(culens.merge, arrays, name, **options),
            "again, as for a slider": partial(merge.on_card, engine, merge.traits.depth),
        }
        yield {"ms": " ".join([name, *options.values()])} | {
            k: wall_milliseconds(v, 7) for k, v in calls.items()
        }


def measured(*words: object) -> tuple[float, float]:
    """A command's seconds, and its most memory in MB."""
    start, most = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, "-m", *map(str, words)], stderr=subprocess.DEVNULL)
    while process.poll() is None:
        most = max(most, process.memory_info().rss)
        time.sleep(0.01)
    assert not process.returncode, words
    return time.perf_counter() - start, most / 1e6


def commands(files: dict[str, list[Path]], output: Path) -> Iterator[Row]:
    for name, paths in files.items():
        own = min(
            measured("culens", "merge", name, *paths, "-o", output, "--overwrite") for _ in "12"
        )
        theirs = measured("benchmarks.opencv_merge", name, output, *paths)
        yield {"s": name, "culens": own[0], "OpenCV": theirs[0]}


def memory(paths: list[Path]) -> Iterator[Row]:
    """The card's is the most that culens had allocated."""
    engine, sizes, peaks = open_engine(), {}, [0]
    if device := getattr(engine, "device", None):
        allocate, free = device.allocate, device.free

        def counted(byte_count: int) -> int:
            sizes[address := allocate(byte_count)] = byte_count
            peaks.append(sum(sizes.values()))
            return address

        device.allocate, device.free = counted, lambda at: (sizes.pop(at, 0), free(at))
    for name, count in ("burst", 10), ("burst", 100), ("focus", 10), ("focus", 100):
        engine.free_memory()
        start, peaks[:], host = time.perf_counter(), [0], 0
        with ThreadPoolExecutor(1) as pool:
            merged = pool.submit(culens.merge, (paths * 20)[:count], name)
            while not wait([merged], 0.02).done:
                host = max(host, psutil.Process().memory_info().rss)
        merged.result()
        row: Row = {"": f"{name} of {count}", "s": time.perf_counter() - start}
        yield row | {"host MB": host / 1e6, "card MB": max(peaks) / 1e6}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument("--size", nargs=2, type=int, default=(6000, 4000))
    given, results = parser.parse_args(), {}
    sets = large_sets(tuple(given.size))
    with tempfile.TemporaryDirectory() as folder:
        files = {name: [Path(folder, f"{name}{at}.jpg") for at in range(5)] for name in sets}
        with ThreadPoolExecutor() as pool:
            for name, paths in files.items():
                pool.map(cv2.imwrite, map(str, paths), sets[name])
        parts = {
            "quality": quality(given.photo),
            "card": card(sets),
            "commands": commands(files, Path(folder, "result.jpg")),
            "memory": memory(files["burst"]),
        }
        for name in given.parts:
            print_table(results.setdefault(name, [*parts[name]]))
    save(given.output, "merging", results)


if __name__ == "__main__":
    main()
