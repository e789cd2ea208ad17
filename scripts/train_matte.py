"""Trains the small networks of app/engine/masks/matting.py on composites, in a few minutes.

It needs scikit-image for its photographs, and the model that selects.
"""

import argparse
import functools
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
from scipy.signal import lfilter
from skimage import data

import culens
from benchmarks.composites import KINDS, composite, selection_of, shape_of
from culens.assets import SAMPLE
from culens.edit.masks import ObjectPart
from culens.engine.masks import matting
from culens.engine.masks.matte import Matte
from culens.engine.masks.matting import Round
from culens.filters.algorithms.blocks import reduced
from culens.learned.selector import Selector
from culens.model.samples import Array
from culens.render.objects import as_bytes

_SIZES = (1152, 768), (768, 512), (1536, 1024), (570, 380)
_SHAPES, _COLOURINGS = 20, 7
_CELLS_A_PICTURE, _BATCH, _STEPS = 8000, 512, 30000
Random = np.random.Generator


@functools.cache
def photographs() -> list[Array]:
    found = data.astronaut(), data.chelsea(), data.coffee(), data.rocket(), data.camera()
    more = data.stereo_motorcycle()[0], data.grass(), data.gravel(), culens.read(SAMPLE).pixels
    return [np.dstack([each] * 3) if each.ndim == 2 else each for each in (*found, *more)]


def _walk(random: Random) -> Array:
    """The colours of a sky, which at dusk change fast."""
    steps = random.normal(0, random.choice([5, 15, 30]), (random.integers(6, 40), 1, 3))
    return np.asarray(lfilter([1], [1, -0.85], steps, axis=0))


def texture(random: Random, size: tuple[int, int], style: str) -> Array:
    """A "sharp" or "soft" part of a photograph in other colours, a "dark" one, or a "sky"."""
    if style == "sky":
        colours = random.uniform(90, 255, 3) + _walk(random)
        clouds = cv2.resize(random.normal(-15, 25, (24, 9)), size, interpolation=cv2.INTER_CUBIC)
        values = (
            cv2.resize(colours.clip(30, 255), size) + clouds.clip(0)[..., None] * random.random()
        )
        return np.asarray(values.clip(0, 255), np.uint8)
    photo = photographs()[random.integers(len(photographs()))]
    height, width = (np.minimum(photo.shape[:2], 800) * random.uniform(0.3, 1)).astype(int)
    top, left = random.integers(0, np.subtract(photo.shape[:2], (height, width)) + 1)
    part = photo[top : top + height, left : left + width, random.permutation(3)]
    if style == "soft":
        part = cv2.GaussianBlur(part, (0, 0), random.uniform(2, 20))
    elif repeats := random.integers(3):  # with finer detail
        part = np.pad(part, ((0, height * repeats), (0, width * repeats), (0, 0)), "symmetric")
    gain = random.uniform(0.1, 0.6) if style == "dark" else random.uniform(0.6, 1.2)
    return np.asarray((part * gain * random.uniform(0.7, 1.1, 3)).clip(0, 255), np.uint8)


def with_lookalikes(random: Random, own: Array, other: Array, cover: Array) -> Array:
    """With areas like the other side, such as a lake under a sky or a collar before a wall."""
    size, cell = cover.shape[::-1], max(cover.shape) // 256
    square = np.ones((cell * random.integers(2, 6) * 2 + 1,) * 2, np.uint8)
    blobs = cv2.resize(random.normal(0, 9, (16, 24)), size, interpolation=cv2.INTER_CUBIC)
    share = cv2.GaussianBlur(
        cv2.erode(cover, square) * (blobs > random.choice([2, -5, -99])),
        (0, 0),
        random.uniform(1, 4),
    )
    like = cv2.resize(other, size)[::-1] * random.uniform(0.6, 1) * random.uniform(0.85, 1.1, 3)
    like = like.clip(0, 255).astype(np.uint8)
    return np.asarray(cv2.blendLinear(like, cv2.resize(own, size), share, 1 - share))


def examples(folder: Path) -> Iterator[tuple[Array, Array, Array]]:
    """Pictures, selections and alphas. A selection takes seconds, so it serves several pictures."""
    for seed in range(100, 100 + _SHAPES):
        kind, size = KINDS[seed % len(KINDS)], _SIZES[seed % len(_SIZES)]
        random, alpha = np.random.default_rng(seed), shape_of(kind, size, seed)
        is_sky = kind in ("trees", "skyline")
        fronts = ["dark", "dark", "sharp"] if is_sky else ["dark", "sharp", "sharp", "sharp"]
        backs = ["sky", "sky", "sky", "soft"] if is_sky else ["sky", "soft", "sharp", "sharp"]
        for turn in range(_COLOURINGS):
            styles = (random.choice(fronts), random.choice(backs)) if turn else ("dark", "sky")
            styles = ("sharp", "sky") if turn > 4 else styles
            soft = cv2.GaussianBlur(alpha, (0, 0), random.uniform(0.1, 1))
            front, back = (texture(random, size, style) for style in styles)
            if 1 < turn < 5:
                front = with_lookalikes(random, front, back, alpha)
            if 2 < turn < 5 and not is_sky:
                back = with_lookalikes(random, back, front, 1 - alpha)
            pixels = composite(soft, front, back)
            if random.random() < 0.5:
                pixels = cv2.imdecode(cv2.imencode(".jpg", pixels)[1], cv2.IMREAD_COLOR)
            wanted = 1 - soft if is_sky else soft
            if not (path := folder / f"{seed}.npy").exists():
                np.save(path, selection_of(pixels, wanted))
            # On photographs the model is surer of a tree line, and less sure of an object.
            sureness = random.uniform(0.8, 3) if is_sky else random.uniform(0.7, 1.3)
            logits = np.load(path).clip(-8, 8) * sureness
            if 1 < turn < 4:  # nor is it sure of what looks like the other side
                most = cv2.resize(random.uniform(3.6, 8, (12, 12)), logits.shape)
                logits = logits.clip(-most, None if is_sky else most)
            # The trees are selected, or the sky around something solid.
            if (kind, turn) in (("trees", 1), ("figure", 5), ("wheel", 5), ("figure", 6)):
                logits, wanted = -logits, 1 - wanted
            yield pixels, as_bytes(logits), wanted


def real_examples(folder: Path) -> Iterator[tuple[Array, Array, Array]]:
    """Objects in photographs. Away from its edge the model is taken to be right."""
    for index in 0, 2, 4, 5, 8:
        photo, random = photographs()[index], np.random.default_rng(index)
        if not (path := folder / f"photograph{index}.npy").exists():
            selector = Selector(cv2.resize(photo, (1024, 1024)), (1, 1), None)
            corners = np.hstack([random.uniform(0, 0.4, (8, 2)), random.uniform(0.6, 1, (8, 2))])
            parts = [ObjectPart(box=box) for box in corners[:4]]
            parts += [ObjectPart((point,)) for point in random.uniform(0.2, 0.8, (4, 2))]
            np.save(path, [selector.select(part)[0] for part in parts])
        for coarse in map(as_bytes, np.load(path)):
            size = _SIZES[random.integers(len(_SIZES))]
            alpha = cv2.resize(cv2.blur((coarse > 127).astype(np.float32), (3, 3)), size)
            alpha[(alpha > 0.01) & (alpha < 0.99)] = np.nan
            yield cv2.resize(photo, size, interpolation=cv2.INTER_AREA), coarse, alpha


def trained(features: Array, wanted: Array, random: Random) -> Array:
    """By Adam, for the least Huber loss. The result may overshoot 0 and 1, and should."""
    row = np.hstack([random.normal(0, n**-0.5, m * n) for m, n in matting.LAYERS]).astype("f4")
    layers, (slope, mean, square) = matting.layers_of(row), np.zeros((3, len(row)), "f4")
    wanted = np.where(wanted < 0.01, -0.05, np.where(wanted > 0.99, 1.05, wanted)).astype("f4")
    for step in range(_STEPS):
        batch = random.integers(len(wanted), size=_BATCH)
        values, goal = [features.take(batch, axis=0)], wanted[batch, None]
        for layer in layers[:-1]:
            values.append(np.maximum(values[-1] @ layer.T, 0))
        error = (values[-1] @ layers[-1].T - goal).clip(-0.1, 0.1)
        error = np.where(((goal < 0) & (error < 0)) | ((goal > 1) & (error > 0)), 0, error)
        # To spoil what the model had right is worse than to leave what it had wrong.
        error *= 1 + (np.abs(values[0][:, 2:3] - goal) < 0.4)
        for layer, own, given in [*zip(layers, matting.layers_of(slope), values, strict=True)][
            ::-1
        ]:
            own[:], error = error.T @ given, (error @ layer) * (given > 0)
        mean += (slope - mean) * 0.1
        square += (slope**2 - square) * max(0.005, 1 / (step + 1))
        row -= 0.005 * (1 - step / _STEPS) * (mean / (np.sqrt(square) + 1e-6) + 0.03 * row)
    return row


def train(given: Iterable[tuple[Array, Array, Array]]) -> Array:
    random, pictures, truths, rows = np.random.default_rng(0), [], [], []
    for pixels, coarse, alpha in given:
        pictures.append(Matte(alpha.shape[::-1], False).reduced(coarse[..., None], pixels))
        truths.append(alpha)
    alphas = [coarse for _, _, coarse in pictures]
    for number in range(len(matting.MODEL_SHARES)):
        features, wanted = [], []
        for index, (picture, truth) in enumerate(zip(pictures, truths, strict=True)):
            if rows:
                alphas[index] = Round(number - 1, *picture, alphas[index]).run(rows[-1])
            own = Round(number, *picture, alphas[index])
            cells = own.doubted if len(own.doubted) else [0]
            places, found = own.features(random.choice(cells, _CELLS_A_PICTURE))
            chosen = random.integers(len(places), size=_CELLS_A_PICTURE), range(_CELLS_A_PICTURE)
            goals = (truth if number else reduced(truth, picture[1])).take(places[chosen])
            # A picture that the model gets nearly right counts for more: its errors are small.
            error = np.nan_to_num(np.abs((found[2][chosen] > 0.5) - goals), nan=0.5).mean()
            count = round(_CELLS_A_PICTURE * min(1, 0.05 / (error + 1e-9)) ** 0.8)
            features.append(found[:, *chosen].T[:count])
            wanted.append(goals[:count])
        is_known = np.isfinite(goals := np.hstack(wanted))
        rows.append(trained(np.vstack(features)[is_known], goals[is_known], random))
    return np.array(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the model's selections for the next run")
    folder = parser.parse_args().folder
    np.save(matting.WEIGHTS_FILE, train(chain(examples(folder), real_examples(folder))))


if __name__ == "__main__":
    main()
