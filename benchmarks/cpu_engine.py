"""The CPU engine beside the OpenCV call that gives the same result, at 3840×2160 and 8 bits."""

import sys
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

import culens
from benchmarks import common
from benchmarks.cases import CASES, with_opencv
from culens.model.samples import Array

_EDGE = {"borderType": cv2.BORDER_REPLICATE}
_RAMP = np.arange(256) / 255
_DISC = np.hypot(*np.ogrid[-8:9, -8:9]) <= 8
_SEPIA = np.array([[0.393, 0.769, 0.189], [0.349, 0.686, 0.168], [0.272, 0.534, 0.131]])
_SHARPEN = np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]], np.float32)


def _unsharp(pixels: Array) -> Array:
    taps = cv2.getGaussianKernel(13, 1.5, cv2.CV_32F)
    return cv2.addWeighted(pixels, 2, cv2.sepFilter2D(pixels, -1, taps, taps, **_EDGE), -1, 0)


def _pixelate(pixels: Array) -> Array:
    means = cv2.resize(pixels, None, fx=1 / 16, fy=1 / 16, interpolation=cv2.INTER_AREA)
    return cv2.resize(means, None, fx=16, fy=16, interpolation=cv2.INTER_NEAREST)


def _canny(pixels: Array) -> Array:
    taps = cv2.getGaussianKernel(13, 1.4, cv2.CV_32F)
    luma = cv2.transform(pixels.astype(np.float32), np.array([[0.2126, 0.7152, 0.0722]]))
    blurred = cv2.convertScaleAbs(cv2.sepFilter2D(luma, -1, taps, taps, **_EDGE))
    return cv2.cvtColor(cv2.Canny(blurred, 25.5, 63.75, L2gradient=True), cv2.COLOR_GRAY2RGB)


_ON_COLOUR: dict[str, Callable[[Array], Array]] = {
    "invert": cv2.bitwise_not,
    "levels:gamma=2": lambda p: cv2.LUT(p, np.rint(255 * _RAMP**0.5).astype(np.uint8)),
    "grayscale": lambda p: cv2.transform(p, np.array([[0.2126, 0.7152, 0.0722]] * 3)),
    "sepia": lambda p: cv2.transform(p, _SEPIA),
    "lens_blur:radius=8": lambda p: cv2.filter2D(p, -1, _DISC / _DISC.sum(), **_EDGE),
    "pixelate:size=16": _pixelate,
    "unsharp_mask": _unsharp,
    "convolve": lambda p: cv2.filter2D(p, -1, _SHARPEN, **_EDGE),
    "canny": _canny,
    "flip": lambda p: cv2.flip(p, 1),
    "rotate:degrees=90": lambda p: cv2.rotate(p, cv2.ROTATE_90_CLOCKWISE),
}
_ON_GREY: dict[str, Callable[[Array], Array]] = {
    "equalize": cv2.equalizeHist,
    "clahe": cv2.createCLAHE(2, (8, 8)).apply,
    "otsu": lambda p: cv2.threshold(p, 0, 255, cv2.THRESH_OTSU)[1],
}


def compare(step: str, pixels: Array, peer: Callable[[Array], Array]) -> common.Row:
    calls = partial(culens.apply, pixels, step, engine="cpu"), partial(peer, pixels)
    results = []
    once = common.wall_milliseconds(lambda: results.extend(call() for call in calls), 1)
    if cv2.absdiff(*map(np.ascontiguousarray, results)).mean() > 0.5:
        sys.exit(f"{step}: the two results differ")
    # In turns, and the best of each, so that a busy machine favours neither.
    rounds = range(max(3, min(15, int(2000 / once))))
    ours, theirs = np.min([[common.wall_milliseconds(c, 1) for c in calls] for _ in rounds], axis=0)
    return {"step": step, "culens": ours, "OpenCV": theirs, "ratio": ours / theirs}


def main() -> None:
    parser = common.parser_for(__doc__)
    parser.add_argument("filters", nargs="*", help="by default all")
    options = parser.parse_args()
    pixels = common.noisy_photograph(options.photo)
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    shared = {case.steps[0]: partial(with_opencv, case) for case in CASES if case.kind != "points"}
    rows = [
        compare(step, grey if step in _ON_GREY else pixels, peer)
        for step, peer in (shared | _ON_COLOUR | _ON_GREY).items()
        if step.startswith(tuple(options.filters or [""]))
    ]
    print(f"{cv2.getNumberOfCPUs()} cores, OpenCV {cv2.__version__}, in ms")
    common.print_table(rows)
    common.save(options.output, "cpu_engine", {"cores": cv2.getNumberOfCPUs(), "rows": rows})


if __name__ == "__main__":
    main()
