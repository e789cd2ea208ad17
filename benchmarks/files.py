"""Reads and writes each format beside OpenCV, Pillow and libvips, and sorts by the gap.

Each side goes between an array and a file, and a written file is flushed to the disk. A peer counts
if its file is at most 5% larger than culens's, and if it reads the full depth. All read the file
of the first peer that writes one, so that culens gains nothing from its own layout. Other times are
in brackets.
"""

import math
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import imagecodecs
import numpy as np
import PIL.Image

import culens
from benchmarks import common
from culens.files.formats import find_format
from culens.model.samples import Array

try:
    import pyvips

    pyvips.cache_set_max(0)
except ImportError:
    pyvips = None

# The kinds of picture for each suffix, and each peer's settings that match ours.
_KINDS = {
    "png": "rgb grey rgba rgb16 grey16 flat",
    "jpg": "rgb grey",
    "tif": "rgb rgb16 float flat",
    **dict.fromkeys(["lzw.tif", "avif", "jxl", "jp2", "tga"], "rgb"),
    **dict.fromkeys(["plain.tif", "ppm"], "rgb rgb16"),
    **dict.fromkeys(["webp", "bmp"], "rgb rgba"),
    **dict.fromkeys(["lossless.webp", "gif"], "rgb flat"),
    **dict.fromkeys(["exr", "pfm", "hdr", "npy"], "float"),
}
# OpenCV writes GIF with a fixed palette, which is 14 dB worse.
_OPENCV: dict[str, list[int]] = {
    "jpg": [cv2.IMWRITE_JPEG_QUALITY, 95],
    "tif": [cv2.IMWRITE_TIFF_COMPRESSION, 8],
    "plain.tif": [cv2.IMWRITE_TIFF_COMPRESSION, 1],
    "webp": [cv2.IMWRITE_WEBP_QUALITY, 90],
} | {name: [] for name in ("png", "lzw.tif", "lossless.webp", "bmp", "ppm", "pfm", "hdr", "jp2")}
_PILLOW: dict[str, dict[str, Any]] = {
    "png": {"compress_level": 2},
    "jpg": {"quality": 95},
    "tif": {"compression": "tiff_adobe_deflate", "tiffinfo": {317: 2}},
    "webp": {"quality": 90},
    "lossless.webp": {"lossless": True},
    "avif": {"quality": 85, "speed": 8, "subsampling": "4:4:4"},
} | {name: {} for name in ("gif", "bmp", "tga")}
_LIBVIPS: dict[str, dict[str, Any]] = {
    "png": {"compression": 2, "filter": "paeth"},
    "jpg": {"Q": 95, "subsample_mode": "on"},
    "tif": {"compression": "deflate", "level": 2},
    "webp": {"Q": 90},
    "lossless.webp": {"lossless": True},
    "gif": {"dither": 0, "effort": 1},
}
# Where none of the three has the format, the peer is its bare library.
_BARE: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "jxl": (
        partial(imagecodecs.jpegxl_encode, numthreads=os.cpu_count()),
        partial(imagecodecs.jpegxl_decode, numthreads=os.cpu_count()),
    ),
    "exr": (partial(imagecodecs.exr_encode, compression="zip"), imagecodecs.exr_decode),
    "npy": (imagecodecs.numpy_encode, imagecodecs.numpy_decode),
}


def picture(kind: str, photograph: Array) -> Array:
    if kind == "flat":
        pixels, random = np.full_like(photograph, 240), np.random.default_rng(0)
        for _ in range(pixels.size // 60_000):
            corner, colour = random.integers(pixels.shape[1::-1]), random.integers(256, size=3)
            cv2.rectangle(pixels, corner, corner + 80, colour.tolist(), cv2.FILLED)
            cv2.putText(pixels, "A label", corner, 0, 0.7, (0, 0, 0))
        return pixels
    pixels = cv2.cvtColor(photograph, cv2.COLOR_RGB2GRAY) if "grey" in kind else photograph
    if kind == "rgba":
        return np.dstack([pixels, cv2.blur(pixels[..., 1], (99, 99))])
    if kind == "float":
        return cv2.GaussianBlur(pixels / np.float32(255), (3, 3), 0.6)
    return cv2.GaussianBlur(pixels * np.uint16(257), (3, 3), 0.6) if "16" in kind else pixels


def writers(name: str, pixels: Array) -> Iterator[tuple[str, Callable[[str], object]]]:
    opencv, pillow, vips = (settings.get(name) for settings in (_OPENCV, _PILLOW, _LIBVIPS))
    if opencv is not None:  # it is spared the change to its order of channels
        ordered = (
            pixels if pixels.ndim == 2 else pixels[..., [2, 1, 0, 3][: pixels.shape[2]]].copy()
        )
        yield "OpenCV", lambda path: cv2.imwrite(path, ordered, opencv)
    if pillow is not None and (pixels.dtype == np.uint8 or pixels.ndim == 2):
        yield "Pillow", lambda path: PIL.Image.fromarray(pixels).save(path, **pillow)
    if vips is not None and pyvips:
        deep = {"interpretation": "rgb16" if pixels.ndim == 3 else "grey16"}
        image = pyvips.Image.new_from_array(pixels, **deep if pixels.dtype == np.uint16 else {})
        yield "libvips", lambda path: image.write_to_file(path, **vips)
    if name in _BARE:
        yield "bare", lambda path: Path(path).write_bytes(_BARE[name][0](pixels))


def readers(name: str, pixels: Array) -> Iterator[tuple[str, Callable[[str], Any]]]:
    def with_pillow(path: str) -> Array:
        with PIL.Image.open(path) as image:
            return np.asarray(image.convert() if image.mode == "P" else image)

    if name in _BARE:
        yield "bare", lambda path: _BARE[name][1](Path(path).read_bytes())
        return
    if name != "tga":
        yield "OpenCV", lambda path: cv2.imread(path, cv2.IMREAD_UNCHANGED)
    if pixels.dtype == np.uint8 or pixels.ndim == 2:
        yield "Pillow", with_pillow
    if pyvips and name.endswith(("png", "jpg", "tif", "webp", "avif", "gif")):
        yield "libvips", lambda path: pyvips.Image.new_from_file(path, access="sequential").numpy()


def best_times(calls: dict[str, Callable[[], Any]]) -> tuple[dict[str, float], dict[str, Any]]:
    """Each side's least time in ms, and its result. They take turns twice, or for 0.5 s."""
    times, results, end = {side: [] for side in calls}, {}, time.monotonic() + 0.5
    while len(times["culens"]) < 2 or time.monotonic() < end:
        for side, call in calls.items():
            start, results[side] = time.perf_counter(), call()
            times[side].append(time.perf_counter() - start)
    return {side: 1000 * min(each) for side, each in times.items()}, results


def flushed(write: Callable[[str], object], path: Path) -> int:
    write(str(path))
    with path.open("ab") as file:
        os.fsync(file.fileno())
        return file.tell()


def row(case: str, times: dict[str, float], peers: list[str]) -> common.Row:
    cells = {
        side: ms if side in ("culens", *peers) else f"({ms:.0f})" for side, ms in times.items()
    }
    lead = min((times[peer] / times["culens"] for peer in peers), default=math.inf)
    return {"Case": case, **cells, "Lead": lead}


def measure(
    name: str, kind: str, photograph: Array, folder: Path, ways: list[str]
) -> Iterator[common.Row]:
    pixels, case = picture(kind, photograph), f"{name} {kind} {photograph.size / 3e6:.2g} MP"
    calls = {
        peer: partial(flushed, write, folder / f"{peer}.{name}")
        for peer, write in writers(name, pixels)
    }
    first = next(iter(calls))
    if "write" in ways and find_format(name.removeprefix("lossless.")):
        path, quality = folder / f"culens.{name}", 100 if "lossless" in name else None
        own = partial(culens.write, path, pixels, quality=quality, overwrite=True)
        times, sizes = best_times({"culens": own, **calls})
        shares = {peer: path.stat().st_size / sizes[peer] for peer in calls}
        equal = [peer for peer in calls if shares[peer] > 0.95]
        yield row(f"write {case}", times, equal) | {
            "Size ÷ theirs": " ".join(f"{each:.2f}" for each in shares.values())
        }
    elif "read" in ways:
        calls[first]()
    if "read" in ways:
        sides = {"culens": lambda path: culens.read(path).pixels, **dict(readers(name, pixels))}
        source = str(folder / f"{first}.{name}")
        times, results = best_times({side: partial(read, source) for side, read in sides.items()})
        whole = [side for side in sides if getattr(results[side], "dtype", None) == pixels.dtype]
        yield row(f"read {case}", times, whole[1:])


def main() -> None:
    parser = common.parser_for(__doc__)
    parser.add_argument("--widths", type=int, nargs="+", default=[600, 6000])
    parser.add_argument("--only", default="", help="a pattern, such as 'write png|read jpg'")
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        for width in options.widths:
            photograph = common.noisy_photograph(options.photo, (width, width * 2 // 3))
            for name, kinds in _KINDS.items():
                for kind in kinds.split():
                    ways = [
                        way
                        for way in ("write", "read")
                        if re.search(options.only, f"{way} {name} {kind} ")
                    ]
                    rows += measure(name, kind, photograph, Path(folder), ways) if ways else []
    rows.sort(key=lambda each: each["Lead"])
    columns = (
        "Case",
        "culens",
        "OpenCV",
        "Pillow",
        "libvips",
        "bare",
        "Lead",
        "Size ÷ theirs",
    )
    print(f"{cv2.getNumberOfCPUs()} cores, in ms. Lead is the fastest peer's time over culens's.")
    common.print_table([{key: each.get(key, "") for key in columns} for each in rows])
    common.save(options.output, "files", rows)


if __name__ == "__main__":
    main()
