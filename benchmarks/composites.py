"""Pictures whose true alpha is known: trees against a sky, hair, and solid shapes."""

import cv2
import numpy as np

from culens.model.placement import Size
from culens.model.samples import Array

KINDS = "trees", "hair", "wheel", "figure", "skyline"
_FINER = 3  # shapes are drawn this much larger


def shape_of(kind: str, size: Size, seed: int) -> Array:
    """The alpha of one of the KINDS, from 0 to 1."""
    random, (width, height) = np.random.default_rng(seed), np.multiply(size, _FINER)
    canvas, unit = np.zeros((height, width), np.uint8), max(width, height) / 1000

    def line(points: Array, thickness: float) -> None:
        places = np.column_stack([points.real, points.imag]).astype(np.int32)
        cv2.polylines(canvas, [places], False, 255, max(1, round(thickness * unit)))

    def branch(start: complex, way: complex, depth: int) -> None:
        line(np.array([start, end := start + way]), 0.7 * 1.45**depth)
        for _ in range(3 if depth else 0):
            turn = random.uniform(0.55, 0.8) * np.exp(1j * random.normal(0, 0.55))
            branch(end, way * turn, depth - 1)
        for leaf in end + random.normal(0, 6 * unit, (leaves * (depth < 2), 2)) @ (1, 1j):
            line(leaf + np.array([0, random.normal(0, unit, 2) @ (1, 1j)]), random.uniform(1, 3))

    middle, circle = complex(width / 2, height / 2), np.exp(1j * np.linspace(0, 2 * np.pi, 200))
    if kind == "trees":
        canvas[height * 3 // 4 :] = 255
        for x in random.uniform(0, width, 9):
            leaves = int(random.choice([0, 4, 12, 25]))
            branch(complex(x, height * 0.8), -1j * height * random.uniform(0.07, 0.17), 5)
    elif kind == "skyline":
        ground = height * 0.55 + random.normal(0, 1.5 * unit, 400).cumsum()
        line(tops := np.linspace(0, width, 400) + 1j * ground, 1)
        cv2.floodFill(canvas, None, (0, height - 1), 255)
        for top in random.choice(tops, 5):
            line(top + np.array([20j, -1j * random.uniform(10, 90)]) * unit, 9)
        for top in random.choice(tops[:300], 150):
            leaves = 5
            branch(top + 5j * unit, -1j * unit * random.uniform(2, 14), 2)
    elif kind == "figure":
        for _ in range(7):
            steps = random.normal(0, 0.09 * min(width, height), (3, 2)) @ (1, 1j)
            line(middle + np.cumsum([0, *steps]), random.uniform(15, 110))
    elif kind == "hair":
        radius = 0.24 * min(width, height)
        line(np.array([middle, middle]), 2 * radius / unit)
        line(middle + 1j * height * 0.6 + np.array([-radius, radius]), 3.2 * radius / unit)
        for angle in random.uniform(-3.5, 0.35, 2500):
            bend = angle + random.normal(0, 0.7) + np.arange(12) * random.normal(0, 0.12)
            steps = np.exp(1j * bend) * radius * random.exponential(0.011)
            line(middle + 0.95 * radius * np.exp(1j * angle) + steps.cumsum(), 0.4)
    else:
        radius = 0.3 * min(width, height)
        waves = sum(random.normal(0, 0.25 / n) * (circle**n).real for n in range(3, 30))
        line(middle + radius * circle * (1 + waves), 45)
        line(np.array([middle, middle]), 1.3 * radius / unit)
        for end in random.choice(circle, 14):
            line(middle + np.array([0, 1.4 * radius * end]), random.uniform(3, 25))
    alpha = cv2.resize(canvas.astype(np.float32) / 255, size, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.GaussianBlur(alpha, (0, 0), 0.5).clip(0, 1))


def composite(alpha: Array, front: Array, back: Array) -> Array:
    """Of two 8-bit pictures, which are stretched to fit, with a little noise."""
    front, back = (cv2.resize(each, alpha.shape[::-1], None, 0, 0, 2) for each in (front, back))
    mixed = cv2.blendLinear(front, back, alpha, 1 - alpha)
    noise = np.random.default_rng(0).normal(0, 1.5, mixed.shape)
    return np.asarray(cv2.add(mixed, noise, dtype=cv2.CV_8U))


def edge_error(found: Array, alpha: Array) -> float:
    """The mean error within a hundredth of the long edge of the true edge."""
    square = np.ones((max(alpha.shape) // 100 * 2 + 1,) * 2, np.uint8)
    is_near = cv2.morphologyEx(alpha, cv2.MORPH_GRADIENT, square) > 0.1
    return float(np.abs(found - alpha)[is_near].mean())


def selection_of(pixels: Array, alpha: Array) -> Array:
    """The model's best logits for a box around the shape, or to two clicks in it."""
    from culens.edit.masks import ObjectPart
    from culens.learned.selector import Selector

    size, long = alpha.shape[::-1], max(alpha.shape)
    left, top, width, height = np.divide(cv2.boundingRect((alpha > 0.5).view(np.uint8)), long)
    clicks = [((0.2, 0.05), (0.8, 0.1)), ((0.5, 0.05),)] if alpha[0].all() else []
    parts = [*map(ObjectPart, clicks), ObjectPart(box=(left, top, left + width, top + height))]
    selector = Selector(cv2.resize(pixels, (1024, 1024), None, 0, 0, cv2.INTER_AREA), size, None)
    wanted = cv2.resize(alpha, (256, 256), interpolation=cv2.INTER_AREA)
    found = [selector.select(part)[0] for part in parts]
    return min(found, key=lambda logits: np.abs((logits > 0) - wanted).mean())
