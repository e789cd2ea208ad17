"""Writes the manual's pictures of developing, before and after, from the sample image."""

import tempfile
from pathlib import Path

import cv2
import numpy as np

import culens
from culens.assets import SAMPLE
from culens.edit.step import Step
from culens.library.develop import usual_steps
from culens.model.samples import Array
from culens.render.thumbnails import thumbnail
from tests.support.raw_files import backlit, write_dng

DOCS = Path(__file__).parent.parent / "docs"
_SIDE = 636
_BY_HAND = {"exposure": "exposure:stops=1.4", "tone": "tone:highlights=-0.6,shadows=0.7"}


def write_pair(name: str, before: Array, after: Array) -> None:
    gap = np.full((len(before), 8, 3), 36, np.uint8)
    culens.write(DOCS / name, np.hstack([before, gap, after]), quality=90, overwrite=True)


def main() -> None:
    photo = culens.read(SAMPLE).pixels
    with tempfile.TemporaryDirectory() as folder:
        raw = write_dng(Path(folder, "backlit.dng"), backlit(photo))
        stack = tuple(
            Step(_BY_HAND[step.filter.name]) if step.filter.name in _BY_HAND else step
            for step in usual_steps(is_raw=True)
        )
        after = thumbnail(culens.read(raw, raw="linear"), stack, _SIDE)
        write_pair("developed.jpg", thumbnail(culens.read(raw), (), _SIDE), after)

        noise = np.random.default_rng(0).normal(0, 14, photo.shape)
        culens.write(path := Path(folder, "noisy.jpg"), cv2.add(photo, noise, dtype=cv2.CV_8U))
        noisy, part = culens.read(path).pixels, np.s_[330:754, 1250 : 1250 + _SIDE]
        write_pair(
            "denoised.jpg", noisy[part], culens.apply(noisy, usual_steps(False)[0].filter)[part]
        )


if __name__ == "__main__":
    main()
