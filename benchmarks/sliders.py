"""Every filter along each of its sliders at 3840×2160: from and to 8 bits, and in mid-stack."""

import itertools

import numpy as np

from benchmarks import common
from benchmarks.card import Card, Filtering, MidStack, Time
from culens.edit.step import Step, step_text
from culens.engine.cuda.driver import open_device
from culens.filters import Convolve, Median
from culens.filters.framework import Traits
from culens.filters.framework.filter import Filter
from culens.filters.registry import built_in_filters
from culens.model.samples import UINT16

_MOST_COMBINED = 6  # filters with more parameters cost the same at any values


def sweeps(kind: type[Filter], traits: Traits, positions: int) -> list[list[Filter]]:
    """One list for each control, and last the dearest corners."""
    usual = kind(**kind.example) if not kind.changes_size else kind()
    lists = [[usual]]
    for parameter in kind.parameters:
        values = parameter.samples(traits, positions)
        lists.append([usual.changed(**{parameter.name: value}) for value in values])
    if kind is Convolve:
        lists.append([Convolve(matrix=np.ones((side, side))) for side in range(1, 16)])
    elif not kind.changes_size and len(kind.parameters) <= _MOST_COMBINED:
        ends = [
            [(p.name, end) for end in p.slider_range()] for p in kind.parameters if p.is_numeric
        ]
        lists += [[kind(**dict(corner))] for corner in itertools.product(*ends)]
    return [filters for filters in lists if filters]


def summary(lists: list[list[Filter]], times: dict[Filter, tuple[Time, Time]]) -> common.Row:
    own = {filter: times[filter] for filters in lists for filter in filters}
    slowest = max(own, key=lambda filter: own[filter][0].whole)
    neighbours = [pair for filters in lists for pair in itertools.pairwise(filters)]
    return {
        "filter": slowest.name,
        "usual": own[lists[0][0]][0].kernels,
        "slowest": max(plain.kernels for plain, _ in own.values()),
        "with Python": own[slowest][0].whole,
        "at": step_text(Step(slowest)).partition(":")[2][:44],
        "largest jump": max(
            (abs(own[a][0].kernels - own[b][0].kernels) for a, b in neighbours), default=0.0
        ),
        "slowest float": max(floats.kernels for _, floats in own.values()),
        "float ÷ 8-bit": max(floats.kernels / plain.kernels for plain, floats in own.values()),
    }


def deep_medians(card: Card, pixels: np.ndarray) -> list[common.Row]:
    fine = (pixels + np.random.default_rng(1).random(pixels.shape, np.float32)) / 256
    rows = []
    for source in (fine * 65535).astype(UINT16), fine:
        ours, row = Filtering(card, source), {"median of": source.dtype.name}
        stacks = {f"r {radius}": (Step(Median(radius=radius)),) for radius in (1, 3, 4, 10, 25, 50)}
        ours.compile(stacks.values())
        rows.append(row | {key: card.time(ours.work(stacks[key]), 3).kernels for key in stacks})
    return rows


def main() -> None:
    parser = common.parser_for(__doc__)
    parser.add_argument("--positions", type=int, default=25, help="on each slider")
    parser.add_argument("filters", nargs="*", help="by default all")
    options = parser.parse_args()
    kinds = [kind for kind in built_in_filters() if kind.name in (options.filters or [kind.name])]
    pixels, device = common.noisy_photograph(options.photo), open_device()
    with device.current():
        card = Card(device)
        both = Filtering(card, pixels), MidStack(card, pixels)
        swept = [sweeps(kind, both[0].traits, options.positions) for kind in kinds]
        stacks = {f: (Step(f),) for lists in swept for filters in lists for f in filters}
        for ours in both:
            ours.compile(stacks.values())
        times = {
            filter: (card.time(both[0].work(stack), 3), card.time(both[1].work(stack), 3))
            for filter, stack in stacks.items()
        }
        medians = deep_medians(card, pixels) if Median in kinds else []
    rows = [summary(lists, times) for lists in swept]
    print(f"{device.name}, {len(times)} settings, in ms")
    common.print_table(rows)
    common.print_table(medians)
    every = {
        step_text(Step(filter)): [*plain, *floats] for filter, (plain, floats) in times.items()
    }
    results = {"card": device.name, "rows": rows, "medians": medians, "settings": every}
    common.save(options.output, "sliders", results)


if __name__ == "__main__":
    main()
