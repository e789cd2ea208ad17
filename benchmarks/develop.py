"""The developing filters' kernels on the card at 3840×2160, on 8 bits and on linear floats."""

from benchmarks import common
from benchmarks.card import Card, Filtering
from culens.edit.step import parse_step
from culens.engine.cuda.driver import open_device
from culens.model.colour import SRGB
from culens.model.samples import to_unit

_CASES = {
    "exposure, color_mixer, color_grade and sigmoid": (
        "exposure:stops=0.7",
        "color_mixer:blue_lightness=-0.5,orange_hue=-10,green_saturation=0.3",
        "color_grade:shadows_amount=0.3,highlights_amount=0.2",
        "tone_map:operator=sigmoid",
    ),
    "tone": ("tone:highlights=-0.5,shadows=0.5,whites=0.2,blacks=-0.2",),
    "dehaze": ("dehaze:amount=0.5",),
    **{
        f"deconvolve σ {s}, 20 iterations": (f"deconvolve:sigma={s},iterations=20",)
        for s in (1, 2, 5)
    },
    "denoise": ("denoise:strength=0.04",),
    "denoise, estimating": ("denoise",),
    "defringe": ("defringe",),
    "perspective": ("perspective:corners=0.1 0; 0.9 0.05; 1 1; 0 0.95",),
    "lens_correction with fringes": ("lens_correction:distortion=0.5,red=0.1,blue=-0.1",),
}


def main() -> None:
    options, device = common.parser_for(__doc__).parse_args(), open_device()
    pixels = common.noisy_photograph(options.photo)
    rows: list[common.Row] = [{"case": name} for name in _CASES]
    with device.current():
        card = Card(device)
        for column, source in ("8 bits", pixels), ("linear floats", SRGB.decode(to_unit(pixels))):
            filtering = Filtering(card, source)
            if source is not pixels:
                filtering.traits = filtering.traits._replace(encoding=SRGB.linearised())
            for row, texts in zip(rows, _CASES.values(), strict=True):
                row[column] = card.time(filtering.work(tuple(map(parse_step, texts)))).kernels
    print(f"{device.name}, medians in ms")
    common.print_table(rows)
    common.save(options.output, "develop", {"card": device.name, "rows": rows})


if __name__ == "__main__":
    main()
