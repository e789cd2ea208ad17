"""The five steps on a folder of JPEGs, as someone who knows OpenCV would write them.

python benchmarks/opencv_loop.py SOURCES TARGETS
"""

import functools
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from scipy.interpolate import PchipInterpolator

_RAMP = np.arange(256) / 255
_LIGHT = np.where(_RAMP <= 0.04045, _RAMP / 12.92, ((_RAMP + 0.055) / 1.055) ** 2.4) * 2**0.5
_EXPOSED = np.where(_LIGHT <= 0.0031308, _LIGHT * 12.92, 1.055 * _LIGHT ** (1 / 2.4) - 0.055)
_EXPOSURE = np.rint(_EXPOSED.clip(0, 1) * 255).astype(np.uint8)
_CURVED = PchipInterpolator([0, 0.25, 0.75, 1], [0, 0.2, 0.8, 1])(_RAMP)
_CURVE = np.rint(_CURVED * 255).astype(np.uint8)


@functools.cache
def vignette(height: int, width: int) -> np.ndarray:
    down, across = ((np.arange(side, dtype="f4") * 2 + 1) / side - 1 for side in (height, width))
    way = np.clip((np.sqrt((down[:, None] ** 2 + across**2) / 2) - 0.4) / 0.6, 0, 1)
    return cv2.merge([cv2.convertScaleAbs(1 - 0.5 * way * way * (3 - 2 * way), alpha=255)] * 3)


def finish(source: Path, folder: Path) -> None:
    pixels = cv2.imread(str(source))
    smooth = cv2.bilateralFilter(cv2.LUT(pixels, _EXPOSURE, pixels), 7, 25.5, 1.5)
    cv2.GaussianBlur(smooth, (0, 0), 3, pixels)
    cv2.addWeighted(smooth, 2, pixels, -1, 0, pixels)
    cv2.multiply(cv2.LUT(pixels, _CURVE, pixels), vignette(*pixels.shape[:2]), pixels, 1 / 255)
    cv2.imwrite(str(folder / source.name), pixels, [cv2.IMWRITE_JPEG_QUALITY, 95])


def main() -> None:
    sources, targets = map(Path, sys.argv[1:])
    # OpenCV lets go of the interpreter, and one file a core beats its own threads.
    cv2.setNumThreads(0)
    with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
        list(pool.map(functools.partial(finish, folder=targets), sources.iterdir()))


if __name__ == "__main__":
    main()
