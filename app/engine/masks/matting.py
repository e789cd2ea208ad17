"""One round of finding alpha, on the CPU. matte.cu is the same on the card.

A pixel compares its colour with samples from two spirals around it, which count as inside or
outside by how sure they are. That gives a colour for each side, the pixel's place on the line
between them, and how well each side explains it. A small network weighs these features against
the model's opinion. scripts/train_matte.py makes its weights.
"""

import functools
from pathlib import Path

import cv2
import numpy as np

from culens.engine.masks import guiding
from culens.filters.algorithms import blocks
from culens.filters.framework.strips import in_parallel
from culens.model.samples import FLOAT32, Array

WEIGHTS_FILE = Path(__file__).with_suffix(".npy")
# For each round, the share of the coarse selection in a cell's label. The first works on cells.
MODEL_SHARES = 1.0, 0.5, 0.0
FIT_RADIUS, EPSILON = 1, 1e-4  # of a guided filter, which snaps the model's outline
# These follow matte.cu.
LAYERS = (32, 32), (16, 32), (1, 16)
_SAMPLES, _LIKENESS, _DOUBT_RADIUS, _LEAST_DOUBT = 24, 3e-3, 5, 0.005
_NEAR, _FAR = 7, 80  # in cells
_PIXELS_AT_ONCE = 8192


@functools.cache
def weights() -> Array:
    """A row for each round, with its layers' matrices one after the other."""
    return np.asarray(np.load(WEIGHTS_FILE, mmap_mode="r"))


@functools.cache
def spirals() -> Array:
    """Steps across and down, each turned from the last by the golden angle."""
    shares, turns = (np.arange(_SAMPLES) + 0.5) / _SAMPLES, np.exp(2.399963j * np.arange(_SAMPLES))
    places = np.hstack([_NEAR * shares * turns, _NEAR * (_FAR / _NEAR) ** shares * turns])
    steps = np.column_stack([places.real, places.imag]).round().astype(np.int32)
    steps.flags.writeable = False
    return steps


def layers_of(row: Array) -> list[Array]:
    parts = np.split(row, np.cumsum([rows * columns for rows, columns in LAYERS[:-1]]))
    return [part.reshape(shape) for part, shape in zip(parts, LAYERS, strict=True)]


class Round:
    """`coarse` has a value for each cell, and the `alpha` so far one for each cell or pixel."""

    def __init__(self, number: int, pixels: Array, side: int, coarse: Array, alpha: Array) -> None:
        cells = blocks.reduced(pixels, side)
        last = alpha if alpha.shape == coarse.shape else blocks.reduced(alpha, side)[..., 0]
        pixels, self.side = (pixels, side) if number else (cells, 1)
        self.shape, self._columns = pixels.shape[:2], coarse.shape[1]
        prior, model = (
            each
            if each.shape == self.shape
            else blocks.enlarged(each, side, *map(slice, (0, 0), self.shape))[..., 0].copy()
            for each in (alpha, coarse)
        )
        labels = last + (coarse - last) * MODEL_SHARES[number]
        means = cv2.blur(labels, (2 * _DOUBT_RADIUS + 1,) * 2, borderType=cv2.BORDER_REPLICATE)
        self._doubt = (np.minimum(means, 1 - means) / _LEAST_DOUBT - 1).clip(0, 1)
        self.doubted = np.flatnonzero(self._doubt)
        fits = guiding.fitted(cells, (8 * coarse[..., None] - 3.5).clip(0, 1), FIT_RADIUS, EPSILON)
        self._of_pixels = [*cv2.split(pixels), prior, model]
        self._of_cells = [*cv2.split(cells), *cv2.split(fits), last, means]
        sides = [np.maximum(each, 0.05) ** 8 for each in (labels, 1 - labels)]
        self._of_samples = [
            cv2.copyMakeBorder(each, _FAR, _FAR, _FAR, _FAR, cv2.BORDER_REFLECT)
            for each in (*self._of_cells[:3], *sides)
        ]

    def run(self, row: Array) -> Array:
        result: Array = (2 * self._of_pixels[3] - 0.5).clip(0, 1)
        first, second, third = layers_of(row)

        def decide(some: Array) -> None:
            places, features = self.features(some)
            hidden = np.maximum(first @ features.reshape(len(features), -1), 0)
            found = (third @ np.maximum(second @ hidden, 0)).clip(0, 1).reshape(places.shape)
            sure = (2 * self._of_pixels[3].take(places) - 0.5).clip(0, 1)
            result.put(places, sure + (found - sure) * self._doubt.take(some))

        count = _PIXELS_AT_ONCE // self.side // max(self.side // 2, 1)
        in_parallel(decide, np.split(self.doubted, range(count, len(self.doubted), count)))
        return result

    def features(self, some: Array) -> tuple[Array, Array]:
        """Of these cells' pixels: their flat places, and features × pixels × cells."""
        row, column = np.divmod(some, self._columns)
        down, across = np.divmod(np.arange(self.side**2)[:, None], self.side)
        places = np.minimum(row * self.side + down, self.shape[0] - 1) * self.shape[1]
        places += np.minimum(column * self.side + across, self.shape[1] - 1)
        own = np.stack([each.take(places) for each in self._of_pixels])
        cell = np.stack([each.take(some) for each in self._of_cells])[:, None]
        # Measured from the cell's colour, squares keep their digits.
        colour, (prior, model) = own[:3] - cell[:3], own[3:]
        guided, contrast = _dot(own[:3], cell[3:6]) + cell[6], _dot(colour, colour)
        odds = np.log((model + 0.01) / (1.01 - model)) / 4
        found = [1, prior, model, odds, guided.clip(-1, 2), _scale(contrast), cell[7], cell[8]]

        # A cell's pixels share its samples, so comparing them is a product of two matrices.
        factors = np.stack([*-2 * colour, contrast + _LIKENESS, np.ones_like(contrast)])
        factors = factors.transpose(2, 0, 1).copy()
        pitch = self._columns + 2 * _FAR
        for steps in np.split((spirals() + _FAR) @ (1, pitch), 2):
            at = (row * pitch + column)[:, None] + steps
            samples = np.stack([each.take(at) for each in self._of_samples])
            apart = samples[:3] - cell[:3].transpose(0, 2, 1)
            terms = np.stack([*apart, np.ones_like(apart[0]), _dot(apart, apart)])
            near = np.square(terms.transpose(1, 2, 0) @ factors)
            np.reciprocal(near, out=near)
            weighted = np.vstack([terms * samples[3], terms * samples[4]])
            sums = (weighted.transpose(1, 0, 2) @ near).transpose(1, 2, 0).copy()
            totals = (weighted @ np.ones(_SAMPLES, FLOAT32))[:, None]
            found += _of_spiral(colour, sums[:4], sums[5:9], totals[:5], totals[5:])
        features = np.empty((len(found), *places.shape), FLOAT32)
        for plane, values in zip(features, found, strict=True):
            plane[:] = values
        return places, features


def _of_spiral(
    colour: Array, front: Array, back: Array, all_front: Array, all_back: Array
) -> list[Array]:
    """From sums of colour and of weight: of the like samples, and of all with their squares."""
    balance = np.log(all_front[3] / all_back[3]) / 8
    found = [balance, *_on_line(colour, front[:3] / front[3], back[:3] / back[3])]
    means = [each[:3] / each[3] for each in (all_front, all_back)]
    found += _on_line(colour, *means)[:2]
    for like, every, mean in (front, all_front, means[0]), (back, all_back, means[1]):
        spread, apart = every[4] / every[3] - _dot(mean, mean), colour - mean
        found += np.log(like[3] / every[3]) / 4 - 2, _scale(spread), _scale(_dot(apart, apart))
    return found


def _on_line(colour: Array, front: Array, back: Array) -> list[Array]:
    """The place between two colours, how far they are apart, and how far it is from their line."""
    line, apart = front - back, colour - back
    length, along = _dot(line, line), _dot(line, apart)
    place = (along + 1e-4) / (length + 2e-4)
    return [place.clip(-1, 2), _scale(length), _scale(_dot(apart, apart) - place * along)]


def _scale(square: Array) -> Array:
    return np.asarray(np.log(np.maximum(square, 0) + 2e-4) / 3 + 1.5)


def _dot(first: Array, second: Array) -> Array:
    return np.asarray(first[0] * second[0] + first[1] * second[1] + first[2] * second[2])
