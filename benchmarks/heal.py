"""`heal` on the card at 3840×2160, in ms from planning a frame to the end of its last kernel."""

import dataclasses
import itertools
from functools import partial

import numpy as np

from benchmarks import common
from culens import Image
from culens.edit.step import Step
from culens.engine import native
from culens.engine.cuda import layout
from culens.engine.cuda.driver import open_device
from culens.engine.cuda.launching import run_node
from culens.engine.cuda.queue import Queue
from culens.engine.plan import plan
from culens.filters.detail.heal import Heal
from culens.filters.framework import Traits
from culens.filters.framework.arguments import Surface
from culens.filters.framework.point import copy_on_cuda
from culens.filters.framework.spots import Spot
from culens.model.samples import FLOAT32

_REPEATS = 21


def cases() -> dict[str, list[Spot]]:
    (width, height), random = common.SIZE, np.random.default_rng(0)
    centres, radii = (
        random.random((50, 2)) * (1, height / width),
        random.uniform(10, 60, 50) / width,
    )
    spots = [
        Spot((centre,), radius, centre + 2 * radius)
        for centre, radius in zip(centres, radii, strict=True)
    ]
    wire = tuple((x, 0.1 + 0.3 * x * x) for x in np.linspace(0, 1, 50))
    return {
        "1 spot": spots[:1],
        "50 spots of radius 10 to 60": spots,
        "a wire across the picture": [Spot(wire, 8 / width, (0.5, 0.26))],
        "1 spot of radius 500": [Spot(((0.3, 0.3),), 500 / width, (0.7, 0.3))],
    }


def timed(
    queue: Queue, source: Surface, target: Surface, traits: Traits, spots: list[Spot]
) -> common.Row:
    def draw(filter: Heal) -> None:
        queue.start_frame()
        queue.arena.start_step()
        run_node(queue, plan((Step(filter),), traits)[-1], [source], target)
        queue.stream.synchronize()

    def drag() -> None:
        shift = next(steps) * 1e-4
        points = tuple((x + shift, y) for x, y in spots[0].points)
        draw(Heal(spots=(dataclasses.replace(spots[0], points=points), *spots[1:])))

    steps, still = itertools.count(1), partial(draw, Heal(spots=tuple(spots)))
    still()
    return {
        "unchanged": common.wall_milliseconds(still, _REPEATS),
        "one is dragged": common.wall_milliseconds(drag, _REPEATS),
    }


def main() -> None:
    options = common.parser_for(__doc__).parse_args()
    pixels, device = common.noisy_photograph(options.photo, common.SIZE), open_device()
    traits, rows = native.traits_of(Image(pixels)), []
    with device.current():
        queue = Queue(device)
        uploaded = layout.upload(queue, pixels, traits)
        for stored in pixels.dtype, FLOAT32:
            source, target = queue.image(traits, stored), queue.image(traits, stored)
            copy_on_cuda(queue, uploaded, source)
            for name, spots in cases().items():
                times = timed(queue, source, target, traits, spots)
                rows.append({"case": name, "pixels": stored.name} | times)
    print(device.name)
    common.print_table(rows)
    common.save(options.output, "heal", {"card": device.name, "rows": rows})


if __name__ == "__main__":
    main()
