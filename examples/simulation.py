"""A reaction and diffusion simulation in CuPy, watched through `culens.show`.

The field never leaves the card. Add filters, open the scopes or zoom in while it runs.
"""

from collections.abc import Iterator

import cupy
from cupyx.scipy import ndimage

import culens

FEED, KILL = 0.0545, 0.062
STEPS = "curves:points=0 0; 0.4 1", "lut", "unsharp_mask:sigma=3"


def gray_scott(height: int = 720, width: int = 1280) -> Iterator[cupy.ndarray]:
    seeds = cupy.random.default_rng(1).random((height, width)) > 0.9995
    food, growth = cupy.ones((height, width), "f4"), ndimage.maximum_filter(seeds.astype("f4"), 7)
    while True:
        for _ in range(16):
            eaten = food * growth * growth
            food += 0.2 * ndimage.laplace(food, mode="wrap") - eaten + FEED * (1 - food)
            growth += 0.1 * ndimage.laplace(growth, mode="wrap") + eaten - (FEED + KILL) * growth
        yield growth


def main() -> None:
    fields = gray_scott()
    window = culens.show(next(fields), *STEPS, title="Gray–Scott", block=False)
    while window.is_open:
        window.update(next(fields))


if __name__ == "__main__":
    main()
