"""OpenCV's merges, on all cores: opencv_merge.py MODE OUTPUT FILE..."""

import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2
import numpy as np


def motion(reference: Any, frame: Any) -> Any:
    greys = [cv2.cvtColor(each, cv2.COLOR_BGR2GRAY) for each in (reference, frame)]
    parameters = cv2.ECCParameters()
    parameters.motionType = cv2.MOTION_HOMOGRAPHY
    return cv2.findTransformECCMultiScale(*greys, np.eye(3), parameters)[1]


def aligned(frames: Sequence[Any], reference: int = 0) -> list[Any]:
    def moved(frame: Any) -> Any:
        matrix, flags = motion(frames[reference], frame), cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(frame, matrix, frame.shape[1::-1], None, flags)

    with ThreadPoolExecutor() as pool:
        return [*pool.map(lambda each: each if each is frames[reference] else moved(each), frames)]


def burst(frames: Sequence[Any]) -> Any:
    total = np.zeros(frames[0].shape, np.float32)
    for each in aligned(frames):
        cv2.accumulate(each, total)
    return cv2.convertScaleAbs(total, alpha=1 / len(frames))


def hdr(frames: Sequence[Any]) -> Any:
    cv2.createAlignMTB().process(frames, frames := [*frames])
    return cv2.convertScaleAbs(cv2.createMergeMertens().process(frames), alpha=255)


if __name__ == "__main__":
    with ThreadPoolExecutor() as readers:
        given = [*readers.map(cv2.imread, sys.argv[3:])]
    cv2.imwrite(sys.argv[2], {"hdr": hdr, "burst": burst}[sys.argv[1]](given))
