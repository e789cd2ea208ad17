"""`fill` and `cutout` at 24 MP in ms, beside OpenCV's inpainting; or an object's edge errors."""

import math
from functools import partial

import cv2
import numpy as np
from skimage import data

import culens
from benchmarks import common
from benchmarks.composites import KINDS, composite, edge_error, selection_of, shape_of
from culens.edit.masks import Refine
from culens.engine.masks.matte import Matte
from culens.engine.masks.snap import Snap
from culens.model.samples import Array, to_unit
from culens.render.objects import as_bytes

_SIZE, _COMPOSITE = (6000, 4000), (2400, 1600)


def times(pixels: Array) -> list[common.Row]:
    """Under a disc of a twentieth of the picture. On the card, arrays are CuPy's."""
    import cupy

    (height, width), mask = pixels.shape[:2], np.zeros(pixels.shape[:2], np.uint8)
    radius = round(math.sqrt(width * height / 20 / math.pi))
    cv2.circle(mask, (width * 6 // 10, height * 45 // 100), radius, 255, cv2.FILLED)
    there, its_mask, rows = cupy.asarray(pixels), cupy.asarray(mask), []

    def on_card(name: str) -> None:
        culens.apply(there, culens.Step(name, mask=its_mask))
        cupy.cuda.Device().synchronize()

    for name in "fill", "cutout":
        on_cpu = partial(culens.apply, pixels, culens.Step(name, mask=mask), engine="cpu")
        card = common.wall_milliseconds(partial(on_card, name), 9)
        rows.append({"": name, "card": card, "CPU": common.wall_milliseconds(on_cpu, 1)})
    for name, method in ("Telea", cv2.INPAINT_TELEA), ("Navier-Stokes", cv2.INPAINT_NS):
        inpaint = partial(cv2.inpaint, pixels, mask, 3, method)
        rows.append({"": f"OpenCV, {name}", "CPU": common.wall_milliseconds(inpaint, 1)})
    return rows


def edge_errors() -> list[common.Row]:
    """On shapes and photographs that the training has not seen, from the model's selections."""
    sky = np.linspace((90, 140, 220), (250, 215, 180), 99, dtype=np.uint8)[:, None]
    wall = (data.brick()[..., None] * np.array([1.3, 1.1, 0.9])).clip(0, 255).astype(np.uint8)
    front, rows = np.tile(data.immunohistochemistry() // 2, (2, 3, 1)), []
    for seed, kind in enumerate(KINDS):
        alpha = shape_of(kind, _COMPOSITE, seed)
        wanted = 1 - alpha if kind in ("trees", "skyline") else alpha
        for name, back in ("sky", sky), ("wall", wall):
            pixels = composite(alpha, front, back)
            coarse = as_bytes(selection_of(pixels, wanted))
            hard = (cv2.resize(coarse, _COMPOSITE) > 127).astype(np.float32)[..., None]
            planes = {
                "model": hard,
                "refine": Snap(_COMPOSITE, Refine(), max(_COMPOSITE), False).on_cpu([hard, pixels]),
                "object": Matte(_COMPOSITE, False).on_cpu([coarse[..., None], pixels]),
            }
            errors = {key: edge_error(to_unit(own[..., 0]), wanted) for key, own in planes.items()}
            ratio = errors["object"] / errors["refine"]
            rows.append({"": f"{kind} before a {name}", **errors, "ratio": ratio})
    return rows


def main() -> None:
    parser = common.parser_for(__doc__)
    parser.add_argument("--edges", action="store_true", help="needs the model, but no card")
    options = parser.parse_args()
    rows = edge_errors() if options.edges else times(common.noisy_photograph(options.photo, _SIZE))
    common.print_table(rows)
    common.save(options.output, "edges" if options.edges else "removing", rows)


if __name__ == "__main__":
    main()
