"""Finding the values of sliders that score best against a reference."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from culens.edit.step import Stack, keyable, values_at, with_values
from culens.engine import native
from culens.engine.base import Engine
from culens.engine.plan import result_traits
from culens.filters.framework.names import canonical
from culens.filters.framework.parameters import Parameter
from culens.filters.framework.strips import stop_if_cancelled
from culens.model.errors import UsageError
from culens.model.samples import Array
from culens.render.renderer import Pane, Renderer
from culens.render.scoring import ask, loss_of, scores_of

Values = tuple[float, ...]  # one for each slider
_SCAN = np.linspace(0, 1, 9)  # the positions at which each slider is tried first
_SETTLED = 2e-4  # of a slider's length
_FLAT = 1e-4  # of a score. Where it varies less, a rougher position will do.
_MOST_MOVES = 60  # for each slider
_DIGITS = 4


class Slider(NamedTuple):
    step: int
    parameter: Parameter


class Curve(NamedTuple):
    values: list[float]
    positions: list[float]  # on the slider, from 0 to 1
    scores: list[float]
    best: int  # an index


def sliders_in(stack: Stack) -> list[Slider]:
    steps = ((index, step) for index, step in enumerate(stack) if step.enabled)
    return [Slider(at, each) for at, step in steps for each in keyable(type(step.filter)).values()]


def sliders_named(names: Iterable[str], stack: Stack) -> list[Slider]:
    """By a parameter's name, alone or after its filter's and a dot."""
    known = {it: f"{stack[it.step].filter.name}.{it.parameter.name}" for it in sliders_in(stack)}
    offer = f"they have {', '.join(known.values()) or 'none'}"
    chosen: list[Slider] = []
    for name in names if isinstance(names, Iterable) else [names]:
        parts = [*map(canonical, str(name).split("."))]
        found = [
            slider
            for slider, own in known.items()
            if [*map(canonical, own.split("."))][-len(parts) :] == parts
        ]
        if not found:
            raise UsageError(f"the steps have no number {name!r:.80} to vary; {offer}")
        chosen += found
    if not chosen:
        raise UsageError(f"name at least one of the steps' numbers to vary; {offer}")
    return [*dict.fromkeys(chosen)]


class Fitting:
    """Steps above the first slider run once. Use it on one thread, and close it."""

    def __init__(
        self, engine: Engine, pane: Pane, sliders: Sequence[Slider], score: str, time: int = 0
    ) -> None:
        self._sliders, self._score, self._time = sliders, score, time
        # A file holds its frames only while someone else does.
        self._frames = pane.compared().source.frame(time), (frame := pane.source.frame(time))
        self._seconds, traits = frame._metadata.time, native.traits_of(frame)
        self._traits = [result_traits(pane.stack[: each.step], traits) for each in sliders]
        self._pane, self._renderer = pane, Renderer(engine)
        self._scores: dict[Values, float] = {}
        self._refusal: UsageError | None = None
        self._best = tuple(self._value_of(each) for each in sliders)

    def best(self) -> Stack:
        """Scans each slider, and then moves all together. It is never worse than the start."""
        count = len(self._sliders)
        self._try(self._best)
        for index in range(count):
            for value in self._along(index, _SCAN):
                self._try(self._changed(index, value))
        # On some sliders 0 means automatic, and tells nothing of the values next to it.
        inner = (values for values in self._scores if all(self._positions(values)))
        start = min(inner, key=self._try, default=self._best)
        # A simplex can collapse in a narrow valley, so with several sliders it starts again.
        for size in (_SCAN[1], _SCAN[1] / 2, _SCAN[1] / 4)[:count]:
            _nelder_mead(self._loss_at, np.array(self._positions(start)), size)
            start = self._best
        before = None
        while before != self._best:  # whole numbers make flat stretches, on which a simplex stops
            before = self._best
            for index, slider in enumerate(self._sliders):
                for by in (-1, 1) if slider.parameter.kind == "int" else ():
                    self._try(self._changed(index, self._best[index] + by))
        if math.isnan(self._scores[self._best]):
            raise self._refusal or UsageError("a picture holds NaN or infinity, so nothing scores")
        return self._stack(self._best)

    def curve(self, index: int) -> Curve:
        """Along one slider, with the others at their best."""
        parameter, traits = self._sliders[index].parameter, self._traits[index]
        values = sorted({*self._along(index, np.linspace(0, 1, 17)), self._best[index]})
        positions = [parameter.position_of(value, traits) for value in values]
        scores = [self._scored(self._changed(index, value)) for value in values]
        return Curve(values, positions, scores, values.index(self._best[index]))

    def close(self) -> None:
        self._renderer.close()

    def _value_of(self, slider: Slider) -> float:
        step = self._pane.stack[slider.step]
        values = {"opacity": step.opacity, **step.filter.values(), **values_at(step, self._seconds)}
        value: float = values[slider.parameter.name]
        return value

    def _positions(self, values: Values) -> list[float]:
        each = zip(self._sliders, values, self._traits, strict=True)
        return [slider.parameter.position_of(value, traits) for slider, value, traits in each]

    def _along(self, index: int, positions: Iterable[float]) -> list[float]:
        parameter, traits = self._sliders[index].parameter, self._traits[index]
        values = (parameter.value_at(float(each), traits) for each in positions)
        return [it if parameter.kind == "int" else float(f"{it:.{_DIGITS}g}") for it in values]

    def _changed(self, index: int, value: float) -> Values:
        return (*self._best[:index], value, *self._best[index + 1 :])

    def _stack(self, values: Values) -> Stack:
        changes: dict[int, dict[str, float]] = {}
        for slider, value in zip(self._sliders, values, strict=True):
            changes.setdefault(slider.step, {})[slider.parameter.name] = value
        return tuple(
            with_values(step, self._seconds, changes[index]) if index in changes else step
            for index, step in enumerate(self._pane.stack)
        )

    def _loss_at(self, positions: Array) -> float:
        inside = positions.clip(0, 1)
        loss = self._try(tuple(self._along(index, [at])[0] for index, at in enumerate(inside)))
        return loss if (positions == inside).all() else math.inf

    def _try(self, values: Values) -> float:
        loss = loss_of(self._score, self._scored(values))
        if loss < loss_of(self._score, self._scores[self._best]):
            self._best = values
        return loss

    def _scored(self, values: Values) -> float:
        if values not in self._scores:
            stop_if_cancelled()
            try:
                pane = self._pane._replace(stack=self._stack(values))
                question = partial(scores_of, [self._score])
                self._scores[values] = ask(self._renderer, pane, self._time, question)[self._score]
            except UsageError as error:  # such as a black point above the white one
                self._scores[values], self._refusal = math.nan, self._refusal or error
        return self._scores[values]


def _nelder_mead(loss: Callable[[Array], float], start: Array, size: float) -> None:
    """`loss` remembers its answers and the best of them."""
    points = [start, *(start + np.diag(np.where(start + size > 1, -size, size)))]
    for _ in range(_MOST_MOVES * len(start)):
        points.sort(key=loss)
        best, worst = points[0], points[-1]
        is_flat = math.isclose(loss(best), loss(worst), rel_tol=_FLAT)
        if (
            np.ptp(points, axis=0).max() < _SETTLED * (50 if is_flat else 1)
            or loss(best) == -math.inf
        ):
            return
        centre = np.mean(points[:-1], axis=0)
        reflected, expanded = 2 * centre - worst, 3 * centre - 2 * worst
        contracted = (centre + min(worst, reflected, key=loss)) / 2
        if loss(reflected) < loss(best):
            points[-1] = min(reflected, expanded, key=loss)
        elif loss(reflected) < loss(points[-2]):
            points[-1] = reflected
        elif loss(contracted) < min(loss(worst), loss(reflected)):
            points[-1] = contracted
        else:
            points = [(best + each) / 2 for each in points]
