"""Settings of the whole process for a batch, which only the command may change."""

import cv2

from culens import heap

_KEPT_BYTES = 256 * 2**20


def tune_for_batch(file_count: int) -> None:
    if file_count > cv2.getNumberOfCPUs():
        # The files keep every core busy, so OpenCV's own threads would only get in their way.
        cv2.setNumThreads(0)
        heap.keep_freed(_KEPT_BYTES)
