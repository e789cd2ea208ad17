"""Turns clicks and a box into a selection, with SAM."""

import logging
from importlib.util import find_spec
from typing import NamedTuple

import cv2
import numpy as np

from culens.edit.masks import EXTENTS, ObjectPart, Point
from culens.engine.cuda.device import Device
from culens.learned import sam
from culens.learned.layers import ONE_AT_A_TIME, Layers
from culens.learned.sam import MAP_SIDE, Embedding, Sam
from culens.model.errors import CudaError
from culens.model.placement import Size
from culens.model.samples import UINT8, Array

_LEAST_SCORE = 0.5  # where no candidate reaches it, the whole is the best guess
_SURE = 3  # a logit; a speck or a hole that never reaches it is noise
_NOTHING = np.full((MAP_SIDE, MAP_SIDE), -32, np.float32)

_last_on_cpu: list[tuple[Array, Embedding]] = []


class _Step(NamedTuple):
    """What is told to the model at once: a box, a click, or all that is excluded."""

    prompt: tuple[tuple[float, float, int], ...]
    extent: str = "auto"


_Object = tuple[_Step, ...]


class _Found(NamedTuple):
    logits: Array
    reach: Array  # True where a further click means the same object
    extent: str


class Selector:
    """For one picture, on one thread. It holds memory on the card until it is closed."""

    def __init__(self, pixels: Array, size: Size, device: Device | None) -> None:
        """`pixels` are as `Sam.embed` takes them, of a picture of that size."""
        self._stretch = max(size) / size[0], max(size) / size[1]
        self._known: dict[_Object, _Found] = {}
        self._before: dict[_Object, _Found] = {}
        with ONE_AT_A_TIME:
            if device and find_spec("cupy"):
                try:
                    from culens.learned.cupy_layers import CupyLayers

                    self._embed(CupyLayers(device), pixels)
                    return
                except (CudaError, ImportError) as error:
                    logging.getLogger("culens").warning("Selecting on the CPU: %s", error)
            same = (kept for seen, kept in _last_on_cpu if np.array_equal(seen, pixels))
            _last_on_cpu[:] = [(pixels, self._embed(Layers(), pixels, next(same, None)))]

    def select(self, part: ObjectPart) -> tuple[Array, str]:
        """Logits over the whole picture, and the last click's extent.

        Told of clicks on several objects at once, the model would select what lies between them.
        So each object is asked for by itself. The next call reuses what the two share.
        """
        self._before, self._known = self._known, {}
        objects: list[_Object] = []
        extent = EXTENTS[-1]
        with self._layers.current():
            if part.box:
                left, top, right, bottom = (
                    (np.reshape(part.box, (2, 2)) * self._stretch).clip(0, 1).flat
                )
                if left < right and top < bottom:
                    corners = (left, top, sam.TOP_LEFT), (right, bottom, sam.BOTTOM_RIGHT)
                    objects.append((_Step(corners),))
            for point, wanted in zip(part.points, part.extents, strict=True):
                for x, y in self._on_picture(point):
                    same = (each for each in objects if self._find(each).reach[_cell(x, y)])
                    if earlier := next(same, ()):
                        objects.remove(earlier)
                    objects.append((*earlier, _Step(((x, y, sam.INSIDE),), wanted)))
                    extent = self._find(objects[-1]).extent
            logits = _NOTHING
            for each in objects:
                own, places = self._find(each).logits, self._on_picture(*part.exclude)
                if left_out := tuple((*at, sam.OUTSIDE) for at in places if own[_cell(*at)] > 0):
                    own = self._find((*each, _Step(left_out))).logits
                logits = np.maximum(logits, own)
        return logits, extent

    def close(self) -> None:
        del self._model, self._embedding
        self._layers.free()

    def _embed(self, layers: Layers, pixels: Array, known: Embedding | None = None) -> Embedding:
        with layers.current():
            model = Sam(layers)
            self._embedding = known or model.embed(pixels)
        self._layers, self._model = layers, model
        return self._embedding

    def _on_picture(self, *points: Point) -> list[Point]:
        """As shares of its sides. Pasted from a picture of another shape, some may be off it."""
        shares = ((x * self._stretch[0], y * self._stretch[1]) for x, y in points)
        return [share for share in shares if max(share) <= 1]

    def _find(self, steps: _Object) -> _Found:
        earlier = self._find(steps[:-1]) if steps[1:] else None
        found = self._known.get(steps) or self._before.get(steps) or self._decode(steps, earlier)
        self._known[steps] = found
        return found

    def _decode(self, steps: _Object, earlier: _Found | None) -> _Found:
        prompt, extent = [point for step in steps for point in step.prompt], steps[-1].extent
        maps, scores = self._model.decode(self._embedding, prompt, earlier and earlier.logits)
        by_area = sorted((1, 2, 3), key=lambda at: np.count_nonzero(maps[at] > 0))
        named = dict(zip(EXTENTS[1:], by_area, strict=True))
        if extent == "auto" and len(prompt) == 1:
            best = max(named, key=lambda name: scores[named[name]])
            extent = best if scores[named[best]] >= _LEAST_SCORE else EXTENTS[-1]
        takes_away = prompt[-1][2] == sam.OUTSIDE
        if (chosen := named.get(extent)) is None:
            chosen = (
                0 if takes_away else max(range(4), key=lambda at: scores[at] * _sureness(maps[at]))
            )
        # The outermost cells are often wrong, which would leave a rim along the picture's border.
        inner = cv2.copyMakeBorder(maps[chosen, 1:-1, 1:-1], 1, 1, 1, 1, cv2.BORDER_REPLICATE)
        logits = _without_specks(inner, prompt)
        if earlier:
            join = np.minimum if takes_away else np.maximum
            logits = join(logits, earlier.logits)
            return _Found(logits, earlier.reach | (logits > 0), extent)
        reach = maps[by_area[-1]] > 0
        if prompt[1:]:
            (top, left), (bottom, right) = (_cell(x, y) for x, y, _ in prompt)
            reach = logits > 0
            reach[top : bottom + 1, left : right + 1] = True
        return _Found(logits, reach, extent)


def _cell(x: float, y: float) -> tuple[int, int]:
    return min(int(y * MAP_SIDE), MAP_SIDE - 1), min(int(x * MAP_SIDE), MAP_SIDE - 1)


def _sureness(logits: Array) -> float:
    """The share of a map's area that hardly depends on the threshold."""
    return int(np.count_nonzero(logits > 1)) / max(1, int(np.count_nonzero(logits > -1)))


def _without_specks(logits: Array, prompt: sam.Prompt) -> Array:
    for sign, label in (1, sam.INSIDE), (-1, sam.OUTSIDE):
        signed = logits * sign
        count, labels = cv2.connectedComponents((signed > 0).view(UINT8))
        if count <= 2:
            continue
        pieces = labels.astype(np.intp)
        is_kept = np.zeros(count, bool)
        is_kept[pieces[signed >= min(_SURE, signed.max())]] = is_kept[0] = True
        for x, y, own in prompt:
            is_kept[pieces[_cell(x, y)]] |= own == label
        if not is_kept.all():
            logits = np.where(is_kept.take(pieces), logits, np.float32(-sign * _SURE))
    return logits
