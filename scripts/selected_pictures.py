"""Writes the manual's pictures of selecting, before and after. It needs the model.

The photographs come with scikit-image, and are in the public domain.
"""

import cv2
import numpy as np
from skimage import data

import culens
from culens.assets import SAMPLE
from culens.model.samples import Array
from scripts.developed_pictures import write_pair

_HEIGHT, _SQUARE = 320, 10


def fitted(pixels: Array) -> Array:
    """With a chequerboard behind what is transparent."""
    if pixels.shape[2] == 4:
        board = 200 + 45 * ((np.indices(pixels.shape[:2]) // _SQUARE).sum(axis=0) % 2)[..., None]
        pixels = (board + (pixels[..., :3] - board) * (pixels[..., 3:] / 255)).astype(np.uint8)
    scale = _HEIGHT / len(pixels)
    return cv2.resize(pixels, None, None, scale, scale, cv2.INTER_AREA)


def show(name: str, photo: Array, step: str, **part: object) -> None:
    mask = {"parts": [{"kind": "object", **part}]}
    result, before = culens.apply(photo, culens.Step(step, mask=mask)), fitted(photo)
    edge = max(before.shape)
    for point in part.get("points", ()):
        for radius, colour in (5, (0, 0, 0)), (4, (255, 255, 255)):
            cv2.circle(
                before, np.multiply(point, edge).astype(int), radius, colour, -1, cv2.LINE_AA
            )
    if box := part.get("box"):
        cv2.rectangle(before, *np.multiply(box, edge).astype(int).reshape(2, 2), (255, 255, 255))
    write_pair(f"select-{name}.jpg", before, fitted(result))


def main() -> None:
    show("sky", culens.read(SAMPLE).pixels, "exposure:stops=-1.2", points=[(0.3, 0.12)])
    person = [(0.44, 0.23), (0.3, 0.65), (0.47, 0.75)]
    show("portrait", data.astronaut(), "lens_blur:radius=8", points=person, invert=True)
    show("cutout", data.coffee(), "cutout", box=(0.12, 0.02, 0.81, 0.655))
    show("remove", data.rocket(), "fill", box=(0.26, 0.18, 0.335, 0.585))


if __name__ == "__main__":
    main()
