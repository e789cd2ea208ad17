"""The scores of two results on the card at 3840×2160: their kernels, and the whole question."""

import functools

import numpy as np

from benchmarks import common
from benchmarks.card import BUFFERS, Card
from culens import Image
from culens.engine import native
from culens.engine.cuda import layout
from culens.engine.cuda.driver import open_device
from culens.engine.cuda.engine import DeviceResult
from culens.engine.measuring import on_cuda
from culens.engine.measuring.questions import Map, Pair
from culens.engine.plan import plan
from culens.model.samples import Array, to_unit

_SCORES: dict[str, Map] = {"PSNR": "absolute", "SSIM": "ssim", "FLIP": "flip"}


def _row(card: Card, clean: Array, noisy: Array) -> common.Row:
    queue, traits = card.queue, native.traits_of(Image(clean))
    pairs = [
        [layout.upload(queue, each, traits) for each in (clean, noisy)] for _ in range(BUFFERS)
    ]
    reference, test = (
        DeviceResult(plan((), traits, Image(pixels)), queue, each)
        for pixels, each in zip((clean, noisy), pairs[0], strict=True)
    )

    def launch(name: Map, run: int) -> None:
        queue.arena.start_step()
        on_cuda.compare(queue, Pair(traits, traits), *pairs[run], name)

    row: common.Row = {"depth": clean.dtype.name}
    for title, name in _SCORES.items():
        row[title] = card.time(functools.partial(launch, name)).kernels
        ask = test.differences if title == "PSNR" else functools.partial(test.score, name=name)
        row[f"{title}, whole"] = common.wall_milliseconds(functools.partial(ask, reference), 21)
    return row


def main() -> None:
    options, device = common.parser_for(__doc__).parse_args(), open_device()
    clean = common.noisy_photograph(options.photo)
    noisy = (clean + np.random.default_rng(1).normal(0, 5, clean.shape)).clip(0, 255).astype("u1")
    with device.current():
        card = Card(device)
        rows = [_row(card, clean, noisy), _row(card, to_unit(clean), to_unit(noisy))]
    print(f"{device.name}, medians in ms")
    common.print_table(rows)
    common.save(options.output, "measuring", {"card": device.name, "rows": rows})


if __name__ == "__main__":
    main()
