"""A user's script, which test_typing.py hands to the type checkers. Each `wrong` line must fail."""

from pathlib import Path
from typing import assert_type

import numpy as np
import PIL.Image
from numpy.typing import NDArray

import culens
import culens.filters
from culens.filters import Colormap, Curves, GaussianBlur, Heal, Lut


@culens.python_filter(gain=(0, 2))
def boost(image: NDArray[np.float32], gain: float = 1.0) -> NDArray[np.float32]:
    return image * np.float32(gain)


def main() -> None:
    image = culens.read(Path("a.exr"), layer="depth")
    steps = [GaussianBlur(sigma=2), Colormap(name="magma"), Curves(points=[[0, 0], [1, 1]])]
    more = Lut(file=Path("a.cube")), Heal(spots=[{"radius": 1}]), culens.Step("invert", opacity=0.5)
    assert_type(culens.apply(image, *steps, *more, "sobel", boost(gain=2), boost), culens.Image)
    assert_type(culens.apply("a.png", culens.read_preset("a.json")), culens.Image)
    assert_type(culens.apply(PIL.Image.new("L", (1, 1)), steps), PIL.Image.Image)
    culens.write("b.png", culens.apply(np.asarray(image)[None], "invert", layout="nhwc")[0])
    assert_type(culens.compare(image, "b.png").psnr, float)
    assert_type(culens.export(Path("a.mp4"), "b.mp4", steps, "sobel", end=2), tuple[str, ...])
    handle = culens.show(image, block=False)
    handle.steps = ["median", *handle.steps]
    culens.write_preset("a.json", handle.steps)
    print(handle.result(), handle.is_open, handle.steps[0].opacity)

    GaussianBlur(sigam=2)  # wrong
    GaussianBlur(sigma="wide")  # wrong
    culens.export("a.png", "b.png", long_egde=9)  # wrong
    boost(gian=2)  # wrong
    culens.show(image, engine="gpu")  # wrong
    culens.filters.GausianBlur()  # wrong
