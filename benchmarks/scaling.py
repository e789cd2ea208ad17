"""What `culens.apply` adds to its kernels, and how time and card memory grow with the image."""

from functools import partial

import cv2
import numpy as np

import culens
from benchmarks import common
from benchmarks.card import BUFFERS, Card, Filtering
from benchmarks.cases import FIVE_STEPS
from culens.edit.step import Step, parse_step
from culens.engine.cuda.device import Device
from culens.engine.cuda.driver import open_device
from culens.engine.cuda.engine import CudaEngine
from culens.engine.native import traits_of
from culens.engine.sinks import Screen, levels_of
from culens.model.samples import Array
from culens.render.renderer import Pane, Renderer, Request, Result, Sinks
from culens.render.sources import Still

TEN_STEPS = (
    "exposure:stops=0.3",
    "median:radius=1",
    "bilateral:radius=3",
    "white_balance:temperature=6000",
    "guided",
    "local_contrast",
    "clahe",
    "unsharp_mask:sigma=3",
    "curves",
    "vignette",
)
_SIZES = (3840, 2160), (6000, 4000), (8000, 6000), (10954, 7303)


def call_overhead(device: Device, pixels: Array) -> list[common.Row]:
    try:
        import cupy
        import torch
    except ImportError:
        print("The calls on device arrays are skipped: CuPy or PyTorch is not installed")
        return []
    rows = []
    padded = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)
    arrays = [cupy.asarray(padded) for _ in range(BUFFERS)]
    for step in "invert", "gaussian_blur:sigma=3", "gaussian_blur:sigma=50", "median:radius=2":
        with device.current():
            card = Card(device)
            kernels = card.time(Filtering(card, padded).work((parse_step(step),))).kernels
            card.free_all()

        def on_next(step: str = step) -> None:
            arrays.append(arrays.pop(0))
            culens.apply(arrays[0], step)

        on_next()
        whole = common.wall_milliseconds(on_next, 201)
        rows.append({"step": step, "kernels": kernels, "apply": whole, "added": whole - kernels})
    small = {
        "CuPy, 4 channels": cupy.asarray(padded[:64, :64]),
        "CuPy, 3 channels": cupy.asarray(pixels[:64, :64]),
    }
    small["PyTorch, 3 channels"] = torch.as_tensor(small["CuPy, 3 channels"], device="cuda")
    for name, array in small.items():
        (call := partial(culens.apply, array, "invert"))()
        rows.append(
            {"step": f"invert, 64×64, {name}", "apply": common.wall_milliseconds(call, 2001)}
        )
    return rows


def growth(device: Device, pixels: Array, texts: tuple[str, ...]) -> common.Row:
    """Drags each step in turn, as the window would, and watches the driver's free memory."""
    image, (height, width) = culens.Image(pixels), pixels.shape[:2]
    stack = tuple(map(parse_step, texts))
    renderer, in_use, times = Renderer(CudaEngine(device)), [], []
    with device.current():
        before = device.free_and_total_bytes()[0]
        # Zoomed out, the window has two frames with their levels.
        address = device.allocate(2 * levels_of((width, height))[-1].end)
        frame = Screen(address, (width, height), on_device=True)
    renderer.evaluator.prepare(stack, traits_of(image), (0.0, 1.0), keep=False)
    renderer.evaluator.wait_until_prepared()
    for index in [*range(len(stack)), 0, 0, 0, 0, 0]:
        dragged = Step(stack[index].filter.changed(stops=len(times) / 50)) if not index else None
        step = dragged or Step(stack[index].filter, opacity=0.9)
        changed = (*stack[:index], step, *stack[index + 1 :])
        result = Result(Request((Pane(Still(image), changed),)))
        draw = partial(renderer.render, result, Sinks({0: frame}))
        times.append(common.wall_milliseconds(draw, 1))
        with device.current():
            in_use.append(before - device.free_and_total_bytes()[0])
    renderer.close()
    with device.current():
        device.free(frame.address)
    megapixels, milliseconds = width * height / 1e6, float(np.median(times[-4:]))
    return {
        "steps": len(stack),
        "MP": megapixels,
        "ms": milliseconds,
        "ms a MP": milliseconds / megapixels,
        "most MB": max(in_use) / 1e6,
        "MB a MP": max(in_use) / 1e6 / megapixels,
    }


def main() -> None:
    options, device = common.parser_for(__doc__).parse_args(), open_device()
    pixels = common.noisy_photograph(options.photo)
    sizes = [
        growth(device, cv2.resize(pixels, size, None, 0, 0, cv2.INTER_NEAREST), texts)
        for texts in (FIVE_STEPS, TEN_STEPS)
        for size in _SIZES
    ]
    calls = call_overhead(device, pixels)
    print(f"{device.name}: stacks with the first step dragged, then calls at 3840×2160 in ms")
    common.print_table(sizes)
    common.print_table(calls)
    common.save(options.output, "scaling", {"card": device.name, "sizes": sizes, "calls": calls})


if __name__ == "__main__":
    main()
