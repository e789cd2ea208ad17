"""What masks cost on the card: on a point filter, painted, stacked, moved, and on a small area."""

import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from benchmarks import common
from benchmarks.card import BUFFERS, Card, Filtering
from culens import Image, Step
from culens.edit.masks import Brush, Linear, Mask, Radial, Range, Refine, Stroke
from culens.edit.step import Stack
from culens.engine.cache import BUDGET_BYTES
from culens.engine.cuda.device import Device
from culens.engine.cuda.driver import open_device
from culens.engine.cuda.engine import CudaEngine
from culens.engine.cuda.library import library_of
from culens.engine.cuda.runner import Runner
from culens.engine.native import traits_of
from culens.engine.plan import plan
from culens.engine.sinks import Screen
from culens.model.errors import UsageError
from culens.model.samples import UINT8, Array
from culens.render.renderer import Pane, Renderer, Request, Result, Sinks
from culens.render.sources import Still

_WARM_UP_MOVES = 4
_SKY = Linear((0.5, 0.1), (0.5, 0.35))
_FACE = Radial((0.4, 0.3), (0.2, 0.15), 20)
_BRIGHT = Range("lightness", (0.5, 0.7, 1, 1), op="intersect")
_TEN_FILTERS = (
    *("exposure:stops=-0.7", "white_balance:temperature=6000", "curves", "hue_saturation:hue=10"),
    *("unsharp_mask:sigma=2", "brightness_contrast", "levels", "gaussian_blur:sigma=3"),
    *("exposure:stops=0.4", "sepia"),
)


class Frame(NamedTuple):
    milliseconds: float  # from the change of the stack to the finished frame, Python included
    reruns: int  # of the first step's filter, after the warm-up


class Dragging:
    """Draws as the window's worker does, into memory on the card."""

    def __init__(self, device: Device, pixels: Array, moves: int) -> None:
        self._device, self._image, self._moves = device, Image(pixels), moves
        self._traits = traits_of(self._image)
        # In a window, optimised builds soon replace the quick ones. Here they are the only ones.
        library = library_of(device)
        library.load_fastest_build = library.get_all

    def time(self, stack_at: Callable[[int], Stack]) -> Frame:
        renderer, source = Renderer(CudaEngine(self._device)), Still(self._image)
        with self._device.current():
            address = self._device.allocate(self._traits.width * self._traits.height * 4)
        sinks, times, reruns = Sinks({0: Screen(address, self._traits.size, True)}), [], 0
        for move in range(_WARM_UP_MOVES + self._moves):
            start = time.perf_counter()
            renderer.render(result := Result(Request((Pane(source, stack_at(move)),))), sinks)
            if move >= _WARM_UP_MOVES:
                times.append(time.perf_counter() - start)
                reruns += any(0 in timing.indices for timing in result.outputs[0].timings)
        renderer.close()
        with self._device.current():
            self._device.free(address)
        return Frame(statistics.median(times) * 1000, reruns)


def scribbles(count: int) -> Brush:
    random = np.random.default_rng(0)
    starts = random.uniform((0, 0), (1, 0.56), (count, 1, 2))
    lines = starts + random.normal(0, 0.004, (count, 40, 2)).cumsum(axis=1)
    return Brush(tuple(Stroke(line, 0.02, flow=0.3) for line in lines))


def kernels(device: Device, pixels: Array, step: Step) -> tuple[float, float]:
    """In ms: with the mask in the cache, as in a slider's drag, and with it computed as well."""
    with device.current():
        card = Card(device)
        runner, images = Runner(card.queue), [Image(pixels) for _ in range(BUFFERS)]
        runner.cache.budget, traits = BUDGET_BYTES, traits_of(images[0])
        runs = [(plan((step,), traits, each), card.queue.image(traits, UINT8)) for each in images]
        for run in runs:
            runner.run(*run)
        cached = card.time(lambda index: runner.run(*runs[index])).kernels
        computed = card.time(Filtering(card, pixels).work((step,))).kernels
        card.free_all()
    return cached, computed


def point_filter(device: Device, pixels: Array, dragging: Dragging) -> list[common.Row]:
    masks = {
        "none": None,
        "linear": Mask((_SKY,)),
        "radial": Mask((_FACE,)),
        "linear and range": Mask((_SKY, _BRIGHT)),
        "1,000 strokes": Mask((scribbles(1000),)),
        "refined, feathered": Mask((_FACE,), Refine(), 0.002),
    }
    rows: list[common.Row] = []
    for name, mask in masks.items():
        steps = [Step(f"exposure:stops={stops}", mask=mask) for stops in (0.5, 0.6, 0.7)]
        frame = dragging.time(lambda move, steps=steps: (steps[move % 3],))
        times = (*kernels(device, pixels, steps[0]), frame.milliseconds)
        row: common.Row = {"mask": name}
        for column, value in zip(("kernels", "with the mask's", "frame"), times, strict=True):
            row |= {column: value, f"{column} ×": value / (rows[0][column] if rows else value)}
        rows.append(row)
    return rows


def painting(dragging: Dragging, count: int) -> Frame:
    """A new stroke starts every 25 moves."""
    brush, step = scribbles(count), Step("exposure:stops=1", mask=Mask())

    def stack_at(move: int) -> Stack:
        nonlocal brush
        point = 0.5 + 0.3 * np.cos(move / 30), 0.28 + 0.2 * np.sin(move / 20)
        brush = brush.with_point(point) if move % 25 else brush.with_stroke(Stroke((point,), 0.02))
        return (replace(step, mask=Mask((brush,))),)

    return dragging.time(stack_at)


def ten_steps(dragging: Dragging, spots: int) -> Frame:
    """The first step is dragged, so that all of them run, and every range with them."""
    shapes = [(_SKY,), (_FACE,), (_SKY, _BRIGHT), (scribbles(30),), (_FACE, _BRIGHT)] * 2
    masks = [Mask(parts, invert=index >= 5) for index, parts in enumerate(shapes)]
    stack = [Step(text, mask=mask) for text, mask in zip(_TEN_FILTERS, masks, strict=True)]
    if spots:
        centres = np.random.default_rng(0).uniform(0.05, 0.5, (spots, 2)).tolist()
        listed = [{"centre": [x, y], "radius": 0.005, "from": [x + 0.02, y]} for x, y in centres]
        record: Any = {"filter": "heal", "parameters": {"spots": listed}}
        stack.append(Step(record))
    firsts = [Step(f"exposure:stops={stops}", mask=masks[0]) for stops in (0.5, 0.6, 0.7)]
    return dragging.time(lambda move: (firsts[move % 3], *stack[1:]))


def drags(dragging: Dragging) -> list[common.Row]:
    frames = {
        f"painting beside {count:,} strokes": painting(dragging, count) for count in (1, 1000)
    }
    frames["ten masked steps"] = ten_steps(dragging, 0)
    try:
        frames["ten masked steps and 50 spots"] = ten_steps(dragging, 50)
    except UsageError as error:
        print(f"The spots are skipped: {error}")
    small = Radial((0.4, 0.3), (0.05, 0.05))
    for text in "exposure", "nl_means":
        step = Step(text)
        frames[f"moving a mask on {text}"] = dragging.time(
            lambda move, step=step: (
                replace(step, mask=Mask((replace(small, centre=(0.2 + move / 500, 0.3)),))),
            )
        )
    for name, mask in ("no mask", None), ("a mask of 1.4% of the area", Mask((small,))):
        steps = [Step(f"nl_means:strength={each}", mask=mask) for each in (0.05, 0.06, 0.07)]
        frames[f"nl_means dragged, {name}"] = dragging.time(
            lambda move, steps=steps: (steps[move % 3],)
        )
    return [
        {"drag": name, "frame": frame.milliseconds, "reruns of the filter": frame.reruns}
        for name, frame in frames.items()
    ]


def main() -> None:
    parser = common.parser_for(__doc__)
    parser.add_argument("--size", type=int, nargs=2, default=common.SIZE)
    parser.add_argument("--moves", type=int, default=60)
    options, device = parser.parse_args(), open_device()
    pixels = common.noisy_photograph(options.photo, tuple(options.size))
    dragging = Dragging(device, pixels, options.moves)
    results = {"exposure": point_filter(device, pixels, dragging), "drags": drags(dragging)}
    print(f"{device.name}, {pixels.shape[1]}×{pixels.shape[0]}, medians in ms")
    for rows in results.values():
        common.print_table(rows)
    common.save(options.output, "masks", {"card": device.name, **results})


if __name__ == "__main__":
    main()
