"""Launches every kernel on odd sizes, for compute-sanitizer to watch."""

import numpy as np

from culens import Image
from culens.engine import native
from culens.engine.base import Display, Frame
from culens.engine.cuda import layout
from culens.engine.cuda.driver import open_device
from culens.engine.cuda.queue import Queue
from culens.engine.cuda.screen import halve_frame, reduce_to_screen, screen_target
from culens.engine.cuda.stages import rehearse, run_stages, stand_in
from culens.engine.levels import levels_of
from culens.engine.plan import plan
from culens.samples import UINT8
from culens.stack import Step
from tests.filters.grid import by_name, settings, typical
from tests.filters.pictures import picture


class ExactQueue(Queue):
    """Gives each buffer its own allocation, because an overrun within a shared one goes unseen."""

    def __init__(self, device):
        super().__init__(device)
        self.pool.take = self.arena.take = device.allocate
        self.pool.give_back = lambda address: None


def main():
    device, count = open_device(), 0
    with device.current():
        queue = ExactQueue(device)
        for depth, channels, size in ("uint8", 3, (133, 45)), ("float32", 4, (105, 43)):
            pixels = picture(depth, channels, size)
            traits = native.traits_of(Image(pixels))
            source = layout.upload(queue, pixels, traits)
            steps = [Step(typical(by_name()["flip"]), opacity=0.5)]
            for kind in by_name().values():
                steps += map(Step, settings(kind) if depth == "uint8" else [typical(kind)])
            steps.append(Step(by_name()["median"](radius=5)))
            needs = (
                rehearse(p := plan((s,), traits), 0, stand_in(p[0].result, traits.depth))
                for s in steps
            )
            queue.library.get_all({variant for need in needs for variant in need.variants})
            for step in steps:
                stages = plan((step,), traits)
                target = queue.image(stages[0].result, pixels.dtype)
                run_stages(queue, stages, source, target)
                assert np.isfinite(
                    layout.download(queue, target, stages[0].result, pixels.dtype)
                ).all()
                count += 1
            frame = queue.image(traits._replace(width=31, height=13), UINT8)
            reduce_to_screen(queue, source, screen_target(frame, None, traits, Display((0.1, 0.9))))
            levels = levels_of(size)
            address = device.allocate(levels[-1].end)
            halve_frame(queue, Frame(address, *size, on_device=True, halvings=len(levels) - 1))
            queue.stream.synchronize()
    print(f"{count} settings ran")


if __name__ == "__main__":
    main()
