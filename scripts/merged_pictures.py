"""Writes the manual's pictures of a bracket and a burst, made from the sample image."""

from pathlib import Path

import cv2
import numpy as np

import culens
from culens.assets import SAMPLE
from culens.files.merge_recipes import Recipe
from culens.filters.merges.hdr import Hdr
from culens.library.develop import usual_merge_edit
from culens.render.thumbnails import thumbnail
from scripts.developed_pictures import write_pair
from tests.support.merging import as_bytes, exposed, shaken
from tests.support.raw_files import backlit

_SIDE = 636


def main() -> None:
    photo = culens.read(SAMPLE).pixels
    light = np.float32(12 * backlit(cv2.pyrDown(photo)))
    frames = [culens.Image(exposed(shaken(light, stops, 1), stops)) for stops in (-4, -2, 0, 2, 4)]
    steps = usual_merge_edit(Recipe(Hdr(), (Path(SAMPLE),))).steps
    after = thumbnail(culens.merge(frames, "hdr"), steps, _SIDE)
    write_pair("merged-hdr.jpg", thumbnail(frames[2], (), _SIDE), after)

    part = photo[330:754, 1250 : 1250 + _SIDE] / np.float32(255)
    burst = [as_bytes(shaken(part, 0.7 * at, -0.4 * at), 0.07, at) for at in range(8)]
    write_pair("merged-burst.jpg", burst[0], culens.merge(burst, "burst"))


if __name__ == "__main__":
    main()
