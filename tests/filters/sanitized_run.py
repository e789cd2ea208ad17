"""Launches every kernel on odd sizes, for compute-sanitizer to watch."""

import numpy as np

from culens import Image
from culens.edit.source import NO_SETTINGS
from culens.edit.step import Step, parse_step
from culens.engine import native
from culens.engine.analyses import Analyses
from culens.engine.cuda import layout
from culens.engine.cuda.driver import open_device
from culens.engine.cuda.launching import rehearse, run_node, stand_in
from culens.engine.cuda.queue import Queue
from culens.engine.cuda.runner import Runner
from culens.engine.cuda.video import convert, convert_to_yuv
from culens.engine.measuring import on_cuda
from culens.engine.measuring.questions import Painting, Pair
from culens.engine.node import pending
from culens.engine.plan import plan
from culens.engine.screen import halve_frame, reduce_to_screen, screen_target
from culens.engine.sinks import HostArray, Screen, levels_of
from culens.engine.tiles import tile_of
from culens.files.codecs.cicp import PQ, light_table
from culens.filters.framework import Traits
from culens.filters.framework.arguments import RGB_BYTES, RGB_FLOATS
from culens.filters.framework.inputs import MaskFilter
from culens.model.colour import SRGB
from culens.model.placement import Region
from culens.model.samples import UINT8
from culens.model.yuv import BT_709, Fields, Plane, Sampling, Yuv, to_rgb
from culens.render.developing import developing_plan
from tests.edit.masks.examples import every_stage
from tests.filters.grid import by_name, settings, typical
from tests.filters.pictures import picture
from tests.filters.test_layouts_and_cards import EDGE_READERS
from tests.support.raw_files import PATTERNS, sensor_seeing


class ExactQueue(Queue):
    """Gives each buffer its own allocation, because an overrun within a shared one goes unseen."""

    def __init__(self, device):
        super().__init__(device)
        self.pool.take = self.arena.take = device.allocate
        self.pool.give_back = lambda address: None


def video_frames():
    """With chroma of half the size, and also turned, interlaced and as HDR."""
    luma, chroma = np.zeros((21, 37), np.uint16), np.zeros((11, 19), np.uint16)
    planes = tuple(
        Plane(0, each.shape[1], *each.shape[::-1], array=each) for each in (luma, chroma, chroma)
    )
    frame = Yuv(planes, luma.dtype, 1023, to_rgb(BT_709, 10, False), None, 1, None)
    return frame, frame._replace(
        orientation=7, light=light_table(PQ), fields=Fields(planes, planes, True)
    )


def raw_plans():
    """Of a mosaic, of three colours and of grey, with highlights."""
    light = 3 * picture("uint8", 3, (133, 45)) / 255
    sensors = (sensor_seeing(light, pattern) for pattern in (PATTERNS[2], (), None))
    return [developing_plan(sensor, NO_SETTINGS) for sensor in sensors]


def run_between_compact_surfaces(queue):
    """From packed RGB to the floats of mid-stack, and back."""
    pixels = picture("uint8", 3, (132, 45))
    traits, steps = (
        native.traits_of(Image(pixels)),
        [*map(parse_step, EDGE_READERS), Step("invert")],
    )
    packed, floats = (
        queue.scratch(traits.size, 3, each, False) for each in (RGB_BYTES, RGB_FLOATS)
    )
    queue.device.upload(packed.address, pixels, queue.stream)
    for step in steps:
        for source, target in (packed, floats), (floats, packed):
            run_node(queue, plan((step,), traits)[-1], [source], target)
    return 2 * len(steps)


def run_tiles(queue):
    """In the middle and at the far corner, with the analyses of a whole run."""
    image, analyses = Image(picture("uint8", 3, (1101, 45))), Analyses()
    texts = "denoise", "local_contrast", "tone:shadows=1", "dehaze:amount=1", "clahe"
    stack = tuple(map(parse_step, (*texts, "resize:scale=0.9", "rotate:degrees=1")))
    nodes = plan(stack, native.traits_of(image), image)
    Runner(queue, analyses).fill(nodes, HostArray())
    kept = {node.key: own for node in nodes if (own := analyses.of(node))}
    width, height = nodes[-1].traits.size
    for region in Region(500, 20, 9, 5), Region(width - 9, height - 5, 9, 5):
        Runner(queue, analyses).fill(tile_of(nodes, region, analyses=kept).plan, HostArray())


def run_mask_filters(queue):
    image, coarse = Image(picture("uint8", 3, (601, 45))), np.zeros((256, 256), np.uint8)
    coarse[90:, 200:] = 255
    mask = {"parts": [{"kind": "object", "points": [[0.9, 0.05]]}]}
    stack = Step("fill", mask=mask), Step("cutout", mask=mask)
    nodes = plan(stack, native.traits_of(image), image, lambda *_: Image(coarse))
    Runner(queue).fill(nodes, HostArray())


def main():
    device, count = open_device(), 0
    with device.current():
        queue = ExactQueue(device)
        for frame in video_frames():
            size = (21, 37) if frame.orientation > 4 else (37, 21)
            traits = Traits(*size, 3, False, frame.depth, SRGB)
            convert(queue, frame, pixels := queue.image(traits, frame.depth))
            planes = [np.empty(np.add(size[::-1], 1) // n, np.uint16) for n in (1, 2, 2, 1)]
            convert_to_yuv(queue, pixels, Sampling(BT_709, 10, (2, 2)), planes)
        for nodes in raw_plans():
            Runner(queue).fill(nodes, HostArray())
        run_tiles(queue)
        run_mask_filters(queue)
        count += run_between_compact_surfaces(queue)
        for depth, channels, size in ("uint8", 3, (133, 45)), ("float32", 4, (105, 43)):
            pixels = picture(depth, channels, size)
            traits = native.traits_of(Image(pixels))
            source = layout.upload(queue, pixels, traits)
            steps = [Step(typical(by_name()["flip"]), opacity=0.5)]
            for kind in (each for each in by_name().values() if not issubclass(each, MaskFilter)):
                steps += map(Step, settings(kind) if depth == "uint8" else [typical(kind)])
            steps.append(Step(by_name()["median"](radius=5)))
            nodes = [pending(plan((step,), traits))[0] for step in steps]
            needs = (rehearse(node, stand_in(node.traits, traits.depth)) for node in nodes)
            queue.library.get_all({variant for need in needs for variant in need.variants})
            for node in nodes:
                target = queue.image(node.traits, pixels.dtype)
                run_node(queue, node, [source] * len(node.inputs), target)
                assert np.isfinite(layout.download(queue, target, node.traits, pixels.dtype)).all()
                count += 1
            for width in size[0], 132:  # rows of whole runs are read as vectors
                image = Image(picture(depth, channels, (width, size[1])))
                plane = Image(image.pixels[..., 0])
                stack, own = every_stage(plane.pixels), native.traits_of(image)
                nodes = plan(stack, own, image, lambda *_, plane=plane: plane)
                result = Runner(queue).fill(nodes, HostArray()).image
                assert np.isfinite(result.pixels).all()
            frame = queue.image(traits._replace(width=31, height=13), UINT8)
            reduce_to_screen(queue, source, screen_target(frame, traits, (0.1, 0.9), None), traits)
            plane = queue.scratch(size, 1)
            for name in "relative", "ssim", "flip":
                on_cuda.compare(queue, Pair(traits, traits), source, source, name, plane)
            on_cuda.survey(queue, source, traits, plane)
            on_cuda.paint(queue, plane, Painting("values"), frame)
            levels = levels_of(size)
            address = device.allocate(levels[-1].end)
            halve_frame(queue, Screen(address, size, on_device=True, halvings=len(levels) - 1))
            queue.stream.synchronize()
    print(f"{count} settings ran")


if __name__ == "__main__":
    main()
